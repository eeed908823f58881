#include "commands/train/graph_checker.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "commands/train/records.h"
#include "commands/train/stored_graph.h"
#include "commands/train/training_run.h"
#include "onnx/graph/onnx_files.h"
#include "results/json/codec.h"
#include "results/result.h"
#include "results/run.h"
#include "zoo/frontend/metadata.h"
#include "zoo/zoo_writer.h"

namespace opsieve {
namespace {

/// Judges one call's outputs, and measures the allowances only if something is beyond the plain tolerance.
class CallJudge {
 public:
  CallJudge(const StoredGraph& graph, std::function<Json()> measure)
      : graph_(graph), data_(graph.read(0)), measure_(std::move(measure)) {}

  const Json& allowances() { return allowances_.is_null() ? allowances_ = measure_() : allowances_; }
  /// Of the latest verdict.
  const std::vector<OutputCheck>& wrong() const { return wrong_; }

  Finding run(Lane& lane, Worker& worker, const Tolerance& tolerance) {
    wrong_.clear();
    return graph_.run(lane, worker, data_.inputs, [&](std::span<const Value> outputs) {
      const bool had_allowances = !allowances_.is_null();
      auto verdict = compare_all(outputs, tolerance);
      if (verdict.status == Status::pass || had_allowances) return verdict;
      allowances();
      return compare_all(outputs, tolerance);
    });
  }

 private:
  Verdict compare_all(std::span<const Value> outputs, const Tolerance& tolerance) {
    const auto allowed = Allowance::list_from(allowances_, data_.expected.size());
    std::vector<OutputCheck> checks;
    std::vector<std::string> names;
    wrong_.clear();
    for (std::size_t i = 0; i < data_.expected.size(); ++i) {
      checks.push_back(check_output(i, outputs[i], data_.expected[i], tolerance, allowed[i]));
      if (checks.back().verdict.status == Status::pass) continue;
      wrong_.push_back(checks.back());
      names.push_back(graph_.output_names()[i]);
    }
    Verdict verdict{.status = Status::pass, .stage = "compare"};
    if (!wrong_.empty()) {
      verdict = wrong_[0].verdict;
      verdict.message = fmt::format("wrong {}. {}: {}", some_of(names, 4), names[0], verdict.message);
    }
    verdict.metrics = worst_metrics(checks);
    return verdict;
  }

  const StoredGraph& graph_;
  StoredData data_;
  std::function<Json()> measure_;
  Json allowances_;
  std::vector<OutputCheck> wrong_;
};

struct CapturedGraph {
  Result result;
  std::unique_ptr<StoredGraph> stored;
  std::optional<Verdict> export_problem;  // as `export_verdict` gives it
  std::size_t calls = 0;
  std::size_t compiles = 0;
};

class CallTask final : public engine::Task {
 public:
  CallTask(CapturedGraph& graph, Tolerance tolerance, const fs::path& zoo, Lane& lane, std::function<Json()> measure)
      : graph_(graph), tolerance_(std::move(tolerance)), lane_(lane), judge_(*graph.stored, std::move(measure)) {
    if (++graph.calls > 1) return;
    check_export();
    if (zoo.empty()) return;
    const auto& folder = graph.stored->folder();
    Exported exported{.folder = folder, .metadata = read_metadata(folder / "model.onnx")};
    exported.metadata["allowances"] = Json::array({judge_.allowances()});
    if (has_wrong_export()) exported.failure = graph.export_problem;
    add_to_zoo(zoo, graph.result.uses[0].model, exported);
  }

  Finding attempt(const Result& /*result*/, Worker* worker) override {
    if (has_wrong_export()) return {.verdict = graph_.export_problem.value_or(Verdict())};
    auto finding = judge_.run(lane_, *worker, tolerance_);
    if (finding.compile_seconds) ++graph_.compiles;
    return finding;
  }

  void explain(const Result& /*result*/, Finding& finding) override {
    auto& verdict = finding.verdict;
    wrong_ = judge_.wrong();
    for (std::size_t i = 0; verdict.status == Status::pass && i < finding.actual.size(); ++i)
      write_file(graph_.stored->folder() / fmt::format("actual_{}.pb", i), encode_value("", finding.actual[i], {}));
    if (verdict.status != Status::mismatch || has_wrong_export()) return;
    // The export may be wrong for these values only.
    if (graph_.calls > 1) check_export();
    if (const auto& problem = graph_.export_problem) {
      if (has_wrong_export()) verdict = *problem;
      if (!has_wrong_export()) apply_doubt(*problem, verdict);
    } else {
      verdict.message.insert(0, fmt::format("call {}: ", graph_.calls));
    }
  }

  std::optional<OnnxTest> reproducer(const Result& result, const Finding& /*finding*/) override {
    if (has_wrong_export() || result.verdict.status == Status::pass) return std::nullopt;
    const auto allowances = Allowance::list_from(judge_.allowances(), graph_.stored->output_names().size());
    return graph_.stored->test_case(0, wrong_, allowances, tolerance_);
  }

 private:
  bool has_wrong_export() const { return graph_.export_problem && is_failure(graph_.export_problem->status); }

  void check_export() {
    ++reference_runs;
    graph_.export_problem = opsieve::check_export(lane_, graph_.stored->format(),
                                                  [&](Worker& worker) { return judge_.run(lane_, worker, {}); });
  }

  CapturedGraph& graph_;
  Tolerance tolerance_;
  Lane& lane_;
  CallJudge judge_;
  std::vector<OutputCheck> wrong_;
};

/// The user's program supplies each call, so nothing is planned, reused or queued.
class GraphsCommand final : public engine::Command {
 public:
  GraphsCommand(const RunSettings& settings, GraphChannel channel, fs::path zoo)
      : engine::Command({.name = torch_compile_command_name}),
        settings_(settings),
        channel_(std::move(channel)),
        zoo_(std::move(zoo)) {}

  std::string plan(engine::Context& /*context*/) override { return {}; }
  engine::Work work_for(const Result& /*result*/) const override { return {}; }

  std::unique_ptr<engine::Task> open(const Result& first, engine::Context& context) override {
    // The allowances cost Python four more runs.
    const auto measure = [this] {
      channel_.reply({{"wants_allowances", true}});
      request_ = channel_.next_request();
      return request_.value("allowances", Json::array());
    };
    return std::make_unique<CallTask>(graphs_[first.item], settings_.tolerance.in(settings_.backends[0].precision),
                                      zoo_, context.lane(), measure);
  }

  bool next_round(engine::Context& context) override {
    channel_.reply({{"graphs", name_of(settings_.backends[0].format())}});
    while (!request_.contains("finish") && !(request_ = channel_.next_request()).contains("finish")) {
      auto& graph = graph_for(context);
      if (graph.result.verdict.status != Status::skipped) check(graph, context);
      const auto& verdict = graph.result.verdict;
      channel_.reply({{"status", name_of(verdict.status)},
                      {"stage", verdict.stage},
                      {"message", verdict.message},
                      {"compiled_only", verdict.compiled_only}});
    }
    return false;
  }

  void finish(engine::Context& context) override {
    const auto eager_calls = request_.value("eager_calls", Json::object());
    auto& run = context.run();
    for (auto& graph : graphs_) {
      auto& result = graph.result;
      result.verdict.metrics.more =
          Record::of(GraphMetrics{.calls = graph.calls,
                                  .compiles = graph.compiles,
                                  .eager_calls = eager_calls.value(result.uses[0].model, 0U)});
      if (result.verdict.stage == "export") result.backend.clear();
      result.id = result.make_id();
      run.results.add(result);
    }
    run.details.set(CaptureCounts::key, CaptureCounts{.graphs = graphs_.size(),
                                                      .fell_back = eager_calls.size(),
                                                      .graph_breaks = request_.value("graph_breaks", 0U)});
  }

 private:
  CapturedGraph& graph_for(engine::Context& context) {
    const std::string name = request_.at("graph");
    const std::string phase = request_.at("phase");
    const auto [found, is_new] = places_.try_emplace(name, graphs_.size());
    if (!is_new) return graphs_[found->second];
    context.run().models.push_back({.name = name, .cases = 1});
    Result result{.kind = ResultKind::graph,
                  .case_id = fmt::format("{}-{}", slug(name), KeyBuilder{1}.add("graph", name).finish_short()),
                  .backend = context.run().backends[0].label,
                  .variant = {{"model", name}, {"phase", phase}},
                  .uses = {{.model = name, .phase = phase}},
                  .item = graphs_.size()};
    result.id = result.make_id();
    context.expect(result);
    return graphs_.emplace_back(std::move(result));
  }

  /// The verdict if the request has no graph to run.
  std::optional<Verdict> load(CapturedGraph& graph) const {
    if (request_.contains("empty"))
      return Verdict{
          .status = Status::skipped, .stage = "export", .message = "it computes no tensor, so nothing is run"};
    Verdict failure{.status = Status::error,
                    .stage = "export",
                    .message = request_.value("error", ""),
                    .log = request_.value("log", "")};
    if (request_.contains("error")) return failure;
    try {
      if (!graph.stored) graph.stored = std::make_unique<StoredGraph>(request_.at("folder").get<std::string>());
    } catch (const UserError& error) {
      failure.message = error.full_text();
      return failure;
    }
    return std::nullopt;
  }

  void check(CapturedGraph& graph, engine::Context& context) {
    auto& result = graph.result;
    const auto earlier = std::exchange(result.verdict, load(graph).value_or(Verdict()));
    if (result.verdict.status != Status::not_run) return;
    context.run().models[result.item].nodes = graph.stored->node_count();
    const auto seconds = result.seconds.value_or(0);
    context.produce(result);
    if (result.seconds) *result.seconds += seconds;
    if (result.verdict.status != Status::pass) return;
    result.verdict.metrics.add_worst(earlier.metrics);
    if (result.verdict.warnings.empty()) result.verdict.warnings = earlier.warnings;
  }

  const RunSettings& settings_;
  GraphChannel channel_;
  fs::path zoo_;
  Json request_;  // the latest
  std::deque<CapturedGraph> graphs_;
  std::map<std::string, std::size_t> places_;  // by name
};

}  // namespace

std::unique_ptr<engine::Command> graphs_command(const RunSettings& settings, GraphChannel channel, fs::path zoo) {
  if (settings.backends.size() != 1)
    throw UserError("torch.compile runs on one back end", R"(name one, as in options={"backend": "openvino"})");
  if (settings.backends[0].accepts == listed_dialect)
    throw UserError("dialect=list needs a model list", "name one, as in dialect=linalg");
  return std::make_unique<GraphsCommand>(settings, std::move(channel), std::move(zoo));
}

}  // namespace opsieve
