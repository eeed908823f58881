// Finds the models in files, folders and Hugging Face caches, and names them.
#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

namespace opsieve {

struct ZooEntry {
  std::string name;
  std::filesystem::path path;
  std::string error;  // set for a folder that could not be searched, which may hide models
};

/// Each source is `PATH` or `LABEL=PATH`. The entries are sorted by name. Throws UserError for a path that does not
/// exist or holds no model, and for two models of one name.
std::vector<ZooEntry> find_models(std::span<const std::string> sources);

}  // namespace opsieve
