#include "commands/fuzz/traits.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <ranges>

#include "judge/causes.h"
#include "onnx/aten/call.h"

namespace opsieve::fuzz {
namespace {

/// A message goes on to describe the graph, which a cut changes.
constexpr std::size_t telling_characters = 56;

/// These vary as sizes do, and most bugs that one of them shows are shown by the others too.
bool is_geometry(std::string_view attribute) {
  constexpr auto names = std::to_array<std::string_view>(
      {"axes", "axis", "blocksize", "ends", "equation", "hidden_size", "kernel_shape", "num_groups", "num_outputs",
       "pads", "perm", "pooled_shape", "size", "starts", "strides", "to", "value"});
  return std::ranges::contains(names, attribute);
}

void add_attributes(const Site& site, Traits& traits) {
  for (const auto& [name, attribute] : site.op().attributes) {
    if (is_geometry(name) || attribute.graph || name == aten::operands_attribute) continue;
    if (name.ends_with(aten::strides_suffix)) {
      traits.insert({Trait::Kind::form, site.op().name, "strided"});
      continue;
    }
    traits.insert({Trait::Kind::attribute, site.op().name, name, site.text(name)});
  }
}

void add_forms(const Site& site, Traits& traits) {
  const auto add = [&](const char* name) { traits.insert({Trait::Kind::form, site.op().name, name}); };
  if (site.has_empty_tensor()) add(empty_form);
  if (site.input(0) != nullptr && site.rank() == 0) add("scalar");
  if (site.rank() > 5) add("high rank");
  if (std::ranges::any_of(site.draft.leaves, &Leaf::symbolic)) add("symbolic");
  if (std::ranges::all_of(site.draft.leaves, &Leaf::constant)) add(constant_form);
  for (std::size_t slot = 0; slot < site.op().inputs.size(); ++slot) {
    if (const auto* leaf = site.leaf(slot); leaf != nullptr && leaf->value && !leaf->constant) add("given late");
  }
  if (site.op().outputs.size() > 1 && !site.is("Split")) add("more outputs");
}

}  // namespace

Traits traits_of(const Draft& draft, const Types& types, std::span<const Change> changes) {
  Traits traits;
  for (const auto& site : sites_of(draft, types)) {
    const auto& op = site.op();
    traits.insert({Trait::Kind::op, op.name});
    const auto add_type = [&](const TensorType* type) {
      if (type != nullptr && type->dtype != DType::f32)
        traits.insert({Trait::Kind::type, op.name, std::string(info(type->dtype).name)});
    };
    for (std::size_t slot = 0; slot < op.inputs.size(); ++slot) {
      if (slot == 0 || site.leaf(slot) == nullptr || !is_control(*site.leaf(slot))) add_type(site.input(slot));
    }
    add_type(site.output());
    add_attributes(site, traits);
    add_forms(site, traits);
  }
  for (const auto& change : changes) {
    if (!change.topic.empty()) traits.insert({Trait::Kind::change, "", change.topic});
  }
  return traits;
}

std::string plain_message(const Verdict& verdict) {
  static const RE2 types{
      R"(tensor\(\w+\)|\b(?:b?f|[iu])\d+\w*|(?i:\b(?:b?float\w*|double|u?int\d+(?:_t)?|bool(?:ean)?)\b))"};
  auto text = generalised(verdict.own_message());
  RE2::GlobalReplace(&text, types, "#");
  return text;
}

std::string message_for_any_op(const Verdict& verdict, const Draft& draft) {
  auto text = plain_message(verdict);
  for (const auto& op : draft.ops) {
    for (auto at = text.find(op.name); at != std::string::npos; at = text.find(op.name, at))
      text.replace(at, op.name.size(), "#");
  }
  return text;
}

std::string failure_signature(const Verdict& verdict, const Draft& draft) {
  auto text =
      fmt::format("{} {} {}", name_of(verdict.status), verdict.stage, verdict.needs_edge_values() ? "edge " : "");
  if (verdict.status == Status::mismatch) return text.append(verdict.difference.coarse_name());
  // A refusal's words can be those of the op after the one that is missing.
  if (verdict.status != Status::error) return text;
  return text + message_for_any_op(verdict, draft).substr(0, telling_characters);
}

}  // namespace opsieve::fuzz
