#include "commands/quant/report/views.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/csv_writer.h"
#include "base/text.h"
#include "report/markdown_text.h"
#include "results/json/codec.h"

namespace opsieve::quant {
namespace {

using Cells = std::vector<std::string>;

constexpr std::size_t most_models = 20;
constexpr std::size_t terminal_layers = 3;
constexpr std::size_t page_layers = 10;

std::string number(double value, int decimals = 1) {
  return std::isfinite(value) ? fmt::format("{:.{}f}", value, decimals) : "-";
}

std::string bits_text(int bits) { return bits > 0 ? std::to_string(bits) : "-"; }

/// Rounded down, so that 100% means all.
std::string rate(std::optional<double> share) {
  return share && std::isfinite(*share) ? fmt::format("{:g}%", std::floor((*share * 1000) + 1e-9) / 10) : "-";
}

std::string clipping(const LayerRow& layer) {
  return std::isfinite(layer.clipping_rate) ? fmt::format("{:.3g}%", layer.clipping_rate * 100) : "-";
}

std::string snr_text(const ModeRow& row) {
  const auto snr = row.result.verdict.metrics.snr_db.value_or(NAN);
  return std::isfinite(snr) ? fmt::format("{:.1f} dB", snr) : "-";
}

std::string match_text(const ModeRow& row) {
  const auto& match = row.details.bit_true;
  if (!match) return "-";
  auto text = match->cause.empty() ? match->status : match->cause;
  if (match->matches.value_or(false)) text = "exact";
  // Earlier run folders have "pass" for this.
  if (text == BitTrue::compiled || text == "pass") text = "compiles";
  return fmt::format("{} on {}", text, row.result.backend);
}

std::string estimate_text(const Estimate& estimate) {
  return fmt::format("{:.3g} ms, {} frames a second, mostly bound by {}; {:.3g} ms without overlap",
                     estimate.overlapped_ms, number(estimate.fps), estimate.bound, estimate.serial_ms);
}

/// "Softmax x6, Gather x2".
std::string cpu_text(std::span<const CpuNode> nodes) {
  std::map<std::string, std::size_t> counts;
  for (const auto& node : nodes) ++counts[node.op];
  Cells parts;
  for (const auto& [op, count] : counts) parts.push_back(count > 1 ? fmt::format("{} x{}", op, count) : op);
  return fmt::format("{} in float, outside the bit-true claim and the estimate: {}", counted(nodes.size(), "CPU node"),
                     some_of(parts, 8));
}

/// "21 exact, 2 ties, 1 wrong", or nothing.
std::string layer_verdicts(const ModeRow& row) {
  std::map<std::string, std::size_t> counts;
  for (const auto& layer : row.details.bit_true.value_or(BitTrue()).layers) ++counts[layer.verdict];
  Cells parts;
  for (const auto& [verdict, count] : counts) parts.push_back(fmt::format("{} {}", count, verdict));
  return fmt::format("{}", fmt::join(parts, ", "));
}

auto grouped_by(std::span<const ModeRow> rows, std::string ModeRow::* key) {
  return rows | std::views::chunk_by([key](const ModeRow& a, const ModeRow& b) { return a.*key == b.*key; });
}

/// The result that says most about a model on a target.
const ModeRow& fullest(std::span<const ModeRow> rows) {
  return *std::ranges::max_element(rows, {}, [](const ModeRow& row) {
    return std::pair(!row.details.layers.empty(), row.details.cpu_nodes.has_value());
  });
}

std::string tail_of(const std::string& name, std::size_t width) {
  if (name.size() <= width) return name;
  auto start = name.size() - width + 3;
  while (start < name.size() && (static_cast<unsigned char>(name[start]) & 0xC0U) == 0x80U) ++start;
  return "..." + name.substr(start);
}

void print_target(std::span<const ModeRow> rows, Console& console) {
  for (const auto& row : rows) {
    auto text = fmt::format("{:8} {:8} {:>8}", row.mode, name_of(row.result.verdict.status), snr_text(row));
    if (row.metrics.top1_agreement) text += "  top-1 " + rate(row.metrics.top1_agreement);
    if (row.details.bit_true) text += "  " + match_text(row);
    console.line(&row == rows.data() ? tail_of(row.target, Console::margin - 1) : "",
                 shortened(text, Console::width - Console::margin));
    if (const auto verdicts = layer_verdicts(row); !verdicts.empty())
      console.line("", "layers and blocks: " + verdicts);
  }
  const auto& row = fullest(rows);
  const auto& layers = row.details.layers;
  constexpr const char* columns = "{:30} {:>6} {:>6} {:>7} {:>6} {:>8}";
  if (!layers.empty())
    console.line("",
                 fmt::format(columns, "worst layers, SNR in dB", "alone", "accum.", "weights", "activ.", "clipped"));
  for (const auto& layer : layers | std::views::take(terminal_layers)) {
    console.line(
        "", fmt::format(columns, tail_of(layer.name, 30), number(layer.alone_snr_db), number(layer.accumulated_snr_db),
                        number(layer.weight_snr_db), number(layer.activation_snr_db), clipping(layer)));
  }
  if (const auto& mix = row.details.mixed; mix)
    console.paragraph("", fmt::format("16 bits in layers with {} of the operations", rate(mix->wide_share)));
  if (const auto& nodes = row.details.cpu_nodes; nodes && !nodes->empty()) console.paragraph("", cpu_text(*nodes));
  if (const auto& estimate = row.details.estimate; estimate)
    console.paragraph("", "estimated " + estimate_text(*estimate));
}

std::string escaped_row(Cells cells) {
  for (auto& cell : cells) cell = markdown::escaped(cell);
  return markdown::row(cells);
}

std::string markdown_match(const ModeRow& row) {
  const auto verdicts = layer_verdicts(row);
  if (verdicts.empty()) return {};
  auto page = fmt::format("\nLayers and blocks on {} in mode {}: {}.\n", markdown::escaped(row.result.backend),
                          row.mode, verdicts);
  auto layers = row.details.bit_true.value_or(BitTrue()).layers;
  std::erase_if(layers, [](const LayerMatch& layer) { return layer.differing == 0; });
  std::ranges::stable_sort(layers, std::greater(), &LayerMatch::verdict);
  if (!layers.empty())
    page += "\n" + markdown::table_head({"Layer", "Op", "Verdict", "Likely cause", "Differing values"});
  for (const auto& layer : layers | std::views::take(page_layers)) {
    page += escaped_row({layer.name, layer.op, layer.verdict, layer.cause,
                         fmt::format("{} of {}", with_commas(layer.differing), with_commas(layer.values))});
  }
  return page;
}

std::string markdown_advice(const ModeDetails& details) {
  std::string page;
  if (!details.remedies.empty())
    page += "\n" + markdown::table_head({"Remedy", "SNR, dB", "Gain, dB", "Top-1 agreement", "Passes"});
  for (const auto& remedy : details.remedies) {
    page +=
        escaped_row({remedy.options + (remedy.needs_other_target ? ", on another target" : ""), number(remedy.snr_db),
                     number(remedy.gain_db), rate(remedy.top1_agreement), remedy.works ? "yes" : "no"});
  }
  const auto broken = details.broken_rules.value_or(std::vector<BrokenRule>());
  if (!broken.empty()) page += "\n" + markdown::table_head({"Tensor", "How it breaks the target's rules"});
  for (const auto& [tensor, rule] : broken) page += escaped_row({tensor, rule});
  return page;
}

std::string markdown_target(std::span<const ModeRow> rows) {
  const auto& row = fullest(rows);
  auto page = fmt::format("\n### {} on {}\n", markdown::escaped(row.model), markdown::escaped(row.target));
  if (const auto& outputs = row.details.outputs; outputs.size() > 1) {
    page += "\n" + markdown::table_head({"Output", "SNR, dB"});
    for (const auto& output : outputs) page += escaped_row({output.name, number(output.snr_db)});
  }
  if (const auto& layers = row.details.layers; !layers.empty()) {
    page += fmt::format("\nThe worst layers in mode {}, with SNRs in dB:\n\n", row.mode);
    page += markdown::table_head(
        {"Layer", "Op", "Bits", "Weight bits", "Alone", "Accumulated", "Weights", "Activations", "Clipped"});
    for (const auto& layer : layers | std::views::take(page_layers)) {
      page += escaped_row({layer.name, layer.op, bits_text(layer.bits), bits_text(layer.weight_bits),
                           number(layer.alone_snr_db), number(layer.accumulated_snr_db), number(layer.weight_snr_db),
                           number(layer.activation_snr_db), clipping(layer)});
    }
  }
  if (const auto& nodes = row.details.cpu_nodes; nodes && !nodes->empty())
    page += "\n" + markdown::escaped(cpu_text(*nodes)) + ".\n";
  if (const auto& estimate = row.details.estimate; estimate) {
    page += fmt::format("\nEstimated {}. The slowest nodes:\n\n", estimate_text(*estimate));
    page += markdown::table_head({"Node", "Op", "ms", "Bound by"});
    auto nodes = estimate->nodes;
    std::ranges::stable_sort(nodes, std::greater(), &NodeEstimate::overlapped_ms);
    for (const auto& node : nodes | std::views::take(page_layers))
      page += escaped_row({node.name, node.op, number(node.overlapped_ms, 4), node.bound});
  }
  page += markdown_advice(row.details);
  for (const auto& own : rows) page += markdown_match(own);
  std::map<std::string, std::string> files;
  for (const auto& own : rows) {
    for (const auto& [kind, path] : own.result.artifacts)
      files[path] = fmt::format("[{}]({})", markdown::escaped(path.substr(path.rfind('/') + 1)), path);
  }
  return files.empty() ? page : page + fmt::format("\nFiles: {}\n", fmt::join(files | std::views::values, ", "));
}

}  // namespace

std::vector<ModeRow> mode_rows(const Run& run) {
  std::vector<ModeRow> rows;
  for (const auto& result : run.results.each()) {
    rows.push_back({.result = result,
                    .model = result.variant.text("model"),
                    .target = result.variant.text("target"),
                    .mode = result.variant.text("mode"),
                    .details = result.verdict.details.as<ModeDetails>(),
                    .metrics = result.verdict.metrics.more.as<ModeMetrics>()});
  }
  return rows;
}

void print_tables(const Run& run, Console& console) {
  const auto rows = mode_rows(run);
  std::size_t models = 0;
  for (const auto of_model : grouped_by(rows, &ModeRow::model)) {
    if (++models > most_models) continue;
    auto heading = of_model[0].model;
    const bool is_prequantized =
        std::ranges::any_of(of_model, [](const ModeRow& row) { return row.details.broken_rules.has_value(); });
    if (const auto& samples = of_model[0].details.samples; samples && is_prequantized) {
      heading += ", evaluated on " + counted(samples->evaluation.count, "sample");
    } else if (samples) {
      heading += fmt::format(", calibrated on {} and evaluated on {}", counted(samples->calibration.count, "sample"),
                             samples->evaluation.count);
    }
    console.paragraph("Model", heading);
    for (const auto of_target : grouped_by(of_model, &ModeRow::target)) print_target(of_target, console);
    console.blank();
  }
  if (models > most_models)
    console.line("", fmt::format("{} in the report", counted(models - most_models, "more model")));
}

std::string markdown_tables(const Run& run) {
  const auto rows = mode_rows(run);
  auto page = "\n## Fixed point\n\n" + markdown::table_head({"Model", "Target", "Mode", "Status", "SNR",
                                                             "Top-1 agreement", "Bit-true match", "Estimated fps"});
  for (const auto& row : rows) {
    page += escaped_row({row.model, row.target, row.mode, std::string(name_of(row.result.verdict.status)),
                         snr_text(row), rate(row.metrics.top1_agreement), match_text(row),
                         number(row.metrics.estimated_fps.value_or(NAN))});
  }
  for (const auto of_model : grouped_by(rows, &ModeRow::model)) {
    for (const auto of_target : grouped_by(of_model, &ModeRow::target)) page += markdown_target(of_target);
  }
  return page;
}

std::string snr_csv(const Run& run, std::span<const SnrColumn> columns) {
  const auto rows = mode_rows(run);
  Cells cells{"case"};
  for (const auto& column : columns) cells.push_back(column.heading);
  auto text = csv_row(cells);
  for (const auto of_model : grouped_by(rows, &ModeRow::model)) {
    cells = {of_model[0].model};
    for (const auto& column : columns) {
      auto& cell = cells.emplace_back();
      for (const auto& row : of_model) {
        const auto snr = row.result.verdict.metrics.snr_db.value_or(NAN);
        if (row.target == column.target && row.mode == column.mode && std::isfinite(snr))
          cell = fmt::format("{:.2f}", std::floor(snr * 100) / 100);
      }
    }
    text += csv_row(cells);
  }
  return text;
}

std::string snr_csv(const Run& run) {
  std::vector<SnrColumn> columns;
  for (const auto& row : mode_rows(run)) {
    SnrColumn column{.target = row.target, .mode = row.mode};
    column.heading = fmt::format("SNR {} {}", column.target, column.mode);
    if (!std::ranges::contains(columns, column.heading, &SnrColumn::heading)) columns.push_back(std::move(column));
  }
  return snr_csv(run, columns);
}

}  // namespace opsieve::quant
