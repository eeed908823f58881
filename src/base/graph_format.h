// The kinds of graph that opsieve runs.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace opsieve {

/// All three travel in ONNX's file format, so that one planner cuts them. For ATen and MLIR that is only an envelope:
/// its nodes are PyTorch's own calls, or one module, and nothing is converted. docs/workers.md describes it.
enum class GraphFormat : std::uint8_t { onnx, aten, mlir };

inline constexpr std::string_view aten_domain = "opsieve.aten";
inline constexpr std::string_view mlir_domain = "opsieve.mlir";

inline GraphFormat format_of_domain(std::string_view domain) {
  return domain == aten_domain ? GraphFormat::aten : (domain == mlir_domain ? GraphFormat::mlir : GraphFormat::onnx);
}

inline std::string_view name_of(GraphFormat format) {
  return std::array<std::string_view, 3>{"onnx", "aten", "mlir"}.at(std::to_underlying(format));
}

}  // namespace opsieve
