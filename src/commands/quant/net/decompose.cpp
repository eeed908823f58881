#include "commands/quant/net/decompose.h"

#include <fmt/format.h>

#include <ranges>

#include "base/error.h"
#include "base/interrupt.h"
#include "commands/quant/net/lower.h"
#include "commands/quant/net/on_reference.h"
#include "onnx/plan/tracer.h"

namespace opsieve::quant {
namespace {

class Decomposer {
 public:
  Decomposer(const ResolvedModel& resolved, Evaluator& reference, const Givens* givens)
      : model_(*resolved.model),
        facts_(resolved.facts),
        givens_(givens),
        reference_(reference),
        tracer_(resolved, reference) {
    net_.is_prequantized = givens != nullptr;
    net_.model = resolved.model;
    net_.outputs = outputs_in_order(model_);
    net_.edges.resize(model_.values.size());
    uses_.resize(model_.values.size());
  }

  Net run() && {
    const auto needed = needed_nodes();
    for (ValueId id = 0; id < model_.values.size(); ++id) {
      if (uses_[id] > 0 || !facts_[id].constant) describe_edge(id);
    }
    for (const auto* node : needed) {
      for (const auto& [domain, version] : node->opsets) {
        if (domain.empty()) net_.opset = std::max(net_.opset, version);
      }
    }
    for (const auto* node : needed) {
      throw_if_interrupted();
      if (!fold_into_weights(*node)) add(lower(*node, net_, reference_));
    }
    net_.link();
    return std::move(net_);
  }

 private:
  /// Also counts each value's uses.
  std::vector<const Node*> needed_nodes() {
    for (const auto id : net_.outputs) ++uses_[id];
    std::vector<const Node*> needed;
    for (const auto& node : model_.nodes | std::views::reverse) {
      const auto is_needed = [this](ValueId id) { return id != no_value && uses_[id] > 0 && !facts_[id].constant; };
      if (std::ranges::none_of(node.outputs, is_needed)) continue;
      needed.push_back(&node);
      for (const auto id : node.inputs) {
        if (id != no_value) ++uses_[id];
      }
    }
    std::ranges::reverse(needed);
    return needed;
  }

  void describe_edge(ValueId id) {
    const auto& fact = facts_[id];
    const auto& value = model_.values[id];
    auto& edge = net_.edges[id] = {.name = value.name, .declared = fact.declared, .is_output = value.is_output};
    if (givens_ != nullptr && givens_->contains(value.name)) edge.given = givens_->at(value.name);
    if (!fact.type) {
      if (uses_[id] > 0)
        throw UserError(fmt::format("'{}' cannot be computed, because {}", value.name, fact.unknown_because));
      return;
    }
    if (const auto* type = fact.type->tensor(); type != nullptr && !fact.data_shaped && !fact.declared.optional) {
      edge.type = *type;
      edge.declared = declared_as(*type);
    }
    if (!fact.constant) return;
    auto feed = tracer_.feed(id);
    if (!feed) throw UserError(fmt::format("'{}' cannot be computed, because {}", value.name, feed.error().message));
    edge.constant = std::make_shared<const Feed>(*std::move(feed));
  }

  /// Empty unless the node scales or shifts operand `slot` by a constant that varies only along `axis`.
  Affine affine_of(const Node& node, std::size_t slot, std::size_t axis) const {
    const auto& shape = net_.shape(node.inputs[slot]);
    const auto& op = node.qualified_op;
    if (op == "BatchNormalization") return slot == 0 && axis == 1 ? batch_norm_affine(node, net_) : Affine();
    const bool commutes = op == "Add" || op == "Mul";
    const bool is_affine = commutes || (slot == 0 && (op == "Sub" || op == "Div"));
    if (node.slot_count != 2 || node.opset < 7 || !is_affine) return {};
    const auto other = constant_operand(node, 1 - slot, net_);
    if (other.type.dtype != DType::f32 || net_.shape(node.outputs[0]) != shape) return {};
    const auto count = other.type.count();
    const auto missing = shape.size() - other.type.shape.size();
    if (count != 1 && (axis < missing || size_at(other.type.shape, axis - missing) != count)) return {};
    Affine affine;
    for (std::size_t i = 0; i < size_at(shape, axis); ++i) {
      const auto value = other.number(i % count);
      const bool shifts = op == "Add" || op == "Sub";
      const auto amount = op == "Sub" ? -value : (op == "Div" ? 1 / value : value);
      affine.factors.push_back(shifts ? 1 : amount);
      affine.offsets.push_back(shifts ? amount : 0);
    }
    return affine;
  }

  bool fold_into_weights(const Node& node) {
    for (std::size_t slot = 0; slot < std::min<std::size_t>(node.slot_count, 2); ++slot) {
      const auto id = node.inputs[slot];
      if (id == no_value || uses_[id] != 1 || net_.edges[id].producer == no_layer) continue;
      const auto index = net_.edges[id].producer;
      auto& layer = net_.layers[index];
      if (!layer.has_weights() || net_.edges[id].is_rounded()) continue;
      const auto affine = affine_of(node, slot, layer.kind == Kind::conv ? 1 : net_.shape(id).size() - 1);
      if (affine.factors.empty() || !are_finite(affine.factors) || !are_finite(affine.offsets)) continue;
      if (!layer.given.empty() && std::ranges::min(affine.factors) <= 0) continue;
      affine.apply_to(layer);
      layer.folded.push_back(&node);
      layer.outputs = {node.outputs[0]};
      net_.edges[node.outputs[0]].producer = index;
      return true;
    }
    return false;
  }

  void add(Layer layer) {
    if (layer.kind == Kind::table) layer.function = std::make_shared<const Cutout>(table_function(layer, net_));
    for (const auto id : layer.outputs) net_.edges[id].producer = net_.layers.size();
    net_.layers.push_back(std::move(layer));
  }

  const Model& model_;
  const std::vector<Fact>& facts_;
  const Givens* givens_;
  Evaluator& reference_;
  Tracer tracer_;
  std::vector<std::size_t> uses_;
  Net net_;
};

}  // namespace

Net decompose(const ResolvedModel& resolved, Evaluator& reference, const Givens* givens) {
  return Decomposer(resolved, reference, givens).run();
}

}  // namespace opsieve::quant
