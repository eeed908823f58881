#include "commands/fuzz/edits.h"

#include <ranges>

#include "onnx/aten/call.h"

namespace opsieve::fuzz {
namespace {

/// Whether the operand lists sizes of the op's output.
bool lists_sizes(const program::Op& op, std::size_t slot) {
  constexpr auto shape_takers =
      std::to_array<std::string_view>({"AffineGrid", "CenterCropPad", "Expand", "Reshape", "Slice", "Split"});
  return op.name == "ConstantOfShape" || (slot > 0 && slot < 3 && std::ranges::contains(shape_takers, op.name)) ||
         (op.name == "Resize" && slot == 3);
}

Tensor with_numbers(TensorType type, const std::function<double(std::size_t)>& number) {
  const std::vector numbers(std::from_range, std::views::iota(0UZ, type.count()) | std::views::transform(number));
  return Tensor::of_numbers(std::move(type), numbers);
}

void resize_attributes(program::Op& op, const std::function<std::int64_t(std::int64_t)>& mapped) {
  for (auto& [name, attribute] : op.attributes) {
    if (aten::is_call(op)) attribute = make_attribute(aten::with_sizes(name, attribute.strings.at(0), mapped));
    const bool is_size =
        name == "group" || name == "hidden_size" || (name == "kernel_shape" && op.name.contains("Conv"));
    if (!is_size || attribute.integers.empty() || (name == "group" && attribute.integers[0] == 1)) continue;
    const Shape others(std::from_range, attribute.integers | std::views::transform(mapped));
    attribute = name == "kernel_shape" ? make_attribute(others) : make_attribute(others[0]);
  }
}

}  // namespace

bool is_control(const Leaf& leaf) { return leaf.value && leaf.type.dtype == DType::i64; }

std::set<std::int64_t> sizes_in(const Draft& draft) {
  std::set<std::int64_t> sizes;
  for (const auto& leaf : draft.leaves) {
    if (!leaf.value) sizes.insert_range(leaf.type.shape);
  }
  return sizes;
}

std::set<DType> dtypes_in(const Draft& draft) {
  std::set<DType> dtypes;
  for (const auto& leaf : draft.leaves) {
    if (!is_control(leaf)) dtypes.insert(leaf.type.dtype);
  }
  return dtypes;
}

Tensor integer_list(const Shape& integers) {
  return Tensor::of_integers({DType::i64, {std::ssize(integers)}}, integers);
}

Tensor scalar_of(DType dtype, double value) { return Tensor::of_numbers({.dtype = dtype}, std::array{value}); }

void reshape(Leaf& leaf, Shape shape) {
  const auto count = leaf.type.count();
  leaf.type.shape = std::move(shape);
  if (count == 0) leaf.value.reset();
  if (const auto old = leaf.value)
    leaf.value = with_numbers(leaf.type, [&](std::size_t i) { return old->number(i % count); });
}

void retype(Leaf& leaf, DType dtype) {
  leaf.type.dtype = dtype;
  // The text of a draft cannot hold packed values.
  if (info(dtype).bits < 8) leaf.value.reset();
  if (const auto old = leaf.value) leaf.value = with_numbers(leaf.type, [&](std::size_t i) { return old->number(i); });
}

void resize(Draft& draft, const std::function<std::int64_t(std::int64_t)>& new_size) {
  const auto sizes = sizes_in(draft);
  const auto mapped = [&](std::int64_t size) { return size > 1 || sizes.contains(size) ? new_size(size) : size; };
  std::set<std::string> lists;
  for (auto& op : draft.ops) {
    for (std::size_t slot = 0; slot < op.inputs.size(); ++slot) {
      if (lists_sizes(op, slot)) lists.insert(op.inputs[slot]);
    }
    resize_attributes(op, mapped);
  }
  for (auto& leaf : draft.leaves) {
    if (const auto old = leaf.value; old && is_control(leaf) && lists.contains(leaf.name)) {
      leaf.value = with_numbers(leaf.type, [&](std::size_t i) {
        const double number = old->number(i);
        return number > 1 && number < 1e9 ? static_cast<double>(mapped(static_cast<std::int64_t>(number))) : number;
      });
    } else if (!leaf.value || (!is_control(leaf) && leaf.type.count() > 5)) {
      reshape(leaf, Shape(std::from_range, leaf.type.shape | std::views::transform(mapped)));
    }
  }
}

void resize(Draft& draft, std::int64_t from, std::int64_t to) {
  resize(draft, [=](std::int64_t size) { return size == from ? to : size; });
}

void retype(Draft& draft, DType from, DType to) {
  for (auto& leaf : draft.leaves) {
    if (leaf.type.dtype == from && !is_control(leaf)) retype(leaf, to);
  }
  for (auto& op : draft.ops) {
    if (aten::is_call(op) && aten::Call(op).dtype("dtype") == from && !aten::torch_name(to).empty())
      op.attributes["dtype"] = make_attribute(std::string(aten::torch_name(to)));
    const auto found = op.attributes.find("to");
    if (found != op.attributes.end() && found->second.integers == Shape{std::to_underlying(from)})
      found->second = make_attribute(std::int64_t{std::to_underlying(to)});
  }
}

void leave_out(Draft& draft, std::size_t op, std::size_t slot) {
  auto& inputs = draft.ops[op].inputs;
  inputs[slot].clear();
  if (slot >= summary_of(draft.ops[op].name, draft.opset).optional_inputs.size()) std::erase(inputs, "");
  while (!inputs.empty() && inputs.back().empty()) inputs.pop_back();
}

Chain& Chain::then(std::string op, std::initializer_list<Tensor> constants, Attributes attributes) {
  program::Op made{.name = std::move(op), .inputs = {end_}};
  for (const auto& constant : constants) made.inputs.push_back(draft_.add_constant(constant));
  for (const auto& [name, value] : attributes) made.attributes[name] = make_attribute(value);
  made.outputs = {end_ = draft_.fresh_name()};
  draft_.ops.insert(draft_.ops.begin() + static_cast<std::ptrdiff_t>(place_++), std::move(made));
  return *this;
}

void insert_before(Draft& draft, std::size_t op, std::size_t slot, const Extension& extend) {
  const auto from_end = draft.ops.size() - op;
  const auto value = draft.ops[op].inputs[slot];
  // Exporters write such ops as soon as the value is there, and some passes depend on the order.
  auto place = op;
  while (place > 0 && !std::ranges::contains(draft.ops[place - 1].outputs, value)) --place;
  Chain chain{draft, place, value};
  extend(chain);
  draft.ops[draft.ops.size() - from_end].inputs[slot] = chain.end();
}

void insert_after(Draft& draft, std::size_t op, const Extension& extend) {
  const auto later = draft.ops.size() - op - 1;
  const auto name = draft.ops[op].outputs[0];
  const auto start = draft.fresh_name();
  draft.ops[op].outputs[0] = start;
  // Until the chain ends, nothing else may be given the name.
  draft.leaves.push_back({.name = name});
  Chain chain{draft, op + 1, start};
  extend(chain);
  std::erase_if(draft.leaves, [&](const Leaf& leaf) { return leaf.name == name; });
  draft.ops[draft.ops.size() - later - 1].outputs[0] = name;
}

std::vector<std::string> family_of(const std::string& op) {
  constexpr auto families = std::to_array<std::string_view>({
      "Add Mul Sub Max Min Div Pow PRelu Sum Mean",
      "Equal Less Greater LessOrEqual GreaterOrEqual",
      "And Or Xor",
      "BitwiseAnd BitwiseOr BitwiseXor",
      "Neg Relu Abs Sigmoid Tanh Exp Erf Sqrt Reciprocal LeakyRelu HardSigmoid HardSwish Elu Softplus Floor Sign",
      "Sin Cos Tan Sinh Cosh Atan Asinh Asin Acos Atanh Acosh",
      "ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare ReduceLogSum "
      "ReduceLogSumExp",
      "MaxPool AveragePool LpPool",
      "GlobalAveragePool GlobalMaxPool GlobalLpPool",
      "Softmax LogSoftmax Hardmax",
      "ArgMax ArgMin",
      "HannWindow HammingWindow BlackmanWindow",
  });
  for (const auto family : families) {
    if (auto members = split(family, ' '); std::ranges::contains(members, op)) return members;
  }
  return {};
}

void replace_op(Draft& draft, std::size_t op, const std::string& name) {
  auto& own = draft.ops[op];
  own.name = name;
  const auto summary = summary_of(name, draft.opset);
  std::erase_if(own.attributes, [&](const auto& attribute) {
    return !std::ranges::contains(summary.attributes, attribute.first, &OpSummary::Attribute::name);
  });
}

}  // namespace opsieve::fuzz
