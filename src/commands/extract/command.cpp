// `opsieve extract`.
#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "commands/common/session.h"
#include "commands/ops/arguments.h"
#include "commands/ops/extract.h"
#include "onnx/plan/describe.h"
#include "report/summary.h"

namespace opsieve::cli {
namespace {

class Extract final : public Subcommand {
 public:
  void declare(Grammar& grammar) override {
    zoo_.declare(grammar);
    zoo_.declare_format(grammar);
    grammar.output(arguments_.out, "SUITE", "The suite's folder");
    grammar.flag("--check", check_, "Write nothing, and exit 1 if the suite is not what would be written");
    arguments_.settings.declare(grammar, {"reference", "config", "timeout", "memory", "store", "jobs", "dims"});
    grammar.example = "opsieve extract zoo/ -o suite/";
  }

  ExitCode run(const std::vector<std::string>& typed) override {
    if (!arguments_.out) throw UserError("no folder given for the suite", "opsieve extract ZOO -o SUITE");
    const Session session{arguments_, typed};
    const auto file = fs::path(*arguments_.out) / suite_file;
    std::error_code error;
    const bool exists = fs::exists(file, error);
    // One that cannot be read is never replaced.
    const auto recorded = exists ? read_suite(file) : std::vector<PlannedModel>{};
    auto run_settings = session.settings();
    run_settings.real_data = false;
    const auto plan =
        plan_suite(ops_settings(std::move(run_settings), zoo_, session.config(), file), session.listener());
    const Run described{.models = describe_models(plan)};
    Console console{stdout};
    print_model_problems(described, console);
    if (plan.cases.empty()) reject_empty(described, "extracted");

    const auto changes = differences(recorded, plan.models);
    for (const auto& change : exists ? changes : std::vector<std::string>{})
      console.paragraph(check_ ? "Stale" : "Changed", change, Tone::warning);
    const bool all_loaded = std::ranges::all_of(plan.models, &std::string::empty, &PlannedModel::error);
    if (check_ && !changes.empty()) {
      console.paragraph(
          "FAILED",
          file.string() + (exists ? " is stale" : " does not exist") + "; the same command without --check writes it",
          Tone::bad);
      return ExitCode::unexpected;
    }
    const auto text = suite_text(plan);
    if (!changes.empty()) replace_users_file(file, text);
    console.paragraph(changes.empty() ? "Up to date" : "Wrote",
                      fmt::format("{}: {}, {}, {}", file.string(), counted(plan.models.size(), "model"),
                                  counted(plan.cases.size(), "case"), size_text(text.size())),
                      Tone::good);
    return all_loaded || check_ ? ExitCode::as_expected : ExitCode::unexpected;
  }

 private:
  ZooArguments zoo_;
  RunArguments arguments_;
  bool check_ = false;
};

const Registration extract_command{70, "extract", "Write a zoo's cases as a suite, which needs no models",
                                   create<Extract>};

}  // namespace
}  // namespace opsieve::cli
