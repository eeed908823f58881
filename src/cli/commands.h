// Each command's parsed arguments and entry point. The parser itself stays in parser.cpp, since it is slow to compile.
#pragma once

#include <cstdint>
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

/// Values stay text here, so that one place words all the complaints about them.
struct OpsArguments {
  std::vector<std::string> zoos;
  std::vector<std::string> backends;
  std::optional<std::string> reference;
  std::optional<std::string> out;
  std::string store = default_store;
  std::string selection;
  std::optional<std::string> jobs;
  std::string timeout = "60";
  std::optional<std::string> memory;
  std::string seed = "0";
  std::string data = "random";
  std::optional<std::string> rtol;
  std::optional<std::string> atol;
  std::optional<std::string> min_pcc;
  std::optional<std::string> min_snr;
  std::vector<std::string> dims;
  bool no_cache = false;
  bool list = false;
  std::vector<std::string> typed;  // the whole command line
};

struct ShowArguments {
  std::string name;
  std::string store = default_store;
};

struct BackendsArguments {
  std::vector<std::string> specs;
};

ExitCode ops(const OpsArguments& arguments);
ExitCode show(const ShowArguments& arguments);
ExitCode backends(const BackendsArguments& arguments);

/// Parses the words after the program's name and runs the command. Throws UserError for bad usage.
ExitCode run_command_line(const std::vector<std::string>& words);

}  // namespace opsieve::cli
