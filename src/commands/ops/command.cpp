// `opsieve ops`.
#include <fmt/format.h>

#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "commands/common/session.h"
#include "commands/ops/arguments.h"
#include "commands/ops/ops.h"
#include "commands/train/arguments.h"
#include "results/result.h"

namespace opsieve::cli {
namespace {

ExitCode print_cases(const Run& run, bool as_json) {
  std::string lines;
  std::map<std::string, std::string> signatures;
  for (const auto& result : run.results.each()) signatures[result.case_id] = printable(result.info.signature());
  for (const auto& [id, signature] : signatures) lines += fmt::format("{}  {}\n", id, signature);
  print_listing(run, lines, as_json);
  return std::ranges::all_of(run.models, &ModelInfo::is_as_expected) ? ExitCode::as_expected : ExitCode::unexpected;
}

class Ops final : public Subcommand {
 public:
  void declare(Grammar& grammar) override {
    zoo_.declare(grammar);
    arguments_.declare(grammar);
    arguments_.declare_reproducers(grammar);
    arguments_.settings.declare_all(grammar);
    grammar.add("--depth", depth_, takes::whole_number(1, 16, "6"),
                "Also run connected groups of up to N nodes, for bugs in fusions (default 1)");
    grammar.flag("--train", train_, "Cut a training step: forward, backward and the optimizer's update");
    training_.declare(grammar);
    grammar.flag("--benchmark", benchmark_, "Time each configuration, and rank them by time x uses");
    grammar.flag("--list", list_, "Print the selected cases, and run none");
    grammar.flag("--json", json_, "With --list: a line of JSON for each planned result");
    arguments_.cluster.declare(grammar);
    grammar.example = "opsieve ops zoo/ -b onnxruntime -b openvino -k 'Conv and not resnet'";
  }

  ExitCode run(const std::vector<std::string>& typed) override {
    Session session{arguments_, typed};
    if (json_ && !list_)
      throw UserError("--json goes with --list", "a run writes results.json in the folder that -o names");
    training_.require(train_);
    if (train_) zoo_.train(training_.settings(1));
    auto settings = ops_settings(session.settings(), zoo_, session.config());
    settings.depth = depth_;
    settings.benchmark = benchmark_;
    settings.runs_symbolic_shapes = true;
    const auto command = ops_command(settings);
    if (list_) return print_cases(session.list(*command, settings.run), json_);
    // Planning a large zoo takes a while, so what is in the way of its results is found first.
    settings.store = &session.store();
    if (arguments_.out)
      session.folder().check_pages(std::vector(std::from_range, settings.zoo | std::views::transform(&ZooEntry::name)));
    auto run = session.produce(*command, settings.run);
    return session.conclude(run);
  }

 private:
  ZooArguments zoo_;
  RunArguments arguments_;
  TrainingArguments training_;
  bool train_ = false;
  std::size_t depth_ = 1;
  bool benchmark_ = false;
  bool list_ = false;
  bool json_ = false;
};

const Registration ops_registration{10, "ops", "Run each distinct op configuration of a zoo once per back end",
                                    create<Ops>};

}  // namespace
}  // namespace opsieve::cli
