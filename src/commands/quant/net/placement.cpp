#include "commands/quant/net/placement.h"

#include <fmt/format.h>

namespace opsieve::quant {
namespace {

bool is_op(const Net& net, std::size_t layer, std::string_view prefix) {
  return layer != no_layer && net.layers[layer].op.starts_with(prefix);
}

/// Variances and masks span more than 8 or 16 bits can hold, so the arithmetic on them stays beside its CPU node.
std::string part_of_cpu_op(const Net& net, const Layer& layer) {
  if (layer.kind != Kind::table && layer.kind != Kind::binary) return {};
  const auto feeds = [&](std::string_view op) {
    return std::ranges::any_of(net.edges[layer.outputs[0]].readers,
                               [&](std::size_t reader) { return is_op(net, reader, op); });
  };
  const auto is_reduced = [&](EdgeId id) { return is_op(net, net.edges[id].producer, "Reduce"); };
  const bool squares = layer.kind == Kind::table && (layer.op == "Pow" || layer.op == "Mul");
  if (std::ranges::any_of(layer.inputs, is_reduced) || (squares && feeds("Reduce")))
    return "it belongs to a reduction on the CPU";
  const bool adds = layer.kind == Kind::binary && layer.binary_op == BinaryOp::add;
  return adds && feeds("Softmax") && net.shape(layer.outputs[0]).size() > 2 ? "it masks a Softmax" : "";
}

std::string own_reason(const Net& net, const Layer& layer, const Target& target, const std::set<EdgeId>& unbounded) {
  if (!layer.cpu_reason.empty()) return layer.cpu_reason;
  if (!target.runs(layer.op)) return fmt::format("the target does not run {}", layer.op);
  for (const auto* node : layer.kind == Kind::table ? layer.nodes : std::vector<const Node*>()) {
    if (!target.runs(node->op)) return fmt::format("the target does not run {}", node->op);
  }
  for (const auto* list : {&layer.inputs, &layer.outputs}) {
    for (const auto id : *list) {
      if (unbounded.contains(id))
        return fmt::format("'{}' holds values that are huge or not finite", net.edges[id].name);
    }
  }
  return net.is_prequantized ? "" : part_of_cpu_op(net, layer);
}

/// Quantizing a tensor only to rearrange it would lose precision for nothing.
void leave_idle_moves(const Net& net, Placement& placement) {
  auto& reasons = placement.cpu_reasons;
  std::vector<bool> is_useful(net.layers.size());
  for (std::size_t i = 0; i < net.layers.size(); ++i) {
    const auto& layer = net.layers[i];
    if (!reasons[i].empty()) continue;
    const auto producer = net.edges[layer.inputs[0]].producer;
    is_useful[i] = layer.kind != Kind::move || (producer != no_layer && is_useful[producer]);
  }
  for (auto i = net.layers.size(); i-- > 0;) {
    if (!reasons[i].empty() || is_useful[i]) continue;
    for (const auto id : net.layers[i].outputs) {
      for (const auto reader : net.edges[id].readers) is_useful[i] = is_useful[i] || is_useful[reader];
    }
    if (!is_useful[i]) reasons[i] = "it only moves data between CPU nodes";
  }
}

/// The model has decided what is quantized, and a target only whether it runs the op.
void place_as_given(const Net& net, Placement& placement) {
  auto& owners = placement.scale_owners;
  for (EdgeId id = 0; id < net.edges.size(); ++id) {
    const auto& edge = net.edges[id];
    if (edge.given.is_per_tensor() && edge.is_quantizable() && (!edge.constant || !edge.readers.empty()))
      owners[id] = id;
  }
  for (std::size_t i = 0; i < net.layers.size(); ++i) {
    const auto& layer = net.layers[i];
    auto& reason = placement.cpu_reasons[i];
    const auto is_quantized = [&](EdgeId id) { return placement.is_quantized(id); };
    if (reason.empty() && !std::ranges::all_of(layer.inputs, is_quantized))
      reason = "the model gives an input of it no single scale";
    if (reason.empty() && layer.has_weights() && layer.given.empty())
      reason = "the model gives its weights no scale for each output channel, nor one for all";
    if (!reason.empty()) continue;
    const auto owner = owners[layer.inputs[0]];
    const auto agrees = [&](EdgeId id) { return !is_quantized(id) || net.edges[id].given == net.edges[owner].given; };
    if (!(layer.keeps_scale() ? std::ranges::all_of(layer.outputs, agrees) : is_quantized(layer.outputs[0]))) {
      placement.float_writers.insert(i);
    } else if (layer.keeps_scale()) {
      for (const auto id : layer.outputs) owners[id] = owner;
    }
  }
}

bool writes_floats(const Net& net, const Layer& layer, const Target& target, const Placement& placement) {
  const auto& edge = net.edges[layer.outputs[0]];
  const auto wants_floats = [&](std::size_t reader) {
    return net.layers[reader].scales_channels || (target.float_outputs && !placement.on_target(reader));
  };
  return !layer.keeps_scale() &&
         ((target.float_outputs && edge.is_output) || std::ranges::any_of(edge.readers, wants_floats));
}

/// An input whose range is fixed keeps it, and is rescaled.
void tie_to_output(const Net& net, const Layer& layer, const Target& target, Placement& placement) {
  for (const auto id : layer.inputs) {
    const auto owner = placement.scale_owners[id];
    const auto producer = net.edges[owner].producer;
    if (placement.writes_codes(producer) && target.fixed_range(net.layers[producer].op)) continue;
    if (owner != layer.outputs[0]) placement.tied.insert(owner);
    std::ranges::replace(placement.scale_owners, owner, layer.outputs[0]);
  }
}

}  // namespace

Placement place(const Net& net, const Target& target, const std::set<EdgeId>& unbounded) {
  Placement placement{.scale_owners = std::vector(net.edges.size(), no_value)};
  for (const auto& layer : net.layers) placement.cpu_reasons.push_back(own_reason(net, layer, target, unbounded));
  if (net.is_prequantized) {
    place_as_given(net, placement);
    return placement;
  }
  leave_idle_moves(net, placement);
  auto& owners = placement.scale_owners;
  for (std::size_t i = 0; i < net.layers.size(); ++i) {
    if (!placement.on_target(i)) continue;
    const auto& layer = net.layers[i];
    for (const auto id : layer.inputs) {
      if (owners[id] == no_value) owners[id] = id;
    }
    if (writes_floats(net, layer, target, placement)) {
      placement.float_writers.insert(i);
      continue;
    }
    const bool ties = target.ties_scales(layer.op);
    const bool inherits = layer.keeps_scale() || (ties && layer.inputs.size() == 1);
    for (const auto id : layer.outputs) owners[id] = inherits ? owners[layer.inputs[0]] : id;
    if (ties && !inherits) tie_to_output(net, layer, target, placement);
  }
  return placement;
}

}  // namespace opsieve::quant
