// What a graph leaves open about its outputs. Planning finds it out, and judging allows for it.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace opsieve {

/// An output holds positions in the first operand, and positions of equal elements are equally right.
struct Ties {
  std::size_t index_output = 0;
  std::optional<std::size_t> value_output;  // the elements at those positions, where the op returns them
  std::optional<std::size_t> axis;          // nothing: positions count through the flattened operand
  bool any_order = false;                   // along the axis
};

struct Hints {
  std::vector<std::size_t> open_outputs;  // random or unspecified: only type and shape can be judged
  std::optional<Ties> ties;
  /// The op works at a scale of 1, as a sigmoid does, so its error does not shrink with a tiny result.
  bool unit_scale = false;
  /// An argument asks for it, as for a mask, so an output may hold nothing else.
  bool means_infinity = false;
};

}  // namespace opsieve
