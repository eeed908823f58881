#include "commands/quant/export/qdq.h"

#include <fmt/format.h>

#include <numeric>

#include "base/error.h"
#include "commands/quant/net/on_reference.h"
#include "commands/quant/sim/arrange.h"
#include "tensor/elements.h"

namespace opsieve::quant {
namespace {

constexpr int per_channel_opset = 13;
constexpr int wide_types_opset = 21;

DType storage_of(const Format& format, bool packed = false) {
  if (packed && format.bits <= 4) return format.is_signed() ? DType::i4 : DType::u4;
  if (format.bits <= 8) return format.is_signed() ? DType::i8 : DType::u8;
  return format.is_signed() ? DType::i16 : DType::u16;
}

/// `code_of(i)` gives each element.
template <typename CodeOf>
Tensor stored(DType dtype, const Shape& shape, const CodeOf& code_of) {
  return Tensor::written({dtype, shape}, [&](std::span<std::byte> bytes) {
    const bool is_byte = info(dtype).bits == 8;
    for (std::size_t i = 0, count = element_count(shape); i < count; ++i) {
      if (is_byte) {
        bytes[i] = static_cast<std::byte>(code_of(i));
      } else {
        store_bits(dtype, bytes, i, static_cast<std::uint64_t>(code_of(i)));
      }
    }
  });
}

Tensor scalar(float value) { return copy_to_tensor<float>({}, std::array{value}); }

int opset_for(const QuantizedNet& quantized) {
  const auto is_wide = [](const Format& format) { return format.bits > 8; };
  const auto has_new_type = [&](const QuantizedLayer& layer) {
    return layer.weights && info(storage_of(layer.weights->formats[0], quantized.target->weights.packed)).bits != 8;
  };
  const bool is_new =
      std::ranges::any_of(quantized.formats, is_wide) || std::ranges::any_of(quantized.layers, has_new_type);
  return std::max(quantized.net->opset, is_new ? wide_types_opset : per_channel_opset);
}

class Writer {
 public:
  Writer(const QuantizedNet& quantized, const Part& part)
      : quantized_(quantized), net_(*quantized.net), part_(part), builder_(opset_for(quantized)) {
    for (const auto& edge : net_.edges) {
      if (!edge.constant || edge.is_output) builder_.reserve_name(edge.name);
    }
  }

  std::string run() && {
    for (const auto id : part_.inputs) builder_.add_input(net_.edges[id].name, net_.edges[id].declared);
    for (const auto id : part_.supplied) builder_.add_input(supplied_name(net_.edges[id]), net_.edges[id].declared);
    for (const auto layer : part_.layers) add_layer(layer);
    for (const auto id : part_.outputs) {
      const auto& edge = net_.edges[id];
      if (edge.constant) builder_.add_node("Identity", edge.name, {as_float(id)}, edge.name);
      const bool shows_input = !part_.supplied.empty() && std::ranges::contains(part_.inputs, id);
      builder_.add_output(shows_input ? as_quantized(id) : edge.name, edge.declared);
    }
    return builder_.finish();
  }

 private:
  using Names = std::vector<std::string>;

  std::string add(const std::string& op, const std::string& name, const Names& inputs,
                  const Attributes& attributes = {}) {
    auto output = builder_.fresh_name(name);
    builder_.add_node(op, name, inputs, output, attributes);
    return output;
  }

  std::string as_float(EdgeId id) {
    const auto& edge = net_.edges[id];
    if (!edge.constant) return edge.name;
    if (edge.constant->type().tensor() == nullptr)
      throw UserError(fmt::format("the constant '{}' is not a tensor, which an ONNX file cannot store", edge.name));
    auto& name = constants_[id];
    if (name.empty()) name = builder_.add_constant(edge.name, edge.constant->value().tensors.at(0));
    return name;
  }

  /// The scale and the zero point, which the edges that share them share by name too.
  const Names& parameters_of(EdgeId id) {
    const auto owner = quantized_.placement.scale_owners[id];
    const auto& format = quantized_.formats[owner];
    auto& names = parameters_[owner];
    if (!names.empty()) return names;
    const auto& name = net_.edges[owner].name;
    return names = {builder_.add_constant(name + "_scale", scalar(format.scale)),
                    builder_.add_constant(name + "_zero_point",
                                          stored(storage_of(format), {}, [&](auto) { return format.zero; }))};
  }

  /// Rounds `value` to the edge's format, under a fresh name unless one is given.
  std::string round_trip(const std::string& value, EdgeId id, std::string output = {}) {
    const auto& name = net_.edges[id].name;
    const auto& parameters = parameters_of(id);
    const auto codes = add("QuantizeLinear", name + "_quantized", {value, parameters[0], parameters[1]});
    if (output.empty()) output = builder_.fresh_name(name + "_dequantized");
    builder_.add_node("DequantizeLinear", name + "_dequantized", {codes, parameters[0], parameters[1]}, output);
    return output;
  }

  std::string clamped(const std::string& value, const std::string& name, float low, float high) {
    if (low == 0 && high == Layer::unbounded) return add("Relu", name + "_clamp", {value});
    const auto bound = [&](float limit, const char* suffix) {
      return std::isinf(limit) ? "" : builder_.add_constant(name + suffix, scalar(limit));
    };
    return add("Clip", name + "_clamp", {value, bound(low, "_min"), bound(high, "_max")});
  }

  /// A clamp that saturation does not imply comes after the rounding. That gives the same codes, and leaves the op
  /// between DequantizeLinear and QuantizeLinear, which is the pattern that runtimes have integer kernels for.
  std::string round_within(std::string value, EdgeId id, const Format& format, const std::string& output = {}) {
    const auto all = Format::of_width(static_cast<int>(info(storage_of(quantized_.formats[id])).bits),
                                      quantized_.formats[id].is_signed());
    if (format.low != all.low || format.high != all.high) {
      value = clamped(round_trip(value, id), net_.edges[id].name,
                      format.low == all.low ? -Layer::unbounded : format.real(format.low),
                      format.high == all.high ? Layer::unbounded : format.real(format.high));
    }
    return round_trip(value, id, output);
  }

  std::string as_quantized(EdgeId id) {
    if (const auto found = rounded_.find(id); found != rounded_.end()) return found->second;
    const auto& edge = net_.edges[id];
    const auto& format = quantized_.formats[id];
    if (!edge.constant) return rounded_[id] = round_within(edge.name, id, format);
    const auto codes = quantized(edge.constant->value().tensors.at(0), format);
    const auto name = builder_.add_constant(
        edge.name + "_quantized",
        stored(storage_of(format), edge.type.shape, [&](auto i) { return elements<Code>(codes)[i]; }));
    const auto& parameters = parameters_of(id);
    return rounded_[id] = add("DequantizeLinear", edge.name + "_dequantized", {name, parameters[0], parameters[1]});
  }

  std::string as_read(EdgeId id) {
    if (!std::ranges::contains(part_.supplied, id)) return as_quantized(id);
    auto& name = supplied_[id];
    if (name.empty()) name = round_trip(supplied_name(net_.edges[id]), id);
    return name;
  }

  /// `formats` has one for each place along `axis`, or one for all.
  std::string dequantize(const std::string& name, const Tensor& codes, std::span<const Format> formats,
                         std::int64_t axis) {
    const auto shape = formats.size() > 1 ? Shape{std::ssize(formats)} : Shape();
    const auto scales =
        make_tensor<float>(shape, [&](auto out) { std::ranges::transform(formats, out.begin(), &Format::scale); });
    return add("DequantizeLinear", name,
               {builder_.add_constant(name + "_quantized", codes), builder_.add_constant(name + "_scale", scales),
                builder_.add_constant(name + "_zero_point",
                                      stored(codes.type.dtype, shape, [&](auto i) { return formats[i].zero; }))},
               formats.size() > 1 ? Attributes{{"axis", axis}} : Attributes());
  }

  Names weights_and_bias(std::size_t index) {
    const auto& layer = net_.layers[index];
    const auto& weights = quantized_.layers[index].weights;
    const Shape bias_shape{std::ssize(layer.bias)};
    const auto laid_out = [&](const Tensor& own) {
      return layer.is_transposed() ? turned_weights(own, layer.groups) : own;
    };
    if (!weights) {
      return {builder_.add_constant(layer.name + "_weight", laid_out(layer.weights)),
              builder_.add_constant(layer.name + "_bias", copy_to_tensor<float>(bias_shape, layer.bias))};
    }
    const auto& coding = quantized_.target->weights;
    const auto& formats = weights->formats;
    const auto codes = laid_out(make_tensor<Code>(layer.weights.type.shape, [&](std::span<Code> out) {
      Channels::of_weights(layer).for_each(out.size(),
                                           [&, steps = elements<Code>(weights->steps)](auto channel, auto i) {
                                             out[i] = steps[i] + formats[channel].zero;
                                           });
    }));
    const bool are_alike = std::ranges::all_of(formats, [&](const Format& format) { return format == formats[0]; });
    const bool per_channel = !are_alike || (coding.per_channel && layer.given.empty());
    const auto bias = quantized_.bias_of(index);
    std::vector<Format> bias_formats;
    bias_formats.reserve(bias.size());
    for (const auto& item : bias) bias_formats.push_back({.scale = item.scale});
    if (!per_channel && std::ranges::all_of(bias, [](const auto& item) { return item.shift == 0; }))
      bias_formats.resize(1);
    const bool is_first_axis = layer.kind == Kind::conv && (!layer.is_transposed() || layer.groups > 1);
    return {dequantize(layer.name + "_weight",
                       stored(storage_of(formats[0], coding.packed), codes.type.shape,
                              [held = elements<Code>(codes)](auto i) { return held[i]; }),
                       std::span(formats).first(per_channel ? bias.size() : 1), is_first_axis ? 0 : 1),
            dequantize(layer.name + "_bias", stored(DType::i32, bias_shape, [&](auto i) { return bias[i].code; }),
                       bias_formats, 0)};
  }

  std::string reshape(const std::string& value, const std::string& name, const Shape& shape) {
    const auto sizes =
        builder_.add_constant(name + "_shape", Tensor::of_integers({DType::i64, {std::ssize(shape)}}, shape));
    return add("Reshape", name + "_reshape", {value, sizes});
  }

  static Attributes conv_attributes(const Layer& layer) {
    auto window = layer.window;
    const auto axes = std::span(window).last(layer.weights.type.shape.size() - 2);
    Shape extra;
    for (auto& axis : layer.is_transposed() ? axes : axes.first(0)) {
      const auto reach = (axis.kernel - 1) * axis.dilation;
      extra.push_back(static_cast<std::int64_t>(std::max(axis.pad_end, reach) - reach));
      axis.stride = axis.spread;
      axis.pad_begin = reach - axis.pad_begin;
      axis.pad_end = reach - std::min(axis.pad_end, reach);
    }
    const auto listed = [&](std::initializer_list<std::size_t WindowAxis::*> members) {
      Shape values;
      for (const auto member : members) {
        for (const auto& axis : axes) values.push_back(static_cast<std::int64_t>(axis.*member));
      }
      return values;
    };
    Attributes attributes{{"kernel_shape", listed({&WindowAxis::kernel})},
                          {"strides", listed({&WindowAxis::stride})},
                          {"dilations", listed({&WindowAxis::dilation})},
                          {"pads", listed({&WindowAxis::pad_begin, &WindowAxis::pad_end})},
                          {"group", static_cast<std::int64_t>(layer.groups)}};
    if (layer.is_transposed()) attributes["output_padding"] = extra;
    return attributes;
  }

  /// A layer that decomposition has rewritten. Only Gemm adds a bias before it rounds, and it takes only matrices.
  std::string add_rewritten(std::size_t index, std::string input) {
    const auto& layer = net_.layers[index];
    const auto between = [&](const std::string& value, EdgeId id) {
      const auto& placement = quantized_.placement;
      return (id == layer.inputs[0] ? placement.on_target(index) : placement.writes_codes(index))
                 ? round_trip(value, id)
                 : value;
    };
    if (layer.scales_channels) return add("Mul", layer.name, {input, as_float(layer.inputs[1])});
    const auto& from = net_.shape(layer.inputs[0]);
    const auto& to = net_.shape(layer.outputs[0]);
    const auto operands = layer.has_weights() ? weights_and_bias(index) : Names();
    if (layer.kind == Kind::conv)
      return add(layer.is_transposed() ? "ConvTranspose" : "Conv", layer.name, {input, operands[0], operands[1]},
                 conv_attributes(layer));
    if (layer.kind == Kind::dense && from.size() != 2)
      input = between(reshape(input, layer.name, {-1, from.back()}), layer.inputs[0]);
    const auto result = layer.kind == Kind::dense ? add("Gemm", layer.name, {input, operands[0], operands[1]})
                                                  : add("GlobalAveragePool", layer.name, {input});
    const bool has_its_shape = to.size() == (layer.kind == Kind::dense ? 2 : from.size());
    return has_its_shape ? result : reshape(between(result, layer.outputs[0]), layer.name, to);
  }

  void add_layer(std::size_t index) {
    const auto& layer = net_.layers[index];
    const bool on_target = quantized_.placement.on_target(index);
    const bool writes_codes = quantized_.placement.writes_codes(index);
    const bool needs_clamp = layer.has_clamp() && layer.kind != Kind::clamp;
    const auto name_of = [&](EdgeId id) {
      const bool is_rounded = net_.edges[id].is_rounded() && quantized_.placement.is_quantized(id);
      return (on_target || is_rounded) && std::ranges::contains(layer.inputs, id) ? as_read(id) : as_float(id);
    };
    Names results;
    if (layer.nodes.empty()) {
      results.push_back(add_rewritten(index, name_of(layer.inputs[0])));
    } else {
      for (const auto id : layer.outputs)
        results.push_back(writes_codes || needs_clamp ? builder_.fresh_name(net_.edges[id].name + "_exact")
                                                      : net_.edges[id].name);
      copy_nodes(layer, net_, name_of, results, builder_);
    }
    for (std::size_t i = 0; i < results.size(); ++i) {
      const auto id = layer.outputs[i];
      const auto& name = net_.edges[id].name;
      if (!writes_codes) {
        if (needs_clamp) results[i] = clamped(results[i], name, layer.low, layer.high);
        if (results[i] != name) builder_.add_node("Identity", name, {results[i]}, name);
      } else if (layer.keeps_scale()) {
        rounded_[id] = round_trip(results[i], id, name);
      } else {
        rounded_[id] =
            round_within(results[i], id, needs_clamp ? quantized_.output_format(layer) : quantized_.formats[id], name);
      }
    }
  }

  const QuantizedNet& quantized_;
  const Net& net_;
  const Part& part_;
  GraphBuilder builder_;
  std::map<EdgeId, std::string> constants_;
  std::map<EdgeId, std::string> rounded_;
  std::map<EdgeId, std::string> supplied_;
  std::map<EdgeId, Names> parameters_;
};

}  // namespace

Part Part::whole(const Net& net) {
  Part part{.layers = std::vector<std::size_t>(net.layers.size()), .inputs = net.inputs(), .outputs = net.outputs};
  std::ranges::iota(part.layers, 0U);
  return part;
}

Part Part::on_target(const QuantizedNet& quantized, std::size_t end) {
  const auto& net = *quantized.net;
  const auto is_inside = [&](std::size_t layer) { return layer < end && quantized.placement.on_target(layer); };
  Part part;
  for (std::size_t i = 0; i < net.layers.size(); ++i) {
    if (!is_inside(i)) continue;
    part.layers.push_back(i);
    for (const auto id : net.layers[i].inputs) {
      const auto& edge = net.edges[id];
      if (!edge.constant && !is_inside(edge.producer) && !std::ranges::contains(part.inputs, id))
        part.inputs.push_back(id);
    }
    for (const auto id : net.layers[i].outputs) {
      if (net.edges[id].is_output || !std::ranges::all_of(net.edges[id].readers, is_inside)) part.outputs.push_back(id);
    }
  }
  return part;
}

Part Part::isolated(const Net& net, std::span<const std::vector<std::size_t>> blocks) {
  Part part;
  for (const auto& block : blocks) {
    for (const auto layer : block) {
      for (const auto id : net.layers[layer].inputs) {
        const auto& edge = net.edges[id];
        if (!edge.constant && !std::ranges::contains(block, edge.producer) && !std::ranges::contains(part.supplied, id))
          part.supplied.push_back(id);
      }
    }
    part.layers.append_range(block);
    part.outputs.append_range(net.layers[block.back()].outputs);
  }
  return part;
}

std::string supplied_name(const Edge& edge) { return edge.name + "_supplied"; }

std::string export_qdq(const QuantizedNet& quantized, const Part& part) { return Writer(quantized, part).run(); }

std::string export_float(const Net& net) {
  const QuantizedNet none{.net = &net,
                          .placement = {.cpu_reasons = std::vector<std::string>(net.layers.size(), "float"),
                                        .scale_owners = std::vector(net.edges.size(), no_value)},
                          .layers = std::vector<QuantizedLayer>(net.layers.size())};
  return export_qdq(none, Part::whole(net));
}

}  // namespace opsieve::quant
