// Tells a tie or a free ordering from a wrong value.
#pragma once

#include <span>
#include <vector>

#include "tensor/hints.h"
#include "tensor/value.h"

namespace opsieve {

/// `actual`, with each row of indices that picks the same elements of `input` as `expected` does rewritten to
/// `expected`'s choice and order. Other rows stay, for the comparison to report. The types must already match.
std::vector<Value> resolve_ties(const Ties& ties, const Tensor& input, std::span<const Value> actual,
                                std::span<const Value> expected);

}  // namespace opsieve
