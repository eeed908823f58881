#include "commands/quant/net/unquantize.h"

#include <set>

#include "commands/quant/net/ops.h"
#include "onnx/graph/builder.h"
#include "onnx/plan/tracer.h"

namespace opsieve::quant {
namespace {

using Slots = std::vector<std::size_t>;

/// An op of operator form. Each quantized operand takes three slots: its codes, its scale and its zero point.
struct OperatorForm {
  std::string op;
  Slots operands;
  std::size_t output = 0;  // the slot of the output's scale
  std::size_t bias = no_value;
  std::size_t weight_axis = 0;
};

std::optional<OperatorForm> operator_form(const Node& node) {
  if (node.int_attribute("channels_last", 0) != 0) return std::nullopt;
  if (node.op == "QLinearConv") return OperatorForm{"Conv", {0, 3}, 6, 8};
  if (node.op == "QLinearMatMul") return OperatorForm{"MatMul", {0, 3}, 6, no_value, 1};
  if (node.op == "QGemm") return OperatorForm{"Gemm", {0, 3}, 7, 6, node.int_attribute("transB", 0) != 0 ? 0U : 1U};
  const auto op = node.op.starts_with("QLinear") ? node.op.substr(7) : "";
  if (op == "Add" || op == "Mul") return OperatorForm{op, {0, 3}, 6};
  if (op == "Sigmoid" || op == "LeakyRelu" || op == "Softmax" || op.ends_with("AveragePool"))
    return OperatorForm{op, {0}, 3};
  if (op != "Concat") return std::nullopt;
  OperatorForm form{.op = op};
  for (std::size_t slot = 2; slot < node.slot_count; slot += 3) form.operands.push_back(slot);
  return form;
}

Attributes float_attributes(const Node& node) {
  Attributes kept;
  const auto stated = node.attribute_texts();
  for (const char* name : {"kernel_shape", "strides", "dilations", "pads"}) {
    if (auto values = ints_attribute(node, name); !values.empty()) kept[name] = std::move(values);
  }
  for (const char* name : {"group", "axis", "transA", "transB", "ceil_mode", "count_include_pad"}) {
    if (stated.contains(name)) kept[name] = node.int_attribute(name, 0);
  }
  if (const auto alpha = node.float_attribute("alpha")) kept["alpha"] = static_cast<float>(*alpha);
  if (auto padding = node.string_attribute("auto_pad"); !padding.empty()) kept["auto_pad"] = std::move(padding);
  return kept;
}

int default_opset(const Model& model) {
  int opset = 10;
  for (const auto& node : model.nodes) opset = std::max(opset, node.opsets.contains("") ? node.opsets.at("") : 0);
  return opset;
}

/// Calls `visit(index, format)` for each element. False if the formats do not fit the shape.
template <typename Visit>
bool for_each_format(const TensorType& type, const Given& given, const Visit& visit) {
  const auto& shape = type.shape;
  if (!given.is_per_tensor() && (given.axis >= shape.size() || size_at(shape, given.axis) != given.formats.size()))
    return false;
  const auto run = given.is_per_tensor() ? 1 : count_of(shape, given.axis + 1);
  for (std::size_t i = 0, count = type.count(); i < count; ++i) visit(i, given.formats[i / run % given.formats.size()]);
  return true;
}

class Unquantizer {
 public:
  Unquantizer(const ResolvedModel& resolved, Evaluator& reference)
      : model_(*resolved.model), facts_(resolved.facts), tracer_(resolved, reference), builder_(default_opset(model_)) {
    for (const auto& value : model_.values) builder_.reserve_name(value.name);
  }

  Unquantized run() && {
    for (const auto id : model_.inputs) builder_.add_input(names_[id] = value(id).name, value(id).declared);
    for (const auto& node : model_.nodes) {
      if (node.op == "Constant" || fold(node) || quantize(node) || dequantize(node) || move(node) || clip(node) ||
          compute(node))
        continue;
      copy(node, no_value);
    }
    for (const auto id : outputs_in_order(model_)) {
      if (const auto own = name_of(id); own != value(id).name)
        builder_.add_node("Identity", value(id).name, {own}, value(id).name);
      builder_.add_output(value(id).name, value(id).declared);
    }
    return {.model = builder_.finish(), .givens = std::move(givens_)};
  }

 private:
  const GraphValue& value(ValueId id) const { return model_.values[id]; }

  std::optional<Tensor> constant(ValueId id) const {
    if (folded_.contains(id)) return folded_.at(id);
    if (id == no_value) return std::nullopt;
    const auto& weight = value(id).weight;
    return weight && weight->type().tensor() != nullptr ? std::optional(weight->value().tensors.at(0).owned())
                                                        : std::nullopt;
  }

  /// A scale, a zero point or a bound, which an exporter may have spelt with several nodes.
  std::optional<Tensor> setting(ValueId id) {
    if (id == no_value || !facts_[id].constant) return std::nullopt;
    const auto feed = tracer_.feed(id);
    return feed ? std::optional(feed->value().tensors.at(0).owned()) : std::nullopt;
  }

  /// From the scale in `slot` and the zero point after it. No formats unless both are constant, and plain integers.
  Given given_at(const Node& node, std::size_t slot, DType dtype, std::int64_t axis) {
    const auto scales = setting(node.input(slot));
    const auto zeros = setting(node.input(slot + 1));
    if (zeros) dtype = zeros->type.dtype;
    const auto category = info(dtype).category;
    if (!scales || scales->type.dtype != DType::f32 || scales->type.shape.size() > 1 ||
        node.int_attribute("block_size", 0) != 0 ||
        (category != Category::signed_integer && category != Category::unsigned_integer) ||
        (node.input(slot + 1) != no_value && (!zeros || zeros->type.count() == 0)))
      return {};
    Given given{.axis = scales->type.count() > 1 ? static_cast<std::size_t>(axis) : 0};
    for (std::size_t i = 0; i < scales->type.count(); ++i) {
      const auto scale = static_cast<float>(scales->number(i));
      if (!std::isfinite(scale) || scale <= 0) return {};
      given.formats.push_back({.bits = static_cast<int>(info(dtype).bits),
                               .is_signed = category == Category::signed_integer,
                               .scale = scale,
                               .zero = zeros ? static_cast<Code>(zeros->number(i % zeros->type.count())) : 0});
    }
    return given;
  }

  static DType dtype_of(const Given::Format& format) {
    const std::map<int, std::array<DType, 2>> types{{2, {DType::u2, DType::i2}},
                                                    {4, {DType::u4, DType::i4}},
                                                    {8, {DType::u8, DType::i8}},
                                                    {16, {DType::u16, DType::i16}}};
    return types.contains(format.bits) ? types.at(format.bits).at(format.is_signed ? 1 : 0) : DType::i32;
  }

  /// The format of a QuantizeLinear's or a DequantizeLinear's codes.
  Given given_of(const Node& node) {
    const auto data = constant(node.input(0));
    auto axis = node.int_attribute("axis", 1);
    if (axis < 0 && data) axis += std::ssize(data->type.shape);
    const auto wanted = node.int_attribute("output_dtype", 0);
    if (node.op == "QuantizeLinear")
      return given_at(node, 1, wanted != 0 ? static_cast<DType>(wanted) : DType::u8, axis);
    return given_at(node, 1, codes_type(node.input(0)), axis);
  }

  DType codes_type(ValueId id) const {
    if (reals_.contains(id)) return dtype_of(givens_.at(reals_.at(id)).formats[0]);
    const auto data = constant(id);
    return data ? data->type.dtype : value(id).declared.dtype;
  }

  /// The value itself. Codes that only a float tensor stands for so far are made from that.
  std::string name_of(ValueId id) {
    if (id == no_value) return {};
    if (names_.contains(id)) return names_[id];
    if (const auto data = constant(id)) return names_[id] = builder_.add_constant(value(id).name, *data);
    if (reals_.contains(id)) convert("QuantizeLinear", reals_[id], givens_.at(reals_[id]).formats[0], value(id).name);
    return names_[id] = value(id).name;
  }

  void convert(const std::string& op, const std::string& from, const Given::Format& format, const std::string& to) {
    const auto scale = builder_.add_constant(to + "_scale", copy_to_tensor<float>({}, std::array{format.scale}));
    const auto zero = builder_.add_constant(
        to + "_zero_point", Tensor::of_integers({dtype_of(format), {}}, std::array{std::int64_t{format.zero}}));
    builder_.add_node(op, to, {from, scale, zero}, to);
  }

  /// A float tensor that these codes stand for, or nothing.
  std::string real_of(ValueId id, const Given& given) {
    if (given.formats.empty()) return {};
    if (reals_.contains(id) && givens_.at(reals_[id]) == given) return reals_[id];
    std::string name;
    if (const auto codes = constant(id)) {
      std::vector<float> real(codes->type.count());
      const auto store = [&](std::size_t i, const Given::Format& format) {
        real[i] = static_cast<float>(codes->number(i) - format.zero) * format.scale;
      };
      if (!for_each_format(codes->type, given, store)) return {};
      name = builder_.add_constant(value(id).name, copy_to_tensor<float>(codes->type.shape, real));
    } else if (given.is_per_tensor()) {
      convert("DequantizeLinear", name_of(id), given.formats[0], name = builder_.fresh_name(value(id).name));
    }
    if (!name.empty() && given.formats[0].bits <= 16) givens_[name] = given;
    return name;
  }

  /// Exporters share weights through Identity.
  bool fold(const Node& node) {
    const auto data = node.op == "Identity" ? constant(node.input(0)) : std::nullopt;
    if (data) folded_[node.outputs[0]] = *data;
    return data.has_value();
  }

  /// A Clip of codes is one of what they stand for, between whole steps.
  bool clip(const Node& node) {
    if (node.op != "Clip" || !reals_.contains(node.input(0))) return false;
    std::vector inputs{reals_[node.input(0)]};
    const auto given = givens_.at(inputs[0]);
    for (std::size_t slot = 1; slot < node.slot_count; ++slot) {
      const auto bound = setting(node.input(slot));
      if (node.input(slot) != no_value && !bound) return false;
      const auto real =
          bound ? static_cast<float>(bound->number(0) - given.formats[0].zero) * given.formats[0].scale : 0;
      inputs.push_back(bound ? builder_.add_constant(node.name + "_bound", copy_to_tensor<float>({}, std::array{real}))
                             : "");
    }
    const auto name = float_name(node.outputs[0]);
    builder_.add_node("Clip", node.name, inputs, name);
    givens_[reals_[node.outputs[0]] = name] = given;
    return true;
  }

  bool quantize(const Node& node) {
    const auto given = node.op == "QuantizeLinear" ? given_of(node) : Given();
    if (given.formats.empty()) return false;
    if (const auto real = constant(node.input(0))) {
      std::vector<double> codes(real->type.count());
      const auto store = [&](std::size_t i, const Given::Format& format) {
        codes[i] =
            static_cast<double>(std::nearbyint(static_cast<float>(real->number(i)) / format.scale)) + format.zero;
      };
      if (!for_each_format(real->type, given, store)) return false;
      folded_[node.outputs[0]] = Tensor::of_numbers({dtype_of(given.formats[0]), real->type.shape}, codes);
      return true;
    }
    if (!given.is_per_tensor()) return quantize_channels(node, given);
    const auto& input = value(node.input(0));
    const auto rounds_alike = [&](std::size_t reader) {
      return model_.nodes[reader].op == node.op && given_of(model_.nodes[reader]) == given;
    };
    auto name = name_of(node.input(0));
    if (givens_.contains(name) ? givens_[name] != given
                               : input.is_output || !std::ranges::all_of(input.consumers, rounds_alike)) {
      const auto branch = builder_.fresh_name(name + "_rounded");
      builder_.add_node("Identity", node.name, {std::exchange(name, branch)}, branch);
    }
    givens_[reals_[node.outputs[0]] = name] = given;
    return true;
  }

  /// That of the weights of the Conv that reads it, or 0.
  std::size_t rank_as_read(ValueId id) const {
    for (const auto reader : value(id).consumers) {
      const auto& conv = model_.nodes[reader];
      const auto producer = conv.op == "Conv" && conv.slot_count > 1 ? value(conv.input(1)).producer : std::nullopt;
      const auto weights = producer ? constant(model_.nodes[*producer].input(0)) : std::nullopt;
      if (weights) return weights->type.shape.size();
    }
    return 0;
  }

  /// With one zero point, a scale for each channel is a division, a rounding with a scale of 1, and a product.
  bool quantize_channels(const Node& node, const Given& given) {
    const auto& readers = value(node.outputs[0]).consumers;
    const auto has_first_zero = [&](const Given::Format& format) { return format.zero == given.formats[0].zero; };
    if (readers.size() != 1 || given.axis != 1 || !std::ranges::all_of(given.formats, has_first_zero)) return false;
    const auto& reader = model_.nodes[readers[0]];
    const auto rank = rank_as_read(reader.outputs[0]);
    if (reader.op != "DequantizeLinear" || given_of(reader) != given || rank < 3 || value(node.outputs[0]).is_output)
      return false;
    Shape shape(rank - 1, 1);
    shape[0] = std::ssize(given.formats);
    const auto input = name_of(node.input(0));
    const auto scales =
        builder_.add_constant(input + "_scales", make_tensor<float>(shape, [&](std::span<float> out) {
                                std::ranges::transform(given.formats, out.begin(), &Given::Format::scale);
                              }));
    const auto steps = builder_.fresh_name(input + "_steps");
    builder_.add_node("Div", node.name, {input, scales}, steps);
    builder_.add_node("Mul", reader.name, {steps, scales}, names_[reader.outputs[0]] = value(reader.outputs[0]).name);
    givens_[steps] = {.formats = {given.formats[0]}, .is_divided = true};
    givens_[steps].formats[0].scale = 1;
    return true;
  }

  bool dequantize(const Node& node) {
    if (names_.contains(node.outputs[0])) return true;
    const auto name = node.op == "DequantizeLinear" ? real_of(node.input(0), given_of(node)) : "";
    if (!name.empty()) names_[node.outputs[0]] = name;
    return !name.empty();
  }

  /// An op that only picks codes picks what they stand for as well.
  bool move(const Node& node) {
    if (!reals_.contains(node.input(0))) return false;
    if (node.op == "Cast" && node.int_attribute("to", 0) == std::to_underlying(codes_type(node.input(0)))) {
      reals_[node.outputs[0]] = reals_[node.input(0)];
      return true;
    }
    const auto& real = reals_[node.input(0)];
    const auto mode = node.string_attribute("mode");
    const auto padding = setting(node.input(2));
    const bool pads_zeros = (padding ? padding->number(0) : 0) == givens_.at(real).formats[0].zero;
    const bool picks = std::ranges::contains(picking_ops, node.op) && mode != "linear" && mode != "cubic" &&
                       (node.op != "Pad" || pads_zeros);
    const bool pools = node.op == "MaxPool" && node.outputs.size() == 1;
    if (!picks && !pools && !std::ranges::contains(reshaping_ops, node.op)) return false;
    copy(node, node.input(0));
    return true;
  }

  /// The name that the float model is likely to have had for these codes.
  std::string float_name(ValueId id) {
    auto name = value(id).name;
    if (constexpr std::string_view suffix = "_quantized"; name.ends_with(suffix))
      name.resize(name.size() - suffix.size());
    return builder_.fresh_name(name);
  }

  /// With `moved`, that operand and the outputs are floats in place of codes.
  void copy(const Node& node, ValueId moved) {
    std::vector<GraphBuilder::Wire> inputs;
    std::vector<GraphBuilder::Wire> outputs;
    for (const auto id : node.inputs) {
      if (id == no_value || (moved != no_value && node.op == "Pad" && inputs.size() == 2)) {
        inputs.emplace_back();
      } else {
        inputs.push_back(id == moved ? GraphBuilder::Wire{reals_[id]}
                                     : GraphBuilder::Wire{name_of(id), value(id).declared});
      }
    }
    for (const auto id : node.outputs) {
      auto& wire = outputs.emplace_back();
      if (id == no_value) continue;
      wire.name = moved == no_value ? value(id).name : float_name(id);
      if (moved != no_value) givens_[reals_[id] = wire.name] = givens_.at(reals_[moved]);
    }
    builder_.add_copy(node, inputs, outputs);
  }

  bool compute(const Node& node) {
    const auto form = operator_form(node);
    if (!form) return false;
    std::vector<Given> formats;
    std::vector<std::string> inputs;
    for (const auto slot : form->operands) {
      formats.push_back(
          given_at(node, slot + 1, codes_type(node.input(slot)), static_cast<std::int64_t>(form->weight_axis)));
      inputs.push_back(real_of(node.input(slot), formats.back()));
    }
    const auto output = given_at(node, form->output, codes_type(node.input(form->operands.at(0))), 0);
    const bool gives_floats = node.input(form->output) == no_value;
    if (std::ranges::contains(inputs, "") || (!gives_floats && !output.is_per_tensor())) return false;
    if (const auto bias = node.input(form->bias); bias != no_value) {
      Given sums{.formats = formats[1].formats};
      const auto unit = formats[0].formats[0].scale * static_cast<float>(node.float_attribute("alpha").value_or(1));
      for (auto& format : sums.formats) format = {.bits = 32, .is_signed = true, .scale = format.scale * unit};
      if (!constant(bias) || inputs.emplace_back(real_of(bias, sums)).empty()) return false;
    }
    const auto id = node.outputs[0];
    const auto name = gives_floats ? value(id).name : float_name(id);
    builder_.add_node(form->op, node.name, inputs, name, float_attributes(node));
    if (!gives_floats) givens_[reals_[id] = name] = output;
    return true;
  }

  const Model& model_;
  const std::vector<Fact>& facts_;
  Tracer tracer_;
  GraphBuilder builder_;
  Givens givens_;
  std::map<ValueId, std::string> names_;  // of the values that the new model has
  std::map<ValueId, std::string> reals_;  // for codes, the float tensor that stands for them
  std::map<ValueId, Tensor> folded_;
};

}  // namespace

bool is_quantized(const Model& model) {
  return std::ranges::any_of(model.nodes, [](const Node& node) {
    return node.op.contains("uantizeLinear") || node.op.starts_with("QLinear") || node.op == "QGemm";
  });
}

Unquantized unquantize(const ResolvedModel& resolved, Evaluator& reference) {
  return Unquantizer(resolved, reference).run();
}

}  // namespace opsieve::quant
