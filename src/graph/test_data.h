// Reads the inputs that ONNX's test layout stores beside a model.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "graph/model.h"

namespace opsieve {

struct StoredInputs {
  std::vector<std::optional<Value>> values;  // one place for each of Model::inputs
  std::vector<std::filesystem::path> files;
};

/// From the lowest-numbered `test_data_set_N/` beside a `model.onnx`, or beside a folder's only model.
/// Throws UserError for a file that is damaged or does not fit its input.
StoredInputs read_stored_inputs(const Model& model);

}  // namespace opsieve
