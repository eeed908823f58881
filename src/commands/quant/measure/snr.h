// How far a quantized run is from the float one: at the outputs, and layer by layer.
#pragma once

#include <cmath>
#include <map>
#include <vector>

#include "commands/quant/measure/output_measure.h"
#include "commands/quant/samples/sample_set.h"
#include "commands/quant/sim/sample_threads.h"

namespace opsieve::quant {

/// At a layer's first output, or at an input of the model.
struct LayerMeasure {
  Noise accumulated;  // with all layers quantized
  Noise alone;        // the integer layer, on the float run's inputs
  Noise weights;      // with only its weights quantized
  Noise activations;  // with only its output quantized
  Share clipped;      // of the float run's values
  std::uint64_t overflows = 0;
};

struct Measures {
  std::vector<OutputMeasure> outputs;
  std::map<EdgeId, LayerMeasure> layers;
  double seconds = 0;  // in the quantized run, summed over the samples

  void operator+=(const Measures& other);
  static Measures of_outputs(std::span<const Value> exact, std::span<const Value> other);

  /// Over all outputs that hold floats.
  Noise pooled() const;
  double worst_output_db() const;
  /// The lowest of every output's SNRs, which is what the gates hold.
  double judged_db() const;
  Share top1() const;
};

enum class Depth : std::uint8_t { outputs, layers };

/// What a sample should give. That is the net's own float run, unless the model came quantized: then it is
/// `Net::original`'s, or without one, what the model's own nodes say in float arithmetic.
std::vector<Value> right_outputs(const QuantizedNet& quantized, const Sample& sample, const SimContext& context);

Measures measure(const QuantizedNet& quantized, Precision precision, const SampleSet& samples,
                 const SampleThreads& sample_threads, Depth depth);

/// The layer that tips the outputs into failing: with all after it in float they fail, and with it in float too they do
/// not. `no_layer` if the first samples do not show that.
std::size_t find_culprit(const QuantizedNet& quantized, Precision precision, const SampleSet& samples,
                         const SampleThreads& sample_threads, const std::function<bool(const Measures&)>& fails);

/// The net in float against the model's own nodes on the reference, on up to `most` samples. Throws UserError if the
/// reference refuses a node.
Measures measure_against_model(const Net& net, const ResolvedModel& resolved, const SampleSet& samples,
                               std::size_t most, const SampleThreads& sample_threads);

}  // namespace opsieve::quant
