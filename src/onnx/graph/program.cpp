#include "onnx/graph/program.h"

#include <onnx/defs/function.h>
#include <onnx/defs/schema.h>

#include <functional>
#include <ranges>
#include <unordered_map>

#include "onnx/graph/tensor_proto.h"

namespace opsieve::program {
namespace {

Graph read_graph(const onnx::GraphProto& proto);

/// Nodes that are in order stay so. Those in a cycle are left out.
std::vector<Op> sorted_ops(std::vector<Op> ops) {
  std::unordered_map<std::string_view, std::size_t> producers;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    for (const auto& name : ops[i].outputs) producers[name] = i;
  }
  std::vector<std::vector<std::size_t>> consumers(ops.size());
  std::vector<std::size_t> missing(ops.size());
  std::set<std::size_t> ready;
  for (std::size_t i = 0; i < ops.size(); ++i) {
    for (const auto name : reads_of(ops[i])) {
      const auto found = producers.find(name);
      if (name.empty() || found == producers.end() || found->second == i) continue;
      consumers[found->second].push_back(i);
      ++missing[i];
    }
    if (missing[i] == 0) ready.insert(i);
  }
  std::vector<Op> sorted;
  while (!ready.empty()) {
    const auto next = ready.extract(ready.begin()).value();
    sorted.push_back(std::move(ops[next]));
    for (const auto consumer : consumers[next]) {
      if (--missing[consumer] == 0) ready.insert(consumer);
    }
  }
  return sorted;
}

std::vector<Op> read_ops(const Nodes& nodes) {
  std::vector ops(std::from_range, nodes | std::views::transform(read_op));
  return ops.size() > 1 ? sorted_ops(std::move(ops)) : ops;
}

Graph read_graph(const onnx::GraphProto& proto) {
  Graph graph{.ops = read_ops(proto.node())};
  for (const auto& value : proto.input()) graph.inputs.push_back({value.name(), declared_type(value.type())});
  for (const auto& value : proto.output()) graph.outputs.push_back({value.name(), declared_type(value.type())});
  for (const auto& tensor : proto.initializer()) {
    if (tensor.data_location() != onnx::TensorProto::EXTERNAL) graph.constants[tensor.name()] = decode_tensor(tensor);
  }
  return graph;
}

template <typename Imports>
Opsets read_opsets(const Imports& imports) {
  Opsets opsets;
  for (const auto& entry : imports)
    opsets[normal_domain(entry.domain())] = static_cast<int>(std::clamp<std::int64_t>(entry.version(), 0, INT32_MAX));
  return opsets;
}

Function read_function(const onnx::FunctionProto& proto) {
  Function function{.body = {.ops = read_ops(proto.node())}, .opsets = read_opsets(proto.opset_import())};
  for (const auto& name : proto.input()) function.body.inputs.push_back({.name = name});
  for (const auto& name : proto.output()) function.body.outputs.push_back({.name = name});
  for (const auto& attribute : proto.attribute_proto()) function.defaults[attribute.name()] = read_attribute(attribute);
  return function;
}

}  // namespace

Op read_op(const onnx::NodeProto& node) {
  const auto domain = normal_domain(node.domain());
  Op op{.name = domain.empty() ? node.op_type() : qualified_op(node),
        .domain = domain,
        .overload = node.overload(),
        .inputs = {std::from_range, node.input()},
        .outputs = {std::from_range, node.output()}};
  for (const auto& attribute : node.attribute()) op.attributes[attribute.name()] = read_attribute(attribute);
  return op;
}

Attribute read_attribute(const onnx::AttributeProto& proto) {
  Attribute attribute{.integers = {std::from_range, proto.ints()},
                      .floats = {proto.floats().begin(), proto.floats().end()},
                      .strings = {std::from_range, proto.strings()},
                      .refers_to = proto.ref_attr_name()};
  using Kind = onnx::AttributeProto;
  if (proto.has_i() || proto.type() == Kind::INT) attribute.integers = {proto.i()};
  if (proto.has_f() || proto.type() == Kind::FLOAT) attribute.floats = {proto.f()};
  if (proto.has_s() || proto.type() == Kind::STRING) attribute.strings = {proto.s()};
  if (proto.has_g()) attribute.graph = std::make_shared<const Graph>(read_graph(proto.g()));
  if (proto.has_t() && proto.t().data_location() != onnx::TensorProto::EXTERNAL) {
    attribute.tensor = decode_tensor(proto.t());
  } else {
    attribute.proto = std::make_shared<const onnx::AttributeProto>(proto);
  }
  return attribute;
}

std::vector<std::string_view> reads_of(const Op& op) {
  std::vector<std::string_view> names(std::from_range, op.inputs);
  for (const auto& [name, attribute] : op.attributes) {
    if (!attribute.graph) continue;
    for (const auto& inner : attribute.graph->ops) names.append_range(reads_of(inner));
    for (const auto& output : attribute.graph->outputs) names.emplace_back(output.name);
  }
  return names;
}

Program Program::parse(std::span<const std::byte> model) {
  onnx::ModelProto proto;
  if (!proto.ParseFromArray(model.data(), static_cast<int>(model.size()))) throw UserError("the graph is damaged");
  Program program{.graph = read_graph(proto.graph()), .opsets = read_opsets(proto.opset_import())};
  for (const auto& function : proto.functions()) {
    const auto domain = normal_domain(function.domain());
    program.functions[{domain.empty() ? function.name() : domain + "::" + function.name(), function.overload()}] =
        read_function(function);
  }
  return program;
}

std::optional<Function> standard_body(const Op& op, int opset, std::span<const DeclaredType> inputs) {
  const auto type = op.name.substr(op.domain.empty() ? 0 : op.domain.size() + 2);
  const auto* schema = onnx::OpSchemaRegistry::Schema(type, opset, op.domain);
  if (schema == nullptr || is_reworded_since_library(op.name, opset)) return std::nullopt;
  onnx::FunctionProto body;
  if (schema->HasContextDependentFunction()) {
    onnx::NodeProto node;
    node.set_op_type(type);
    node.mutable_input()->Assign(op.inputs.begin(), op.inputs.end());
    node.mutable_output()->Assign(op.outputs.begin(), op.outputs.end());
    for (const auto& [name, attribute] : op.attributes) {
      if (attribute.proto) (*node.add_attribute() = *attribute.proto).set_name(name);
    }
    std::vector<onnx::TypeProto> types;
    for (const auto& input : inputs) {
      onnx::ValueInfoProto value;
      declare_value("", input, value);
      types.push_back(value.type());
    }
    if (!schema->BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(node, types), body))
      return std::nullopt;
  } else if (const auto* fixed = schema->GetFunction()) {
    body = *fixed;
  } else {
    return std::nullopt;
  }
  auto function = read_function(body);
  function.opsets.try_emplace("", schema->since_version());
  for (const auto& [name, attribute] : schema->attributes()) {
    if (attribute.default_value.has_type()) function.defaults[name] = read_attribute(attribute.default_value);
  }
  return function;
}

}  // namespace opsieve::program
