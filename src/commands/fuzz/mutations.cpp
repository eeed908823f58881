#include "commands/fuzz/mutations.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "commands/fuzz/aten_mutations.h"
#include "commands/fuzz/attribute_values.h"
#include "onnx/aten/call.h"

namespace opsieve::fuzz {
namespace {

constexpr std::string_view broadcasting_ops =
    "Add Sub Mul Div Pow Mod Max Min Sum Mean PRelu Where And Or Xor Bit* Equal Less* Greater* Gemm MatMul* "
    "*Normalization";

/// One slot of one op.
struct Edge {
  const Site& site;
  std::size_t op = 0;
  std::size_t slot = 0;
  const TensorType& type;
  const Leaf* leaf = nullptr;

  std::string topic() const { return fmt::format("{}'s operand {}", site.op().name, slot); }
  std::string label() const { return fmt::format("{}'s operand {}", site.label(), slot); }
  bool holds_data() const { return leaf == nullptr || !is_control(*leaf); }
};

std::vector<Edge> edges_of(const Proposals& to) {
  std::vector<Edge> edges;
  for (const auto& site : to.sites) {
    for (std::size_t slot = 0; slot < site.op().inputs.size(); ++slot) {
      if (const auto* type = site.input(slot)) edges.push_back({site, site.index, slot, *type, site.leaf(slot)});
    }
  }
  return edges;
}

/// The first reader of each leaf.
std::vector<Edge> leaf_edges_of(const Proposals& to) {
  std::vector<Edge> edges;
  for (const auto& edge : edges_of(to)) {
    if (edge.leaf != nullptr && !std::ranges::contains(edges, edge.leaf, &Edge::leaf)) edges.push_back(edge);
  }
  return edges;
}

void change_leaf(Proposals& to, const Edge& edge, std::string topic, std::string_view how,
                 std::function<void(Leaf&)> edit) {
  to.add(std::move(topic), fmt::format("{} {}", edge.label(), how),
         [name = edge.leaf->name, edit = std::move(edit)](Draft& draft) { edit(*draft.leaf(name)); });
}

void reshape_leaf(Proposals& to, const Edge& edge, std::string topic, const Shape& shape) {
  if (shape == edge.type.shape) return;
  change_leaf(to, edge, std::move(topic), fmt::format("given the shape {}", shape), [=](Leaf& leaf) {
    const bool spreads = leaf.value && leaf.type.count() == 1 && is_float(leaf.type.dtype);
    reshape(leaf, shape);
    if (!spreads || !leaf.value) return;
    // The first element is still the one that a fusion expects.
    std::vector numbers(leaf.type.count(), 0.0);
    for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = leaf.value->number(0) + static_cast<double>(i % 4);
    leaf.value = Tensor::of_numbers(leaf.type, numbers);
  });
}

void set_sizes(Proposals& to, const char* topic, std::initializer_list<std::int64_t> sizes, bool one_by_one) {
  for (const auto size : sizes) {
    for (const auto old : sizes_in(to.draft)) {
      if (old != size)
        to.add(topic, fmt::format("each size of {} set to {}", old, size),
               [=](Draft& draft) { resize(draft, old, size); });
    }
    for (const auto& edge : one_by_one ? leaf_edges_of(to) : std::vector<Edge>()) {
      for (std::size_t axis = 0; axis < edge.type.shape.size() && !edge.leaf->value; ++axis) {
        auto shape = edge.type.shape;
        shape[axis] = size;
        reshape_leaf(to, edge, size == 0 ? topic : "the shape of " + edge.topic(), shape);
      }
    }
  }
}

void broadcast(Proposals& to) {
  for (const auto& edge : leaf_edges_of(to)) {
    if (!edge.site.is(broadcasting_ops) || edge.site.output() == nullptr) continue;
    std::set<Shape> shapes{{}, {1}};
    for (const auto& whole : {edge.site.output()->shape, to.draft.leaves[0].type.shape}) {
      shapes.insert({whole, Shape(whole.size(), 1), Shape(whole.size() + 1, 1)});
      for (std::size_t axis = 0; axis < whole.size(); ++axis) {
        Shape lone(whole.size() - axis, 1);
        lone[0] = whole[axis];
        auto without = whole;
        without[axis] = 1;
        shapes.insert({lone, without, Shape{whole[axis]}});
      }
      for (const auto leading : {1, 2}) {
        auto wider = edge.type.shape;
        if (wider.size() <= whole.size()) wider.insert(wider.begin(), whole.size() + 1 - wider.size(), 1);
        wider[0] = leading;
        shapes.insert(wider);
      }
    }
    for (const auto& shape : shapes) reshape_leaf(to, edge, "the shape of " + edge.topic(), shape);
  }
}

void assign(program::Op& op, const std::string& name, const AttributeValue& value) {
  op.attributes[name] = make_attribute(value);
  // These two exclude each other.
  if (name.contains("pad") && name != "output_padding" && name != "count_include_pad")
    op.attributes.erase(name == "pads" ? "auto_pad" : "pads");
}

void set_attribute(Proposals& to) {
  for (const auto& site : to.sites) {
    for (const auto& attribute : summary_of(site.op().name, to.draft.opset).attributes) {
      const auto& name = attribute.name;
      const auto topic = fmt::format("{}'s {}", site.op().name, name);
      if (site.has(name) && !attribute.is_required)
        to.add(topic, fmt::format("{}'s {} removed", site.label(), name),
               [name, i = site.index](Draft& draft) { draft.ops[i].attributes.erase(name); });
      for (const auto& value : values_for(site, attribute)) {
        const auto* integer = std::get_if<std::int64_t>(&value);
        const auto usual = attribute.is_required ? INT64_MIN : static_cast<std::int64_t>(attribute.fallback);
        if (integer != nullptr && *integer == site.integer(name, usual) && name != "axis") continue;
        to.add(topic, fmt::format("{}'s {} set to {}", site.label(), name, value_text(value)),
               [name, value, i = site.index](Draft& draft) { assign(draft.ops[i], name, value); });
      }
    }
  }
}

void set_type_throughout(Proposals& to) {
  using enum DType;
  for (const auto old : dtypes_in(to.draft)) {
    auto others = is_float(old) ? std::vector{f16, f64, bf16, f32, i32, i64, i8, u8, i16, u32, u64, boolean}
                                : std::vector{i8, u8, i16, u16, i32, u32, i64, u64};
    if (old == i8 || old == u8) others.append_range(std::array{i4, u4, f8e4m3fn, f8e5m2});
    for (const auto dtype : others) {
      if (dtype != old && old != boolean && (!to.draft.is_aten() || !aten::torch_name(dtype).empty()))
        to.add("a type", fmt::format("{} turned into {}", info(old).name, info(dtype).name),
               [=](Draft& draft) { retype(draft, old, dtype); });
    }
  }
}

void set_type(Proposals& to) {
  using enum DType;
  set_type_throughout(to);
  for (const auto& site : to.sites) {
    for (const auto& [old, dtype] : {std::pair(u8, i8), {i8, u8}, {i64, i32}}) {
      std::vector<std::string> names;
      for (std::size_t slot = 0; slot < site.op().inputs.size(); ++slot) {
        if (site.leaf(slot) != nullptr && site.leaf(slot)->type.dtype == old) names.push_back(site.leaf(slot)->name);
      }
      if (names.empty()) continue;
      to.add("a type", fmt::format("{}'s {} operands turned into {}", site.label(), info(old).name, info(dtype).name),
             [=](Draft& draft) {
               for (const auto& name : names) retype(*draft.leaf(name), dtype);
             });
    }
  }
  for (const auto& edge : leaf_edges_of(to)) {
    for (const auto dtype : edge.site.is("Pow") ? std::vector{f16, f64, i32, i64} : std::vector<DType>())
      change_leaf(to, edge, "a type", fmt::format("turned into {}", info(dtype).name),
                  [=](Leaf& leaf) { retype(leaf, dtype); });
  }
}

void swap_operands(Proposals& to) {
  for (const auto& site : to.sites) {
    const auto first = site.is("Where") ? 1UZ : 0UZ;
    if (site.input(first) == nullptr || site.input(first + 1) == nullptr) continue;
    if (site.input(first)->dtype != site.input(first + 1)->dtype) continue;
    const auto topic = fmt::format("the order of {}'s operands", site.op().name);
    to.add(topic, site.label() + "'s operands swapped", [=, i = site.index](Draft& draft) {
      std::swap(draft.ops[i].inputs[first], draft.ops[i].inputs[first + 1]);
    });
    for (const auto kept : {first, first + 1})
      to.add(topic, fmt::format("{}'s operand {} read twice", site.label(), kept), [=, i = site.index](Draft& draft) {
        auto& inputs = draft.ops[i].inputs;
        inputs[kept == first ? first + 1 : first] = inputs[kept];
      });
  }
}

/// Lists near a list of shapes, axes or the like.
std::set<std::vector<double>> lists_near(const Edge& edge, const std::vector<double>& old) {
  std::set<std::vector<double>> lists{{old.rbegin(), old.rend()}};
  for (std::size_t i = 0; i < std::min(old.size(), 10UZ); ++i) {
    const double value = std::abs(old[i]) < 1e9 ? old[i] : 0;
    std::vector others{0.0, 1.0, -1.0, -value, value + 1, value - 1, 2 * value};
    if (edge.site.is("Slice")) others.append_range(std::array{-3.0, 100.0, -100.0, 0x1p63, -0x1p63});
    if (is_float(edge.type.dtype))
      others.append_range(std::array{value / 2, value + 0.25, value * 1.03, 3.0, 4.0, 0.6});
    for (const auto other : others) {
      auto list = old;
      list[i] = other;
      lists.insert(list);
    }
  }
  if (edge.type.shape.size() == 1 && !old.empty()) {
    lists.insert({old.begin() + 1, old.end()});
    for (const double more : {0, 1, -2}) {
      auto list = old;
      list.push_back(more);
      lists.insert(list);
    }
  }
  lists.erase(old);
  return lists;
}

void set_value(Proposals& to) {
  for (const auto& edge : leaf_edges_of(to)) {
    const auto count = edge.type.count();
    if ((!edge.leaf->value && !edge.leaf->constant) || info(edge.type.dtype).bits < 8) continue;
    const auto lists = edge.leaf->value
                           ? lists_near(edge, edge.site.numbers(edge.slot))
                           : std::set{std::vector(count, 0.0), std::vector(count, 1.0), std::vector(count, -1.0)};
    for (const auto& list : count <= 256 ? lists : std::set<std::vector<double>>()) {
      auto type = edge.type;
      if (list.size() != count) type.shape = {std::ssize(list)};
      const auto value = Tensor::of_numbers(type, list);
      change_leaf(to, edge, "the value of " + edge.topic(), "set to " + value.values_text(10), [=](Leaf& leaf) {
        leaf.type = value.type;
        leaf.value = value;
      });
    }
  }
}

void set_rank(Proposals& to) {
  const auto rank_of = [](const Leaf& leaf) { return leaf.value ? 0 : leaf.type.shape.size(); };
  const auto most = to.draft.leaves.empty() ? 0 : std::ranges::max(to.draft.leaves | std::views::transform(rank_of));
  const std::vector<std::pair<const char*, std::function<void(Shape&)>>> ways{
      {"a first axis of 1 added", [](Shape& shape) { shape.insert(shape.begin(), 1); }},
      {"two first axes added", [](Shape& shape) { shape.insert(shape.begin(), {2, 3}); }},
      {"four first axes added", [](Shape& shape) { shape.insert(shape.begin(), {2, 1, 1, 2}); }},
      {"a last axis added", [](Shape& shape) { shape.push_back(3); }},
      {"the first axis removed", [](Shape& shape) { shape.erase(shape.begin()); }},
      {"the last axis removed", [](Shape& shape) { shape.pop_back(); }},
      {"all axes but the last removed", [](Shape& shape) { shape = {shape.back()}; }},
      {"all axes removed", [](Shape& shape) { shape.clear(); }}};
  for (const auto& [text, edit] : most > 0 ? ways : decltype(ways)()) {
    for (const bool weights_too : {false, true}) {
      to.add("a rank", fmt::format("{}{}", text, weights_too ? ", in weights too" : ""), [=](Draft& draft) {
        for (auto& leaf : draft.leaves) {
          if (rank_of(leaf) > 0 && (leaf.constant ? weights_too && rank_of(leaf) > 1 : rank_of(leaf) == most))
            edit(leaf.type.shape);
        }
      });
      if (std::ranges::none_of(to.draft.leaves, [&](const Leaf& leaf) { return leaf.constant && rank_of(leaf) > 1; }))
        break;
    }
  }
}

std::vector<std::pair<const char*, Extension>> no_ops_for(const TensorType& type) {
  const auto rank = std::ssize(type.shape);
  const Shape axes(std::from_range, std::views::iota(std::int64_t{0}, rank));
  const auto cast = [](Chain& chain, DType dtype) {
    chain.then("Cast", {}, {{"to", std::int64_t{std::to_underlying(dtype)}}});
  };
  const auto zero = integer_list({0});
  return {
      {"Identity", [](Chain& chain) { chain.then("Identity"); }},
      {"Dropout", [](Chain& chain) { chain.then("Dropout"); }},
      {"Transpose", [=](Chain& chain) { chain.then("Transpose", {}, {{"perm", axes}}); }},
      {"pair of Transposes", [](Chain& chain) { chain.then("Transpose").then("Transpose"); }},
      {"Cast", [=](Chain& chain) { cast(chain, type.dtype); }},
      {"Reshape", [=](Chain& chain) { chain.then("Reshape", {integer_list(type.shape)}); }},
      {"Expand", [=](Chain& chain) { chain.then("Expand", {integer_list({1})}); }},
      {"Pad", [=](Chain& chain) { chain.then("Pad", {integer_list(Shape(2 * axes.size(), 0))}); }},
      {"Slice", [=](Chain& chain) { chain.then("Slice", {zero, integer_list({INT64_MAX})}); }},
      {"Unsqueeze and Squeeze", [=](Chain& chain) { chain.then("Unsqueeze", {zero}).then("Squeeze", {zero}); }},
      {"Add", [=](Chain& chain) { chain.then("Add", {scalar_of(type.dtype, 0)}); }},
      {"Mul", [=](Chain& chain) { chain.then("Mul", {scalar_of(type.dtype, 1)}); }},
      {"pair of Negs", [](Chain& chain) { chain.then("Neg").then("Neg"); }},
  };
}

void insert_no_op(Proposals& to) {
  for (const auto& edge : edges_of(to)) {
    // A constant's no-op is folded at once, so one kind will do.
    const bool is_constant = edge.leaf != nullptr && (edge.leaf->constant || edge.leaf->value);
    for (const auto& [name, extend] : no_ops_for(edge.type) | std::views::take(is_constant ? 1 : 99))
      to.add(no_op_topic, fmt::format("a no-op {} before {}", name, edge.label()),
             [extend, op = edge.op, slot = edge.slot](Draft& draft) { insert_before(draft, op, slot, extend); });
  }
}

void add_output(Proposals& to) {
  for (const auto& site : to.sites) {
    const auto& outputs = site.op().outputs;
    if (site.output() != nullptr && !std::ranges::contains(to.draft.outputs, outputs[0])) {
      const auto topic = "another reader";
      to.add(topic, site.label() + "'s value made an output",
             [name = outputs[0]](Draft& draft) { draft.outputs.push_back(name); });
      to.add(topic, site.label() + "'s value read by a Neg too", [name = outputs[0]](Draft& draft) {
        draft.outputs.push_back(Chain(draft, draft.ops.size(), name).then("Neg").end());
      });
    }
    // Some outputs exist only in training.
    if (outputs.size() >= summary_of(site.op().name, to.draft.opset).outputs || site.is("Dropout BatchNormalization"))
      continue;
    to.add(site.op().name + "'s outputs", site.label() + " given its next output", [i = site.index](Draft& draft) {
      draft.outputs.push_back(draft.fresh_name());
      draft.ops[i].outputs.push_back(draft.outputs.back());
    });
  }
}

void drop_operand(Proposals& to) {
  for (const auto& edge : edges_of(to)) {
    const auto optional = summary_of(edge.site.op().name, to.draft.opset).optional_inputs;
    if (edge.slot >= optional.size() || optional[edge.slot])
      to.add(edge.topic(), edge.label() + " left out",
             [op = edge.op, slot = edge.slot](Draft& draft) { leave_out(draft, op, slot); });
  }
}

void toggle_constant(Proposals& to) {
  for (const auto& edge : leaf_edges_of(to))
    change_leaf(to, edge, "a constant", edge.leaf->constant ? "made an input" : "made a constant",
                [](Leaf& leaf) { leaf.symbolic = false, leaf.constant = !leaf.constant; });
  to.add("a constant", "all inputs made constants", [](Draft& draft) {
    for (auto& leaf : draft.leaves) leaf.symbolic = false, leaf.constant = true;
  });
}

void make_symbolic(Proposals& to) {
  to.add("symbolic sizes", "all sizes made symbolic", [](Draft& draft) {
    for (auto& leaf : draft.leaves) leaf.symbolic = !leaf.constant && !leaf.value;
  });
}

void quantize(Proposals& to) {
  for (const auto& [dtype, zero] : {std::pair(DType::u8, 120), {DType::i8, 0}, {DType::i8, -9}}) {
    const auto through = [=](double scale) -> Extension {
      return [step = scalar_of(DType::f32, scale), point = scalar_of(dtype, zero)](Chain& chain) {
        chain.then("QuantizeLinear", {step, point}).then("DequantizeLinear", {step, point});
      };
    };
    for (const auto& site : to.sites) {
      if (site.output() == nullptr || site.output()->dtype != DType::f32 || site.is("*izeLinear")) continue;
      std::vector<std::size_t> slots;
      for (std::size_t slot = 0; slot < std::min(site.op().inputs.size(), 2UZ); ++slot) {
        if (site.input(slot) != nullptr && site.input(slot)->dtype == DType::f32) slots.push_back(slot);
      }
      for (const double scale : {0.047, 0.083}) {
        const auto text = fmt::format("{} quantized to {} at {}, with a last scale of {}", site.label(),
                                      info(dtype).name, zero, scale);
        to.add("quantization", text, [=, i = site.index](Draft& draft) {
          insert_after(draft, i, through(scale));
          for (std::size_t added = 0; const auto slot : slots)
            insert_before(draft, i + (2 * added++), slot, through(0.047));
        });
      }
    }
  }
}

void swap_op(Proposals& to) {
  for (const auto& site : to.draft.ops.size() > 1 ? to.sites : std::vector<Site>()) {
    for (const auto& other : family_of(site.op().name)) {
      if (other != site.op().name)
        to.add(kindred_op_topic + site.op().name, fmt::format("{} replaced by {}", site.label(), other),
               [other, i = site.index](Draft& draft) { replace_op(draft, i, other); });
    }
  }
}

void set_opset(Proposals& to) {
  const auto versions_at = [&](int opset) {
    const auto version_of = [=](const program::Op& op) { return summary_of(op.name, opset).version; };
    return std::vector(std::from_range, to.draft.ops | std::views::transform(version_of));
  };
  std::set seen{versions_at(to.draft.opset)};
  for (int opset = 9; opset <= 23; ++opset) {
    if (const auto versions = versions_at(opset); !std::ranges::contains(versions, 0) && seen.insert(versions).second)
      to.add(opset_topic, fmt::format("the opset set to {}", opset), [=](Draft& draft) { draft.opset = opset; });
  }
}

struct Mutation {
  std::string_view name;
  std::size_t weight = 1;  // by the bugs that it finds
  void (*propose)(Proposals&) = nullptr;
  bool may_need_equal_sizes = false;
};

constexpr auto mutations = std::to_array<Mutation>({
    {"a size of 0", 2, [](Proposals& to) { set_sizes(to, "an empty tensor", {0}, true); }},
    {"a broadcast", 4, broadcast},
    {"an attribute", 6, set_attribute, true},
    {"a type", 3, set_type},
    {"swapped operands", 2, swap_operands, true},
    {"a constant's value", 4, set_value, true},
    {"a rank", 2, set_rank},
    {"a size of 1", 2, [](Proposals& to) { set_sizes(to, "a size", {1}, true); }},
    {"a tile's tail", 1, [](Proposals& to) { set_sizes(to, "a size", {2, 7, 17, 32, 67}, false); }},
    {"a no-op", 1, insert_no_op},
    {"another output", 1, add_output},
    {"an operand left out", 1, drop_operand},
    {"constant against input", 1, toggle_constant},
    {"symbolic sizes", 1, make_symbolic},
    {"quantization", 1, quantize},
    {"a kindred op", 1, swap_op},
    {"an opset", 1, set_opset},
});

constexpr auto aten_mutations = std::to_array<Mutation>({
    {"a layout", 4, set_strides},
    {"an argument", 4, set_argument},
    {"a type", 3, set_type_throughout},
    {"a size of 0", 1, [](Proposals& to) { set_sizes(to, "an empty tensor", {0}, false); }},
    {"a size of 1", 2, [](Proposals& to) { set_sizes(to, "a size", {1}, true); }},
    {"a tile's tail", 2, [](Proposals& to) { set_sizes(to, "a size", {2, 7, 17, 32, 67}, false); }},
    {"another output", 1, add_output},
});

std::span<const Mutation> mutations_for(const Draft& draft) {
  return draft.is_aten() ? std::span<const Mutation>(aten_mutations) : mutations;
}

std::vector<Change> changes_by(const Mutation& mutation, const Draft& draft, const Types& types) {
  Proposals proposals{.draft = draft, .types = types};
  mutation.propose(proposals);
  for (auto& change : proposals.changes) change.mutation = mutation.name;
  return std::move(proposals.changes);
}

}  // namespace

std::vector<Change> single_changes(const Draft& draft, const Types& types, Random order) {
  std::multimap<double, Change> by_turn;
  for (const auto& mutation : mutations_for(draft)) {
    auto changes = changes_by(mutation, draft, types);
    for (double turn = order.real(0, 1); !changes.empty(); ++turn) {
      std::swap(changes[order.below(changes.size())], changes.back());
      by_turn.emplace(turn / static_cast<double>(mutation.weight), std::move(changes.back()));
      changes.pop_back();
    }
  }
  return {std::from_range, by_turn | std::views::values | std::views::as_rvalue};
}

std::optional<Change> any_change(const Draft& draft, const Types& types, Random& random) {
  std::vector<const Mutation*> lots;
  for (const auto& mutation : mutations_for(draft)) lots.insert(lots.end(), mutation.weight, &mutation);
  auto changes = changes_by(*lots[random.below(lots.size())], draft, types);
  return changes.empty() ? std::nullopt : std::optional(std::move(changes[random.below(changes.size())]));
}

std::optional<Change> equal_sizes_for(const Change& change) {
  const auto* mutation = std::ranges::find(mutations, change.mutation, &Mutation::name);
  if (mutation == mutations.end() || !mutation->may_need_equal_sizes) return std::nullopt;
  return Change{.text = "all sizes set to 4",
                .edit = [](Draft& draft) { resize(draft, [](std::int64_t size) { return size > 1 ? 4 : size; }); },
                .mutation = "a tile's tail"};
}

}  // namespace opsieve::fuzz
