#include "commands/models/stale_outputs.h"

#include <algorithm>

#include "engine/test_runner.h"

namespace opsieve {

std::optional<DataSet> find_stale_outputs(Lane& lane, Worker& worker, const PreparedModel& prepared,
                                          std::span<const Value> first, const std::string& program) {
  const auto& test = prepared.test_case;
  const auto outcome = lane.run_kept(worker, test.cutout, prepared.other_values, {.program = program});
  if (outcome.status != Status::pass || outcome.outputs.size() != first.size()) return std::nullopt;
  const auto same_bits = [](const Tensor& a, const Tensor& b) { return std::ranges::equal(a.bytes, b.bytes); };
  std::vector<std::size_t> repeated;
  for (std::size_t i = 0; i < first.size(); ++i) {
    const bool is_compared = test.compared.empty() || std::ranges::contains(test.compared, i);
    if (is_compared && std::ranges::equal(first[i].tensors, outcome.outputs[i].tensors, same_bits))
      repeated.push_back(i);
  }
  if (repeated.empty()) return std::nullopt;

  DataSet other{.name = "other values", .feeds = prepared.other_values, .allowances = test.samples[0].allowances};
  if (add_expected(lane, test, other)) return std::nullopt;
  const OnnxTest of_repeated{.tolerance = test.tolerance, .hints = test.hints, .compared = repeated};
  if (of_repeated.judge(other.expected, test.samples[0]).status != Status::mismatch) return std::nullopt;
  return other;
}

}  // namespace opsieve
