#include "commands/sweep/report/scatter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <map>
#include <ranges>
#include <set>

#include "base/text.h"
#include "commands/sweep/analysis/groups.h"
#include "commands/sweep/analysis/statistics.h"
#include "commands/sweep/report/wording.h"

namespace opsieve::sweep {
namespace {

constexpr double left = 80;
constexpr double top = 50;
constexpr double side = 440;
constexpr double bottom = top + side;
constexpr double legend_left = left + side + 24;
constexpr std::size_t most_points = 4000;
// Okabe and Ito's, which colour-blind readers can tell apart. The last is for all further values.
constexpr std::array colours{"#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999"};

std::string xml(std::string_view text) {
  std::string safe;
  for (const char c : printable(text))
    safe += std::string_view("<>&\"'").contains(c) ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  return safe;
}

/// One scale serves both axes, so that a right estimate lies on the diagonal.
class Scale {
 public:
  explicit Scale(const std::vector<Pair>& pairs) {
    for (const auto& pair : pairs) {
      for (const double value : {pair.estimate, pair.measured}) {
        if (value <= 0 || std::isinf(value)) continue;
        low_ = std::min(low_, std::log10(value));
        high_ = std::max(high_, std::log10(value));
      }
    }
    if (low_ > high_) low_ = high_ = 0;
    const double margin = std::max((high_ - low_) * 0.07, 0.02);
    low_ -= margin;
    high_ += margin;
  }

  double offset_of(double value) const {
    return value > 0 ? std::min(side * (std::log10(value) - low_) / (high_ - low_), side) : 0;
  }

  /// The roundest values that leave room for their labels.
  std::vector<double> ticks() const {
    std::vector<double> chosen;
    const auto stride = static_cast<int>(std::ceil((high_ - low_) / 8));
    for (const double digits : {1.0, 5.0, 2.0, 3.0, 7.0, 4.0, 1.5, 6.0, 8.0, 9.0, 1.2, 2.5}) {
      for (auto power = static_cast<int>(std::floor(low_)); power <= high_; power += stride) {
        const double value = digits * std::pow(10.0, power);
        const auto is_near = [&](double other) { return std::abs(offset_of(other) - offset_of(value)) < 52; };
        const bool is_inside = std::log10(value) > low_ && std::log10(value) < high_;
        if (is_inside && std::ranges::none_of(chosen, is_near)) chosen.push_back(value);
      }
    }
    return chosen;
  }

 private:
  double low_ = infinity;
  double high_ = -infinity;
};

std::string label(double x, double y, std::string_view anchor, std::string_view text, std::string_view more = "") {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\"{}>{}</text>\n", x, y, anchor, more, xml(text));
}

std::string frame(const Scale& scale, const Summary& summary) {
  std::string svg;
  for (const double tick : scale.ticks()) {
    const double x = left + scale.offset_of(tick);
    const double y = bottom - scale.offset_of(tick);
    svg += fmt::format("<path d=\"M{:.1f} {}v{}M{} {:.1f}h{}\" stroke=\"#e4e4e4\"/>\n", x, top, side, left, y, side);
    svg += label(x, bottom + 18, "middle", fmt::format("{:g}", tick));
    svg += label(left - 8, y + 4, "end", fmt::format("{:g}", tick));
  }
  svg += fmt::format("<path d=\"M{} {}h{}v{}h-{}z\" fill=\"none\" stroke=\"#444\"/>\n", left, top, side, side, side);
  svg +=
      fmt::format("<path d=\"M{} {}l{} -{}\" stroke=\"#444\" stroke-dasharray=\"5 4\"/>\n", left, bottom, side, side);
  const auto unit = summary.unit.empty() ? "" : " (" + summary.unit + ")";
  svg += label(left + (side / 2), bottom + 42, "middle", shortened(summary.estimate, 60) + unit);
  return svg +
         label(-top - (side / 2), 20, "middle", shortened(summary.measured, 60) + unit, " transform=\"rotate(-90)\"");
}

double legend_line(std::size_t row) { return top + 10 + (20 * static_cast<double>(row)); }

/// A colour for each combination of values. If there are too many, those whose ratios stand out most get one.
class Palette {
 public:
  Palette(const Pairs& data, Term term) : data_(data), term_(std::move(term)) {
    // An estimate of 0 stands out as far as any, and must not drown the others of its group.
    const auto log_ratio = [](const Pair& pair) { return std::log(std::clamp(pair.ratio(), 1e-9, 1e9)); };
    std::map<Levels, std::vector<double>> groups;
    for (const auto& pair : data.pairs) groups[levels_on(term_, pair)].push_back(log_ratio(pair));
    named_.assign_range(groups | std::views::keys);
    has_others_ = named_.size() > colours.size();
    if (!has_others_) return;
    const double usual = quantile(std::vector(std::from_range, data.pairs | std::views::transform(log_ratio)), 0.5);
    std::map<Levels, double> distances;
    for (const auto& [levels, logs] : groups) distances[levels] = std::abs(mean(logs) - usual);
    std::ranges::stable_sort(named_, std::greater{}, [&](const Levels& levels) { return distances.at(levels); });
    named_.resize(colours.size() - 1);
  }

  const char* colour_of(const Pair& pair) const {
    return colours.at(static_cast<std::size_t>(std::ranges::find(named_, levels_on(term_, pair)) - named_.begin()));
  }

  std::size_t legend_rows() const { return 1 + named_.size() + (has_others_ ? 1 : 0); }

  std::string legend() const {
    const auto title = fmt::format("{}", fmt::join(data_.names_of(term_), ", "));
    auto svg = label(legend_left, legend_line(0), "start", shortened(title, 40), " font-weight=\"bold\"");
    for (std::size_t place = 0; place + 1 < legend_rows(); ++place) {
      const double y = legend_line(place + 1);
      svg += fmt::format("<rect x=\"{}\" y=\"{}\" width=\"10\" height=\"10\" fill=\"{}\"/>\n", legend_left, y - 9,
                         colours.at(place));
      svg += label(legend_left + 20, y, "start", place < named_.size() ? text_of(named_[place]) : "others");
    }
    return svg;
  }

 private:
  std::string text_of(const Levels& levels) const {
    std::vector<std::string> values;
    for (const auto& [factor, level] : std::views::zip(term_, levels))
      values.push_back(shortened(data_.factors[factor].levels[level], std::max<std::size_t>(36 / term_.size(), 8)));
    return fmt::format("{}", fmt::join(values, ", "));
  }

  const Pairs& data_;
  Term term_;
  std::vector<Levels> named_;  // in the order of the colours
  bool has_others_ = false;
};

/// A shape around some of the points.
struct Outline {
  std::string name;
  std::string_view shape;  // a path from the point's centre
  std::vector<const ListedPair*> pairs;
};

/// None is without pairs.
std::vector<Outline> outlines_of(const Summary& summary) {
  std::vector<Outline> outlines;
  if (!summary.misses.empty() && summary.misses[0].ratio != 1)
    outlines.push_back({.name = "worst miss", .shape = "m0-11l11 11l-11 11l-11-11z", .pairs = {summary.misses.data()}});
  Outline picks{.name = "wrong pick", .shape = "m-7 0a7 7 0 1 0 14 0a7 7 0 1 0-14 0"};
  for (const auto& problem : summary.regret.problems) {
    if (problem.regret > 1) picks.pairs.push_back(&problem.pick);
  }
  if (picks.pairs.size() < summary.regret.totals.wrong_picks)
    picks.name += fmt::format(" (the worst {})", with_commas(picks.pairs.size()));
  if (!picks.pairs.empty()) outlines.push_back(std::move(picks));
  return outlines;
}

std::string drawn_outline(const Outline& outline, const Scale& scale, std::size_t legend_row) {
  const auto shape_at = [&](double x, double y, std::string_view title) {
    return fmt::format(
        "<path d=\"M{:.1f} {:.1f}{}\" fill=\"none\" stroke=\"#000\" stroke-width=\"1.3\"><title>{}</title></path>\n", x,
        y, outline.shape, xml(title));
  };
  const double y = legend_line(legend_row);
  auto svg = shape_at(legend_left + 5, y - 4, outline.name) + label(legend_left + 20, y, "start", outline.name);
  for (const auto* pair : outline.pairs) {
    svg += shape_at(left + scale.offset_of(pair->estimate), bottom - scale.offset_of(pair->measured),
                    outline.name + ": " + shortened(pair->point, 200));
  }
  return svg;
}

std::vector<const Pair*> points_to_draw(const std::vector<Pair>& pairs, const std::vector<Outline>& outlines) {
  std::vector all(std::from_range, pairs | std::views::transform([](const Pair& pair) { return &pair; }));
  if (all.size() <= most_points) return all;
  std::set<std::string_view> outlined;
  for (const auto& outline : outlines) {
    for (const auto* pair : outline.pairs) outlined.insert(pair->id);
  }
  std::ranges::stable_sort(all, std::greater{}, &Pair::error);
  std::ranges::stable_partition(all, [&](const Pair* pair) { return outlined.contains(pair->id); });
  const auto worst = outlined.size() + (most_points / 8);
  for (auto i = worst; i < most_points; ++i)
    all[i] = all[worst + ((i - worst) * (all.size() - worst) / (most_points - worst))];
  all.resize(most_points);
  return all;
}

}  // namespace

std::string scatter_plot(const Analysis& analysis) {
  const auto& pairs = analysis.data.pairs;
  const Scale scale{pairs};
  const Palette palette{analysis.data, analysis.coloured_by};
  const auto outlines = outlines_of(analysis.summary);
  const auto drawn = points_to_draw(pairs, outlines);
  std::string svg =
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="840" height="550" viewBox="0 0 840 550" )"
      "font-family=\"sans-serif\" font-size=\"12\" role=\"img\">\n<rect width=\"840\" height=\"550\" fill=\"#fff\"/>\n";
  svg += label(left, 24, "start", "Above the dashed line, the estimate is too low", " font-size=\"14\"");
  svg += label(left, 41, "start",
               fmt::format("{}{}{}", drawn.size() < pairs.size() ? with_commas(drawn.size()) + " of " : "",
                           counted(pairs.size(), "point"),
                           std::ranges::all_of(pairs, &Pair::has_logarithms) ? "" : "; 0 and less lie on the frame"));
  svg += frame(scale, analysis.summary) + palette.legend();
  for (const auto* pair : drawn) {
    svg += fmt::format(
        "<circle cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"4\" fill=\"{}\" fill-opacity=\"0.7\"><title>{}: estimated {}, "
        "measured "
        "{}</title></circle>\n",
        left + scale.offset_of(pair->estimate), bottom - scale.offset_of(pair->measured), palette.colour_of(*pair),
        xml(shortened(pair->name, 200)), figure_text(pair->estimate), figure_text(pair->measured));
  }
  for (auto row = palette.legend_rows() + 1; const auto& outline : outlines)
    svg += drawn_outline(outline, scale, row++);
  return svg + "</svg>\n";
}

}  // namespace opsieve::sweep
