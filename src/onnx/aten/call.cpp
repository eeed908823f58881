#include "onnx/aten/call.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/text.h"

namespace opsieve::aten {
namespace {

constexpr auto torch_types = std::to_array<std::pair<DType, std::string_view>>({{DType::f32, "float32"},
                                                                                {DType::f64, "float64"},
                                                                                {DType::f16, "float16"},
                                                                                {DType::bf16, "bfloat16"},
                                                                                {DType::i64, "int64"},
                                                                                {DType::i32, "int32"},
                                                                                {DType::i16, "int16"},
                                                                                {DType::i8, "int8"},
                                                                                {DType::u8, "uint8"},
                                                                                {DType::boolean, "bool"}});

std::vector<std::string> items_of(std::string literal) {
  std::erase_if(literal, [](char c) { return c == '[' || c == ']'; });
  std::vector<std::string> items;
  for (auto& item : split(literal, ',')) {
    if (!item.empty() && item != "None") items.push_back(item == "True" ? "1" : (item == "False" ? "0" : item));
  }
  return items;
}

}  // namespace

std::string layout_name(std::string operand) {
  std::erase_if(operand, [](char c) { return c == '[' || c == ']'; });
  return operand;
}

std::string with_sizes(std::string_view argument, const std::string& literal,
                       const std::function<std::int64_t(std::int64_t)>& new_size) {
  constexpr auto lists = std::to_array<std::string_view>(
      {"bias_sizes", "end", "groups", "input_sizes", "normalized_shape", "num_weights", "shape", "size", "sizes"});
  if (!std::ranges::contains(lists, argument)) return literal;
  auto items = items_of(literal);
  for (auto& item : items) {
    if (const auto size = parse_number<std::int64_t>(item).value_or(0); size > 1) item = std::to_string(new_size(size));
  }
  const auto text = fmt::to_string(fmt::join(items, ","));
  return literal.starts_with('[') ? "[" + text + "]" : (text.empty() ? literal : text);
}

Call::Call(const program::Op& op) : op_(op), operands_(split(text(operands_attribute), ',')) {
  operands_.resize(op.inputs.size());
  const auto parts = split(op.name, '.');
  if (parts.size() > 1 && parts[0] == "aten") name_ = parts[1];
  if (name_.ends_with('_') && !name_.ends_with("__")) name_.pop_back();
}

std::optional<std::size_t> Call::slot(std::string_view argument) const {
  const auto found = std::ranges::find(operands_, argument);
  return found != operands_.end() ? std::optional<std::size_t>(found - operands_.begin()) : std::nullopt;
}

std::string Call::text(std::string_view argument) const {
  const auto found = op_.attributes.find(argument);
  if (found == op_.attributes.end() || found->second.strings.empty()) return {};
  const auto& literal = found->second.strings[0];
  return literal.size() > 1 && literal.starts_with('\'') ? literal.substr(1, literal.size() - 2) : literal;
}

std::vector<double> Call::numbers(std::string_view argument) const {
  std::vector<double> all;
  for (const auto& item : items_of(text(argument))) {
    char* end = nullptr;
    const double value = std::strtod(item.c_str(), &end);
    if (*end != '\0') return {};
    all.push_back(value);
  }
  return all;
}

Shape Call::integers(std::string_view argument) const {
  Shape all;
  for (const auto& item : items_of(text(argument))) {
    const auto value = parse_number<std::int64_t>(item);
    if (!value) return {};
    all.push_back(*value);
  }
  return all;
}

double Call::number(std::string_view argument, double fallback) const {
  const auto all = numbers(argument);
  return all.empty() ? fallback : all[0];
}

std::int64_t Call::integer(std::string_view argument, std::int64_t fallback) const {
  const auto all = integers(argument);
  return all.empty() ? fallback : all[0];
}

DType Call::dtype(std::string_view argument) const {
  const auto* found = std::ranges::find(torch_types, text(argument), [](const auto& type) { return type.second; });
  return found != torch_types.end() ? found->first : DType::undefined;
}

Shape Call::per_axis(std::string_view argument, std::size_t axes, const Shape& fallback) const {
  auto given = integers(argument);
  if (given.empty()) given = fallback;
  const auto last = given.empty() ? 1 : given.back();
  given.resize(axes, last);
  return given;
}

std::string_view torch_name(DType dtype) {
  const auto* found = std::ranges::find(torch_types, dtype, [](const auto& type) { return type.first; });
  return found != torch_types.end() ? found->second : "";
}

}  // namespace opsieve::aten
