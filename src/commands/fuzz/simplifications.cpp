#include "commands/fuzz/simplifications.h"

#include <ranges>

#include "commands/fuzz/aten_mutations.h"

namespace opsieve::fuzz {
namespace {

using OpValues = std::map<std::string, Tensor>;

/// Each op alone comes first, since one op is most often to blame.
void keep_one_op(Proposals& to, const OpValues& values) {
  for (const auto& site : to.draft.ops.size() > 1 ? to.sites : std::vector<Site>()) {
    to.add([&values, i = site.index](Draft& draft) {
      draft.ops = {program::Op(draft.ops[i])};
      draft.outputs = draft.ops[0].outputs;
      std::erase(draft.outputs, "");
      for (const auto& name : std::set(std::from_range, draft.ops[0].inputs)) {
        if (!values.contains(name)) continue;
        const auto& value = values.at(name);
        draft.leaves.push_back({.name = name, .type = value.type});
        if (is_short_list(value.type) && value.type.shape.size() < 2) draft.leaves.back().value = value;
      }
    });
  }
}

void end_earlier(Proposals& to, const OpValues& values) {
  for (const auto& name : values | std::views::keys) {
    if (to.draft.outputs != std::vector{name}) to.add([name](Draft& draft) { draft.outputs = {name}; });
  }
  for (const auto& name : to.draft.outputs.size() > 2 ? to.draft.outputs : std::vector<std::string>())
    to.add([name](Draft& draft) { std::erase(draft.outputs, name); });
}

/// An op's outputs become inputs: generated ones, or else those that it gave.
void start_later(Proposals& to, const OpValues& values) {
  for (const auto& site : to.sites | std::views::reverse) {
    const auto& outputs = site.op().outputs;
    const auto is_inner = [&](const auto& name) {
      return values.contains(name) && !std::ranges::contains(to.draft.outputs, name);
    };
    for (const bool keeps_values : {false, true}) {
      if (!std::ranges::all_of(outputs, is_inner)) break;
      to.add([&values, outputs, keeps_values, i = site.index](Draft& draft) {
        draft.ops.erase(draft.ops.begin() + static_cast<std::ptrdiff_t>(i));
        for (const auto& name : outputs) {
          const auto& value = values.at(name);
          const bool keeps = keeps_values && info(value.type.dtype).bits >= 8 && value.type.count() <= 64;
          draft.leaves.push_back(
              {.name = name, .type = value.type, .value = keeps ? std::optional(value) : std::nullopt});
        }
      });
    }
  }
}

void bypass_op(Proposals& to, const OpValues& /*values*/) {
  for (const auto& site : to.sites) {
    for (const auto slot : {0UZ, 1UZ}) {
      if (site.input(slot) != nullptr && site.output() != nullptr && site.input(slot)->dtype == site.output()->dtype)
        to.add([from = site.op().outputs[0], source = site.op().inputs[slot]](Draft& draft) {
          draft.redirect(from, source);
        });
    }
  }
}

void drop_attribute(Proposals& to, const OpValues& /*values*/) {
  for (const auto& site : to.sites) {
    for (const auto& attribute : summary_of(site.op().name, to.draft.opset).attributes) {
      if (site.has(attribute.name) && !attribute.is_required)
        to.add([name = attribute.name, i = site.index](Draft& draft) { draft.ops[i].attributes.erase(name); });
    }
  }
}

void drop_slot(Proposals& to, const OpValues& /*values*/) {
  if (to.draft.is_aten()) return;
  for (const auto& site : to.sites) {
    const auto& op = site.op();
    const auto optional = summary_of(op.name, to.draft.opset).optional_inputs;
    for (std::size_t slot = 0; slot < op.inputs.size(); ++slot) {
      if (!op.inputs[slot].empty() && (slot >= optional.size() || optional[slot]))
        to.add([slot, i = site.index](Draft& draft) { leave_out(draft, i, slot); });
    }
    if (op.outputs.size() < 2 || site.is("Split")) continue;
    to.add([i = site.index](Draft& draft) {
      std::erase(draft.outputs, draft.ops[i].outputs.back());
      draft.ops[i].outputs.pop_back();
      if (draft.outputs.empty()) draft.outputs = {draft.ops[i].outputs[0]};
    });
  }
}

void use_plain_type(Proposals& to, const OpValues& /*values*/) {
  for (const auto old : dtypes_in(to.draft)) {
    if (old != DType::f32) to.add([=](Draft& draft) { retype(draft, old, DType::f32); });
  }
}

void use_plain_leaves(Proposals& to, const OpValues& /*values*/) {
  const auto& leaves = to.draft.leaves;
  if (std::ranges::any_of(leaves, &Leaf::symbolic))
    to.add([](Draft& draft) { std::ranges::for_each(draft.leaves, [](Leaf& leaf) { leaf.symbolic = false; }); });
  const bool is_folded = std::ranges::all_of(leaves, &Leaf::constant);
  for (const auto& leaf : leaves) {
    if (leaf.value ? !leaf.constant && leaves.size() > 1 : is_folded)
      to.add([name = leaf.name](Draft& draft) { draft.leaf(name)->constant = !draft.leaf(name)->constant; });
  }
}

void use_plain_sizes(Proposals& to, const OpValues& /*values*/) {
  for (const auto old : sizes_in(to.draft) | std::views::reverse) {
    for (const auto size : old == 0 ? Shape{2} : (old > 5 ? Shape{2, 4} : Shape()))
      to.add([=](Draft& draft) { resize(draft, old, size); });
  }
}

void use_commoner_op(Proposals& to, const OpValues& /*values*/) {
  for (const auto& site : to.sites) {
    for (const auto& other : family_of(site.op().name) | std::views::take(3)) {
      if (other == site.op().name) break;
      to.add([other, i = site.index](Draft& draft) { replace_op(draft, i, other); });
    }
  }
}

}  // namespace

std::span<const Simplification> cuts() {
  static constexpr std::array rows{keep_one_op, end_earlier, start_later, bypass_op};
  return rows;
}

std::span<const Simplification> plainer_forms() {
  static constexpr std::array rows{use_plain_type, use_plain_leaves,  drop_attribute,
                                   drop_slot,      use_plain_strides, use_plain_sizes};
  return rows;
}

std::span<const Simplification> commoner_ops() {
  static constexpr std::array rows{use_commoner_op};
  return rows;
}

}  // namespace opsieve::fuzz
