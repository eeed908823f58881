// Finds the models in files, folders, Hugging Face caches, model lists and PyTorch sources, and names them.
#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "zoo/frontend/frontend.h"
#include "zoo/list_row.h"

namespace opsieve {

struct ZooEntry {
  std::string name;
  std::filesystem::path path;  // empty for a source, until it is exported
  /// Why there is no model to load: a broken link, an unreadable folder, a malformed row, or `export_failure`.
  std::string error;

  /// What to give Frontend::export_model, with either Shapes. Only the export shows whether dynamic ones exist.
  std::optional<Source> source;
  /// Set for a well-formed row of a model list. One with a `skip_reason` has neither a path nor a source.
  std::optional<ListRow> row;
  /// Also set for a model that `import` left in a zoo because it differs from eager PyTorch.
  std::optional<Verdict> export_failure;

  /// Its source is exported once more under another name, for the back ends that take the other format.
  bool has_twin = false;

  void fail_export(Verdict failure) {
    error = "export: " + failure.message;
    export_failure = std::move(failure);
  }
};

/// Each source may have `LABEL=` before it. Nothing is exported; the front end only names the functions in Python
/// files, and a decoder's steps. The entries are sorted by name. Throws UserError for a path that does not exist or
/// holds no model, and for two models of one name.
std::vector<ZooEntry> find_models(std::span<const std::string> sources, Frontend& frontend);

}  // namespace opsieve
