// Takes one model through its targets and modes, and matches each back end against them.
#pragma once

#include "base/output_folder.h"
#include "commands/quant/pipeline/model_stages.h"
#include "engine/command.h"
#include "onnx/plan/plan.h"

namespace opsieve::quant {

/// What a result's `item` stands for.
struct PlannedMode {
  std::size_t model = 0;
  const Target* target = nullptr;
  Mode mode = Mode::scaled;
};

/// What the tasks of one run share.
struct QuantPlan {
  const QuantSettings& settings;
  Plan zoo;
  std::vector<Samples> samples;                             // by model
  std::vector<std::unique_ptr<Prequantized>> prequantized;  // likewise; null for a float one
  std::vector<PlannedMode> modes;
  OutputFolder* folder = nullptr;
};

std::unique_ptr<engine::Task> mode_task(const QuantPlan& plan, std::size_t model, engine::Context& context);

}  // namespace opsieve::quant
