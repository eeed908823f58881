// From a float net and the ranges of its values to a quantized one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/quant/calibrate/histogram.h"
#include "commands/quant/samples/sample_set.h"
#include "commands/quant/sim/sample_threads.h"

namespace opsieve::quant {

enum class RangeMethod : std::uint8_t { min_max, percentile, least_error };

/// The widths of activations, or of weights.
struct WidthChoice {
  int bits = 0;  // 0: the target's default
  /// If above 0, the width is 8, and 16 where that helps most, in layers that have up to this share of the operations.
  double budget = 0;

  bool is_mixed() const { return budget > 0; }
};

/// What users can choose.
struct QuantizerOptions {
  RangeMethod range = RangeMethod::least_error;
  /// The share of the values that a range must cover. For `least_error` it bounds the search.
  std::optional<double> coverage;
  std::optional<double> wide_coverage;  // the same above 8 bits, where it differs
  double outlier_weight = 1;            // for `least_error`: how much more clipping counts than rounding

  bool equalizes = false;
  bool smooths = false;
  bool tunes_rounding = false;

  WidthChoice activations;
  WidthChoice weights;
  /// Mixing stops once the calibration samples reach this SNR.
  std::optional<double> wanted_snr;
  // For the model's inputs and outputs, and what CPU nodes read and write. 0: as other activations.
  int input_bits = 0;
  int output_bits = 0;
  int cpu_bits = 0;
};

/// By edge; empty for one that no target could quantize.
using Calibration = std::vector<Histogram>;

/// Runs each sample in float, and keeps none.
Calibration calibrate(const Net& net, const SampleSet& samples, const SampleThreads& sample_threads);
std::set<EdgeId> unbounded_edges(const Calibration& calibration);

struct Widths {
  std::vector<int> edges;       // read at an edge's scale owner
  std::vector<int> weights;     // by layer; 0 where it has none
  std::vector<bool> is_chosen;  // by an option for that edge, so mixing leaves it

  /// Before any mixing.
  static Widths initial(const Net& net, const Target& target, const Placement& placement,
                        const QuantizerOptions& options);
};

/// All that the widths are chosen for. Each part must outlive the quantized nets.
struct Quantizer {
  const Net& net;
  const Target& target;
  const Placement& placement;
  const Calibration& calibration;
  const QuantizerOptions& options;
  const SampleThreads& sample_threads;

  /// `notes` receives what had to be handled specially.
  QuantizedNet quantize(const Widths& widths, std::vector<std::string>* notes = nullptr) const;
};

/// With the scale as the target can hold it, and never narrower than the interval.
Format format_for(Interval interval, int bits, const Coding& coding, const Target& target);

/// All 2^bits steps span the range, whose upper end therefore has no code.
Format fixed_format(const std::array<double, 2>& range, int bits, const Coding& coding);

/// The same numbers as the model's, in the target's signedness.
Format format_from(const Given::Format& given, const Coding& coding);

/// Gives the weights these steps, and all that follows from them.
void set_steps(const Layer& layer, const Format& input, Tensor steps, QuantizedWeights& weights);

/// `widened` counts the channels whose scale had to grow so that their bias fits.
QuantizedWeights quantize_weights(const Layer& layer, int bits, const Format& input, const Target& target,
                                  RangeMethod method, std::size_t& widened);

}  // namespace opsieve::quant
