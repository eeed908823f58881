#include "judge/tolerance.h"

#include <fmt/format.h>
#include <fmt/std.h>

#include <algorithm>
#include <limits>

namespace opsieve {
namespace {

/// Stands in for the typical magnitude of a reference that is all zeros or masks, or a saturated activation.
constexpr double assumed_magnitude = 1e-2;

/// Below this, flushing to zero is common and harmless.
double underflow_allowance(DType dtype) {
  switch (part_type(dtype)) {
    case DType::f64: return std::numeric_limits<double>::min();
    case DType::f16: return 0x1p-24;
    default: return std::numeric_limits<float>::min();
  }
}

}  // namespace

double default_rtol(DType dtype) {
  switch (part_type(dtype)) {
    case DType::f64: return 1e-9;
    case DType::f32: return 1e-4;
    case DType::f16: return 4e-3;
    case DType::bf16: return 2e-2;
    // One step of an 8-bit float is 12% or more: too much to allow.
    default: return 0;
  }
}

Bound Tolerance::bound_for(const Tensor& expected, bool unit_scale) const {
  const auto dtype = expected.type.dtype;
  if (!is_float(dtype)) return {};
  const double relative = rtol.value_or(default_rtol(dtype));
  if (atol || relative == 0) return {.rtol = relative, .atol = atol.value_or(0)};
  // A sum's rounding error follows the size of its terms, and not of a result that happens to cancel.
  double typical = typical_magnitude(expected);
  if (typical == 0 || unit_scale) typical = std::max(typical, assumed_magnitude);
  return {.rtol = relative, .atol = std::max(relative * typical, underflow_allowance(dtype))};
}

std::string Tolerance::text() const { return fmt::format("{} {} {} {}", rtol, atol, min_pcc, min_snr_db); }

}  // namespace opsieve
