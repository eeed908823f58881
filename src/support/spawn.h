// Starts a program so that it cannot outlive this process.
#pragma once

#include <string>
#include <vector>

namespace opsieve {

/// Runs `arguments` in a new process group, with `descriptors[i]` as its descriptor i, and returns its id.
/// `defaults` are NAME=VALUE pairs that the inherited environment overrides. Throws UserError if it cannot start.
int spawn(const std::vector<std::string>& arguments, const std::vector<std::string>& defaults,
          const std::vector<int>& descriptors);

}  // namespace opsieve
