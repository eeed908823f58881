#include "onnx/graph/proto.h"

#include <array>

#include "onnx/aten/call.h"
#include "onnx/graph/opset_changes.h"

namespace opsieve {

bool may_be_random(const onnx::NodeProto& node) {
  constexpr auto random_ops = std::to_array<std::string_view>(
      {"Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"});
  if (!node.domain().empty())
    return node.domain() == aten_domain && find_attribute(node, aten::unspecified_attribute) != nullptr;
  return std::ranges::contains(random_ops, node.op_type()) || (node.op_type() == "Dropout" && node.input_size() > 2);
}

DeclaredType declared_type(const onnx::TypeProto& type) {
  DeclaredType declared;
  if (type.has_optional_type()) {
    declared = declared_type(type.optional_type().elem_type());
    declared.optional = true;
  } else if (type.has_sequence_type()) {
    declared = declared_type(type.sequence_type().elem_type());
    if (declared.kind == ValueKind::tensor) declared.kind = ValueKind::sequence;
  } else if (type.has_map_type()) {
    declared.kind = ValueKind::maps;
  } else if (type.has_tensor_type()) {
    const auto& tensor = type.tensor_type();
    declared.dtype = dtype_from_onnx(tensor.elem_type()).value_or(DType::undefined);
    if (!tensor.has_shape()) return declared;
    auto& dims = declared.dims.emplace();
    for (const auto& dim : tensor.shape().dim()) {
      dims.push_back({.size = dim.has_dim_value() ? dim.dim_value() : -1, .name = dim.dim_param()});
    }
  }
  if (declared.kind == ValueKind::maps) declared.map_type = type.SerializeAsString();
  return declared;
}

void declare_value(const std::string& name, const DeclaredType& type, onnx::ValueInfoProto& into) {
  into.set_name(name);
  if (!type.map_type.empty()) std::ignore = into.mutable_type()->ParseFromString(type.map_type);
  if (type.dtype == DType::undefined || type.kind == ValueKind::maps) return;
  auto* proto = into.mutable_type();
  if (type.optional) proto = proto->mutable_optional_type()->mutable_elem_type();
  if (type.kind == ValueKind::sequence) proto = proto->mutable_sequence_type()->mutable_elem_type();
  auto* tensor = proto->mutable_tensor_type();
  tensor->set_elem_type(static_cast<int>(type.dtype));
  if (!type.dims) return;
  auto* shape = tensor->mutable_shape();
  for (const auto& dim : *type.dims) {
    auto* written = shape->add_dim();
    if (dim.size >= 0) written->set_dim_value(dim.size);
  }
}

int ir_version_for(const std::string& domain, int opset) {
  constexpr std::array ml_ir_versions{3, 3, 6, 8, 9, 10};
  if (domain == "ai.onnx.ml") return ml_ir_versions.at(static_cast<std::size_t>(std::clamp(opset, 0, 5)));
  if (!domain.empty()) return 3;
  return 3 + static_cast<int>(std::ranges::count_if(opsets::first_opsets, [=](int first) { return first <= opset; }));
}

void import_opsets(const std::map<std::string, int>& versions, onnx::ModelProto& into) {
  for (const auto& [domain, version] : versions) {
    auto& entry = *into.add_opset_import();
    entry.set_domain(domain);
    entry.set_version(version);
  }
}

}  // namespace opsieve
