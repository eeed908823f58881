#include "onnx/graph/join.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <ranges>
#include <set>

#include "onnx/aten/call.h"
#include "onnx/graph/proto.h"

namespace opsieve {
namespace {

void merge_definitions(const onnx::ModelProto& from, onnx::ModelProto& into) {
  into.set_ir_version(std::max(into.ir_version(), from.ir_version()));
  for (const auto& opset : from.opset_import()) {
    auto& imports = *into.mutable_opset_import();
    const auto known = std::ranges::find(imports, opset.domain(), &onnx::OperatorSetIdProto::domain);
    // A member means the same at any opset from its own up to its model's.
    auto& own = known != imports.end() ? *known : *imports.Add() = opset;
    own.set_version(std::max(own.version(), opset.version()));
  }
  const auto id_of = [](const onnx::FunctionProto& function) {
    return std::tie(function.domain(), function.name(), function.overload());
  };
  for (const auto& function : from.functions()) {
    if (!std::ranges::contains(into.functions(), id_of(function), id_of)) *into.add_functions() = function;
  }
}

void declare_sizes(onnx::ValueInfoProto& info, const TensorType* type) {
  if (!info.type().tensor_type().has_shape()) return;
  auto& shape = *info.mutable_type()->mutable_tensor_type()->mutable_shape();
  for (auto& dim : *shape.mutable_dim()) dim.Clear();
  if (type == nullptr) return;
  shape.Clear();
  for (const auto size : type->shape) shape.add_dim()->set_dim_value(size);
}

void keep_shared_sizes(std::span<const onnx::ModelProto> models, onnx::GraphProto& graph) {
  for (int i = 0; i < graph.output_size(); ++i) {
    if (!graph.output(i).type().tensor_type().has_shape()) continue;
    auto& dims = *graph.mutable_output(i)->mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
    for (const auto& model : models) {
      const auto& other = model.graph().output(i).type().tensor_type().shape();
      for (int axis = 0; axis < dims.size(); ++axis) {
        if (axis >= other.dim_size() || other.dim(axis).dim_value() != dims[axis].dim_value()) dims[axis].Clear();
      }
    }
  }
}

std::string attribute_summary(const onnx::AttributeProto& attribute) {
  switch (attribute.type()) {
    case onnx::AttributeProto::INT: return fmt::to_string(attribute.i());
    case onnx::AttributeProto::FLOAT: return fmt::to_string(attribute.f());
    case onnx::AttributeProto::STRING: return attribute.s();
    case onnx::AttributeProto::INTS: return fmt::format("[{}]", fmt::join(attribute.ints(), ","));
    case onnx::AttributeProto::FLOATS: return fmt::format("[{}]", fmt::join(attribute.floats(), ","));
    default: return "...";
  }
}

/// A value that has no new name is private to its member.
void add_member(Nodes& nodes, const std::string& name, const std::map<std::string, std::string>& renamed,
                onnx::GraphProto& graph) {
  const auto rename = [&](std::string& value) {
    if (const auto found = renamed.find(value); !value.empty())
      value = found != renamed.end() ? found->second : fmt::format("{}/private/{}", name, value);
  };
  for (auto& node : nodes) {
    rename_values(node, rename);
    if (!node.name().empty()) node.set_name(name);
    *graph.add_node() = std::move(node);
  }
}

}  // namespace

Joined join(std::span<const Member> members, std::span<const std::string> outputs, bool open_outputs) {
  onnx::ModelProto model;
  model.set_producer_name("opsieve");
  auto& graph = *model.mutable_graph();
  graph.set_name("case");
  Joined joined{.cutout = {.output_count = outputs.size()}};
  std::set<std::string> defined;
  std::map<std::string, onnx::ValueInfoProto> produced;
  for (std::size_t m = 0; m < members.size(); ++m) {
    const auto& [cutout, name, operand_names, output_names] = members[m];
    auto part = parsed_skeleton(cutout->skeleton);
    merge_definitions(part, model);
    std::map<std::string, std::string> renamed;
    std::map<std::string_view, const onnx::ValueInfoProto*> inputs;
    for (const auto& input : part.graph().input()) inputs[input.name()] = &input;
    for (std::size_t i = 0; i < operand_names.size(); ++i) {
      const auto& operand = cutout->operands[i];
      // The member makes an empty sequence itself.
      if (operand.is_empty_sequence()) continue;
      renamed[cutout->operand_names[i]] = operand_names[i];
      if (!defined.insert(operand_names[i]).second) continue;
      joined.cutout.operands.push_back(operand);
      joined.cutout.operand_names.push_back(operand_names[i]);
      joined.origins.emplace_back(m, i);
      if (const auto input = inputs.find(cutout->operand_names[i]); input != inputs.end())
        (*graph.add_input() = *input->second).set_name(operand_names[i]);
    }
    for (std::size_t i = 0; const auto& output : part.graph().output()) {
      renamed[output.name()] = output_names.at(i);
      defined.insert(output_names[i]);
      (produced[output_names[i]] = output).set_name(output_names[i]);
      ++i;
    }
    add_member(*part.mutable_graph()->mutable_node(), name, renamed, graph);
  }
  for (const auto& name : outputs) {
    auto& output = *graph.add_output() = produced.at(name);
    if (open_outputs) declare_sizes(output, nullptr);
  }
  joined.cutout.skeleton = model.SerializeAsString();
  return joined;
}

void redeclare(Cutout& cutout, std::span<const ValueType> outputs, std::int64_t old_size, std::int64_t new_size) {
  auto model = parsed_skeleton(cutout.skeleton);
  auto& graph = *model.mutable_graph();
  for (auto& input : *graph.mutable_input()) {
    const auto place = std::ranges::find(cutout.operand_names, input.name()) - cutout.operand_names.begin();
    declare_sizes(input, cutout.operands.at(static_cast<std::size_t>(place)).type.tensor());
  }
  for (std::size_t i = 0; auto& output : *graph.mutable_output())
    declare_sizes(output, outputs.empty() ? nullptr : outputs[i++].tensor());
  for (auto& node : *graph.mutable_node()) {
    for (auto& attribute : *node.mutable_attribute()) {
      if (attribute.name() == "group" && attribute.i() == old_size) attribute.set_i(new_size);
      if (node.domain() != aten_domain) continue;
      const auto mapped = [&](std::int64_t size) { return size == old_size ? new_size : size; };
      attribute.set_s(aten::with_sizes(attribute.name(), attribute.s(), mapped));
    }
  }
  cutout.skeleton = model.SerializeAsString();
}

Cutout with_free_sizes(std::span<const Cutout* const> cutouts) {
  auto merged = *cutouts[0];
  std::vector models(std::from_range,
                     cutouts | std::views::transform([](const Cutout* own) { return parsed_skeleton(own->skeleton); }));
  auto model = models[0];
  auto& graph = *model.mutable_graph();
  graph.clear_input();
  // Axes that have the same size in each cut-out get the same name.
  std::map<Shape, std::string> names;
  for (std::size_t i = 0; i < merged.operands.size(); ++i) {
    auto& operand = merged.operands[i];
    const auto is_same = [&](const Cutout* own) {
      const auto& other = own->operands[i];
      return other.type == operand.type && other.constant == operand.constant &&
             other.value.has_value() == operand.value.has_value() &&
             (!other.value || std::ranges::equal(other.value->tensors.at(0).bytes, operand.value->tensors.at(0).bytes));
    };
    const auto* type = operand.type.tensor();
    if (type == nullptr) {
      const auto& inputs = models[0].graph().input();
      const auto given = std::ranges::find(inputs, merged.operand_names[i], &onnx::ValueInfoProto::name);
      if (given != inputs.end()) *graph.add_input() = *given;
      continue;
    }
    const bool varies = !std::ranges::all_of(cutouts, is_same);
    if (operand.constant && !varies) continue;
    DeclaredType declared{.optional = operand.declared.optional, .dtype = type->dtype, .dims = std::vector<Dim>()};
    for (std::size_t axis = 0; axis < type->shape.size(); ++axis) {
      const Shape sizes(std::from_range, cutouts | std::views::transform([&](const Cutout* own) {
                                           return own->operands[i].type.tensors.at(0).shape.at(axis);
                                         }));
      const bool is_fixed = std::ranges::count(sizes, sizes[0]) == std::ssize(sizes);
      declared.dims->push_back(
          is_fixed ? Dim{.size = sizes[0]}
                   : Dim{.name = names.try_emplace(sizes, fmt::format("d{}", names.size())).first->second});
    }
    auto& input = *graph.add_input();
    declare_value(merged.operand_names[i], declared, input);
    for (std::size_t axis = 0; const auto& dim : *declared.dims) {
      if (!dim.name.empty() && !declared.optional)
        input.mutable_type()
            ->mutable_tensor_type()
            ->mutable_shape()
            ->mutable_dim(static_cast<int>(axis))
            ->set_dim_param(dim.name);
      ++axis;
    }
    operand.declared = declared;
    operand.constant = false;
    if (varies) operand.value.reset();
  }
  keep_shared_sizes(models, graph);
  merged.skeleton = model.SerializeAsString();
  return merged;
}

void forget_dim_names(Cutout& cutout) {
  auto model = parsed_skeleton(cutout.skeleton);
  for (auto& input : *model.mutable_graph()->mutable_input()) {
    if (!input.type().tensor_type().has_shape()) continue;
    for (auto& dim : *input.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim())
      dim.clear_dim_param();
  }
  cutout.skeleton = model.SerializeAsString();
}

void name_nodes(Cutout& cutout, std::span<const std::string> names) {
  auto model = parsed_skeleton(cutout.skeleton);
  // A node without a name only makes an operand.
  for (std::size_t i = 0; auto& node : *model.mutable_graph()->mutable_node()) {
    if (!node.name().empty() && i < names.size()) node.set_name(names[i++]);
  }
  cutout.skeleton = model.SerializeAsString();
}

void order_nodes(Cutout& cutout, std::span<const std::size_t> ranks) {
  auto model = parsed_skeleton(cutout.skeleton);
  auto& nodes = *model.mutable_graph()->mutable_node();
  std::multimap<std::size_t, onnx::NodeProto> ranked;
  // A node without a name stays in front of the one that it makes an operand for.
  for (std::size_t i = 0; auto& node : nodes) {
    const auto rank = ranks[std::min(i, ranks.size() - 1)];
    i += node.name().empty() ? 0U : 1U;
    ranked.emplace(rank, std::move(node));
  }
  nodes.Clear();
  for (auto& [rank, node] : ranked) nodes.Add(std::move(node));
  cutout.skeleton = model.SerializeAsString();
}

Cutout with_all_exposed(Cutout cutout) {
  auto model = parsed_skeleton(cutout.skeleton);
  auto& graph = *model.mutable_graph();
  for (const auto& node : graph.node()) {
    for (const auto& name : node.output()) {
      if (!name.empty() && !std::ranges::contains(graph.output(), name, &onnx::ValueInfoProto::name))
        graph.add_output()->set_name(name);
    }
  }
  cutout.output_count = static_cast<std::size_t>(graph.output_size());
  cutout.skeleton = model.SerializeAsString();
  return cutout;
}

std::vector<std::string> node_lines(const Cutout& cutout) {
  std::vector<std::string> lines;
  const auto model = parsed_skeleton(cutout.skeleton);
  for (const auto& node : model.graph().node()) {
    auto& line = lines.emplace_back(fmt::format("{}: {} = {}({})", node.name(), fmt::join(node.output(), ", "),
                                                qualified_op(node), fmt::join(node.input(), ", ")));
    for (const auto& attribute : node.attribute())
      line += fmt::format(" {}={}", attribute.name(), attribute_summary(attribute).substr(0, 80));
  }
  return lines;
}

}  // namespace opsieve
