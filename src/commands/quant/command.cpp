// `opsieve quant`.
#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "commands/common/session.h"
#include "commands/common/zoo_arguments.h"
#include "commands/quant/importer.h"
#include "commands/quant/pipeline/quant_run.h"
#include "config/config.h"
#include "config/schema.h"
#include "results/json/codec.h"

namespace opsieve::cli {
namespace {

void drop_nulls(Json& json) {
  if (json.is_array()) std::erase(json.get_ref<Json::array_t&>(), Json());
  if (!json.is_structured()) return;
  for (auto member = json.begin(); member != json.end();) {
    drop_nulls(*member);
    member = member->is_array() && member->empty() ? json.erase(member) : std::next(member);
  }
}

/// What is sound of the targets in a config that has mistakes, so that the checks which need them can still be made.
Json salvaged_targets(const fs::path& path, int depth = 0) {
  auto targets = Json::object();
  try {
    JsoncFile file{path};
    auto config = validated(file, "config");
    drop_nulls(config);
    for (const std::string name : depth < 4 ? config.value("include", Json::array()) : Json::array())
      targets.update(salvaged_targets(path.parent_path() / name, depth + 1));
    targets.update(config.value("targets", Json::object()));
  } catch (const UserError&) {  // NOLINT(*-empty-catch): the session has named it already
  }
  return targets;
}

class Quant final : public Subcommand {
 public:
  void declare(Grammar& grammar) override {
    zoo_.declare(grammar);
    options_.declare(grammar);
    for (const auto create : QuantImporterPlugin::all()) importers_.emplace_back(create())->declare(grammar);
    arguments_.declare(grammar);
    arguments_.declare_reproducers(grammar);
    arguments_.settings.declare(
        grammar, {"backend", "reference", "config", "timeout", "memory", "store", "jobs", "seed", "min_snr", "dims"});
    arguments_.cluster.declare(grammar);
    grammar.reword("--reproducers",
                   "Write a folder that shows the first failing layer (default failure with a back end)");
    grammar.example = "opsieve quant zoo/ --target int8 --calibration train/ --samples val/ --min-snr 20";
  }

  void on_mistake(const UserError& mistake) override { remarks_.mistakes.push_back(mistake.full_text()); }

  ExitCode run(const std::vector<std::string>& typed) override {
    auto& session = configure(typed);
    for (const auto& warning : remarks_.warnings) session.listener()(Notice::warning(warning));
    if (settings_.subjects.empty()) {
      for (auto& entry : zoo_.find(session.config()))
        settings_.subjects.push_back({.entry = std::move(entry), .places = places_});
    }
    const auto folder = [&]() -> OutputFolder& {
      session.folder().check_free(quant::snr_file);
      if (importer_ != nullptr) importer_->check_free(session.folder());
      return session.folder();
    };
    auto run = session.produce(*quant::quant_command(settings_, folder), settings_.run);
    if (!remarks_.warnings.empty()) run.details.set("warnings", remarks_.warnings);
    if (importer_ != nullptr && !arguments_.cluster.task)
      session.listener()(Notice{.label = "Wrote", .text = importer_->write_files(run, session.folder())});
    return session.conclude(run);
  }

 private:
  /// Keeps going after a mistake, so that all are reported at once.
  void attempt(const std::function<void()>& check) {
    try {
      check();
    } catch (const UserError& error) {
      remarks_.mistakes.append_range(error.details().empty() ? std::vector{error.full_text()} : error.details());
    }
  }

  /// Unlike other commands, this one has no default back end.
  bool wants_backend() const {
    const auto& given = arguments_.settings;
    if (given.is_typed("backend")) return true;
    const auto& file = given.config_file();
    if (!file) return false;
    const auto config = load_config(*file, [](const std::string&, const Json&) {});
    return config.contains("backend") || !config.value("backends", Json::object()).empty();
  }

  Session& configure(const std::vector<std::string>& typed) {
    arguments_.settings.set_default("timeout", whole_model_timeout);
    bool has_backend = false;
    attempt([&] {
      has_backend = wants_backend();
      // Without a back end no failure has a reproducer, and asking for one would only keep it from being reused.
      if (has_backend) arguments_.settings.set_default("reproducers", "failure");
      session_ = std::make_unique<Session>(arguments_, typed);
      settings_.run = session_->settings();
    });
    const auto& file = arguments_.settings.config_file();
    const quant::Targets targets{session_ ? session_->config().json.value("targets", Json())
                                          : (file ? salvaged_targets(*file) : Json())};
    remarks_.mistakes.append_range(targets.mistakes());
    settings_.samples.seed = settings_.run.seed;
    settings_.gates.min_snr = settings_.run.tolerance.min_snr_db;
    const auto imported = run_importers(targets);
    if (importer_ == nullptr && has_backend) settings_.stages.match = quant::MatchDepth::compare;
    remarks_.mistakes.append_range(options_.apply(targets, imported, settings_));
    if (importer_ == nullptr || !importer_->names_models()) check_zoo_and_samples();
    check_backends();
    if (importer_ != nullptr) importer_->review(settings_, remarks_);
    if (settings_.gates.baseline) remarks_.warnings.append_range(settings_.gates.baseline->warnings());
    if (remarks_.mistakes.empty()) return *session_;

    Console errors{stderr};
    for (const auto& warning : remarks_.warnings) errors.paragraph("Warning", warning, Tone::warning);
    if (remarks_.mistakes.size() == 1) throw UserError(remarks_.mistakes[0]);
    throw UserError(fmt::format("the settings have {}", counted(remarks_.mistakes.size(), "mistake")),
                    "nothing has been run or written", remarks_.mistakes);
  }

  Imported run_importers(const quant::Targets& targets) {
    Imported imported;
    for (const auto& importer : importers_) {
      imported.platforms.append_range(importer->platforms());
      if (importer->is_chosen()) importer_ = importer.get();
    }
    if (importer_ == nullptr) return imported;
    imported.title = importer_->title();
    attempt([&] { importer_->read({zoo_.sources, options_, targets, wants_backend()}, settings_, remarks_); });
    if (arguments_.no_cache) settings_.run.reuse_results = false;
    return imported;
  }

  void check_zoo_and_samples() {
    if (zoo_.sources.empty() && importer_ == nullptr)
      remarks_.mistakes.emplace_back("no zoo given; give a folder of models, or one or more .onnx files");
    for (const auto& [option, path, places] : {std::tuple("--calibration", options_.calibration, &places_.calibration),
                                               std::tuple("--samples", options_.samples, &places_.evaluation)}) {
      if (!path) continue;
      places->emplace_back(*path);
      if (std::error_code error; !fs::exists(*path, error))
        remarks_.mistakes.push_back(fmt::format("{} names '{}', which does not exist", option, *path));
    }
  }

  void check_backends() {
    const auto is_matched = [this](const quant::TargetPlan& plan) {
      return std::ranges::any_of(plan.modes, [this](quant::Mode mode) { return settings_.matches(mode); });
    };
    if (std::ranges::any_of(settings_.targets, is_matched)) {
      // A run finds a missing tool at once by itself, but other mistakes must not hide it.
      SharedMemory memory;
      for (const auto& backend : remarks_.mistakes.empty() ? std::vector<Backend>() : settings_.run.backends)
        attempt([&] { Worker(backend, memory, settings_.run.limits).identify(); });
      return;
    }
    settings_.run.backends.clear();
    if (arguments_.settings.is_typed("backend") && !settings_.targets.empty())
      remarks_.warnings.emplace_back("-b has no effect, since no integer mode is matched");
  }

  ZooArguments zoo_;
  QuantOptions options_;
  RunArguments arguments_;

  std::unique_ptr<Session> session_;
  quant::QuantSettings settings_;
  quant::SamplePlaces places_;
  std::vector<std::unique_ptr<QuantImporter>> importers_;
  QuantImporter* importer_ = nullptr;  // the one that is chosen
  Remarks remarks_;
};

const Registration quant_registration{
    40, "quant", "Quantize models, measure their SNR, match their bits and estimate their speed", create<Quant>};

}  // namespace
}  // namespace opsieve::cli
