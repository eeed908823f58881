// What the oracle is asked, and what it answers beside the right outputs.
#pragma once

#include <optional>
#include <vector>

#include "base/json.h"
#include "tensor/precision.h"
#include "tensor/value.h"

namespace opsieve {

/// Work is counted in units of about a nanosecond.
struct OracleTerms {
  Precision precision;
  double allowance = 0;  // the user's, where that is more than the precision's
  /// NaN, subnormals and integer overflow must come out as IEEE 754 and two's complement have them.
  bool holds_to_conventions = false;
  double sample_above = 1e18;  // a last node that takes more work gives a sample of its outputs
  double most_work = 1e18;     // it declines a graph that takes more

  Json record() const;
  static OracleTerms from(const Json& record);
};

/// The right values of one output.
struct Truth {
  Value value;  // for a sample, the chosen elements in a row
  /// For each tensor, the error that an honest implementation stays within, by element and in f64. It is infinite where
  /// any value will do. A graph too deep for such bounds to be tight has none.
  std::vector<Tensor> bounds;

  struct Sample {
    Shape shape;
    Tensor positions;  // i64
  };
  std::optional<Sample> sample;
};

/// The values at the places that the truth has.
Tensor as_sampled(const Tensor& actual, const Truth& truth);

/// An ATen graph's truths: eager PyTorch's values, with the bounds of each formula that agrees with them.
std::vector<Truth> with_bounds(std::span<const Value> eager, std::vector<Truth> formulas);

/// Three values for each output, which is how they cross from the oracle's worker.
std::vector<Value> flattened(std::span<const Truth> truths);
/// They own their bytes.
std::vector<Truth> truths_in(std::span<const Value> values);

}  // namespace opsieve
