// Each command's parsed arguments and entry point. The parser itself stays in parser.cpp, since it is slow to compile.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace opsieve::cli {

enum class ExitCode : std::uint8_t {
  as_expected = 0,
  unexpected = 1,
  bad_usage = 2,
  own_failure = 3,
  interrupted = 130,
};

inline constexpr const char* default_store = ".opsieve";

/// The options that the config file can set too. Values stay text here, so that one place words all the complaints.
struct SettingArguments {
  std::optional<std::string> config;
  std::vector<std::string> backends;
  std::vector<std::string> dims;
  std::map<std::string, std::optional<std::string>> values;  // by config key
};

struct OpsArguments {
  SettingArguments settings;
  std::vector<std::string> zoos;
  std::optional<std::string> out;
  std::string selection;
  bool no_cache = false;
  bool list = false;
  std::vector<std::string> typed;  // the whole command line
};

ExitCode ops(const OpsArguments& arguments);
ExitCode show(const SettingArguments& arguments, const std::string& name);
ExitCode backends(const SettingArguments& arguments, const std::vector<std::string>& to_check);
ExitCode config(const SettingArguments& arguments, bool schema);

/// Parses the words after the program's name and runs the command. Throws UserError for bad usage.
ExitCode run_command_line(const std::vector<std::string>& words);

}  // namespace opsieve::cli
