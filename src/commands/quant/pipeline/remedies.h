// What to try on a model that fails its gates.
#pragma once

#include "commands/quant/pipeline/settings.h"

namespace opsieve::quant {

struct Trial {
  std::string options;  // to add to those that were typed
  QuantizerOptions quantizer;
  Mode mode = Mode::scaled;
  bool needs_other_target = false;
};

/// The cheapest at run time first: those that cost nothing, then wider outputs, activations and weights. The last may
/// need a width that the target lacks, so that a user learns what a chip would take.
std::vector<Trial> trials_for(const Target& target, const QuantizerOptions& typed, Mode mode);

/// A sentence for the end of a failure's message: what works, or else what helps most.
std::string advice_of(std::span<const Remedy> tried, double wanted_db);

}  // namespace opsieve::quant
