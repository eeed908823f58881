// Evens out the channels of a tensor before it is quantized, and makes up for that in the weights that read it.
#pragma once

#include "commands/quant/calibrate/quantizer.h"

namespace opsieve::quant {

/// In float, the outputs stay the same. Equalization divides the weights that make the tensor. Smoothing, and a
/// target's scales for each channel of a depthwise input, divide the tensor itself while it is still float.
Net balanced(Net net, const Target& target, const QuantizerOptions& options, const SampleSet& samples,
             const SampleThreads& sample_threads);

}  // namespace opsieve::quant
