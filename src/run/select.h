// Applies `-k` and `--data` to a plan.
#pragma once

#include <span>
#include <vector>

#include "backend/catalog.h"
#include "config/selection.h"
#include "plan/plan.h"

namespace opsieve {

/// A case with one set of data, and the back ends to run it on.
struct Selected {
  const Case* tested = nullptr;
  std::span<const Use> uses;  // all the case's; with real data one model's, of which the first is sampled
  std::vector<std::size_t> backends;
};

/// In the order of the cases. Throws UserError if the plan has cases and the selection matches none.
std::vector<Selected> select_cases(const Plan& plan, std::span<const Backend> backends, const Selection& selection,
                                   bool once_per_model);

}  // namespace opsieve
