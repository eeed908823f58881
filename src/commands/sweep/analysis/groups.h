// Pairs grouped by their values on one or two factors, and least squares on such groups.
#pragma once

#include <span>

#include "commands/sweep/analysis/pairs.h"

namespace opsieve::sweep {

/// The places of one factor, or of two that interact, in rising order.
using Term = std::vector<std::size_t>;
/// A level for each factor of a term.
using Levels = std::vector<std::size_t>;

Levels levels_on(const Term& term, const Pair& pair);

struct Groups {
  Groups(Term by, std::span<const Pair* const> pairs);

  Term term;
  std::vector<Levels> levels;         // of each group, in rising order; no group is empty
  std::vector<std::size_t> group_of;  // for each pair
};

/// The terms of one fit. None is part of another.
class Terms {
 public:
  /// Whether it is one of them, or part of one.
  bool covers(const Term& term) const;
  /// It replaces those that are part of it, and must outlive the result.
  Terms with(const Groups& added) const;

  /// Beside a constant.
  std::size_t parameters() const;
  /// Takes the mean and each term's effects out of a value for each pair. Returns the effects by term and group.
  std::vector<std::vector<double>> absorb(std::vector<double>& column) const;

  const std::vector<const Groups*>& all() const { return all_; }

 private:
  std::vector<const Groups*> all_;
};

/// Errors of half a percent are taken for rounding, and not for structure.
inline constexpr double negligible_variance = 0.005 * 0.005;

/// How well a fit did. Both figures are infinite unless it has two points more than parameters.
struct Residue {
  Residue() = default;
  Residue(std::span<const double> errors, std::size_t parameters);

  double variance = infinity;   // for each degree of freedom
  double criterion = infinity;  // the Bayesian information criterion: lower is better
};

}  // namespace opsieve::sweep
