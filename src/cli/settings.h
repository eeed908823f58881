// Checks the options' values, and turns them into a run's settings.
#pragma once

#include "cli/commands.h"
#include "run/ops.h"

namespace opsieve::cli {

/// Throws UserError for the first value that is wrong.
OpsSettings settings_from(const OpsArguments& arguments);

}  // namespace opsieve::cli
