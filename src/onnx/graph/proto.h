// ONNX's protobuf types and small helpers for them. Private to this folder.
#pragma once

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "base/error.h"
#include "onnx/graph/model.h"

namespace opsieve {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// Protobuf takes messages below 2 GB. This leaves room for the graph beside its tensors.
inline constexpr std::size_t largest_inline_bytes = (std::size_t{1} << 31) - (std::size_t{1} << 24);

inline onnx::ModelProto parsed_skeleton(const std::string& skeleton) {
  onnx::ModelProto model;
  if (!model.ParseFromString(skeleton)) throw UserError("a case's graph is damaged", "run `opsieve extract` again");
  return model;
}

inline const onnx::AttributeProto* find_attribute(const onnx::NodeProto& node, std::string_view name) {
  const auto found = std::ranges::find_if(node.attribute(), [&](const auto& item) { return item.name() == name; });
  return found != node.attribute().end() ? &*found : nullptr;
}

/// The default domain has two spellings.
inline std::string normal_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

inline std::string qualified_op(const onnx::NodeProto& node) {
  return node.domain().empty() || node.domain() == aten_domain ? node.op_type() : node.domain() + "::" + node.op_type();
}

template <typename Visit>
void for_each_subgraph(const onnx::NodeProto& node, const Visit& visit) {
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) visit(attribute.g());
    for (const auto& graph : attribute.graphs()) visit(graph);
  }
}

template <typename Visit>
void for_each_subgraph(onnx::NodeProto& node, const Visit& visit) {
  for (auto& attribute : *node.mutable_attribute()) {
    if (attribute.has_g()) visit(*attribute.mutable_g());
    for (auto& graph : *attribute.mutable_graphs()) visit(graph);
  }
}

/// Calls `rename` on the name of each value that the node reads or writes, inside its subgraphs too.
template <typename Rename>
void rename_values(onnx::NodeProto& node, const Rename& rename) {
  for (auto& name : *node.mutable_input()) rename(name);
  for (auto& name : *node.mutable_output()) rename(name);
  for_each_subgraph(node, [&](onnx::GraphProto& graph) {
    for (auto* list : {graph.mutable_input(), graph.mutable_output(), graph.mutable_value_info()}) {
      for (auto& value : *list) rename(*value.mutable_name());
    }
    for (auto& tensor : *graph.mutable_initializer()) rename(*tensor.mutable_name());
    for (auto& inner : *graph.mutable_node()) rename_values(inner, rename);
  });
}

/// A random op, or a Dropout that is given its training flag.
bool may_be_random(const onnx::NodeProto& node);

DeclaredType declared_type(const onnx::TypeProto& type);

/// Leaves `into` without a type if too little is known to state one.
void declare_value(const std::string& name, const DeclaredType& type, onnx::ValueInfoProto& into);

/// The IR version that was current when each opset came out. An opset needs the types of its time.
int ir_version_for(const std::string& domain, int opset);

void import_opsets(const std::map<std::string, int>& versions, onnx::ModelProto& into);

}  // namespace opsieve
