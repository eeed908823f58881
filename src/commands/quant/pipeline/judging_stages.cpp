// The stages that judge a quantized model: its simulation, its gates, and what to do if it fails them.
#include <fmt/format.h>

#include <limits>

#include "base/text.h"
#include "commands/quant/calibrate/bias_correction.h"
#include "commands/quant/pipeline/details.h"
#include "commands/quant/pipeline/gates.h"
#include "commands/quant/pipeline/model_stages.h"
#include "commands/quant/pipeline/remedies.h"

namespace opsieve::quant {
namespace {

Precision precision_of(Mode mode) {
  if (is_integer(mode)) return Precision::integer;
  if (mode == Mode::wqdq) return Precision::both;
  return mode == Mode::wq ? Precision::weights : Precision::activations;
}

void warn_of_overflows(const QuantizedNet& quantized, const Measures& measures, ModeResult& finding) {
  auto& verdict = finding.verdict;
  std::vector<std::string> layers;
  std::uint64_t total = 0;
  for (const auto& [id, layer] : measures.layers) {
    total += layer.overflows;
    if (layer.overflows > 0) layers.push_back(quantized.net->layers[quantized.net->edges[id].producer].name);
  }
  finding.metrics.accumulator_overflows = total;
  if (total == 0) return;
  const auto& target = *quantized.target;
  verdict.warnings.push_back(
      fmt::format("{}: the {}-bit accumulator overflows and {} in {}, in {}; the SNR counts that, but a QDQ model "
                  "cannot express it",
                  target.name, target.accumulator_bits, target.wraps ? "wraps" : "saturates", counted(total, "sum"),
                  some_of(layers, 3)));
}

}  // namespace

void add_metrics(const Net& net, const Measures& measures, ModeResult& finding) {
  auto& verdict = finding.verdict;
  const auto top1 = measures.top1();
  double largest = 0;
  for (std::size_t i = 0; const auto& output : measures.outputs) {
    largest = std::max(largest, output.max_abs_error);
    const auto& name = net.edges[net.outputs[i++]].name;
    if (output.reshaped > 0) {
      verdict.warnings.push_back(fmt::format("'{}' has another shape than in float for {}, which the SNR leaves out",
                                             name, counted(output.reshaped, "sample")));
    }
  }
  verdict.metrics.snr_db = measures.pooled().decibels();
  verdict.metrics.max_abs_error = largest;
  if (top1.whole > 0) finding.metrics.top1_agreement = top1.value();
  finding.judged_db = measures.judged_db();
  finding.details.outputs = describe_outputs(net, measures);
}

void ModelStages::simulate(const QuantizedNet& quantized, Mode mode, ModeResult& finding) {
  enter("simulate", finding);
  const bool lacks_float = prequantized_ != nullptr && !fused_.original;
  if (lacks_float) {
    finding.verdict.warnings.emplace_back(
        "without --float, the SNR of a quantized model only holds the target's arithmetic against the model's own");
  }
  const auto depth =
      is_integer(mode) && settings_.stages.measures_layers && !lacks_float ? Depth::layers : Depth::outputs;
  const auto measures = measure(quantized, precision_of(mode), samples_.evaluation, sample_threads_, depth);
  add_metrics(fused_, measures, finding);
  finding.metrics.simulator_seconds = measures.seconds / static_cast<double>(samples_.evaluation.size());
  if (is_integer(mode)) warn_of_overflows(quantized, measures, finding);
  if (depth == Depth::layers) finding.details.layers = describe_layers(quantized, measures);
  enter("compare", finding);
  apply_gates(quantized, mode, measures, finding);
  if (depth == Depth::layers)
    finding.files["layers"] = {fmt::format("{}.layers.csv", name_of(mode)), as_csv(finding.details.layers)};
}

/// A layer's own SNR says nothing of a small channel that it wipes out, so the culprit is found by experiment.
std::string ModelStages::blame(const QuantizedNet& quantized, Mode mode, ModeResult& finding) const {
  auto& layers = finding.details.layers;
  const auto destroys = [&](const Measures& measures) { return failed_gate(fused_, measures, {}).has_value(); };
  if (prequantized_ != nullptr && !fused_.original) return {};
  const auto culprit = find_culprit(quantized, precision_of(mode), samples_.evaluation, sample_threads_, destroys);
  // A quantized model's weights and ranges are in every trial, so a failure from the start may lie anywhere.
  if (culprit == no_layer || (prequantized_ != nullptr && culprit == 0)) return {};
  const auto& layer = quantized.net->layers[culprit];
  const auto row = std::ranges::find(layers, culprit + 1, &LayerRow::position);
  if (row != layers.end()) std::rotate(layers.begin(), row, row + 1);
  return fmt::format("; the layer that destroys it is '{}' ({})", layer.name, layer.description());
}

std::string ModelStages::try_remedies(const Target& target, Mode mode, ModeResult& finding) {
  // The result stays at the stage that failed.
  announce("remedy");
  auto gates = settings_.gates;
  gates.min_snr = gates.min_snr.value_or(acceptable_snr);
  auto& tried = finding.details.remedies;
  for (const auto& trial : trials_for(target, settings_.quantizer, mode)) {
    auto widened = target;
    if (trial.needs_other_target) widened.accumulator_bits = std::max(target.accumulator_bits, 48);
    auto made = quantize_for(widened, trial.quantizer);
    if (corrects_bias(trial.mode))
      made.quantized =
          with_corrected_bias(std::move(made.quantized), trial.mode, samples_.calibration, sample_threads_);
    const auto measures =
        measure(made.quantized, precision_of(trial.mode), samples_.evaluation, sample_threads_, Depth::outputs);
    tried.push_back(
        {.options = trial.options,
         .snr_db = measures.judged_db(),
         .gain_db = measures.judged_db() - finding.judged_db,
         .top1_agreement = measures.top1().whole > 0 ? std::optional(measures.top1().value()) : std::nullopt,
         .works = !failed_gate(fused_, measures, gates),
         .needs_other_target = trial.needs_other_target});
    if (tried.back().works) break;
  }
  return advice_of(tried, *gates.min_snr);
}

void ModelStages::apply_gates(const QuantizedNet& quantized, Mode mode, const Measures& measures, ModeResult& finding) {
  auto& verdict = finding.verdict;
  const auto& target = *quantized.target;
  const auto& gates = settings_.gates;
  const auto pooled = measures.pooled();
  if (pooled.signal == 0) {
    return conclude(
        verdict, Status::unjudged,
        "in float its outputs are all zero, or are not finite floats, so they have no SNR; give other samples, "
        "or end the model at its scores");
  }
  const auto has_classes = [this](EdgeId id) { return gives_classes(fused_, id); };
  if (gates.min_top1 && measures.top1().whole == 0 && std::ranges::none_of(fused_.outputs, has_classes)) {
    return conclude(verdict, Status::unjudged,
                    "--min-top1 needs an output with one row of scores for each image, and it has none");
  }
  auto cause = failed_gate(fused_, measures, {}) ? blame(quantized, mode, finding) : "";
  if (const auto& layers = finding.details.layers; cause.empty() && !layers.empty())
    cause = fmt::format("; the noisiest layer is '{}'", layers[0].name);
  if (const auto failure = failed_gate(fused_, measures, gates)) {
    verdict.metrics.severity = failure->metrics.severity;
    const bool advises = settings_.stages.tries_remedies && mode == settings_.headline && prequantized_ == nullptr;
    return conclude(verdict, Status::mismatch,
                    failure->message + cause + (advises ? try_remedies(target, mode, finding) : ""),
                    failure->difference);
  }
  const auto worst = measures.judged_db();
  if (!gates.min_snr && worst < acceptable_snr && mode == settings_.headline)
    verdict.warnings.push_back(
        fmt::format("{}: the SNR is below {} dB; --min-snr would make that a failure", target.name, acceptable_snr));
  if (!gates.baseline || !gates.baseline->gates(target.name, mode, mode == settings_.headline)) return;
  const auto stored = gates.baseline->find(name_, target.name, mode, mode == settings_.headline);
  if (!stored) {
    // An exact result meets any baseline, and `snr.csv` has no figure for it.
    if (pooled.decibels() == std::numeric_limits<double>::infinity()) return;
    return conclude(
        verdict, Status::unjudged,
        fmt::format("the baseline has no SNR for this model on {} in the mode {}; add it from this run's {}",
                    target.name, name_of(mode), snr_file));
  }
  finding.metrics.baseline_snr_db = stored;
  if (pooled.decibels() >= *stored - gates.baseline_tolerance) return;
  verdict.metrics.severity = Severity::of_snr(worst);
  conclude(verdict, Status::mismatch,
           fmt::format("the SNR is {:.2f} dB, more than {} dB below the baseline of {} dB{}", pooled.decibels(),
                       gates.baseline_tolerance, *stored, cause),
           Difference::in_values("values: the SNR is below the baseline"));
}

}  // namespace opsieve::quant
