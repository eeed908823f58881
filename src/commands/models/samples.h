// Makes an examination of a whole model: its graph, its inputs at one size or several, and their expected outputs.
#pragma once

#include <memory>
#include <string>

#include "judge/onnx_test.h"
#include "onnx/plan/kv_cache.h"
#include "onnx/plan/plan.h"
#include "workers/lane.h"

namespace opsieve {

struct ModelRequest {
  std::shared_ptr<const Model> model;
  bool dynamic = false;
  Sizes dims;
  std::optional<std::int64_t> batch;  // for every leading axis that is open
  std::uint64_t seed = 0;
  Tolerance tolerance;
  Json outputs = "all";       // as in ModelSettings
  bool is_as_stored = false;  // no other sizes are added
  /// For static shapes, and a model with a cache.
  Step step = Step::decode;
};

struct PreparedModel {
  OnnxTest test_case;
  std::string problem;        // why it cannot be judged; the samples may still be run
  bool lacks_step = false;    // the model takes no empty cache, so nothing is to run
  bool has_one_size = false;  // although several were wanted
  std::size_t reference_runs = 0;
  /// Where there is only one data set: feeds of its types, or none.
  std::vector<Feed> other_values;
};

/// Stored data sets are used where they fit the request. What they lack is generated, and judged by the lane's
/// reference. Throws UserError for damaged data, and for an output that the model does not have.
PreparedModel prepare_model(const ModelRequest& request, Lane& lane);

/// The model as it is at the sizes and on the values of this sample.
PlannedModel plan_at(const Model& model, const DataSet& sample, Evaluator& evaluator);

/// For each of its values, whether it depends on a random op.
std::vector<bool> random_values(const Model& model, const DataSet& sample);

}  // namespace opsieve
