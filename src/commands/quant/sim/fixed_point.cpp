#include "commands/quant/sim/fixed_point.h"

namespace opsieve::quant {
namespace {

constexpr std::int64_t far_outside = std::int64_t{1} << 62;
constexpr int longest_shift = 120;
constexpr int longest_left_shift = 32;

Wide shifted_wide(Wide value, int shift, Rounding rounding) {
  if (shift <= 0) return value * (Wide{1} << -shift);
  const auto half = Wide{1} << (shift - 1);
  switch (rounding) {
    case Rounding::half_even: return (value + half - 1 + ((value >> shift) & 1)) >> shift;
    case Rounding::half_away: return (value + half - (value < 0 ? 1 : 0)) >> shift;
    case Rounding::half_up: return (value + half) >> shift;
    case Rounding::toward_zero: return value < 0 ? -(-value >> shift) : value >> shift;
    default: return value >> shift;
  }
}

}  // namespace

Format Format::of_width(int bits, bool is_signed) {
  const Code low = is_signed ? -(Code{1} << (bits - 1)) : 0;
  return {.bits = bits, .low = low, .high = low + (Code{1} << bits) - 1};
}

Code Format::code(float real, Rounding rounding) const { return saturated(rounded(real / scale, rounding)); }

Format Format::within(float least, float most) const {
  auto narrowed = *this;
  narrowed.low = code(least);
  narrowed.high = code(most);
  return narrowed;
}

std::int64_t rounded(double value, Rounding rounding) {
  constexpr auto limit = static_cast<double>(far_outside);
  if (std::isnan(value) || std::abs(value) >= limit) return value > 0 ? far_outside : -far_outside;
  const auto whole = static_cast<std::int64_t>(value);
  const auto below = whole - (static_cast<double>(whole) > value ? 1 : 0);
  const auto rest = value - static_cast<double>(below);
  switch (rounding) {
    case Rounding::half_even: return below + (rest > 0.5 || (rest == 0.5 && (below & 1) != 0) ? 1 : 0);
    case Rounding::half_away: return below + (rest > 0.5 || (rest == 0.5 && value > 0) ? 1 : 0);
    case Rounding::half_up: return below + (rest >= 0.5 ? 1 : 0);
    case Rounding::toward_zero: return whole;
    default: return below;
  }
}

std::int64_t shifted(Wide value, int shift, Rounding rounding) {
  return static_cast<std::int64_t>(std::clamp<Wide>(shifted_wide(value, shift, rounding), -far_outside, far_outside));
}

Rescale::Rescale(double exact, float in_float, const Arithmetic& arithmetic)
    : arithmetic_(arithmetic), factor_(in_float) {
  const auto bits = arithmetic.multiplier_bits;
  int exponent = 0;
  multiplier_ = std::llround(std::ldexp(std::frexp(exact, &exponent), bits));
  if (multiplier_ == std::int64_t{1} << bits) {
    multiplier_ /= 2;
    ++exponent;
  }
  shift_ = std::clamp(bits - exponent, -longest_left_shift, longest_shift);
}

std::int64_t Rescale::operator()(std::int64_t value) const {
  if (arithmetic_.in_float) return rounded(static_cast<float>(value) * factor_, arithmetic_.rounding);
  const auto product = Wide{value} * multiplier_;
  const auto bits = arithmetic_.multiplier_bits;
  if (!arithmetic_.double_rounding) return shifted(product, shift_, arithmetic_.rounding);
  if (shift_ <= bits) return shifted(product, shift_, Rounding::half_up);
  return shifted(shifted_wide(product, bits, Rounding::half_up), shift_ - bits, arithmetic_.rounding);
}

}  // namespace opsieve::quant
