#include "commands/fuzz/finding_task.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "onnx/graph/outline.h"
#include "results/json/codec.h"

namespace opsieve::fuzz {
namespace {

class FindingTask final : public engine::Task {
 public:
  FindingTask(const Known& known, const Tolerance& tolerance, Lane& lane)
      : known_(known),
        tolerance_(tolerance.in({compute_named(known.record.compute), known.record.has_32_bit_integers})),
        lane_(lane),
        draft_(Draft::parse(known.record.graph)) {}

  Finding attempt(const Result& /*result*/, Worker* worker) override {
    auto& test = test_.emplace(lane_, draft_, known_.record.data_seed);
    if (!test.problem().empty())
      return {.verdict = {.status = Status::unjudged, .stage = "import", .message = test.problem()}};
    // The back end may have declared since what this cause says of it.
    const auto declared = worker->backend().precision;
    if (declared.compute != Compute::as_typed) tolerance_.precision.compute = declared.compute;
    tolerance_.precision.has_32_bit_integers |= declared.has_32_bit_integers;
    // A hang would take the whole time limit again.
    if (const auto& seen = known_.verdict; seen && seen->status == Status::timeout) {
      test.prepare(*worker, tolerance_);
      return {.verdict = *seen};
    }
    return test.run(*worker, tolerance_);
  }

  void explain(const Result& /*result*/, Finding& finding) override {
    auto& verdict = finding.verdict;
    if (test_) test_->explain(finding);
    if (const auto& seen = known_.verdict; seen && seen->status == Status::mismatch && !is_failure(verdict.status)) {
      verdict = *seen;
      verdict.reword("not on every run: " + verdict.message);
    }
    if (!is_failure(verdict.status)) return;
    const auto& record = known_.record;
    if (!record.changes.empty())
      verdict.reword(fmt::format("{}; the seed {} needs this change to fail: {}", verdict.message, record.seed,
                                 fmt::join(record.changes, " and ")));
    if (!record.pass.empty())
      verdict.reword(fmt::format("{}; it is right without the pass {}", verdict.message, record.pass));
    // Another graph may show the same cause in the next run, and be further off.
    verdict.metrics.severity.reset();
    verdict.details.set(FindingRecord::key, record);
    verdict.details.set("graph", outline_of(draft_.cutout({})));
  }

  std::optional<OnnxTest> reproducer(const Result& /*result*/, const Finding& /*finding*/) override {
    return test_ && test_->problem().empty() ? std::optional(test_->reproducer()) : std::nullopt;
  }

 private:
  const Known& known_;
  Tolerance tolerance_;
  Lane& lane_;
  Draft draft_;
  std::optional<DraftTest> test_;
};

}  // namespace

Result result_for(const Draft& draft, ResultKind kind, const std::string& case_id, const std::string& backend) {
  Result result{.kind = kind, .case_id = case_id, .backend = backend, .op = ops_text(draft)};
  auto& info = result.info = {.id = case_id, .op = result.op, .domain = draft.domain, .opset = draft.opset};
  for (const auto& leaf : draft.leaves) {
    info.bytes += leaf.type.byte_size();
    info.operands.push_back({.type = leaf.type.text(),
                             .role = !leaf.constant ? "activation" : (leaf.value ? "constant" : "parameter"),
                             .value = leaf.value ? leaf.value->values_text(10) : ""});
  }
  for (std::size_t i = 0; i < draft.ops.size(); ++i) {
    for (const auto& [name, text] : node_of(draft.ops[i], draft.opset)->attribute_texts())
      info.attributes[draft.ops.size() > 1 ? fmt::format("n{}.{}", i, name) : name] = text;
  }
  result.id = result.make_id();
  return result;
}

std::unique_ptr<engine::Task> finding_task(const Known& known, const Tolerance& tolerance, Lane& lane) {
  return std::make_unique<FindingTask>(known, tolerance, lane);
}

}  // namespace opsieve::fuzz
