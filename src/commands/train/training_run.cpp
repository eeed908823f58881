#include "commands/train/training_run.h"

#include <algorithm>
#include <ranges>

#include "commands/train/records.h"
#include "zoo/frontend/metadata.h"

namespace opsieve {
namespace {

/// The first output, unless a back end gave something else.
std::optional<double> loss_in(std::span<const Value> outputs) {
  const auto* loss = outputs.empty() ? nullptr : outputs[0].tensor();
  if (loss == nullptr || loss->type.count() != 1 || !is_float(loss->type.dtype)) return std::nullopt;
  return loss->number(0);
}

}  // namespace

TrainingRun::TrainingRun(const StoredGraph& graph, const Json& metadata, const Tolerance& tolerance, Lane& lane,
                         Worker& worker)
    : graph_(graph), metadata_(metadata), judge_(graph, metadata, tolerance), lane_(lane), worker_(worker) {}

std::optional<StoredGraph> TrainingRun::update_of(std::size_t step) const {
  if (!has_own_update(metadata_)) return std::nullopt;
  return StoredGraph(update_folder(graph_.folder(), step));
}

Finding TrainingRun::run_and_judge(const StoredGraph& graph, const StepJudge& judge, std::size_t step,
                                   const StoredData& data) {
  wrong_ = {.is_in_own_update = &graph != &graph_};
  auto finding = graph.run(lane_, worker_, data.inputs, [&](std::span<const Value> outputs) {
    auto judged = judge.judge(step, data, outputs);
    wrong_.outputs = std::move(judged.wrong);
    return std::move(judged.verdict);
  });
  if (finding.compile_seconds) ++compiles_;
  return finding;
}

Finding TrainingRun::judge_step(std::size_t step) {
  const auto data = graph_.read(step - 1);
  auto finding = run_and_judge(graph_, judge_, step, data);
  const auto losses = Record::of(StepMetrics{.eager_loss = loss_in(data.expected), .loss = loss_in(finding.actual)});
  if (const auto update = finding.verdict.status == Status::pass ? update_of(step) : std::nullopt) {
    auto second = run_and_judge(*update, {*update, metadata_, judge_.tolerance()}, step, update->read(0));
    second.backend_seconds = second.backend_seconds.value_or(0) + finding.backend_seconds.value_or(0);
    second.repeatable = second.repeatable && finding.repeatable;
    second.seconds = std::max(second.seconds, finding.seconds);
    second.memory = std::max(second.memory, finding.memory);
    if (second.verdict.status == Status::pass) second.verdict = std::move(finding.verdict);
    finding = std::move(second);
  }
  finding.verdict.metrics.more = losses;
  return finding;
}

std::optional<Value> TrainingRun::run_on_state(const StoredGraph& graph, std::size_t data_set,
                                               std::map<std::string, Value>& state) {
  auto data = graph.read(data_set);
  for (auto&& [name, input] : std::views::zip(graph.input_names(), data.inputs)) {
    if (state.contains(name)) input = state.at(name);
  }
  // Its state has drifted from eager PyTorch's, so there is nothing to hold the outputs against.
  const auto ran = graph.run(lane_, worker_, data.inputs, [](auto) { return Verdict{.status = Status::unjudged}; });
  if (ran.compile_seconds) ++compiles_;
  if (!std::ranges::equal(ran.actual, data.expected, {}, &Value::type, &Value::type)) return std::nullopt;
  for (const auto& [name, output] : std::views::zip(graph.output_names(), ran.actual))
    state[name.starts_with("new_") ? name.substr(4) : name] = output.owned();
  return ran.actual.at(0).owned();
}

std::vector<double> TrainingRun::run_freely(std::size_t last) {
  std::vector<double> losses;
  std::map<std::string, Value> state;
  for (std::size_t step = 1; step <= last; ++step) {
    const auto first = run_on_state(graph_, step - 1, state);
    const auto loss = first ? loss_in({&*first, 1}) : std::nullopt;
    if (!loss) break;
    losses.push_back(*loss);
    if (const auto update = step < last ? update_of(step) : std::nullopt; update && !run_on_state(*update, 0, state))
      break;
  }
  return losses;
}

OnnxTest TrainingRun::test_case(std::size_t step, const Wrong& wrong) const {
  const auto update = wrong.is_in_own_update ? update_of(step) : std::nullopt;
  if (!update) return graph_.test_case(step - 1, wrong.outputs, judge_.allowances(step), judge_.tolerance());
  return update->test_case(0, wrong.outputs, std::vector<Allowance>(update->output_names().size()), judge_.tolerance());
}

std::optional<Verdict> check_export(Lane& lane, GraphFormat format, const std::function<Finding(Worker&)>& run_on) {
  auto& reference = lane.reference(format);
  auto verdict = confirmed(&reference, [&] { return run_on(reference); }).verdict;
  if (verdict.status != Status::pass && format == GraphFormat::onnx && lane.oracle_judges(format)) {
    auto exact = run_on(lane.oracle()).verdict;
    lane.oracle().drop_programs();
    if (exact.stage == "compare") verdict = std::move(exact);
  }
  return export_verdict(std::move(verdict));
}

std::optional<Verdict> check_training_export(const StoredGraph& graph, const Json& metadata, Lane& lane) {
  for (std::size_t step = 1; step <= metadata["training"]["steps"].get<std::size_t>(); ++step) {
    const auto run_on = [&](Worker& worker) { return TrainingRun{graph, metadata, {}, lane, worker}.judge_step(step); };
    if (auto failure = check_export(lane, graph.format(), run_on)) return failure;
  }
  return std::nullopt;
}

}  // namespace opsieve
