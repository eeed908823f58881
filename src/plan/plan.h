// From a zoo to its distinct op configurations.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "plan/case.h"
#include "plan/dims.h"
#include "plan/evaluator.h"
#include "plan/facts.h"
#include "zoo/zoo.h"

namespace opsieve {

struct PlannedModel {
  std::string name;
  std::filesystem::path path;
  std::string error;  // why it cannot be loaded; all below is then empty

  ResolvedModel resolved;
  std::size_t folded = 0;
  Sizes sizes;
  std::set<std::string> dim_names;
  std::vector<std::filesystem::path> input_files;
  std::uint64_t input_seed = 0;

  /// A digest of all that decides the values inside the model. It reads the weights, once per process.
  std::string data_digest() const;
};

struct Plan {
  std::vector<PlannedModel> models;
  std::vector<Case> cases;  // by id
};

struct PlanOptions {
  Sizes dims;
  /// For whole-model inputs. They decide data-dependent shapes, and with those some case ids.
  std::uint64_t input_seed = 0;
  /// Called after each model, from any thread.
  std::function<void()> on_model;
};

/// Plans models in parallel, one thread for each evaluator.
Plan plan_ops(std::span<const ZooEntry> zoo, const PlanOptions& options, std::span<Evaluator* const> evaluators);

/// Throws UserError for a required name that no model has, which is most likely mistyped.
void check_dims_exist(const Plan& plan, const Sizes& dims, std::span<const std::string> required);

}  // namespace opsieve
