#include "commands/sweep/report/views.h"

#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <ranges>

#include "base/csv_writer.h"
#include "base/text.h"
#include "commands/sweep/point_details.h"
#include "commands/sweep/report/wording.h"
#include "report/markdown_text.h"
#include "results/json/codec.h"
#include "results/result.h"

namespace opsieve::sweep {
namespace {

using markdown::Cells;
using markdown::escaped;

constexpr std::size_t most_terminal_rows = 24;
constexpr std::size_t most_page_rows = 1000;
constexpr std::size_t most_page_metrics = 12;

bool is_point(const Rows::Brief& result) { return result.kind == ResultKind::point; }

std::string point_name(const Result& point) { return point.verdict.details.as<PointDetails>().point; }

std::string exact_text(const Json& value) {
  if (value.is_number_float()) return fmt::format("{}", value.get<double>());
  return value.is_null() ? "" : plain_text(value);
}

/// All of them if they are few, and else those that are compared.
Cells main_metrics(const Layout& layout, std::size_t most) {
  if (layout.metrics.size() <= most) return layout.metrics;
  Cells names;
  for (const auto& summary : layout.compare) {
    for (const auto& name : {summary.estimate, summary.measured, summary.name}) {
      if (!std::ranges::contains(names, name)) names.push_back(name);
    }
  }
  if (names.empty()) names = layout.metrics;
  names.resize(std::min(names.size(), most));
  return names;
}

std::string regret_table(const std::vector<Problem>& problems) {
  if (problems.empty()) return {};
  auto text = "\n" + markdown::table_head({"Problem", "Regret", "Planner's pick", "Measured best", "Rank correlation"});
  for (const auto& problem : problems | std::views::take(50)) {
    const auto plan = [](const ListedPair& pair) {
      return escaped(fmt::format("{} ({})", pair.point, figure_text(pair.measured)));
    };
    text += markdown::row({escaped(problem.name), factor_text(problem.regret), plan(problem.pick), plan(problem.best),
                           figure_text(problem.rank_correlation)});
  }
  return text;
}

std::string factors_table(const std::optional<ListedCorrection>& correction) {
  if (!correction) return {};
  std::string rows;
  for (const auto& value : factor_values(*correction))
    rows += markdown::row({escaped(value.at), figure_text(value.factor)});
  return rows.empty() ? rows : "\n\n" + markdown::table_head({"At", "f"}) + rows;
}

std::string comparison_section(const Summary& summary) {
  auto text = fmt::format("## {}\n", escaped(summary.name));
  for (const auto& [label, sentence] : remarks_of(summary))
    text += (label.empty() ? "; " : "\n- **" + label + ":** ") + escaped(sentence);
  text += factors_table(summary.correction);
  text += fmt::format("{}\n![Measured against estimated]({})\n", text.ends_with('\n') ? "" : "\n", summary.plot);
  return text + regret_table(summary.regret.problems) + "\n";
}

std::string outcome_cell(const Result& result) {
  const auto& verdict = result.verdict;
  if (verdict.status == Status::pass) return result.cached ? "pass (cached)" : "pass";
  return fmt::format("**{}**: {}", name_of(verdict.status), escaped(shortened(verdict.message, 300)));
}

std::string point_row(const Result& point, const Cells& metrics) {
  const auto name = escaped(point_name(point));
  const auto log = point.artifacts.find("log");
  Cells row{log == point.artifacts.end() ? name : fmt::format("[{}]({})", name, log->second), outcome_cell(point)};
  for (const auto& metric : metrics)
    row.push_back(escaped(shortened(figure_text(value_of(point.verdict, metric)), 100)));
  return markdown::row(row);
}

std::string thresholds_section(const Run& run) {
  std::string rows;
  for (const auto& result : run.results.each(std::not_fn(is_point))) {
    rows += markdown::row({escaped(result.variant_text()), figure_text(value_of(result.verdict, "limit")),
                           figure_text(value_of(result.verdict, "value")), outcome_cell(result)});
  }
  return rows.empty()
             ? rows
             : "## Thresholds\n\n" + markdown::table_head({"Threshold", "Limit", "Value", "Status"}) + rows + "\n";
}

void print_points(const Run& run, Console& console) {
  const auto metrics = main_metrics(layout_of(run), 3);
  if (run.results.count(is_point) > most_terminal_rows || metrics.empty()) return;
  std::vector<Cells> rows{{""}};
  rows[0].append_range(metrics);
  for (const auto& point : run.results.each(is_point)) {
    auto& row = rows.emplace_back(Cells{point_name(point)});
    for (const auto& metric : metrics) row.push_back(shortened(figure_text(value_of(point.verdict, metric)), 24));
    if (point.verdict.status != Status::pass)
      row.back() = fmt::format("{} {}", name_of(point.verdict.status), point.cause);
  }
  std::vector<std::size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  if (Console::margin + std::reduce(widths.begin(), widths.end()) + (2 * metrics.size()) > Console::width) return;
  for (std::string_view label = "Points"; const auto& row : rows) {
    auto line = fmt::format("{:{}}", row[0], widths[0]);
    for (std::size_t i = 1; i < row.size(); ++i) line += fmt::format("  {:>{}}", row[i], widths[i]);
    console.line(std::exchange(label, ""), line);
  }
  console.blank();
}

void print_factors(const std::optional<ListedCorrection>& correction, Console& console) {
  if (!correction) return;
  auto values = factor_values(*correction);
  const auto count = values.size();
  if (count > most_terminal_rows) {
    std::ranges::stable_sort(values, std::greater{},
                             [](const FactorValue& value) { return std::abs(std::log(value.multiplier)); });
    values.resize(most_terminal_rows);
  }
  for (std::string_view label = "Factors"; const auto& value : values)
    console.line(std::exchange(label, ""), fmt::format("f({}) = {}", value.at, figure_text(value.factor)));
  if (count > values.size())
    console.line("", fmt::format("and {} that stand out less, in the report", with_commas(count - values.size())));
}

}  // namespace

Layout layout_of(const Run& run) { return run.details.get<Layout>(layout_key); }

std::string points_csv(const Run& run) {
  const auto layout = layout_of(run);
  Cells head{"point", "benchmark"};
  head.append_range(layout.axes);
  head.append_range(Cells{"status", "cached", "message"});
  for (const auto& name : layout.metrics) head.push_back(std::ranges::contains(head, name) ? "metrics." + name : name);
  auto text = csv_row(head);
  for (const auto& point : run.results.each(is_point)) {
    const auto details = point.verdict.details.as<PointDetails>();
    Cells row{details.point, details.benchmark};
    for (const auto& axis : layout.axes) row.push_back(exact_text(point.variant.get<Json>(axis)));
    row.append_range(
        Cells{std::string(name_of(point.verdict.status)), point.cached ? "true" : "false", point.verdict.message});
    for (const auto& metric : layout.metrics) row.push_back(exact_text(value_of(point.verdict, metric)));
    text += csv_row(row);
  }
  return text;
}

std::string sweep_markdown(const Run& run) {
  const auto layout = layout_of(run);
  auto text = thresholds_section(run);
  for (const auto& summary : layout.compare) text += comparison_section(summary);

  const bool has_too_many = run.results.count(is_point) > most_page_rows;
  text += fmt::format("## Points\n\n[{0}]({0}) has every point and every value.{1}\n\n", layout.table,
                      has_too_many ? fmt::format(" Here are {}, failures first.", with_commas(most_page_rows)) : "");
  const auto metrics = main_metrics(layout, most_page_metrics);
  Cells head{"Point", "Status"};
  for (const auto& name : metrics)
    head.push_back(escaped(layout.units.contains(name) ? fmt::format("{} ({})", name, layout.units.at(name)) : name));
  text += markdown::table_head(head);
  std::size_t shown = 0;
  for (const bool goes_first : {true, false}) {
    for (const auto& point : run.results.each([&](const Rows::Brief& result) {
           return shown < most_page_rows && is_point(result) &&
                  goes_first == (has_too_many && is_failure(result.status));
         })) {
      text += point_row(point, metrics);
      ++shown;
    }
  }
  return text;
}

void print_sweep(const Run& run, Console& console) {
  print_points(run, console);
  for (const auto& summary : layout_of(run).compare) {
    for (const auto& [label, text] : remarks_of(summary)) console.paragraph(label, text, Tone::plain, 2);
    print_factors(summary.correction, console);
    console.blank();
  }
  const auto cached = run.results.count(&Rows::Brief::cached);
  if (cached == 0) return;
  console.paragraph("Cached",
                    fmt::format("{} read from earlier logs; --no-cache measures again", counted(cached, "point")),
                    Tone::warning);
}

void print_values(const Run& run, Console& console) {
  for (const auto& point : run.results.each(is_point)) {
    const auto& verdict = point.verdict;
    console.paragraph(name_of(verdict.status), point_name(point),
                      verdict.status == Status::pass ? Tone::good : Tone::bad);
    Cells values;
    for (const auto& entry : verdict.metrics.more) {
      const auto value = value_of(verdict, entry.name);
      values.push_back(entry.name + "=" + (value.is_null() ? "null" : shortened(figure_text(value), 40)));
    }
    if (!values.empty()) console.paragraph("", some_of(values, values.size()));
    for (const auto& problem : verdict.details.as<PointDetails>().problems)
      console.paragraph("", problem, Tone::plain, 2);
  }
  console.blank();
}

}  // namespace opsieve::sweep
