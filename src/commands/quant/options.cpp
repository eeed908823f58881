#include "commands/quant/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace opsieve::cli {
namespace {

std::set<quant::Mode> chosen_modes(const QuantOptions& given, std::vector<std::string>& mistakes) {
  std::set<quant::Mode> chosen;
  const auto simulated = std::span(quant::mode_names).first(std::to_underlying(quant::Mode::estimate));
  for (const auto& name : given.modes) {
    if (name != "all" && !std::ranges::contains(simulated, name))
      mistakes.push_back(fmt::format("no mode named '{}' (there are {}, and all)", name, fmt::join(simulated, ", ")));
    for (const auto known : simulated) {
      if (name == "all" || name == known) chosen.insert(quant::mode_named(known).value_or(quant::Mode::scaled));
    }
  }
  if (!given.estimate_only) return chosen;
  if (!chosen.empty()) mistakes.emplace_back("--estimate-only simulates no mode; drop it, or drop --mode");
  return {quant::Mode::estimate};
}

/// After an importer, --target picks among its platforms.
void choose_targets(const QuantOptions& given, const quant::Targets& targets, const Imported& imported,
                    quant::QuantSettings& settings, std::vector<std::string>& mistakes) {
  const auto& names = given.targets;
  auto& plans = settings.targets;
  for (const auto& name : names) {
    const bool is_planned =
        std::ranges::contains(plans, name, [](const quant::TargetPlan& plan) { return plan.target.name; });
    if (!targets.has(name)) {
      mistakes.push_back("--target: " + targets.undefined(name));
    } else if (!imported.title.empty() && !is_planned) {
      mistakes.push_back(fmt::format("--target {} is not among the platforms that {} turns on", name, imported.title));
    } else if (!is_planned && targets.is_usable(name)) {
      plans.push_back({.target = targets.find(name), .modes = {quant::Mode::scaled}});
    }
  }
  if (!names.empty())
    std::erase_if(plans,
                  [&](const quant::TargetPlan& plan) { return !std::ranges::contains(names, plan.target.name); });
  if (names.empty() && imported.title.empty())
    mistakes.push_back(
        fmt::format("no target given; name one with --target (there are {})", fmt::join(targets.names(), ", ")));
  const auto chosen = chosen_modes(given, mistakes);
  if (chosen.empty()) return;
  for (auto& plan : plans) plan.modes = chosen;
  if (chosen.contains(settings.headline)) return;
  const auto integer = std::ranges::find_if(chosen, [](quant::Mode mode) { return quant::is_integer(mode); });
  settings.headline = integer != chosen.end() ? *integer : *chosen.rbegin();
}

void choose_samples(const QuantOptions& given, quant::SampleOptions& samples, std::vector<std::string>& mistakes) {
  samples.most_calibration = given.max_calibration.value_or(samples.most_calibration);
  samples.most_evaluation = given.max_samples.value_or(samples.most_evaluation);
  samples.channel_last = samples.channel_last || given.channel_last;
  try {
    if (const auto& text = given.preprocess) samples.preprocessing = quant::Preprocessing::parse(*text);
  } catch (const UserError& error) {
    mistakes.push_back(error.full_text());
  }
}

void choose_ranges(const QuantOptions& given, quant::QuantizerOptions& quantizer, std::vector<std::string>& mistakes) {
  if (given.range) {
    quantizer.range = *given.range;
    quantizer.coverage.reset();
    quantizer.wide_coverage.reset();
  }
  const auto& percent = given.percentile;
  if (!percent) return;
  quantizer.coverage = quantizer.wide_coverage = *percent / 100;
  if (!given.range) quantizer.range = quant::RangeMethod::percentile;
  if (quantizer.range == quant::RangeMethod::min_max)
    mistakes.emplace_back("--percentile does not go with --range minmax");
}

void choose_widths(const QuantOptions& given, quant::QuantizerOptions& quantizer, std::vector<std::string>& mistakes) {
  quantizer.input_bits = given.input_bits.value_or(quantizer.input_bits);
  quantizer.output_bits = given.output_bits.value_or(quantizer.output_bits);
  quantizer.cpu_bits = given.cpu_bits.value_or(quantizer.cpu_bits);
  quantizer.wanted_snr = given.mixed_snr;
  const auto percent = given.mixed_budget;
  if (percent || quantizer.wanted_snr) {
    const auto budget = percent.value_or(100) / 100;
    quantizer.activations = quantizer.weights =
        budget > 0 ? quant::WidthChoice{.budget = budget} : quant::WidthChoice{.bits = 8};
    if (given.activation_bits && given.weight_bits)
      mistakes.emplace_back("--activation-bits and --weight-bits leave nothing to mix; drop one of them");
  }
  if (const auto bits = given.activation_bits) quantizer.activations = {.bits = *bits};
  if (const auto bits = given.weight_bits) quantizer.weights = {.bits = *bits};
}

void choose_gates(const QuantOptions& given, const quant::Targets& targets, const Imported& imported,
                  quant::Gates& gates, std::vector<std::string>& mistakes) {
  gates.baseline_tolerance = given.baseline_tolerance.value_or(gates.baseline_tolerance);
  if (given.min_top1) gates.min_top1 = *given.min_top1 / 100;
  gates.accepts_ties = given.accept_ties;
  auto names = targets.names();
  names.append_range(imported.platforms);
  try {
    if (const auto& path = given.baseline) gates.baseline = std::make_shared<const quant::Baseline>(*path, names);
  } catch (const UserError& error) {
    mistakes.append_range(error.details().empty() ? std::vector{"--baseline: " + error.full_text()} : error.details());
  }
}

/// Notes what the targets cannot do of what is asked.
void check_targets(const quant::QuantSettings& settings, std::vector<std::string>& mistakes) {
  const auto& options = settings.quantizer;
  for (const auto& [target, modes] : settings.targets) {
    const auto need = [&](const quant::Coding& coding, int bits, std::string_view what) {
      if (bits == 0 || std::ranges::contains(coding.bits, bits)) return;
      mistakes.push_back(fmt::format(
          "target '{}' has no {}-bit {} (it has {}); ask for another width, or add it to the target's \"bits\"",
          target.name, bits, what, fmt::join(coding.bits, ", ")));
    };
    need(target.activations, options.activations.bits, "activations");
    need(target.weights, options.weights.bits, "weights");
    need(target.activations, options.input_bits, "activations for a model's inputs");
    need(target.activations, options.output_bits, "activations for a model's outputs");
    need(target.activations, options.cpu_bits, "activations around CPU nodes");
    for (const int bits : {8, 16}) {
      if (options.activations.is_mixed()) need(target.activations, bits, "activations to mix");
      if (options.weights.is_mixed()) need(target.weights, bits, "weights to mix");
    }
    if (const auto missing = target.speed.missing(); modes.contains(quant::Mode::estimate) && !missing.empty()) {
      mistakes.push_back(
          fmt::format("target '{}' has no speed to estimate from; state {} under its \"speed\", or try example-npu",
                      target.name, fmt::join(missing, ", ")));
    }
  }
}

}  // namespace

void QuantOptions::declare(Grammar& grammar) {
  const auto names = takes::list_of(takes::text("NAME"));
  const auto count = takes::whole_number(1, 100'000'000, "100");
  const auto bits = takes::whole_number(2, 16, "8");
  const auto methods = takes::choice({{"minmax", quant::RangeMethod::min_max},
                                      {"percentile", quant::RangeMethod::percentile},
                                      {"mse", quant::RangeMethod::least_error}},
                                     "minmax", "METHOD");
  grammar.add("--target", targets, names,
              "int8, int16, w4a8, hybrid, tflite, tosa, tosa-double, example-npu, or one from --config; repeatable");
  grammar.add(
      "--mode", modes, names,
      "scaled (default), wq, dq, wqdq, wqbi, wqbi-s, hwbi, hwbi-mse, float, decomp, graphopt or all; repeatable");
  grammar.add("--calibration", calibration, takes::text("DIR"),
              "Samples to find ranges with (default: the model's test_data_set_N/)");
  grammar.add("--samples", samples, takes::text("DIR"),
              "Samples to measure with (default: the model's test_data_set_N/)");
  grammar.add("--max-calibration", max_calibration, count,
              "Use only the first N calibration samples, or make N random ones");
  grammar.add("--max-samples", max_samples, count, "The same for the samples to measure with");
  grammar.flag("--channel-last", channel_last, "The sample files have their channels on the last axis");
  grammar.add("--preprocess", preprocess, takes::text("SPEC"),
              "For images: imagenet, unit, signed, raw, or keys such as mean=0.5,std=0.5");
  grammar.add("--range", range, methods, "minmax, percentile or mse (default mse)");
  grammar.add("--percentile", percentile, takes::percentage(50, "99.99", "P"),
              "The percentage of values that a range covers (default 99.9; 99.9999 above 8 bits)");
  grammar.add("--activation-bits", activation_bits, bits, "One of the target's widths (default: its first)");
  grammar.add("--weight-bits", weight_bits, bits, "The same for weights");
  grammar.add("--input-bits", input_bits, bits, "The same for a model's inputs");
  grammar.add("--output-bits", output_bits, bits, "The same for a model's outputs");
  grammar.add("--cpu-bits", cpu_bits, bits, "The same for what CPU nodes read and write");
  grammar.add("--mixed-budget", mixed_budget, takes::percentage(0, "10", "PERCENT"),
              "8 bits, and 16 for the most sensitive layers, up to this share of the operations");
  grammar.add("--mixed-snr", mixed_snr, takes::number(0, 200, "30", "DB"),
              "8 bits, and 16 for the most sensitive layers until the outputs reach this SNR");
  grammar.flag("--equalize", equalize, "Even out the channels between two layers with weights");
  grammar.flag("--smooth", smooth, "Move outlier channels of a float tensor into the weights that read it");
  grammar.flag("--tune-rounding", tune_rounding, "Round weights up or down so that their errors cancel");
  grammar.add("--float", float_model, takes::text("FILE"), "For a quantized model: the float one, to measure against");
  grammar.add("--min-top1", min_top1, takes::percentage(0, "99", "PERCENT"),
              "Fail below this top-1 agreement with the float model");
  grammar.flag("--accept-ties", accept_ties, "A back end may differ by one step where a value lies halfway");
  grammar.flag("--no-remedies", no_remedies, "Do not try other options on a model that fails");
  grammar.add("--baseline", baseline, takes::text("FILE"), "Fail below the SNRs in this CSV, or in this run folder");
  grammar.add("--baseline-tolerance", baseline_tolerance, takes::number(0, 200, "1", "DB"),
              "How far below a baseline still passes (default 0.5)");
  grammar.flag("--no-layers", no_layers, "Measure only the outputs' SNR, which is faster");
  grammar.flag("--estimate-only", estimate_only, "Only estimate the speed; needs no samples");
  grammar.flag("--keep-float", keep_float, "Also write the decomposed and the fused float models");
  grammar.flag("--verbose", verbose, "Show each stage, and back ends' commands and errors");
}

std::vector<std::string> QuantOptions::apply(const quant::Targets& defined, const Imported& imported,
                                             quant::QuantSettings& settings) const {
  std::vector<std::string> mistakes;
  choose_targets(*this, defined, imported, settings, mistakes);
  choose_samples(*this, settings.samples, mistakes);
  choose_ranges(*this, settings.quantizer, mistakes);
  choose_widths(*this, settings.quantizer, mistakes);
  choose_gates(*this, defined, imported, settings.gates, mistakes);
  if (estimate_only) settings.stages.estimates = true;
  settings.quantizer.equalizes = equalize;
  settings.quantizer.smooths = smooth;
  settings.quantizer.tunes_rounding = tune_rounding;
  settings.stages.tries_remedies = !no_remedies;
  settings.float_model = float_model.value_or("");
  if (std::error_code error; float_model && !fs::is_regular_file(*float_model, error))
    mistakes.push_back(
        fmt::format("--float names '{}', which is no file; give the float model's .onnx file", *float_model));
  if (no_layers) settings.stages.measures_layers = false;
  if (keep_float) settings.stages.keeps_decomposed = settings.stages.keeps_fused = true;
  if (verbose) settings.verbosity = {true, true, true};
  check_targets(settings, mistakes);
  return mistakes;
}

}  // namespace opsieve::cli
