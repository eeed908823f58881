#include "commands/fuzz/seeds.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <ranges>

#include "base/error.h"
#include "base/hash.h"
#include "commands/fuzz/mutations.h"
#include "commands/fuzz/seeds/library.h"
#include "commands/ops/op_plan.h"
#include "onnx/aten/call.h"
#include "onnx/plan/groups.h"
#include "results/run.h"

namespace opsieve::fuzz {
namespace {

constexpr std::size_t depth_of_groups = 3;
constexpr std::int64_t largest_seed_size = 16;

struct Named {
  std::string name;
  Draft draft;
};

enum class SeedKind : std::uint8_t { pattern, op, aten };

/// Many rewrites leave alone a node that gives an output of the graph, so a pattern gets a node after it.
Draft parsed_seed(const SeedText& seed, const std::string& choice, SeedKind kind) {
  static const auto shared =
      Draft::parse(fmt::format(R"(<opset_import: ["": 1]> g () => () <{}> {{}})", shared_constants));
  std::string graph{seed.graph};
  RE2::GlobalReplace(&graph, R"(\$)", choice);
  graph.insert(graph.find(')') + 1, " => ()");
  auto draft = Draft::parse(
      fmt::format(R"(<opset_import: ["{}": {}]> g {})", kind == SeedKind::aten ? aten_domain : "", seed.opset, graph));
  std::set<std::string> read;
  for (const auto& op : draft.ops) {
    for (const auto name : program::reads_of(op)) read.emplace(name);
  }
  for (const auto& leaf : shared.leaves) {
    if (draft.leaf(leaf.name) == nullptr) draft.leaves.push_back(leaf);
  }
  for (auto op : std::vector(draft.ops)) {
    for (auto& name : op.outputs | std::views::filter([&](const auto& own) { return !read.contains(own); })) {
      // Many passes spare an op that gives an output, so a Neg follows. It would keep a conversion from most types.
      const bool converts = op.name == "QuantizeLinear" || op.name == "Cast";
      const bool is_wrapped = kind == SeedKind::pattern && !converts && !op.name.starts_with("Transpose");
      draft.outputs.push_back(is_wrapped ? Chain(draft, draft.ops.size(), name).then("Neg").end() : name);
    }
  }
  draft.prune();
  return draft;
}

std::optional<Seed> seed_from(Named named, Lane& lane, std::string& problem) {
  named.draft.number_values();
  const DraftTest test{lane, named.draft, 0};
  problem = test.problem();
  if (!problem.empty()) return std::nullopt;
  return Seed{.id = fmt::format("{}-{}", slug(named.name), digest(named.draft.text()).substr(0, 16)),
              .name = named.name,
              .draft = named.draft,
              .types = test.types(),
              .singles = single_changes(named.draft, test.types(), Random(0)).size()};
}

/// ONNX's inference does not count the elements of a Reshape. ATen's has no inference here, so PyTorch is asked.
bool fits_together(const Draft& draft, Lane& lane) {
  if (draft.is_aten()) {
    // Only the sizes matter, so zeros do, which are valid as indices too.
    const auto cutout = draft.cutout({});
    std::vector<Feed> feeds;
    feeds.reserve(cutout.operands.size());
    for (const auto& operand : cutout.operands) feeds.push_back(generate(operand.type, Recipe::steps(0, 0), 0));
    return lane.evaluate(cutout, feeds).has_value();
  }
  const auto inferred = draft.infer_types();
  const auto count_of = [&](const std::string& name) -> std::optional<std::size_t> {
    if (const auto* leaf = draft.leaf(name)) return leaf->type.count();
    const auto type = inferred->contains(name) ? inferred->at(name).complete() : std::nullopt;
    return type && is_valid_shape(type->shape) ? std::optional(type->count()) : std::nullopt;
  };
  return inferred && std::ranges::all_of(draft.ops, [&](const program::Op& op) {
           return op.name != "Reshape" || count_of(op.inputs[0]) == count_of(op.outputs[0]);
         });
}

/// Tries each size alone, and then together with its multiples, as 64 must go with 768 where heads are split off.
Draft with_small_sizes(Draft draft, Lane& lane) {
  const auto take = [&](const std::function<std::int64_t(std::int64_t)>& new_size) {
    auto smaller = draft;
    resize(smaller, new_size);
    if (sizes_in(smaller) == sizes_in(draft) || !fits_together(smaller, lane)) return false;
    draft = std::move(smaller);
    return true;
  };
  const auto shrinks = [&](std::int64_t old) {
    const auto sizes = sizes_in(draft);
    constexpr std::array<std::int64_t, 8> small{8, 6, 12, 10, 16, 7, 9, 14};
    const auto* unused = std::ranges::find_if(small, [&](std::int64_t size) { return !sizes.contains(size); });
    if (unused != small.end() && take([&](std::int64_t size) { return size == old ? *unused : size; })) return true;
    for (std::int64_t part = old; part > 1; --part) {
      if (old % part != 0 || part > 4096) continue;
      for (const std::int64_t by : {7, 4, 3, 2}) {
        if (part % by == 0 && part > by && take([=](std::int64_t size) { return size % part == 0 ? size / by : size; }))
          return true;
      }
    }
    return false;
  };
  for (bool has_shrunk = true; has_shrunk;) {
    const auto sizes = sizes_in(draft);
    has_shrunk = std::ranges::any_of(sizes | std::views::reverse,
                                     [&](auto size) { return size > largest_seed_size && shrinks(size); });
  }
  return draft;
}

/// Cases that differ in their sizes alone have the same.
std::string form_of(Draft draft) {
  for (auto& leaf : draft.leaves) {
    if (leaf.type.count() > 1) leaf.value.reset();
    for (auto& size : leaf.type.shape) size = std::min<std::int64_t>(size, 2);
  }
  for (auto& op : draft.ops) {
    op.attributes.erase("group");
    for (auto& [name, attribute] : op.attributes | std::views::take(draft.is_aten() ? INT32_MAX : 0)) {
      const auto literal = aten::with_sizes(name, attribute.strings.at(0), [](std::int64_t) { return 2; });
      attribute = make_attribute(name.ends_with(aten::strides_suffix) ? "" : literal);
    }
  }
  draft.number_values();
  return draft.text();
}

}  // namespace

std::vector<Seed> built_in_seeds(std::span<const Backend> backends, engine::Context& context) {
  std::vector<std::tuple<const SeedText*, std::string, SeedKind>> texts;
  for (const auto& [kind, library] :
       {std::pair(SeedKind::pattern, pattern_seeds()), {SeedKind::op, op_seeds()}, {SeedKind::aten, aten_seeds()}}) {
    if (!std::ranges::contains(backends, kind == SeedKind::aten ? GraphFormat::aten : GraphFormat::onnx,
                               &Backend::format))
      continue;
    for (const auto& text : library) {
      for (auto& choice : text.choices.empty() ? std::vector<std::string>(1) : split(text.choices, ' '))
        texts.emplace_back(&text, std::move(choice), kind);
    }
  }
  std::vector<Seed> seeds(texts.size());
  context.in_parallel(texts.size(), [&](std::size_t i, engine::Context& own) {
    const auto& [text, choice, kind] = texts[i];
    std::string name{text->name};
    RE2::GlobalReplace(&name, R"(\$)", choice);
    std::string problem;
    try {
      auto seed = seed_from({name, parsed_seed(*text, choice, kind)}, own.lane(), problem);
      if (seed) seeds[i] = *std::move(seed);
    } catch (const UserError& error) {
      problem = error.what();
    }
    if (!problem.empty()) own.notify(Notice::warning(fmt::format("the seed {} is left out: {}", name, problem)));
  });
  std::erase_if(seeds, [](const Seed& seed) { return seed.id.empty(); });
  return seeds;
}

ZooSeeds seeds_of_zoo(const OpsSettings& settings, engine::Context& context) {
  auto options = plan_options(settings);
  options.on_model = [&] { context.notify(ModelPlanned{.total = settings.zoo.size()}); };
  const auto plan = plan_ops(settings.zoo, options, context.evaluators());
  check_dims_exist(plan, settings.run.dims, settings.run.required_dims);
  ZooSeeds found;
  std::map<std::string, Named> by_form;
  std::set<std::string> seen;
  const auto take = [&](const Case& tested, const std::string& model) {
    if (!tested.blocked.empty() || !seen.insert(tested.id).second) return;
    auto draft = Draft::of(tested.cutout);
    if (draft)
      by_form.try_emplace(form_of(*draft), Named{model + "/" + tested.id.substr(0, tested.id.rfind('-')), *draft});
    found.left_out += draft ? 0U : 1U;
  };
  for (const auto& model : plan.models) {
    context.run().models.push_back(
        {.name = model.name, .path = model.path, .error = model.error, .nodes = model.nodes.size()});
    const bool has_twin =
        std::ranges::any_of(settings.zoo, [&](auto& entry) { return entry.has_twin && entry.name == model.name; });
    for (const auto& node : model.nodes) {
      if (!node.own) continue;
      for (const auto& backend : std::span(settings.run.backends).first(has_twin ? 0 : settings.run.backends.size()))
        backend.require_taking(format_of_domain(node.own->domain), model.name);
      take(*node.own, model.name);
    }
    for (const auto& group : groups_of(Wiring(model), depth_of_groups)) take(group, model.name);
  }
  const std::vector named(std::from_range, by_form | std::views::values);
  std::vector<std::optional<Seed>> made(named.size());
  context.in_parallel(named.size(), [&](std::size_t i, engine::Context& own) {
    std::string problem;
    made[i] = seed_from({named[i].name, with_small_sizes(named[i].draft, own.lane())}, own.lane(), problem);
  });
  for (auto& seed : made) {
    found.left_out += seed ? 0U : 1U;
    if (seed && seen.insert(seed->id).second) found.seeds.push_back(*std::move(seed));
  }
  return found;
}

}  // namespace opsieve::fuzz
