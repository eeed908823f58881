#include "commands/quant/net/net.h"

namespace opsieve::quant {

std::string Layer::description() const {
  std::string text = nodes.empty() ? "+" + op : "";
  for (const auto* list : {&nodes, &folded}) {
    for (const auto* node : *list) text += "+" + node->qualified_op;
  }
  return text.substr(1);
}

void Net::link() {
  for (auto& edge : edges) {
    edge.producer = no_layer;
    edge.readers.clear();
  }
  for (std::size_t i = 0; i < layers.size(); ++i) {
    for (const auto id : layers[i].outputs) edges[id].producer = i;
    for (const auto id : layers[i].inputs) {
      if (auto& readers = edges[id].readers; readers.empty() || readers.back() != i) readers.push_back(i);
    }
  }
}

std::uint64_t Net::operations(const Layer& layer) const {
  if (layer.kind == Kind::move || layer.kind == Kind::other) return 0;
  const auto& input = shape(layer.inputs[0]);
  const auto results = edges[layer.outputs[0]].type.count();
  switch (layer.kind) {
    case Kind::conv:
      return results * count_of(layer.weights.type.shape, 1) / (layer.window[0].spread * layer.window[1].spread);
    case Kind::dense:
    case Kind::matmul: return results * size_at(input, input.size() - 1);
    case Kind::max_pool:
    case Kind::average_pool: return results * layer.window[0].kernel * layer.window[1].kernel;
    case Kind::global_pool: return element_count(input);
    case Kind::resize: return results * 4;
    default: return results;
  }
}

Tensor turned_weights(const Tensor& weights, std::size_t groups) {
  auto shape = weights.type.shape;
  const auto rows = size_at(shape, 0) / groups;
  const auto columns = size_at(shape, 1);
  const auto taps = count_of(shape, 2);
  shape[0] = static_cast<std::int64_t>(groups * columns);
  shape[1] = static_cast<std::int64_t>(rows);
  // Floats and codes have one size, so their bits are moved alike.
  auto turned = make_tensor<Code>(shape, [&](std::span<Code> out) {
    for (std::size_t i = 0; i < groups * rows * columns; ++i) {
      const auto group = i / (rows * columns);
      const auto place = (((group * columns) + (i % columns)) * rows) + (i / columns % rows);
      std::ranges::reverse_copy(elements<Code>(weights).subspan(i * taps, taps), &out[place * taps]);
    }
  });
  turned.type.dtype = weights.type.dtype;
  return turned;
}

Channels Channels::of_output(const Layer& layer, const Shape& shape) {
  return {.count = layer.bias.size(), .run = layer.kind == Kind::conv ? count_of(shape, 2) : 1};
}

Channels Channels::of_weights(const Layer& layer) {
  return {.count = layer.bias.size(), .run = layer.kind == Kind::conv ? count_of(layer.weights.type.shape, 1) : 1};
}

}  // namespace opsieve::quant
