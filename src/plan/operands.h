// Turns a node's inputs into a cut-out's operands, recording the values that are part of its configuration.
#pragma once

#include <expected>
#include <vector>

#include "plan/tracer.h"

namespace opsieve {

/// Every input's type must be known. With `shapes_only`, it records just what inference needs, which is enough for
/// a folded node.
std::expected<std::vector<Operand>, Refusal> operands_of(const Node& node, const ResolvedModel& resolved,
                                                         Tracer& tracer, bool shapes_only);

/// Whether a constant of this type could be learned, as opposed to a scalar, a shape or a short list of indices.
bool is_weight_like(const ValueType& type);

}  // namespace opsieve
