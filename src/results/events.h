// What a run tells its reporters while it goes on.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "results/results.h"

namespace opsieve {

struct ModelPlanned {
  std::size_t total = 0;
};

/// The run has its models and cases, and no new verdict yet.
struct RunPlanned {
  const Run* run = nullptr;
  std::size_t distinct_cases = 0;  // before selection
  std::size_t reused = 0;
  std::size_t to_run = 0;
  std::vector<std::string> changes;  // "openvino changed (2026.4 -> 2026.5)"
  std::vector<std::string> warnings;
};

struct ResultArrived {
  Status status = Status::pass;
  std::optional<double> seconds_left;
};

using Event = std::variant<ModelPlanned, RunPlanned, ResultArrived>;

}  // namespace opsieve
