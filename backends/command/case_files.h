// The files that a toolchain reads and writes for one case.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "common/serve.h"
#include "onnx/graph/onnx_files.h"
#include "os/scratch_folder.h"

namespace opsieve::worker {

class CaseFiles {
 public:
  /// Writes the model. `format` is "pb", "npy" or "raw".
  CaseFiles(const std::filesystem::path& folder, const Request& request, std::string format);

  std::filesystem::path dir() const { return folder_.path(); }
  std::filesystem::path model() const { return dir() / model_name_; }
  std::filesystem::path inputs() const { return dir() / "inputs"; }
  std::filesystem::path outputs() const { return dir() / "outputs"; }

  /// Also removes the outputs of an earlier run.
  void write_inputs(std::span<const NamedValue> values) const;

  /// All that lies below `dir()`.
  std::set<std::filesystem::path> listing() const;
  /// Removes what has been added since. False if something of it has gone.
  bool restore(const std::set<std::filesystem::path>& earlier) const;

  /// Copies what the stages left in the folder, apart from the outputs.
  void copy_products(const std::filesystem::path& to) const;

  /// Each file's own ending says its format. Throws UserError that names a missing or unreadable one.
  std::vector<Value> read_outputs() const;

 private:
  ScratchFolder folder_;
  std::filesystem::path model_name_ = "model.onnx";
  Interface interface_;
  std::string format_;
};

}  // namespace opsieve::worker
