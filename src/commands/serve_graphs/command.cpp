// The process behind `torch.compile(backend="opsieve")`. Requests are lines of JSON on stdin.
#include <fstream>
#include <iostream>

#include "base/error.h"
#include "commands/common/session.h"
#include "commands/train/graph_checker.h"

namespace opsieve::cli {
namespace {

Json next_request() {
  std::string line;
  auto request = std::getline(std::cin, line) ? Json::parse(line, nullptr, false) : Json();
  return request.is_object() ? request : Json{{"finish", true}};
}

class ServeGraphs final : public Subcommand {
 public:
  void declare(Grammar& grammar) override {
    arguments_.declare(grammar);
    arguments_.settings.declare(grammar,
                                {"backend", "reference", "config", "timeout", "memory", "store", "rtol", "atol"});
    grammar.add("--save", zoo_, takes::text("ZOO"), "Add each graph to this zoo");
    grammar.add("--replies", descriptor_, takes::whole_number(0, INT32_MAX, "3"),
                "The descriptor to answer on (default 1)");
  }

  void on_mistake(const UserError& mistake) override {
    reply({{"fatal", mistake.full_text()}});
    Subcommand::on_mistake(mistake);
  }

  ExitCode run(const std::vector<std::string>& typed) override {
    try {
      return serve(typed);
    } catch (const UserError& error) {
      reply({{"fatal", error.full_text()}});
      throw;
    }
  }

 private:
  void reply(const Json& json) {
    if (!replies_.is_open()) replies_.open("/dev/fd/" + std::to_string(descriptor_));
    replies_ << json_text(json) << '\n' << std::flush;
  }

  ExitCode serve(const std::vector<std::string>& typed) {
    arguments_.settings.set_default("reproducers", "failure");
    arguments_.settings.set_default("timeout", whole_model_timeout);
    Session session{arguments_, typed};
    auto settings = session.settings();
    settings.jobs = 1;
    settings.retries = 0;
    session.folder();
    const GraphChannel channel{.next_request = next_request, .reply = [this](const Json& json) { reply(json); }};
    auto run = session.produce(*graphs_command(settings, channel, zoo_.value_or("")), settings);
    // Python reads the file once this process has ended.
    reply({{"results", fs::absolute(session.folder().path() / "results.json").string()}});
    return session.conclude(run);
  }

  RunArguments arguments_;
  std::optional<std::string> zoo_;
  int descriptor_ = 1;
  std::ofstream replies_;
};

const Registration serve_graphs_command{1030, "serve-graphs", "", create<ServeGraphs>};

}  // namespace
}  // namespace opsieve::cli
