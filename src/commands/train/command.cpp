// `opsieve train`.
#include <fmt/format.h>

#include "base/error.h"
#include "commands/common/session.h"
#include "commands/common/zoo_arguments.h"
#include "commands/train/arguments.h"
#include "commands/train/train.h"

namespace opsieve::cli {
namespace {

constexpr std::size_t default_steps = 3;

class Train final : public Subcommand {
 public:
  void declare(Grammar& grammar) override {
    grammar.add("SOURCE", zoo_.sources, takes::text(),
                "FILE.py:FUNCTION, hf:NAME, torchvision:NAME, timm:NAME or a model list");
    arguments_.settings.declare(grammar, {"backend", "reference", "config", "timeout", "memory", "store", "jobs",
                                          "seed", "rtol", "atol", "min_pcc", "min_snr"});
    training_.declare_steps(grammar, default_steps);
    training_.declare(grammar);
    grammar.flag("--dynamic", dynamic_, "Also compile with a symbolic batch size, which then changes with each step");
    arguments_.declare(grammar);
    arguments_.declare_reproducers(grammar);
    zoo_.declare_options(grammar);
    arguments_.cluster.declare(grammar);
    grammar.example = "opsieve train examples/train/models.py:cnn -b openvino --steps 3";
  }

  ExitCode run(const std::vector<std::string>& typed) override {
    if (zoo_.sources.empty()) throw UserError("no source given", "opsieve train FILE.py:FUNCTION, or hf:NAME");
    arguments_.settings.set_default("reproducers", "failure");
    arguments_.settings.set_default("timeout", whole_model_timeout);
    Session session{arguments_, typed};
    zoo_.aim_at(session.settings().backends);
    auto exports = zoo_.frontend_settings(session.config());
    const auto& training = exports.options.training = training_.settings(default_steps);
    Frontend frontend{exports, session.listener()};
    const TrainSettings settings{.run = session.settings(),
                                 .sources = zoo_.list(frontend),
                                 .steps = training["steps"],
                                 .dynamic = dynamic_,
                                 .definitions = session.config().definitions};
    for (const auto& entry : settings.sources) {
      if (entry.source ? !entry.source->fixed_format() : entry.row || !entry.error.empty()) continue;
      throw UserError(fmt::format("{} is {}, and training needs the PyTorch model",
                                  entry.source ? entry.source->name : entry.path.string(),
                                  entry.source ? "an exported graph" : "ONNX"),
                      "give FILE.py:FUNCTION or hf:NAME; `opsieve ops` takes the step that `import --train` writes");
    }
    frontend.require_pytorch(zoo_.formats().contains(GraphFormat::onnx));
    session.folder();
    auto run = session.produce(*train_command(settings, session.expectations(), frontend), settings.run);
    return session.conclude(run);
  }

 private:
  ZooArguments zoo_;
  RunArguments arguments_;
  TrainingArguments training_;
  bool dynamic_ = false;
};

const Registration train_registration{
    30, "train", "Check PyTorch training steps: the loss, every gradient and every update", create<Train>};

}  // namespace
}  // namespace opsieve::cli
