#include "commands/quant/measure/estimate.h"

namespace opsieve::quant {
namespace {

constexpr std::array bounds{"compute", "weights", "read", "write"};
constexpr std::size_t bias_bytes = 4;

std::uint64_t bytes_of(std::size_t count, int bits) { return ((count * static_cast<std::size_t>(bits)) + 7) / 8; }

struct Traffic {
  std::uint64_t weights = 0;
  std::uint64_t read = 0;
  std::uint64_t written = 0;
  double passes = 1;  // of 8-bit multipliers over each operation
};

Traffic traffic_of(const Net& net, std::size_t index, const Placement& placement, const Widths& widths) {
  const auto& layer = net.layers[index];
  const auto bits_of = [&](EdgeId id) { return widths.edges[placement.scale_owners[id]]; };
  const auto passes_for = [](int bits) { return std::ceil(bits / 8.0); };
  Traffic traffic;
  if (layer.kind == Kind::move && layer.picks.empty()) return traffic;
  for (const auto id : layer.inputs) {
    (net.edges[id].constant ? traffic.weights : traffic.read) += bytes_of(net.edges[id].type.count(), bits_of(id));
    const bool multiplies = layer.kind == Kind::matmul;
    traffic.passes =
        multiplies ? traffic.passes * passes_for(bits_of(id)) : std::max(traffic.passes, passes_for(bits_of(id)));
  }
  for (const auto id : layer.outputs)
    traffic.written += bytes_of(net.edges[id].type.count(), placement.writes_codes(index) ? bits_of(id) : 32);
  if (layer.has_weights()) {
    traffic.weights += bytes_of(layer.weights.type.count(), widths.weights[index]) + (layer.bias.size() * bias_bytes);
    traffic.passes *= passes_for(widths.weights[index]);
  }
  return traffic;
}

/// By how much a layer's work grows when each group's input and output channels are padded to whole blocks.
double padding_factor(const Layer& layer, std::size_t block) {
  if (!layer.has_weights()) return 1;
  const auto growth = [block](std::size_t channels) {
    const auto padded = (channels + block - 1) / block * block;
    return static_cast<double>(padded) / static_cast<double>(channels);
  };
  const auto inputs = size_at(layer.weights.type.shape, layer.kind == Kind::conv ? 1 : 0);
  // The groups of a depthwise layer share blocks of outputs.
  return growth(inputs) * growth(layer.bias.size() / (layer.is_depthwise() ? 1 : layer.groups));
}

/// Whether a chip could apply this table as it writes the result of the layer before.
bool follows_weights_alone(const Net& net, const Layer& table, const Placement& placement) {
  const auto& read = net.edges[table.inputs[0]];
  return read.readers.size() == 1 && !read.is_output && read.producer != no_layer &&
         placement.on_target(read.producer) && net.layers[read.producer].has_weights();
}

/// As a target's costs name it.
std::string cost_kind(const Net& net, const Layer& layer, const Placement& placement) {
  const bool has_stride = std::ranges::any_of(layer.window, [](const WindowAxis& axis) { return axis.stride > 1; });
  if (layer.kind == Kind::conv && count_of(layer.weights.type.shape, 2) == 1) return "pointwise";
  if (layer.is_depthwise()) return has_stride ? "strided_depthwise" : "depthwise";
  switch (layer.kind) {
    case Kind::conv: return "conv";
    case Kind::dense: return "dense";
    case Kind::matmul: return "matmul";
    case Kind::max_pool:
    case Kind::average_pool: return has_stride ? "strided_pool" : "pool";
    case Kind::global_pool: return "global_pool";
    case Kind::resize: return "resize";
    case Kind::softmax:
    case Kind::layer_norm: return "normalize";
    case Kind::concat: return "concat";
    case Kind::move: return "move";
    case Kind::table: return follows_weights_alone(net, layer, placement) ? "activation" : "table";
    case Kind::binary: return layer.binary_op == BinaryOp::mul ? "multiply" : "elementwise";
    default: return "elementwise";
  }
}

}  // namespace

Estimate estimate_speed(const Net& net, const Target& target, const Placement& placement, const Widths& widths) {
  const auto& speed = target.speed;
  const auto milliseconds = [](std::uint64_t bytes, double gbps) { return static_cast<double>(bytes) / (gbps * 1e6); };
  Estimate estimate;
  std::array<double, bounds.size()> by_bound{};
  for (std::size_t i = 0; i < net.layers.size(); ++i) {
    if (!placement.on_target(i)) continue;
    const auto& layer = net.layers[i];
    const auto traffic = traffic_of(net, i, placement, widths);
    const auto operations = net.operations(layer);
    const auto macs = layer.has_weights() || layer.kind == Kind::matmul ? operations : 0;
    const auto work = static_cast<double>(operations) * traffic.passes * padding_factor(layer, speed.channel_block);
    const auto cycles = std::ceil(work / (speed.macs * speed.efficiency));
    std::array times{cycles / (speed.clock_mhz * 1e3), milliseconds(traffic.weights, speed.weight_gbps),
                     milliseconds(traffic.read, speed.read_gbps), milliseconds(traffic.written, speed.write_gbps)};
    const auto kind = cost_kind(net, layer, placement);
    for (auto& time : times) time *= speed.costs.contains(kind) ? speed.costs.at(kind) : 1;
    const auto bound = static_cast<std::size_t>(std::ranges::max_element(times) - times.begin());
    const auto sum = times[0] + times[1] + times[2] + times[3];
    estimate.nodes.push_back({.name = layer.name,
                              .op = layer.description(),
                              .bound = sum > 0 ? bounds.at(bound) : "none",
                              .macs = macs,
                              .mac_cycles = static_cast<std::uint64_t>(std::min(cycles, 0x1p63)),
                              .mac_ms = times[0],
                              .weight_bytes = traffic.weights,
                              .weight_ms = times[1],
                              .read_bytes = traffic.read,
                              .read_ms = times[2],
                              .write_bytes = traffic.written,
                              .write_ms = times[3],
                              .overlapped_ms = times.at(bound),
                              .serial_ms = sum,
                              .kind = kind});
    estimate.overlapped_ms += times.at(bound);
    by_bound.at(bound) += times.at(bound);
    estimate.serial_ms += sum;
    estimate.macs += macs;
  }
  const auto per_second = [](double time) { return time > 0 ? 1e3 / time : std::nan(""); };
  estimate.fps = per_second(estimate.overlapped_ms);
  estimate.serial_fps = per_second(estimate.serial_ms);
  estimate.bound = bounds.at(static_cast<std::size_t>(std::ranges::max_element(by_bound) - by_bound.begin()));
  return estimate;
}

}  // namespace opsieve::quant
