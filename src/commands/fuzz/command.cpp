// `opsieve fuzz`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.h"
#include "base/text.h"
#include "commands/common/session.h"
#include "commands/fuzz/campaign.h"
#include "commands/fuzz/fuzz.h"
#include "commands/ops/arguments.h"
#include "results/result.h"

namespace opsieve::cli {
namespace {

constexpr double default_fuzz_budget = 60;
constexpr double least_aten_timeout = 120;

class Fuzz final : public Subcommand {
 public:
  void declare(Grammar& grammar) override {
    zoo_.declare(grammar);
    arguments_.declare(grammar);
    grammar.reword("--budget", "Search for this long, such as 10m (default 1m, unless --count is given)");
    grammar.reword("--no-cache", "Start the search again, in place of going on where the last run stopped");
    grammar.add("--count", count_, takes::whole_number(1, INT64_MAX, "10000"), "Try this many graphs on each back end");
    arguments_.declare_reproducers(grammar);
    arguments_.settings.declare(grammar,
                                {"config", "backend", "store", "jobs", "timeout", "memory", "seed", "strict", "dims"});
    grammar.reword("--reproducers", "Write a reproducer for each cause (default failure)");
    grammar.reword("--timeout",
                   "For one graph on one back end (default: a thirtieth of the budget, from 3 to 30; 120 for ATen)");
    grammar.flag("--list", list_, "Print the selected seeds and known causes, and run none");
    grammar.flag("--json", json_, "With --list: a line of JSON for each");
    arguments_.cluster.declare(grammar);
    grammar.example = "opsieve fuzz -b onnxruntime --budget 10m";
  }

  ExitCode run(const std::vector<std::string>& typed) override {
    if (json_ && !list_)
      throw UserError("--json goes with --list", "a run writes results.json in the folder that -o names");
    // The gate's budget chooses among planned results, and here the search keeps the time itself.
    auto budget = std::exchange(arguments_.budget, std::nullopt);
    if (!budget && !count_) budget = default_fuzz_budget;
    arguments_.settings.set_default("reproducers", "failure");
    arguments_.settings.set_default("timeout", std::clamp(budget.value_or(900) / 30, 3.0, 30.0));
    Session session{arguments_, typed};
    const auto& cluster = arguments_.cluster;
    fuzz::FuzzSettings settings{.ops = {.run = session.settings()},
                                .budget = budget,
                                .count = count_,
                                .store = session.config().store,
                                .is_shard = cluster.own_shard().has_value(),
                                .saves_campaigns = !cluster.task};
    // A config's reference and tolerances are for models. Here the oracle decides, by its own bounds.
    auto& run_settings = settings.ops.run;
    run_settings.reference.outranks_oracle = false;
    run_settings.tolerance = {.is_strict = run_settings.tolerance.is_strict};
    run_settings.real_data = false;
    // Inductor's first compilation builds its headers, which is no hang.
    if (std::ranges::contains(run_settings.backends, GraphFormat::aten, &Backend::format) &&
        !arguments_.settings.is_typed("timeout"))
      run_settings.limits.seconds = std::max(run_settings.limits.seconds, least_aten_timeout);
    if (!zoo_.sources.empty()) settings.ops = ops_settings(run_settings, zoo_, session.config());
    const auto command = fuzz::fuzz_command(settings);
    if (list_) return print_seeds(session.list(*command, run_settings));
    session.store();
    if (arguments_.out) session.folder();
    auto run = session.produce(*command, run_settings);
    if (cluster.uses_slurm()) fuzz::save_campaigns(settings.store, run);
    return session.conclude(run);
  }

 private:
  ExitCode print_seeds(const Run& run) const {
    std::set<std::string> lines;
    for (const auto& result : run.results.each())
      lines.insert(fmt::format("{}  {}\n", result.case_id, printable(result.op)));
    print_listing(run, fmt::to_string(fmt::join(lines, "")), json_);
    return std::ranges::all_of(run.models, &ModelInfo::is_as_expected) ? ExitCode::as_expected : ExitCode::unexpected;
  }

  ZooArguments zoo_;
  RunArguments arguments_;
  std::optional<std::size_t> count_;
  bool list_ = false;
  bool json_ = false;
};

const Registration fuzz_registration{25, "fuzz", "Find bugs one step away from the patterns that compilers expect",
                                     create<Fuzz>};

}  // namespace
}  // namespace opsieve::cli
