#include "commands/quant/measure/pattern.h"

#include <fmt/format.h>

#include "base/text.h"

namespace opsieve::quant {
namespace {

/// In steps: what float32 can blur of a 16-bit code.
constexpr double blur = 0.05;
/// Truncation changes half of the values that are not clamped, and a tie rule changes few, or only exact halves.
constexpr double common_share = 0.15;
constexpr double one_sided_share = 0.95;

}  // namespace

bool is_at_tie(double steps, const Format& format) {
  // A multiplier of 15 bits, or a second rounding, moves an 8-bit value by a few thousandths of a step.
  return std::abs(steps - std::floor(steps) - 0.5) <= (format.bits > 8 ? 2 * blur : 0.02);
}

void Pattern::add(Code simulated, float real, float unrounded, const Format& format) {
  const auto theirs = static_cast<double>(real) / format.scale;
  const auto steps = std::clamp<std::int64_t>(rounded(theirs, Rounding::half_even), INT32_MIN, INT32_MAX);
  const std::int64_t ours = simulated - format.zero;
  ++values;
  noise += {.signal = static_cast<double>(ours * ours), .noise = std::pow(theirs - static_cast<double>(ours), 2)};
  unequal += real == format.real(simulated) ? 0U : 1U;
  off_grid += std::abs(theirs - static_cast<double>(steps)) <= blur ? 0U : 1U;
  unclamped += steps != ours || (simulated > format.low && simulated < format.high) ? 1U : 0U;
  if (steps == ours) return;
  const auto exact = std::clamp<double>(unrounded / format.scale, format.low - format.zero, format.high - format.zero);
  const auto error = std::abs(static_cast<double>(steps) - exact);
  ++differing;
  lower += steps < ours ? 1U : 0U;
  nearer_zero += std::abs(steps) < std::abs(ours) ? 1U : 0U;
  at_half += error < 1 && is_at_tie(exact, format) ? 1U : 0U;
  backend_nearer += error < 0.5 ? 1U : 0U;
  beyond_rounding += error > 1 + blur ? 1U : 0U;
  largest = std::max(largest, std::abs(steps - ours));
}

void Pattern::add_floats(std::span<const float> simulated, std::span<const float> real) {
  float peak = 0;
  for (const auto value : simulated) peak = std::max(peak, std::abs(value));
  for (std::size_t i = 0; i < real.size(); ++i) {
    const bool is_near = real[i] == simulated[i] || std::abs(real[i] - simulated[i]) <= float_tolerance * peak;
    wrong_floats += is_near ? 0U : 1U;
  }
  values += real.size();
  unequal = wrong_floats;
  noise += noise_of(simulated, real.data());
}

Pattern::Grade Pattern::grade() const {
  if (unequal == 0) return Grade::exact;
  return wrong_floats + off_grid == 0 && largest <= 1 && at_half == differing ? Grade::ties : Grade::wrong;
}

std::pair<std::string, std::string> Pattern::cause() const {
  if (wrong_floats > 0) return {"values", "it writes floats, and they differ by more than the order of a sum explains"};
  if (off_grid > 0) return {"no rounding", "its values are not whole steps, so it does not quantize there"};
  if (differing == 0) return {"dequantization", "the integers agree, but it turns them into other floats"};
  if (largest > 1 || beyond_rounding > 0)
    return {"saturation", "no rounding rule explains errors this large, but a partial sum that saturates does"};
  if (at_half == differing)
    return {"ties", "each lies halfway between two steps, so the rounding rule or the multiplier's last bits differ"};
  if (static_cast<double>(differing) < common_share * static_cast<double>(unclamped))
    return {"ties", "rare differences of one step point to the rounding rule, or to the multiplier's width"};
  const auto one_side = std::max({lower, differing - lower, nearer_zero, differing - nearer_zero});
  if (static_cast<double>(one_side) < one_sided_share * static_cast<double>(differing))
    return {"scale", "many are off by one either way, so its multipliers are not the target's"};
  return {"truncation", 2 * backend_nearer > differing
                            ? "the differences are one-sided: the target truncates where the back end rounds"
                            : "the differences are one-sided: the back end truncates where the target rounds"};
}

std::string Pattern::amount() const {
  if (largest > 1) return fmt::format(", by up to {} steps", with_commas(static_cast<std::uint64_t>(largest)));
  return largest == 1 && off_grid == 0 ? ", by 1 step" : "";
}

}  // namespace opsieve::quant
