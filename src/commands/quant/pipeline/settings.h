// All that a `quant` run is told, whether by options or by an importer.
#pragma once

#include <memory>
#include <set>
#include <vector>

#include "commands/quant/calibrate/quantizer.h"
#include "commands/quant/measure/baseline.h"
#include "commands/quant/measure/bit_true.h"
#include "commands/quant/samples/sample_set.h"
#include "engine/settings.h"
#include "zoo/zoo.h"

namespace opsieve::quant {

struct Subject {
  ZooEntry entry;
  SamplePlaces places;
};

struct TargetPlan {
  Target target;
  std::set<Mode> modes;
};

struct Stages {
  bool simulates = true;  // or only quantizes and exports
  bool measures_layers = true;
  bool estimates = true;  // where the target states its speed
  MatchDepth match = MatchDepth::none;
  bool matches_only_headline = false;  // or every integer mode
  bool keeps_decomposed = false;       // the float models, as files
  bool keeps_fused = false;
  bool tries_remedies = true;
};

struct Gates {
  std::optional<double> min_snr;
  std::optional<double> min_top1;  // a share
  bool accepts_ties = false;
  std::shared_ptr<const Baseline> baseline;
  double baseline_tolerance = 0.5;  // dB
};

struct Verbosity {
  bool stages = false;
  bool commands = false;
  bool errors = false;
};

struct QuantSettings {
  RunSettings run;
  std::vector<Subject> subjects;
  fs::path float_model;  // that quantized subjects were made from
  std::vector<TargetPlan> targets;
  Mode headline = Mode::scaled;
  QuantizerOptions quantizer;
  SampleOptions samples;
  Stages stages;
  Gates gates;
  Verbosity verbosity;
  bool reuses_failures = true;

  bool matches(Mode mode) const {
    return stages.match != MatchDepth::none && is_integer(mode) && (!stages.matches_only_headline || mode == headline);
  }
};

}  // namespace opsieve::quant
