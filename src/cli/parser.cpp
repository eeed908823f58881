// The command line's grammar and help.
#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "cli/commands.h"
#include "support/error.h"
#include "support/text.h"

namespace opsieve::cli {
namespace {

template <typename Value>
CLI::Option* add_option(CLI::App& command, const char* names, Value& value, const char* type, const char* help) {
  return command.add_option(names, value, help)->type_name(type)->allow_extra_args(false);
}

void add_config(CLI::App& command, SettingArguments& to) {
  add_option(command, "--config", to.config, "FILE", "Settings, back ends and rules, as JSON with comments");
}

void add_store(CLI::App& command, SettingArguments& to) {
  add_option(command, "--store", to.values["store"], "DIR", "Where results are cached (default .opsieve)");
}

void add_worker_settings(CLI::App& command, SettingArguments& to) {
  add_option(command, "-b,--backend", to.backends, "SPEC", "A back end, as NAME[:key=value,...]; repeatable")
      ->take_all();
  add_option(command, "--reference", to.values["reference"], "SPEC",
             "The back end to judge by (default onnxruntime:optimize=none)");
  add_config(command, to);
  add_option(command, "--timeout", to.values["timeout"], "SECONDS",
             "The limit for one case on one back end (default 60)");
  add_option(command, "--memory", to.values["memory"], "SIZE",
             "The limit for each worker, such as 4G (default: half the machine's)");
}

void add_run_settings(CLI::App& command, SettingArguments& to) {
  add_worker_settings(command, to);
  add_store(command, to);
  const auto add = [&](const char* names, const char* key, const char* type, const char* help) {
    add_option(command, names, to.values[key], type, help);
  };
  add("-j,--jobs", "jobs", "N", "Cases to run at once (default: one per core)");
  add("--seed", "seed", "N", "The seed of all generated data (default 0)");
  add("--data", "data", "random|real", "Generated data (default), or each model's own weights and activations");
  add("--rtol", "rtol", "X", "Relative tolerance for floats (default: by type, 1e-4 for f32)");
  add("--atol", "atol", "X", "Absolute tolerance for floats (default: rtol times the typical magnitude)");
  add("--min-pcc", "min_pcc", "X", "Also require this Pearson correlation");
  add("--min-snr", "min_snr", "DB", "Also require this signal-to-noise ratio");
  add_option(command, "--dim", to.dims, "NAME=SIZE", "The size of a symbolic dimension; repeatable")->take_all();
}

CLI::App* add_ops(CLI::App& app, OpsArguments& to) {
  auto* command = app.add_subcommand("ops", "Run each distinct op configuration of a zoo once per back end");
  command->add_option("ZOO", to.zoos, "An .onnx file, a folder to search, or LABEL=PATH")->type_name("")->take_all();
  add_option(*command, "-o,--out", to.out, "DIR", "The folder for results.json and the reports (default STORE/runs/N)");
  add_option(*command, "-k", to.selection, "EXPR",
             "Run only the cases whose id, op, model or back end match, as in pytest");
  add_run_settings(*command, to.settings);
  command->add_flag("--no-cache", to.no_cache, "Run everything again, and store the new results");
  command->add_flag("--list", to.list, "Print the selected cases, and run none");
  command->footer("Example: opsieve ops zoo/ -b onnxruntime -b openvino -k 'Conv and not resnet'");
  return command;
}

[[noreturn]] void reject_word(const std::string& word, const CLI::App& command) {
  const bool is_option = word.starts_with('-');
  const auto typed = is_option ? word.substr(0, word.find('=')) : word;
  std::vector<std::string> known;
  if (is_option) {
    for (const auto* option : command.get_options()) {
      for (const auto& name : option->get_lnames()) known.push_back("--" + name);
    }
  } else {
    for (const auto* other : command.get_subcommands({})) known.push_back(other->get_name());
  }
  const auto program = command.get_parent() != nullptr ? "opsieve " + command.get_name() : "opsieve";
  const auto close = nearest(typed, known);
  const auto hint = close ? fmt::format("did you mean {}?", *close) : fmt::format("see `{} --help`", program);
  if (is_option) throw UserError(fmt::format("`{}` has no option {}", program, typed), hint);
  if (known.empty()) throw UserError(fmt::format("`{}` does not take the argument '{}'", program, word), hint);
  throw UserError(fmt::format("no command named '{}' (available: {})", word, some_of(known, known.size())), hint);
}

/// "-backend" would otherwise be read as -b with the value "ackend".
void reject_single_dash(const std::vector<std::string>& words, const CLI::App& command) {
  for (const auto& word : words) {
    if (word == "--") return;
    const auto name = word.substr(0, word.find('='));
    if (name.size() > 2 && name[0] == '-' && name[1] != '-' && command.get_option_no_throw("-" + name) != nullptr) {
      reject_word(name, command);
    }
  }
}

}  // namespace

ExitCode run_command_line(const std::vector<std::string>& words) {
  CLI::App app{"Finds what an ML compiler gets wrong on real models, where, and what to fix first.", "opsieve"};
  app.set_version_flag("--version", "opsieve " OPSIEVE_VERSION);
  app.allow_extras();
  app.require_subcommand(0, 1);
  app.option_defaults()->take_last();

  OpsArguments ops_arguments{.typed = words};
  auto* ops_command = add_ops(app, ops_arguments);

  SettingArguments settings;
  std::string case_name;
  auto* show_command = app.add_subcommand("show", "Show one case in full, with its latest results");
  show_command->add_option("CASE", case_name, "A case id, or the start of one")->type_name("")->required();
  add_store(*show_command, settings);
  add_config(*show_command, settings);

  std::vector<std::string> to_check;
  auto* backends_command =
      app.add_subcommand("backends", "List the back ends, or those given, and whether each works here");
  add_option(*backends_command, "--check", to_check, "SPEC",
             "Run the conformance set, and say what is wrong with the adapter")
      ->take_all();
  add_worker_settings(*backends_command, settings);

  bool schema = false;
  auto* config_command =
      app.add_subcommand("config", "Print the settings that the config file and the options add up to");
  add_run_settings(*config_command, settings);
  config_command->add_flag("--schema", schema, "Print the config file's JSON Schema instead");

  try {
    if (!words.empty() && words[0] == "ops") reject_single_dash(words, *ops_command);
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::Success& help_or_version) {
    app.exit(help_or_version);
    return ExitCode::as_expected;
  } catch (const CLI::ParseError& error) {
    const auto used = app.get_subcommands();
    throw UserError(error.what(), fmt::format("see `opsieve {}--help`", used.empty() ? "" : used[0]->get_name() + " "));
  }
  for (const auto* command : {&app, ops_command, show_command, backends_command, config_command}) {
    for (const auto& word : command->remaining()) {
      if (word != "--") reject_word(word, *command);
    }
  }
  if (ops_command->parsed()) return ops(ops_arguments);
  if (show_command->parsed()) return show(settings, case_name);
  if (backends_command->parsed()) return backends(settings, to_check);
  if (config_command->parsed()) return config(settings, schema);
  throw UserError("no command given (available: ops, show, backends, config)",
                  "opsieve ops ZOO -b openvino, or see `opsieve --help`");
}

}  // namespace opsieve::cli
