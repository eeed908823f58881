// The folder that a run's reports go to.
#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "results/results.h"

namespace opsieve {

/// Throws UserError if writing these models' reports there would replace a file that opsieve did not write.
/// Call it before the run, so that no work is done in vain.
void check_run_folder(const std::filesystem::path& folder, std::span<const std::string> model_names);

/// Writes every report, removes those left by an earlier run, and returns the page to open first.
std::filesystem::path write_run_folder(const std::filesystem::path& folder, const Run& run);

}  // namespace opsieve
