#include "commands/reduce/cutter.h"

#include <algorithm>
#include <ranges>

#include "base/host.h"
#include "commands/models/samples.h"
#include "engine/test_runner.h"
#include "onnx/graph/join.h"
#include "onnx/graph/whole_model.h"

namespace opsieve {
namespace {

/// By value: it comes of memory that the cut allocates, and that a node outside the cut may have been the one to fill.
std::vector<bool> unfilled_values(const Model& model, const NodeSet& nodes) {
  std::vector<bool> follows(model.values.size());
  bool is_filled_outside = false;
  for (std::size_t i = 0; i < model.nodes.size(); ++i) {
    const auto& node = model.nodes[i];
    const bool is_inside = std::ranges::contains(nodes, i);
    const bool reads = std::ranges::any_of(node.inputs, [&](ValueId id) { return id != no_value && follows[id]; });
    if (!node.is_aten() || (!reads && !(is_inside && node.op.contains("empty")))) continue;
    is_filled_outside = is_filled_outside || (!is_inside && node.op.contains("_."));
    for (const auto id : node.outputs) {
      if (id != no_value) follows[id] = true;
    }
  }
  return is_filled_outside ? follows : std::vector<bool>(follows.size());
}

}  // namespace
namespace {

constexpr std::size_t most_nodes_on_appeal = 16;

}  // namespace

Cutter::Cutter(const PlannedModel& planned, const OnnxTest& whole, const DataSet& sample, Lane& judge)
    : planned_(planned),
      model_(*planned.resolved.model),
      tolerance_(whole.tolerance),
      judge_(judge),
      tracer_(planned.resolved, judge, usable_memory() / 8),
      is_random_(random_values(model_, sample)),
      neighbours_(model_.nodes.size()) {
  // Such a tolerance is complete only with each output's allowance, which no inner value has.
  if (!sample.allowances.empty()) tolerance_.atol.reset();
  // Stored outputs hold a back end to every convention that they show, so the cuts must too.
  if (sample.is_stored && !sample.has_bounds()) {
    tolerance_.holds_to_conventions = true;
    tolerance_.tells_zeros_apart = tolerance_.tells_zeros_apart || tolerance_.is_strict;
  }
  const auto names = sample.allowances.empty() ? std::vector<std::string>{} : WholeModel::of(model_).output_names;
  for (std::size_t i = 0; i < std::min(names.size(), sample.allowances.size()); ++i)
    allowances_[names[i]] = sample.allowances[i];
  for (const auto& value : model_.values) {
    if (!value.producer) continue;
    const auto producer = *value.producer;
    for (const auto consumer : value.consumers) {
      neighbours_[consumer].push_back(producer);
      neighbours_[producer].push_back(consumer);
    }
  }
}

NodeSet Cutter::all_nodes() const {
  NodeSet nodes;
  for (std::size_t i = 0; i < model_.nodes.size(); ++i) {
    const auto& outputs = model_.nodes[i].outputs;
    if (!outputs.empty() && !model_.values[outputs.back()].weight) nodes.push_back(i);
  }
  return nodes;
}

const Cutter::Single& Cutter::single(std::size_t index) {
  const auto [place, is_new] = singles_.try_emplace(index);
  auto& made = place->second;
  if (!is_new) return made;
  std::vector cutouts{cut_node(index, planned_, made)};
  for (const auto& other : others_) {
    Single unused;
    auto own = cut_node(index, other, unused);
    const auto has_same_rank = [](const Operand& a, const Operand& b) {
      return a.type.tensor() != nullptr && b.type.tensor() != nullptr
                 ? a.type.tensor()->shape.size() == b.type.tensor()->shape.size()
                 : a.type == b.type;
    };
    if (std::ranges::equal(own.operands, cutouts[0].operands, has_same_rank)) cutouts.push_back(std::move(own));
  }
  made.cutout = others_.empty()
                    ? std::move(cutouts[0])
                    : with_free_sizes(std::vector(
                          std::from_range, cutouts | std::views::transform([](const Cutout& own) { return &own; })));
  return made;
}

void Cutter::free_sizes(std::span<const PlannedModel> others) {
  others_ = others;
  singles_.clear();
  follows_inputs_.resize(model_.values.size());
  for (const auto id : model_.inputs) follows_inputs_[id] = true;
  for (const auto& node : model_.nodes) {
    const bool follows =
        std::ranges::any_of(node.inputs, [this](ValueId id) { return id != no_value && follows_inputs_[id]; });
    for (const auto id : node.outputs) {
      if (id != no_value) follows_inputs_[id] = follows;
    }
  }
}

Cutout Cutter::cut_node(std::size_t index, const PlannedModel& planned, Single& made) const {
  const auto& node = model_.nodes[index];
  const auto& facts = planned.resolved.facts;
  std::vector<Operand> operands;
  for (std::size_t position = 0; position < node.inputs.size(); ++position) {
    if (node.inputs[position] == no_value) continue;
    const auto& fact = facts[made.inputs.emplace_back(node.inputs[position])];
    const auto type = fact.type.value_or(ValueType{.kind = ValueKind::none});
    operands.push_back({.positions = {position},
                        .type = type,
                        .declared = fact.declared,
                        .constant = fact.constant && (others_.empty() || !follows_inputs_[node.inputs[position]]) &&
                                    type.tensor() != nullptr && !fact.declared.optional});
  }
  std::vector<CutOutput> outputs;
  for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
    if (node.outputs[slot] != no_value)
      outputs.push_back({.slot = slot, .declared = facts[made.outputs.emplace_back(node.outputs[slot])].declared});
  }
  return cut(node, std::move(operands), outputs);
}

std::vector<ValueId> Cutter::exposed_by(const NodeSet& nodes) {
  const auto is_used = [this](ValueId id) {
    return model_.values[id].is_output || !model_.values[id].consumers.empty();
  };
  const auto is_outside = [&](std::size_t node) { return !std::ranges::binary_search(nodes, node); };
  std::vector<ValueId> exposed;
  for (const auto index : nodes) {
    const auto& outputs = single(index).outputs;
    for (const auto id : outputs) {
      const auto& value = model_.values[id];
      if (value.is_output || std::ranges::any_of(value.consumers, is_outside) ||
          (id == outputs[0] && std::ranges::none_of(outputs, is_used)))
        exposed.push_back(id);
    }
  }
  return exposed;
}

std::optional<OnnxTest> Cutter::cut_out(const NodeSet& nodes) {
  const auto names_of = [this](std::span<const ValueId> ids) {
    std::vector<std::string> names;
    for (const auto id : ids) names.push_back(model_.values[id].name);
    return names;
  };
  std::vector<Member> members;
  for (const auto index : nodes) {
    const auto& own = single(index);
    members.push_back({.cutout = &own.cutout,
                       .name = model_.nodes[index].name,
                       .operand_names = names_of(own.inputs),
                       .output_names = names_of(own.outputs)});
  }
  const auto exposed = exposed_by(nodes);
  auto joined = join(members, names_of(exposed), false);
  if (!others_.empty() && nodes.size() > 1) forget_dim_names(joined.cutout);
  OnnxTest test_case{.cutout = std::move(joined.cutout), .samples = {{}}, .tolerance = tolerance_};
  std::vector<ValueId> ids;
  ids.reserve(joined.origins.size());
  for (const auto& [member, operand] : joined.origins) ids.push_back(single(nodes[member]).inputs[operand]);
  auto feeds = tracer_.capture(ids, test_case.cutout.operands);
  if (!feeds) return std::nullopt;
  test_case.samples[0].feeds = *std::move(feeds);
  for (const auto id : exposed) test_case.samples[0].allowances.push_back(allowances_[model_.values[id].name]);

  if (const auto& first = planned_.nodes[nodes[0]]; nodes.size() == 1 && first.own && first.outputs == exposed) {
    test_case.hints = first.own->hints;
  } else {
    const bool draws = std::ranges::any_of(
        nodes, [this](std::size_t i) { return model_.nodes[i].is_random || model_.nodes[i].op == "Dropout"; });
    const auto is_unfilled = unfilled_values(model_, nodes);
    for (std::size_t i = 0; draws && i < exposed.size(); ++i) {
      if (is_random_[exposed[i]] || is_unfilled[exposed[i]]) test_case.hints.open_outputs.push_back(i);
    }
  }
  if (add_expected(judge_, test_case, test_case.samples[0])) return std::nullopt;
  // The oracle has upheld the whole model's failure, and asking it about each large cut would take long.
  if (nodes.size() > most_nodes_on_appeal) test_case.samples[0].appeal.reset();
  return test_case;
}

}  // namespace opsieve
