#include "onnx/plan/walk.h"

#include <algorithm>
#include <unordered_map>

#include "onnx/graph/builder.h"
#include "onnx/plan/operands.h"
#include "onnx/plan/recipes.h"
#include "onnx/plan/roles.h"
#include "onnx/plan/tracer.h"

namespace opsieve {
namespace {

// Inference misses some misfits, such as an index out of range, so a trial also runs the model's first nodes.
constexpr std::size_t rehearsed_nodes = 128;
constexpr std::size_t rehearsed_bytes = std::size_t{16} << 20;

/// Mismatches that ONNX's inference lets through.
bool is_implausible(const OperandView& view, const DeclaredType& first_output) {
  const auto& node = view.node();
  const auto* input = view.type(0);
  const auto output = first_output.complete();
  if (input == nullptr || !output) return false;
  if (node.qualified_op == "Reshape") return input->count() != output->count();
  if (node.op.contains("Conv") || node.op.ends_with("Pool")) {
    if (output->count() == 0 && input->count() > 0) return true;
  }
  const auto* weight = view.type(1);
  return node.qualified_op == "Conv" && weight != nullptr && weight->shape.size() > 1 && input->shape.size() > 1 &&
         input->shape[1] / std::max<std::int64_t>(node.int_attribute("group", 1), 1) != weight->shape[1];
}

/// Adds the type and the rank, which ONNX's checker demands. They hold for other data too, whereas sizes may not.
void complete_declaration(const ValueType& type, DeclaredType& declared) {
  if (declared.dtype == DType::undefined && declared.map_type.empty()) {
    declared = {.kind = type.kind};
    if (!type.tensors.empty() && type.kind != ValueKind::maps) declared.dtype = type.tensors[0].dtype;
  }
  if (const auto* tensor = type.tensor(); tensor != nullptr && !declared.dims)
    declared.dims.emplace(tensor->shape.size());
}

class Walker {
 public:
  Walker(ResolvedModel& resolved, const Sizes& sizes, Evaluator& evaluator, WalkMode mode)
      : resolved_(resolved),
        model_(*resolved.model),
        facts_(resolved.facts),
        sizes_(sizes),
        mode_(mode),
        tracer_(resolved, evaluator) {}

  Walk run() && {
    result_.cases.resize(model_.nodes.size());
    for (ValueId id = 0; id < model_.values.size(); ++id) {
      if (const auto& weight = model_.values[id].weight) {
        const auto* tensor = weight->type().tensor();
        const bool is_learned = tensor != nullptr && is_weight_like(*tensor);
        facts_[id] = {.type = weight->type(), .source = weight, .constant = true, .from_weights = is_learned};
      }
    }
    for (std::size_t i = 0; i < model_.nodes.size() && !result_.misfit; ++i) visit(i);
    if (mode_ == WalkMode::trial && !result_.misfit) rehearse();
    return std::move(result_);
  }

 private:
  /// What is known of each output slot of a configuration.
  struct Outputs {
    std::vector<Fact> facts;
    bool data_shaped = false;
  };

  void visit(std::size_t index) {
    const auto& node = model_.nodes[index];
    if (node.outputs.empty() || facts_[node.outputs.back()].source) {
      ++result_.folded;
      return;
    }
    if (!node.unsupported_because.empty()) {
      block(index, node.unsupported_because, node.qualified_op + " is " + node.unsupported_because);
      return;
    }
    for (const auto id : node.inputs) {
      if (id == no_value || facts_[id].type) continue;
      const auto reason = facts_[id].unknown_because;
      block(index, "the type of its input is unknown, because " + reason, reason);
      return;
    }
    const bool folded = is_folded(node);
    auto operands = operands_of(node, resolved_, tracer_, folded);
    if (!operands) {
      if (!operands.error().unsupported) note_misfit(index, index);
      const auto reason = with_advice(operands.error());
      block(index, "the value of its control operand is unknown, because " + reason, reason);
      return;
    }
    const auto slots = judged_slots(node);
    const auto id = case_id(node, *operands, slots);
    auto known = outputs_.find(id);
    if (known == outputs_.end() || known->second.data_shaped) {
      known = outputs_.insert_or_assign(id, resolve(index, *operands)).first;
    }
    set_output_facts(node, known->second, folded);
    const bool resolved =
        std::ranges::all_of(slots, [&](auto slot) { return facts_[node.outputs[slot]].type.has_value(); });
    if (folded && resolved) {
      ++result_.folded;
      return;
    }
    auto& own = cases_[id];
    if (!own) own = std::make_shared<const Case>(case_of(id, node, *std::move(operands), slots));
    result_.cases[index] = own;
  }

  bool is_folded(const Node& node) const {
    if (reads_only_shape(node)) return !facts_[node.inputs[0]].data_shaped;
    // Python computes these on sizes, and no compiler sees them.
    if (node.is_aten() && (node.op.starts_with("python.") || node.op.starts_with("aten.sym_"))) return true;
    const bool may_train = node.op == "Dropout" && node.slot_count > 2;
    if (node.is_random || may_train || node.has_custom_ops || node.op == "DequantizeLinear") return false;
    return std::ranges::all_of(node.inputs, [this](ValueId id) { return id == no_value || facts_[id].constant; });
  }

  /// The outputs that the model uses: a compiler owes it no others. A dead node keeps them all.
  std::vector<std::size_t> judged_slots(const Node& node) const {
    std::vector<std::size_t> present;
    std::vector<std::size_t> used;
    for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
      if (node.outputs[slot] == no_value) continue;
      const auto& value = model_.values[node.outputs[slot]];
      present.push_back(slot);
      if (value.is_output || !value.consumers.empty()) used.push_back(slot);
    }
    // TopK's values cannot be put in order without its indices.
    return used.empty() || node.qualified_op == "TopK" || node.op == "aten.topk.default" ? present : used;
  }

  /// PyTorch's own inference gave these.
  std::vector<DeclaredType> stated_outputs(const Node& node) const {
    std::vector<DeclaredType> types;
    types.reserve(node.outputs.size());
    for (const auto id : node.outputs) types.push_back(id != no_value ? model_.values[id].declared : DeclaredType());
    return types;
  }

  /// Output types by inference, and by a reference run where that stalls.
  Outputs resolve(std::size_t index, std::span<const Operand> operands) {
    const auto& node = model_.nodes[index];
    auto inferred = node.is_aten() ? stated_outputs(node) : infer_outputs(node, operands);
    const bool implausible = inferred && is_implausible({node, operands}, inferred->front());
    if ((!inferred || implausible) && note_misfit(index, index))
      return {.facts = std::vector<Fact>(node.outputs.size())};

    Outputs outputs{.facts = std::vector<Fact>(node.outputs.size()), .data_shaped = has_data_dependent_shape(node)};
    for (std::size_t slot = 0; inferred && !implausible && slot < node.outputs.size(); ++slot) {
      auto& fact = outputs.facts[slot];
      fact.declared = (*inferred)[slot];
      fact.type = fact.declared.complete().transform(ValueType::of);
      if (node.outputs[slot] != no_value) facts_[node.outputs[slot]].declared = fact.declared;
    }
    const auto slots = judged_slots(node);
    if (std::ranges::all_of(slots, [&](std::size_t slot) { return outputs.facts[slot].type.has_value(); }))
      return outputs;

    const auto is_sequence = [](const Operand& operand) { return operand.type.tensor() == nullptr; };
    outputs.data_shaped =
        outputs.data_shaped || node.has_body || node.is_aten() || std::ranges::any_of(operands, is_sequence);
    // ONNX only lacks the inference for such a node, and a static model would declare its sizes.
    const auto is_given_late = [](const Operand& operand) { return operand.value && !operand.constant; };
    const bool sizes_are_fixed = node.definition == Definition::standard && !outputs.data_shaped &&
                                 std::ranges::none_of(operands, is_given_late);
    const auto ran = tracer_.run(index);
    if (!ran && !ran.error().unsupported) note_misfit(index, index);
    for (const auto slot : slots) {
      auto& fact = outputs.facts[slot];
      const auto feed = ran.and_then([&] { return tracer_.feed(node.outputs[slot]); });
      if (feed) {
        fact.type = feed->type();
        complete_declaration(feed->type(), fact.declared);
        const auto* tensor = feed->type().tensor();
        if (sizes_are_fixed && tensor != nullptr) fact.declared.dims = declared_as(*tensor).dims;
      } else if (!fact.type) {
        fact.unknown_because = with_advice(feed.error());
        if (feed.error().unsupported) take_stated_type(node.outputs[slot], fact);
        outputs.data_shaped = true;
      }
    }
    return outputs;
  }

  /// The file's own word may be stale, so it is the last resort: it keeps the nodes after a vendor's op in the test.
  void take_stated_type(ValueId id, Fact& fact) const {
    auto stated = model_.values[id].declared;
    if (!stated.dims) return;
    for (auto& dim : *stated.dims) {
      if (dim.size < 0) dim.size = evaluate_dim(dim.name, sizes_).value_or(-1);
    }
    fact.type = stated.complete().transform(ValueType::of);
    if (fact.type) complete_declaration(*fact.type, fact.declared);
  }

  void set_output_facts(const Node& node, const Outputs& outputs, bool folded) {
    // A vendor's op that cannot be run has the shape that the file states, for any data.
    bool data_shaped = outputs.data_shaped && node.definition != Definition::custom;
    bool from_weights = false;
    for (std::size_t position = 0; position < node.inputs.size(); ++position) {
      if (node.inputs[position] == no_value) continue;
      const auto& input = facts_[node.inputs[position]];
      data_shaped =
          data_shaped || input.data_shaped || (!input.constant && role_of(node.readers[position]) == Role::shaping);
      from_weights = from_weights || input.from_weights;
    }
    for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
      if (node.outputs[slot] == no_value) continue;
      auto& fact = facts_[node.outputs[slot]] = outputs.facts[slot];
      fact.constant = folded;
      fact.data_shaped = data_shaped && !folded;
      fact.from_weights = from_weights && !reads_only_shape(node);
    }
  }

  std::string with_advice(const Refusal& refusal) const {
    if (refusal.unsupported) return refusal.message + "; give --reference a back end that runs it";
    return refusal.message + "; if the model is sound, supply valid inputs in test_data_set_0/ beside a model.onnx" +
           (sizes_.empty() ? "" : ", or other sizes with --dim");
  }

  Case case_of(const std::string& id, const Node& node, std::vector<Operand> operands,
               std::span<const std::size_t> slots) const {
    std::vector<CutOutput> outputs;
    std::uint64_t output_bytes = 0;
    for (const auto slot : slots) {
      const auto& fact = facts_[node.outputs[slot]];
      outputs.push_back({.slot = slot, .declared = fact.declared});
      output_bytes += fact.type ? fact.type->byte_size() : 0;
    }
    auto made = make_case(id, node, std::move(operands), outputs);
    made.bytes += output_bytes;
    return made;
  }

  void block(std::size_t index, const std::string& message, const std::string& downstream_reason) {
    const auto& node = model_.nodes[index];
    for (const auto id : node.outputs) {
      if (id == no_value) continue;
      facts_[id] = {.unknown_because = downstream_reason};
      if (node.unsupported_because.empty()) take_stated_type(id, facts_[id]);
    }
    const auto made = std::make_shared<const Case>(make_blocked_case(node, message));
    result_.cases[index] = cases_.try_emplace(made->id, made).first->second;
  }

  /// True if this ends the walk.
  bool note_misfit(std::size_t index, std::size_t progress) {
    if (mode_ != WalkMode::trial) return false;
    Misfit misfit{.progress = progress};
    for (const auto id : model_.nodes[index].inputs) {
      const auto& fact = facts_[id != no_value ? id : model_.nodes[index].inputs.back()];
      const auto* type = fact.type ? fact.type->tensor() : nullptr;
      if (type == nullptr) continue;
      misfit.clues.append_range(type->shape);
      if (!fact.source || !fact.constant || type->dtype != DType::i64 || type->count() > 8) continue;
      const auto value = fact.source->value();
      std::int64_t product = 1;
      for (std::size_t i = 0; i < type->count(); ++i) {
        const auto number = static_cast<std::int64_t>(std::clamp(value.tensors[0].number(i), -1e4, 1e4));
        misfit.clues.append_range(std::array{number, number + 1});
        if (number > 0 && product < 1'000'000) product *= number;
      }
      misfit.clues.push_back(product);
    }
    result_.misfit = std::move(misfit);
    return true;
  }

  void rehearse() {
    std::size_t bytes = 0;
    for (std::size_t i = 0; i < std::min(model_.nodes.size(), rehearsed_nodes); ++i) {
      const auto& node = model_.nodes[i];
      if (node.outputs.empty() || facts_[node.outputs.back()].constant) continue;
      for (const auto& ids : {node.inputs, node.outputs}) {
        for (const auto id : ids) bytes += id != no_value ? facts_[id].type.value_or(ValueType{}).byte_size() : 0;
      }
      if (bytes > rehearsed_bytes) return;
      if (const auto ran = tracer_.run(i); !ran && !ran.error().unsupported) {
        note_misfit(i, model_.nodes.size() + i);
        return;
      }
    }
  }

  const ResolvedModel& resolved_;
  const Model& model_;
  std::vector<Fact>& facts_;
  const Sizes& sizes_;
  WalkMode mode_;
  Tracer tracer_;
  std::unordered_map<std::string, Outputs> outputs_;                    // by case id
  std::unordered_map<std::string, std::shared_ptr<const Case>> cases_;  // by id
  Walk result_;
};

}  // namespace

Walk walk(ResolvedModel& resolved, const Sizes& sizes, Evaluator& evaluator, WalkMode mode) {
  return Walker(resolved, sizes, evaluator, mode).run();
}

}  // namespace opsieve
