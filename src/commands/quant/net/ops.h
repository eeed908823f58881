// The ONNX ops that have an integer form, by family.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

namespace opsieve::quant {

/// Each output element depends on the same element of each input, so a chain of them on one tensor is a table.
inline constexpr auto pointwise_ops = std::to_array<std::string_view>(
    {"Abs",  "Add",         "Atan",       "Celu",           "Clip", "Cos",     "Div", "Elu",      "Erf",      "Exp",
     "Gelu", "HardSigmoid", "HardSwish",  "LeakyRelu",      "Log",  "Max",     "Min", "Mish",     "Mul",      "Neg",
     "Pow",  "PRelu",       "Reciprocal", "Relu",           "Selu", "Sigmoid", "Sin", "Softplus", "Softsign", "Sqrt",
     "Sub",  "Swish",       "Tanh",       "ThresholdedRelu"});

/// They keep the order of their first input's elements.
inline constexpr auto reshaping_ops =
    std::to_array<std::string_view>({"Dropout", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"});

/// They pick elements of their first input, or zeros.
inline constexpr auto picking_ops =
    std::to_array<std::string_view>({"DepthToSpace", "Expand", "Gather", "Pad", "Resize", "Slice", "SpaceToDepth",
                                     "Split", "Tile", "Transpose", "Upsample"});

/// Few chips have them, so a target runs them only if it lists them.
inline constexpr auto rare_ops = std::to_array<std::string_view>({"ConvTranspose", "LayerNormalization", "Softmax"});

inline std::vector<std::string> integer_ops() {
  std::vector<std::string> ops{"AveragePool",       "BatchNormalization", "Concat", "Conv",   "Gemm",
                               "GlobalAveragePool", "GlobalMaxPool",      "MatMul", "MaxPool"};
  for (const auto op : pointwise_ops) ops.emplace_back(op);
  for (const auto op : reshaping_ops) ops.emplace_back(op);
  for (const auto op : picking_ops) ops.emplace_back(op);
  for (const auto op : rare_ops) ops.emplace_back(op);
  std::ranges::sort(ops);
  return ops;
}

}  // namespace opsieve::quant
