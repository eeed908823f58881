#include "engine/worker_pool.h"

#include "base/error.h"
#include "results/run.h"

namespace opsieve {
namespace {

BackendInfo describe_backend(const Backend& backend, const Identity& identity) {
  auto stages = identity.stages;
  if (!identity.compile_only) stages.emplace_back("compare");
  return {.label = backend.spec.label,
          .spec = backend.spec.text,
          .kind = backend.kind,
          .options = backend.settings,
          .version = identity.version,
          .device = identity.device,
          .fingerprint = identity.fingerprint,
          .name = identity.name,
          .stages = std::move(stages)};
}

}  // namespace

WorkerPool::WorkerPool(const RunSettings& settings) : settings_(settings) {
  for (std::size_t i = 0; i <= settings.backends.size(); ++i) dependencies_.emplace_back(settings.ignored);
  for (std::size_t job = 0; job < settings.jobs; ++job) {
    auto& lane = lanes_.emplace_back(settings.reference, settings.backends, settings.limits);
    lane.reference().trace_into(&dependencies_.back());
    lane.eager().trace_into(&dependencies_.back());
    for (std::size_t i = 0; i < settings.backends.size(); ++i) lane.backend(i).trace_into(&dependencies_[i]);
  }
}

void WorkerPool::describe(Run& run) const {
  for (const auto& backend : settings_.backends) run.backends.push_back(describe_backend(backend, {}));
}

void WorkerPool::identify(Run& run) {
  run.timing.jobs = settings_.jobs;
  if (settings_.reference.kind.empty()) return;
  auto& first = lanes_.front();
  first.reference().start();
  for (std::size_t i = 0; i < settings_.backends.size(); ++i) first.backend(i).start();
  const auto reference = first.reference().identify();
  if (reference.compile_only) {
    throw UserError("the reference only compiles, so nothing can be judged by it",
                    "give --reference a back end that gives outputs");
  }
  run.reference = describe_backend(settings_.reference, reference);
  for (auto& lane : lanes_) lane.reference().require_files(reference.files);
  for (std::size_t i = 0; i < settings_.backends.size(); ++i) {
    const auto identity = first.backend(i).identify();
    run.backends.push_back(describe_backend(settings_.backends[i], identity));
    for (auto& lane : lanes_) lane.backend(i).require_files(identity.files);
  }
  run.seed = settings_.seed;
  run.tolerance = settings_.tolerance.text();
}

std::vector<Evaluator*> WorkerPool::evaluators() {
  std::vector<Evaluator*> evaluators;
  evaluators.reserve(lanes_.size());
  for (auto& lane : lanes_) evaluators.push_back(&lane);
  return evaluators;
}

double WorkerPool::backend_seconds() const {
  double seconds = 0;
  for (const auto& lane : lanes_) seconds += lane.backend_seconds();
  return seconds;
}

}  // namespace opsieve
