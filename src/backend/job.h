// Lays a cut-out and its data in shared memory, once for the reference and all back ends.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "graph/cutout.h"
#include "support/shared_memory.h"

namespace opsieve {

/// Valid until the next job is staged in the same memory.
struct Job {
  std::string request;  // the protocol's line
  std::optional<Tensor> first_operand;
};

/// `feeds` has one entry for each operand. Reading a weight may throw UserError.
Job stage_job(const Cutout& cutout, std::span<const Feed> feeds, SharedMemory& memory);

}  // namespace opsieve
