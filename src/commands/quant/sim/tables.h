// The output code of an element-wise layer for each of its input codes.
#pragma once

#include "commands/quant/sim/quantized_net.h"
#include "onnx/plan/evaluator.h"

namespace opsieve::quant {

/// From the lowest code on.
std::vector<Code> table_of(const QuantizedNet& quantized, const Layer& layer, const Arithmetic& arithmetic,
                           Evaluator& reference);

}  // namespace opsieve::quant
