#include "oracle/aten/formula.h"

#include <unordered_map>

#include "base/text.h"

namespace opsieve::oracle {
namespace {

std::unordered_map<std::string, Formula>& formulas_by_name() {
  static std::unordered_map<std::string, Formula> all;
  return all;
}

program::Attribute attribute_of(const Setting& setting) {
  if (const auto* integer = std::get_if<Index>(&setting)) return {.integers = {*integer}};
  if (const auto* number = std::get_if<double>(&setting)) return {.floats = {*number}};
  if (const auto* text = std::get_if<std::string>(&setting)) return {.strings = {*text}};
  return {.integers = std::get<Shape>(setting)};
}

/// Truth values come below integers, and those below floats.
int category_of(DType dtype) { return is_float(dtype) ? 2 : (dtype == DType::boolean ? 0 : 1); }

bool is_exact(const Datum* datum) {
  for (Index i = 0; i < datum->items.at(0).count(); ++i) {
    if (datum->items[0].real(i).error > 0) return false;
  }
  return true;
}

}  // namespace

std::vector<Datum> Step::run(std::size_t outputs, bool is_last) const {
  program::Op own{.name = op, .outputs = std::vector<std::string>(outputs, "y")};
  for (const auto& [name, setting] : settings) own.attributes[name] = attribute_of(setting);
  std::vector<Datum> data;
  data.reserve(inputs.size());
  Node node{.op = own,
            .opset = aten::kin_opset,
            .terms = call.terms,
            .budget = call.budget,
            .is_last = is_last,
            .outputs = std::vector<Datum>(outputs)};
  for (const auto& input : inputs) node.inputs.push_back(input ? &data.emplace_back(Datum::of(*input)) : nullptr);
  (*Kernels::find(op))(node);
  return std::move(node.outputs);
}

Step::operator Array() const { return run(1, false)[0].items.at(0); }

Array AtenCall::operator[](std::string_view argument) const {
  const auto place = slot(argument);
  if (!place) throw Declined("its formula needs a tensor there");
  const auto& x = node.input(*place);
  const auto strides = integers(aten::layout_name(std::string(argument)).append(aten::strides_suffix));
  Shape axes;
  for (Index axis = 0; axis < x.rank() && std::ssize(strides) == x.rank(); ++axis) {
    if (strides[at(axis)] == 0 && x.size(axis) > 1) axes.push_back(axis);
  }
  if (axes.empty()) return x;
  const auto first = step("Slice", {x, list(Shape(axes.size(), 0)), list(Shape(axes.size(), 1)), list(axes)});
  return step("Expand", {first, list(x.shape())});
}

std::optional<Array> AtenCall::if_given(std::string_view argument) const {
  return slot(argument) ? std::optional((*this)[argument]) : std::nullopt;
}

Array AtenCall::as(DType dtype, std::string_view argument) const {
  if (slot(argument)) return cast((*this)[argument], dtype);
  if (const auto whole = integers(argument); whole.size() == 1 && !is_float(dtype))
    return {Tensor::of_integers({.dtype = dtype}, whole), node.terms};
  const auto values = numbers(argument);
  if (values.size() != 1) throw Declined("its formula needs a number there");
  return scalar(dtype, values[0]);
}

DType AtenCall::promoted(std::initializer_list<std::string_view> arguments) const {
  std::tuple<int, int, std::size_t, DType> strongest{-1, 0, 0, DType::undefined};
  for (const auto argument : arguments) {
    if (!has(argument)) continue;
    const auto place = slot(argument);
    const bool is_flag = text(argument) == "True" || text(argument) == "False";
    const auto literal = is_flag ? DType::boolean : (integers(argument).empty() ? DType::f32 : DType::i64);
    const auto type = place ? node.input(*place).dtype() : literal;
    const int standing = place ? (node.input(*place).rank() > 0 ? 2 : 1) : 0;
    strongest = std::max(strongest, {category_of(type), standing, info(type).bits, type});
  }
  return std::get<DType>(strongest);
}

Array AtenCall::scalar(DType dtype, double value) const {
  const auto rounded = Array(Tensor::of_numbers({.dtype = dtype}, std::array{value}), node.terms).real(0);
  Output y{{.dtype = dtype}, node.terms, false};
  const bool fits = rounded.value == value || !is_float(dtype);
  y.set(0, {value, rounded.error + (fits ? 0 : (2 * y.rounding().unit * std::abs(value)) + y.rounding().smallest)});
  return std::move(y).finish();
}

Array AtenCall::list(const Shape& values) const {
  return {Tensor::of_integers({DType::i64, {std::ssize(values)}}, values), node.terms};
}

Array AtenCall::cast(const Array& x, DType dtype) const {
  if (x.dtype() == dtype || dtype == DType::undefined) return x;
  return step("Cast", {x}, {{"to", Index{std::to_underlying(dtype)}}});
}

Step AtenCall::kin(Settings settings) const {
  const auto own = aten::kin_of(node.op).value_or(aten::Kin{});
  auto made = step(own.op.name, {}, std::move(settings));
  for (const auto& argument : own.arguments) made.inputs.push_back(if_given(argument));
  return made;
}

Formulas::Formulas(std::initializer_list<std::pair<std::string_view, Formula>> formulas) {
  for (const auto& [names, formula] : formulas) {
    for (const auto& name : split(names, ' ')) formulas_by_name()[name] = formula;
  }
}

void run_aten(Node& node) {
  const AtenCall call{node};
  const auto is_number = [](const std::string& operand) { return operand.starts_with('#'); };
  if (!node.terms.tracks_errors || node.find(aten::unspecified_attribute) != nullptr ||
      std::ranges::any_of(call.operands(), is_number))
    throw Declined("it has no bounds");
  if (const auto found = formulas_by_name().find(call.name()); found != formulas_by_name().end()) {
    const auto last = found->second(call);
    // A formula may have given its later outputs itself.
    const bool has_others = node.outputs.size() > 1 && node.outputs[1].kind != ValueKind::none;
    auto outputs = last.run(has_others || last.op != "LayerNormalization" ? 1 : node.outputs.size(), node.is_last);
    std::ranges::move(outputs, node.outputs.begin());
  } else if (aten::only_moves(node.op) && !node.terms.precision.has_32_bit_integers &&
             std::ranges::all_of(node.inputs, is_exact)) {
    std::ranges::fill(node.outputs, Datum{.kind = ValueKind::sequence});
  } else {
    throw Declined("the oracle has no formula for this op");
  }
}

}  // namespace opsieve::oracle
