// `opsieve ops`.
#include <fmt/chrono.h>

#include <ranges>

#include "cli/commands.h"
#include "cli/settings.h"
#include "report/progress.h"
#include "report/run_folder.h"
#include "report/summary.h"
#include "support/error.h"
#include "support/host.h"
#include "support/text.h"

namespace opsieve::cli {
namespace {

[[noreturn]] void reject_empty(const Run& run, std::string_view verb) {
  const bool none_loaded = !std::ranges::contains(run.models, "", &ModelInfo::error);
  throw UserError(none_loaded ? "no model could be loaded" : fmt::format("nothing could be {}", verb),
                  "the reasons and next steps are above");
}

OpsSettings settings_for(const OpsArguments& arguments, const Json& config) {
  if (arguments.zoos.empty()) throw UserError("no zoo given", "opsieve ops FOLDER, or one or more .onnx files");
  if (arguments.out && arguments.out->empty()) throw UserError("-o is empty", "give it a folder");
  auto settings = settings_from(config);
  settings.selection = Selection(arguments.selection);
  settings.reuse_results = !arguments.no_cache;
  for (const auto& text : arguments.settings.dims)
    settings.required_dims.emplace_back(trim(text.substr(0, text.rfind('='))));
  settings.zoo = find_models(arguments.zoos);
  return settings;
}

ExitCode list(const OpsSettings& settings) {
  Console errors{stderr};
  Progress progress{errors};
  const auto run = list_ops(settings, [&](const Event& event) { progress.show(event); });
  std::string lines;
  for (const auto& [id, info] : run.cases) lines += fmt::format("{}  {}\n", id, printable(info.signature()));
  std::ignore = std::fputs(lines.c_str(), stdout);
  print_model_problems(run, errors);
  if (run.cases.empty()) reject_empty(run, "listed");
  return std::ranges::all_of(run.models, &std::string::empty, &ModelInfo::error) ? ExitCode::as_expected
                                                                                 : ExitCode::unexpected;
}

Run run_with_progress(const OpsSettings& settings, Store& store) {
  Console errors{stderr};
  Progress progress{errors};
  return run_ops(settings, store, [&](const Event& event) { progress.show(event); });
}

}  // namespace

ExitCode ops(const OpsArguments& arguments) {
  const auto start = Clock::now();
  const auto started = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  const auto config = resolved_config(arguments.settings);
  const auto store_folder = config["store"].get<std::string>();
  const auto settings = settings_for(arguments, config);
  if (arguments.list) return list(settings);
  if (arguments.out) {
    check_run_folder(*arguments.out,
                     std::vector(std::from_range, settings.zoo | std::views::transform(&ZooEntry::name)));
  }

  Store store{store_folder, Store::Mode::create};
  auto run = run_with_progress(settings, store);
  run.arguments = arguments.typed;
  run.opsieve_version = OPSIEVE_VERSION;
  run.started = fmt::format("{:%FT%TZ}", started);
  run.host = host_name();
  run.cpu = cpu_name();
  run.timing.seconds = seconds_since(start);
  const auto report = write_run_folder(arguments.out ? fs::path(*arguments.out) : store.new_run_folder(), run);
  store.record(run);

  Console output{stdout};
  print_summary(run, report, store_folder == default_store ? "" : " --store " + shell_word(store_folder), output);
  if (run.conclusion() == Conclusion::nothing_judged) reject_empty(run, "judged");
  return run.conclusion() == Conclusion::as_expected ? ExitCode::as_expected : ExitCode::unexpected;
}

}  // namespace opsieve::cli
