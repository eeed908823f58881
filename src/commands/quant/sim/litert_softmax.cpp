#include "commands/quant/sim/litert_softmax.h"

#include <bit>
#include <cmath>

namespace opsieve::quant {
namespace {

// The fraction bits of a number below 1, of an exponent, of a row's sum and of the reciprocal's iterate.
constexpr int unit_bits = 31;
constexpr int exponent_bits = 26;
constexpr int sum_bits = 19;
constexpr int iterate_bits = 29;
constexpr std::int64_t almost_one = INT32_MAX;

std::int64_t with_fraction(double value, int bits) { return rounded(std::ldexp(value, bits), Rounding::half_away); }
std::int64_t high_product(std::int64_t a, std::int64_t b) { return shifted(Wide{a} * b, unit_bits, Rounding::half_up); }
std::int64_t halved(std::int64_t value, int times) { return shifted(value, times, Rounding::half_away); }

/// For an exponent from -1/4 to below 0: Taylor's polynomial of degree 4 about -1/8.
std::int64_t exp_of_fraction(std::int64_t exponent) {
  const auto x = exponent + with_fraction(0.125, unit_bits);
  const auto square = high_product(x, x);
  const auto cube_and_fourth = high_product(square, x) + halved(high_product(square, square), 2);
  const auto higher_terms = halved(high_product(cube_and_fourth, with_fraction(1.0 / 3, unit_bits)) + square, 1);
  const auto centre = with_fraction(std::exp(-0.125), unit_bits);
  return centre + high_product(centre, x + higher_terms);
}

/// Each bit of the whole quarters in the exponent is one more factor.
std::int64_t exp_of_negative(std::int64_t exponent) {
  if (exponent == 0) return almost_one;
  constexpr auto quarter = std::int64_t{1} << (exponent_bits - 2);
  const auto fraction = (exponent & (quarter - 1)) - quarter;
  auto result = exp_of_fraction(fraction * (1 << (unit_bits - exponent_bits)));
  for (auto bit = quarter; bit <= fraction - exponent; bit *= 2) {
    const auto factor = std::exp(-std::ldexp(static_cast<double>(bit), -exponent_bits));
    if (((fraction - exponent) & bit) != 0) result = high_product(result, with_fraction(factor, unit_bits));
  }
  return result;
}

/// Half the reciprocal of a number from 1/2 to below 1, by three of Newton's steps.
std::int64_t half_reciprocal(std::int64_t value) {
  auto x = with_fraction(48.0 / 17, iterate_bits) + high_product(value, with_fraction(-32.0 / 17, iterate_bits));
  for (int step = 0; step < 3; ++step)
    x += 4 * high_product(x, with_fraction(1, iterate_bits) - high_product(value, x));
  return std::min(2 * x, almost_one);
}

}  // namespace

bool LitertSoftmax::takes(const Format& input, const Format& output) {
  return input.bits == 8 && output.bits == 8 && output.scale == 1.0F / 256;
}

LitertSoftmax::LitertSoftmax(const Format& input, const Format& output) : output_(output) {
  const auto factor = std::min<double>(std::ldexp(input.scale, exponent_bits), almost_one);
  const Rescale to_exponent(factor, 0, {.in_float = false});
  const auto left_shift = unit_bits - to_exponent.shift();
  // What lies further below the largest would overflow the exponent, and counts as 0.
  const auto radius = std::ldexp(31, exponent_bits - left_shift);
  for (Code distance = 0; distance <= input.high - input.low; ++distance) {
    const auto exponent = shifted(Wide{-distance} * to_exponent.multiplier(), to_exponent.shift(), Rounding::half_up);
    exponentials_.push_back(distance <= radius ? exp_of_negative(exponent) : 0);
  }
}

void LitertSoftmax::operator()(std::span<const Code> row, std::span<Code> out) const {
  const auto exp_of = [&, largest = std::ranges::max(row)](Code code) {
    return exponentials_[static_cast<std::size_t>(largest - code)];
  };
  std::int64_t sum = 0;
  for (const auto code : row) sum += halved(exp_of(code), unit_bits - sum_bits);
  const auto width = std::bit_width(static_cast<std::uint64_t>(sum));
  const auto reciprocal = half_reciprocal(halved(sum, width - unit_bits));
  const auto shift = (width - 1 - sum_bits) + (unit_bits - output_.bits);
  std::ranges::transform(row, out.begin(), [&](Code code) {
    return output_.saturated(halved(high_product(reciprocal, exp_of(code)), shift));
  });
}

}  // namespace opsieve::quant
