// The `ops` pipeline, from a zoo to a Run.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "backend/catalog.h"
#include "config/selection.h"
#include "judge/rules.h"
#include "judge/tolerance.h"
#include "plan/dims.h"
#include "results/events.h"
#include "store/store.h"
#include "support/child_process.h"
#include "zoo/zoo.h"

namespace opsieve {

struct OpsSettings {
  std::vector<ZooEntry> zoo;
  std::vector<Backend> backends;
  Backend reference;
  Rules rules;
  Selection selection;
  Sizes dims;
  std::vector<std::string> required_dims;  // typed for this zoo, whereas a config may serve many
  Tolerance tolerance;
  Limits limits;
  std::size_t jobs = 1;
  std::uint64_t seed = 0;
  bool real_data = false;
  bool reuse_results = true;
};

/// Receives one event at a time, from any thread.
using Listener = std::function<void(const Event&)>;

/// Each verdict reaches the store as it arrives, so after Interrupted the same call goes on where this one stopped.
Run run_ops(const OpsSettings& settings, Store& store, const Listener& listener);

/// Only plans and selects: the Run has models and cases, and no results.
Run list_ops(const OpsSettings& settings, const Listener& listener);

}  // namespace opsieve
