// The samples that calibrate or evaluate a model. They stay on disk, and are read when they are needed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "commands/quant/samples/image.h"
#include "commands/quant/samples/listing.h"
#include "commands/quant/sim/simulation.h"
#include "onnx/plan/dims.h"
#include "onnx/plan/facts.h"

namespace opsieve::quant {

/// Where one model's samples are. Each is as `list_samples` takes it, or empty.
struct SamplePlaces {
  std::vector<fs::path> calibration;
  std::vector<fs::path> evaluation;
};

struct SampleOptions {
  bool channel_last = false;
  Preprocessing preprocessing;
  std::size_t most_calibration = 0;  // 0: all
  std::size_t most_evaluation = 0;
  bool draws = false;  // at random, where there are more; or else takes the first
  std::uint64_t seed = 0;
  bool calibrates = true;  // false for a model that has its scales
};

struct SampleSet {
  std::string source;
  bool is_random = false;
  std::vector<std::string> digests;  // one for each sample
  /// Safe to call from any thread.
  std::function<Sample(std::size_t)> load;

  std::size_t size() const { return digests.size(); }
};

struct Samples {
  SampleSet calibration;
  SampleSet evaluation;
  std::vector<std::string> warnings;
};

/// Reads each sample once. Throws a UserError that names those which do not fit.
Samples find_samples(const ResolvedModel& resolved, const std::string& model_name, const SamplePlaces& places,
                     const SampleOptions& options);

/// The sizes that the first sample gives to the model's free dimensions, as far as it can be read.
Sizes sizes_in_samples(const fs::path& model_path, const std::string& model_name, const SamplePlaces& places,
                       const SampleOptions& options);

}  // namespace opsieve::quant
