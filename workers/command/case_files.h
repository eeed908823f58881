// The files that a toolchain reads and writes for one case.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "common/serve.h"
#include "graph/onnx_files.h"
#include "support/scratch_folder.h"

namespace opsieve::worker {

class CaseFiles {
 public:
  /// Writes the model and the inputs. `format` is "pb", "npy" or "raw".
  CaseFiles(const std::filesystem::path& folder, const Request& request, const std::string& format);

  std::filesystem::path dir() const { return folder_.path(); }
  std::filesystem::path model() const { return dir() / "model.onnx"; }
  std::filesystem::path inputs() const { return dir() / "inputs"; }
  std::filesystem::path outputs() const { return dir() / "outputs"; }

  /// Each file's own ending says its format. Throws UserError that names a missing or unreadable one.
  std::vector<Value> read_outputs() const;

 private:
  ScratchFolder folder_;
  Interface interface_;
  std::string format_;
};

}  // namespace opsieve::worker
