#include "onnx/plan/operands.h"

#include <algorithm>

#include "onnx/plan/roles.h"

namespace opsieve {
namespace {

constexpr std::size_t most_recorded = 1 << 16;

/// A layer with one output feature has a bias of one element, which looks like a scalar.
bool is_lone_bias(const Node& node, const Model& model, const TensorType& type) {
  if (node.qualified_op != "Add" || type.shape.empty() || !is_float(type.dtype)) return false;
  return std::ranges::any_of(node.inputs, [&](ValueId id) {
    const auto producer = id != no_value ? model.values[id].producer : std::nullopt;
    const auto op = producer ? std::string_view(model.nodes[*producer].op) : "";
    return op == "MatMul" || op == "Gemm" || op == "Conv" || op == "ConvTranspose";
  });
}

bool is_recorded(const Node& node, const Model& model, Role role, const Fact& fact, const TensorType& type) {
  switch (role) {
    case Role::weight: return false;
    case Role::shaping: return type.count() <= most_recorded;
    // Blocked scales are as many as weights. A scale computed from weights at run time would put them in the key.
    case Role::setting:
      return (type.shape.size() <= 1 || type.count() == 1) && type.count() <= most_recorded &&
             (fact.constant || !fact.from_weights);
    case Role::data: break;
  }
  if (fact.constant) return is_short_list(type) || (type.count() == 1 && !is_lone_bias(node, model, type));
  // What an unknown op or a body does with a short list cannot be seen, and it is often a length or a shape.
  const bool is_opaque = node.has_body || (node.definition == Definition::custom && !node.is_aten());
  return is_opaque && is_short_list(type) && type.shape.size() <= 1;
}

}  // namespace

std::expected<std::vector<Operand>, Refusal> operands_of(const Node& node, const ResolvedModel& resolved,
                                                         Tracer& tracer, bool shapes_only) {
  std::vector<Operand> operands;
  std::map<ValueId, std::size_t> places;
  for (std::size_t position = 0; position < node.inputs.size(); ++position) {
    const auto id = node.inputs[position];
    if (id == no_value) continue;
    const auto& fact = resolved.facts[id];
    const auto& type = fact.type.value();  // NOLINT(*-unchecked-optional-access): the caller's contract
    // Only a plain tensor can be an initializer.
    const bool constant = fact.constant && type.tensor() != nullptr && !fact.declared.optional;
    // Whether two equal constants share a name is an accident of the exporter, so each slot gets its own.
    const auto place = constant || position >= node.slot_count ? operands.size()
                                                               : places.try_emplace(id, operands.size()).first->second;
    if (place == operands.size()) operands.push_back({.type = type, .declared = fact.declared, .constant = constant});
    auto* operand = &operands[place];
    operand->positions.push_back(position);

    const auto role = role_of(node.readers[position]);
    if (type.tensor() == nullptr || (shapes_only && role != Role::shaping)) continue;
    if (!is_recorded(node, *resolved.model, role, fact, *type.tensor())) continue;
    const auto feed = tracer.feed(id);
    if (feed && feed->type() == type) {
      operand->value = feed->value();
    } else if (role == Role::shaping || constant) {
      return std::unexpected(
          feed ? Refusal{.message = "the reference and shape inference disagree on a control operand"} : feed.error());
    }
  }
  return operands;
}

}  // namespace opsieve
