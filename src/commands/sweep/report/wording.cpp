#include "commands/sweep/report/wording.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "base/text.h"

namespace opsieve::sweep {
namespace {

using Remarks = std::vector<Remark>;

void add_ratios(const Summary& summary, Remarks& findings) {
  const auto& ratio = summary.ratio;
  findings.emplace_back("Ratio", fmt::format("median {}, from {} to {}", figure_text(ratio.median),
                                             figure_text(ratio.lowest), figure_text(ratio.highest)));
  if (const auto& miss = summary.misses[0]; miss.ratio != 1) {
    findings.emplace_back("", fmt::format("worst miss: {}, estimated {} and measured {}", miss.point,
                                          figure_text(miss.estimate), figure_text(miss.measured)));
  }
  if (const std::size_t count = summary.infinite_errors; count > 0)
    findings.emplace_back("", fmt::format("off without bound, as by an estimate of 0: {}", counted(count, "point")));
  const double correlation = summary.rank_correlation;
  findings.emplace_back("Rank", std::isnan(correlation) ? "correlation undefined, since one side never varies"
                                                        : fmt::format("correlation {:.2f}", correlation));
}

void add_regret(const Summary& summary, Remarks& findings) {
  const auto& regret = summary.regret;
  if (regret.problems.empty()) return;
  const auto& worst = regret.problems[0];
  const auto choices = regret.totals.choices;
  if (regret.totals.wrong_picks == 0) {
    findings.emplace_back("Regret", "none: the best estimate is the best plan in " + counted(choices, "problem"));
  } else {
    const auto& pick = worst.pick;
    const auto& best = worst.best;
    findings.emplace_back(
        "Regret", fmt::format("{}: the planner picks {} ({}){}, and the best is {} ({})", factor_text(worst.regret),
                              pick.point, figure_text(pick.measured),
                              worst.ties == 1 ? "" : fmt::format(", the worst of {} that tie", worst.ties), best.point,
                              figure_text(best.measured)));
    if (choices > 1) {
      findings.emplace_back("", fmt::format("a wrong pick in {} of {}; geometric mean {}", regret.totals.wrong_picks,
                                            counted(choices, "problem"), factor_text(regret.totals.geometric_mean)));
    }
  }
  std::vector<std::string> alone;
  for (const auto& [axis, totals] : regret.by_axis) {
    if (totals.choices > 0) alone.push_back(axis + " " + factor_text(totals.worst));
  }
  if (!alone.empty()) findings.emplace_back("", "at worst, if it chooses only one axis: " + some_of(alone, 8));
}

void add_explanations(const Summary& summary, Remarks& findings) {
  std::string label = "Error";
  // A run from before `blamed` was recorded has only the shares of the whole.
  const auto is_telling = [](const Explanation& one) { return one.share >= least_telling_share; };
  const auto told =
      summary.blamed.empty()
          ? std::vector(std::from_range, summary.explained_by | std::views::take(3) | std::views::filter(is_telling))
          : summary.blamed;
  for (const auto& explanation : told) {
    const bool is_of_the_rest = label.empty() && !summary.blamed.empty();
    std::vector<std::string> values;
    values.reserve(explanation.values.size());
    for (const auto& value : explanation.values)
      values.push_back(fmt::format("{} at {}", figure_text(value.ratio), value.value));
    findings.emplace_back(std::exchange(label, ""),
                          fmt::format("{} explains {:.0f}%{}: the ratio is {}", fmt::join(explanation.axes, " with "),
                                      std::floor((explanation.share * 100) + 1e-4),
                                      is_of_the_rest ? " of the rest" : "", some_of(values, 3)));
  }
  if (label.empty() || summary.points < 3 || summary.ratio.lowest == summary.ratio.highest) return;
  std::vector<std::string> worst;
  for (const auto& miss : summary.misses | std::views::take(3))
    worst.push_back(fmt::format("{} at {}", figure_text(miss.ratio), miss.point));
  findings.emplace_back(label, "no value that points share explains a tenth of it; the ratio is " + some_of(worst, 3));
}

/// The axes of each `f`.
std::vector<std::vector<std::string>> arguments_of(const ListedCorrection& correction) {
  std::vector<std::vector<std::string>> all;
  for (const auto& axis : correction.multipliers | std::views::keys) all.push_back({axis});
  for (const auto& interaction : correction.interactions) all.push_back(interaction.axes);
  return all;
}

std::string formula_of(const Summary& summary, const ListedCorrection& correction) {
  const auto arguments = arguments_of(correction);
  std::vector<std::string> parts;
  if (arguments.size() != 1) parts.push_back(figure_text(correction.scale));
  for (const auto& axes : arguments) parts.push_back(fmt::format("f({})", fmt::join(axes, ", ")));
  auto& base = parts.emplace_back(summary.estimate);
  if (correction.offset != 0) base = fmt::format("({} + {})", base, figure_text(correction.offset));
  if (correction.power != 1) base += "^" + figure_text(correction.power);
  return fmt::format("{} = {}", summary.measured, fmt::join(parts, " * "));
}

/// Says why, wherever something is blamed and has no factor.
void add_unfitted(const Summary& summary, const ListedCorrection& correction, Remarks& findings) {
  const auto arguments = arguments_of(correction);
  std::vector<std::string> unfitted;
  for (const auto& blamed : summary.blamed) {
    const auto has_it = [&](const auto& axes) {
      return std::ranges::all_of(blamed.axes, [&](const auto& axis) { return std::ranges::contains(axes, axis); });
    };
    const bool is_part_of_a_pair = std::ranges::count_if(summary.blamed, has_it, &Explanation::axes) > 1;
    if (!is_part_of_a_pair && std::ranges::none_of(arguments, has_it))
      unfitted.push_back(fmt::format("{}", fmt::join(blamed.axes, " with ")));
  }
  if (unfitted.empty()) return;
  std::string_view reason = "there are too few points for each value";
  if (correction.offset != 0) reason = "the offset does as well";
  if (correction.power != 1) reason = "the power does as well";
  findings.emplace_back("", fmt::format("no factor for {}: {}", fmt::join(unfitted, " or "), reason));
}

void add_correction(const Summary& summary, Remarks& findings) {
  if (!summary.correction) return;
  const auto& correction = *summary.correction;
  findings.emplace_back("Correction", formula_of(summary, correction));
  add_unfitted(summary, correction, findings);
  const auto& before = correction.before;
  const auto& after = correction.held_out;
  auto score = fmt::format("on points that it was not fitted to, the mean error goes from {} to {}",
                           factor_text(before.mean_error), factor_text(after.mean_error));
  if (!std::isnan(before.worst_regret))
    score +=
        fmt::format(", and regret from {} to {}", factor_text(before.worst_regret), factor_text(after.worst_regret));
  findings.emplace_back("", score);
}

}  // namespace

std::vector<Remark> remarks_of(const Summary& summary) {
  const std::size_t left_out = summary.left_out;
  Remarks findings{
      {"Compared", fmt::format("{} over {}{}, at {}{}", summary.measured, summary.estimate,
                               summary.unit.empty() ? "" : ", in " + summary.unit, counted(summary.points, "point"),
                               left_out > 0 ? fmt::format("; {} failed or lack a value", with_commas(left_out)) : "")}};
  if (summary.points == 0) return findings;
  for (const auto add : {add_ratios, add_regret, add_explanations, add_correction}) add(summary, findings);
  return findings;
}

std::vector<FactorValue> factor_values(const ListedCorrection& correction) {
  const double scale = arguments_of(correction).size() == 1 ? correction.scale : 1;
  std::vector<FactorValue> all;
  const auto add = [&](const std::string& start, const InOrder<double>& values) {
    for (const auto& [value, multiplier] : values) all.emplace_back(start + value, scale * multiplier, multiplier);
  };
  for (const auto& [axis, values] : correction.multipliers) add(axis + "=", values);
  for (const auto& [axes, multipliers] : correction.interactions) {
    for (const auto& [first, values] : multipliers)
      add(fmt::format("{}={}, {}=", axes.at(0), first, axes.at(1)), values);
  }
  return all;
}

std::string figure_text(const Json& value) {
  if (!value.is_number_float()) return value.is_null() ? "" : plain_text(value);
  const double number = value;
  if (!std::isfinite(number)) return std::isnan(number) ? "undefined" : "infinite";
  return std::abs(number) >= 1000 && std::abs(number) < 1e12 ? fmt::format("{:.0f}", number)
                                                             : fmt::format("{:.4g}", number);
}

std::string factor_text(double number) {
  return std::isfinite(number) && number < 1e6 ? fmt::format("{:.2f}x", number) : figure_text(number);
}

}  // namespace opsieve::sweep
