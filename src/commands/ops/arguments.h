// The zoos and suites that `ops`, `extract` and `export` are given.
#pragma once

#include "commands/common/zoo_arguments.h"
#include "commands/ops/ops.h"
#include "onnx/suite/suite.h"

namespace opsieve::cli {

inline OpsSettings ops_settings(RunSettings run, ZooArguments zoo, const Settings& config,
                                const std::filesystem::path& being_written = {}) {
  OpsSettings settings{.run = std::move(run), .suites = take_suites(zoo.sources, being_written)};
  zoo.aim_at(settings.run.backends);
  if (settings.suites.empty() || !zoo.sources.empty()) settings.zoo = zoo.find_for_ops(config);
  return settings;
}

}  // namespace opsieve::cli
