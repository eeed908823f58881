// The rewrites for hardware.
#include <set>

#include "commands/quant/net/decompose.h"
#include "commands/quant/net/lower.h"
#include "commands/quant/net/on_reference.h"

namespace opsieve::quant {
namespace {

constexpr std::size_t longest_table = 24;

void drop_emptied(Net& net) {
  std::erase_if(net.layers, [](const Layer& layer) { return layer.outputs.empty(); });
  net.link();
}

void fuse_clamps(Net& net) {
  for (auto& clamp : net.layers) {
    if (clamp.kind != Kind::clamp) continue;
    const auto& edge = net.edges[clamp.inputs[0]];
    if (edge.producer == no_layer || edge.readers.size() != 1 || edge.is_output || edge.is_rounded()) continue;
    auto& producer = net.layers[edge.producer];
    const bool can_clamp = producer.has_weights() || producer.kind == Kind::matmul || producer.kind == Kind::binary;
    if (!can_clamp) continue;
    producer.low = clamp.low;
    producer.high = clamp.high;
    producer.folded.append_range(clamp.nodes);
    producer.outputs = std::exchange(clamp.outputs, {});
  }
  drop_emptied(net);
}

/// The longest run of layers from `first` on that reads only that layer's input, and of which only the last one's
/// output is used elsewhere.
std::vector<std::size_t> table_members(const Net& net, std::size_t first) {
  std::set<EdgeId> inside{net.layers[first].inputs[0]};
  std::vector<std::size_t> members;
  std::size_t closed = 0;
  const auto is_available = [&](EdgeId id) { return inside.contains(id) || net.edges[id].constant; };
  const auto stays_inside = [&](std::size_t member) {
    const auto& edge = net.edges[net.layers[member].outputs[0]];
    return !edge.is_output && !edge.is_rounded() && std::ranges::all_of(edge.readers, [&](std::size_t reader) {
      return std::ranges::contains(members, reader);
    });
  };
  for (auto i = first; i < net.layers.size() && members.size() < longest_table; ++i) {
    const auto& layer = net.layers[i];
    if (layer.outputs.empty() || !layer.is_pointwise || !layer.folded.empty() ||
        !std::ranges::all_of(layer.inputs, is_available))
      continue;
    members.push_back(i);
    inside.insert(layer.outputs[0]);
    if (std::all_of(members.begin(), members.end() - 1, stays_inside)) closed = members.size();
  }
  members.resize(closed);
  return members;
}

void fuse_tables(Net& net) {
  for (std::size_t i = 0; i < net.layers.size(); ++i) {
    auto& layer = net.layers[i];
    if (layer.outputs.empty() || (layer.kind != Kind::table && layer.kind != Kind::clamp)) continue;
    const auto members = table_members(net, i);
    if (members.size() < 2) continue;
    Layer table{.name = layer.name, .op = layer.op, .kind = Kind::table, .inputs = layer.inputs};
    for (const auto member : members) {
      table.nodes.append_range(net.layers[member].nodes);
      table.outputs = std::exchange(net.layers[member].outputs, {});
    }
    table.function = std::make_shared<const Cutout>(table_function(table, net));
    layer = std::move(table);
  }
  drop_emptied(net);
}

/// A depthwise convolution takes its input's scale for each channel into that of its weights.
void fuse_channel_scales(Net& net) {
  for (auto& scaling : net.layers) {
    if (scaling.kind != Kind::binary || !net.edges[scaling.inputs[0]].given.is_divided) continue;
    const auto& edge = net.edges[scaling.outputs[0]];
    const auto takes_them = [&](std::size_t reader) { return net.layers[reader].is_depthwise(); };
    if (edge.is_output || !std::ranges::all_of(edge.readers, takes_them)) continue;
    const auto scales = net.edges[scaling.inputs[1]].constant->value().tensors.at(0).owned();
    for (const auto reader : edge.readers) {
      auto& conv = net.layers[reader];
      Affine affine{.offsets = std::vector<double>(conv.bias.size())};
      for (std::size_t i = 0; i < conv.bias.size(); ++i)
        affine.factors.push_back(scales.number(i * conv.groups / conv.bias.size()));
      const auto bias = conv.bias;
      affine.apply_to(conv);
      conv.bias = bias;
      conv.inputs[0] = scaling.inputs[0];
    }
    scaling.outputs.clear();
  }
  drop_emptied(net);
}

void take_scalars_as_tensors(Net& net) {
  const std::map<std::string, BinaryOp> ops{
      {"Add", BinaryOp::add}, {"Sub", BinaryOp::sub}, {"Mul", BinaryOp::mul}, {"PRelu", BinaryOp::prelu}};
  for (auto& layer : net.layers) {
    if (layer.kind != Kind::table || !ops.contains(layer.op) || layer.nodes[0]->opset < 7) continue;
    layer.kind = Kind::binary;
    layer.binary_op = ops.at(layer.op);
    layer.inputs = layer.nodes[0]->inputs;
  }
  net.link();
}

}  // namespace

Net fuse(Net net, bool tables) {
  fuse_channel_scales(net);
  if (!tables) take_scalars_as_tensors(net);
  fuse_clamps(net);
  if (tables) fuse_tables(net);
  return net;
}

}  // namespace opsieve::quant
