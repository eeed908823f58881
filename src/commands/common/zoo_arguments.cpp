#include "commands/common/zoo_arguments.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/files.h"
#include "os/installation.h"
#include "report/progress.h"
#include "workers/resolve.h"
#include "zoo/frontend/metadata.h"

namespace opsieve::cli {

void ZooArguments::declare(Grammar& grammar) {
  grammar.add(
      "ZOO", sources, takes::text(),
      "An .onnx, .pt2 or .mlir file, a folder, a model list, hf:NAME, torchvision:NAME, timm:NAME or FILE.py:FUNCTION; "
      "LABEL= before it prefixes its names");
  declare_options(grammar);
}

void ZooArguments::declare_options(Grammar& grammar) {
  auto& options = exports_.options;
  const auto count = takes::whole_number(1, INT32_MAX, "4");
  const auto size = [&options](const char* name) {
    return Binding([&options, name](const Json& value) { options.sizes[name] = value; });
  };
  grammar.add("--weights", options.weights, takes::choice({"pretrained", "random"}, "random"),
              "Of hf:, timm: and torchvision: models (default: pretrained, unless pickled)");
  grammar.add("--batch-size", options.batch_size, count,
              "The batch size to export with (default 1, or a function's own)");
  grammar.add("--length", options.length, count, "Tokens in each row of a text model's inputs (default 128)");
  grammar.add("--dtype", options.dtype, takes::choice({"f32", "f16", "bf16"}, "bf16"),
              "The float type to export in (default f32, or a function's own)");
  grammar.flag("--fp16", fp16_, "The same as --dtype f16");
  grammar.add("--decompose", decompose_, takes::choice({"none", "functional", "core"}, "core"),
              "Of ATen graphs: as torch.export gives them (default), without writes in place, or as Core ATen");
  grammar.add("--layers", size("layers"), count, "Change a Hugging Face model's depth; its weights are then random");
  grammar.add("--heads", size("heads"), count, "Change its number of attention heads");
  grammar.add("--hidden", size("hidden"), count, "Change its hidden size");
  grammar.add("--vocab", size("vocab"), count, "Change its vocabulary's size");
  grammar.flag("--from-pytorch", options.from_pytorch, "Export a repository's PyTorch model even if it holds ONNX");
  grammar.flag("--trust-remote-code", options.trust_remote_code, "Run the Python code in a Hugging Face repository");
  grammar.flag("--allow-pickle", options.allow_pickle,
               "Load weights that are published only as pickles, as torchvision's are");
  grammar.flag("--refresh", exports_.refresh, "Download and export again, in place of what is cached");
  grammar.flag("--offline", exports_.offline, "Download nothing");
  grammar.add("--export-cache", exports_.cache, takes::text("DIR"), "Where exports are cached (default STORE/exports)");
  grammar.add("--export-timeout", exports_.timeout, takes::seconds("600"),
              "The limit for one export, with its downloads (default 1800)");
  // Workers find it there too, and the environment is part of every verdict's key.
  const Binding interpreter{[](const Json& value) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is no thread yet
    ::setenv(torch_python_variable, value.get<std::string>().c_str(), 1);
  }};
  grammar.add("--python", interpreter, takes::text("PATH"),
              "The interpreter that has PyTorch (default: the one installed with opsieve)");
}

void ZooArguments::declare_format(Grammar& grammar) {
  grammar.add("--graphs", graphs_, takes::choice({"onnx", "aten"}, "aten"),
              "Export PyTorch models to ONNX, or as their own graphs, for back ends that take those");
}

void ZooArguments::aim_at(std::span<const Backend> backends) {
  if (!graphs_) backends_.assign_range(backends);
  exports_.python = own_torch_python(backends);
}

std::set<GraphFormat> ZooArguments::formats() const {
  if (backends_.empty()) return {graphs_ == "aten" ? GraphFormat::aten : GraphFormat::onnx};
  return {std::from_range, backends_ | std::views::transform(&Backend::format)};
}

void ZooArguments::check_formats(const ZooEntry& entry) const {
  const auto format = entry.source.and_then(&Source::fixed_format);
  for (const auto& backend : backends_) {
    if (format) backend.require_taking(*format, entry.name);
    if (backend.accepts != listed_dialect || entry.row || !entry.error.empty() || format == GraphFormat::mlir) continue;
    throw UserError(
        fmt::format("{} takes each model's dialect from a list, and {} is in none", backend.spec.label, entry.name),
        "name one, as in dialect=linalg");
  }
}

FrontendSettings ZooArguments::frontend_settings(const Settings& config) const {
  if (const auto& options = exports_.options; options.weights == "pretrained" && !options.sizes.empty()) {
    throw UserError(fmt::format("pretrained weights do not fit another --{}", options.sizes.begin().key()),
                    "leave --weights out");
  }
  auto settings = exports_;
  auto& dtype = settings.options.dtype;
  if (fp16_ && !dtype.empty() && dtype != "f16")
    throw UserError("--fp16 contradicts --dtype " + dtype, "give one of them");
  if (fp16_) dtype = "f16";
  if (decompose_ && !formats().contains(GraphFormat::aten))
    throw UserError("--decompose applies to ATen graphs, and these are exported to ONNX",
                    "add -b torch, or leave it out");
  settings.options.decompose = decompose_.value_or("none");
  settings.options.seed = config.seed;
  settings.store = config.store;
  return settings;
}

std::vector<ZooEntry> ZooArguments::list(Frontend& frontend) const {
  if (sources.empty()) throw UserError("no zoo given", "give a folder of models, or one or more .onnx files");
  auto entries = find_models(sources, frontend);
  const auto is_exported = [](const ZooEntry& entry) { return entry.source || entry.export_failure; };
  if (!exports_.options.dtype.empty() && std::ranges::none_of(entries, is_exported))
    throw UserError("--dtype applies to PyTorch sources, and these models are ONNX already", "leave it out");
  if (decompose_ && std::ranges::none_of(entries, is_exported))
    throw UserError("--decompose applies to PyTorch sources, and these models are exported already", "leave it out");
  for (const auto& entry : entries) check_formats(entry);
  return entries;
}

std::vector<ZooEntry> ZooArguments::find(const Settings& config) const { return exported(frontend_settings(config)); }

std::vector<ZooEntry> ZooArguments::find_for_ops(const Settings& config) const {
  auto settings = frontend_settings(config);
  if (settings.options.training.is_null()) {
    settings.steps = FrontendSettings::Steps::all;
    settings.options.only_distinct_layers = !config.real_data;
  }
  for (const auto& backend : backends_) {
    if (backend.accepts == listed_dialect)
      throw UserError("dialect=list is for whole models, since models share their ops",
                      "name one, as in dialect=linalg");
  }
  return exported(settings);
}

std::vector<ZooEntry> ZooArguments::exported(const FrontendSettings& settings) const {
  Console errors{stderr};
  Progress progress{errors};
  Frontend frontend{settings, [&](const Event& event) { progress.show(event); }};
  std::vector<ZooEntry> entries;
  for (auto& entry : list(frontend)) {
    if (entry.row && !entry.row->skip_reason.empty()) {
      errors.paragraph("Skipped", entry.name + ": " + entry.row->skip_reason, Tone::warning);
      continue;
    }
    if (!entry.source) {
      entries.push_back(std::move(entry));
      continue;
    }
    if (entry.source->fixed_format() == GraphFormat::mlir)
      throw UserError(entry.name + " is MLIR, which opsieve runs only whole", "give it to `opsieve models`");
    const auto source = *entry.source;
    entry.has_twin = formats().size() > 1;
    for (const auto format : formats()) {
      auto own = entry;
      if (own.has_twin && format == GraphFormat::aten) own.name += aten_suffix;
      auto made = frontend.export_model(source, Shapes::fixed, format);
      if (!made.folder.empty()) own.path = made.model();
      if (made.failure) own.fail_export(std::move(*made.failure));
      entries.push_back(own);
      if (std::error_code error; own.error.empty() && fs::exists(update_folder(made.folder, 1), error))
        entries.push_back({.name = own.name + "/update",
                           .path = update_folder(made.folder, 1) / "model.onnx",
                           .has_twin = own.has_twin});
    }
  }
  std::ranges::stable_sort(entries, {}, &ZooEntry::name);
  if (entries.empty()) throw UserError("every row of the list is skipped", "give a list that has torch rows");
  return entries;
}

}  // namespace opsieve::cli
