#include "commands/quant/pipeline/model_stages.h"

#include <fmt/format.h>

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
#include "results/json/codec.h"

namespace opsieve::quant {
namespace {

/// Reordered float sums stay far above this, and a wrong rewrite far below.
constexpr double least_float_snr = 60;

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

void conclude(Verdict& verdict, Status status, std::string message, Difference difference) {
  verdict.status = status;
  verdict.message = std::move(message);
  verdict.difference = std::move(difference);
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
  announce(stage);
}

void ModelStages::announce(const char* stage) const {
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
  const auto multiplies = [](const Layer& layer) {
    return layer.op.starts_with("Conv") || layer.op == "Gemm" || layer.op.starts_with("MatMul");
  };
  const auto first = std::ranges::find_if(net.layers, multiplies);
  const auto is_tested = [&](const Layer& layer) {
    return multiplies(layer) && placement.on_target(static_cast<std::size_t>(&layer - net.layers.data()));
  };
  if (net.is_prequantized && first != net.layers.end() && std::ranges::none_of(net.layers, is_tested)) {
    return conclude(
        verdict, Status::unjudged,
        fmt::format("none of its convolutions and matrix products runs on the target {}; '{}' is on the CPU because {}",
                    target.name, first->name,
                    placement.cpu_reasons[static_cast<std::size_t>(first - net.layers.begin())]));
  }
  if (!settings_.stages.estimates || !target.speed.missing().empty()) return;
  enter("estimate", finding);
  const auto& estimate = finding.details.estimate.emplace(estimate_speed(net, target, placement, widths));
  finding.metrics.estimated_ms = estimate.overlapped_ms;
  finding.metrics.estimated_fps = estimate.fps;
  finding.files["estimate"] = {"estimate.csv", as_csv(estimate.nodes)};
}

}  // namespace opsieve::quant
