// Writes a quantized net, or a part of one, as standard ONNX with QuantizeLinear and DequantizeLinear.
#pragma once

#include <string>
#include <vector>

#include "commands/quant/sim/quantized_net.h"

namespace opsieve::quant {

/// Its inputs and outputs are floats. What the target writes, or reads, has been quantized and dequantized.
struct Part {
  std::vector<std::size_t> layers;
  std::vector<EdgeId> inputs;
  std::vector<EdgeId> outputs;
  /// Further inputs, which the layers read in place of what the part computes. With any, an output that is among
  /// `inputs` shows how that is quantized.
  std::vector<EdgeId> supplied;

  static Part whole(const Net& net);
  /// The target's layers before `end`. What CPU nodes give them is an input, and what is read elsewhere an output.
  static Part on_target(const QuantizedNet& quantized, std::size_t end = SIZE_MAX);
  /// Runs of layers side by side, so that none sees another's mistakes. Only each one's last layer gives outputs.
  static Part isolated(const Net& net, std::span<const std::vector<std::size_t>> blocks);
};

std::string supplied_name(const Edge& edge);

// Both give a serialized ModelProto, and throw UserError if ONNX cannot express it.

std::string export_qdq(const QuantizedNet& quantized, const Part& part);
std::string export_float(const Net& net);

}  // namespace opsieve::quant
