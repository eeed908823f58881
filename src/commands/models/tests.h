// The tests of `models` before they run: which variants each model has, and the files that they need.
#pragma once

#include <memory>

#include "commands/models/models.h"
#include "commands/models/records.h"

namespace opsieve {

struct ListedModel {
  const ZooEntry* entry = nullptr;
  ModelSettings settings;
  std::shared_ptr<const Model> model;  // null for a source, and for one that cannot be loaded
};

/// One model with static or with dynamic shapes, on each back end that is selected for it.
struct ModelTest {
  std::size_t index = 0;  // of the model, here and in the run
  ModelVariant variant;
  std::shared_ptr<const Model> model;
  std::optional<Exported> exported;
  bool is_from_pytorch = false;
};

/// Gives the run its models and its results, and neither downloads nor runs anything.
std::vector<ListedModel> list_models(const ModelsSettings& settings, Expectations& expectations,
                                     const ExportOptions& options, engine::Context& context);

/// Exports what the run's results need. A failed export becomes their verdict, and the results of a dynamic variant
/// that turns out not to exist are removed. Returns the tests that are left to run, whose places are their results'
/// `item`.
std::vector<ModelTest> export_models(std::span<const ListedModel> models, std::span<const Backend> backends,
                                     Frontend& frontend, Run& run);

/// A digest of the model's bytes and its weights'.
std::string content_of(const Model& model);

}  // namespace opsieve
