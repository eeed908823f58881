#include "onnx/graph/model.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "onnx/aten/call.h"
#include "onnx/graph/proto.h"
#include "onnx/graph/tensor_proto.h"

namespace opsieve {
namespace {

template <typename Items>
std::string list_text(const Items& items) {
  constexpr int most = 16;
  return fmt::format("[{}{}]", fmt::join(items.begin(), items.begin() + std::min(most, items.size()), ","),
                     items.size() > most ? ",..." : "");
}

std::string attribute_text(const onnx::AttributeProto& attribute) {
  switch (attribute.type()) {
    case onnx::AttributeProto::INT: return fmt::to_string(attribute.i());
    case onnx::AttributeProto::FLOAT: return fmt::to_string(attribute.f());
    case onnx::AttributeProto::STRING: return shortened(attribute.s(), 80);
    case onnx::AttributeProto::INTS: return list_text(attribute.ints());
    case onnx::AttributeProto::FLOATS: return list_text(attribute.floats());
    case onnx::AttributeProto::STRINGS: return list_text(attribute.strings());
    case onnx::AttributeProto::TENSOR: return decode_tensor(attribute.t()).values_text(8);
    case onnx::AttributeProto::GRAPH:
      return "<" + counted(static_cast<unsigned>(attribute.g().node_size()), "node") + ">";
    default: return "<" + lowercase(onnx::AttributeProto::AttributeType_Name(attribute.type())) + ">";
  }
}

}  // namespace

std::optional<TensorType> DeclaredType::complete() const {
  if (kind != ValueKind::tensor || optional || dtype == DType::undefined || !dims) return std::nullopt;
  TensorType type{.dtype = dtype};
  for (const auto& dim : *dims) type.shape.push_back(dim.size);
  return is_valid_shape(type.shape) ? std::optional(type) : std::nullopt;
}

std::int64_t Node::int_attribute(std::string_view attribute, std::int64_t fallback) const {
  const auto* found = find_attribute(*proto, attribute);
  return found != nullptr ? found->i() : fallback;
}

std::optional<double> Node::float_attribute(std::string_view attribute) const {
  const auto* found = find_attribute(*proto, attribute);
  return found != nullptr ? std::optional<double>(found->f()) : std::nullopt;
}

std::string Node::string_attribute(std::string_view attribute) const {
  const auto* found = find_attribute(*proto, attribute);
  return found != nullptr ? found->s() : "";
}

std::vector<std::string> Node::listed_strings() const {
  std::vector<std::string> strings;
  for (const auto& attribute : proto->attribute()) strings.append_range(attribute.strings());
  std::ranges::sort(strings);
  return strings;
}

std::map<std::string, std::string> Node::attribute_texts() const {
  std::map<std::string, std::string> texts;
  for (const auto& attribute : proto->attribute()) texts[attribute.name()] = attribute_text(attribute);
  if (is_aten()) texts.erase(aten::operands_attribute);
  return texts;
}

}  // namespace opsieve
