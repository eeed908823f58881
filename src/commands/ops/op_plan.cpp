#include "commands/ops/op_plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "base/error.h"
#include "base/hash.h"
#include "base/host.h"
#include "base/parallel.h"
#include "base/text.h"
#include "base/watched_files.h"
#include "onnx/graph/data_sets.h"
#include "onnx/plan/describe.h"
#include "onnx/plan/free_sizes.h"
#include "onnx/plan/groups.h"
#include "results/packing.h"
#include "results/result.h"
#include "results/run.h"
#include "results/spool.h"
#include "store/store.h"
#include "zoo/frontend/metadata.h"

namespace opsieve {
namespace {

/// A loaded node takes about 3 KB.
constexpr std::size_t most_loaded_nodes = 16'000;

/// Digesting a larger file would take about as long as planning it.
constexpr std::uintmax_t largest_file_with_stored_plan = 4 << 20;

/// One case, as one model spells and uses it.
struct Occurrence {
  bool is_group = false;
  std::string free_shapes;  // of its inputs, if it is to run with symbolic ones
  CaseInfo info;
  std::string skeleton;
  std::vector<NodeUse> uses;

  /// As in `is_plainer`.
  auto rank() const { return std::tuple(info.opset, skeleton.size(), std::string_view(skeleton)); }

  void fields(this auto& self, auto& field) {
    field.unlisted(self.is_group);
    field.unlisted(self.free_shapes);
    field.unlisted(self.info);
    field.unlisted(self.skeleton);
    field.unlisted(self.uses);
  }
};

/// All that a rerun needs of a model whose verdicts are stored.
struct StoredPlan {
  ModelInfo info;
  std::vector<std::string> dim_names;
  std::vector<std::string> keys;         // by which the occurrences are sorted
  std::vector<std::string> occurrences;  // packed

  void fields(this auto& self, auto& field) {
    field.unlisted(self.info);
    field.unlisted(self.dim_names);
    field.unlisted(self.keys);
    field.unlisted(self.occurrences);
  }
};

class WatchedEvaluator final : public Evaluator {
 public:
  explicit WatchedEvaluator(Evaluator& inner) : inner_(inner) {}

  std::expected<std::vector<Value>, Refusal> evaluate(const Cutout& cutout, std::span<const Feed> feeds) override {
    was_asked_ = true;
    return inner_.evaluate(cutout, feeds);
  }
  bool was_asked() const { return was_asked_; }

 private:
  Evaluator& inner_;
  bool was_asked_ = false;
};

std::set<std::string> case_ids(const PlannedModel& model) {
  std::set<std::string> ids;
  for (const auto& node : model.nodes) {
    if (node.own) ids.insert(node.own->id);
  }
  return ids;
}

NodeUse use_in(const PlannedModel& model, const Use& use) {
  const auto& node = model.nodes[use.node];
  NodeUse named{
      .model = model.name, .node = node.name, .phase = node.phase, .node_place = use.node, .group_places = use.group};
  for (const auto member : use.group) named.group.push_back(model.nodes[member].name);
  return named;
}

Occurrence occurrence_of(const Case& tested) {
  return {.is_group = !tested.members.empty(), .info = describe_case(tested), .skeleton = tested.cutout.skeleton};
}

/// `found` is by the ids that the node's case has at each size.
void add_symbolic(const LoadedModel& loaded, std::size_t node, std::map<std::string, Occurrence>& found) {
  const auto cases = cases_at_each_size(loaded.planned, loaded.other_sizes, node);
  if (cases.size() < 2) return;
  const auto ids = cases | std::views::transform(&Case::id) | std::views::join | std::ranges::to<std::string>();
  const auto [entry, is_new] = found.try_emplace(ids);
  if (is_new) (entry->second = occurrence_of(*cases[0])).free_shapes = input_shapes_text(symbolic_cutout(cases));
  entry->second.uses.emplace_back(use_in(loaded.planned, {.node = node})).other_sizes = digest(ids);
}

std::vector<Occurrence> occurrences_in(const LoadedModel& loaded, std::size_t depth) {
  const auto& model = loaded.planned;
  std::vector<Occurrence> found;
  std::unordered_map<std::string_view, std::size_t> places;
  std::map<std::string, Occurrence> symbolic;
  for (std::size_t index = 0; index < model.nodes.size(); ++index) {
    const auto& node = model.nodes[index];
    if (!node.own) continue;
    const auto [place, is_new] = places.try_emplace(node.own->id, found.size());
    auto& occurrence = is_new ? found.emplace_back(occurrence_of(*node.own)) : found[place->second];
    if (occurrence.info.source_op.empty()) occurrence.info.source_op = node.source_op;
    occurrence.uses.push_back(use_in(model, {.node = index}));
    add_symbolic(loaded, index, symbolic);
  }
  found.append_range(symbolic | std::views::values | std::views::as_rvalue);
  for (const auto& group : loaded.wiring ? groups_of(*loaded.wiring, depth) : std::vector<Case>{}) {
    auto& occurrence = found.emplace_back(occurrence_of(group));
    for (const auto& use : group.uses) occurrence.uses.push_back(use_in(model, use));
  }
  return found;
}

bool are_of_one_model(const Use& a, const Use& b) { return a.model == b.model; }

}  // namespace

bool is_symbolic(const Result& result) { return !result.uses[result.item].other_sizes.empty(); }

PlanOptions plan_options(const OpsSettings& settings) {
  const auto& run = settings.run;
  if (settings.zoo.empty() && (run.real_data || !run.required_dims.empty())) {
    throw UserError(run.real_data ? "a suite holds no weights, so it has no real data"
                                  : "a suite's sizes are fixed, so --dim cannot change them",
                    "give the zoo beside it: opsieve ops SUITE ZOO");
  }
  // With random data the seed must not rename cases, so it does not reach the models' own inputs.
  return {.dims = run.dims, .input_seed = run.real_data ? run.seed : 0, .recorded = settings.suites};
}

void OpPlan::list_models() {
  std::map<std::string_view, std::pair<const ZooEntry*, const PlannedModel*>> by_name;
  for (const auto& entry : settings_.zoo) by_name[entry.name].first = &entry;
  for (const auto& model : settings_.suites) by_name[model.name].second = &model;
  entries_.assign_range(by_name | std::views::values | std::views::keys);
  recorded_.assign_range(by_name | std::views::values | std::views::values);
  outlines_.models.resize(by_name.size());
}

/// Empty unless the bytes of one small file decide the plan.
std::string OpPlan::plan_key(std::size_t model) const {
  const auto* entry = entries_[model];
  if (settings_.store == nullptr || entry == nullptr || recorded_[model] != nullptr || !entry->error.empty()) return {};
  std::error_code error;
  if (fs::file_size(entry->path, error) > largest_file_with_stored_plan || !data_set_folders(entry->path).empty() ||
      !read_metadata(entry->path).is_null())
    return {};
  watch_file(entry->path, entry->path);
  static const auto program = file_digest(own_executable()).value_or("");
  KeyBuilder key{1};
  key.add("opsieve", program).add("model", file_digest(entry->path).value_or("")).add("path", entry->path.string());
  for (const auto& [name, size] : options_.dims) key.add("dim", name).add("size", size);
  return key
      .add("seed and depth", fmt::format("{} {} {}", options_.input_seed, settings_.depth,
                                         settings_.runs_symbolic_shapes && !settings_.run.real_data))
      .finish();
}

void OpPlan::add_model(std::size_t model, Evaluator& evaluator, Spool& occurrences, Run& run) {
  const auto key = plan_key(model);
  const auto add = [&](StoredPlan& plan) {
    for (const auto& [order, bytes] : std::views::zip(plan.keys, plan.occurrences))
      occurrences.add(bytes, fmt::format("{} {:09}", order, model));
    run.models[model] = std::move(plan.info);
  };
  const bool may_reuse = !key.empty() && settings_.run.reuse_results;
  if (const auto bytes = may_reuse ? settings_.store->find_plan(entries_[model]->name, key) : std::nullopt) {
    auto plan = unpack<StoredPlan>(*bytes);
    outlines_.models[model] = {.name = plan.info.name,
                               .path = plan.info.path,
                               .sizes = plan.info.dims,
                               .dim_names = {std::from_range, plan.dim_names},
                               .is_from_suite = false,
                               .input_seed = options_.input_seed};
    return add(plan);
  }

  WatchedEvaluator reference{evaluator};
  const auto loaded = load(model, reference);
  const auto& planned = loaded->planned;
  outlines_.models[model] = {.name = planned.name,
                             .path = planned.path,
                             .error = planned.error,
                             .sizes = planned.sizes,
                             .dim_names = planned.dim_names,
                             .is_from_suite = planned.is_from_suite,
                             .weight_files = planned.weight_files,
                             .input_files = planned.input_files,
                             .input_seed = planned.input_seed,
                             .stand_ins = planned.stand_ins};
  StoredPlan plan{.info = describe_model(planned), .dim_names = {std::from_range, planned.dim_names}};
  for (const auto& found : occurrences_in(*loaded, settings_.depth)) {
    plan.keys.push_back(fmt::format("{:d}{}{}", found.is_group, found.info.id, found.free_shapes));
    plan.occurrences.push_back(pack(found));
  }
  if (!key.empty() && !reference.was_asked() && planned.error.empty() && planned.weight_files.empty() &&
      !has_changed(planned.path))
    settings_.store->save_plan(planned.name, key, pack(plan));
  add(plan);
  if (recorded_[model] == nullptr || !planned.resolved.model || case_ids(planned) == case_ids(*recorded_[model]))
    return;
  const std::scoped_lock lock{mutex_};
  stale_.push_back(planned.name);
}

/// `result` has every use of the case.
void OpPlan::add_case(Result result, Run& run) {
  if (!is_symbolic(result)) ++(result.kind == ResultKind::group ? groups_ : singles_);
  const auto format = format_of_domain(result.info.domain);
  if (format == GraphFormat::mlir)
    throw UserError(result.uses[0].model + " is MLIR, which opsieve runs only whole", "give it to `opsieve models`");
  const auto add = [&] {
    for (const auto& backend : settings_.run.backends) {
      if (!backend.takes(format)) {
        for (const auto& use : result.uses) {
          if (const auto* entry = entries_[model_of(use)]; entry == nullptr || !entry->has_twin)
            backend.require_taking(format, use.model);
        }
        continue;
      }
      result.backend = backend.spec.label;
      run.results.add(result);
    }
  };
  if (!settings_.run.real_data) return add();
  const auto all = std::move(result.uses);
  for (const auto uses : all | std::views::chunk_by([](auto& a, auto& b) { return a.model == b.model; })) {
    result.item = 0;
    result.uses = {uses.front()};
    result.other_nodes.assign_range(uses | std::views::drop(1) | std::views::transform(&NodeUse::node));
    result.variant = {{"model", uses.front().model}};
    add();
  }
}

std::string OpPlan::add_results(Run& run, std::span<Evaluator* const> evaluators, const Listener& listener) {
  list_models();
  run.data = settings_.run.real_data ? "real" : "random";
  run.models.resize(entries_.size());
  // Sorting on disk brings together the models that use a case.
  Spool occurrences;
  parallel_for(evaluators.size(), entries_.size(), [&](std::size_t thread, std::size_t model) {
    add_model(model, *evaluators[thread], occurrences, run);
    if (entries_[model] != nullptr) listener(ModelPlanned{.total = settings_.zoo.size()});
  });
  check_dims_exist(outlines_, settings_.run.dims, settings_.run.required_dims);
  std::ranges::sort(stale_);
  if (!stale_.empty() && options_.input_seed == 0 && settings_.run.required_dims.empty())
    listener(Notice::warning(fmt::format("the suite is stale for {}, whose own cases run; `opsieve extract` renews it",
                                         some_of(stale_, 4))));

  // The last models are still loaded, so they go first.
  batches_.resize(entries_.size());
  const auto batch_nodes = run.node_count() <= most_loaded_nodes ? SIZE_MAX : most_loaded_nodes / 2;
  for (std::size_t nodes = 0, model = entries_.size(); model-- > 0; nodes += run.models[model].nodes)
    batches_[model] = nodes / batch_nodes;

  Result result;
  Occurrence plainest;
  for (const auto bytes : occurrences.sorted()) {
    auto found = unpack<Occurrence>(bytes);
    const bool is_new = found.info.id != result.case_id || found.free_shapes != plainest.free_shapes;
    if (is_new && !result.uses.empty()) add_case(std::exchange(result, {}), run);
    const auto source_op = result.info.source_op.empty() ? found.info.source_op : result.info.source_op;
    const auto first_use = result.uses.size();
    result.uses.append_range(found.uses | std::views::as_rvalue);
    if (is_new || found.rank() < plainest.rank()) {
      plainest = std::move(found);
      result.kind = plainest.is_group ? ResultKind::group : ResultKind::op;
      result.info = plainest.info;
      result.case_id = result.info.id;
      result.op = result.info.op;
      result.item = first_use;
      if (!plainest.free_shapes.empty()) result.variant = {{"shapes", "dynamic"}, {"inputs", plainest.free_shapes}};
    }
    result.info.source_op = source_op;
  }
  if (!result.uses.empty()) add_case(std::move(result), run);
  return fmt::format("{}: {}, {}{}", counted(run.loaded_count(), "model"), counted(run.node_count(), "node"),
                     counted(singles_, "distinct op configuration"),
                     groups_ > 0 ? " and " + counted(groups_, "group") : "");
}

std::size_t OpPlan::model_of(const NodeUse& use) const {
  const auto& models = outlines_.models;
  return static_cast<std::size_t>(std::ranges::lower_bound(models, use.model, {}, &PlannedModel::name) -
                                  models.begin());
}

std::vector<Use> OpPlan::uses_of(const Result& result) const {
  return {std::from_range, result.uses | std::views::transform([this](const NodeUse& use) {
                             return Use{.model = model_of(use), .node = use.node_place, .group = use.group_places};
                           })};
}

std::string OpPlan::data_digest(std::size_t model) const {
  std::unique_lock lock{mutex_};
  if (const auto known = digests_.find(model); known != digests_.end()) return known->second;
  lock.unlock();
  auto digest = outlines_.models[model].data_digest();
  lock.lock();
  return digests_[model] = std::move(digest);
}

std::shared_ptr<const LoadedModel> OpPlan::load(std::size_t model, Evaluator& evaluator) const {
  std::unique_lock lock{mutex_};
  if (const auto found = std::ranges::find(loaded_, model, [](auto& entry) { return entry.first; });
      found != loaded_.end()) {
    loaded_.splice(loaded_.begin(), loaded_, found);
    return found->second;
  }
  lock.unlock();
  const auto made = std::make_shared<LoadedModel>(
      entries_[model] != nullptr ? plan_entry(*entries_[model], options_, evaluator) : *recorded_[model]);
  if (settings_.depth > 1) made->wiring.emplace(made->planned);
  if (settings_.runs_symbolic_shapes && !settings_.run.real_data)
    made->other_sizes = plan_other_sizes(made->planned, evaluator);
  decltype(loaded_) unloaded;
  lock.lock();
  loaded_.emplace_front(model, made);
  loaded_nodes_ += made->node_count();
  // Each lane may be at work on a model of its own, however large.
  while (loaded_nodes_ > most_loaded_nodes && loaded_.size() > settings_.run.jobs + 1) {
    loaded_nodes_ -= loaded_.back().second->node_count();
    unloaded.splice(unloaded.end(), loaded_, std::prev(loaded_.end()));
  }
  lock.unlock();
  return made;
}

ModelSource OpPlan::source(Evaluator& evaluator) const {
  return [this, &evaluator](std::size_t model) {
    const auto loaded = load(model, evaluator);
    return std::shared_ptr<const PlannedModel>(loaded, &loaded->planned);
  };
}

std::vector<std::shared_ptr<const Case>> OpPlan::cases_at_each_size(const Result& result, Evaluator& evaluator) const {
  if (!case_of(result, evaluator)) return {};
  const auto& use = result.uses[result.item];
  const auto loaded = load(model_of(use), evaluator);
  return opsieve::cases_at_each_size(loaded->planned, loaded->other_sizes, use.node_place);
}

std::generator<std::shared_ptr<const Case>> OpPlan::neighbourhoods_of(Result result, Evaluator& evaluator) const {
  constexpr std::size_t most_around = 6;
  const auto uses = uses_of(result);
  std::set<std::string> seen;
  for (const auto of_model : uses | std::views::chunk_by(&are_of_one_model)) {
    const auto loaded = load(of_model.front().model, evaluator);
    const Wiring wiring{loaded->planned};
    for (const auto& use : of_model) {
      if (use.node >= wiring.neighbours().size() || wiring.neighbours()[use.node].empty()) {
        co_yield nullptr;
        continue;
      }
      NodeSet group(std::from_range, wiring.neighbours()[use.node] | std::views::take(most_around));
      group.push_back(use.node);
      std::ranges::sort(group);
      const auto order = wiring.order_of(group);
      if (!seen.insert(wiring.cut_group(order, false).id).second) continue;
      auto made = wiring.cut_group(order);
      made.uses = {{.model = use.model, .node = order.back(), .group = order}};
      co_yield std::make_shared<const Case>(std::move(made));
    }
  }
}

std::shared_ptr<const Case> OpPlan::case_of(const Result& result, Evaluator& evaluator) const {
  const auto& use = result.uses[result.item];
  const auto loaded = load(model_of(use), evaluator);
  const auto& nodes = loaded->planned.nodes;
  const auto is_cut_out = [&](std::size_t node) { return node < nodes.size() && nodes[node].own; };
  if (!is_cut_out(use.node_place) || !std::ranges::all_of(use.group_places, is_cut_out)) return nullptr;
  const auto found = result.kind == ResultKind::group && loaded->wiring
                         ? std::make_shared<const Case>(loaded->wiring->cut_group(use.group_places))
                         : nodes[use.node_place].own;
  return found->id == result.case_id ? found : nullptr;
}

}  // namespace opsieve
