#include "commands/train/step_judge.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "commands/train/records.h"
#include "tensor/precision.h"

namespace opsieve {
namespace {

constexpr std::string_view gradient_prefix = "grad.";
constexpr std::string_view parameter_prefix = "new_param.";
constexpr std::size_t most_named = 6;
/// Of an update's size. Adam's bias correction alone loses four digits in single precision.
constexpr double update_rtol = 1e-3;

std::string_view phase_of(std::string_view output) {
  if (output.starts_with(gradient_prefix)) return "backward";
  return output == "loss" || output.starts_with("new_buffer.") ? "forward" : "update";
}

/// "fc.weight" for "grad.fc.weight".
std::string parameter_of(const std::string& output) { return output.substr(output.find('.') + 1); }

/// A few units in the last place.
double last_places(DType dtype) { return (info(dtype).bits == 16 ? 4 : 8) * rounding_of(dtype).unit; }

std::string what_is_wrong(std::string_view phase, std::span<const std::string> subjects) {
  if (phase == "forward") return "wrong " + some_of(subjects, most_named);
  return fmt::format("wrong {}{} of {}", phase == "backward" ? "gradient" : "update", subjects.size() > 1 ? "s" : "",
                     some_of(subjects, most_named));
}

}  // namespace

bool has_own_update(const Json& metadata) { return metadata["training"].value("own_update", false); }

StepJudge::StepJudge(const StoredGraph& graph, const Json& metadata, Tolerance tolerance)
    : graph_(graph), metadata_(metadata), tolerance_(std::move(tolerance)) {
  // Gradients are stored in single precision even then.
  const auto narrowest =
      metadata["data_type"] == "f16" ? DType::f16 : (metadata["data_type"] == "bf16" ? DType::bf16 : DType::undefined);
  if (narrowest != DType::undefined) {
    tolerance_.narrowest = narrowest;
    if (!tolerance_.rtol) tolerance_.rtol = default_rtol(narrowest);
  }
  for (const auto& name : graph.input_names()) inputs_.emplace(name, inputs_.size());
  for (const auto& name : graph.output_names()) outputs_.emplace(name, outputs_.size());
}

// Adam turns the rounding error of a tiny gradient into a full step, and cancels a gradient's wrong scale. So eager
// PyTorch's results are first moved by what the back end's own gradient explains, and the rest is the update's error.
void StepJudge::check_update(const std::string& parameter, const Optimizer& optimizer, const StoredData& data,
                             std::span<const Value> actual, std::vector<OutputCheck>& checks) const {
  const auto place = outputs_.at(std::string(gradient_prefix) + parameter);
  if (actual[place].type() != data.expected[place].type()) return;
  const auto& own_gradient = actual[place].tensors[0];
  const auto& eager_gradient = data.expected[place].tensors[0];
  const auto count = eager_gradient.type.count();
  std::vector<const Tensor*> before;
  std::vector<std::size_t> after;
  for (const auto& kind : optimizer.kinds()) {
    before.push_back(&data.inputs[inputs_.at(fmt::format("{}.{}", kind, parameter))].tensors.at(0));
    after.push_back(outputs_.at(fmt::format("new_{}.{}", kind, parameter)));
  }
  std::vector moved(after.size(), std::vector<double>(count));
  Optimizer::State largest{};  // of the parameter's change, and of the terms that make up each state
  for (std::size_t i = 0; i < count; ++i) {
    Optimizer::State state{};
    for (std::size_t k = 0; k < before.size(); ++k) state.at(k) = before[k]->number(i);
    const auto own = optimizer.update(state, own_gradient.number(i));
    const auto eager = optimizer.update(state, eager_gradient.number(i));
    for (std::size_t k = 0; k < after.size(); ++k) {
      moved[k][i] = data.expected[after[k]].tensors[0].number(i) + (own.at(k) - eager.at(k));
      const double size = k == 0 ? std::max(std::abs(own[0] - state[0]), std::abs(eager[0] - state[0]))
                                 : std::max(std::abs(state.at(k)), std::abs(eager.at(k)));
      if (std::isfinite(size)) largest.at(k) = std::max(largest.at(k), size);
    }
  }
  for (std::size_t k = 0; k < after.size(); ++k) {
    const auto expected = Value::of(Tensor::of_numbers(before[k]->type, moved[k]));
    checks.push_back(check_new_state(after[k], actual[after[k]], expected, largest.at(k)));
    checks.back().follows_own_gradient = true;
  }
}

void StepJudge::check_own_update(const StoredData& data, std::span<const Value> actual,
                                 std::vector<OutputCheck>& checks) const {
  for (std::size_t output = 0; const auto& name : graph_.output_names()) {
    const auto& after = data.expected[output].tensors.at(0);
    const auto input = inputs_.find(name.substr(std::string_view("new_").size()));
    const auto& before = input != inputs_.end() ? data.inputs[input->second].tensors.at(0) : after;
    const auto largest = [](const Tensor& tensor) { return compare(tensor, tensor, {}).max_expected; };
    const double size = name.starts_with(parameter_prefix) ? compare(after, before, {}).max_abs_error
                                                           : std::max(largest(before), largest(after));
    checks.push_back(check_new_state(output, actual[output], data.expected[output], size));
    ++output;
  }
}

OutputCheck StepJudge::check_new_state(std::size_t output, const Value& actual, const Value& expected,
                                       double largest) const {
  const auto dtype = expected.tensors.at(0).type.dtype;
  const double rounding = is_float(dtype) ? last_places(dtype) : 0;
  if (!graph_.output_names()[output].starts_with(parameter_prefix))
    return check_output(output, actual, expected, tolerance_, {.absolute = rounding * largest});
  // The usual share of a parameter would be more than its whole update. And a tolerance that would also pass an update
  // of all zeros does not count.
  const double rtol = tolerance_.rtol.value_or(0);
  const double atol = tolerance_.atol.value_or(0);
  const bool counts = atol + (rtol * largest) < largest;
  const double share = std::max({update_rtol, rounding, counts ? rtol : default_rtol(tolerance_.narrowest)});
  return check_output(output, actual, expected, {.rtol = rounding, .atol = counts ? atol : 0},
                      {.absolute = share * largest});
}

StepVerdict StepJudge::conclude(std::size_t step, std::span<const OutputCheck> checks) const {
  const auto& names = graph_.output_names();
  StepVerdict result{.verdict = {.status = Status::pass, .stage = "compare", .metrics = worst_metrics(checks)}};
  auto& verdict = result.verdict;
  StepDetails details{.compared = checks.size()};
  auto& phase = details.phase;
  for (const auto& check : checks) {
    for (const auto& warning : check.verdict.warnings) {
      if (!std::ranges::contains(verdict.warnings, warning)) verdict.warnings.push_back(warning);
    }
    const auto& name = names[check.output];
    if (phase_of(name) == "backward") {
      details.gradients.push_back({.parameter = parameter_of(name),
                                   .status = check.verdict.status,
                                   .max_abs_error = check.verdict.metrics.max_abs_error,
                                   .snr_db = check.verdict.metrics.snr_db});
    }
    if (check.verdict.status == Status::pass) continue;
    if (phase.empty()) phase = phase_of(name);
    if (phase == phase_of(name)) result.wrong.push_back(check);
    details.wrong.push_back({.output = name, .phase = std::string(phase_of(name)), .message = check.verdict.message});
  }

  // The wrong gradient nearest to the loss shows where the fault enters.
  if (phase == "backward") std::ranges::reverse(result.wrong);
  auto& subjects = details.parameters;
  for (const auto& check : result.wrong) {
    if (auto subject = parameter_of(names[check.output]); !std::ranges::contains(subjects, subject))
      subjects.push_back(std::move(subject));
  }
  verdict.details = Record::of(details);
  if (result.wrong.empty()) return result;

  const auto& first = result.wrong[0];
  verdict.status = Status::mismatch;
  verdict.difference = Difference::in_values(phase == "forward"    ? "forward pass"
                                             : phase == "backward" ? "gradients"
                                                                   : "updates");
  verdict.message = fmt::format("step {}, {}: {}. {}: {}", step, phase, what_is_wrong(phase, subjects),
                                names[first.output], first.verdict.message);
  return result;
}

StepVerdict StepJudge::judge(std::size_t step, const StoredData& data, std::span<const Value> outputs) const {
  const auto& names = graph_.output_names();
  const auto allowed = allowances(step);
  std::vector<OutputCheck> checks;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (phase_of(names[i]) != "update")
      checks.push_back(check_output(i, outputs[i], data.expected[i], tolerance_, allowed[i]));
  }
  if (!has_own_update(metadata_)) {
    const Optimizer optimizer{metadata_["training"]["optimizer"], step};
    for (const auto& name : names) {
      if (name.starts_with(gradient_prefix)) check_update(parameter_of(name), optimizer, data, outputs, checks);
    }
  } else if (checks.empty()) {
    check_own_update(data, outputs, checks);
  }
  return conclude(step, checks);
}

}  // namespace opsieve
