#include "commands/sweep/analysis/groups.h"

#include <map>
#include <ranges>

#include "commands/sweep/analysis/statistics.h"

namespace opsieve::sweep {

Levels levels_on(const Term& term, const Pair& pair) {
  return {std::from_range, term | std::views::transform([&](std::size_t factor) { return pair.levels[factor]; })};
}

Groups::Groups(Term by, std::span<const Pair* const> pairs) : term(std::move(by)), group_of(pairs.size()) {
  std::map<std::pair<std::size_t, std::size_t>, std::vector<std::size_t>> members;
  for (std::size_t i = 0; i < pairs.size(); ++i)
    members[{pairs[i]->levels[term.front()], pairs[i]->levels[term.back()]}].push_back(i);
  for (const auto& places : members | std::views::values) {
    for (const auto place : places) group_of[place] = levels.size();
    levels.push_back(levels_on(term, *pairs[places[0]]));
  }
}

bool Terms::covers(const Term& term) const {
  return std::ranges::any_of(all_, [&](const Groups* own) { return std::ranges::includes(own->term, term); });
}

Terms Terms::with(const Groups& added) const {
  auto grown = *this;
  const auto is_part = [&](const Groups* own) { return std::ranges::includes(added.term, own->term); };
  const auto place = std::ranges::find_if(all_, is_part) - all_.begin();
  std::erase_if(grown.all_, is_part);
  grown.all_.insert(grown.all_.begin() + place, &added);
  return grown;
}

std::size_t Terms::parameters() const {
  std::size_t count = 0;
  for (const auto* groups : all_) count += groups->levels.size() - 1;
  return count;
}

std::vector<std::vector<double>> Terms::absorb(std::vector<double>& column) const {
  const double middle = mean(column);
  for (double& value : column) value -= middle;
  std::vector<std::vector<double>> effects;
  effects.reserve(all_.size());
  for (const auto* groups : all_) effects.emplace_back(groups->levels.size());
  // In a grid with holes the terms overlap, so each takes its means out in turn until none is left.
  const int most_turns = all_.size() > 1 ? 30 : 1;
  double change = 1;
  for (int turn = 0; turn < most_turns && change > 1e-9; ++turn) {
    change = 0;
    for (std::size_t term = 0; term < all_.size(); ++term) {
      const auto& group_of = all_[term]->group_of;
      std::vector<double> means(effects[term].size());
      std::vector<double> counts(means.size());
      for (std::size_t i = 0; i < column.size(); ++i)
        means[group_of[i]] += (column[i] - means[group_of[i]]) / ++counts[group_of[i]];
      for (std::size_t i = 0; i < column.size(); ++i) column[i] -= means[group_of[i]];
      for (std::size_t group = 0; group < means.size(); ++group) {
        effects[term][group] += means[group];
        change = std::max(change, std::abs(means[group]));
      }
    }
  }
  return effects;
}

Residue::Residue(std::span<const double> errors, std::size_t parameters) {
  if (parameters + 2 > errors.size()) return;
  const auto count = static_cast<double>(errors.size());
  const auto used = static_cast<double>(parameters);
  double squares = 0;
  for (const double error : errors) squares += error * error;
  variance = squares / (count - used);
  // The last term is the usual one for few points.
  criterion = (count * std::log(std::max(squares / count, negligible_variance))) + (used * std::log(count)) +
              (2 * used * (used + 1) / (count - used - 1));
}

}  // namespace opsieve::sweep
