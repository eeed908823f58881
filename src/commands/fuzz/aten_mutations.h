// The changes that only a graph of ATen ops can take.
#pragma once

#include "commands/fuzz/edits.h"

namespace opsieve::fuzz {

/// Each input transposed, channels-last, with gaps, expanded, or off its alignment.
void set_strides(Proposals& to);
/// Each argument that is no tensor: flags flipped, axes moved, and numbers at their edges.
void set_argument(Proposals& to);

/// For the reducer.
void use_plain_strides(Proposals& to, const std::map<std::string, Tensor>& values);

}  // namespace opsieve::fuzz
