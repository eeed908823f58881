#include "zoo/zoo.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <unordered_set>

#include "base/error.h"
#include "base/files.h"
#include "base/running_command.h"
#include "base/text.h"
#include "zoo/frontend/metadata.h"
#include "zoo/list_reader.h"
#include "zoo/pytorch_sources.h"

namespace opsieve {
namespace {

constexpr std::string_view hub_prefix = "models--";

fs::path plain_absolute(const fs::path& path) {
  const auto normal = fs::absolute(path).lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

bool is_model_file(const fs::path& path) {
  // "._NAME" holds macOS's metadata for NAME.
  return (lowercase(path.extension().string()) == ".onnx" && !path.filename().string().starts_with("._")) ||
         path.filename() == rejected_model_file;
}

/// "pt2" or "mlir", for a file that holds such a graph, and otherwise nothing.
std::string graph_kind(const fs::path& path) {
  const auto ending = path.filename().string().starts_with("._") ? "" : lowercase(path.extension().string());
  return ending == ".pt2" ? "pt2" : (ending == ".mlir" || ending == ".mlirbc" ? "mlir" : "");
}

bool is_graph_file(const fs::path& path) { return !graph_kind(path).empty(); }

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

/// Visits each folder once, however many links lead to it, and by the path with the fewest links.
class ZooSearch {
 public:
  using Filter = bool (*)(const fs::path&);
  ZooSearch(const fs::path& root, Filter is_wanted) : links_{root}, is_wanted_(is_wanted) {}

  std::vector<ZooEntry> run() && {
    for (; !links_.empty(); links_.pop_front()) {
      std::error_code error;
      const auto real = fs::canonical(links_.front(), error);
      if (error) {
        add_unsearchable(links_.front(), error);
      } else {
        search(links_.front(), real);
      }
    }
    return std::move(found_);
  }

 private:
  void search(const fs::path& folder, const fs::path& real) {
    if (!visited_.insert(real.string()).second) return;
    std::error_code error;
    std::vector<fs::directory_entry> entries;
    for (fs::directory_iterator entry{folder, error}, end; !error && entry != end; entry.increment(error))
      entries.push_back(*entry);
    if (error) add_unsearchable(folder, error);
    // The order decides which of two links names a model, so it must be the same on every machine.
    std::ranges::sort(entries);
    for (const auto& entry : entries) visit(entry, real);
  }

  void visit(const fs::directory_entry& entry, const fs::path& real_parent) {
    const auto& path = entry.path();
    std::error_code error;
    if (entry.is_directory(error)) {
      if (is_passed_over(path)) return;
      if (entry.is_symlink(error)) {
        links_.push_back(path);
      } else {
        search(path, real_parent / path.filename());
      }
    } else if (is_wanted_(path)) {
      found_.push_back({.path = path});
    } else if (error && !is_editors_lock(path)) {
      add_unsearchable(path, error);
    }
  }

  /// Emacs marks a file that it is editing with a link that leads nowhere.
  static bool is_editors_lock(const fs::path& path) { return path.filename().string().starts_with(".#"); }

  /// It may hold models, so it counts as one that cannot be loaded.
  void add_unsearchable(const fs::path& path, const std::error_code& reason) {
    std::error_code no_link;
    const auto target = fs::read_symlink(path, no_link);
    found_.push_back(
        {.path = path,
         .error = no_link ? fmt::format("cannot search the folder: {}; make it readable, or move it out of the zoo",
                                        reason.message())
                          : fmt::format("cannot follow the link to {}: {}; restore that, or remove the link",
                                        target.string(), reason.message())});
  }

  std::deque<fs::path> links_;  // to folders, which wait for those that fewer links lead to
  Filter is_wanted_;
  std::unordered_set<std::string> visited_;
  std::vector<ZooEntry> found_;
};

/// The path without ".onnx", or its folder for a "model.onnx".
fs::path name_from(fs::path relative) {
  if (is_graph_file(relative))
    return relative.stem() == "model" ? relative.parent_path() : relative.replace_extension();
  if (relative.filename() == "model.onnx" || relative.filename() == rejected_model_file) return relative.parent_path();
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

bool is_present(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

std::vector<ZooEntry> model_files_in(const fs::path& path) {
  std::error_code error;
  const bool is_folder = fs::is_directory(path, error);
  std::vector<ZooEntry> found{{.path = path}};
  if (is_folder) found = ZooSearch(path, is_model_file).run();
  // Beside ONNX models, such files are most often what a compiler made of them.
  if (found.empty()) found = ZooSearch(path, is_graph_file).run();
  const auto root = is_folder ? plain_absolute(path) : plain_absolute(path).parent_path();
  for (auto& entry : found) {
    entry.name = model_name(plain_absolute(entry.path), root);
    if (is_graph_file(entry.path) && entry.error.empty()) {
      RunningCommand::add_input(entry.path);
      entry.source = {.kind = graph_kind(entry.path), .name = plain_absolute(entry.path)};
      entry.path.clear();
    } else if (auto failure = recorded_failure(read_metadata(entry.path))) {
      entry.fail_export(std::move(*failure));
    } else if (entry.path.filename() == rejected_model_file) {
      entry.fail_export({.status = Status::mismatch,
                         .stage = "export",
                         .message = "it differs from eager PyTorch",
                         .difference = {.kind = Difference::Kind::values}});
    }
  }
  return found;
}

const ListReader* reader_for(const fs::path& file) {
  const auto& readers = Plugin<ListReader>::all();
  const auto found = std::ranges::find_if(readers, [&](const ListReader& reader) { return reader.accepts(file); });
  return found == readers.end() ? nullptr : &*found;
}

std::vector<ZooEntry> entries_of(const std::string& source, Frontend& frontend, std::vector<fs::path>& descriptions) {
  if (!is_present(source)) {
    if (const auto entry = hub_entry(source)) return with_steps(*entry, frontend);
    const auto call = split_python_call(source);
    if (!call || !is_present(call->path)) report_missing(call ? call->path : fs::path(source));
    return python_entries(*call, frontend);
  }
  const fs::path path = source;
  std::error_code error;
  if (!fs::is_directory(path, error)) {
    if (path.extension() == ".py") return python_entries({.path = path}, frontend);
    const auto* reader = reader_for(path);
    if (reader == nullptr) return model_files_in(path);
    auto listed = reader->read(path);
    if (listed.empty()) descriptions.push_back(path);
    return listed;
  }
  auto found = model_files_in(path);
  // Python files run only where there is no model to find, since a zoo's folder may hold any script.
  if (found.empty()) found = python_entries({.path = path}, frontend);
  if (found.empty()) {
    throw UserError(fmt::format("no .onnx, .pt2 or .mlir file in or below '{}'", path.string()),
                    fs::exists(path / "config.json", error)
                        ? fmt::format("for a saved Hugging Face model, give hf:{}", path.string())
                        : "give a folder of ONNX models; stores and run folders are passed over");
  }
  return found;
}

std::string origin_of(const ZooEntry& entry) {
  if (entry.row) return fmt::format("{}:{}", entry.row->file, entry.row->line);
  return entry.source ? entry.source->text() : entry.path.string();
}

}  // namespace

std::vector<ZooEntry> find_models(std::span<const std::string> sources, Frontend& frontend) {
  std::vector<ZooEntry> entries;
  std::vector<fs::path> descriptions;
  for (const auto& source : sources) {
    const auto equals = source.find('=');
    const auto call = split_python_call(source);
    const bool labelled = equals != std::string::npos && equals > 0 && !is_present(source) && !hub_entry(source) &&
                          !(call && is_present(call->path));
    const auto rest = labelled ? source.substr(equals + 1) : source;
    if (rest.empty()) throw UserError(fmt::format("'{}' names no path", source), "give PATH or LABEL=PATH");
    for (auto& entry : entries_of(rest, frontend, descriptions)) {
      if (labelled) entry.name.insert(0, source.substr(0, equals) + "/");
      RunningCommand::add_input(entry.path);
      // Such a model's data is beside it.
      if (entry.path.filename() == "model.onnx") RunningCommand::add_input(entry.path.parent_path());
      entries.push_back(std::move(entry));
    }
  }
  for (const auto& file : descriptions) reader_for(file)->describe(file, entries);
  std::ranges::stable_sort(entries, {}, &ZooEntry::name);
  const auto twin = std::ranges::adjacent_find(entries, {}, &ZooEntry::name);
  if (twin != entries.end()) {
    throw UserError(
        fmt::format("two models are named '{}': {} and {}", twin->name, origin_of(*twin), origin_of(*(twin + 1))),
        "give each zoo a prefix with LABEL=PATH, or rename one model");
  }
  return entries;
}

}  // namespace opsieve
