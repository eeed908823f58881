#include "commands/sweep/analysis/explanation.h"

#include <optional>
#include <ranges>

namespace opsieve::sweep {
namespace {

constexpr double least_gain_of_two = 0.15;
constexpr std::size_t most_blamed = 6;

std::vector<double> log_ratios(std::span<const Pair* const> pairs) {
  return {std::from_range, pairs | std::views::transform(&Pair::log_ratio)};
}

double variance_beside(const Terms& terms, std::vector<double> errors) {
  terms.absorb(errors);
  double squares = 0;
  for (const double error : errors) squares += error * error;
  return squares / static_cast<double>(errors.size() - 1 - terms.parameters());
}

/// A share is an adjusted R squared.
std::vector<Suspect> suspects_for(const std::vector<double>& errors, std::size_t factors,
                                  std::span<const Pair* const> pairs) {
  if (pairs.size() < 3) return {};
  const double variance = variance_beside({}, errors);
  if (variance < 1e-18) return {};
  const auto share_of = [&](const Groups& groups) {
    return std::max(0.0, 1 - (variance_beside(Terms().with(groups), errors) / variance));
  };
  std::vector<Suspect> all;
  for (std::size_t factor = 0; factor < factors; ++factor) {
    Groups groups({factor}, pairs);
    if (groups.levels.size() < 2 || groups.levels.size() == pairs.size()) continue;
    const double share = share_of(groups);
    all.emplace_back(std::move(groups), share);
  }
  const auto singles = all.size();
  for (std::size_t second = 0; second < singles; ++second) {
    for (std::size_t first = 0; first < second; ++first) {
      Groups both({all[first].groups.term[0], all[second].groups.term[0]}, pairs);
      if (both.levels.size() * 2 > pairs.size()) continue;
      const double share = share_of(both);
      if (share > all[first].share + all[second].share + least_gain_of_two) all.emplace_back(std::move(both), share);
    }
  }
  std::erase_if(all, [](const Suspect& suspect) { return suspect.share <= 0; });
  std::ranges::stable_sort(all, std::greater{}, &Suspect::share);
  return all;
}

std::optional<Suspect> next_to_blame(const std::vector<Suspect>& blamed, std::size_t factors,
                                     std::span<const Pair* const> pairs) {
  Terms terms;
  for (const auto& earlier : blamed) terms = terms.with(earlier.groups);
  auto rest = log_ratios(pairs);
  terms.absorb(rest);
  const Residue before(rest, 1 + terms.parameters());
  for (auto& suspect : suspects_for(rest, factors, pairs)) {
    if (blamed.empty() && suspect.share >= least_telling_share) return std::move(suspect);
    if (terms.covers(suspect.groups.term)) continue;
    const auto grown = terms.with(suspect.groups);
    auto errors = rest;
    grown.absorb(errors);
    const Residue after(errors, 1 + grown.parameters());
    if (after.criterion < before.criterion && before.variance - after.variance >= negligible_variance) {
      suspect.share = 1 - (after.variance / before.variance);
      return std::move(suspect);
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Suspect> explain_error(const std::vector<Factor>& factors, std::span<const Pair* const> pairs) {
  return suspects_for(log_ratios(pairs), factors.size(), pairs);
}

std::vector<Suspect> blame_error(const std::vector<Factor>& factors, std::span<const Pair* const> pairs) {
  std::vector<Suspect> blamed;
  while (blamed.size() < most_blamed) {
    auto next = next_to_blame(blamed, factors.size(), pairs);
    if (!next) break;
    blamed.push_back(std::move(*next));
  }
  return blamed;
}

Explanation explanation_of(const Suspect& suspect, const Pairs& data, std::span<const Pair* const> pairs) {
  const auto& groups = suspect.groups;
  Explanation made{.axes = data.names_of(groups.term), .share = suspect.share};
  for (const auto& levels : groups.levels) made.values.push_back({.value = data.text_of(groups.term, levels)});
  std::vector<double> means(made.values.size());
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const auto group = groups.group_of[i];
    means[group] += (pairs[i]->log_ratio() - means[group]) / static_cast<double>(++made.values[group].points);
  }
  for (std::size_t group = 0; group < means.size(); ++group) made.values[group].ratio = std::exp(means[group]);
  std::ranges::stable_sort(made.values, std::greater{},
                           [](const auto& value) { return std::abs(std::log(value.ratio)); });
  return made;
}

}  // namespace opsieve::sweep
