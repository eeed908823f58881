// Takes a model that is quantized already apart: into a float model, and the formats of its tensors.
#pragma once

#include "commands/quant/net/net.h"
#include "onnx/plan/evaluator.h"

namespace opsieve::quant {

struct Unquantized {
  std::string model;  // serialized; its weights are what their codes stand for
  Givens givens;
};

bool is_quantized(const Model& model);

/// It reads QDQ and operator form. What has no such reading, such as blocks or dynamic quantization, stays
/// as the nodes that it was. Throws UserError.
Unquantized unquantize(const ResolvedModel& resolved, Evaluator& reference);

}  // namespace opsieve::quant
