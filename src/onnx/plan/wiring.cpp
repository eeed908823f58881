#include "onnx/plan/wiring.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <queue>
#include <ranges>

#include "base/hash.h"
#include "base/text.h"
#include "onnx/graph/join.h"
#include "onnx/plan/recipes.h"

namespace opsieve {
namespace {

/// Changing this, or what goes into a group's key, renames every group in users' stores and expectations.
constexpr int group_key_version = 1;
constexpr std::size_t refinements = 6;

std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  auto x = (a ^ (a >> 31)) * 0x9E3779B97F4A7C15U + b + 1;
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
  return x ^ (x >> 27);
}

std::size_t place_in(const NodeSet& group, std::size_t node) {
  return static_cast<std::size_t>(std::ranges::lower_bound(group, node) - group.begin());
}

bool can_join(const PlannedNode& node) {
  return node.own && node.own->blocked.empty() &&
         std::ranges::none_of(node.own->cutout.operands, &Operand::is_empty_sequence);
}

bool is_general(const Recipe& recipe, const Operand& operand) {
  return operand.type.tensors.empty() || recipe.text() == general_recipe(operand.type.tensors[0].dtype).text();
}

/// The listed ops take any finite value. Their recipes are narrow only so that small errors show.
bool may_state_a_domain(const Recipe& recipe, std::string_view op) {
  constexpr auto total = std::to_array<std::string_view>(
      {"Add", "Conv", "Gemm", "GroupNormalization", "InstanceNormalization", "LayerNormalization", "MatMul", "Sub"});
  return (recipe.kind != Recipe::Kind::uniform || recipe.low > -1) && !std::ranges::contains(total, op);
}

int precision_rank(DType dtype) {
  return dtype == DType::bf16 ? 3 : (dtype == DType::f16 ? 2 : (dtype == DType::f32 ? 1 : 0));
}

struct Read {
  std::size_t reader;
  std::size_t operand;
  std::size_t value;  // in `values`
};

/// `values` has each one's producer and output, or the number of nodes for an input of the group.
void refine(std::vector<std::uint64_t>& colours, std::span<const Read> reads,
            std::span<const std::pair<std::size_t, std::size_t>> values) {
  std::vector<std::uint64_t> of_values;
  of_values.reserve(values.size());
  for (const auto& [producer, output] : values)
    of_values.push_back(mix(producer < colours.size() ? colours[producer] : 0, output));
  // Sums, since the order of the readers must not matter.
  for (const auto& read : reads) of_values[read.value] += mix(colours[read.reader], read.operand);
  for (auto& colour : colours) colour = mix(colour, 0);
  for (const auto& read : reads) colours[read.reader] += mix(of_values[read.value], 2 * read.operand);
  for (std::size_t i = 0; i < values.size(); ++i) {
    if (values[i].first < colours.size()) colours[values[i].first] += mix(of_values[i], (2 * values[i].second) + 1);
  }
}

/// Places in a group, each after its producers. Between nodes of one colour, the positions of their producers decide.
std::vector<std::size_t> order_by_colour(std::span<const std::uint64_t> colours,
                                         std::span<const std::vector<std::size_t>> producers) {
  using Ready = std::tuple<std::uint64_t, std::vector<std::size_t>, std::size_t>;
  std::priority_queue<Ready, std::vector<Ready>, std::greater<>> ready;
  std::vector<std::size_t> positions(colours.size());
  const auto make_ready = [&](std::size_t place) {
    const auto position_of = [&](std::size_t producer) { return positions[producer]; };
    ready.emplace(colours[place], std::vector(std::from_range, producers[place] | std::views::transform(position_of)),
                  place);
  };
  std::vector<NodeSet> readers(colours.size());
  std::vector<std::size_t> awaited(colours.size());
  for (std::size_t place = 0; place < colours.size(); ++place) {
    for (const auto producer : producers[place]) readers[producer].push_back(place);
    awaited[place] = producers[place].size();
    if (awaited[place] == 0) make_ready(place);
  }
  std::vector<std::size_t> order;
  while (!ready.empty()) {
    const auto next = std::get<2>(ready.top());
    ready.pop();
    positions[next] = order.size();
    order.push_back(next);
    for (const auto reader : readers[next]) {
      if (--awaited[reader] == 0) make_ready(reader);
    }
  }
  return order;
}

}  // namespace

Wiring::Wiring(const PlannedModel& model)
    : model_(model), neighbours_(model.nodes.size()), labels_(model.nodes.size()) {
  for (std::size_t i = 0; i < model.nodes.size(); ++i) {
    const auto& node = model.nodes[i];
    for (const auto id : node.inputs) readers_[id].push_back(i);
    if (!can_join(node)) continue;
    labels_[i] = hash64(node.own->id);
    for (std::size_t operand = 0; operand < node.inputs.size(); ++operand) {
      const auto source = sources_.find(node.inputs[operand]);
      if (source == sources_.end() || node.own->cutout.operands[operand].constant) continue;
      auto& of_producer = neighbours_[source->second.node];
      if (!of_producer.empty() && of_producer.back() == i) continue;
      neighbours_[i].push_back(source->second.node);
      of_producer.push_back(i);
    }
    for (std::size_t output = 0; output < node.outputs.size(); ++output)
      sources_[node.outputs[output]] = {.node = i, .output = output};
  }
}

const Wiring::Source* Wiring::source_in(const NodeSet& group, const PlannedNode& node, std::size_t operand) const {
  const auto source = sources_.find(node.inputs[operand]);
  const bool is_inside = source != sources_.end() && !node.own->cutout.operands[operand].constant &&
                         std::ranges::binary_search(group, source->second.node);
  return is_inside ? &source->second : nullptr;
}

bool Wiring::is_exposed(const NodeSet& group, ValueId value) const {
  const auto readers = readers_.find(value);
  return model_.outputs.contains(value) || readers == readers_.end() ||
         !std::ranges::all_of(readers->second,
                              [&](std::size_t reader) { return std::ranges::binary_search(group, reader); });
}

// Colour refinement: a node's colour takes in those of the nodes that it reads from, feeds, or shares an input with.
std::vector<std::uint64_t> Wiring::colours_of(const NodeSet& group) const {
  std::vector<Read> reads;
  std::map<ValueId, std::size_t> places;
  std::vector<std::pair<std::size_t, std::size_t>> values;
  std::vector<std::uint64_t> colours;
  for (const auto index : group) {
    const auto& node = model_.nodes[index];
    for (std::size_t operand = 0; operand < node.inputs.size(); ++operand) {
      if (node.own->cutout.operands[operand].constant) continue;
      const auto [place, is_new] = places.try_emplace(node.inputs[operand], values.size());
      const auto* source = source_in(group, node, operand);
      if (is_new)
        values.emplace_back(source != nullptr ? place_in(group, source->node) : group.size(),
                            source != nullptr ? source->output : 0);
      reads.push_back({.reader = colours.size(), .operand = operand, .value = place->second});
    }
    auto& colour = colours.emplace_back(labels_[index]);
    for (const auto id : node.outputs) colour = mix(colour, is_exposed(group, id) ? 1 : 0);
  }
  for (std::size_t round = 0; round < std::min(refinements, group.size()); ++round) refine(colours, reads, values);
  return colours;
}

std::uint64_t Wiring::shape_of(const NodeSet& group) const {
  std::uint64_t sum = 0;
  for (const auto colour : colours_of(group)) sum += mix(colour, 0);
  return sum;
}

std::uint64_t Wiring::bytes_of(const NodeSet& group) const {
  std::uint64_t bytes = 0;
  for (const auto index : group) bytes += model_.nodes[index].own->bytes;
  return bytes;
}

std::vector<NodeSet> Wiring::pairs_in(const NodeSet& group) const {
  std::vector<NodeSet> pairs;
  for (const auto node : group) {
    for (const auto other : neighbours_[node]) {
      if (other > node) break;
      if (std::ranges::binary_search(group, other)) pairs.push_back({other, node});
    }
  }
  return pairs;
}

bool Wiring::is_wide(std::size_t node) const {
  return std::max(model_.nodes[node].inputs.size(), model_.nodes[node].outputs.size()) > most_neighbours;
}

Wiring::Links Wiring::links() const {
  Links links;
  for (std::size_t reader = 0; reader < neighbours_.size(); ++reader) {
    if (neighbours_[reader].empty()) continue;
    const auto& node = model_.nodes[reader];
    for (std::size_t operand = 0; operand < node.inputs.size(); ++operand) {
      const auto source = sources_.find(node.inputs[operand]);
      if (source == sources_.end() || node.own->cutout.operands[operand].constant) continue;
      const auto [producer, output] = source->second;
      links[{producer, reader}] += mix(is_wide(producer) ? 0 : output, is_wide(reader) ? 0 : operand);
    }
  }
  return links;
}

std::vector<std::uint64_t> Wiring::surroundings(const Links& links, std::size_t steps) const {
  auto colours = labels_;
  for (std::size_t node = 0; node < colours.size(); ++node) {
    colours[node] = mix(colours[node], neighbours_[node].size());
    for (const auto id : model_.nodes[node].outputs)
      colours[node] = mix(colours[node], model_.outputs.contains(id) ? 1 : 0);
  }
  for (; steps > 0; --steps) {
    const auto before = colours;
    for (const auto& [ends, slots] : links) {
      colours[ends.second] += mix(before[ends.first], 2 * slots);
      colours[ends.first] += mix(before[ends.second], (2 * slots) + 1);
    }
  }
  return colours;
}

// Beside the crowded node, a group has at most depth - 1 of its neighbours, and reaches depth - 2 steps beyond one.
std::vector<NodeSet> Wiring::sampled_neighbours(std::size_t depth) const {
  auto sampled = neighbours_;
  const auto is_crowd = [](const NodeSet& nodes) { return nodes.size() > most_neighbours; };
  if (std::ranges::none_of(sampled, is_crowd)) return sampled;
  const auto slots = links();
  const auto colours = surroundings(slots, depth - 2);
  for (std::size_t node = 0; node < sampled.size(); ++node) {
    if (!is_crowd(sampled[node])) continue;
    std::map<std::tuple<bool, std::uint64_t, std::uint64_t>, std::size_t> counts;
    for (const auto other : std::exchange(sampled[node], {})) {
      if (++counts[{other < node, slots.at(std::minmax(node, other)), colours[other]}] < depth)
        sampled[node].push_back(other);
    }
  }
  return sampled;
}

std::vector<std::vector<std::size_t>> Wiring::producers_in(const NodeSet& group) const {
  std::vector<std::vector<std::size_t>> producers;
  for (const auto index : group) {
    const auto& node = model_.nodes[index];
    auto& own = producers.emplace_back();
    for (std::size_t operand = 0; operand < node.inputs.size(); ++operand) {
      if (const auto* source = source_in(group, node, operand)) own.push_back(place_in(group, source->node));
    }
  }
  return producers;
}

std::vector<std::size_t> Wiring::order_of(const NodeSet& group) const {
  const auto producers = producers_in(group);
  std::vector<std::size_t> order;
  std::vector<bool> is_visited(group.size());
  // Each entry is a place and the number of its producers that were visited. A window may be too deep for recursion.
  std::vector<std::pair<std::size_t, std::size_t>> path;
  const auto enter = [&](std::size_t place) {
    if (!is_visited[place]) path.emplace_back(place, 0);
    is_visited[place] = true;
  };
  for (const auto start : order_by_colour(colours_of(group), producers) | std::views::reverse) {
    enter(start);
    while (!path.empty()) {
      if (auto& [place, visited] = path.back(); visited < producers[place].size()) {
        enter(producers[place][visited++]);
      } else {
        order.push_back(group[place]);
        path.pop_back();
      }
    }
  }
  return order;
}

Case Wiring::cut_group(std::span<const std::size_t> order, bool with_graph) const {
  NodeSet group(std::from_range, order);
  std::ranges::sort(group);
  std::map<ValueId, std::string> names;
  std::vector<Member> members;
  std::vector<std::string> outputs;
  std::vector<std::string> ops;
  Case made;
  KeyBuilder key{group_key_version};
  for (std::size_t count = 0; const auto index : order) {
    const auto& node = model_.nodes[index];
    auto& member =
        members.emplace_back(Member{.cutout = &node.own->cutout, .name = fmt::format("n{}", members.size())});
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      // Whether two equal constants share a name is an accident of the exporter, so each slot gets its own.
      std::string own_name;
      auto& name = node.own->cutout.operands[i].constant ? own_name : names[node.inputs[i]];
      if (name.empty()) name = fmt::format("x{}", count++);
      member.operand_names.push_back(name);
    }
    for (const auto id : node.outputs) {
      const bool exposed = is_exposed(group, id);
      member.output_names.push_back(names[id] = fmt::format("{}{}", exposed ? 'y' : 't', count++));
      if (exposed) outputs.push_back(names[id]);
    }
    key.add("case", node.own->id)
        .add("reads", fmt::format("{}", fmt::join(member.operand_names, " ")))
        .add("writes", fmt::format("{}", fmt::join(member.output_names, " ")));
    made.members.push_back(node.own->id);
    made.opset = std::max(made.opset, node.own->opset);
    if (node.own->domain == aten_domain) made.domain = aten_domain;
    for (const auto& [name, value] : with_graph ? node.own->attributes : std::map<std::string, std::string>{})
      made.attributes[member.name + "." + name] = value;
    ops.push_back(node.own->op);
  }
  made.qualified_op = made.op = fmt::format("{}", fmt::join(ops, "+"));
  made.id = (ops.size() <= 3 ? slug(fmt::format("{}", fmt::join(ops, "_"))) : fmt::format("Group{}", ops.size())) +
            "-" + key.finish_short();
  if (!with_graph) return made;

  auto joined = join(members, outputs, false);
  made.cutout = std::move(joined.cutout);
  made.origins = std::move(joined.origins);
  for (std::size_t i = 0; i < made.origins.size(); ++i) {
    made.recipes.push_back(model_.nodes[order[made.origins[i].first]].own->recipes[made.origins[i].second]);
    made.cutout.operands[i].positions = {i};
  }
  describe_data(order, group, made);
  describe_outputs(order, group, made);
  return made;
}

void Wiring::describe_data(std::span<const std::size_t> order, const NodeSet& group, Case& made) const {
  std::map<ValueId, std::size_t> shared;  // operands of the group
  for (std::size_t i = 0; const auto& [member, operand] : made.origins) {
    if (!made.cutout.operands[i].constant) shared[model_.nodes[order[member]].inputs[operand]] = i;
    made.bytes += made.cutout.operands[i++].type.byte_size();
  }
  for (const auto index : order) {
    const auto& node = model_.nodes[index];
    made.bytes += node.own->bytes;
    for (std::size_t i = 0; i < node.inputs.size(); ++i) {
      const auto& operand = node.own->cutout.operands[i];
      const auto& recipe = node.own->recipes[i];
      const auto dtype = operand.type.tensors.empty() ? DType::undefined : operand.type.tensors[0].dtype;
      made.bytes -= std::min<std::uint64_t>(made.bytes, operand.type.byte_size());
      if (operand.constant) continue;
      if (precision_rank(dtype) > precision_rank(made.narrowest_float)) made.narrowest_float = dtype;
      if (const auto* source = source_in(group, node, i)) {
        made.needs_real_values = made.needs_real_values || operand.value || model_.nodes[source->node].data_shaped;
        made.may_leave_domain = made.may_leave_domain || (is_float(dtype) && may_state_a_domain(recipe, node.own->op));
        continue;
      }
      // Where several nodes read one input, a recorded value goes first, and then a recipe that keeps to a domain.
      const auto place = shared.at(node.inputs[i]);
      auto& own = made.cutout.operands[place];
      if (!own.value) own.value = operand.value;
      if (!operand.value && is_general(made.recipes[place], own)) made.recipes[place] = recipe;
    }
  }
}

// A random value, or the position of a tie, leaves open all that follows from it.
void Wiring::describe_outputs(std::span<const std::size_t> order, const NodeSet& group, Case& made) const {
  std::set<ValueId> open;
  for (std::size_t count = 0; const auto index : order) {
    const auto& node = model_.nodes[index];
    const auto& hints = node.own->hints;
    made.hints.means_infinity = made.hints.means_infinity || hints.means_infinity;
    const bool has_ties = hints.ties.has_value();
    const auto ties = hints.ties.value_or(Ties{});
    const bool inherits = std::ranges::any_of(node.inputs, [&](ValueId id) { return open.contains(id); });
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const bool may_tie = has_ties && (ties.index_output == i || ties.any_order);
      if (inherits || may_tie || std::ranges::contains(hints.open_outputs, i)) open.insert(node.outputs[i]);
      if (!is_exposed(group, node.outputs[i])) continue;
      if (open.contains(node.outputs[i])) made.hints.open_outputs.push_back(count);
      made.hints.unit_scale = made.hints.unit_scale || hints.unit_scale;
      ++count;
    }
  }
}

}  // namespace opsieve
