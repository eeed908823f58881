#include "commands/models/models.h"

#include <fmt/format.h>

#include <algorithm>
#include <list>
#include <mutex>
#include <ranges>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "commands/models/explain.h"
#include "commands/models/samples.h"
#include "commands/models/stale_outputs.h"
#include "commands/models/tests.h"
#include "commands/models/timing.h"
#include "onnx/graph/data_sets.h"
#include "results/json/codec.h"
#include "results/result.h"
#include "results/run.h"

namespace opsieve {
namespace {

/// What the tasks of one run share.
struct ModelsPlan {
  const ModelsSettings& settings;
  Frontend& frontend;
  std::vector<ListedModel> models;
  std::vector<ModelTest> tests;
  std::vector<ModelBaseline> baselines;
  std::mutex mutex;  // for the run's models

  bool is_measuring() const { return !settings.timed.empty() || settings.profile; }

  ModelRequest request_for(const ModelTest& test) const {
    const auto& own = models[test.index].settings;
    ModelRequest request{.model = test.model,
                         .dynamic = test.variant.is_dynamic(),
                         .dims = own.dims,
                         .batch = frontend.settings().options.batch_size,
                         .seed = settings.run.seed,
                         .tolerance = settings.run.tolerance,
                         .outputs = own.outputs,
                         .step = test.variant.step == name_of(Step::prefill) ? Step::prefill : Step::decode};
    for (const auto& [name, size] : settings.run.dims) {
      if (std::ranges::contains(settings.run.required_dims, name) || !own.dims.contains(name))
        request.dims[name] = size;
    }
    auto& tolerance = request.tolerance;
    tolerance.rtol = settings.rtol ? settings.rtol : (own.rtol ? own.rtol : tolerance.rtol);
    tolerance.atol = settings.atol ? settings.atol : (own.atol ? own.atol : tolerance.atol);
    return request;
  }

  /// The back end with the model's own flags and options, if it has any.
  std::optional<Backend> own_backend(const Result& result) const {
    const auto label_of = [](const Backend& backend) -> const std::string& { return backend.spec.label; };
    const auto& backend = *std::ranges::find(settings.run.backends, result.backend, label_of);
    return models[tests[result.item].index].settings.adapted(backend, settings.definitions);
  }
};

/// Runs and judges one model with one kind of shapes, on each back end.
class ModelTask final : public engine::Task {
 public:
  ModelTask(ModelsPlan& plan, const ModelTest& test, engine::Context& context)
      : plan_(plan), test_(test), lane_(context.lane()), run_(context.run()) {}

  Worker* worker_for(const Result& result, Worker* usual) override {
    // Flags can be global to a process, so they get one of their own.
    auto own = plan_.own_backend(result);
    if (!own) return worker_ = usual;
    worker_ = &own_workers_.emplace_back(own_backends_.emplace_back(*std::move(own)), lane_.memory(),
                                         plan_.settings.run.limits);
    worker_->trace_into(usual->dependencies());
    return worker_;
  }

  Finding attempt(const Result& /*result*/, Worker* worker) override {
    if (std::exchange(has_added_sample_, false)) prepared_.test_case.samples.pop_back();
    // The oracle's bounds follow the back end's precision.
    if (const auto own = worker->backend().precision; std::exchange(prepared_for_, own) != own) prepare(own);
    if (prepared_.lacks_step)
      return {.verdict = {
                  .status = Status::skipped, .stage = "import", .message = "it takes no prompt with an empty cache"}};
    if (!prepared_.problem.empty()) {
      return {.verdict = {.status = Status::unjudged, .stage = "import", .message = prepared_.problem},
              .repeatable = false};
    }
    // A new process, whose peak memory is this model's.
    if (plan_.is_measuring()) worker->stop();
    auto finding = run_samples(*worker);
    if (!plan_.is_measuring()) worker->drop_programs();
    return finding;
  }

  void explain(const Result& /*result*/, Finding& finding) override {
    if (!prepared_.problem.empty() || prepared_.lacks_step) return;
    const auto& samples = prepared_.test_case.samples;
    explain_mismatch(lane_, *test_.model, prepared_.test_case, test_.is_from_pytorch, finding);
    auto& verdict = finding.verdict;
    if (verdict.status == Status::pass && prepared_.has_one_size && !verdict.compiled_only) {
      verdict.status = Status::unjudged;
      verdict.message = "it passes at one size, and the reference accepts no other; supply others as test_data_set_N/";
    }
    if (const auto& stamps = test_.model->stamps; stamps.opset > 0)
      verdict.details.put({"given_as", fmt::format("opset {}", stamps.opset)});
    verdict.details.set("inputs", std::vector(std::from_range, samples | std::views::transform(&DataSet::name)));
    const auto& sample = samples[finding.sample];
    if (sample.is_stored && test_.is_from_pytorch && verdict.judged_by == JudgedBy::stored)
      verdict.judged_by = JudgedBy::eager;
    if (verdict.status == Status::mismatch) verdict.exposed_by = {sample.is_stored ? models_own_data : typical_data};
    const bool is_oracle = verdict.judged_by == JudgedBy::oracle || sample.judged_by == JudgedBy::oracle;
    verdict.details.put({"judged_by", sample.is_stored ? "stored outputs" : (is_oracle ? "oracle" : "reference")});
  }

  std::optional<OnnxTest> reproducer(const Result& result, const Finding& /*finding*/) override {
    return result.verdict.stage == "export" ? std::nullopt : std::optional(prepared_.test_case);
  }

  void conclude(Result& result, const Finding& finding) override {
    if (result.verdict.stage == "compare")
      timed_[result.id] = {.worker = worker_, .compile_seconds = finding.compile_seconds};
    if (!plan_.settings.on_failure || !is_failure(result.verdict.status) || result.verdict.stage == "export") return;
    plan_.settings.on_failure({.model = *test_.model,
                               .test_case = prepared_.test_case,
                               .sample = finding.sample,
                               .lane = lane_,
                               .worker = *worker_,
                               .run = run_,
                               .result = result});
  }

  void finish(std::span<Result> results) override {
    const auto& settings = plan_.settings;
    std::vector<TimedBackend> backends;
    for (auto& result : results) {
      if (timed_.contains(result.id)) backends.emplace_back(timed_[result.id]).result = &result;
    }
    if (!settings.timed.empty() && prepared_.problem.empty() && !prepared_.lacks_step)
      plan_.baselines.append_range(
          time_model(settings, test_, prepared_.test_case, backends, lane_, plan_.frontend, run_));
    for (const auto& timed : backends) {
      if (settings.profile) profile_model(prepared_.test_case, timed, lane_);
      timed.worker->drop_programs();
    }
  }

 private:
  Finding run_samples(Worker& worker) {
    auto& test = prepared_.test_case;
    const std::string program = plan_.is_measuring() ? timed_program : "tested";
    const auto run = [&] {
      worker.drop_programs();
      return run_test(lane_, worker, test_case_of(test, lane_), {.program = program},
                      {.models_read = {test_.model->path}});
    };
    auto finding = run();
    const bool is_right = finding.verdict.status == Status::pass && !finding.verdict.compiled_only;
    if (!is_right || prepared_.other_values.empty() || !worker.has_program(program)) return finding;
    for (auto& value : finding.actual) value = value.owned();
    auto stale = find_stale_outputs(lane_, worker, prepared_, finding.actual, program);
    if (!stale) return finding;
    test.samples.push_back(*std::move(stale));
    has_added_sample_ = true;
    return run();
  }

  void prepare(Precision precision) {
    try {
      auto request = plan_.request_for(test_);
      request.tolerance.precision = precision;
      prepared_ = prepare_model(request, lane_);
      reference_runs += prepared_.reference_runs;
    } catch (const UserError& error) {
      const std::scoped_lock lock{plan_.mutex};
      run_.models[test_.index].error = prepared_.problem = error.full_text();
    } catch (const std::bad_alloc&) {
      prepared_.problem = "its tensors are too large for this machine's memory";
    }
  }

  ModelsPlan& plan_;
  const ModelTest& test_;
  Lane& lane_;
  Run& run_;
  std::optional<Precision> prepared_for_;
  PreparedModel prepared_;
  bool has_added_sample_ = false;  // for the latest result alone
  std::list<Backend> own_backends_;
  std::list<Worker> own_workers_;
  Worker* worker_ = nullptr;                   // of the latest result
  std::map<std::string, TimedBackend> timed_;  // by result
};

std::uint64_t size_on_disk(const Model& model) {
  std::error_code error;
  auto bytes = fs::file_size(model.path, error);
  for (const auto& file : model.weight_files) bytes += fs::file_size(file, error);
  return error ? 0 : bytes;
}

std::string key_of(const ModelTest& test, const ModelRequest& request) {
  KeyBuilder key{1};
  key.add("model", content_of(*test.model))
      .add("dynamic", test.variant.is_dynamic() ? 1 : 0)
      .add("batch", request.batch.value_or(-1))
      .add("step", name_of(request.step));
  key.add("seed", std::to_string(request.seed))
      .add("tolerance", request.tolerance.text())
      .add("outputs", json_text(request.outputs));
  key.add("dims", json_text(request.dims)).add("from PyTorch", test.is_from_pytorch ? 1 : 0);
  for (const auto& folder : data_set_folders(test.model->path)) {
    std::error_code error;
    for (const auto& file : std::set<fs::path>(fs::directory_iterator(folder, error), {}))
      key.add((folder.filename() / file.filename()).string(), file_digest(file).value_or("unreadable"));
  }
  return key.finish();
}

class ModelsCommand final : public engine::Command {
 public:
  ModelsCommand(const ModelsSettings& settings, Expectations& expectations, Frontend& frontend)
      : engine::Command({.name = "models", .runs_alone = !settings.timed.empty() || settings.profile}),
        plan_{.settings = settings, .frontend = frontend},
        expectations_(expectations) {}

  std::string plan(engine::Context& context) override {
    plan_.models = list_models(plan_.settings, expectations_, plan_.frontend.settings().options, context);
    return {};
  }

  void prepare(engine::Context& context) override {
    auto& run = context.run();
    plan_.tests = export_models(plan_.models, plan_.settings.run.backends, plan_.frontend, run);
    if (!plan_.settings.timed.contains("pytorch")) plan_.frontend.stop();
    context.notify(Notice{.label = "Loaded",
                          .text = fmt::format("{}: {} selected", counted(run.loaded_count(), "model"),
                                              counted(run.results.size(), "test"))});
    work_.resize(plan_.tests.size());
    context.in_parallel(work_.size(), [&](std::size_t i, engine::Context& /*own*/) {
      const auto& test = plan_.tests[i];
      const auto bytes = size_on_disk(*test.model);
      work_[i] = {.key = key_of(test, plan_.request_for(test)),
                  .unit = i,
                  .bytes = bytes,
                  .peak_bytes = bytes * (3 + (2 * run.backends.size()))};
    });
  }

  engine::Work work_for(const Result& result) const override {
    auto work = work_[result.item];
    const auto own = plan_.own_backend(result);
    if (own) work.key += own->spec.text + own->secret_digest;
    if (plan_.is_measuring()) work.reuse = engine::Reuse::never;
    return work;
  }

  engine::Restored restore(CachedVerdict& stored, Result& result) override {
    if (plan_.settings.on_failure && is_failure(stored.verdict.status)) return engine::Restored::no;
    return engine::Command::restore(stored, result);
  }

  std::unique_ptr<engine::Task> open(const Result& first, engine::Context& context) override {
    return std::make_unique<ModelTask>(plan_, plan_.tests[first.item], context);
  }

  void finish(engine::Context& context) override {
    if (!plan_.settings.timed.empty()) context.run().details.set(ModelBaseline::key, plan_.baselines);
  }

 private:
  ModelsPlan plan_;
  Expectations& expectations_;
  std::vector<engine::Work> work_;  // by test
};

}  // namespace

std::unique_ptr<engine::Command> models_command(const ModelsSettings& settings, Expectations& expectations,
                                                Frontend& frontend) {
  return std::make_unique<ModelsCommand>(settings, expectations, frontend);
}

}  // namespace opsieve
