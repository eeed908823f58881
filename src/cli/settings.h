// Layers the defaults, the config file and the options into a run's settings.
#pragma once

#include "cli/commands.h"
#include "run/ops.h"
#include "support/json.h"

namespace opsieve::cli {

/// A valid config in which every setting that has a default is present. Throws UserError.
Json resolved_config(const SettingArguments& arguments);

/// All but the zoo and the selection. It starts a worker only to learn what `device=all` stands for.
OpsSettings settings_from(const Json& config);

}  // namespace opsieve::cli
