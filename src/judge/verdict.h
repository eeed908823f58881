// Judges a back end's outputs against the reference's.
#pragma once

#include <span>

#include "judge/tolerance.h"
#include "results/results.h"
#include "tensor/hints.h"
#include "tensor/value.h"

namespace opsieve {

/// False if an output that is to be judged by value holds nothing but NaN and infinity.
bool can_judge_by(std::span<const Value> expected, const Hints& hints);

/// `pass` or `mismatch`. `first_operand` is needed where the hints have ties. The metrics are the worst over all
/// outputs.
Verdict judge(std::span<const Value> actual, std::span<const Value> expected, const Hints& hints,
              const Tensor* first_operand, const Tolerance& tolerance);

}  // namespace opsieve
