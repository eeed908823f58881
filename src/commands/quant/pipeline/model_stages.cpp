#include "commands/quant/pipeline/model_stages.h"

#include <fmt/format.h>

#include <limits>

#include "base/error.h"
#include "base/text.h"
#include "commands/quant/calibrate/balance.h"
#include "commands/quant/calibrate/bias_correction.h"
#include "commands/quant/calibrate/rounding.h"
#include "commands/quant/calibrate/rules.h"
#include "commands/quant/export/tflite.h"
#include "commands/quant/measure/estimate.h"
#include "commands/quant/net/decompose.h"
#include "commands/quant/net/unquantize.h"
#include "commands/quant/pipeline/details.h"
#include "commands/quant/pipeline/gates.h"
#include "commands/quant/pipeline/remedies.h"
#include "results/json/codec.h"

namespace opsieve::quant {
namespace {

/// Reordered float sums stay far above this, and a wrong rewrite far below.
constexpr double least_float_snr = 60;

Precision precision_of(Mode mode) {
  if (is_integer(mode)) return Precision::integer;
  if (mode == Mode::wqdq) return Precision::both;
  return mode == Mode::wq ? Precision::weights : Precision::activations;
}

void conclude(Verdict& verdict, Status status, std::string message, Difference difference = {}) {
  verdict.status = status;
  verdict.message = std::move(message);
  verdict.difference = std::move(difference);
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

void add_broken_rules(const QuantizedNet& quantized, ModeResult& finding) {
  std::vector<std::string> examples;
  for (const auto& [tensor, rule] : finding.details.broken_rules.emplace(broken_rules(quantized)))
    examples.push_back(fmt::format("{} ({})", tensor, rule));
  if (examples.empty()) return;
  finding.verdict.warnings.push_back(fmt::format("{}: the model breaks the target's rules {}: {}",
                                                 quantized.target->name, counted(examples.size(), "time"),
                                                 some_of(examples, 3)));
}

void check_twins(const Net& quantized, const Net& original) {
  for (const auto& [ours, theirs] :
       {std::pair(quantized.inputs(), original.inputs()), std::pair(quantized.outputs, original.outputs)}) {
    if (std::ranges::equal(ours, theirs,
                           [&](EdgeId a, EdgeId b) { return quantized.edges[a].type == original.edges[b].type; }))
      continue;
    throw UserError("the model given with --float has other inputs or outputs",
                    "give the model that this one was quantized from");
  }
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

ModeResult ModelStages::examine(const Target& target, Mode mode) {
  ModeResult finding;
  auto& verdict = finding.verdict;
  try {
    run_stages(target, mode, finding);
    if (verdict.status == Status::not_run) verdict.status = Status::pass;
  } catch (const UserError& error) {
    conclude(verdict, verdict.stage == "export" ? Status::error : Status::unjudged, error.full_text());
    finding.quantized.reset();
  } catch (const std::bad_alloc&) {
    conclude(verdict, Status::unjudged, "it needs more memory than this machine has; give -j a smaller number");
    finding.quantized.reset();
  }
  verdict.details = Record::of(finding.details);
  verdict.metrics.more = Record::of(finding.metrics);
  return finding;
}

void ModelStages::enter(const char* stage, ModeResult& finding) const {
  finding.verdict.stage = stage;
  finding.details.stages.emplace_back(stage);
  if (settings_.verbosity.stages) listener_(Notice{.label = "Stage", .text = fmt::format("{}: {}", name_, stage)});
}

/// The status stays `not_run` unless a stage finds fault.
void ModelStages::run_stages(const Target& target, Mode mode, ModeResult& finding) {
  auto& verdict = finding.verdict;
  enter("decompose", finding);
  if (!fused_.model) load_nets();
  if (settings_.stages.keeps_decomposed) finding.files["decomp"] = {"decomp.onnx", export_float(decomposed_)};
  if (settings_.stages.keeps_fused) finding.files["graphopt"] = {"graphopt.onnx", export_float(fused_)};
  if (mode == Mode::estimate) {
    const auto net = net_for(target);
    const auto placement = place(net, target);
    return add_placement(net, target, placement, Widths::initial(net, target, placement, settings_.quantizer), finding);
  }
  finding.details.samples = SampleCounts{.calibration = {samples_.calibration.source, samples_.calibration.size()},
                                         .evaluation = {samples_.evaluation.source, samples_.evaluation.size()}};
  if (!check_decomposition(mode, finding) || !is_quantized(mode)) return;

  enter("quantize", finding);
  if (on_target_.target != &target) {
    on_target_ = {};
    on_target_ = quantize_for(target, settings_.quantizer);
  }
  const auto& own = on_target_;
  for (const auto& note : own.notes) verdict.warnings.push_back(target.name + ": " + note);
  finding.details.mixed = own.mix;
  add_placement(*own.net, target, own.quantized.placement, own.widths, finding);
  if (prequantized_ != nullptr) add_broken_rules(own.quantized, finding);
  if (verdict.status != Status::not_run) return;

  auto quantized = own.quantized;
  if (corrects_bias(mode)) {
    enter("correct", finding);
    quantized = with_corrected_bias(std::move(quantized), mode, samples_.calibration, sample_threads_);
  }
  if (is_integer(mode)) {
    enter("export", finding);
    add_files(quantized, mode, finding);
    finding.quantized = std::make_shared<const QuantizedNet>(quantized);
  }
  if (settings_.stages.simulates) simulate(quantized, mode, finding);
}

void ModelStages::load_nets() {
  auto& reference = sample_threads_.whole().reference;
  decomposed_ = decompose(resolved_, reference, prequantized_ != nullptr ? &prequantized_->givens : nullptr);
  if (prequantized_ != nullptr && prequantized_->original.model) {
    decomposed_.original = std::make_shared<const Net>(decompose(prequantized_->original, reference));
    check_twins(decomposed_, *decomposed_.original);
  }
  fused_ = fuse(decomposed_);
}

Net ModelStages::net_for(const Target& target) const { return target.fuses_tables ? fused_ : fuse(decomposed_, false); }

void ModelStages::add_files(const QuantizedNet& quantized, Mode mode, ModeResult& finding) const {
  auto& files = finding.files;
  files["qdq"] = {fmt::format("{}.qdq.onnx", name_of(mode)), export_qdq(quantized, Part::whole(*quantized.net))};
  files["parameters"] = {"parameters.json", parameters_json(quantized)};
  if (!quantized.target->writes_tflite) return;
  if (auto file = export_tflite(files["qdq"].content)) {
    files["tflite"] = {fmt::format("{}.tflite", name_of(mode)), *std::move(file)};
  } else {
    finding.verdict.warnings.push_back(fmt::format("{}: no .tflite file was written: {}", name_, file.error()));
  }
}

/// A quantized mode checks one sample, and a float mode all.
bool ModelStages::check_decomposition(Mode mode, ModeResult& finding) {
  const auto checked = is_quantized(mode) ? Mode::scaled : std::max(mode, Mode::decomp);
  if (!float_checks_.contains(checked)) {
    const auto& net = checked == Mode::decomp ? decomposed_ : fused_;
    float_checks_[checked] =
        measure_against_model(net, resolved_, samples_.evaluation, is_quantized(mode) ? 1 : SIZE_MAX, sample_threads_);
  }
  auto& verdict = finding.verdict;
  // The original is what the others are measured against, so it has only to run.
  if (mode == Mode::original) {
    enter("simulate", finding);
    return true;
  }
  const auto& measures = float_checks_[checked];
  const auto snr = measures.worst_output_db();
  finding.details.decomposition_snr_db = snr;
  if (!is_quantized(mode)) add_metrics(fused_, measures, finding);
  // Where quantizers remain as CPU nodes, the last bit of a float decides a whole step.
  if (snr >= (is_quantized(*resolved_.model) ? acceptable_snr : least_float_snr)) return true;
  conclude(verdict, Status::error,
           fmt::format("in float, the decomposed model agrees with the original to only {:.1f} dB, and {} are needed; "
                       "the model is chaotic or random, or else opsieve or the reference is wrong",
                       snr, least_float_snr));
  return false;
}

ModelStages::OnTarget ModelStages::quantize_for(const Target& target, const QuantizerOptions& options) {
  const auto& samples = samples_.calibration;
  const bool chooses = prequantized_ == nullptr;
  const bool balances = chooses && (options.equalizes || options.smooths || target.activations.per_channel);
  OnTarget made{.target = &target,
                .net = std::make_unique<const Net>(
                    balances ? balanced(net_for(target), target, options, samples, sample_threads_) : net_for(target))};
  const auto& net = *made.net;
  Calibration own;
  auto& calibration = balances || !target.fuses_tables ? own : calibration_;
  if (chooses && calibration.empty()) calibration = calibrate(net, samples, sample_threads_);
  const auto placement = place(net, target, unbounded_edges(calibration));
  const Quantizer quantizer{net, target, placement, calibration, options, sample_threads_};
  made.widths = Widths::initial(net, target, placement, options);
  if (chooses && (options.activations.is_mixed() || options.weights.is_mixed())) {
    const auto mix = mix_widths(quantizer, made.widths, samples_.calibration);
    made.widths = mix.widths;
    made.mix = mix.summary;
    if (mix.summary.calibration_snr_db < options.wanted_snr) {
      made.notes.push_back(
          fmt::format("mixing reaches only {:.1f} dB of the {} wanted, even with all that its budget allows",
                      mix.summary.calibration_snr_db.value_or(0), options.wanted_snr.value_or(0)));
    }
  }
  made.quantized = quantizer.quantize(made.widths, &made.notes);
  if (chooses && options.tunes_rounding)
    made.quantized = with_tuned_rounding(std::move(made.quantized), samples, sample_threads_);
  return made;
}

void ModelStages::add_placement(const Net& net, const Target& target, const Placement& placement, const Widths& widths,
                                ModeResult& finding) const {
  auto& verdict = finding.verdict;
  const auto cpu_nodes = describe_cpu_nodes(net, placement);
  finding.details.cpu_nodes = cpu_nodes;
  finding.metrics.cpu_nodes = cpu_nodes.size();
  if (cpu_nodes.size() == net.layers.size()) {
    std::string example;
    if (!cpu_nodes.empty())
      example = fmt::format("; {} is on the CPU because {}", cpu_nodes[0].op, cpu_nodes[0].reason);
    return conclude(verdict, Status::unjudged,
                    fmt::format("nothing of it runs on the target {}{}", target.name, example));
  }
  if (!settings_.stages.estimates || !target.speed.missing().empty()) return;
  enter("estimate", finding);
  const auto& estimate = finding.details.estimate.emplace(estimate_speed(net, target, placement, widths));
  finding.metrics.estimated_ms = estimate.overlapped_ms;
  finding.metrics.estimated_fps = estimate.fps;
  finding.files["estimate"] = {"estimate.csv", as_csv(estimate.nodes)};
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
  const auto culprit = prequantized_ == nullptr
                           ? find_culprit(quantized, precision_of(mode), samples_.evaluation, sample_threads_, destroys)
                           : no_layer;
  if (culprit == no_layer) return {};
  const auto& layer = quantized.net->layers[culprit];
  const auto row = std::ranges::find(layers, culprit + 1, &LayerRow::position);
  if (row != layers.end()) std::rotate(layers.begin(), row, row + 1);
  return fmt::format("; the layer that destroys it is '{}' ({})", layer.name, layer.description());
}

std::string ModelStages::try_remedies(const Target& target, Mode mode, ModeResult& finding) {
  enter("remedy", finding);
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
  if (gates.min_top1 && measures.top1().whole == 0) {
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
