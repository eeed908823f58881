// The pattern of a layer's wrong values, which tells what a back end does differently.
#pragma once

#include <string>

#include "commands/quant/sim/rows_simd.h"

namespace opsieve::quant {

/// Whether two right implementations may round this value, in steps of the format, to different codes.
bool is_at_tie(double steps, const Format& format);

struct Pattern {
  enum class Grade : std::uint8_t { exact, ties, wrong };

  std::uint64_t values = 0;
  std::uint64_t unequal = 0;  // as floats
  std::uint64_t unclamped = 0;
  std::uint64_t off_grid = 0;
  std::uint64_t differing = 0;
  std::uint64_t wrong_floats = 0;
  // Of those that differ:
  std::uint64_t lower = 0;
  std::uint64_t nearer_zero = 0;
  std::uint64_t at_half = 0;
  std::uint64_t backend_nearer = 0;  // to the unrounded value
  std::uint64_t beyond_rounding = 0;
  std::int64_t largest = 0;  // in steps
  Noise noise;

  /// All three are the layer's output for the same input codes. `unrounded` is what it would be in float, and `format`
  /// is within the layer's clamp.
  void add(Code simulated, float real, float unrounded, const Format& format);
  /// For a layer that writes floats, whose sums may be taken in any order.
  void add_floats(std::span<const float> simulated, std::span<const float> real);

  Grade grade() const;
  /// A word, and the reason for it.
  std::pair<std::string, std::string> cause() const;
  /// ", by 1 step".
  std::string amount() const;
};

/// The share of a float output's largest value by which any of its values may differ.
inline constexpr double float_tolerance = 1e-4;

}  // namespace opsieve::quant
