#include "commands/sweep/analysis/correction.h"

#include <cstdint>
#include <ranges>
#include <span>

#include "base/hash.h"
#include "commands/sweep/analysis/statistics.h"

namespace opsieve::sweep {
namespace {

constexpr std::size_t least_pairs = 4;
constexpr std::size_t most_folds = 10;
constexpr std::size_t most_fitted = 2000;  // more add time, and no accuracy to speak of
constexpr int most_rounds = 30;
constexpr double most_loss_of_a_shape = 1.1;  // in the variance that is left

enum class Shape : std::uint8_t { proportional, offset, power };

struct Fit {
  Correction correction;
  Residue residue;
};

class Fitter {
 public:
  Fitter(std::vector<const Pair*> pairs, const std::vector<Suspect>& blamed) : pairs_(std::move(pairs)) {
    for (const auto* pair : pairs_) log_measured_.push_back(std::log(pair->measured));
    for (const auto& suspect : blamed) blamed_.emplace_back(suspect.groups.term, pairs_);
  }

  Correction best() const {
    auto best = with_all_terms();
    // A shape must explain what the terms do, and not win merely by having fewer parameters.
    const double most_variance = std::max(most_loss_of_a_shape * best.residue.variance, negligible_variance);
    for (const auto shape : {Shape::offset, Shape::power}) {
      auto fit = with_best_terms(shape);
      if (fit.residue.criterion < best.residue.criterion && fit.residue.variance <= most_variance)
        best = std::move(fit);
    }
    return best.correction;
  }

 private:
  /// All that there are enough points for.
  Fit with_all_terms() const {
    Terms chosen;
    for (const auto& groups : blamed_) {
      if (auto grown = chosen.with(groups); grown.parameters() + 3 <= pairs_.size()) chosen = std::move(grown);
    }
    return fit(Shape::proportional, chosen);
  }

  /// Adds the term that helps most, while any does.
  Fit with_best_terms(Shape shape) const {
    Terms chosen;
    auto best = fit(shape, chosen);
    for (bool grew = true; std::exchange(grew, false);) {
      const auto base = chosen;
      for (const auto& groups : blamed_) {
        if (base.covers(groups.term)) continue;
        auto tried = base.with(groups);
        if (auto better = fit(shape, tried); better.residue.criterion < best.residue.criterion) {
          best = std::move(better);
          chosen = std::move(tried);
          grew = true;
        }
      }
    }
    return best;
  }

  std::vector<double> errors_of(const Correction& correction) const {
    auto errors = log_measured_;
    for (std::size_t i = 0; i < pairs_.size(); ++i)
      errors[i] -= correction.power * std::log(pairs_[i]->estimate + correction.offset);
    return errors;
  }

  /// Gauss and Newton's method for the offset or the power. It is 0 where the terms leave nothing to tell it by.
  double step_for(Shape shape, const Correction& correction, const Terms& chosen) const {
    std::vector<double> slopes;
    double size = 0;
    for (const auto* pair : pairs_) {
      slopes.push_back(shape == Shape::power ? std::log(pair->estimate) : 1 / (pair->estimate + correction.offset));
      size += slopes.back() * slopes.back();
    }
    chosen.absorb(slopes);
    const auto errors = errors_of(correction);
    double along = 0;
    double length = 0;
    for (std::size_t i = 0; i < slopes.size(); ++i) {
      along += slopes[i] * errors[i];
      length += slopes[i] * slopes[i];
    }
    return length > 1e-9 * size ? along / length : 0;
  }

  void fit_shape(Shape shape, const Terms& chosen, Correction& correction) const {
    if (shape == Shape::power) correction.power += step_for(shape, correction, chosen);
    const double largest = std::ranges::max(pairs_, {}, &Pair::estimate)->estimate;
    // An offset is an overhead: never negative, and not so large that the estimate has no say.
    for (int round = 0; shape == Shape::offset && round < most_rounds; ++round) {
      const double next = std::clamp(correction.offset + step_for(shape, correction, chosen), 0.0, 100 * largest);
      if (std::abs(std::exchange(correction.offset, next) - next) <= 1e-6 * next) break;
    }
  }

  Fit fit(Shape shape, const Terms& chosen) const {
    Fit made;
    fit_shape(shape, chosen, made.correction);
    auto errors = errors_of(made.correction);
    made.correction.scale = std::exp(mean(errors));
    if (!std::isnormal(made.correction.scale)) return {};
    const auto effects = chosen.absorb(errors);
    for (const auto& [groups, by_group] : std::views::zip(chosen.all(), effects)) {
      Correction::Multipliers multipliers{.term = groups->term};
      for (const auto& [levels, effect] : std::views::zip(groups->levels, by_group))
        multipliers.by_levels[levels] = std::exp(effect);
      made.correction.multipliers.push_back(std::move(multipliers));
    }
    made.residue = Residue(errors, (shape == Shape::proportional ? 1 : 2) + chosen.parameters());
    return made;
  }

  std::vector<const Pair*> pairs_;
  std::vector<double> log_measured_;
  std::vector<Groups> blamed_;
};

}  // namespace

double Correction::apply(const Pair& pair) const {
  double value = scale * std::pow(pair.estimate + offset, power);
  for (const auto& [term, by_levels] : multipliers) {
    if (const auto found = by_levels.find(levels_on(term, pair)); found != by_levels.end()) value *= found->second;
  }
  return value;
}

std::optional<ScoredCorrection> fit_correction(const Pairs& data, const std::vector<Suspect>& blamed) {
  std::vector pairs(std::from_range, data.pairs | std::views::filter(&Pair::has_logarithms));
  if (pairs.size() < least_pairs) return std::nullopt;
  // A grid's own order would line the folds up with an axis.
  std::ranges::stable_sort(pairs, {}, [](const Pair& pair) { return hash64(pair.name); });
  const auto folds = std::min(pairs.size(), most_folds);
  const auto pairs_without = [&](std::size_t fold) {
    std::vector<const Pair*> fitted;
    for (std::size_t i = 0; i < pairs.size() && fitted.size() < most_fitted; ++i) {
      if (i % folds != fold) fitted.push_back(&pairs[i]);
    }
    return fitted;
  };
  ScoredCorrection scored{
      .correction = Fitter(pairs_without(folds), blamed).best(), .folds = folds, .before = pairs, .held_out = pairs};
  for (std::size_t fold = 0; fold < folds; ++fold) {
    // The blame is found again, or the fold would have had a say in it.
    const auto fitted = pairs_without(fold);
    const auto correction = Fitter(fitted, blame_error(data.factors, fitted)).best();
    for (auto i = fold; i < pairs.size(); i += folds) scored.held_out[i].estimate = correction.apply(pairs[i]);
  }
  return scored;
}

}  // namespace opsieve::sweep
