#include "commands/quant/net/lower.h"

#include "commands/quant/net/on_reference.h"
#include "commands/quant/net/ops.h"
#include "onnx/graph/builder.h"

namespace opsieve::quant {
namespace {

/// Up to here a float holds every place exactly.
constexpr std::size_t most_picked = (std::size_t{1} << 24) - 1;

/// Each method fills in the layer and returns an empty text, or returns why it cannot.
class Lowering {
 public:
  Lowering(const Node& node, const Net& net, Evaluator& reference)
      : node_(node), net_(net), reference_(reference), layer_{.name = node.name, .op = node.qualified_op} {}

  Layer run() && {
    layer_.nodes = {&node_};
    for (const auto id : node_.outputs) {
      if (id != no_value) layer_.outputs.push_back(id);
    }
    layer_.is_pointwise = is_pointwise();
    auto plain = layer_;
    plain.cpu_reason = choose();
    if (plain.cpu_reason.empty()) return std::move(layer_);
    for (const auto id : node_.inputs) {
      if (id != no_value) plain.inputs.push_back(id);
    }
    return plain;
  }

 private:
  using Reason = std::string;

  const Edge& operand(std::size_t slot) const { return net_.edges[node_.inputs[slot]]; }
  const Shape& input() const { return operand(0).type.shape; }
  const Shape& output() const { return net_.shape(layer_.outputs[0]); }
  bool has(std::size_t slot) const { return node_.input(slot) != no_value; }
  Tensor constant(std::size_t slot) const { return constant_operand(node_, slot, net_); }

  bool has_float_data() const {
    return has(0) && operand(0).is_quantizable() && !layer_.outputs.empty() &&
           net_.edges[layer_.outputs[0]].is_quantizable();
  }

  bool are_constant_from(std::size_t first) const {
    for (auto slot = first; slot < node_.slot_count; ++slot) {
      if (has(slot) && !operand(slot).constant) return false;
    }
    return true;
  }

  bool is_pointwise() const {
    if (!std::ranges::contains(pointwise_ops, node_.qualified_op) || !has_float_data()) return false;
    return std::ranges::all_of(node_.inputs, [this](ValueId id) {
      if (id == no_value) return true;
      const auto& edge = net_.edges[id];
      return edge.constant ? edge.type.count() == 1 : edge.type == net_.edges[layer_.outputs[0]].type;
    });
  }

  Reason choose() {
    const auto& op = node_.qualified_op;
    static const auto known = integer_ops();
    if (!std::ranges::contains(known, op) && op != "ReduceMean" && op != "Sum") return "it has no integer form";
    if (!has_float_data()) return "its data is not a float32 tensor of fixed size";
    if (layer_.outputs.size() > 1 && op != "Split" && op != "Dropout") return "it has a second output";
    layer_.inputs = {node_.inputs[0]};
    if (op == "Conv") return conv();
    if (op == "ConvTranspose") return conv_transpose();
    if (op == "Softmax" || op == "LayerNormalization") return normalizing();
    if (op == "BatchNormalization") return batch_norm();
    if (op == "Gemm") return gemm();
    if (op == "MatMul") return matmul();
    if (op.ends_with("Pool")) return pool();
    if (op == "ReduceMean") return reduce_mean();
    if (op == "Concat") return concat();
    if (op == "Relu" || op == "Clip") return clamp();
    if (std::ranges::contains(reshaping_ops, op) || std::ranges::contains(picking_ops, op)) return move();
    return elementwise();
  }

  Reason window(const Shape& kernel) {
    const auto axes = input().size() - 2;
    if (input().size() < 3 || axes > 2 || kernel.size() != axes) return "only one or two spatial axes are simulated";
    const auto padding = node_.string_attribute("auto_pad");
    for (std::size_t i = 0; i < axes; ++i) {
      const auto listed = [&](const char* name, std::size_t place, std::size_t fallback) {
        const auto values = ints_attribute(node_, name);
        return place < values.size() ? size_at(values, place) : fallback;
      };
      auto& axis = layer_.window.at(2 - axes + i) = {.input = size_at(input(), 2 + i),
                                                     .output = size_at(output(), 2 + i),
                                                     .kernel = size_at(kernel, i),
                                                     .stride = listed("strides", i, 1),
                                                     .dilation = listed("dilations", i, 1),
                                                     .pad_begin = listed("pads", i, 0),
                                                     .pad_end = listed("pads", axes + i, 0)};
      if (std::min({axis.kernel, axis.stride, axis.dilation}) == 0 ||
          std::max({axis.kernel, axis.stride, axis.dilation, axis.pad_begin, axis.pad_end}) > most_picked)
        return "its window is not valid";
      if (!padding.starts_with("SAME")) continue;
      const auto reach = ((axis.output - 1) * axis.stride) + ((axis.kernel - 1) * axis.dilation) + 1;
      const auto total = std::max(reach, axis.input) - axis.input;
      axis.pad_begin = padding == "SAME_UPPER" ? total / 2 : total - (total / 2);
      axis.pad_end = total - axis.pad_begin;
    }
    return {};
  }

  Reason take_weights(Kind kind, Tensor weights, std::size_t channels, const Tensor& bias, double bias_factor = 1) {
    const auto given = bias.type.dtype == DType::f32 ? bias.type.count() : 0;
    if (given > 1 && (given != channels || size_at(bias.type.shape, bias.type.shape.size() - 1) != channels))
      return "its bias is not one number for each channel";
    layer_.kind = kind;
    layer_.nodes.clear();
    layer_.weights = std::move(weights);
    layer_.bias.resize(channels);
    for (std::size_t i = 0; given > 0 && i < channels; ++i)
      layer_.bias[i] = static_cast<float>(bias_factor * bias.number(i % given));
    return are_finite(elements<float>(layer_.weights)) && are_finite(layer_.bias) ? "" : "its weights are not finite";
  }

  Reason conv() {
    if (!has(1) || !are_constant_from(1)) return "its weights are computed";
    const auto weights = constant(1);
    const auto& shape = weights.type.shape;
    if (weights.type.dtype != DType::f32 || shape.size() != input().size() || shape.size() < 3)
      return "its weights do not fit its input";
    const auto groups = node_.int_attribute("group", 1);
    if (groups < 1 || shape[0] % groups != 0 || shape[1] * groups != input()[1])
      return "its weights do not fit its input";
    layer_.groups = static_cast<std::size_t>(groups);
    if (auto reason = window({shape.begin() + 2, shape.end()}); !reason.empty()) return reason;
    keep_given(0, size_at(shape, 0));
    return take_weights(Kind::conv, weights, size_at(shape, 0), constant(2));
  }

  /// Only a scale for each output channel, or one for all, can be applied after the sum.
  void keep_given(std::size_t axis, std::size_t channels) {
    const auto& given = operand(1).given;
    if (given.formats.empty() || (!given.is_per_tensor() && given.axis != axis)) return;
    for (std::size_t i = 0; i < channels; ++i) layer_.given.push_back(given.formats[i % given.formats.size()]);
  }

  Reason conv_transpose() {
    if (!has(1) || !are_constant_from(1)) return "its weights are computed";
    const auto weights = constant(1);
    const auto& shape = weights.type.shape;
    const auto groups = node_.int_attribute("group", 1);
    if (weights.type.dtype != DType::f32 || shape.size() != input().size() || shape.size() < 3 || groups < 1 ||
        shape[0] != input()[1] || shape[0] % groups != 0 || shape[1] * groups != output()[1])
      return "its weights do not fit its input";
    if (groups > 1 && (shape[0] != groups || shape[1] != 1)) return "it has groups, but is not depthwise";
    if (node_.string_attribute("auto_pad").starts_with("SAME") || !ints_attribute(node_, "output_shape").empty())
      return "its padding is not spelt out";
    layer_.groups = static_cast<std::size_t>(groups);
    if (auto reason = window({shape.begin() + 2, shape.end()}); !reason.empty()) return reason;
    for (auto& axis : layer_.window) {
      const auto reach = (axis.kernel - 1) * axis.dilation;
      axis.spread = std::exchange(axis.stride, 1);
      axis.input = ((axis.input - 1) * axis.spread) + 1;
      if (axis.pad_begin > reach || axis.output + axis.pad_begin < axis.input) return "it crops more than it pads";
      axis.pad_end = axis.output + axis.pad_begin - axis.input;
      axis.pad_begin = reach - axis.pad_begin;
    }
    keep_given(groups > 1 ? 0 : 1, size_at(output(), 1));
    return take_weights(Kind::conv, turned_weights(weights, layer_.groups), size_at(output(), 1), constant(2));
  }

  Reason normalizing() {
    const auto rank = std::ssize(input());
    const bool is_softmax = node_.op == "Softmax";
    const auto axis = node_.int_attribute("axis", is_softmax && node_.opset < 13 ? 1 : -1);
    if (rank == 0 || (axis != -1 && axis != rank - 1)) return "it is not along the last axis";
    layer_.kind = is_softmax ? Kind::softmax : Kind::layer_norm;
    if (!are_constant_from(1)) return "its scale or its bias is computed";
    for (std::size_t slot = 1; slot < node_.slot_count; ++slot) {
      if (has(slot) && (operand(slot).type.dtype != DType::f32 || operand(slot).type.shape != Shape{input().back()}))
        return "its scale or its bias is not one number for each channel";
    }
    return {};
  }

  /// On its own it is a depthwise convolution.
  Reason batch_norm() {
    const auto affine = batch_norm_affine(node_, net_);
    if (affine.factors.empty() || input().size() < 3) return "it follows no layer that could absorb it";
    if (auto reason = window(Shape(input().size() - 2, 1)); !reason.empty()) return reason;
    layer_.groups = affine.factors.size();
    Shape shape(input().size(), 1);
    shape[0] = input()[1];
    return take_weights(Kind::conv, Tensor::of_numbers({DType::f32, shape}, affine.factors), layer_.groups,
                        Tensor::of_numbers({DType::f32, {shape[0]}}, affine.offsets));
  }

  Reason gemm() {
    if (!has(1) || node_.int_attribute("transA", 0) != 0) return "its first operand is transposed";
    const bool transposed = node_.int_attribute("transB", 0) != 0;
    const auto alpha = static_cast<float>(node_.float_attribute("alpha").value_or(1));
    if (!are_constant_from(1))
      return transposed || has(2) || alpha != 1 ? "its weights or its bias are computed" : matmul();
    const auto given = constant(1);
    const auto depth = size_at(input(), 1);
    const auto channels = size_at(output(), 1);
    if (given.type.dtype != DType::f32 || given.type.count() != depth * channels)
      return "its weights do not fit its input";
    auto weights = make_tensor<float>({input()[1], output()[1]}, [&](std::span<float> into) {
      const auto from = elements<float>(given);
      for (std::size_t k = 0; k < depth; ++k) {
        for (std::size_t m = 0; m < channels; ++m)
          into[(k * channels) + m] = alpha * from[transposed ? (m * depth) + k : (k * channels) + m];
      }
    });
    if (alpha == 1) keep_given(transposed ? 0 : 1, channels);
    return take_weights(Kind::dense, std::move(weights), channels, constant(2),
                        node_.float_attribute("beta").value_or(1));
  }

  Reason matmul() {
    if (!has(1) || !operand(1).is_quantizable()) return "its data is not a float32 tensor of fixed size";
    const auto& right = operand(1).type.shape;
    if (operand(1).constant && right.size() == 2) {
      keep_given(1, size_at(right, 1));
      return take_weights(Kind::dense, constant(1), size_at(right, 1), {});
    }
    layer_.kind = Kind::matmul;
    layer_.inputs.push_back(node_.inputs[1]);
    return {};
  }

  Reason pool() {
    const bool is_global = node_.op.starts_with("Global");
    if (input().size() < 3) return "it has no spatial axis";
    const Shape all(input().begin() + 2, input().end());
    layer_.kind = node_.op.contains("Max") ? Kind::max_pool : Kind::average_pool;
    layer_.counts_padding = node_.int_attribute("count_include_pad", 0) != 0;
    if (node_.op != "GlobalAveragePool") {
      if (auto reason = window(is_global ? all : ints_attribute(node_, "kernel_shape")); !reason.empty()) return reason;
    }
    const auto covers_all = [](const WindowAxis& axis) {
      return axis.kernel == axis.input && axis.pad_begin + axis.pad_end == 0 && axis.dilation == 1;
    };
    if (layer_.kind == Kind::average_pool && std::ranges::all_of(layer_.window, covers_all)) {
      layer_.kind = Kind::global_pool;
      layer_.nodes.clear();
    }
    return {};
  }

  Reason reduce_mean() {
    auto axes = ints_attribute(node_, "axes");
    const auto given = constant(1);
    for (std::size_t i = 0; given.type.dtype == DType::i64 && i < given.type.count(); ++i)
      axes.push_back(static_cast<std::int64_t>(given.number(i)));
    for (auto& axis : axes) axis += axis < 0 ? 4 : 0;
    std::ranges::sort(axes);
    if (input().size() != 4 || axes != Shape{2, 3}) return "it is not a mean over an image";
    layer_.op = "GlobalAveragePool";
    layer_.kind = Kind::global_pool;
    layer_.nodes.clear();
    return {};
  }

  Reason concat() {
    layer_.kind = Kind::concat;
    layer_.inputs = node_.inputs;
    const auto axis = node_.int_attribute("axis", 1);
    layer_.axis = static_cast<std::size_t>(axis < 0 ? axis + std::ssize(output()) : axis);
    const auto is_fit = [this](ValueId id) { return id != no_value && net_.edges[id].is_quantizable(); };
    return std::ranges::all_of(node_.inputs, is_fit) ? "" : "one of its operands is empty";
  }

  Reason clamp() {
    if (!are_constant_from(1)) return "its bounds are computed";
    const auto bound = [&](const char* name, std::size_t slot, float fallback) {
      const auto value = static_cast<float>(has(slot) && operand(slot).type.count() == 1
                                                ? constant(slot).number(0)
                                                : node_.float_attribute(name).value_or(fallback));
      return std::abs(value) < std::numeric_limits<float>::max() ? value : fallback;
    };
    layer_.kind = Kind::clamp;
    layer_.low = node_.op == "Relu" ? 0 : bound("min", 1, -Layer::unbounded);
    layer_.high = bound("max", 2, Layer::unbounded);
    return layer_.low <= layer_.high ? "" : "its bounds are reversed";
  }

  Reason move() {
    if (!are_constant_from(1)) return "its indices or sizes are computed";
    if (node_.is_random) return "it is random";
    layer_.kind = Kind::move;
    if (std::ranges::contains(reshaping_ops, node_.op)) {
      if (layer_.outputs.size() > 1 && is_read(layer_.outputs[1])) return "it has a second output";
      layer_.outputs.resize(1);
      return {};
    }
    const auto mode = node_.string_attribute("mode");
    if (node_.op == "Resize" || node_.op == "Upsample") {
      if (node_.string_attribute("coordinate_transformation_mode") == "tf_crop_and_resize") return "it crops";
      if (!mode.empty() && mode != "nearest")
        return lower_bilinear(node_, net_, layer_) ? "" : "it is neither nearest nor plain bilinear";
    }
    if (node_.op == "Pad" && (mode.empty() || mode == "constant")) {
      const auto value = has(2) && operand(2).type.count() == 1 ? constant(2).number(0) : 0;
      if (value != 0 || node_.float_attribute("value").value_or(0) != 0) return "it pads with a value other than 0";
    }
    return pick();
  }

  /// The reference shows where each element goes, so no such op is implemented a second time.
  Reason pick() {
    if (element_count(input()) > most_picked) return "its input has 2^24 elements or more";
    const auto places = make_tensor<float>(input(), [](std::span<float> into) {
      for (std::size_t i = 0; i < into.size(); ++i) into[i] = static_cast<float>(i + 1);
    });
    const auto picked = run_node(node_, net_, reference_, [&](EdgeId) { return Value::of(places); });
    for (std::size_t i = 0; i < layer_.outputs.size(); ++i) {
      const auto& edge = net_.edges[layer_.outputs[i]];
      const auto& from = picked[i].tensors.at(0);
      if (!edge.is_quantizable() || from.type != edge.type) return "one of its outputs is empty";
      layer_.picks.push_back(make_tensor<Code>(from.type.shape, [&](std::span<Code> into) {
        std::ranges::transform(elements<float>(from), into.begin(),
                               [](float place) { return static_cast<Code>(place); });
      }));
    }
    return {};
  }

  bool is_read(ValueId id) const {
    const auto& value = net_.model->values[id];
    return value.is_output || !value.consumers.empty();
  }

  Reason elementwise() {
    std::vector<EdgeId> computed;
    for (const auto id : node_.inputs) {
      if (id != no_value && !net_.edges[id].constant && !std::ranges::contains(computed, id)) computed.push_back(id);
    }
    if (layer_.is_pointwise && computed.size() == 1) {
      layer_.kind = Kind::table;
      layer_.inputs = computed;
      return {};
    }
    static const std::map<std::string, BinaryOp> ops{
        {"Add", BinaryOp::add}, {"Sum", BinaryOp::add}, {"Sub", BinaryOp::sub},    {"Mul", BinaryOp::mul},
        {"Max", BinaryOp::max}, {"Min", BinaryOp::min}, {"PRelu", BinaryOp::prelu}};
    const auto found = ops.find(node_.op);
    if (found == ops.end() || node_.slot_count != 2) return "it has no integer form for these operands";
    if (!operand(1).is_quantizable()) return "its data is not a float32 tensor of fixed size";
    if (node_.opset < 7) return "it broadcasts as before opset 7";
    if (node_.op == "Sum") layer_.op = "Add";
    layer_.kind = Kind::binary;
    layer_.binary_op = found->second;
    layer_.inputs = node_.inputs;
    return {};
  }

  const Node& node_;
  const Net& net_;
  Evaluator& reference_;
  Layer layer_;
};

}  // namespace

Layer lower(const Node& node, const Net& net, Evaluator& reference) { return Lowering(node, net, reference).run(); }

Tensor constant_operand(const Node& node, std::size_t slot, const Net& net) {
  const auto id = node.input(slot);
  if (id == no_value || !net.edges[id].constant || net.edges[id].type.dtype == DType::undefined) return {};
  return net.edges[id].constant->value().tensors.at(0).owned();
}

void Affine::apply_to(Layer& layer) const {
  const auto before = layer.weights;
  layer.weights = make_tensor<float>(before.type.shape, [&](std::span<float> into) {
    const auto from = elements<float>(before);
    Channels::of_weights(layer).for_each(into.size(), [&](std::size_t channel, std::size_t i) {
      into[i] = static_cast<float>(from[i] * factors[channel]);
    });
  });
  for (std::size_t i = 0; i < layer.bias.size(); ++i)
    layer.bias[i] = static_cast<float>((layer.bias[i] * factors[i]) + offsets[i]);
  for (std::size_t i = 0; i < layer.given.size(); ++i) layer.given[i].scale *= static_cast<float>(factors[i]);
}

Affine batch_norm_affine(const Node& node, const Net& net) {
  if (node.qualified_op != "BatchNormalization" || node.outputs.size() != 1 || node.slot_count != 5 ||
      node.int_attribute("training_mode", 0) != 0 || net.shape(node.inputs[0]).size() < 2)
    return {};
  const auto channels = size_at(net.shape(node.inputs[0]), 1);
  std::array<Tensor, 4> operands;
  for (std::size_t slot = 1; auto& operand : operands) {
    operand = constant_operand(node, slot++, net);
    if (!is_float(operand.type.dtype) || operand.type.count() != channels) return {};
  }
  const auto& [scale, bias, mean, variance] = operands;
  const auto epsilon = node.float_attribute("epsilon").value_or(1e-5F);
  Affine affine;
  for (std::size_t i = 0; i < channels; ++i) {
    affine.factors.push_back(scale.number(i) / std::sqrt(variance.number(i) + epsilon));
    affine.offsets.push_back(bias.number(i) - (mean.number(i) * affine.factors[i]));
  }
  return affine;
}

}  // namespace opsieve::quant
