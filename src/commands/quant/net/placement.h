// Decides which layers run on a target, and which are left to the CPU.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "commands/quant/net/net.h"
#include "commands/quant/target/target.h"

namespace opsieve::quant {

struct Placement {
  /// For each layer, why it is a CPU node; empty on the target.
  std::vector<std::string> cpu_reasons;
  /// For each edge that the target reads or writes, the edge whose scale it shares, which may be itself. Otherwise
  /// `no_value`.
  std::vector<EdgeId> scale_owners;
  /// Edges that would own a scale, had a Concat not tied them. Their owner's range must cover them.
  std::set<EdgeId> tied;
  std::set<std::size_t> float_writers;  // layers on the target that do not round their outputs

  bool on_target(std::size_t layer) const { return layer != no_layer && cpu_reasons[layer].empty(); }
  bool writes_codes(std::size_t layer) const { return on_target(layer) && !float_writers.contains(layer); }
  bool is_quantized(EdgeId id) const { return scale_owners[id] != no_value; }
};

/// `unbounded` edges hold values that no scale could cover, such as a mask of -inf.
Placement place(const Net& net, const Target& target, const std::set<EdgeId>& unbounded = {});

}  // namespace opsieve::quant
