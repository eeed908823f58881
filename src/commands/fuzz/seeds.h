// The small graphs that a search starts from.
#pragma once

#include "commands/fuzz/draft_test.h"
#include "commands/ops/settings.h"
#include "engine/command.h"

namespace opsieve::fuzz {

struct Seed {
  std::string id;  // "rms_norm-3f9a1c07b2d4e655"
  std::string name;
  Draft draft;
  Types types;
  std::size_t singles = 0;  // changes
  bool is_of_zoo = false;
};

/// Every op of the specification, and the patterns that compilers fuse.
std::vector<Seed> built_in_seeds(std::span<const Backend> backends, engine::Context& context);

struct ZooSeeds {
  std::vector<Seed> seeds;
  std::size_t left_out = 0;  // ops and groups that could not be made small and valid
};
/// The ops and groups of a zoo, with small sizes. Adds the models to the run.
ZooSeeds seeds_of_zoo(const OpsSettings& settings, engine::Context& context);

}  // namespace opsieve::fuzz
