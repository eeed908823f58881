#include "plan/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "plan/model_inputs.h"
#include "plan/walk.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/interrupt.h"
#include "support/parallel.h"
#include "support/text.h"

namespace opsieve {
namespace {

constexpr int most_trials = 160;

class ModelPlanner {
 public:
  ModelPlanner(PlannedModel& planned, const Sizes& requested, Evaluator& evaluator)
      : planned_(planned),
        model_(std::make_shared<const Model>(Model::load(planned.path))),
        stored_(read_stored_inputs(*model_)),
        search_(*model_, requested, stored_),
        evaluator_(evaluator) {}

  std::vector<Case> plan() {
    auto best = attempt(search_.sizes(), search_.has_choice() ? WalkMode::trial : WalkMode::final);
    while (best.misfit && improve(best, *best.misfit)) {
    }
    if (best.misfit) best = attempt(search_.sizes(), WalkMode::final);
    planned_.folded = best.folded;
    planned_.sizes = search_.sizes();
    planned_.dim_names = search_.names();
    planned_.input_files = stored_.files;
    return std::move(best.cases);
  }

 private:
  /// Takes the first proposal that gets further through the model. False if none does.
  bool improve(Walk& best, const Misfit misfit) {  // NOLINT(*-unnecessary-value-param): it is part of `best`
    for (const auto& proposal : search_.proposals(misfit.clues)) {
      if (++trials_ > most_trials) break;
      auto tried = attempt(proposal.sizes, WalkMode::trial);
      if (tried.misfit && tried.misfit->progress <= misfit.progress) continue;
      search_.accept(proposal);
      best = std::move(tried);
      return true;
    }
    return false;
  }

  /// Leaves its facts in the planned model.
  Walk attempt(const Sizes& sizes, WalkMode mode) {
    throw_if_interrupted();
    const auto& inputs = model_->inputs;
    std::vector<std::optional<ValueType>> types;
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const auto& stored = stored_.values[i];
      types.push_back(stored ? stored->type() : search_.input_type(i, sizes));
    }
    auto& resolved = planned_.resolved = {.model = model_, .facts = std::vector<Fact>(model_->values.size())};
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      const auto& input = model_->values[inputs[i]];
      auto& fact = resolved.facts[inputs[i]] = {.type = types[i], .declared = input.declared};
      if (const auto& stored = stored_.values[i]) {
        fact.source = Feed(*stored);
      } else if (fact.type) {
        fact.source = generate_model_input(*model_, i, types, planned_.input_seed);
      } else {
        fact.unknown_because = fmt::format(
            "the model's input '{}' declares no type or rank, or an impossible size; supply it as "
            "test_data_set_0/input_{}.pb beside "
            "a model.onnx",
            input.name, i);
      }
    }
    return walk(resolved, sizes, evaluator_, mode);
  }

  PlannedModel& planned_;
  std::shared_ptr<const Model> model_;
  StoredInputs stored_;
  SizeSearch search_;
  Evaluator& evaluator_;
  int trials_ = 0;
};

/// Models can spell one configuration differently. The oldest opset and the fewest attributes stand for all, so the
/// choice does not depend on the models' names.
bool is_plainer(const Case& a, const Case& b) {
  const auto rank = [](const Case& c) {
    return std::tuple(c.opset, c.cutout.skeleton.size(), std::string_view(c.cutout.skeleton));
  };
  return rank(a) < rank(b);
}

std::vector<Case> merge(std::vector<std::vector<Case>> by_model) {
  std::map<std::string, Case> merged;
  for (std::size_t model = 0; model < by_model.size(); ++model) {
    for (auto& found : by_model[model]) {
      auto& kept = merged[found.id];
      auto uses = std::move(kept.uses);
      for (const auto& use : found.uses) uses.push_back({.model = model, .node = use.node});
      if (kept.id.empty() || is_plainer(found, kept)) kept = std::move(found);
      kept.uses = std::move(uses);
    }
  }
  std::vector<Case> cases;
  cases.reserve(merged.size());
  for (auto& [id, kept] : merged) cases.push_back(std::move(kept));
  return cases;
}

}  // namespace

std::string PlannedModel::data_digest() const {
  KeyBuilder key{1};
  key.add("model", file_digest(path).value_or("unreadable")).add("seed", static_cast<std::int64_t>(input_seed));
  for (const auto& file : resolved.model->weight_files) key.add("weights", file_digest(file).value_or("unreadable"));
  for (const auto& file : input_files) key.add("input", file_digest(file).value_or("unreadable"));
  for (const auto& [dim, size] : sizes) key.add("dim", dim).add("size", size);
  return key.finish();
}

Plan plan_ops(std::span<const ZooEntry> zoo, const PlanOptions& options, std::span<Evaluator* const> evaluators) {
  Plan plan{.models = std::vector<PlannedModel>(zoo.size())};
  std::vector<std::vector<Case>> by_model(zoo.size());
  parallel_for(evaluators.size(), zoo.size(), [&](std::size_t thread, std::size_t i) {
    const auto& entry = zoo[i];
    auto& planned = plan.models[i] = {
        .name = entry.name, .path = entry.path, .error = entry.error, .input_seed = options.input_seed};
    try {
      if (entry.error.empty()) by_model[i] = ModelPlanner(planned, options.dims, *evaluators[thread]).plan();
    } catch (const UserError& error) {
      planned = {.name = entry.name, .path = entry.path, .error = error.full_text()};
    } catch (const std::bad_alloc&) {
      planned = {
          .name = entry.name, .path = entry.path, .error = "it declares a tensor too large for this machine's memory"};
    }
    if (options.on_model) options.on_model();
  });
  plan.cases = merge(std::move(by_model));
  return plan;
}

void check_dims_exist(const Plan& plan, const Sizes& dims, std::span<const std::string> required) {
  std::set<std::string> known;
  for (const auto& model : plan.models) {
    // It may be the one that has them.
    if (!model.error.empty()) return;
    known.insert_range(model.dim_names);
  }
  const std::vector names(std::from_range, known);
  for (const auto& name : required) {
    if (known.contains(name)) continue;
    const auto close = nearest(name, names);
    std::string hint = names.empty() ? "all their sizes are fixed; leave --dim out" : "they have " + some_of(names, 12);
    if (close) hint = fmt::format("did you mean --dim {}={}?", *close, dims.at(name));
    throw UserError(fmt::format("no model's inputs have a dimension named '{}'", name), hint);
  }
}

}  // namespace opsieve
