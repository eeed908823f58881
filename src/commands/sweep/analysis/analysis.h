// Holds a sweep's estimates against its measurements.
#pragma once

#include <map>

#include "commands/sweep/analysis/summary.h"
#include "commands/sweep/spec/comparison.h"
#include "results/rows.h"

namespace opsieve::sweep {

struct Analysis {
  Pairs data;
  std::vector<std::size_t> coloured_by;  // the places of those factors; the benchmark's if nothing is blamed
  Summary summary;
};

/// Over the points that pass. It also adds measured over estimated to the metrics of each that has both.
Analysis analyse(const Comparison& comparison, const std::map<std::string, std::string>& units, Rows& results);

}  // namespace opsieve::sweep
