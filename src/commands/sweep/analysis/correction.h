// A formula that brings the estimates closer to the measurements.
#pragma once

#include <map>
#include <optional>

#include "commands/sweep/analysis/explanation.h"

namespace opsieve::sweep {

/// scale * (estimate + offset) ^ power, times a multiplier for the point's value on some terms.
struct Correction {
  struct Multipliers {
    Term term;
    std::map<Levels, double> by_levels;  // those that were not fitted have 1
  };
  double scale = 1;
  double offset = 0;
  double power = 1;
  std::vector<Multipliers> multipliers;

  double apply(const Pair& pair) const;
};

struct ScoredCorrection {
  Correction correction;  // fitted to all the pairs
  std::size_t folds = 0;
  std::vector<Pair> before;  // the pairs that have logarithms
  /// The same, each with the estimate of a correction that was chosen and fitted without its fold.
  std::vector<Pair> held_out;
};

/// Least squares on logarithms, with multipliers for what is blamed and for nothing else. An offset or a power must
/// earn its place by the Bayesian information criterion, and may then replace multipliers that only stood in for it.
/// Nothing with fewer than four pairs above zero.
std::optional<ScoredCorrection> fit_correction(const Pairs& data, const std::vector<Suspect>& blamed);

}  // namespace opsieve::sweep
