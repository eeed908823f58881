#include "commands/quant/pipeline/details.h"

#include <fmt/format.h>

#include <ranges>

#include "base/csv_writer.h"
#include "results/json/codec.h"

namespace opsieve::quant {
namespace {

LayerRow describe_layer(const QuantizedNet& quantized, EdgeId id, const LayerMeasure& measure) {
  const auto& edge = quantized.net->edges[id];
  const bool is_input = edge.producer == no_layer;
  const auto* weights = is_input ? nullptr : quantized.layers[edge.producer].weights.get();
  return {.name = is_input ? edge.name : quantized.net->layers[edge.producer].name,
          .op = is_input ? "input" : quantized.net->layers[edge.producer].description(),
          .output = edge.name,
          .runs_on = is_input || quantized.placement.on_target(edge.producer) ? "target" : "cpu",
          .bits = quantized.formats[id].bits,
          .weight_bits = weights != nullptr ? weights->formats[0].bits : 0,
          .accumulated_snr_db = measure.accumulated.decibels(),
          .alone_snr_db = measure.alone.decibels(),
          .weight_snr_db = measure.weights.decibels(),
          .activation_snr_db = measure.activations.decibels(),
          .clipping_rate = measure.clipped.value(),
          .overflows = measure.overflows,
          .position = is_input ? 0 : edge.producer + 1};
}

Json describe_format(const Format& format, const Target& target) {
  Json json{{"bits", format.bits}, {"step", format.scale}, {"zero_point", format.zero}};
  if (!target.has_radix) return json;
  int exponent = 0;
  // The step is a float, so its reciprocal only comes close to the scale that was chosen.
  const auto kept = std::round(std::ldexp(std::frexp(1.0 / format.scale, &exponent), target.scale_bits + 1));
  json["scale"] = std::ldexp(kept, -target.scale_bits);
  json["radix"] = exponent - 1;
  return json;
}

/// Collects a row's fields. What JSON has as null is an empty cell.
struct CsvCells {
  std::vector<std::string> names;
  std::vector<std::string> cells;

  template <typename Field>
  void put(std::string_view name, const Field& value) {
    names.emplace_back(name);
    auto& cell = cells.emplace_back();
    if constexpr (std::is_floating_point_v<Field>) {
      if (std::isfinite(value)) cell = fmt::format("{:.6g}", value);
    } else if constexpr (!std::is_same_v<Field, std::optional<bool>>) {
      cell = fmt::to_string(value);
    }
  }
};

std::string csv_of_rows(const auto& rows) {
  std::string text;
  for (const auto& row : rows) {
    FieldWriter<CsvCells> writer;
    writer.inlined(row);
    if (text.empty()) text = csv_row(writer.sink.names);
    text += csv_row(writer.sink.cells);
  }
  return text;
}

}  // namespace

std::vector<OutputRow> describe_outputs(const Net& net, const Measures& measures) {
  std::vector<OutputRow> outputs;
  outputs.reserve(measures.outputs.size());
  for (const auto& [id, output] : std::views::zip(net.outputs, measures.outputs)) {
    outputs.push_back({.name = net.edges[id].name,
                       .snr_db = output.noise.decibels(),
                       .max_abs_error = output.max_abs_error,
                       .top1_agreement = output.top1.value(),
                       .equal_share = output.equal.value(),
                       .centred_snr_db = output.centred_db(),
                       .channel_snr_db = output.channel_db()});
  }
  return outputs;
}

std::vector<LayerRow> describe_layers(const QuantizedNet& quantized, const Measures& measures) {
  std::vector<LayerRow> layers;
  layers.reserve(measures.layers.size());
  for (const auto& [id, measure] : measures.layers) layers.push_back(describe_layer(quantized, id, measure));
  std::ranges::stable_sort(layers, {}, [](const LayerRow& layer) { return rank_of(layer.alone_snr_db); });
  return layers;
}

std::vector<CpuNode> describe_cpu_nodes(const Net& net, const Placement& placement) {
  std::vector<CpuNode> nodes;
  for (const auto& [layer, reason] : std::views::zip(net.layers, placement.cpu_reasons)) {
    if (!reason.empty()) nodes.push_back({.name = layer.name, .op = layer.description(), .reason = reason});
  }
  return nodes;
}

std::string parameters_json(const QuantizedNet& quantized) {
  const auto& net = *quantized.net;
  const auto& target = *quantized.target;
  auto tensors = Json::array();
  for (EdgeId id = 0; id < net.edges.size(); ++id) {
    if (!quantized.placement.is_quantized(id)) continue;
    tensors.push_back({{"name", net.edges[id].name}});
    tensors.back().update(describe_format(quantized.formats[id], target));
  }
  auto layers = Json::array();
  for (std::size_t i = 0; i < net.layers.size(); ++i) {
    const auto& own = quantized.layers[i];
    if (!own.weights) continue;
    const auto& layer = net.layers[i];
    Json entry{{"name", layer.name}, {"weight_bits", own.weights->formats[0].bits}};
    for (const auto& format : own.weights->formats) {
      auto channel = describe_format(format, target);
      channel.erase("bits");
      for (const auto& [key, value] : channel.items()) entry["weight_" + key].push_back(value);
      if (own.arithmetic.in_float || !quantized.placement.writes_codes(i)) continue;
      const auto rescale = Rescale::of(quantized.formats[layer.inputs[0]].scale, format.scale,
                                       quantized.formats[layer.outputs[0]].scale, own.arithmetic);
      entry["multiplier"].push_back(rescale.multiplier());
      entry["shift"].push_back(rescale.shift());
    }
    layers.push_back(std::move(entry));
  }
  return json_text({{"target", target.definition}, {"tensors", std::move(tensors)}, {"layers", std::move(layers)}}) +
         "\n";
}

std::string as_csv(std::span<const LayerRow> rows) { return csv_of_rows(rows); }
std::string as_csv(std::span<const NodeEstimate> rows) { return csv_of_rows(rows); }

}  // namespace opsieve::quant
