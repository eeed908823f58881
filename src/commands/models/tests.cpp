#include "commands/models/tests.h"

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/hash.h"
#include "onnx/graph/data_sets.h"
#include "onnx/graph/whole_model.h"
#include "onnx/plan/kv_cache.h"
#include "results/json/codec.h"
#include "results/result.h"
#include "results/run.h"
#include "zoo/frontend/metadata.h"

namespace opsieve {
namespace {

std::shared_ptr<const Model> load(const fs::path& path, ModelInfo& info) {
  auto model = std::make_shared<const Model>(Model::load(path));
  info.path = path;
  info.nodes = model->nodes.size();
  info.warnings = model->warnings;
  info.metadata.merge(record_of(read_metadata(path)));
  return model;
}

/// A source's id is known before it is exported, and stays when its exporter changes.
std::string case_id_of(const ListedModel& listed) {
  const auto& entry = *listed.entry;
  if (listed.model) return "Model-" + content_of(*listed.model).substr(0, 16);
  if (!entry.source) return "Model-" + digest(entry.name).substr(0, 16);
  const auto& source = *entry.source;
  const auto name = source.name.starts_with('/') ? fs::path(source.name).filename().string() : source.name;
  KeyBuilder key{1};
  key.add("name", name).add("function", source.function).add("variant", source.variant.value_or(""));
  key.add("fp16", source.fp16 ? 1 : 0);
  if (!source.step.empty()) key.add("step", source.step);
  return "Model-" + key.finish_short();
}

std::vector<ModelVariant> variants_of(const ListedModel& listed, const ModelsSettings& settings,
                                      const ExportOptions& options) {
  const ModelVariant plain{.model = listed.entry->name, .shapes = "static", .batch = options.batch_size};
  auto dims = settings.run.dims;
  dims.insert_range(listed.settings.dims);
  std::vector<ModelVariant> variants;
  if (settings.with_static) variants.push_back(plain);
  if (settings.with_static && listed.model && KvCache(*listed.model).has_both_steps(dims) &&
      data_set_folders(listed.model->path).empty()) {
    variants.back().step = name_of(Step::prefill);
    variants.emplace_back(plain).step = name_of(Step::decode);
  }
  if (settings.with_dynamic && (listed.model ? has_open_sizes(*listed.model) : !listed.entry->export_failure))
    variants.emplace_back(plain).shapes = "dynamic";
  return variants;
}

void add_results(const ListedModel& listed, const std::string& case_id, const ModelsSettings& settings,
                 const ExportOptions& options, Run& run) {
  const auto& entry = *listed.entry;
  for (const auto& variant : variants_of(listed, settings, options)) {
    Result result{
        .kind = ResultKind::model, .case_id = case_id, .variant = Record::of(variant), .uses = {{.model = entry.name}}};
    if (entry.export_failure) result.verdict = *entry.export_failure;
    if (!listed.settings.skip.empty())
      result.verdict = {.status = Status::skipped, .stage = "export", .message = listed.settings.skip};
    for (const auto& backend : run.backends) {
      result.backend = backend.label;
      run.results.add(result);
    }
  }
}

void add_row(const ListRow& row, ModelInfo& info) {
  info.parameters = row.parameters;
  Record list{{"line", row.line}};
  list.merge(row.description);
  info.metadata.set("list", list);
}

/// A verdict if the test cannot run. Without a model as well, the variant does not exist.
std::optional<Verdict> export_one(const Source& source, GraphFormat format, Frontend& frontend, ModelInfo& info,
                                  ModelTest& test) {
  const auto& exported = test.exported.emplace(
      frontend.export_model(source, test.variant.is_dynamic() ? Shapes::dynamic : Shapes::fixed, format));
  if (exported.has_fixed_shapes) return std::nullopt;
  if (exported.failure) return exported.failure;
  try {
    ModelInfo other;
    test.model = load(exported.model(), info.path.empty() ? info : other);
    if (test.variant.is_dynamic() && !has_open_sizes(*test.model)) test.model.reset();
  } catch (const UserError& error) {
    return Verdict{.status = Status::error, .stage = "export", .message = error.full_text()};
  }
  return std::nullopt;
}

}  // namespace

std::string content_of(const Model& model) {
  KeyBuilder key{1};
  key.add("model", file_digest(model.path).value_or("unreadable"));
  for (const auto& file : model.weight_files) key.add("weights", file_digest(file).value_or("unreadable"));
  return key.finish();
}

std::vector<ListedModel> list_models(const ModelsSettings& settings, Expectations& expectations,
                                     const ExportOptions& options, engine::Context& context) {
  auto& run = context.run();
  const auto& zoo = settings.zoo;
  std::vector<ListedModel> models(zoo.size());
  std::vector<std::string> ids(zoo.size());
  run.models.resize(zoo.size());
  context.in_parallel(zoo.size(), [&](std::size_t i, engine::Context& /*own*/) {
    const auto& entry = zoo[i];
    auto& info = run.models[i] = {.name = entry.name, .error = entry.export_failure ? "" : entry.error};
    auto& listed = models[i] = {.entry = &entry, .settings = ModelSettings::of(entry, settings.per_model)};
    try {
      if (entry.error.empty() && !entry.path.empty()) listed.model = load(entry.path, info);
    } catch (const UserError& error) {
      info = {.name = entry.name, .path = entry.path, .error = error.full_text()};
    }
    if (entry.row) add_row(*entry.row, info);
    ids[i] = case_id_of(listed);
  });
  for (std::size_t i = 0; i < models.size(); ++i) {
    if (!run.models[i].error.empty()) continue;
    add_results(models[i], ids[i], settings, options, run);
    for (std::size_t b = 0; b < run.backends.size(); ++b) {
      if (models[i].model) settings.run.backends[b].require_taking(models[i].model->format(), zoo[i].name);
      // Only for its complaints, before anything runs.
      models[i].settings.adapted(settings.run.backends[b], settings.definitions);
      if (auto entry = models[i].settings.expectation(zoo[i].name, run.backends[b]))
        expectations.add(*std::move(entry));
    }
  }
  return models;
}

std::vector<ModelTest> export_models(std::span<const ListedModel> models, std::span<const Backend> backends,
                                     Frontend& frontend, Run& run) {
  std::vector<ModelTest> tests;
  auto planned = std::exchange(run.results, {}).all();
  const auto format_of = [&](const Result& result) { return backends[run.backend_place(result.backend)].format(); };
  const auto share_export = [&](const Result& a, const Result& b) {
    return a.variant == b.variant && format_of(a) == format_of(b);
  };
  for (const auto results : planned | std::views::chunk_by(share_export)) {
    const auto is_open = [](const Result& result) { return result.verdict.status == Status::not_run; };
    const auto index = static_cast<std::size_t>(
        std::ranges::lower_bound(run.models, results[0].uses[0].model, {}, &ModelInfo::name) - run.models.begin());
    ModelTest test{.index = index, .variant = results[0].variant.as<ModelVariant>(), .model = models[index].model};
    std::optional<Verdict> failure;
    if (const auto& source = models[index].entry->source; source && std::ranges::any_of(results, is_open)) {
      failure = export_one(*source, format_of(results[0]), frontend, run.models[index], test);
      if (!failure && !test.model) continue;
    }
    test.is_from_pytorch = run.models[index].metadata.text("framework") == "torch";
    for (auto& result : results) {
      if (is_open(result) && failure) result.verdict = *failure;
      result.item = tests.size();
      run.results.add(result);
    }
    if (std::ranges::any_of(results, is_open)) tests.push_back(std::move(test));
  }
  return tests;
}

}  // namespace opsieve
