// From a model's nodes to layers, in two steps that keep its float results.
#pragma once

#include "commands/quant/net/net.h"
#include "onnx/plan/evaluator.h"

namespace opsieve::quant {

/// Computes what is constant, drops what no output needs, and folds batch normalizations, scales and biases into the
/// weights before them. Throws UserError if the reference cannot run a node that is needed.
/// Nothing is folded or fused across a tensor that `givens` rounds.
Net decompose(const ResolvedModel& resolved, Evaluator& reference, const Givens* givens = nullptr);

/// The rewrites for hardware: a Relu or a Clip becomes the clamp of the layer before it, and a chain of element-wise
/// ops on one tensor becomes one table. Without `tables`, each op stays a layer, and a scalar operand is a tensor.
Net fuse(Net net, bool tables = true);

}  // namespace opsieve::quant
