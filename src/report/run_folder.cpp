#include "report/run_folder.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>
#include <set>

#include "report/markdown.h"
#include "results/json.h"
#include "support/error.h"
#include "support/files.h"
#include "support/text.h"

namespace opsieve {
namespace {

constexpr const char* results_file = "results.json";
/// Lists the files that opsieve wrote in the folder, one to a line.
constexpr const char* manifest_file = ".opsieve-files";

std::set<std::string> own_files(const fs::path& folder) {
  std::error_code error;
  std::set<std::string> names;
  if (!fs::exists(folder / manifest_file, error)) return names;
  for (const auto& line : split(read_file(folder / manifest_file), '\n')) {
    const std::string name{trim(line)};
    if (!name.empty() && is_within(fs::absolute(folder) / name, fs::absolute(folder))) names.insert(name);
  }
  return names;
}

void write_manifest(const fs::path& folder, const std::set<std::string>& names) {
  write_file(folder / manifest_file, fmt::format("{}\n", fmt::join(names, "\n")));
}

void check_free(const fs::path& folder, const std::set<std::string>& names) {
  const auto own = own_files(folder);
  std::error_code error;
  for (const auto& name : names) {
    const auto path = folder / name;
    const bool taken = fs::exists(fs::symlink_status(path, error)) && !own.contains(name);
    const bool blocked = fs::exists(path.parent_path(), error) && !fs::is_directory(path.parent_path(), error);
    if (!taken && !blocked) continue;
    throw UserError(
        fmt::format("{} exists, and opsieve did not write it", (taken ? path : path.parent_path()).string()),
        "give -o another folder, or move that file");
  }
}

}  // namespace

void check_run_folder(const fs::path& folder, std::span<const std::string> model_names) {
  std::set<std::string> names{results_file, markdown_root};
  names.insert_range(model_page_paths(model_names) | std::views::values);
  check_free(folder, names);
  claim_folder(folder, "-o");
}

fs::path write_run_folder(const fs::path& folder, const Run& run) {
  auto files = markdown_pages(run);
  files[results_file] = to_json_text(run);
  const std::set names(std::from_range, files | std::views::keys);
  check_free(folder, names);

  // The manifest comes first, so that no file is orphaned if opsieve is killed half way.
  auto old_and_new = own_files(folder);
  old_and_new.insert_range(names);
  write_manifest(folder, old_and_new);
  for (const auto& [name, text] : files) write_file(folder / name, text);
  std::error_code error;
  for (const auto& name : old_and_new) {
    if (!names.contains(name)) fs::remove(folder / name, error);
  }
  if (old_and_new != names) write_manifest(folder, names);
  return folder / markdown_root;
}

}  // namespace opsieve
