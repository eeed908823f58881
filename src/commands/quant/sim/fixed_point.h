// Single fixed-point numbers: their formats, and how they are rounded and rescaled.
#pragma once

#include <algorithm>
#include <cstdint>

#include "commands/quant/net/buffers.h"
#include "commands/quant/target/target.h"

namespace opsieve::quant {

/// Holds a 53-bit sum times a 31-bit multiplier.
using Wide = __int128;

/// A code stands for `(code - zero) * scale`.
struct Format {
  int bits = 0;
  float scale = 1;
  Code zero = 0;
  Code low = 0;
  Code high = 0;

  /// All the codes of this width, with a scale of 1.
  static Format of_width(int bits, bool is_signed);

  bool is_signed() const { return low < 0; }
  float real(Code code) const { return static_cast<float>(code - zero) * scale; }
  /// Saturates. NaN gives the lowest code.
  Code code(float real, Rounding rounding = Rounding::half_even) const;
  Code saturated(std::int64_t steps_from_zero) const {
    return static_cast<Code>(std::clamp<std::int64_t>(steps_from_zero + zero, low, high));
  }
  /// The same numbers, without the codes outside a clamp.
  Format within(float least, float most) const;
  bool operator==(const Format&) const = default;
  Code largest_step() const { return std::max(high - zero, zero - low); }
};

/// Saturates far outside any format. NaN gives the lowest value.
std::int64_t rounded(double value, Rounding rounding);
/// `value / 2^shift`, saturating likewise.
std::int64_t shifted(Wide value, int shift, Rounding rounding);

/// Multiplies whole numbers by a real factor, as a target does.
class Rescale {
 public:
  /// `in_float` is the factor as float32 arithmetic computes it.
  Rescale(double exact, float in_float, const Arithmetic& arithmetic);
  /// By `first * second / divisor`.
  static Rescale of(float first, float second, float divisor, const Arithmetic& arithmetic) {
    return {static_cast<double>(first) * second / divisor, first * second / divisor, arithmetic};
  }

  std::int64_t operator()(std::int64_t value) const;

  float factor() const { return factor_; }
  /// The factor is nearest to `multiplier() / 2^shift()`.
  std::int64_t multiplier() const { return multiplier_; }
  int shift() const { return shift_; }

 private:
  Arithmetic arithmetic_;
  float factor_;
  std::int64_t multiplier_ = 0;
  int shift_ = 0;
};

}  // namespace opsieve::quant
