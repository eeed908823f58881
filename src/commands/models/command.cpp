// `opsieve models`.
#include <fmt/format.h>

#include "base/error.h"
#include "base/text.h"
#include "commands/common/session.h"
#include "commands/common/zoo_arguments.h"
#include "commands/models/models.h"
#include "commands/models/timings.h"
#include "commands/reduce/within_run.h"
#include "results/result.h"
#include "results/run.h"

namespace opsieve::cli {
namespace {

ExitCode print_tests(const Run& run, bool as_json) {
  std::string lines;
  for (const auto& result : run.results.each()) {
    const bool is_known = result.known && result.known->outcome != Known::Outcome::pass;
    const auto note = result.verdict.status == Status::skipped
                          ? "  # skipped: " + result.verdict.message
                          : (is_known ? "  # expected: " + result.known->expected : "");
    const auto step = result.variant.text("step");
    lines += printable(fmt::format("{}  {}{}  {}{}", result.uses[0].model, result.variant.text("shapes"),
                                   step.empty() ? "" : " " + step, result.backend, note)) +
             "\n";
  }
  print_listing(run, lines, as_json);
  return std::ranges::all_of(run.models, &ModelInfo::is_as_expected) ? ExitCode::as_expected : ExitCode::unexpected;
}

class Models final : public Subcommand {
 public:
  void declare(Grammar& grammar) override {
    zoo_.declare(grammar);
    arguments_.declare(grammar);
    arguments_.declare_reproducers(grammar);
    arguments_.settings.declare_all(grammar);
    grammar.add("--shapes", shapes_, takes::choice({"static", "dynamic"}, "static"),
                "Only this variant (default: both)");
    grammar.flag("--tf32", tf32_, "Tolerances for TF32 arithmetic: rtol 0.01 and atol 0.1");
    grammar.flag("--benchmark", benchmark_, "Time each back end beside the reference and eager PyTorch");
    grammar.add("--engines", engines_,
                takes::list_of(takes::choice({"backends", "reference", "pytorch"}, "backends,pytorch", "LIST")),
                "Time only some of backends,reference,pytorch");
    grammar.flag("--profile", profile_, "Rank each model's kernels by their share of its time");
    grammar.flag("--reduce", reduce_, "Shrink each failing model to its culprit, and write that reproducer");
    grammar.flag("--list", list_, "Print the selected tests, and download and run nothing");
    grammar.flag("--json", json_, "With --list: a line of JSON for each test");
    arguments_.cluster.declare(grammar);
    grammar.example = "opsieve models all_models.csv -b iree:device=all -k 'MiniLM and static' --benchmark";
  }

  ExitCode run(const std::vector<std::string>& typed) override {
    arguments_.settings.set_default("timeout", whole_model_timeout);
    Session session{arguments_, typed};
    zoo_.aim_at(session.settings().backends);
    auto exports = zoo_.frontend_settings(session.config());
    exports.steps = list_ ? FrontendSettings::Steps::if_known : FrontendSettings::Steps::all;
    Frontend frontend{exports, session.listener()};
    auto settings = settings_for(session, frontend);
    const auto command = models_command(settings, session.expectations(), frontend);
    if (list_) return print_tests(session.list(*command, settings.run), json_);
    for (const auto& file : Plugin<TimingFile>::all()) {
      if (arguments_.out) session.folder().check_free(file.name);
    }
    if (reduce_)
      settings.on_failure = reducer_within_run(settings.run, settings.definitions, session.store(), session.folder());
    auto run = session.produce(*command, settings.run);
    return session.conclude(run);
  }

 private:
  std::set<std::string> engines() const {
    if (engines_ || !benchmark_) return engines_.value_or(std::set<std::string>{});
    return {"backends", "reference", "pytorch"};
  }

  ModelsSettings settings_for(const Session& session, Frontend& frontend) {
    if (json_ && !list_)
      throw UserError("--json goes with --list", "a run writes results.json in the folder that -o names");
    const auto& config = session.config();
    ModelsSettings settings{.run = session.settings(),
                            .zoo = zoo_.list(frontend),
                            .per_model = config.json.value("models", Json::object()),
                            .definitions = config.definitions,
                            .with_static = shapes_ != "dynamic",
                            .with_dynamic = shapes_ != "static",
                            .timed = engines(),
                            .profile = profile_};
    if (tf32_) std::tie(settings.rtol, settings.atol) = std::pair(0.01, 0.1);
    if (arguments_.settings.is_typed("rtol")) settings.rtol = config.rtol;
    if (arguments_.settings.is_typed("atol")) settings.atol = config.atol;
    for (const auto& [pattern, own] : settings.per_model.items()) {
      if (std::ranges::none_of(settings.zoo,
                               [&](const ZooEntry& entry) { return matches_pattern(entry.name, pattern); }))
        session.listener()(
            Notice::warning("the config has settings for '" + pattern + "', and no model here has that name"));
    }
    return settings;
  }

  ZooArguments zoo_;
  RunArguments arguments_;
  std::optional<std::string> shapes_;
  std::optional<std::set<std::string>> engines_;
  bool tf32_ = false;
  bool benchmark_ = false;
  bool profile_ = false;
  bool reduce_ = false;
  bool list_ = false;
  bool json_ = false;
};

const Registration models_registration{
    20, "models", "Run whole models on every back end, with static and dynamic shapes", create<Models>};

}  // namespace
}  // namespace opsieve::cli
