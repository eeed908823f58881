// Layers in float.
#pragma once

#include <span>
#include <vector>

#include "commands/quant/net/net.h"
#include "onnx/plan/evaluator.h"

namespace opsieve::quant {

/// What one thread computes with.
struct SimContext {
  Evaluator& reference;     // for tables and for layers of kind `other`
  std::size_t threads = 1;  // that it may start inside a layer
};

/// Any layer but one of kind `other`.
std::vector<Tensor> run_in_float(const Layer& layer, const Net& net, std::span<const Tensor> inputs,
                                 const SimContext& context);

Tensor clamped_to(const Tensor& tensor, float low, float high);

enum class Clamp : std::uint8_t { apply, skip };

/// A layer that has weights, with these in place of its own.
Tensor run_with_weights(const Layer& layer, const Net& net, const Tensor& input, const Tensor& weights,
                        std::span<const float> bias, std::size_t threads, Clamp clamp = Clamp::apply);

// The same arithmetic, for the integer layers that a target computes in float.

Tensor combine_in_float(BinaryOp op, const Tensor& a, const Tensor& b, const Shape& shape);
Tensor resize_in_float(const Layer& layer, const Tensor& input, const Shape& shape);
Tensor average_in_float(const Layer& layer, const Tensor& input, const Shape& shape);

}  // namespace opsieve::quant
