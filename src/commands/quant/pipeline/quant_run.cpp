#include "commands/quant/pipeline/quant_run.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/host.h"
#include "base/text.h"
#include "commands/quant/net/unquantize.h"
#include "commands/quant/pipeline/mode_task.h"
#include "commands/quant/pipeline/stored_files.h"
#include "onnx/plan/describe.h"
#include "os/scratch_folder.h"
#include "results/json/codec.h"
#include "results/result.h"
#include "results/run.h"

namespace opsieve::quant {
namespace {

std::string text_of(const std::optional<double>& number) { return number ? fmt::to_string(*number) : "none"; }

std::string key_of(const QuantSettings& settings) {
  const auto& [range, coverage, wide_coverage, outlier_weight, equalizes, smooths, tunes_rounding, activations, weights,
               wanted_snr, input_bits, output_bits, cpu_bits] = settings.quantizer;
  const auto& [simulates, layers, estimates, match, only_headline, decomposed, fused, remedies] = settings.stages;
  return KeyBuilder(1)
      .add("ranges", fmt::format("{} {} {} {}", std::to_underlying(range), text_of(coverage), text_of(wide_coverage),
                                 outlier_weight))
      .add("remedies", fmt::format("{} {} {} {}", equalizes, smooths, tunes_rounding, remedies))
      .add("widths", fmt::format("{} {} {} {} {}", activations.bits, weights.bits, input_bits, output_bits, cpu_bits))
      .add("mixing", fmt::format("{} {} {}", activations.budget, weights.budget, text_of(wanted_snr)))
      .add("stages", fmt::format("{} {} {} {} {} {} {}", simulates, layers, estimates, std::to_underlying(match),
                                 only_headline, decomposed, fused))
      .add("headline", name_of(settings.headline))
      .add("gates", fmt::format("{} {} {} {}", text_of(settings.gates.min_snr), settings.gates.baseline_tolerance,
                                text_of(settings.gates.min_top1), settings.gates.accepts_ties))
      .finish();
}

/// One model runs at a time, since its samples are spread over all threads.
class QuantCommand final : public engine::Command {
 public:
  QuantCommand(const QuantSettings& settings, std::function<OutputFolder&()> folder)
      : engine::Command({.name = "quant", .runs_alone = true}),
        settings_(settings),
        plan_{.settings = settings},
        folder_(std::move(folder)) {}

  std::string plan(engine::Context& context) override {
    // Every layer allocates its output, and fresh pages cost more than the arithmetic of many.
    keep_freed_memory();
    auto& run = context.run();
    run.data = "real";
    run.tolerance = "bit for bit";
    Json targets;
    for (const auto& [target, modes] : settings_.targets) targets[target.name] = target.definition;
    run.details.set("targets", targets);
    load_models(context);
    for (std::size_t model = 0; model < run.models.size(); ++model) {
      if (run.models[model].error.empty()) add_results(model, run);
    }
    return {};
  }

  void prepare(engine::Context& context) override {
    auto& run = context.run();
    std::set<std::size_t> sampled;
    for (const auto& result : run.results.each()) {
      if (const auto& planned = plan_.modes[result.item]; planned.mode != Mode::estimate) sampled.insert(planned.model);
    }
    plan_.samples.resize(run.models.size());
    for (const auto model : sampled) find_samples_of(model, run);
    run.results.erase_if(
        [&](const Result& result) { return !run.models[plan_.modes[result.item].model].error.empty(); });
    for (auto& info : run.models) info.cases = info.error.empty() ? 1 : 0;
    context.notify(
        Notice{.label = "Loaded",
               .text = fmt::format("{}: {}, for {}", counted(run.loaded_count(), "model"),
                                   counted(run.node_count(), "node"), counted(settings_.targets.size(), "target"))});
    plan_.folder = &folder_();
  }

  engine::Work work_for(const Result& result) const override {
    const auto& [place, target, mode] = plan_.modes[result.item];
    const auto& model = plan_.zoo.models[place];
    KeyBuilder key{1};
    key.add("settings", settings_key_).add("name", model.name).add("model", model.data_digest());
    key.add("target", target->name).add("definition", json_text(target->definition)).add("mode", name_of(mode));
    if (const auto original = originals_.find(place); original != originals_.end()) key.add("float", original->second);
    if (const auto& baseline = settings_.gates.baseline;
        baseline && baseline->gates(target->name, mode, mode == settings_.headline))
      key.add("baseline gate", text_of(baseline->find(model.name, target->name, mode, mode == settings_.headline)));
    for (const auto& sample : plan_.samples[place].calibration.digests) key.add("calibration", sample);
    for (const auto& sample : plan_.samples[place].evaluation.digests) key.add("evaluation", sample);
    return {.key = key.finish(), .unit = place};
  }

  engine::Restored restore(CachedVerdict& stored, Result& result) override {
    if (!settings_.reuses_failures && stored.verdict.status != Status::pass) return engine::Restored::no;
    // The results of one mode on several back ends share their files.
    const std::scoped_lock lock{mutex_};
    if (!restore_files(stored.verdict, *plan_.folder, result)) return engine::Restored::no;
    // The newest copies are the likeliest to last.
    stored.verdict = with_stored_files(result.verdict, result.artifacts, *plan_.folder);
    return engine::Restored::renewed;
  }

  std::unique_ptr<engine::Task> open(const Result& first, engine::Context& context) override {
    return mode_task(plan_, plan_.modes[first.item].model, context);
  }

 private:
  /// Each on its own, since its samples decide its free sizes.
  void load_models(engine::Context& context) {
    const auto& subjects = settings_.subjects;
    plan_.zoo.models.resize(subjects.size());
    plan_.prequantized.resize(subjects.size());
    context.in_parallel(subjects.size(), [&](std::size_t i, engine::Context& own) {
      const auto& [entry, places] = subjects[i];
      PlanOptions options{.dims = settings_.run.dims, .step = Step::decode};
      if (entry.error.empty()) options.dims.merge(sizes_in_samples(entry.path, entry.name, places, settings_.samples));
      load_model(i, options, own.lane());
      own.notify(ModelPlanned{.total = subjects.size()});
    });
    check_dims_exist(plan_.zoo, settings_.run.dims, settings_.run.required_dims);
    context.run().models = describe_models(plan_.zoo);
  }

  void load_model(std::size_t index, const PlanOptions& options, Evaluator& reference) {
    const auto plan_of = [&, evaluator = &reference](const ZooEntry& entry) {
      return std::move(plan_ops({&entry, 1}, options, {&evaluator, 1}).models.at(0));
    };
    const auto& entry = settings_.subjects[index].entry;
    auto& model = plan_.zoo.models[index] = plan_of(entry);
    if (!model.error.empty() || !model.resolved.model) return;
    try {
      if (!is_quantized(*model.resolved.model)) {
        if (!settings_.float_model.empty())
          throw UserError("it is not quantized, so --float means nothing for it", "drop --float");
        return;
      }
      auto [bytes, givens] = unquantize(model.resolved, reference);
      const auto path = scratch_.path() / fmt::format("{}/model.onnx", index);
      fs::create_directory(path.parent_path());
      write_file(path, bytes);
      const auto taken_apart = plan_of({.name = entry.name, .path = path});
      if (!taken_apart.error.empty()) throw UserError("its quantized ops cannot be read: " + taken_apart.error);
      // Its samples lie beside the user's file.
      auto graph = *taken_apart.resolved.model;
      graph.path = model.resolved.model->path;
      model.resolved = {.model = std::make_shared<const Model>(std::move(graph)), .facts = taken_apart.resolved.facts};
      plan_.prequantized[index] = std::make_unique<Prequantized>(std::move(givens));
      if (settings_.float_model.empty()) return;
      const auto original = plan_of({.name = entry.name, .path = settings_.float_model});
      if (!original.error.empty()) throw UserError("the model given with --float cannot be loaded: " + original.error);
      if (!original.resolved.model || is_quantized(*original.resolved.model))
        throw UserError("the model given with --float is no float model", "give the one that this was quantized from");
      plan_.prequantized[index]->original = original.resolved;
      const std::scoped_lock lock{mutex_};
      originals_[index] = original.data_digest();
    } catch (const UserError& error) {
      model.error = error.full_text();
    }
  }

  void add_results(std::size_t model, Run& run) {
    const auto& name = run.models[model].name;
    const auto id = fmt::format("{}-{}", slug(name), KeyBuilder(1).add("model", name).finish_short());
    for (const auto& [target, modes] : settings_.targets) {
      for (const auto mode : modes) {
        Result result{.kind = ResultKind::model,
                      .case_id = id,
                      .variant = {{"model", name}, {"target", target.name}, {"mode", name_of(mode)}},
                      .uses = {{.model = name}},
                      .info = {.id = id},
                      .item = plan_.modes.size()};
        plan_.modes.push_back({.model = model, .target = &target, .mode = mode});
        for (const auto& backend : settings_.matches(mode) ? run.backends : std::vector<BackendInfo>(1)) {
          result.backend = backend.label;
          run.results.add(result);
        }
      }
    }
  }

  void find_samples_of(std::size_t model, Run& run) {
    auto& info = run.models[model];
    try {
      auto options = settings_.samples;
      options.calibrates = !plan_.prequantized[model];
      const auto& samples = plan_.samples[model] =
          find_samples(plan_.zoo.models[model].resolved, info.name, settings_.subjects[model].places, options);
      info.warnings.append_range(samples.warnings);
      if (samples.evaluation.is_random) run.data = "random";
    } catch (const UserError& error) {
      info.error = error.full_text();
    }
  }

  const QuantSettings& settings_;
  std::string settings_key_ = key_of(settings_);
  QuantPlan plan_;
  std::function<OutputFolder&()> folder_;
  ScratchFolder scratch_;
  std::map<std::size_t, std::string> originals_;  // by model, the digest of its float model
  std::mutex mutex_;
};

}  // namespace

std::unique_ptr<engine::Command> quant_command(const QuantSettings& settings, std::function<OutputFolder&()> folder) {
  return std::make_unique<QuantCommand>(settings, std::move(folder));
}

}  // namespace opsieve::quant
