#include "commands/reduce/subject.h"

#include "base/error.h"
#include "commands/models/explain.h"
#include "engine/reproducers.h"
#include "onnx/graph/whole_model.h"

namespace opsieve {
namespace {

std::shared_ptr<const Model> load(const fs::path& path) {
  try {
    return std::make_shared<const Model>(Model::load(path));
  } catch (const UserError& error) {
    throw UserError(path.string() + ": " + error.what(), error.hint());
  }
}

void take_bounds(const std::vector<std::vector<Tensor>>& bounds, DataSet& sample) {
  for (std::size_t i = 0; i < bounds.size(); ++i) {
    const auto* expected = i < sample.expected.size() ? sample.expected[i].tensor() : nullptr;
    if (!bounds[i].empty() &&
        (expected == nullptr || bounds[i][0].type != TensorType{DType::f64, expected->type.shape}))
      throw UserError("the files in bounds/ do not fit the expected outputs", "copy the whole folder again");
  }
  sample.bounds = bounds;
  if (sample.has_bounds()) sample.judged_by = JudgedBy::oracle;
}

}  // namespace

ModelUnderTest::ModelUnderTest(const fs::path& model, const std::optional<Recorded>& recorded,
                               const RunSettings& settings, std::optional<std::int64_t> batch)
    : settings_(settings), recorded_(recorded), batch_(batch), model_(load(model)), pool_(settings) {
  for (const auto& backend : settings.backends) backend.require_taking(model_->format(), model.string());
  pool_.identify(run_);
}

std::vector<OnnxTest> ModelUnderTest::cases_before() {
  std::vector<OnnxTest> cases;
  for (const auto& path : recorded_ ? recorded_->before : std::vector<fs::path>{}) {
    auto prepared = prepare_model({.model = load(path), .dynamic = true, .is_as_stored = true}, lane());
    if (prepared.test_case.samples.empty()) throw UserError(path.string() + " cannot be run", prepared.problem);
    // Only their effect on the process counts, so no verdict may end one before its last data set.
    auto& test = cases.emplace_back(std::move(prepared.test_case));
    for (std::size_t i = 0; i < test.cutout.output_count; ++i) test.hints.open_outputs.push_back(i);
  }
  return cases;
}

void ModelUnderTest::examine_variant(bool dynamic) {
  ModelRequest request{.model = model_,
                       .dynamic = dynamic,
                       .dims = settings_.dims,
                       .batch = batch_,
                       .seed = settings_.seed,
                       .tolerance = settings_.tolerance,
                       .is_as_stored = recorded_.has_value()};
  request.tolerance.precision = worker().backend().precision;
  auto prepared = prepare_model(request, lane());
  if (!prepared.problem.empty() && dynamic && !recorded_) return;
  if (!prepared.problem.empty()) throw UserError("the model cannot be judged", prepared.problem);
  test_case_ = std::move(prepared.test_case);
  if (recorded_) {
    const auto& typed = settings_.tolerance;
    auto& tolerance = test_case_.tolerance = recorded_->tolerance;
    if (typed.rtol) tolerance.rtol = typed.rtol;
    if (typed.atol) tolerance.atol = typed.atol;
    for (std::size_t i = 0; i < std::min(test_case_.samples.size(), recorded_->allowances.size()); ++i)
      test_case_.samples[i].allowances = recorded_->allowances[i];
    for (std::size_t i = 0; i < std::min(test_case_.samples.size(), recorded_->bounds.size()); ++i)
      take_bounds(recorded_->bounds[i], test_case_.samples[i]);
    test_case_.hints = recorded_->hints;
    test_case_.compared = recorded_->compared;
    test_case_.without_leading_axis = recorded_->without_leading_axis;
  }
  finding_ = examine_after(lane(), worker(), cases_before(), test_case_);
  if (!recorded_) explain_mismatch(lane(), *model_, test_case_, false, finding_);
}

const Finding& ModelUnderTest::examine_whole() {
  examine_variant(recorded_.has_value());
  if (!recorded_ && finding_.verdict.status == Status::pass && has_open_sizes(*model_)) examine_variant(true);
  return finding_;
}

Settings subject_config(cli::SettingArguments arguments, const std::optional<Recorded>& recorded) {
  arguments.set_default("timeout", recorded && recorded->timeout > 0 ? recorded->timeout : cli::whole_model_timeout);
  auto config = arguments.resolve();
  config.jobs = 1;
  if (recorded && !arguments.is_typed("backend") && !arguments.config_file()) {
    config.backends = {recorded->spec};
    if (needs_origin(recorded->spec)) {
      config.definitions = recall_origin(recorded->origin);
      config.backends = {"recorded"};
    }
    if (config.definitions.is_null()) {
      throw UserError("this reproducer was made with " + recorded->spec + ", whose files are not part of it",
                      "give -b with their place on this machine, and --config if that defines it");
    }
  }
  if (config.backends.size() != 1) throw UserError("this command takes one back end", "give exactly one -b");
  return config;
}

}  // namespace opsieve
