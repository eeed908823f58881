// `train` for the engine.
#pragma once

#include <vector>

#include "engine/command.h"
#include "engine/expect/expectations.h"
#include "engine/settings.h"
#include "zoo/frontend/frontend.h"
#include "zoo/zoo.h"

namespace opsieve {

struct TrainSettings {
  RunSettings run;
  std::vector<ZooEntry> sources;
  std::size_t steps = 3;
  bool dynamic = false;
  Json definitions;  // the config's `backends`  // besides static; a list's rows always have both
};

/// One result for each source, back end, kind of shapes and step. A failed export has one, without a back end.
/// All must outlive it. The frontend is set to export training steps, and a list's expected failures go into
/// `expectations`, which must be the gate's.
std::unique_ptr<engine::Command> train_command(const TrainSettings& settings, Expectations& expectations,
                                               Frontend& frontend);

}  // namespace opsieve
