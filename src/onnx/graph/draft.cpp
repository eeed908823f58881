#include "onnx/graph/draft.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <onnx/defs/attr_proto_util.h>
#include <onnx/defs/parser.h>
#include <onnx/defs/printer.h>
#include <onnx/defs/schema.h>

#include <ranges>
#include <set>

#include "base/text.h"
#include "onnx/aten/call.h"
#include "onnx/graph/builder.h"
#include "onnx/graph/inference.h"
#include "onnx/graph/tensor_proto.h"
#include "tensor/elements.h"

namespace opsieve {
namespace {

void write_draft_op(const program::Op& op, onnx::NodeProto& node) {
  node.set_op_type(op.name);
  if (aten::is_call(op)) node.set_domain(op.domain);
  node.mutable_input()->Assign(op.inputs.begin(), op.inputs.end());
  node.mutable_output()->Assign(op.outputs.begin(), op.outputs.end());
  for (const auto& [name, attribute] : op.attributes) {
    auto& written = *node.add_attribute();
    if (attribute.proto) written = *attribute.proto;
    if (attribute.tensor) {
      written.set_type(onnx::AttributeProto::TENSOR);
      encode_tensor(*attribute.tensor, *written.mutable_t());
    }
    written.set_name(name);
  }
}

void declare_leaf(const Leaf& leaf, onnx::ValueInfoProto& into) {
  declare_value(leaf.name, declared_as(leaf.type), into);
  if (!leaf.symbolic) return;
  for (auto& dim : *into.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim())
    dim.set_dim_param(fmt::format("n{}", dim.dim_value()));
}

/// Without inputs, constants and outputs.
onnx::ModelProto model_with_ops(const Draft& draft) {
  onnx::ModelProto model;
  model.set_producer_name("opsieve");
  import_opsets({{draft.domain, draft.opset}}, model);
  // From IR 4 on, an initializer need not be an input as well.
  int version = std::max(4, ir_version_for(draft.domain, draft.opset));
  for (const auto& leaf : draft.leaves) version = std::max(version, info(leaf.type.dtype).ir_version);
  model.set_ir_version(version);
  auto& graph = *model.mutable_graph();
  graph.set_name("case");
  for (const auto& op : draft.ops) {
    write_draft_op(op, *graph.add_node());
    graph.mutable_node()->rbegin()->set_name(fmt::format("n{}", graph.node_size() - 1));
  }
  return model;
}

Leaf leaf_from(const onnx::ValueInfoProto& value, bool constant) {
  const auto declared = declared_type(value.type());
  if (declared.kind != ValueKind::tensor || declared.dtype == DType::undefined || !declared.dims)
    throw UserError(fmt::format("'{}' has no tensor type", value.name()));
  Leaf leaf{.name = value.name(), .type = {.dtype = declared.dtype}, .constant = constant};
  for (const auto& [size, name] : *declared.dims) {
    leaf.symbolic = leaf.symbolic || !name.empty();
    leaf.type.shape.push_back(name.empty() ? size : parse_number<std::int64_t>(name.substr(1)).value_or(-1));
  }
  if (!is_valid_shape(leaf.type.shape)) throw UserError(fmt::format("'{}' has no valid shape", value.name()));
  return leaf;
}

/// ONNX's syntax gives a float of under 32 bits by its bits.
std::string literal_of(const Tensor& tensor, std::size_t i) {
  const auto dtype = tensor.type.dtype;
  if (dtype == DType::f32) return fmt::to_string(static_cast<float>(tensor.number(i)));
  if (dtype == DType::f64) return fmt::to_string(tensor.number(i));
  return is_float(dtype) || is_unsigned(dtype) ? fmt::to_string(load_bits(dtype, tensor.bytes, i))
                                               : fmt::to_string(load_integer(dtype, tensor.bytes, i));
}

std::string leaf_text(const Leaf& leaf) {
  auto text = onnx::PrimitiveTypeNameMap::ToString(std::to_underlying(leaf.type.dtype));
  const auto size_text = [&](std::int64_t size) { return fmt::format("{}{}", leaf.symbolic ? "n" : "", size); };
  if (!leaf.type.shape.empty())
    text += fmt::format("[{}]", fmt::join(leaf.type.shape | std::views::transform(size_text), ","));
  text += " " + leaf.name;
  if (!leaf.value) return text;
  const auto literal = [&tensor = *leaf.value](std::size_t i) { return literal_of(tensor, i); };
  return fmt::format("{} = {{{}}}", text,
                     fmt::join(std::views::iota(0UZ, leaf.type.count()) | std::views::transform(literal), ","));
}

/// ONNX's printer cuts a float's digits, and leaves a whole one without the point that its parser needs.
std::string attribute_text(const onnx::AttributeProto& attribute) {
  using Kind = onnx::AttributeProto;
  const auto& name = attribute.name();
  if (attribute.type() == Kind::INT) return fmt::format("{}={}", name, attribute.i());
  if (attribute.type() == Kind::FLOAT) return fmt::format("{}={:#}", name, attribute.f());
  if (attribute.type() == Kind::STRING) return fmt::format(R"({}="{}")", name, attribute.s());
  if (attribute.ints_size() > 0) return fmt::format("{}=[{}]", name, fmt::join(attribute.ints(), ","));
  if (attribute.floats_size() > 0) return fmt::format("{}=[{:#}]", name, fmt::join(attribute.floats(), ","));
  auto printed = onnx::ProtoToString(attribute);
  std::ranges::replace(printed, '\n', ' ');
  auto words = split(printed, ' ');
  std::erase(words, "");
  return fmt::to_string(fmt::join(words, " "));
}

std::string op_text(const program::Op& op) {
  onnx::NodeProto node;
  write_draft_op(op, node);
  const auto listed = [](std::vector<std::string> names) {
    std::ranges::replace(names, "", R"("")");
    return fmt::to_string(fmt::join(names, ", "));
  };
  const auto attributes =
      fmt::format("<{}>", fmt::join(node.attribute() | std::views::transform(attribute_text), ", "));
  return fmt::format("{} = {}{}({})", listed(op.outputs), op.name, op.attributes.empty() ? "" : attributes,
                     listed(op.inputs));
}

Draft draft_with_ops(program::Program& program) {
  const std::string domain{program.opsets.contains(std::string(aten_domain)) ? aten_domain : ""};
  return {.opset = program.opsets[domain], .domain = domain, .ops = std::move(program.graph.ops)};
}

}  // namespace

Draft Draft::parse(const std::string& text) {
  onnx::ModelProto model;
  if (const auto status = onnx::OnnxParser::Parse(model, text.c_str()); !status.IsOK())
    throw UserError(status.ErrorMessage());
  // The parser takes all of "aten.add.Tensor" but its last word for a domain.
  const bool is_aten = std::ranges::contains(model.opset_import(), aten_domain, &onnx::OperatorSetIdProto::domain);
  for (auto& node : *model.mutable_graph()->mutable_node() | std::views::take(is_aten ? INT32_MAX : 0)) {
    node.set_op_type(node.domain() + "." + node.op_type());
    node.set_domain(std::string(aten_domain));
  }
  const auto bytes = model.SerializeAsString();
  auto program = program::Program::parse(std::as_bytes(std::span(bytes)));
  auto draft = draft_with_ops(program);
  for (const auto& value : model.graph().input()) draft.leaves.push_back(leaf_from(value, false));
  for (const auto& value : model.graph().value_info()) draft.leaves.push_back(leaf_from(value, true));
  for (const auto& [name, tensor] : program.graph.constants) {
    if (draft.leaf(name) == nullptr) draft.leaves.push_back({.name = name, .type = tensor.type, .constant = true});
    draft.leaf(name)->value = tensor.owned();
  }
  for (const auto& output : program.graph.outputs) draft.outputs.push_back(output.name);
  return draft;
}

std::optional<Draft> Draft::of(const Cutout& cutout) {
  auto program = program::Program::parse(std::as_bytes(std::span(cutout.skeleton)));
  auto draft = draft_with_ops(program);
  const auto is_plain = [&](const program::Op& op) {
    return op.domain == draft.domain && !op.attributes.contains(aten::unspecified_attribute) &&
           std::ranges::none_of(op.attributes | std::views::values,
                                [](const auto& attribute) { return attribute.graph != nullptr; });
  };
  if (!program.functions.empty() || !std::ranges::all_of(draft.ops, is_plain)) return std::nullopt;
  for (const auto& [operand, name] : std::views::zip(cutout.operands, cutout.operand_names)) {
    const auto* type = operand.type.tensor();
    if (type == nullptr || type->dtype == DType::string) return std::nullopt;
    auto& leaf = draft.leaves.emplace_back(Leaf{.name = name, .type = *type, .constant = operand.constant});
    if (operand.value && info(type->dtype).bits >= 8) leaf.value = operand.value->tensors[0].owned();
  }
  for (const auto& output : program.graph.outputs) draft.outputs.push_back(output.name);
  return draft;
}

std::string Draft::text() const {
  std::array<std::vector<std::string>, 2> declared;
  for (const auto& own : leaves) declared.at(own.constant ? 1 : 0).push_back(leaf_text(own));
  const auto constants = declared[1].empty() ? "" : fmt::format(" <{}>", fmt::join(declared[1], ", "));
  return fmt::format(R"(<opset_import: ["{}": {}]> g ({}) => ({}){} {{ {} }})", domain, opset,
                     fmt::join(declared[0], ", "), fmt::join(outputs, ", "), constants,
                     fmt::join(ops | std::views::transform(op_text), "  "));
}

std::string Draft::fresh_name() const {
  std::size_t next = 0;
  const auto pass = [&](const std::string& name) {
    if (!name.empty())
      next = std::max(next, parse_number<std::size_t>(std::string_view(name).substr(1)).value_or(0) + 1);
  };
  std::ranges::for_each(leaves, pass, &Leaf::name);
  for (const auto& op : ops) std::ranges::for_each(op.outputs, pass);
  return fmt::format("t{}", next);
}

std::string Draft::add_constant(Tensor value) {
  leaves.push_back({.name = fresh_name(), .type = value.type, .constant = true, .value = std::move(value)});
  return leaves.back().name;
}

void Draft::redirect(const std::string& from, const std::string& to) {
  for (auto& op : ops) std::ranges::replace(op.inputs, from, to);
  std::ranges::replace(outputs, from, to);
}

void Draft::prune() {
  std::set needed(std::from_range, outputs);
  const auto is_needed = [&](const std::string& name) { return !name.empty() && needed.contains(name); };
  for (auto i = std::ssize(ops); i-- > 0;) {
    const auto op = ops.begin() + i;
    if (std::ranges::any_of(op->outputs, is_needed)) {
      for (const auto name : program::reads_of(*op)) needed.emplace(name);
    } else {
      ops.erase(op);
    }
  }
  std::erase_if(leaves, [&](const Leaf& own) { return !is_needed(own.name); });
}

void Draft::number_values() {
  std::map<std::string, std::string> names{{"", ""}};
  for (const auto& op : ops) {
    for (const auto name : program::reads_of(op) | std::views::drop(op.inputs.size())) names.emplace(name, name);
  }
  std::size_t count = 0;
  const auto rename = [&](std::string& name, char letter) {
    const auto [entry, is_new] = names.try_emplace(name);
    if (is_new) entry->second = fmt::format("{}{}", letter, count++);
    name = entry->second;
  };
  for (auto& op : ops) {
    for (auto& name : op.inputs) rename(name, 'x');
    for (auto& name : op.outputs) rename(name, 't');
  }
  for (auto& own : leaves) rename(own.name, 'x');
  for (auto& name : outputs) rename(name, 't');
  std::ranges::sort(leaves, {}, [](const Leaf& own) { return std::pair(own.name.size(), std::string_view(own.name)); });
}

std::expected<DeclaredTypes, std::string> Draft::infer_types() const {
  if (is_aten()) return {};
  auto model = model_with_ops(*this);
  auto& graph = *model.mutable_graph();
  for (const auto& own : leaves) {
    if (own.constant && own.value) {
      encode_tensor(*own.value, *graph.add_initializer());
      graph.mutable_initializer()->rbegin()->set_name(own.name);
    } else {
      declare_leaf(own, *graph.add_input());
    }
  }
  model.set_doc_string(check_types_too);
  return infer_shapes(model).transform([](const onnx::GraphProto& inferred) {
    DeclaredTypes types;
    for (const auto& value : inferred.value_info()) types[value.name()] = declared_type(value.type());
    return types;
  });
}

Cutout Draft::cutout(const DeclaredTypes& declared) const {
  auto model = model_with_ops(*this);
  auto& graph = *model.mutable_graph();
  Cutout made{.output_count = outputs.size()};
  for (const auto& own : leaves) {
    if (!own.constant) declare_leaf(own, *graph.add_input());
    made.operand_names.push_back(own.name);
    made.operands.push_back({.positions = {made.operands.size()},
                             .type = ValueType::of(own.type),
                             .declared = declared_as(own.type),
                             .constant = own.constant,
                             .value = own.value.transform(Value::of)});
  }
  for (const auto& name : outputs)
    declare_value(name, declared.contains(name) ? declared.at(name) : DeclaredType(), *graph.add_output());
  made.skeleton = model.SerializeAsString();
  return made;
}

program::Attribute make_attribute(const AttributeValue& value) {
  return program::read_attribute(std::visit(
      []<typename Kind>(const Kind& own) {
        if constexpr (std::same_as<Kind, double>) {
          return onnx::MakeAttribute("", static_cast<float>(own));
        } else {
          return onnx::MakeAttribute("", own);
        }
      },
      value));
}

std::shared_ptr<const Node> node_of(const program::Op& op, int opset) {
  const auto both = std::make_shared<std::pair<Node, onnx::NodeProto>>();
  write_draft_op(op, both->second);
  const auto* schema = onnx::OpSchemaRegistry::Schema(op.name, opset);
  auto& node = both->first = {.op = op.name,
                              .domain = op.domain,
                              .qualified_op = op.name,
                              .version = schema != nullptr ? schema->since_version() : 0,
                              .opset = opset,
                              .slot_count = op.inputs.size(),
                              .proto = &both->second};
  for (std::size_t slot = 0; slot < op.inputs.size(); ++slot)
    node.readers.push_back({{.op = op.name, .version = node.version, .index = slot}});
  return {both, &node};
}

OpSummary summary_of(const std::string& op, int opset) {
  using enum OpSummary::Attribute::Kind;
  using Proto = onnx::AttributeProto;
  const auto* schema = onnx::OpSchemaRegistry::Schema(op, opset);
  if (schema == nullptr || schema->Deprecated()) return {};
  OpSummary summary{.version = schema->since_version(), .outputs = schema->outputs().size()};
  static const std::map<int, OpSummary::Attribute::Kind> kinds{
      {Proto::INT, integer}, {Proto::FLOAT, real}, {Proto::STRING, text}, {Proto::INTS, integers}};
  for (const auto& [name, attribute] : schema->attributes()) {
    const auto& fallback = attribute.default_value;
    summary.attributes.push_back({.name = name,
                                  .kind = kinds.contains(attribute.type) ? kinds.at(attribute.type) : other,
                                  .is_required = attribute.required,
                                  .fallback = fallback.f() + static_cast<double>(fallback.i())});
  }
  std::ranges::sort(summary.attributes, {}, &OpSummary::Attribute::name);
  for (const auto& input : schema->inputs())
    summary.optional_inputs.push_back(input.GetOption() == onnx::OpSchema::Optional);
  return summary;
}

}  // namespace opsieve
