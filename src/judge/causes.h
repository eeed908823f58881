// Groups failures by cause, and orders the causes by how many models each frees.
#pragma once

#include <string>
#include <string_view>

#include "judge/rules.h"
#include "results/results.h"

namespace opsieve {

/// Fills `run.causes` and each result's `cause`. Unjudged results get causes too, after all the failures'.
void assign_causes(Run& run, const Rules& rules);

/// The message without what varies between cases of one bug: names, numbers, shapes and paths.
std::string generalised(std::string_view message);

}  // namespace opsieve
