#include "onnx/plan/case.h"

#include <algorithm>

#include "base/hash.h"
#include "base/text.h"
#include "onnx/aten/kin.h"
#include "onnx/plan/recipes.h"

namespace opsieve {
namespace {

/// Changing this, or what goes into a key, renames every case in users' stores and expectations.
constexpr int case_key_version = 1;

std::string id_from(const Node& node, const KeyBuilder& key) { return slug(node.op) + "-" + key.finish_short(); }

void add_operand(const Operand& operand, KeyBuilder& key) {
  for (const auto position : operand.positions) key.add("position", static_cast<std::int64_t>(position));
  key.add("kind", std::to_underlying(operand.type.kind)).add("constant", operand.constant ? 1 : 0);
  if (operand.declared.optional) key.add("optional", std::to_underlying(operand.declared.kind));
  if (operand.type.tensors.empty()) key.add("type", std::to_underlying(operand.declared.dtype));
  for (const auto& tensor : operand.type.tensors) {
    key.add("type", std::to_underlying(tensor.dtype)).add("shape", tensor.shape);
  }
  if (!operand.value) return;
  for (const auto& tensor : operand.value->tensors) key.add("value", tensor.bytes);
}

/// PyTorch leaves the order of equal values open in these.
std::optional<Ties> aten_ties(const program::Op& op, std::size_t rank, std::optional<std::size_t> values,
                              std::optional<std::size_t> indices) {
  const aten::Call call{op};
  const auto& name = call.name();
  if (name == "argsort") indices = std::exchange(values, std::nullopt);
  const bool sorts = name == "topk" || name == "sort" || name == "argsort";
  if (!sorts || !indices || rank == 0 || call.integer("stable", 0) != 0) return std::nullopt;
  return Ties{.index_output = *indices,
              .value_output = values,
              .axis = static_cast<std::size_t>(call.integer("dim", -1) + static_cast<std::int64_t>(rank)) % rank,
              .any_order = call.integer("sorted", 1) == 0};
}

std::optional<Ties> ties_of(const Node& node, const OperandView& view, std::span<const CutOutput> outputs) {
  const auto* input = view.type(0);
  const auto place_of = [&](std::size_t slot) -> std::optional<std::size_t> {
    const auto found = std::ranges::find(outputs, slot, &CutOutput::slot);
    return found != outputs.end() ? std::optional<std::size_t>(found - outputs.begin()) : std::nullopt;
  };
  if (input == nullptr) return std::nullopt;
  const auto& op = node.qualified_op;
  if (node.is_aten()) return aten_ties(program::read_op(*node.proto), input->shape.size(), place_of(0), place_of(1));
  if (op == "ArgMax" || op == "ArgMin") {
    // That attribute exists only to say which of a tie wins.
    if (const auto axis = view.axis(0); axis && node.int_attribute("select_last_index", 0) == 0)
      return Ties{.axis = axis};
  } else if (const auto indices = place_of(1); indices && op == "TopK") {
    if (const auto axis = view.axis(-1)) {
      return Ties{.index_output = *indices,
                  .value_output = place_of(0),
                  .axis = axis,
                  .any_order = node.int_attribute("sorted", 1) == 0};
    }
  } else if (indices && op == "MaxPool" && node.int_attribute("storage_order", 0) == 0) {
    return Ties{.index_output = *indices};
  }
  return std::nullopt;
}

bool has_unit_scale(const Node& node) {
  constexpr auto ops = std::to_array<std::string_view>({"Celu", "Cos", "Elu", "Erf", "GRU", "HardSigmoid", "HardSwish",
                                                        "Log", "LogSoftmax", "LSTM", "Mish", "RNN", "Selu", "Sigmoid",
                                                        "Sin", "Softplus", "Swish", "Tanh"});
  const auto kin = node.is_aten() ? aten::kin_of(program::read_op(*node.proto)) : std::nullopt;
  const auto& op = kin ? kin->op.name : node.qualified_op;
  return std::ranges::contains(ops, op) || op.ends_with("Gelu");
}

Hints hints_for(const Node& node, const OperandView& view, std::span<const CutOutput> outputs) {
  const bool dropout = node.qualified_op == "Dropout";
  const bool drops = dropout && view.scalar(2).value_or(0) != 0 && view.scalar(1).value_or(1) != 0;
  Hints hints{.ties = ties_of(node, view, outputs), .unit_scale = has_unit_scale(node)};
  const auto is_infinite = [](const auto& entry) { return entry.second.ends_with("inf") || entry.second == "nan"; };
  hints.means_infinity = node.is_aten() && std::ranges::any_of(node.attribute_texts(), is_infinite);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    // Before opset 12, Dropout's mask is unspecified outside training.
    const bool unspecified = dropout && node.version < 12 && outputs[i].slot == 1;
    if (node.is_random || drops || unspecified) hints.open_outputs.push_back(i);
  }
  return hints;
}

Case named_case(std::string id, const Node& node) {
  return {.id = std::move(id),
          .op = node.op,
          .domain = node.domain,
          .qualified_op = node.qualified_op,
          .opset = node.opset,
          .attributes = node.attribute_texts()};
}

}  // namespace

std::vector<Feed> Case::generate(std::uint64_t seed) const {
  std::vector<Feed> feeds;
  for (std::size_t i = 0; i < cutout.operands.size(); ++i) {
    const auto& operand = cutout.operands[i];
    feeds.push_back(operand.value ? Feed(*operand.value)
                                  : opsieve::generate(operand.type, typical(recipes[i], qualified_op),
                                                      hash64(id + cutout.operand_names[i], seed)));
  }
  return feeds;
}

bool is_plainer(const Case& a, const Case& b) {
  const auto rank = [](const Case& c) {
    return std::tuple(c.opset, c.cutout.skeleton.size(), std::string_view(c.cutout.skeleton));
  };
  return rank(a) < rank(b);
}

std::string case_id(const Node& node, std::span<const Operand> operands, std::span<const std::size_t> output_slots) {
  KeyBuilder key{case_key_version};
  key.add("node", node.signature);
  for (const auto& operand : operands) add_operand(operand, key);
  for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
    const bool judged = std::ranges::contains(output_slots, slot);
    key.add("output", node.outputs[slot] == no_value ? "empty" : (judged ? "used" : "unused"));
  }
  return id_from(node, key);
}

Case make_case(std::string id, const Node& node, std::vector<Operand> operands, std::span<const CutOutput> outputs) {
  auto made = named_case(std::move(id), node);
  const OperandView view{node, operands};
  for (const auto& operand : operands) {
    made.recipes.push_back(recipe_for(view, operand));
    made.bytes += operand.type.byte_size();
  }
  for (const auto& output : outputs) made.output_slots.push_back(output.slot);
  made.hints = hints_for(node, view, outputs);
  made.cutout = cut(node, std::move(operands), outputs);
  return made;
}

Case make_blocked_case(const Node& node, const std::string& reason) {
  auto made =
      named_case(id_from(node, KeyBuilder(case_key_version).add("node", node.signature).add("blocked", reason)), node);
  made.blocked = reason;
  return made;
}

}  // namespace opsieve
