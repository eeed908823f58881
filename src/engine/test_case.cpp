#include "engine/test_case.h"

#include <fmt/format.h>

#include "base/text.h"

namespace opsieve {
namespace {

void merge_pass(Verdict next, Verdict& into) {
  if (into.status == Status::pass) {
    next.metrics.add_worst(into.metrics);
    if (!into.message.empty()) next.message = std::move(into.message);
    if (!into.warnings.empty()) next.warnings = std::move(into.warnings);
  }
  into = std::move(next);
}

Verdict verdict_of(const Outcome& outcome, const Worker& worker, const TestCase& test_case, std::size_t data_set) {
  if (outcome.status != Status::pass) {
    return {.status = outcome.status,
            .stage = outcome.stage,
            .message = outcome.message,
            .bare_ending = outcome.bare_ending};
  }
  if (worker.is_compile_only()) return Verdict::compiled(outcome.stage);
  auto verdict = test_case.judge(data_set, outcome.outputs);
  if (verdict.status != Status::pass || outcome.changed_input.empty()) return verdict;
  return {.status = Status::mismatch,
          .stage = "compare",
          .message = fmt::format("its outputs are right, but it has overwritten its input {}", outcome.changed_input),
          .difference = {.kind = Difference::Kind::state, .text = "a run changes its caller's inputs"},
          .judged_by = verdict.judged_by};
}

}  // namespace

void Finding::add_conditions(const Outcome& outcome) {
  repeatable = repeatable && outcome.repeatable;
  seconds = std::max(seconds, outcome.seconds);
  memory = std::max(memory, outcome.peak_memory);
}

Finding run_test(Lane& lane, Worker& worker, const TestCase& test_case, JobOptions options, Finding so_far) {
  const auto& names = test_case.data_sets;
  const bool keeps = !options.program.empty();
  if (!keeps) worker.drop_programs();
  if (!keeps && names.size() > 1) options.program = "tested";
  auto finding = std::move(so_far);
  std::vector<std::string> commands;
  for (std::size_t i = 0; i < names.size(); ++i) {
    options.is_compiled = worker.has_program(options.program);
    const auto job = test_case.stage(finding.sample = i, options);
    const auto outcome = lane.run_once(worker, job);
    auto verdict = verdict_of(outcome, worker, test_case, i);
    verdict.judged_by = lane.judge_of(job.format(), verdict.judged_by);
    commands.append_range(outcome.commands);
    if (i == 0) {
      finding.compile_seconds = outcome.compile_seconds;
    } else if (outcome.compile_seconds) {
      verdict.warnings.emplace_back(
          "this back end cannot keep a compiled model, so it compiled again for each set of inputs");
    }
    const bool passes = verdict.status == Status::pass;
    if (passes) {
      merge_pass(std::move(verdict), finding.verdict);
    } else {
      if (names.size() > 1 && !names[i].empty()) verdict.reword(fmt::format("at {}: {}", names[i], verdict.message));
      finding.verdict = std::move(verdict);
      finding.verdict.log = outcome.log;
    }
    if (!passes || !options.intermediates.empty()) finding.verdict.commands = commands;
    if (!outcome.warning.empty()) finding.verdict.warnings.push_back(outcome.warning);
    finding.actual = outcome.outputs;
    finding.backend_seconds =
        finding.backend_seconds.value_or(0) + (outcome.backend_seconds > 0 ? outcome.backend_seconds : outcome.seconds);
    finding.may_be_inherited = outcome.may_be_inherited;
    finding.was_killed = outcome.was_killed;
    finding.add_conditions(outcome);
    if (!passes || finding.verdict.compiled_only) break;
  }
  if (!keeps) worker.drop_programs();
  return finding;
}

Finding confirmed(Worker* worker, const std::function<Finding()>& attempt) {
  auto first = attempt();
  const auto status = first.verdict.status;
  if (worker == nullptr || !is_failure(status) || !first.may_be_inherited) return first;
  worker->stop();
  auto second = attempt();
  // Memory that a worker merely kept from earlier cases is no fault, and nor is a kill from outside.
  if (second.verdict.status != Status::pass || status == Status::oom || first.was_killed) return second;
  second.first_status = status;
  second.verdict.warnings.push_back(fmt::format(
      "it passes on a fresh start, but gave {} after other cases",
      status == Status::mismatch ? "wrong outputs"
                                 : fmt::format("{} ({})", name_of(status), shortened(first.verdict.message, 200))));
  return second;
}

}  // namespace opsieve
