// Which axis values go with the error.
#pragma once

#include "commands/sweep/analysis/groups.h"
#include "commands/sweep/analysis/summary.h"

namespace opsieve::sweep {

// All of these take pairs that have logarithms.

struct Suspect {
  Groups groups;
  double share = 0;
};

/// Each axis on its own, and two that explain far more together. The largest share comes first, and none is 0.
std::vector<Suspect> explain_error(const std::vector<Factor>& factors, std::span<const Pair* const> pairs);

/// What explains most of the error, then what explains most of the rest, and so on. A share is of that rest.
std::vector<Suspect> blame_error(const std::vector<Factor>& factors, std::span<const Pair* const> pairs);

/// With names, and the mean ratio at each value. The pairs are those that the suspect was found in.
Explanation explanation_of(const Suspect& suspect, const Pairs& data, std::span<const Pair* const> pairs);

}  // namespace opsieve::sweep
