#include "engine/test_runner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <ranges>

#include "base/text.h"
#include "judge/causes.h"
#include "judge/narrowness.h"
#include "judge/verdict.h"
#include "onnx/plan/domains.h"
#include "tensor/elements.h"

namespace opsieve {
namespace {

/// Each element moves by up to `steps` roundings of its type.
Feed shaken(const Feed& feed, double steps, std::uint64_t seed) {
  const auto* type = feed.type().tensor();
  if (type == nullptr || info(type->dtype).category != Category::floating || default_rtol(type->dtype) == 0)
    return feed;
  const double rounding = type->dtype == DType::f64
                              ? 0x1p-52
                              : (type->dtype == DType::f32 ? 0x1p-23 : (type->dtype == DType::f16 ? 0x1p-13 : 0x1p-10));
  const auto tensor = feed.value().tensors[0];
  const auto moved = [&](double value) {
    seed = (seed * 6364136223846793005U) + 1442695040888963407U;
    const double noise = (static_cast<double>(seed >> 11) * 0x1p-52) - 1;
    return value * (1 + (noise * steps * rounding));
  };
  return Feed(Value::of(Tensor::written(*type, [&, count = type->count()](std::span<std::byte> bytes) {
    if (type->dtype != DType::f32) {
      for (std::size_t i = 0; i < count; ++i) store_number(type->dtype, bytes, i, moved(tensor.number(i)));
      return;
    }
    // All of a model's weights pass through here.
    for (std::size_t at = 0; at < count * sizeof(float); at += sizeof(float)) {
      float value = 0;
      std::memcpy(&value, &tensor.bytes[at], sizeof value);
      value = static_cast<float>(moved(value));
      std::memcpy(&bytes[at], &value, sizeof value);
    }
  })));
}

/// The oracle goes first for a graph of up to this much data and work.
constexpr std::uint64_t cheap_bytes = 8 << 20;
constexpr double cheap_work = 2e8;

/// With the outputs that are not compared as open ones.
Hints hints_of(const OnnxTest& test) {
  auto hints = test.hints;
  for (std::size_t i = 0; i < test.cutout.output_count && !test.compared.empty(); ++i) {
    if (!std::ranges::contains(test.compared, i)) hints.open_outputs.push_back(i);
  }
  return hints;
}

std::optional<NoTruth> add_from_oracle(Lane& lane, const OnnxTest& test, DataSet& sample, double most_work) {
  auto terms = test.tolerance.terms();
  terms.most_work = most_work;
  auto truths = lane.ask_oracle(lane.stage(test.cutout, sample.feeds), terms);
  if (!truths) return truths.error();
  const bool is_typical = !test.tolerance.is_on_edge_values && !test.tolerance.holds_to_conventions;
  if (is_typical && !drop_loose_bounds(*truths, hints_of(test)))
    return NoTruth{.kind = NoTruth::Kind::unknown, .message = "it gives nothing finite, or a tie leaves it open"};
  sample.expect(*std::move(truths));
  return std::nullopt;
}

std::optional<Refusal> add_from_reference(Lane& lane, const OnnxTest& test, DataSet& sample,
                                          const std::string& program) {
  const auto outcome =
      lane.run_kept(lane.reference(test.cutout.format()), test.cutout, sample.feeds, {.program = program});
  if (outcome.status != Status::pass)
    return Refusal{.unsupported = outcome.stage != "run" || outcome.status == Status::unsupported,
                   .message = fmt::format("{}: {}", name_of(outcome.status), shortened(outcome.message, 400))};
  if (outcome.outputs.size() != test.cutout.output_count)
    return Refusal{.message = "it gives the wrong number of outputs"};
  if (!can_judge_by(outcome.outputs, hints_of(test))) return Refusal{.message = "it gives nothing finite"};
  sample.expected.assign_range(outcome.outputs | std::views::transform(&Value::owned));
  sample.bounds.clear();
  sample.judged_by = JudgedBy::reference;
  sample.appeal.reset();
  return std::nullopt;
}

Verdict judge_on_appeal(Lane& lane, const OnnxTest& test, const DataSet& sample, std::span<const Value> outputs) {
  auto verdict = test.judge(outputs, sample);
  if (verdict.status != Status::mismatch) return verdict;
  if (sample.appeal) {
    auto& exact = *sample.appeal;
    if (!exact) {
      exact = sample;
      exact->appeal.reset();
      add_exact(lane, test, *exact);
      if (sample.continues) exact->bounds.clear();
    }
    return test.judge(outputs, *exact);
  }
  if (!sample.has_bounds() || sample.is_stored) return verdict;
  name_narrower_float(verdict, outputs, sample.expected, multiplies(test.cutout), [&](Compute compute) {
    OnnxTest narrow{.cutout = test.cutout, .tolerance = test.tolerance, .hints = test.hints, .compared = test.compared};
    narrow.tolerance.precision.compute = compute;
    auto again = sample;
    return !add_exact(lane, narrow, again) && narrow.judge(outputs, again).status == Status::pass;
  });
  return verdict;
}

}  // namespace

TestCase test_case_of(const OnnxTest& test, Lane& lane) {
  const auto carried = std::make_shared<std::map<std::size_t, Value>>();
  const auto stage = [&, carried](std::size_t i, const JobOptions& options) {
    if (i == 0 || carried->empty()) return lane.stage(test.cutout, test.samples[i].feeds, options);
    auto feeds = test.samples[i].feeds;
    for (const auto& [operand, value] : *carried) feeds.at(operand) = Feed(value);
    return lane.stage(test.cutout, feeds, options);
  };
  const auto judge = [&, carried](std::size_t i, std::span<const Value> outputs) -> Verdict {
    if (test.samples[i].expected.empty())
      return {.status = Status::unjudged, .stage = "run", .message = "there are no expected outputs"};
    carried->clear();
    for (const auto& [output, operand] : test.carried) {
      if (i + 1 < test.samples.size() && test.samples[i + 1].continues && output < outputs.size())
        (*carried)[operand] = outputs[output].owned();
    }
    return judge_on_appeal(lane, test, test.samples[i], outputs);
  };
  return {.data_sets = {std::from_range, test.samples | std::views::transform(&DataSet::name)},
          .stage = stage,
          .judge = judge};
}

Finding examine(Lane& lane, Worker& worker, const OnnxTest& test, const JobOptions& options, Confirm confirm) {
  auto finding = confirmed(confirm == Confirm::yes ? &worker : nullptr,
                           [&] { return run_test(lane, worker, test_case_of(test, lane), options); });
  for (auto& value : finding.actual) value = value.owned();
  return finding;
}

Finding examine_after(Lane& lane, Worker& worker, std::span<const OnnxTest> before, const OnnxTest& test,
                      const JobOptions& options) {
  if (before.empty()) return examine(lane, worker, test, options);
  worker.stop();
  for (const auto& earlier : before) examine(lane, worker, earlier, {}, Confirm::no);
  auto finding = examine(lane, worker, test, options, Confirm::no);
  // No later case is to inherit that state.
  worker.stop();
  return finding;
}

std::string signature_of(const Verdict& verdict) {
  auto text = fmt::format("{} {} ", name_of(verdict.status), verdict.stage);
  if (verdict.status == Status::mismatch) return text.append(verdict.difference.coarse_name());
  if (verdict.status == Status::timeout || verdict.status == Status::oom) return text;
  return text + generalised(verdict.own_message());
}

std::optional<NoTruth> add_exact(Lane& lane, const OnnxTest& test_case, DataSet& sample) {
  return add_from_oracle(lane, test_case, sample, most_oracle_work);
}

std::optional<Refusal> add_expected(Lane& lane, const OnnxTest& test_case, DataSet& sample,
                                    const std::string& program) {
  if (!lane.oracle_judges(test_case.cutout.format())) return add_from_reference(lane, test_case, sample, program);
  std::uint64_t bytes = test_case.cutout.skeleton.size();
  for (const auto& feed : sample.feeds) bytes += feed.type().byte_size();
  const auto problem = bytes <= cheap_bytes ? add_from_oracle(lane, test_case, sample, cheap_work)
                                            : NoTruth{.kind = NoTruth::Kind::too_large};
  if (!problem) return std::nullopt;
  if (problem->kind == NoTruth::Kind::invalid) return Refusal{.message = problem->message};
  auto refusal = add_from_reference(lane, test_case, sample, program);
  if (problem->kind == NoTruth::Kind::unknown) return refusal;
  if (refusal) return add_exact(lane, test_case, sample) ? refusal : std::nullopt;
  sample.appeal = std::make_shared<std::optional<DataSet>>();
  return std::nullopt;
}

bool is_ill_conditioned(Lane& lane, const OnnxTest& test_case, const DataSet& sample, const Verdict& mismatch) {
  // Rounding cannot explain a wrong shape, a NaN or an infinity.
  if (mismatch.difference.kind != Difference::Kind::values || mismatch.difference.not_finite || sample.has_bounds())
    return false;
  const double error = mismatch.metrics.max_abs_error.value_or(0);
  for (const std::uint64_t seed : {1U, 2U}) {
    auto moved = sample;
    for (std::size_t i = 0; i < moved.feeds.size(); ++i) {
      const auto& operand = test_case.cutout.operands[i];
      // A scalar may be an exponent or a bound, which is exact.
      if (!operand.value && (!operand.constant || operand.type.byte_size() > 16))
        moved.feeds[i] = shaken(moved.feeds[i], 16, seed + (2 * i));
    }
    if (add_expected(lane, test_case, moved)) continue;
    const auto own = test_case.judge(moved.expected, sample);
    const bool as_noisy = own.metrics.snr_db.value_or(999) <= mismatch.metrics.snr_db.value_or(999) + 6;
    if (own.status == Status::mismatch && error > 0 && 2 * own.metrics.max_abs_error.value_or(0) >= error && as_noisy)
      return true;
  }
  return false;
}

Verdict as_ill_conditioned(Verdict mismatch) {
  return {.status = Status::unjudged,
          .stage = "compare",
          .message = "rounding alone moves the right outputs this far, so these inputs cannot judge it (" +
                     mismatch.message + "); try other data",
          .metrics = std::move(mismatch.metrics)};
}

}  // namespace opsieve
