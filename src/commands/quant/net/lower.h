// Turns one node into a layer. Private to this folder.
#pragma once

#include "commands/quant/net/net.h"
#include "onnx/plan/evaluator.h"

namespace opsieve::quant {

/// The layer is of kind `other`, with the reason, where the node has no integer form. `net` needs only its edges.
Layer lower(const Node& node, const Net& net, Evaluator& reference);

/// The same for Resize and Upsample, if they are bilinear on the last two axes.
bool lower_bilinear(const Node& node, const Net& net, Layer& layer);

/// `y = x * factors + offsets`, channel by channel.
struct Affine {
  std::vector<double> factors;
  std::vector<double> offsets;

  /// Changes its weights and its bias so that its output becomes y.
  void apply_to(Layer& layer) const;
};

/// Empty unless the node is a BatchNormalization with constant statistics.
Affine batch_norm_affine(const Node& node, const Net& net);

/// The value of a node's constant operand; of undefined type for an empty slot or a computed value.
Tensor constant_operand(const Node& node, std::size_t slot, const Net& net);

}  // namespace opsieve::quant
