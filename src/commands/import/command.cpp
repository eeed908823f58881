// `opsieve import`.
#include <fmt/format.h>

#include "base/error.h"
#include "base/output_folder.h"
#include "base/text.h"
#include "commands/common/settings.h"
#include "commands/common/zoo_arguments.h"
#include "commands/train/arguments.h"
#include "commands/train/training_run.h"
#include "report/progress.h"
#include "results/json/codec.h"
#include "results/json/write.h"
#include "results/result.h"
#include "results/run.h"
#include "workers/resolve.h"
#include "zoo/zoo_writer.h"

namespace opsieve::cli {
namespace {

std::string describe(const Exported& exported) {
  const auto& metadata = exported.metadata;
  return fmt::format("{}, {}, {}{}", counted(metadata["parameters"], "parameter"), plain_text(metadata["data_type"]),
                     exported.is_as_published ? "as published" : plain_text(metadata["shapes"]) + " shapes",
                     exported.cached ? ", cached" : "");
}

/// Nothing unchecked enters a zoo, so a step that the reference cannot run fails too.
void require_right_step(Exported& exported, Lane& lane) {
  exported.failure = check_training_export(StoredGraph(exported.folder), exported.metadata, lane);
  if (exported.failure && !is_failure(exported.failure->status)) exported.failure->status = Status::error;
  exported.metadata["check"] = {{"status", "pass"}, {"message", ""}};
}

class Import final : public Subcommand {
 public:
  void declare(Grammar& grammar) override {
    grammar.add("SOURCE", zoo_.sources, takes::text(),
                "hf:NAME, torchvision:NAME, timm:NAME, FILE.py:FUNCTION, a folder of such files, or a model list");
    grammar.output(out_, "ZOO", "The folder to add the models to");
    grammar.flag("--dynamic", dynamic_, "Make the batch size, and a text model's length, symbolic");
    grammar.flag("--train", train_, "Export a training step: forward, backward and the optimizer's update");
    training_.declare_steps(grammar, 1);
    training_.declare(grammar);
    zoo_.declare_format(grammar);
    zoo_.declare_options(grammar);
    settings_.declare(grammar, {"reference", "config", "timeout", "memory", "store", "seed"});
    grammar.example = "opsieve import hf:microsoft/resnet-50 torchvision:resnet18 models.py:build -o zoo";
  }

  ExitCode run(const std::vector<std::string>& typed) override {
    if (zoo_.sources.empty()) throw UserError("no source given", "opsieve import hf:microsoft/resnet-50 -o zoo");
    if (out().empty()) throw UserError("no zoo to write to", "add -o FOLDER");
    const auto config = settings_.resolve();
    training_.require(train_);
    auto exports = zoo_.frontend_settings(config);
    if (train_) exports.options.training = training_.settings(1);
    if (!train_) exports.steps = FrontendSettings::Steps::all;
    Frontend frontend{exports, [this](const Event& event) { progress_.show(event); }};
    auto entries = zoo_.list(frontend);
    for (const auto& entry : entries) {
      if (entry.source && entry.source->fixed_format() == GraphFormat::mlir)
        throw UserError(entry.name + " is MLIR already", "give it to `opsieve models` as it is");
      if (entry.source || entry.row || !entry.error.empty()) continue;
      throw UserError(fmt::format("{} is ONNX already", entry.path.string()), "give it to `opsieve ops` as it is");
    }
    frontend.require_pytorch(format() == GraphFormat::onnx);
    OutputFolder zoo{out(), true};
    zoo.check_free("results.json");

    Run run{.command = "import", .arguments = typed, .opsieve_version = OPSIEVE_VERSION, .seed = config.seed};
    const auto reference = resolve_backend(config.reference, config.definitions);
    Lane lane{reference, {}, limits_from(config)};
    for (auto& entry : entries) add(entry, frontend, lane, run);
    zoo.write("results.json", results_text(run));
    return conclude(run);
  }

 private:
  GraphFormat format() const { return *zoo_.formats().begin(); }
  std::string out() const { return out_.value_or(""); }

  void add(ZooEntry& entry, Frontend& frontend, Lane& lane, Run& run) {
    const auto& dtype = frontend.settings().options.dtype;
    const std::string suffix = dtype == "f16" ? "_fp16" : (dtype == "bf16" ? "_bf16" : "");
    const auto end = entry.source && !entry.source->step.empty() ? entry.name.rfind('/') : entry.name.size();
    if (!std::string_view(entry.name).substr(0, end).ends_with(suffix)) entry.name.insert(end, suffix);
    if (train_) entry.name += "_train";
    if (format() == GraphFormat::aten) entry.name += aten_suffix;
    Result result{.kind = ResultKind::model,
                  .case_id = entry.name,
                  .variant = {{"model", entry.name}, {"shapes", dynamic_ ? "dynamic" : "static"}},
                  .verdict = {.status = Status::pass, .stage = "export"},
                  .uses = {{.model = entry.name}}};
    ModelInfo model{.name = entry.name};
    if (entry.source) {
      auto exported = frontend.export_model(*entry.source, dynamic_ ? Shapes::dynamic : Shapes::fixed, format());
      if (train_ && !exported.failure) require_right_step(exported, lane);
      if (!exported.folder.empty()) model.path = add_to_zoo(out(), entry.name, exported).string();
      model.metadata = record_of(exported.metadata);
      model.metadata.erase("allowances");
      result.cached = exported.cached;
      if (exported.failure) {
        entry.fail_export(*exported.failure);
      } else {
        output_.paragraph("Imported", entry.name + ": " + describe(exported), Tone::good);
      }
    }
    if (!entry.error.empty()) {
      model.error = entry.error;
      result.verdict =
          entry.export_failure.value_or(Verdict{.status = Status::error, .stage = "export", .message = entry.error});
      output_.paragraph("FAILED", entry.name + ": " + entry.error, Tone::bad);
    } else if (entry.row && !entry.source) {
      result.verdict = {.status = Status::skipped, .stage = "export", .message = entry.row->skip_reason};
      output_.paragraph("Skipped", entry.name + ": " + entry.row->skip_reason, Tone::warning);
    }
    run.models.push_back(std::move(model));
    run.results.add(std::move(result));
  }

  ExitCode conclude(const Run& run) {
    const auto passed = run.count(Status::pass);
    const auto failed = run.results.count([](const Rows::Brief& result) { return is_failure(result.status); });
    if (failed > 0) {
      output_.line("FAILED",
                   fmt::format("{} of {}; logs in {}", failed, counted(passed + failed, "model"),
                               (fs::path(out()) / "results.json").string()),
                   Tone::bad);
    }
    // An export that differs from eager PyTorch is a finding; the others never got that far.
    if (passed == 0 && run.count(Status::mismatch) == 0)
      throw UserError("no model could be exported", "the reasons and next steps are above");
    const char* backend = format() == GraphFormat::aten ? " -b torch" : "";
    if (passed > 0) output_.line("Next", (train_ ? "opsieve ops " : "opsieve models ") + shell_word(out()) + backend);
    return failed == 0 ? ExitCode::as_expected : ExitCode::unexpected;
  }

  ZooArguments zoo_;
  SettingArguments settings_;
  std::optional<std::string> out_;
  TrainingArguments training_;
  bool train_ = false;
  bool dynamic_ = false;
  Console output_{stdout};
  Console errors_{stderr};
  Progress progress_{errors_};
};

const Registration import_command{60, "import", "Export PyTorch and Hugging Face models to a zoo", create<Import>};

}  // namespace
}  // namespace opsieve::cli
