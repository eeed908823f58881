#include "os/surroundings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <set>

#include "base/files.h"
#include "base/hash.h"
#include "base/host.h"
#include "base/text.h"

namespace opsieve {
namespace {

/// They only name a terminal, a login or a job.
constexpr std::string_view naming_variables =
    "_ PWD OLDPWD SHLVL HOSTNAME TMPDIR TMP TEMP MAKEFLAGS MAKELEVEL MFLAGS MAKE_TERM* PYTEST_* OPSIEVE_COMMIT "
    "TERM TERM_* COLORTERM COLUMNS LINES LS_COLORS NO_COLOR FORCE_COLOR CLICOLOR* DISPLAY WINDOWID TMUX TMUX_* STY "
    "WINDOW GPG_TTY GNOME_TERMINAL_* KONSOLE_* KITTY_* ITERM_* WT_* VSCODE_* "
    "SSH_* XDG_SESSION_* XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS INVOCATION_ID JOURNAL_STREAM SYSTEMD_EXEC_PID "
    "CI CI_* GITLAB_* GITHUB_* RUNNER_* ACTIONS_* ImageVersion BUILDKITE BUILDKITE_* CIRCLE_* TRAVIS_* "
    "JENKINS_* HUDSON_* BUILD_ID BUILD_NUMBER BUILD_TAG BUILD_URL BUILD_DISPLAY_NAME RUN_*_URL EXECUTOR_NUMBER "
    "NODE_NAME NODE_LABELS WORKSPACE WORKSPACE_TMP STAGE_NAME BRANCH_NAME CHANGE_* JOB_ID JOB_NAME JOB_BASE_NAME "
    "JOB_*URL GIT_COMMIT GIT_BRANCH GIT_PREVIOUS_* "
    "SLURM_* SLURMD_* SBATCH_* SRUN_* ENVIRONMENT PBS_* LSB_* SGE_*";

/// They describe the process or name the machine.
constexpr auto naming_folders =
    std::to_array<std::string_view>({"/proc/", "/dev/pts/", "/dev/fd/", "/var/run/nscd/", "/run/nscd/", "/run/systemd/",
                                     "/var/lib/sss/", "/dev/shm/__KMP_REGISTERED_LIB_"});
constexpr auto naming_files = std::to_array<std::string_view>(
    {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/ptmx", "/dev/stdin",
     "/dev/stdout", "/dev/stderr", "/dev/log", "/etc/hosts", "/etc/hostname", "/etc/resolv.conf", "/etc/machine-id",
     "/etc/passwd", "/etc/group", "/etc/localtime"});

/// A card cannot be changed without a boot, and a device that is plugged in again gets a new entry in sysfs. A
/// container's own node for the same device gives the same.
std::string state_of_device(const std::string& path, const struct stat& status) {
  static const auto boot = [] {
    std::string id;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
    return id;
  }();
  const auto number = fmt::format("{}:{}", major(status.st_rdev), minor(status.st_rdev));
  struct stat entry = status;
  if (!path.starts_with("/sys/") &&
      ::stat(fmt::format("/sys/dev/{}/{}", S_ISBLK(status.st_mode) ? "block" : "char", number).c_str(), &entry) != 0)
    entry.st_ino = 0;
  return fmt::format("device {} {} {} {}", number, entry.st_ino, ::access(path.c_str(), R_OK | W_OK), boot);
}

bool is_module(const fs::directory_entry& entry) {
  constexpr auto endings = std::to_array<std::string_view>({".py", ".pyc", ".so", ".pth", ".dist-info", ".egg-info"});
  std::error_code error;
  return std::ranges::contains(endings, entry.path().extension().string()) ||
         (entry.is_directory(error) && fs::exists(entry.path() / "__init__.py", error));
}

}  // namespace

IgnoredInputs::IgnoredInputs(const std::vector<std::string>& patterns) {
  auto variables = split(naming_variables, ' ');
  for (auto pattern : patterns) {
    if (pattern.starts_with('$')) {
      variables.push_back(pattern.substr(1));
      continue;
    }
    if (pattern.starts_with("~/")) pattern.replace(0, 1, environment_variable("HOME"));
    if (pattern.ends_with('/')) pattern.pop_back();
    names_.append_range(std::array{pattern, pattern + "/*"});
  }
  std::map<std::string, std::string> values;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string name{text.substr(0, text.find('='))};
    if (std::ranges::none_of(variables, [&](const std::string& pattern) { return matches_pattern(name, pattern); }))
      values[name] = relocatable(std::string(text.substr(name.size())));
  }
  KeyBuilder key{1};
  for (const auto& [name, value] : values) {
    key.add(name, value);
    environment_.variables[name] = digest(value).substr(0, 3);
  }
  environment_.digest = key.finish();
}

bool IgnoredInputs::has(const std::string& name) const {
  const auto holds = [&](std::string_view folder) {
    return name.starts_with(folder) || folder.substr(0, folder.size() - 1) == name;
  };
  // Python looks at a source before it reads its cache, and port 53 only looks a name up.
  return std::ranges::any_of(naming_folders, holds) || std::ranges::contains(naming_files, name) ||
         name.contains("/__pycache__") || (!name.starts_with('/') && name.ends_with(":53")) ||
         std::ranges::any_of(names_, [&](const std::string& pattern) { return matches_pattern(name, pattern); });
}

const std::string& working_folder() {
  static const auto folder = fs::current_path().string();
  return folder;
}

bool is_below(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) && (path.size() == folder.size() || folder == "/" || path[folder.size()] == '/');
}

std::string shown_path(const std::string& path) {
  return is_below(path, working_folder()) ? fs::path(path).lexically_relative(working_folder()).string() : path;
}

std::string relocatable(std::string text) {
  const auto& folder = working_folder();
  if (folder == "/") return text;
  for (auto at = text.find(folder); at != std::string::npos; at = text.find(folder, at + 1)) {
    const auto end = at + folder.size();
    if (end == text.size() || std::string_view("/: \",").contains(text[end])) text.replace(at, folder.size(), "{.}");
  }
  return text;
}

std::string state_of_file(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return {};
  if (S_ISDIR(status.st_mode)) return "folder";
  if (S_ISCHR(status.st_mode) || S_ISBLK(status.st_mode) || path.starts_with("/sys/"))
    return state_of_device(path, status);
  if (!S_ISREG(status.st_mode)) return "pipe";
  return file_digest(path).value_or("unreadable") + ((status.st_mode & S_IXUSR) != 0 ? "x" : "");
}

std::string state_of_link(const std::string& path) {
  std::error_code error;
  return relocatable(fs::read_symlink(path, error).string());
}

std::string state_of_folder(const std::string& path, bool only_modules) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry{path, error}, end; !error && entry != end; entry.increment(error)) {
    std::error_code unreadable;
    const auto name = entry->path().filename().string();
    const bool is_own = entry->is_directory(unreadable) && fs::exists(entry->path() / own_folder_marker, unreadable);
    if (!is_own && name != "__pycache__" && (!only_modules || is_module(*entry))) names.insert(name);
  }
  return fmt::format("{}", fmt::join(names, "/"));
}

}  // namespace opsieve
