// What an export records beside its model.
#pragma once

#include <filesystem>
#include <optional>

#include "results/verdict.h"

namespace opsieve {

inline constexpr const char* metadata_file = "metadata.json";
/// The name of a model that differs from eager PyTorch, which no search for ONNX files finds.
inline constexpr const char* rejected_model_file = "model.onnx.rejected";

/// Where a training step's export has the update of this step, if that is a graph of its own. Steps count from 1.
inline std::filesystem::path update_folder(const std::filesystem::path& exported, std::size_t step) {
  return exported / ("update_" + std::to_string(step));
}

/// From beside a `model.onnx`; null if opsieve did not export it. Its keys: source, framework ("torch", or "onnx" for a
/// repository's own file), variant, parameters, weights, batch_size, data_type ("f32"), shapes ("static" or "dynamic"),
/// versions, warnings, and check, which has status, message and max_abs_error against eager PyTorch.
Json read_metadata(const std::filesystem::path& model);

/// The failure at the `export` stage that the metadata records, if any.
std::optional<Verdict> recorded_failure(const Json& metadata);

}  // namespace opsieve
