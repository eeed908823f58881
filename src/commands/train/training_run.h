// Takes an exported training step through its steps on one worker.
#pragma once

#include "commands/train/step_judge.h"
#include "engine/finding.h"
#include "zoo/frontend/frontend.h"

namespace opsieve {

class TrainingRun {
 public:
  /// All must outlive it.
  TrainingRun(const StoredGraph& graph, const Json& metadata, const Tolerance& tolerance, Lane& lane, Worker& worker);
  TrainingRun(const TrainingRun&) = delete;
  TrainingRun& operator=(const TrainingRun&) = delete;
  ~TrainingRun() { worker_.drop_programs(); }

  /// Runs the step from eager PyTorch's state. Steps count from 1. Reading its data may throw UserError.
  Finding judge_step(std::size_t step);

  struct Wrong {
    std::vector<OutputCheck> outputs;
    bool is_in_own_update = false;
  };
  /// What the latest step got wrong.
  const Wrong& wrong() const { return wrong_; }

  /// The losses of steps 1 to `last` when each starts from the worker's own state; fewer if one fails.
  std::vector<double> run_freely(std::size_t last);

  /// For a reproducer.
  OnnxTest test_case(std::size_t step, const Wrong& wrong) const;

  std::size_t compiles() const { return compiles_; }

 private:
  /// Nothing if the update is part of the step's graph.
  std::optional<StoredGraph> update_of(std::size_t step) const;
  Finding run_and_judge(const StoredGraph& graph, const StepJudge& judge, std::size_t step, const StoredData& data);
  /// With `state` in place of the stored inputs of those names, which it then updates. Gives the first output.
  std::optional<Value> run_on_state(const StoredGraph& graph, std::size_t data_set,
                                    std::map<std::string, Value>& state);

  const StoredGraph& graph_;
  const Json& metadata_;
  StepJudge judge_;
  Lane& lane_;
  Worker& worker_;
  Wrong wrong_;
  std::size_t compiles_ = 0;
};

/// Runs every step on the reference, with the default tolerance. See `export_verdict`.
std::optional<Verdict> check_training_export(const StoredGraph& graph, const Json& metadata, Lane& lane);

/// What is wrong with an export, if `run_on` does not give eager PyTorch's outputs. Where the reference disagrees with
/// those, or cannot run it, the oracle decides.
std::optional<Verdict> check_export(Lane& lane, GraphFormat format, const std::function<Finding(Worker&)>& run_on);

}  // namespace opsieve
