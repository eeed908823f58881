#include "commands/models/timing.h"

#include <algorithm>

#include "base/text.h"
#include "engine/benchmark.h"
#include "results/json/codec.h"
#include "results/result.h"
#include "results/run.h"

namespace opsieve {
namespace {

constexpr Pace pace{.rounds = 7, .runs = 1, .seconds = 0.1};

std::int64_t batch_of(const Model& model, const DataSet& sample) {
  const auto* first = model.inputs.empty() ? nullptr : sample.feeds[0].type().tensor();
  return first != nullptr && first->shape.size() > 1 ? first->shape[0] : 1;
}

std::string data_type_of(const OnnxTest& test_case) {
  for (const auto& operand : test_case.cutout.operands) {
    if (const auto* type = operand.type.tensor(); type != nullptr && type->count() > 1 && is_float(type->dtype))
      return std::string(info(type->dtype).name);
  }
  return {};
}

/// As many as the first back end that can be told.
unsigned threads_of(const RunSettings& settings) {
  for (const auto& backend : settings.backends) {
    if (backend.settings.contains("threads")) return parse_number<unsigned>(backend.settings.at("threads")).value_or(1);
  }
  return 0;
}

}  // namespace

std::vector<ModelBaseline> time_model(const ModelsSettings& settings, const ModelTest& test, const OnnxTest& test_case,
                                      std::span<const TimedBackend> timed_backends, Lane& lane, Frontend& frontend,
                                      Run& run) {
  const auto& sample = test_case.samples[0];
  TimedGraph graph{.cutout = &test_case.cutout, .program = timed_program, .feeds = [&] { return sample.feeds; }};
  if (!settings.timed.contains("backends")) timed_backends = {};
  for (const auto& timed : timed_backends) graph.workers.push_back({.worker = timed.worker});
  if (settings.timed.contains("reference")) {
    // A new process, whose peak memory is this model's.
    lane.reference(test.model->format()).stop();
    graph.workers.push_back({.worker = &lane.reference(test.model->format())});
  }
  time_graphs(lane, {&graph, 1}, pace);
  lane.reference(test.model->format()).drop_programs();

  const TimedInputs inputs{.batch = batch_of(*test.model, sample), .data_type = data_type_of(test_case)};
  std::vector<ModelBaseline> baselines;
  const auto record = [&](const std::string& engine, const Benchmark& benchmark) {
    baselines.push_back({.engine = engine, .variant = test.variant, .benchmark = benchmark, .inputs = inputs});
  };
  const auto reference = settings.timed.contains("reference") ? graph.workers.back().benchmark : std::nullopt;
  if (const auto& source = settings.zoo[test.index].source;
      source && test.exported && !test.exported->is_as_published && settings.timed.contains("pytorch")) {
    if (const auto eager = frontend.time_eager(*source, *test.exported, {.threads = threads_of(settings.run)})) {
      record("pytorch", *eager);
    } else {
      run.models[test.index].warnings.push_back("eager PyTorch could not be timed: " + eager.error());
    }
  }
  if (reference) record("reference", *reference);
  for (std::size_t i = 0; i < timed_backends.size(); ++i) {
    auto& result = *timed_backends[i].result;
    auto& benchmark = result.benchmark = graph.workers[i].benchmark;
    if (!benchmark) continue;
    result.reference_benchmark = reference;
    benchmark->compile_seconds = timed_backends[i].compile_seconds;
    auto& details = result.verdict.details;
    details.merge(Record::of(inputs));
    details.set("throughput", static_cast<double>(inputs.batch) / benchmark->median);
    if (baselines.empty()) continue;
    details.set("baseline", baselines[0].engine);
    details.set("speedup", baselines[0].benchmark.median / benchmark->median);
  }
  return baselines;
}

void profile_model(const OnnxTest& test_case, const TimedBackend& timed, Lane& lane) {
  const auto ask = [&](const char* program) {
    return lane.run_kept(*timed.worker, test_case.cutout, test_case.samples[0].feeds,
                         {.program = program, .repeat = 1, .profile = true});
  };
  auto outcome = ask(timed_program);
  // Most runtimes must be told before they compile.
  if (outcome.kernels.empty() && outcome.status == Status::pass) outcome = ask("");
  auto& verdict = timed.result->verdict;
  if (outcome.kernels.empty()) {
    verdict.warnings.push_back(outcome.status == Status::pass ? "this back end gives no profile"
                                                              : "profiling failed: " + shortened(outcome.message, 200));
    return;
  }
  std::ranges::stable_sort(outcome.kernels, std::greater{}, &Kernel::seconds);
  double total = 0;
  for (const auto& kernel : outcome.kernels) total += kernel.seconds;
  std::vector<KernelShare> shares;
  shares.reserve(outcome.kernels.size());
  for (const auto& [name, op, seconds] : outcome.kernels)
    shares.push_back({.name = name, .op = op, .seconds = seconds, .share = total > 0 ? seconds / total : 0});
  verdict.details.set(KernelShare::key, shares);
}

}  // namespace opsieve
