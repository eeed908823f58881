// Computes the values inside a model on the reference, when they are asked for.
#pragma once

#include <expected>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "plan/evaluator.h"
#include "plan/facts.h"

namespace opsieve {

/// It runs one node at a time, and only the nodes that a value depends on. So a model of any size fits in memory, an
/// op that the reference lacks stops only what follows it, and folding needs no second implementation of any op.
/// Asking in the model's order is fastest, since a large value is dropped once all its readers have run.
class Tracer {
 public:
  /// The facts may grow meanwhile, but must cover the inputs of every node that is run.
  Tracer(const ResolvedModel& resolved, Evaluator& evaluator);

  /// A refusal's message completes "because ...", and names the op that was refused.
  std::expected<Feed, Refusal> feed(ValueId id);
  std::expected<void, Refusal> run(std::size_t node);

  /// The values that reach a node, one for each of its cut-out's operands.
  std::expected<std::vector<Feed>, Refusal> capture(std::size_t node, std::span<const Operand> operands);

 private:
  std::vector<std::size_t> nodes_needed_for(std::size_t node);
  std::expected<std::vector<Value>, Refusal> compute(const Node& node);
  void drop_spent_inputs(const Node& node);

  const Model& model_;
  const std::vector<Fact>& facts_;
  Evaluator& evaluator_;
  std::vector<std::optional<Value>> values_;
  std::vector<bool> has_run_;
  std::map<std::size_t, Refusal> refusals_;
  /// Each layer of an export repeats the same shape arithmetic.
  std::map<std::string, std::vector<Value>> small_results_;
};

}  // namespace opsieve
