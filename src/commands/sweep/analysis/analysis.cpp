#include "commands/sweep/analysis/analysis.h"

#include <fmt/format.h>

#include <ranges>
#include <set>
#include <unordered_map>

#include "commands/sweep/analysis/correction.h"
#include "commands/sweep/analysis/explanation.h"
#include "commands/sweep/analysis/statistics.h"
#include "commands/sweep/log/units.h"
#include "commands/sweep/point_details.h"
#include "results/json/codec.h"
#include "results/result.h"

namespace opsieve::sweep {
namespace {

constexpr std::size_t most_listed = 1000;
constexpr std::size_t most_misses = 10;
constexpr std::size_t most_colours = 6;  // as many as the report's page has

std::vector<double> column_of(std::span<const Pair> pairs, auto member) {
  return {std::from_range, pairs | std::views::transform(member)};
}

/// There is a variant for each pair, with its benchmark as one more axis.
void assign_levels(std::span<const Record> variants, Pairs& data) {
  data.factors = {{.name = "benchmark"}};
  for (const auto& entry : variants | std::views::join) {
    if (!std::ranges::contains(data.factors, entry.name, &Factor::name)) data.factors.push_back({.name = entry.name});
  }
  for (auto& factor : data.factors) {
    std::unordered_map<std::string, std::size_t> known;
    for (auto&& [pair, variant] : std::views::zip(data.pairs, variants)) {
      const auto* value = variant.find(factor.name);
      const auto [entry, is_new] = known.try_emplace(value != nullptr ? value->text : "null", factor.levels.size());
      if (is_new) factor.levels.push_back(entry->first);
      pair.levels.push_back(entry->second);
    }
  }
}

/// `scale` brings an estimate to the measurement's unit.
Pairs take_pairs(const Comparison& comparison, double scale, Rows& results) {
  Pairs data;
  std::vector<Record> variants;
  results.update([&](Result& result) {
    auto& verdict = result.verdict;
    if (result.kind != ResultKind::point || verdict.status != Status::pass) return false;
    const auto estimate = value_of(verdict, comparison.estimate);
    const auto measured = value_of(verdict, comparison.measured);
    if (!estimate.is_number() || !measured.is_number()) return false;
    const auto details = verdict.details.as<PointDetails>();
    const auto& pair =
        data.pairs.emplace_back(result.id, details.point, estimate.get<double>() * scale, measured.get<double>());
    variants.emplace_back(result.variant).set("benchmark", details.benchmark);
    set_value(verdict, comparison.name, pair.ratio());
    if (pair.estimate == 0 && pair.measured != 0) {
      verdict.warnings.push_back(
          fmt::format("'{}' is 0 and '{}' is not, so the ratio is infinite", comparison.estimate, comparison.measured));
    }
    return true;
  });
  assign_levels(variants, data);
  return data;
}

/// Among plans for one problem.
struct Choice {
  const Pair* pick = nullptr;  // the best estimate; of those that tie, the worst measurement
  const Pair* best = nullptr;  // the best measurement
  std::size_t plans = 0;
  std::size_t ties = 0;  // plans with the pick's estimate
  double regret = 1;     // how many times worse the pick is; infinite if a measurement's sign leaves no ratio
  double rank_correlation = 0;
};

Choice choose(const std::vector<const Pair*>& plans, bool highest_is_best) {
  const double sign = highest_is_best ? -1 : 1;
  const auto* pick = std::ranges::min(
      plans, {}, [=](const Pair* plan) { return std::pair(sign * plan->estimate, -sign * plan->measured); });
  const auto* best = std::ranges::min(plans, {}, [=](const Pair* plan) { return sign * plan->measured; });
  const std::vector estimates(std::from_range, plans | std::views::transform(&Pair::estimate));
  const std::vector measurements(std::from_range, plans | std::views::transform(&Pair::measured));
  const auto [low, high] = std::minmax(pick->measured, best->measured);
  return {.pick = pick,
          .best = low == high ? pick : best,
          .plans = plans.size(),
          .ties = static_cast<std::size_t>(std::ranges::count(estimates, pick->estimate)),
          .regret = low > 0 || low == high ? ratio_of(high, low) : infinity,
          .rank_correlation = rank_correlation(estimates, measurements)};
}

/// Pairs are plans for one problem if they agree on each factor in `fixed`. A problem with one plan offers no choice,
/// and is left out. The worst comes first.
std::vector<Choice> choices_among(std::span<const Pair> pairs, std::span<const std::size_t> fixed,
                                  bool highest_is_best) {
  std::map<std::vector<std::size_t>, std::vector<const Pair*>> problems;
  for (const auto& pair : pairs) {
    std::vector<std::size_t> key;
    for (const auto factor : fixed) key.push_back(pair.levels[factor]);
    problems[key].push_back(&pair);
  }
  std::vector<Choice> choices;
  for (const auto& plans : problems | std::views::values) {
    if (plans.size() > 1) choices.push_back(choose(plans, highest_is_best));
  }
  std::ranges::stable_sort(choices, std::greater{}, &Choice::regret);
  return choices;
}

/// The first term that the correction has, with the next ones while each combination of values gets a colour.
/// Where it has none, it is the first that is blamed.
Term colouring_for(const Pairs& data, const std::vector<Suspect>& blamed, const Correction& correction) {
  if (correction.multipliers.empty()) return blamed.empty() ? Term{0} : blamed[0].groups.term;
  Term chosen;
  for (const auto& multipliers : correction.multipliers) {
    Term grown;
    std::ranges::set_union(chosen, multipliers.term, std::back_inserter(grown));
    std::set<Levels> combinations;
    for (const auto& pair : data.pairs) combinations.insert(levels_on(grown, pair));
    if (!chosen.empty() && combinations.size() > most_colours) break;
    chosen = std::move(grown);
  }
  return chosen;
}

class Summariser {
 public:
  Summariser(const Comparison& comparison, const Pairs& data) : comparison_(comparison), data_(data) {
    for (std::size_t factor = 0; factor < data.factors.size(); ++factor) {
      if (factor == 0 || std::ranges::contains(comparison.per, data.factors[factor].name)) {
        problem_.push_back(factor);
      } else if (data.factors[factor].levels.size() > 1) {
        free_.push_back(factor);
      }
    }
  }

  Summary::Ratios ratios() const {
    const auto all = column_of(data_.pairs, &Pair::ratio);
    return {.median = quantile(all, 0.5), .lowest = quantile(all, 0), .highest = quantile(all, 1)};
  }

  Summary::Errors errors() const {
    const auto all = column_of(data_.pairs, &Pair::error);
    return {.median = quantile(all, 0.5), .worst = quantile(all, 1)};
  }

  std::vector<ListedPair> misses() const {
    std::vector worst(std::from_range, data_.pairs | std::views::transform([](const Pair& pair) { return &pair; }));
    std::ranges::stable_sort(worst, std::greater{},
                             [](const Pair* pair) { return std::pair(pair->error(), pair->measured); });
    return {std::from_range, worst | std::views::take(most_misses) | std::views::transform(listed)};
  }

  Regret regret() const {
    const auto choices = choices_among(data_.pairs, problem_, comparison_.highest_is_best);
    Regret regret{.totals = totals_of(choices)};
    for (const auto& choice : choices | std::views::take(most_listed)) regret.problems.push_back(problem_of(choice));
    for (const auto axis : free_ | std::views::take(free_.size() > 1 ? free_.size() : 0)) {
      auto fixed = problem_;
      fixed.append_range(free_);
      std::erase(fixed, axis);
      regret.by_axis[data_.factors[axis].name] =
          totals_of(choices_among(data_.pairs, fixed, comparison_.highest_is_best));
    }
    return regret;
  }

  std::vector<Explanation> explanations(const std::vector<Suspect>& suspects,
                                        std::span<const Pair* const> pairs) const {
    std::vector<Explanation> all;
    for (const auto& suspect : suspects) {
      auto& values = all.emplace_back(explanation_of(suspect, data_, pairs)).values;
      values.resize(std::min(values.size(), most_listed));
    }
    return all;
  }

  std::optional<ListedCorrection> correction(const std::optional<ScoredCorrection>& scored) const {
    if (!scored) return std::nullopt;
    const auto& [scale, offset, power, multipliers] = scored->correction;
    ListedCorrection made{.scale = scale,
                          .offset = offset,
                          .power = power,
                          .points = scored->before.size(),
                          .folds = scored->folds,
                          .before = score_of(scored->before),
                          .held_out = score_of(scored->held_out)};
    for (const auto& [term, by_levels] : multipliers) {
      const auto& first = data_.factors[term.front()];
      const auto& last = data_.factors[term.back()];
      if (term.size() > 1) made.interactions.push_back({.axes = data_.names_of(term)});
      for (const auto& [levels, multiplier] : by_levels) {
        auto& row = term.size() > 1 ? made.interactions.back().multipliers[first.levels[levels.front()]]
                                    : made.multipliers[first.name];
        row[last.levels[levels.back()]] = multiplier;
      }
    }
    return made;
  }

  static double correlation_of(std::span<const Pair> pairs) {
    return rank_correlation(column_of(pairs, &Pair::estimate), column_of(pairs, &Pair::measured));
  }

 private:
  static ListedPair listed(const Pair* pair) {
    return {.id = pair->id,
            .point = pair->name,
            .estimate = pair->estimate,
            .measured = pair->measured,
            .ratio = pair->ratio()};
  }

  Problem problem_of(const Choice& choice) const {
    std::vector<std::size_t> levels;
    levels.reserve(problem_.size());
    for (const auto factor : problem_) levels.push_back(choice.pick->levels[factor]);
    return {.name = data_.text_of(problem_, levels),
            .regret = choice.regret,
            .plans = choice.plans,
            .ties = choice.ties,
            .rank_correlation = choice.rank_correlation,
            .pick = listed(choice.pick),
            .best = listed(choice.best)};
  }

  static RegretTotals totals_of(const std::vector<Choice>& choices) {
    std::vector<double> logs;
    logs.reserve(choices.size());
    for (const auto& choice : choices) logs.push_back(std::log(choice.regret));
    return {.worst = choices.empty() ? NAN : choices[0].regret,
            .geometric_mean = std::exp(mean(logs)),
            .choices = choices.size(),
            .wrong_picks = static_cast<std::size_t>(std::ranges::count_if(logs, [](double log) { return log > 0; }))};
  }

  ListedCorrection::Score score_of(std::span<const Pair> pairs) const {
    return {.mean_error = std::exp(mean(column_of(pairs, [](const Pair& pair) { return std::log(pair.error()); }))),
            .rank_correlation = correlation_of(pairs),
            .worst_regret = totals_of(choices_among(pairs, problem_, comparison_.highest_is_best)).worst};
  }

  const Comparison& comparison_;
  const Pairs& data_;
  std::vector<std::size_t> problem_;  // the factors that say what is computed
  std::vector<std::size_t> free_;     // those that the planner chooses
};

}  // namespace

Analysis analyse(const Comparison& comparison, const std::map<std::string, std::string>& units, Rows& results) {
  const auto unit_of = [&](const std::string& name) { return units.contains(name) ? units.at(name) : ""; };
  const double scale = conversion(unit_named(unit_of(comparison.estimate)), unit_named(unit_of(comparison.measured)));
  Analysis analysis{.data = take_pairs(comparison, scale, results)};
  const auto& pairs = analysis.data.pairs;
  const Summariser summariser{comparison, analysis.data};
  const auto& factors = analysis.data.factors;
  std::vector<const Pair*> positive;
  for (const auto& pair : pairs | std::views::filter(&Pair::has_logarithms)) positive.push_back(&pair);
  const auto blamed = blame_error(factors, positive);
  const auto scored = fit_correction(analysis.data, blamed);
  analysis.coloured_by = colouring_for(analysis.data, blamed, scored ? scored->correction : Correction{});
  const auto ran = results.count(
      [](const Rows::Brief& result) { return result.kind == ResultKind::point && result.status != Status::skipped; });
  analysis.summary = {.name = comparison.name,
                      .estimate = comparison.estimate,
                      .measured = comparison.measured,
                      .unit = unit_of(comparison.measured),
                      .best = comparison.highest_is_best ? "highest" : "lowest",
                      .per = comparison.per,
                      .points = pairs.size(),
                      .left_out = ran - pairs.size(),
                      .infinite_errors = static_cast<std::size_t>(std::ranges::count(pairs, infinity, &Pair::error)),
                      .ratio = summariser.ratios(),
                      .error = summariser.errors(),
                      .misses = summariser.misses(),
                      .rank_correlation = Summariser::correlation_of(pairs),
                      .regret = summariser.regret(),
                      .explained_by = summariser.explanations(explain_error(factors, positive), positive),
                      .blamed = summariser.explanations(blamed, positive),
                      .correction = summariser.correction(scored)};
  if (!blamed.empty()) analysis.summary.coloured_by = analysis.data.names_of(analysis.coloured_by);
  return analysis;
}

}  // namespace opsieve::sweep
