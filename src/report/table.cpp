#include "report/table.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"
#include "report/markdown_text.h"

namespace opsieve {

void Table::print(Console& console) const {
  if (rows.empty()) return;
  const auto shown = rows | std::views::take(most_rows);
  std::vector<std::size_t> widths;
  for (std::size_t i = 0; i < head.size(); ++i) {
    auto& width = widths.emplace_back(head[i].size());
    for (const auto& row : shown) width = std::max(width, row[i].size());
  }
  while (std::ranges::fold_left(widths, 2 * (widths.size() - 1), std::plus{}) > Console::width - Console::margin &&
         std::ranges::max(widths) > 8)
    --*std::ranges::max_element(widths);
  const auto line = [&](std::string_view label, const std::vector<std::string>& cells) {
    std::string text;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const bool is_name = i == 0 || &cells == &head;
      text += fmt::format("{:{}}  ", (is_name ? without_its_middle : shortened)(cells[i], widths[i]), widths[i]);
    }
    console.line(label, text);
  };
  if (!caption.empty()) console.paragraph(title, caption);
  line(caption.empty() ? title : "", head);
  for (const auto& row : shown) line("", row);
  if (rows.size() > most_rows)
    console.line("", fmt::format("{} more in the report", with_commas(rows.size() - most_rows)));
  console.blank();
}

std::string Table::markdown() const {
  if (rows.empty()) return {};
  const auto escaped = [](const auto& cells) {
    return markdown::Cells(std::from_range, cells | std::views::transform(markdown::escaped));
  };
  auto text = fmt::format("\n## {}\n\n{}{}{}", title, markdown::escaped(about), about.empty() ? "" : "\n\n",
                          markdown::table_head(escaped(head)));
  for (const auto& row : rows) text += markdown::row(escaped(row));
  return text;
}

}  // namespace opsieve
