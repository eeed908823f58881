#include "commands/train/arguments.h"

#include <fmt/format.h>

#include <cmath>

#include "base/error.h"

namespace opsieve::cli {

void TrainingArguments::declare_steps(Grammar& grammar, std::size_t default_steps) {
  grammar.add("--steps", steps, takes::whole_number(1, UINT16_MAX, "3"),
              fmt::format("Training steps (default {})", default_steps));
}

void TrainingArguments::declare(Grammar& grammar) {
  auto below_one = takes::number(0, std::nextafter(1.0, 0.0), "0.9");
  below_one.wanted = "a number of 0 or more below 1";
  grammar.add("--optimizer", optimizer, takes::choice({"adamw", "sgd"}, "sgd"),
              "The optimizer (default adamw, or a function's own)");
  grammar.add("--lr", learning_rate, takes::number(0, takes::unbounded, "1e-3"),
              "The learning rate (default 1e-3 for AdamW, 1e-2 for SGD, 1e-5 for a list)");
  grammar.add("--momentum", momentum, below_one, "SGD's momentum, or AdamW's first beta (default 0.9)");
  grammar.add("--weight-decay", weight_decay, takes::number(0, takes::unbounded, "0.01"),
              "The weight decay (default 0.01 for AdamW, 0 for SGD)");
  auto positive = takes::number(std::nextafter(0.0, 1.0), takes::unbounded, "1");
  positive.wanted = "a number above 0";
  grammar.add("--clip-norm", clip_norm, positive, "Scale the gradients down to this norm before the update");
  grammar.add("--clip-value", clip_value, positive, "Clip each element of the gradients to this size");
}

void TrainingArguments::require(bool trains) const {
  if (!trains && (steps || optimizer || learning_rate || momentum || weight_decay || clip_norm || clip_value))
    throw UserError("steps and optimizers are for training", "add --train");
}

Json TrainingArguments::settings(std::size_t default_steps) const {
  Json settings{
      {"steps", steps.value_or(default_steps)},
  };
  if (optimizer) settings["optimizer"] = *optimizer;
  if (clip_norm) settings["clip_norm"] = *clip_norm;
  if (clip_value) settings["clip_value"] = *clip_value;
  if (learning_rate) settings["learning_rate"] = *learning_rate;
  if (momentum) settings["beta1"] = *momentum;
  if (weight_decay) settings["weight_decay"] = *weight_decay;
  return settings;
}

}  // namespace opsieve::cli
