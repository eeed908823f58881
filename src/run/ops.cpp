#include "run/ops.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <ranges>

#include "judge/causes.h"
#include "run/describe.h"
#include "run/schedule.h"
#include "run/select.h"
#include "run/verdict_cache.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/host.h"

namespace opsieve {
namespace {

BackendInfo describe_backend(const Backend& backend, const Identity& identity) {
  auto stages = identity.stages;
  if (!identity.compile_only) stages.emplace_back("compare");
  return {.label = backend.spec.label,
          .spec = backend.spec.text,
          .version = identity.version,
          .device = identity.device,
          .fingerprint = identity.fingerprint,
          .stages = std::move(stages)};
}

class OpsRun {
 public:
  OpsRun(const OpsSettings& settings, const Listener& listener) : settings_(settings), listener_(listener) {
    for (std::size_t i = 0; i < settings.jobs; ++i)
      lanes_.emplace_back(settings.reference, settings.backends, settings.limits);
  }

  Run list() && {
    plan();
    listener_(RunPlanned{.run = &run_, .distinct_cases = plan_.cases.size()});
    return std::move(run_);
  }

  Run run(Store& store) && {
    identify_backends();
    plan();
    VerdictCache cache{store, plan_, settings_.limits, settings_.tolerance, reference_};
    for (const auto& selected : selected_) add_results(selected, cache);
    announce(store);
    execute(cache);
    assign_causes(run_, settings_.rules);
    for (const auto& lane : lanes_) run_.timing.backend_seconds += lane.backend_seconds();
    return std::move(run_);
  }

 private:
  /// A selected case, and those of its results that are still to be produced.
  struct Step {
    struct Pending {
      std::size_t backend;
      std::size_t result;
      std::string key;
    };
    const Selected* selected;
    std::vector<Pending> pending;
  };

  /// Before planning, so that an unavailable back end is reported at once.
  void identify_backends() {
    auto& first = lanes_.front();
    first.reference().start();
    for (std::size_t i = 0; i < settings_.backends.size(); ++i) first.backend(i).start();
    reference_ = first.reference().identify();
    if (reference_.compile_only)
      throw UserError("the reference only compiles, so nothing can be judged by it",
                      "give --reference a back end that gives outputs");
    run_.reference = describe_backend(settings_.reference, reference_);
    for (auto& lane : lanes_) lane.reference().require_files(reference_.files);
    for (std::size_t i = 0; i < settings_.backends.size(); ++i) {
      identities_.push_back(first.backend(i).identify());
      run_.backends.push_back(describe_backend(settings_.backends[i], identities_[i]));
      for (auto& lane : lanes_) lane.backend(i).require_files(identities_[i].files);
    }
  }

  void plan() {
    const auto start = Clock::now();
    std::vector<Evaluator*> evaluators;
    evaluators.reserve(lanes_.size());
    for (auto& lane : lanes_) evaluators.push_back(&lane);
    // With random data the seed must not rename cases, so it does not reach the models' own inputs.
    const PlanOptions options{
        .dims = settings_.dims, .input_seed = settings_.real_data ? settings_.seed : 0, .on_model = [this] {
          const std::scoped_lock lock{mutex_};
          listener_(ModelPlanned{.total = settings_.zoo.size()});
        }};
    plan_ = plan_ops(settings_.zoo, options, evaluators);
    check_dims_exist(plan_, settings_.dims, settings_.required_dims);
    selected_ = select_cases(plan_, settings_.backends, settings_.selection, settings_.real_data);

    run_.command = "ops";
    run_.seed = settings_.seed;
    run_.data = settings_.real_data ? "real" : "random";
    run_.models = describe_models(plan_);
    for (const auto& selected : selected_) {
      if (!run_.cases.contains(selected.tested->id)) run_.cases[selected.tested->id] = describe_case(*selected.tested);
    }
    run_.timing = {.planning_seconds = seconds_since(start), .jobs = settings_.jobs};
  }

  Result empty_result(const Selected& selected, std::size_t backend) const {
    Result result{
        .case_id = selected.tested->id, .backend = settings_.backends[backend].spec.label, .op = selected.tested->op};
    for (const auto& use : selected.uses) {
      const auto& model = plan_.models[use.model];
      const auto& node = model.resolved.model->nodes[use.node].name;
      if (settings_.real_data && !result.uses.empty()) {
        result.other_nodes.push_back(node);
      } else {
        result.uses.push_back({.model = model.name, .node = node});
      }
    }
    if (settings_.real_data) result.variant["model"] = result.uses[0].model;
    KeyBuilder id{1};
    id.add("case", result.case_id).add("backend", result.backend);
    for (const auto& [name, value] : result.variant) id.add(name, value);
    result.id = id.finish_short();
    return result;
  }

  std::string data_of(const Selected& selected) {
    if (!settings_.real_data) return fmt::format("seed {}", settings_.seed);
    const auto& sampled = selected.uses.front();
    auto& digest = model_digests_[sampled.model];
    if (digest.empty()) digest = plan_.models[sampled.model].data_digest();
    return fmt::format("model {} node {}", digest, sampled.node);
  }

  void add_results(const Selected& selected, VerdictCache& cache) {
    Step step{.selected = &selected};
    const auto data = data_of(selected);
    for (const auto backend : selected.backends) {
      auto& result = run_.results.emplace_back(empty_result(selected, backend));
      auto key = cache.key(*selected.tested, data, identities_[backend]);
      if (auto verdict = settings_.reuse_results ? cache.find(key, *selected.tested) : std::nullopt) {
        result.verdict = *std::move(verdict);
        result.cached = true;
      } else {
        step.pending.push_back({.backend = backend, .result = run_.results.size() - 1, .key = std::move(key)});
        time_left_.expect(selected.tested->bytes);
      }
    }
    if (!step.pending.empty()) steps_.push_back(std::move(step));
  }

  void announce(Store& store) {
    const auto reused = run_.count([](const Result& result) { return result.cached; });
    RunPlanned event{
        .run = &run_, .distinct_cases = plan_.cases.size(), .reused = reused, .to_run = run_.results.size() - reused};
    const auto note_change = [&](const BackendInfo& now, const std::string& name) {
      const auto before = store.exchange_backend(now);
      if (!before || before->fingerprint == now.fingerprint) return;
      event.changes.push_back(before->version == now.version
                                  ? fmt::format("{} changed (same version, other bytes, options or CPU)", name)
                                  : fmt::format("{} changed ({} -> {})", name, before->version, now.version));
    };
    note_change(run_.reference, "the reference");
    for (const auto& backend : run_.backends) {
      note_change(backend, backend.label);

      if (backend.fingerprint == run_.reference.fingerprint) {
        event.warnings.push_back(backend.label + " is the reference itself, so a pass says little");
      }
    }
    listener_(event);
  }

  /// With real data a model's steps form one task, in the model's order, so that they share its activations.
  std::vector<std::span<const Step>> group_steps() {
    const auto place = [](const Step& step) {
      return std::pair(step.selected->uses[0].model, step.selected->uses[0].node);
    };
    if (settings_.real_data) std::ranges::sort(steps_, {}, place);
    const auto together = [&](const Step& a, const Step& b) {
      return settings_.real_data && place(a).first == place(b).first;
    };
    std::vector<std::span<const Step>> tasks;
    for (const auto steps : steps_ | std::views::chunk_by(together)) tasks.emplace_back(steps.begin(), steps.end());
    return tasks;
  }

  void execute(VerdictCache& cache) {
    const auto tasks = group_steps();
    std::vector<TaskSize> sizes(tasks.size());
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      for (const auto& step : tasks[i]) {
        sizes[i].bytes += step.selected->tested->bytes;
        // Once in shared memory, and perhaps once more in the reference and in each back end.
        sizes[i].peak_bytes = std::max(sizes[i].peak_bytes, step.selected->tested->bytes * (2 + step.pending.size()));
      }
    }
    run_largest_first(sizes, lanes_.size(), usable_memory() / 2, [&](std::size_t thread, std::size_t task) {
      auto& lane = lanes_[thread];
      std::optional<Tracer> tracer;
      if (settings_.real_data) tracer.emplace(plan_.models[tasks[task][0].selected->uses[0].model].resolved, lane);
      for (const auto& step : tasks[task]) execute(step, lane, tracer ? &*tracer : nullptr, cache);
    });
  }

  void execute(const Step& step, Lane& lane, Tracer* tracer, VerdictCache& cache) {
    auto start = Clock::now();
    const auto& tested = *step.selected->tested;
    Trial trial{lane, plan_, tested};
    if (tracer != nullptr) {
      trial.prepare_real(*tracer, step.selected->uses[0].node);
    } else {
      trial.prepare_random(settings_.seed);
    }
    for (const auto& pending : step.pending) {
      // The arbiter cannot give a second opinion where it gave the first.
      const bool ask_arbiter =
          settings_.reference.kind != arbiter_backend && settings_.backends[pending.backend].kind != arbiter_backend;
      auto finding = trial.run(pending.backend, settings_.tolerance, ask_arbiter);
      cache.save(pending.key, finding);
      auto& result = run_.results[pending.result];
      result.verdict = std::move(finding.verdict);
      result.seconds = finding.backend_seconds;
      const std::scoped_lock lock{mutex_};
      time_left_.finish(tested.bytes, seconds_since(std::exchange(start, Clock::now())));
      listener_(ResultArrived{.status = result.verdict.status, .seconds_left = time_left_.seconds(lanes_.size())});
    }
    const std::scoped_lock lock{mutex_};
    run_.reference_runs += trial.reference_runs();
  }

  const OpsSettings& settings_;
  const Listener& listener_;
  std::deque<Lane> lanes_;
  Identity reference_;
  std::vector<Identity> identities_;
  Plan plan_;
  std::map<std::size_t, std::string> model_digests_;
  std::vector<Selected> selected_;
  std::vector<Step> steps_;
  std::mutex mutex_;
  TimeLeft time_left_;
  Run run_;
};

}  // namespace

Run run_ops(const OpsSettings& settings, Store& store, const Listener& listener) {
  return OpsRun(settings, listener).run(store);
}

Run list_ops(const OpsSettings& settings, const Listener& listener) { return OpsRun(settings, listener).list(); }

}  // namespace opsieve
