#include "backend/worker.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "backend/wire.h"
#include "support/error.h"
#include "support/hash.h"
#include "support/host.h"
#include "support/text.h"

namespace opsieve {
namespace {

constexpr double least_start_seconds = 120;
constexpr std::size_t longest_message = 2000;

std::string digest_of(const std::string& path) { return file_digest(path).value_or("unreadable"); }

std::string last_line(std::string_view log) {
  log = trim(log);
  return shortened(log.substr(log.rfind('\n') + 1), 300);
}

std::string fingerprint_of(const Backend& backend, const Identity& identity) {
  KeyBuilder key{1};
  key.add("name", backend.kind->name).add("version", identity.version).add("device", identity.device);
  key.add("cpu", cpu_name()).add("features", cpu_features());
  for (const auto& [name, value] : backend.settings) key.add("key", name).add("value", value);
  // By content alone, so that a store still serves after the checkout has moved.
  auto digests = std::vector(std::from_range, identity.files | std::views::values);
  std::ranges::sort(digests);
  for (const auto& file : digests) key.add("file", file);
  return key.finish();
}

}  // namespace

bool are_unchanged(const FileDigests& files) {
  return std::ranges::all_of(files, [](const auto& file) { return digest_of(file.first) == file.second; });
}

void Worker::start() {
  if (process_) return;
  // New memory each time, so that nothing a dead process left there can pass for an answer.
  reply_memory_ = std::make_unique<SharedMemory>();
  greeting_.reset();
  late_files_.clear();
  jobs_run_ = 0;
  try {
    process_ = std::make_unique<ChildProcess>(backend_.command,
                                              std::vector{request_memory_.descriptor(), reply_memory_->descriptor()});
  } catch (const UserError& error) {
    throw UserError(fmt::format("the back end {} is unavailable: {}", backend_.spec.label, error.what()),
                    "check the path, or run `make build` to install the built-in workers");
  }
}

void Worker::await_greeting() {
  start();
  if (greeting_) return;
  const auto unavailable = [this](const std::string& reason, const std::string& hint) {
    stop();
    return UserError(fmt::format("the back end {} is unavailable: {}", backend_.spec.label, reason), hint);
  };
  const Limits limits{.seconds = std::max(limits_.seconds, least_start_seconds), .memory = limits_.memory};
  const auto line = process_->receive(limits, Clock::now());
  const auto log = last_line(process_->take_log());
  if (line ? process_->take_peak_memory() > limits.memory : line.error().kind == Ending::Kind::over_memory) {
    throw unavailable(fmt::format("its worker needs more than {} just to start", size_text(limits.memory)),
                      "raise --memory");
  }
  if (!line) {
    const auto how = line.error().kind == Ending::Kind::died ? "ended with " + line.error().how : "hung";
    throw unavailable(fmt::format("its worker {} while starting{}{}", how, log.empty() ? "" : ": ", log),
                      "check that it loads outside opsieve");
  }
  try {
    const auto hello = Json::parse(*line);
    if (hello.contains("unavailable")) {
      throw unavailable(hello["unavailable"], hello.value("hint", "`opsieve backends` lists what is installed"));
    }
    if (hello.at("protocol") != wire::protocol_version) {
      throw unavailable("its worker speaks protocol " + json_text(hello["protocol"]), "update opsieve");
    }
    Identity identity{.version = hello.at("version"), .device = hello.value("device", "")};
    for (const auto& path : hello.at("files")) identity.files[path];
    greeting_ = std::move(identity);
  } catch (const Json::exception& error) {
    throw unavailable(fmt::format("its worker broke the protocol: {}", error.what()), "see docs/workers.md");
  }
  if (!are_unchanged(required_files_)) throw unavailable("its files changed during the run", "run again");
}

Identity Worker::identify() {
  await_greeting();
  auto identity = greeting_.value_or(Identity{});
  for (auto& [path, content] : identity.files) content = digest_of(path);
  identity.fingerprint = fingerprint_of(backend_, identity);
  return identity;
}

Outcome Worker::run(const Job& job) {
  Outcome outcome{.stage = backend_.kind->first_stage};
  try {
    await_greeting();
  } catch (const UserError& error) {
    return {.status = Status::error, .stage = outcome.stage, .message = error.full_text(), .repeatable = false};
  }
  ++jobs_run_;
  process_->send(job.request);
  const auto start = Clock::now();
  bool alive = true;
  for (bool done = false; alive && !done;) {
    const auto line = process_->receive(limits_, start);
    alive = line.has_value();
    try {
      if (line) done = take_line(*line, outcome);
    } catch (const std::exception& error) {
      outcome.status = Status::error;
      outcome.message = fmt::format("the worker broke the protocol: {}", shortened(error.what(), 300));
      alive = false;
    }
    if (!line) take_ending(line.error(), outcome);
  }
  outcome.seconds = seconds_since(start);
  outcome.peak_memory = process_->take_peak_memory();
  if (alive && outcome.peak_memory > limits_.memory) {
    take_ending({.kind = Ending::Kind::over_memory}, outcome);
    alive = false;
  }
  outcome.log = process_->take_log();
  outcome.late_files = late_files_;
  if (!alive) stop();
  return outcome;
}

bool Worker::take_line(const std::string& line, Outcome& outcome) {
  const auto message = Json::parse(line);
  for (const auto& path : message.value("files", Json::array())) late_files_[path] = digest_of(path);
  outcome.stage = message.value("stage", outcome.stage);
  outcome.backend_seconds = message.value("seconds", 0.0);
  if (message.contains("outputs")) {
    const auto memory = reply_memory_->read_view();
    for (const auto& value : message["outputs"]) outcome.outputs.push_back(wire::read_value(value, memory));
    return true;
  }
  if (!message.contains("failure")) return false;
  const auto status = status_named(message["failure"].get<std::string>());
  outcome.status =
      status == Status::unsupported || status == Status::oom ? status.value_or(Status::error) : Status::error;
  outcome.message = shortened(trim(message.value("message", "")), longest_message);
  outcome.repeatable = outcome.status != Status::oom;
  return true;
}

void Worker::take_ending(const Ending& ending, Outcome& outcome) const {
  outcome.outputs.clear();
  switch (ending.kind) {
    case Ending::Kind::died:
      outcome.status = Status::crash;
      outcome.message = ending.how;
      // That signal comes from outside: from the kernel when memory runs out, or from a person.
      outcome.repeatable = ending.how != "SIGKILL";
      if (!outcome.repeatable) outcome.message += ", perhaps because the machine ran out of memory";
      break;
    case Ending::Kind::timed_out:
      outcome.status = Status::timeout;
      outcome.message = fmt::format("no answer within {:g} s (--timeout)", limits_.seconds);
      outcome.repeatable = false;
      break;
    case Ending::Kind::over_memory:
      outcome.status = Status::oom;
      outcome.message = fmt::format("used more than {} of memory (--memory)", size_text(limits_.memory));
      outcome.repeatable = false;
      break;
  }
}

}  // namespace opsieve
