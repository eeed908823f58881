#include "zoo/zoo.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>

#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace opsieve {
namespace {

constexpr std::string_view hub_prefix = "models--";

fs::path plain_absolute(const fs::path& path) {
  const auto normal = fs::absolute(path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

bool is_model_file(const fs::path& path) {
  // "._NAME" holds macOS's metadata for NAME.
  return lowercase(path.extension().string()) == ".onnx" && !path.filename().string().starts_with("._");
}

/// Below a `models--ORG--NAME/snapshots/` folder, whether this is not the revision that `refs/main` names.
bool is_old_snapshot(const fs::path& folder) {
  const auto repository = plain_absolute(folder).parent_path().parent_path();
  std::error_code error;
  if (folder.parent_path().filename() != "snapshots" || !repository.filename().string().starts_with(hub_prefix) ||
      !fs::is_regular_file(repository / "refs/main", error)) {
    return false;
  }
  const std::string current{trim(read_file(repository / "refs/main"))};
  return folder.filename() != current && fs::exists(repository / "snapshots" / current, error);
}

bool is_passed_over(const fs::path& folder) {
  std::error_code error;
  // A Hugging Face cache records the files that a repository lacks as empty files in .no_exist.
  return folder.filename() == ".git" || folder.filename() == ".no_exist" ||
         fs::exists(folder / own_folder_marker, error) || is_old_snapshot(folder);
}

/// `inside` holds the real paths of the folders above, which stops a loop of links.
void search(const fs::path& folder, std::vector<fs::path>& inside, std::vector<ZooEntry>& found) {
  std::error_code error;
  const auto real = fs::canonical(folder, error);
  if (std::ranges::contains(inside, real)) return;
  const fs::directory_iterator entries{folder, error};
  if (error) {
    found.push_back({.path = folder, .error = "cannot search the folder: " + error.message()});
    return;
  }
  inside.push_back(real);
  for (const auto& entry : entries) {
    if (!entry.is_directory(error)) {
      if (is_model_file(entry.path())) found.push_back({.path = entry.path()});
    } else if (!is_passed_over(entry.path())) {
      search(entry.path(), inside, found);
    }
  }
  inside.pop_back();
}

/// The path without ".onnx", or its folder for a "model.onnx".
fs::path name_from(fs::path relative) {
  if (relative.filename() == "model.onnx") return relative.parent_path();
  return is_model_file(relative) ? relative.replace_extension() : relative;
}

/// "org/name", then the model's place in the snapshot. The customary "onnx" folder is left out where that is unique.
std::optional<std::string> hub_name(const fs::path& file, const fs::path& root) {
  for (auto snapshot = file.parent_path(); snapshot.has_relative_path(); snapshot = snapshot.parent_path()) {
    const auto snapshots = snapshot.parent_path();
    auto name = snapshots.parent_path().filename().string();
    if (snapshots.filename() != "snapshots" || !name.starts_with(hub_prefix)) continue;
    name.erase(0, hub_prefix.size());
    if (const auto dashes = name.find("--"); dashes != std::string::npos) name.replace(dashes, 2, "/");
    std::error_code error;
    const auto revisions = std::ranges::count_if(fs::directory_iterator(snapshots, error),
                                                 [](const auto& entry) { return !is_old_snapshot(entry.path()); });
    if (revisions > 1 && is_within(snapshots, root)) name += "@" + snapshot.filename().string().substr(0, 8);
    auto place = file.lexically_relative(snapshot);
    if (*place.begin() == "onnx" && !fs::exists(snapshot / place.lexically_relative("onnx"), error)) {
      place = place.lexically_relative("onnx");
    }
    place = name_from(place);
    return place.empty() ? name : name + "/" + place.string();
  }
  return std::nullopt;
}

std::string model_name(const fs::path& file, const fs::path& root) {
  if (auto name = hub_name(file, root)) return *name;
  const auto name = name_from(file.lexically_relative(root));
  return name.empty() || name == "." ? root.filename().string() : name.string();
}

[[noreturn]] void report_missing(const fs::path& path) {
  std::vector<std::string> neighbours;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(plain_absolute(path).parent_path(), error)) {
    neighbours.push_back(entry.path().filename().string());
  }
  const auto close = nearest(plain_absolute(path).filename().string(), neighbours);
  throw UserError(
      fmt::format("no file or folder named '{}'", path.string()),
      close ? fmt::format("did you mean '{}'?", *close) : "give an .onnx file, or a folder that holds some");
}

void add_source(const std::string& source, std::vector<ZooEntry>& entries) {
  std::error_code error;
  const auto exists = [&](const fs::path& path) { return fs::exists(fs::symlink_status(path, error)); };
  const auto equals = source.find('=');
  const bool labelled = equals != std::string::npos && equals > 0 && !exists(source);
  const fs::path path = labelled ? source.substr(equals + 1) : source;
  if (path.empty()) throw UserError(fmt::format("'{}' names no path", source), "give PATH or LABEL=PATH");
  if (!exists(path)) report_missing(path);

  std::vector<ZooEntry> found;
  const bool is_folder = fs::is_directory(path, error);
  if (std::vector<fs::path> inside; is_folder) {
    search(path, inside, found);
  } else {
    found.push_back({.path = path});
  }
  if (found.empty()) {
    throw UserError(fmt::format("no .onnx file in or below '{}'", path.string()),
                    "give a folder of ONNX models; stores and run folders are passed over");
  }
  const auto root = is_folder ? plain_absolute(path) : plain_absolute(path).parent_path();
  for (auto& entry : found) {
    entry.name = (labelled ? source.substr(0, equals) + "/" : "") + model_name(plain_absolute(entry.path), root);
    entries.push_back(std::move(entry));
  }
}

}  // namespace

std::vector<ZooEntry> find_models(std::span<const std::string> sources) {
  std::vector<ZooEntry> entries;
  for (const auto& source : sources) add_source(source, entries);
  std::ranges::stable_sort(entries, {}, &ZooEntry::name);
  const auto twin = std::ranges::adjacent_find(entries, {}, &ZooEntry::name);
  if (twin != entries.end()) {
    throw UserError(
        fmt::format("two models are named '{}': {} and {}", twin->name, twin->path.string(), (twin + 1)->path.string()),
        "give each zoo a prefix with LABEL=PATH, or rename one model");
  }
  return entries;
}

}  // namespace opsieve
