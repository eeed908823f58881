// Pass rates by model, by stage and by op.
#pragma once

#include <string>
#include <vector>

#include "results/results.h"

namespace opsieve {

struct Rate {
  std::size_t passed = 0;
  std::size_t total = 0;
};

/// A result has passed the stages before the one that it failed in, and no later one. An unjudged one has passed none.
struct StageRate {
  std::string model;
  std::string backend;
  std::string stage;
  Rate configurations;
  Rate nodes;
};

/// By model, then in the order of the back ends and of their stages.
std::vector<StageRate> stage_rates(const Run& run);

struct OpRate {
  std::string op;
  std::string backend;
  Rate results;
  std::vector<std::string> failing_models;
};

/// Those that fail in the most models first.
std::vector<OpRate> op_rates(const Run& run);

}  // namespace opsieve
