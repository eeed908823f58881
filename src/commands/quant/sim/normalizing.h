// Softmax and layer normalization in integers, along the last axis.
#pragma once

#include "commands/quant/net/net.h"
#include "commands/quant/sim/fixed_point.h"

namespace opsieve::quant {

/// A table gives the exponential of each distance below the row's largest code, and one division its share.
Tensor integer_softmax(const Tensor& codes, const Format& input, const Format& output, const Arithmetic& arithmetic);

/// The sums are exact. An integer square root gives the deviation, and the scale and the bias are fixed-point numbers.
Tensor integer_layer_norm(const Layer& layer, const Net& net, const Tensor& codes, const Format& input,
                          const Format& output, const Arithmetic& arithmetic);

}  // namespace opsieve::quant
