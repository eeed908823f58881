#include "commands/quant/export/tflite.h"

#include "base/text.h"
#include "os/child_process.h"
#include "os/installation.h"
#include "os/scratch_folder.h"

namespace opsieve::quant {

std::expected<std::string, std::string> export_tflite(const std::string& qdq) {
  constexpr double most_seconds = 600;
  const ScratchFolder folder;
  write_file(folder.path() / "model.onnx", qdq);
  const auto finished =
      try_to_run({.arguments = {installed_python(), "-B", "-m", "opsieve.litert", "model.onnx", "model.tflite"},
                  .overrides = {"PYTHONPATH=" + installed_file("python").string()},
                  .folder = folder.path()},
                 most_seconds);
  if (finished.ending.is_success()) return read_file(folder.path() / "model.tflite");
  const std::string log{trim(finished.log)};
  if (log.contains("ModuleNotFoundError"))
    return std::unexpected("LiteRT is not installed; " + how_to_install("litert"));
  return std::unexpected(log.empty() ? finished.ending.how : log.substr(log.rfind('\n') + 1));
}

}  // namespace opsieve::quant
