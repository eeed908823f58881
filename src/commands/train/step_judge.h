// Judges one training step: the loss, the buffers, every gradient, the optimizer's state and the parameters.
#pragma once

#include <map>

#include "commands/train/optimizer.h"
#include "commands/train/output_check.h"
#include "commands/train/stored_graph.h"

namespace opsieve {

struct StepVerdict {
  /// Its details have the phase that failed first, and every wrong output.
  Verdict verdict;
  std::vector<OutputCheck> wrong;  // in that phase, the most telling first
};

/// Whether each step's update is a graph of its own, which reads eager PyTorch's gradients. That is so with a user's
/// optimizer and with clipping, whose arithmetic opsieve does not know.
bool has_own_update(const Json& metadata);

/// The graph's inputs and outputs are named as in python/opsieve/training/step.py.
class StepJudge {
 public:
  /// The graph and the metadata must outlive the judge.
  StepJudge(const StoredGraph& graph, const Json& metadata, Tolerance tolerance);

  /// Steps count from 1.
  StepVerdict judge(std::size_t step, const StoredData& data, std::span<const Value> outputs) const;

  const Tolerance& tolerance() const { return tolerance_; }
  std::vector<Allowance> allowances(std::size_t step) const {
    return Allowance::list_from(metadata_["allowances"].at(step - 1), outputs_.size());
  }

 private:
  void check_update(const std::string& parameter, const Optimizer& optimizer, const StoredData& data,
                    std::span<const Value> actual, std::vector<OutputCheck>& checks) const;
  void check_own_update(const StoredData& data, std::span<const Value> actual, std::vector<OutputCheck>& checks) const;
  /// `largest` is a parameter's largest change, or else the largest of the terms that make up a state.
  OutputCheck check_new_state(std::size_t output, const Value& actual, const Value& expected, double largest) const;
  StepVerdict conclude(std::size_t step, std::span<const OutputCheck> checks) const;

  const StoredGraph& graph_;
  const Json& metadata_;
  Tolerance tolerance_;
  std::map<std::string, std::size_t> inputs_;  // places by name
  std::map<std::string, std::size_t> outputs_;
};

}  // namespace opsieve
