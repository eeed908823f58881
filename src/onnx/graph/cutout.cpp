#include "onnx/graph/cutout.h"

#include <fmt/format.h>
#include <onnx/defs/attr_proto_util.h>

#include <array>

#include "onnx/graph/canonical.h"
#include "onnx/graph/inference.h"
#include "onnx/graph/tensor_proto.h"

namespace opsieve {
namespace {

std::string output_name(std::size_t slot) { return fmt::format("y{}", slot); }

std::string operand_name(const Node& node, const Operand& operand) {
  const auto position = operand.positions.at(0);
  return position < node.slot_count ? fmt::format("x{}", position) : capture_name(position - node.slot_count);
}

DeclaredType declaration_of(const Operand& operand) {
  auto declared = operand.declared;
  declared.dims.reset();
  if (operand.type.kind != ValueKind::none) declared.kind = operand.type.kind;
  if (operand.type.tensors.empty()) return declared;
  const auto& first = operand.type.tensors.front();
  declared.dtype = first.dtype;
  std::vector<Dim> dims(first.shape.size());
  for (std::size_t axis = 0; axis < dims.size(); ++axis) dims[axis].size = first.shape[axis];
  for (const auto& item : operand.type.tensors) {
    if (item.shape.size() != dims.size()) return declared;
    for (std::size_t axis = 0; axis < dims.size(); ++axis) {
      if (item.shape[axis] != first.shape[axis]) dims[axis].size = -1;
    }
  }
  declared.dims = std::move(dims);
  return declared;
}

int lowest_ir_version(const Node& node, std::span<const Operand> operands, std::span<const CutOutput> outputs) {
  // From IR 4 on, an initializer need not be an input as well; one that is both is not a constant to a compiler.
  int version = node.has_body || std::ranges::any_of(operands, &Operand::constant) ? 4 : 3;
  for (const auto& [domain, opset] : node.opsets) version = std::max(version, ir_version_for(domain, opset));
  for (const auto* function : node.functions) {
    version =
        std::max({version, 8, function->attribute_proto().empty() ? 0 : 9, function->overload().empty() ? 0 : 10});
  }
  for (const auto& operand : operands) version = std::max(version, info(declaration_of(operand).dtype).ir_version);
  for (const auto& output : outputs) version = std::max(version, info(output.declared.dtype).ir_version);
  return version;
}

/// The node, wired to canonical names, with its opsets and functions.
onnx::ModelProto lone_node(const Node& node, std::span<const Operand> operands) {
  onnx::ModelProto model;
  model.set_producer_name("opsieve");
  import_opsets(node.opsets, model);
  for (const auto* function : node.functions) *model.add_functions() = *function;
  model.mutable_graph()->set_name("case");
  auto& proto = *model.mutable_graph()->add_node() = *node.proto;
  proto.set_name("n0");
  proto.clear_input();
  for (std::size_t slot = 0; slot < node.slot_count; ++slot) proto.add_input();
  for (const auto& operand : operands) {
    for (const auto position : operand.positions) {
      if (position < node.slot_count) proto.set_input(static_cast<int>(position), operand_name(node, operand));
    }
  }
  proto.clear_output();
  for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
    proto.add_output(node.outputs[slot] != no_value ? output_name(slot) : "");
  }
  return model;
}

void add_input(const Node& node, const Operand& operand, onnx::GraphProto& graph) {
  declare_value(operand_name(node, operand), declaration_of(operand), *graph.add_input());
}

void add_seeds(Nodes& nodes) {
  for (auto& node : nodes) {
    for_each_subgraph(node, [](onnx::GraphProto& graph) { add_seeds(*graph.mutable_node()); });
    if (!may_be_random(node) || !node.domain().empty() || find_attribute(node, "seed") != nullptr) continue;
    *node.add_attribute() =
        node.op_type() == "Dropout" ? onnx::MakeAttribute("seed", std::int64_t{1}) : onnx::MakeAttribute("seed", 1.0F);
  }
}

void leave_sizes_open(onnx::ValueInfoProto& input) {
  if (!input.type().tensor_type().has_shape()) return;
  for (auto& dim : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim()) dim.clear_dim_value();
}

/// Inference gives an output one axis for each element of a shape operand, so a very long one would use up the memory.
bool may_be_overlong_shape(const Node& node, const Operand& operand) {
  constexpr std::int64_t longest_shape = 1 << 16;
  constexpr auto shape_takers = std::to_array<std::string_view>(
      {"AffineGrid", "CenterCropPad", "ConstantOfShape", "Expand", "MaxUnpool", "Reshape"});
  const auto* type = operand.type.tensor();
  if (type == nullptr || type->dtype != DType::i64 || type->shape.size() != 1 || type->shape[0] <= longest_shape)
    return false;
  if (node.has_body || !node.functions.empty()) return true;
  return std::ranges::contains(shape_takers, node.qualified_op) &&
         std::ranges::contains(operand.positions, node.slot_count - 1);
}

/// Puts it before the graph's last node.
void add_empty_sequence(const Node& node, const Operand& operand, onnx::GraphProto& graph) {
  auto& maker = *graph.add_node();
  maker.set_op_type("SequenceEmpty");
  maker.add_output(operand_name(node, operand));
  *maker.add_attribute() = onnx::MakeAttribute("dtype", static_cast<std::int64_t>(operand.declared.dtype));
  graph.mutable_node()->SwapElements(graph.node_size() - 2, graph.node_size() - 1);
}

}  // namespace

GraphFormat Cutout::format() const {
  // Every job asks, so this looks for the bytes of the import in place of parsing the graph.
  const auto import_of = [](std::string_view domain) {
    onnx::ModelProto model;
    import_opsets({{std::string(domain), 1}}, model);
    return model.SerializeAsString();
  };
  static const auto aten = import_of(aten_domain);
  static const auto mlir = import_of(mlir_domain);
  return skeleton.contains(aten) ? GraphFormat::aten
                                 : (skeleton.contains(mlir) ? GraphFormat::mlir : GraphFormat::onnx);
}

Cutout cut(const Node& node, std::vector<Operand> operands, std::span<const CutOutput> outputs, Randomness randomness) {
  auto model = lone_node(node, operands);
  if (randomness == Randomness::seeded) {
    add_seeds(*model.mutable_graph()->mutable_node());
    for (auto& function : *model.mutable_functions()) add_seeds(*function.mutable_node());
  }
  model.set_ir_version(lowest_ir_version(node, operands, outputs));
  auto& graph = *model.mutable_graph();
  Cutout cutout{.output_count = outputs.size()};
  for (const auto& operand : operands) {
    cutout.operand_names.push_back(operand_name(node, operand));
    if (operand.is_empty_sequence()) {
      add_empty_sequence(node, operand, graph);
    } else if (!operand.constant) {
      add_input(node, operand, graph);
    }
  }
  // Exporters guard ops such as Squeeze with an If on a size. With the sizes fixed, a runtime's inference would
  // refuse the branch that is not taken.
  if (node.has_body && !infer_outputs(node, operands)) {
    for (auto& input : *graph.mutable_input()) leave_sizes_open(input);
  }
  for (const auto& output : outputs) declare_value(output_name(output.slot), output.declared, *graph.add_output());
  cutout.skeleton = model.SerializeAsString();
  cutout.operands = std::move(operands);
  return cutout;
}

std::expected<std::vector<DeclaredType>, std::string> infer_outputs(const Node& node,
                                                                    std::span<const Operand> operands) {
  std::vector<DeclaredType> types(node.outputs.size());
  if (node.definition == Definition::custom || (node.domain.empty() && node.version > newest_library_opset()))
    return types;
  auto model = lone_node(node, operands);
  model.set_ir_version(onnx::IR_VERSION);
  auto& graph = *model.mutable_graph();
  for (const auto& operand : operands) {
    if (const auto* tensor = operand.value ? operand.value->tensor() : nullptr; tensor && !operand.declared.optional) {
      auto& initializer = *graph.add_initializer();
      initializer.set_name(operand_name(node, operand));
      encode_tensor(*tensor, initializer);
    } else {
      add_input(node, operand, graph);
      if (may_be_overlong_shape(node, operand)) leave_sizes_open(*graph.mutable_input()->rbegin());
    }
  }
  const auto inferred = infer_shapes(model);
  if (!inferred) return std::unexpected(inferred.error());
  for (const auto& info : inferred->value_info()) {
    for (std::size_t slot = 0; slot < types.size(); ++slot) {
      if (info.name() == output_name(slot)) types[slot] = declared_type(info.type());
    }
  }
  return types;
}

std::string encode_constants(std::span<const Constant> constants) {
  onnx::ModelProto model;
  for (const auto& constant : constants) {
    auto& tensor = *model.mutable_graph()->add_initializer();
    tensor.set_name(constant.name);
    if (constant.value) {
      encode_tensor(*constant.value, tensor);
      continue;
    }
    encode_type(constant.type, tensor);
    tensor.set_data_location(onnx::TensorProto::EXTERNAL);
    add_external_entry("location", shared_memory_location, tensor);
    add_external_entry("offset", fmt::to_string(constant.offset), tensor);
    add_external_entry("length", fmt::to_string(constant.type.byte_size()), tensor);
  }
  return model.SerializeAsString();
}

}  // namespace opsieve
