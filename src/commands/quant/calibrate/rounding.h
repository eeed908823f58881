// Rounds each weight up or down so that the errors cancel in the layer's output.
#pragma once

#include "commands/quant/samples/sample_set.h"
#include "commands/quant/sim/sample_threads.h"

namespace opsieve::quant {

/// It lowers the squared error of each sum on the samples' float inputs, by coordinate descent on blocks of weights.
QuantizedNet with_tuned_rounding(QuantizedNet quantized, const SampleSet& samples, const SampleThreads& sample_threads);

}  // namespace opsieve::quant
