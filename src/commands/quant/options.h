// The options of `opsieve quant` that choose how models are quantized and judged.
#pragma once

#include "commands/common/command.h"
#include "commands/quant/pipeline/settings.h"

namespace opsieve::cli {

/// What the importers add to the meaning of the options.
struct Imported {
  std::string title;  // of the file that has chosen the targets, if one has
  std::vector<std::string> platforms;
};

/// An option that is not typed leaves its setting as it is.
struct QuantOptions {
  std::vector<std::string> targets;
  std::vector<std::string> modes;
  std::optional<std::string> calibration;
  std::optional<std::string> samples;
  std::optional<std::size_t> max_calibration;
  std::optional<std::size_t> max_samples;
  bool channel_last = false;
  std::optional<std::string> preprocess;
  std::optional<quant::RangeMethod> range;
  std::optional<double> percentile;
  std::optional<int> activation_bits;
  std::optional<int> weight_bits;
  std::optional<int> input_bits;
  std::optional<int> output_bits;
  std::optional<int> cpu_bits;
  std::optional<double> mixed_budget;
  std::optional<double> mixed_snr;
  std::optional<std::string> baseline;
  std::optional<double> baseline_tolerance;
  std::optional<double> min_top1;
  std::optional<std::string> float_model;
  bool equalize = false;
  bool smooth = false;
  bool tune_rounding = false;
  bool accept_ties = false;
  bool no_remedies = false;
  bool no_layers = false;
  bool estimate_only = false;
  bool keep_float = false;
  bool verbose = false;

  void declare(Grammar& grammar);

  /// Lays the options over `settings`, and returns every mistake in the result.
  std::vector<std::string> apply(const quant::Targets& defined, const Imported& imported,
                                 quant::QuantSettings& settings) const;
};

}  // namespace opsieve::cli
