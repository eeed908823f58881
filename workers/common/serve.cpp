#include "common/serve.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <iostream>

#include "base/error.h"
#include "base/host.h"
#include "base/interrupt.h"
#include "os/child_process.h"
#include "os/process_tree.h"
#include "os/shared_memory.h"
#include "workers/wire.h"

namespace opsieve::worker {
namespace {

class Channel {
 public:
  void send(const Json& message) const {
    const auto line = json_text(message) + "\n";
    for (std::string_view rest = line; !rest.empty();) {
      const auto count = ::write(descriptor_.get(), rest.data(), rest.size());
      if (count < 0 && errno != EINTR) throw Interrupted{};
      rest.remove_prefix(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
    }
  }

  /// Nothing once opsieve has closed the channel.
  std::optional<Json> receive() {
    while (!buffer_.contains('\n')) {
      std::array<char, 4096> chunk{};
      const auto count = ::read(descriptor_.get(), chunk.data(), chunk.size());
      if (count < 0 && errno == EINTR) continue;
      if (count <= 0) return std::nullopt;
      buffer_.append(chunk.data(), static_cast<std::size_t>(count));
    }
    const auto end = buffer_.find('\n');
    auto message = Json::parse(buffer_.substr(0, end));
    buffer_.erase(0, end + 1);
    return message;
  }

 private:
  Descriptor descriptor_{wire::channel_descriptor};
  std::string buffer_;
};

class Server final : public Reply {
 public:
  Server(Channel& channel, Compiler& compiler) : channel_(channel), compiler_(compiler) {}

  void serve() {
    const auto description = compiler_.describe();
    auto files = loaded_libraries();
    for (auto& file : files) file = std::filesystem::absolute(file);
    for (const auto& file : description.files) files.push_back(file);
    Json hello{{"protocol", wire::protocol_version},
               {"version", description.version},
               {"device", description.device},
               {"compile_only", description.compile_only},
               {"files", files}};
    if (!description.stages.empty()) hello["stages"] = description.stages;
    if (!description.passes.empty()) hello["passes"] = description.passes;
    channel_.send(hello);
    while (const auto message = channel_.receive()) answer(*message);
  }

  void enter(std::string_view stage, const StageDetails& details) override {
    Json message{{"stage", stage}};
    if (!details.command.empty()) message["command"] = details.command;
    if (details.wait_for_turn) message["wait"] = true;
    const auto start = Clock::now();
    channel_.send(message);
    if (details.wait_for_turn && !channel_.receive()) throw Interrupted{};
    own_seconds_ += seconds_since(start);
  }

  void give(std::span<const Value> outputs) override {
    const auto start = Clock::now();
    wire::Layout layout;
    auto& described = answer_["outputs"] = Json::array();
    for (const auto& value : outputs) described.push_back(wire::place_value(Feed(value), layout));
    const auto memory = reply_memory_.write_view(layout.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) wire::write_value(Feed(outputs[i]), described[i], memory);
    bytes_moved_ += layout.size();
    own_seconds_ += seconds_since(start);
  }

  void execute(const std::function<void()>& inference) override {
    constexpr std::size_t most_runs = 1000;
    inference();
    std::vector<double> times;
    for (double total = 0; times.size() < least_runs_ || (total < least_seconds_ && times.size() < most_runs);) {
      const auto start = Clock::now();
      inference();
      total += times.emplace_back(seconds_since(start));
    }
    if (!times.empty()) answer_["times"] = times;
  }

  void keep(Program program) override { offered_ = std::move(program); }

  void profile(std::span<const Kernel> kernels) override {
    auto& list = answer_["kernels"] = Json::array();
    for (const auto& kernel : kernels)
      list.push_back({{"name", kernel.name}, {"op", kernel.op}, {"seconds", kernel.seconds}});
  }

 private:
  struct Kept {
    std::vector<NamedValue> constants;
    Program program;
  };

  std::vector<NamedValue> read_values(const Json& list, std::span<const std::byte> memory) {
    std::vector<NamedValue> values;
    for (const auto& item : list) {
      values.push_back({.name = item.at("name"), .value = wire::read_value(item, memory)});
      bytes_moved_ += values.back().value.type().byte_size();
    }
    return values;
  }

  void carry_out(const Json& message) {
    const auto memory = request_memory_.read_view();
    Request request{.model = wire::read_bytes(message.at("model"), memory),
                    .inputs = read_values(message.at("inputs"), memory),
                    .constants = read_values(message.at("constants"), memory),
                    .keep = message.contains("keep"),
                    .constants_stay = message.value("constants_stay", false),
                    .profile = message.value("profile", false),
                    .intermediates = message.value("intermediates", ""),
                    .without = message.value("without", std::vector<std::string>()),
                    .terms = message.value("terms", ""),
                    .file = message.value("file", "")};
    if (message.contains("again")) {
      kept_.at(message["again"]).program(request.inputs, *this);
      return;
    }
    // The next request overwrites the memory that they lie in, unless opsieve has promised otherwise.
    for (auto& constant : request.constants) {
      if (request.keep && !request.constants_stay) constant.value = constant.value.owned();
    }
    compiler_.run(request, *this);
    auto program = std::exchange(offered_, nullptr);
    if (!request.keep || !program) return;
    kept_.erase(message["keep"]);
    kept_[message["keep"]] = {.constants = std::move(request.constants), .program = std::move(program)};
    answer_["kept"] = message["keep"];
  }

  void answer(const Json& message) {
    bytes_moved_ = 0;
    own_seconds_ = 0;
    answer_ = Json::object();
    if (message.value("drop", false)) kept_.clear();
    least_runs_ = message.contains("repeat") ? message["repeat"].value("runs", 0U) : 0;
    least_seconds_ = message.contains("repeat") ? message["repeat"].value("seconds", 0.0) : 0;
    const auto start = Clock::now();
    try {
      carry_out(message);
      if (!answer_.contains("outputs")) throw std::runtime_error("the worker gave no outputs");
    } catch (const Failure& error) {
      answer_ = {{"failure", name_of(error.status())}, {"message", error.what()}, {"ending", error.ending()}};
    } catch (const std::bad_alloc&) {
      answer_ = {{"failure", "oom"}, {"message", "an allocation failed"}};
    } catch (const std::exception& error) {
      answer_ = {{"failure", "error"}, {"message", error.what()}};
    }
    answer_["seconds"] = seconds_since(start) - own_seconds_;
    std::cout.flush();
    std::ignore = std::fflush(stdout);
    channel_.send(answer_);
    // Cases come largest first, so memory far beyond this one's needs will not be needed again.
    release_freed_memory_over((std::uint64_t{512} << 20) + (8 * bytes_moved_));
  }

  Channel& channel_;
  Compiler& compiler_;
  SharedMemory request_memory_{Descriptor(wire::request_memory_descriptor)};
  SharedMemory reply_memory_{Descriptor(wire::reply_memory_descriptor)};
  std::map<std::string, Kept> kept_;
  Program offered_;
  std::size_t least_runs_ = 0;
  double least_seconds_ = 0;
  Json answer_;
  std::uint64_t bytes_moved_ = 0;
  double own_seconds_ = 0;  // of a case, spent here and not in the compiler
};

std::unique_ptr<Compiler> create_or_report(const Factory& create, const Options& options, const Channel& channel) {
  try {
    return create(options);
  } catch (const UserError& error) {
    channel.send({{"unavailable", error.what()}, {"hint", error.hint()}});
  } catch (const std::exception& error) {
    channel.send({{"unavailable", error.what()}});
  }
  return nullptr;
}

}  // namespace

int serve(int argc, char** argv, const Factory& create) {
  for (const int descriptor :
       {wire::channel_descriptor, wire::request_memory_descriptor, wire::reply_memory_descriptor}) {
    if (::fcntl(descriptor, F_SETFD, FD_CLOEXEC) == 0) continue;
    std::cerr << "This program is a worker that opsieve starts; see docs/workers.md.\n";
    return 2;
  }
  keep_freed_memory();
  Options options;
  for (const std::string_view argument : std::span(argv, static_cast<std::size_t>(argc)).subspan(1)) {
    const auto equals = argument.find('=');
    options.emplace(argument.substr(0, equals), argument.substr(equals + 1));
  }
  try {
    Channel channel;
    const auto compiler = create_or_report(create, options, channel);
    if (compiler) Server(channel, *compiler).serve();
    return compiler ? 0 : 1;
  } catch (const Interrupted&) {
    return 1;  // opsieve has gone, and the compiler has been destroyed on the way here
  }
}

}  // namespace opsieve::worker
