// The options that define a training step, for `train` and for --train.
#pragma once

#include "base/json.h"
#include "commands/common/command.h"

namespace opsieve::cli {

struct TrainingArguments {
  std::optional<std::size_t> steps;
  std::optional<std::string> optimizer;
  std::optional<double> learning_rate;
  std::optional<double> momentum;
  std::optional<double> weight_decay;
  std::optional<double> clip_norm;
  std::optional<double> clip_value;

  void declare_steps(Grammar& grammar, std::size_t default_steps);
  /// All but the number of steps.
  void declare(Grammar& grammar);
  /// Throws UserError if any was given to a command that does not train.
  void require(bool trains) const;

  /// For ExportOptions::training.
  Json settings(std::size_t default_steps) const;
};

}  // namespace opsieve::cli
