#include "commands/train/train.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <mutex>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "commands/models/model_settings.h"
#include "commands/train/records.h"
#include "commands/train/stored_graph.h"
#include "commands/train/training_run.h"
#include "results/json/codec.h"
#include "results/result.h"
#include "results/run.h"

namespace opsieve {
namespace {

/// One source with one kind of shapes, in one format.
struct TrainedVariant {
  std::size_t source = 0;
  Shapes shapes = Shapes::fixed;
  GraphFormat format = GraphFormat::onnx;
  Tolerance tolerance;
  Exported exported;
  std::unique_ptr<StoredGraph> graph;
  std::uint64_t bytes = 0;  // of one step's data
  /// Why the export is of no use, or with the status `unjudged` why the reference could not check it.
  std::optional<Verdict> export_problem;
  std::once_flag checked;

  bool has_failed() const { return export_problem && is_failure(export_problem->status); }
};

std::size_t step_of(const Result& result) { return result.variant.as<StepVariant>().step; }

/// Runs and judges the steps of one variant on one back end. Its first task checks the export on the reference.
class StepTask final : public engine::Task {
 public:
  /// `own` is the back end with the model's own settings, if it has any.
  StepTask(TrainedVariant& variant, Lane& lane, Worker& usual, std::optional<Backend> own, const Limits& limits)
      : variant_(variant),
        own_backend_(std::move(own)),
        own_worker_(own_backend_ ? std::make_unique<Worker>(*own_backend_, lane.memory(), limits) : nullptr),
        training_(*variant.graph, variant.exported.metadata, variant.tolerance.in(usual.backend().precision), lane,
                  own_worker_ ? *own_worker_ : usual) {
    if (own_worker_) own_worker_->trace_into(usual.dependencies());
    std::call_once(variant.checked, [&] {
      variant.export_problem = check_training_export(*variant.graph, variant.exported.metadata, lane);
    });
  }

  Worker* worker_for(const Result& /*result*/, Worker* usual) override {
    return own_worker_ ? own_worker_.get() : usual;
  }

  Finding attempt(const Result& result, Worker* worker) override {
    if (variant_.has_failed()) return {.verdict = variant_.export_problem.value_or(Verdict()), .repeatable = false};
    if (unusable_ && unusable_->first != result.id) return unusable_->second;
    auto finding = training_.judge_step(step_of(result));
    unusable_.reset();
    if (finding.verdict.stage != "compare" && !variant_.graph->is_compiled_in(*worker)) {
      auto& same = unusable_.emplace(result.id, finding).second;
      same.verdict.metrics = {};
      same.backend_seconds.reset();
      same.may_be_inherited = false;
    }
    return finding;
  }

  void explain(const Result& result, Finding& finding) override {
    wrong_.try_emplace(result.id, training_.wrong());
    if (!variant_.export_problem || variant_.has_failed() || finding.verdict.status != Status::mismatch) return;
    apply_doubt(*variant_.export_problem, finding.verdict);
    finding.repeatable = false;
  }

  void finish(std::span<Result> results) override {
    steps_ = results;
    if (variant_.has_failed()) return;
    const auto losses = unusable_ ? std::vector<double>{} : training_.run_freely(step_of(results.back()));
    for (auto& result : results) {
      auto& more = result.verdict.metrics.more;
      more.set("compiles", training_.compiles());
      if (step_of(result) <= losses.size()) more.set("free_loss", losses[step_of(result) - 1]);
    }
  }

  std::optional<OnnxTest> reproducer(const Result& result, const Finding& /*finding*/) override {
    if (variant_.has_failed() || first_like(result).id != result.id) return std::nullopt;
    return training_.test_case(step_of(result), wrong_[result.id]);
  }

  void conclude(Result& result, const Finding& /*finding*/) override {
    result.artifacts = first_like(result).artifacts;
  }

 private:
  /// Steps that end alike share the first one's reproducer, since each is several times the model's size.
  const Result& first_like(const Result& result) const {
    return *std::ranges::find_if(steps_, [&](const Result& step) {
      return step.verdict.status == result.verdict.status && step.verdict.difference == result.verdict.difference;
    });
  }

  const TrainedVariant& variant_;
  std::optional<Backend> own_backend_;
  std::unique_ptr<Worker> own_worker_;
  TrainingRun training_;
  std::map<std::string, TrainingRun::Wrong> wrong_;  // by result
  /// A step that gave no outputs and left nothing compiled, and what the later ones get without running.
  std::optional<std::pair<std::string, Finding>> unusable_;
  std::span<const Result> steps_;
};

/// A result with a back end has its variant's place as its `item`.
class TrainCommand final : public engine::Command {
 public:
  TrainCommand(const TrainSettings& settings, Expectations& expectations, Frontend& frontend)
      : engine::Command({.name = train_command_name, .has_indivisible_units = true}),
        settings_(settings),
        expectations_(expectations),
        frontend_(frontend) {}

  std::string plan(engine::Context& context) override {
    for (const auto& entry : settings_.sources) add_source(entry, context.run());
    return {};
  }

  void prepare(engine::Context& context) override {
    auto& run = context.run();
    for (const auto& result : run.results.each()) {
      if (result.verdict.status != Status::not_run) continue;
      auto& variant = variants_[result.item];
      if (!variant.graph && !variant.export_problem) export_variant(variant, run.models[variant.source]);
    }
    frontend_.stop();
    withdraw_unusable(run);
  }

  engine::Work work_for(const Result& result) const override {
    const auto& variant = variants_[result.item];
    KeyBuilder key{1};
    key.add("result", result.id).add("export", variant.exported.content_digest);
    if (const auto own = own_backend(result)) key.add("back end", own->spec.text);
    return {.key = key.add("tolerance", variant.tolerance.text()).finish(),
            .unit = hash64(fmt::format("{} {}", result.item, result.backend)),
            .bytes = variant.bytes,
            .peak_bytes = 4 * variant.bytes};
  }

  std::unique_ptr<engine::Task> open(const Result& first, engine::Context& context) override {
    auto& lane = context.lane();
    return std::make_unique<StepTask>(variants_[first.item], lane,
                                      lane.backend(context.run().backend_place(first.backend)), own_backend(first),
                                      settings_.run.limits);
  }

  void finish(engine::Context& context) override {
    auto& run = context.run();
    withdraw_unusable(run);
    expect_steps_before_a_failure(run);
    run.details.put({"dropout", "off"});
  }

 private:
  /// Of a list's row, only the dialect changes how a step is compiled.
  std::optional<Backend> own_backend(const Result& result) const {
    const auto label_of = [](const Backend& backend) -> const std::string& { return backend.spec.label; };
    const auto& entry = settings_.sources[variants_[result.item].source];
    return ModelSettings{.dialect = ModelSettings::of(entry, Json::object()).dialect}.adapted(
        *std::ranges::find(settings_.run.backends, result.backend, label_of), settings_.definitions);
  }

  void add_source(const ZooEntry& entry, Run& run) {
    run.models.push_back({.name = entry.name,
                          .path = entry.source ? entry.source->text() : entry.path.string(),
                          .parameters = entry.row ? entry.row->parameters : 0});
    Result result{
        .kind = ResultKind::step,
        .case_id = fmt::format("{}-{}", slug(entry.name), KeyBuilder{1}.add("train", entry.name).finish_short()),
        .variant = {{"model", entry.name}},
        .uses = {{.model = entry.name}}};
    if (!entry.source) {
      if (entry.row) result.verdict = {.status = Status::skipped, .message = entry.row->skip_reason};
      if (entry.export_failure) result.verdict = *entry.export_failure;
      if (entry.row || entry.export_failure) {
        run.results.add(result);
      } else {
        run.models.back().error = entry.error;
      }
      return;
    }
    for (const auto shapes : {Shapes::fixed, Shapes::dynamic}) {
      if (shapes == Shapes::dynamic && !settings_.dynamic && !entry.row) continue;
      result.variant.put({"shapes", shapes == Shapes::fixed ? "static" : "dynamic"});
      std::map<GraphFormat, std::size_t> items;
      for (const auto& backend : settings_.run.backends) {
        const auto [item, is_new] = items.try_emplace(backend.format(), variants_.size());
        if (is_new) variants_.emplace_back(run.models.size() - 1, shapes, backend.format(), tolerance_for(entry));
        result.item = item->second;
        result.backend = backend.spec.label;
        for (std::size_t step = 1; step <= settings_.steps; ++step) {
          result.variant.put({"step", step});
          run.results.add(result);
        }
      }
    }
    for (const auto& backend : run.backends) {
      auto listed = ModelSettings::of(entry, Json::object()).expectation(entry.name, backend);
      if (!listed) continue;
      listed->command = run.command;
      expectations_.add(listed_failures_.emplace_back(std::move(*listed)));
    }
  }

  /// The options outrank the list.
  Tolerance tolerance_for(const ZooEntry& entry) const {
    auto tolerance = settings_.run.tolerance;
    if (entry.row) {
      tolerance.rtol = tolerance.rtol.value_or(entry.row->rtol);
      tolerance.atol = tolerance.atol.value_or(entry.row->atol);
    }
    return tolerance;
  }

  void export_variant(TrainedVariant& variant, ModelInfo& model) {
    const auto& source = settings_.sources[variant.source].source;
    if (!source) return;
    const auto& exported = variant.exported = frontend_.export_model(*source, variant.shapes, variant.format);
    variant.export_problem = exported.failure;
    if (exported.failure && exported.has_fixed_shapes)
      model.warnings.push_back("it has no dynamic variant, since " + exported.failure->message);
    if (exported.failure) return;
    try {
      variant.graph = std::make_unique<StoredGraph>(exported.folder);
    } catch (const UserError& error) {
      variant.export_problem = {.status = Status::error, .stage = "export", .message = error.full_text()};
      return;
    }
    model.nodes = std::max(model.nodes, variant.graph->node_count());
    model.cases = 1;
    model.metadata = record_of(exported.metadata);
    model.metadata.erase("allowances");
    for (const auto& file : fs::directory_iterator(exported.folder / "test_data_set_0"))
      variant.bytes += file.file_size();
  }

  /// The results of a variant whose export failed become one, of no back end. A variant that does not exist has none.
  void withdraw_unusable(Run& run) const {
    std::set<std::size_t> withdrawn;
    for (auto& result : std::exchange(run.results, {}).all()) {
      const bool is_open = !result.backend.empty() && result.verdict.status != Status::skipped && !result.cached;
      const auto* variant = is_open ? &variants_[result.item] : nullptr;
      if (variant != nullptr && variant->export_problem && (variant->has_failed() || !variant->graph)) {
        const bool exists = variant->graph || !variant->exported.has_fixed_shapes;
        if (!exists || !withdrawn.insert(result.item).second) continue;
        result.variant.erase("step");
        // The same model's ONNX export may have failed too.
        if (variant->format == GraphFormat::aten) result.variant.put({"graphs", "aten"});
        result = {.kind = result.kind,
                  .case_id = result.case_id,
                  .variant = result.variant,
                  .verdict = variant->export_problem.value_or(Verdict()),
                  .uses = result.uses};
      }
      run.results.add(std::move(result));
    }
  }

  /// A list expects a model to fail, and not each of its steps.
  void expect_steps_before_a_failure(const Run& run) {
    const auto results = run.results.all();
    for (const auto& listed : listed_failures_) {
      for (const auto& result : results) {
        const auto fails_too = [&](const Result& other) {
          return listed.covers(other, run) && other.item == result.item && is_failure(other.verdict.status);
        };
        if (result.verdict.status != Status::pass || !listed.covers(result, run) ||
            std::ranges::none_of(results, fails_too)) {
          continue;
        }
        auto passing = listed;
        passing.variant = result.variant;
        passing.status = "pass";
        expectations_.add(std::move(passing));
      }
    }
  }

  const TrainSettings& settings_;
  Expectations& expectations_;
  Frontend& frontend_;
  std::deque<TrainedVariant> variants_;
  std::vector<Expectation> listed_failures_;
};

}  // namespace

std::unique_ptr<engine::Command> train_command(const TrainSettings& settings, Expectations& expectations,
                                               Frontend& frontend) {
  return std::make_unique<TrainCommand>(settings, expectations, frontend);
}

}  // namespace opsieve
