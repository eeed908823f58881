// Asks ONNX's own evaluator about a mismatch, since references have bugs too.
#pragma once

#include <functional>

#include "plan/case.h"
#include "results/results.h"
#include "run/lane.h"

namespace opsieve {

/// Whether two sets of outputs agree, within the run's tolerance.
using Agreement = std::function<bool(std::span<const Value>, std::span<const Value>)>;

struct Dispute {
  const Case& tested;
  const Job& job;
  std::span<const Value> actual;
  std::span<const Value> expected;
};

/// Sets `second_opinion`, and says so in the message if it sides with the back end. It leaves the verdict alone for a
/// large case, an op that the evaluator is known to get wrong, or one that it cannot run.
void add_second_opinion(Lane& lane, const Dispute& dispute, const Agreement& agree, Verdict& verdict);

}  // namespace opsieve
