#include "workers/worker.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>
#include <ranges>

#include "base/error.h"
#include "base/hash.h"
#include "base/host.h"
#include "base/json_reader.h"
#include "base/log_lines.h"
#include "base/text.h"
#include "os/dependencies.h"
#include "os/installation.h"
#include "workers/messages.h"
#include "workers/wire.h"

namespace opsieve {
namespace {

constexpr double least_start_seconds = 120;

std::string digest_of(const std::string& path) { return file_digest(path).value_or("unreadable"); }

std::string fingerprint_of(const Backend& backend, const Identity& identity) {
  KeyBuilder key{1};
  key.add("name", backend.kind).add("version", identity.version).add("device", identity.device);
  key.add("cpu", cpu_name()).add("features", cpu_features());
  for (const auto& [name, value] : backend.settings) key.add("key", name).add("value", value);
  if (!backend.secret_digest.empty()) key.add("secrets", backend.secret_digest);
  // By content alone, so that a store still serves after the checkout has moved.
  auto digests = std::vector(std::from_range, identity.files | std::views::values);
  std::ranges::sort(digests);
  for (const auto& file : digests) key.add("file", file);
  return key.finish();
}

/// Completes a failure from its log, and from what the manifest knows of the back end's wording.
void interpret(const Backend& backend, Outcome& outcome) {
  // A traceback only repeats the message.
  const auto printed = std::string_view(outcome.log).substr(0, outcome.log.rfind("Traceback (most recent call last)"));
  if (const auto line = outcome.gave_no_reason ? telling_line(printed) : ""; !line.empty())
    outcome.message += ": " + line;
  const auto* kind = outcome.status == Status::error ? find_backend_kind(backend.kind) : nullptr;
  if (kind == nullptr || kind->refusals.empty() || !outcome.repeatable) return;
  const auto said = lowercase(outcome.message + outcome.log);
  if (std::ranges::none_of(kind->refusals, [&](const std::string& phrase) { return said.contains(phrase); })) return;
  outcome.status = Status::unsupported;
  outcome.may_be_inherited = false;
}

bool are_unchanged(const FileDigests& files) {
  return std::ranges::all_of(files, [](const auto& file) { return digest_of(file.first) == file.second; });
}

/// It lasts as long as any worker that has had it.
std::shared_ptr<ScratchFolder> common_scratch() {
  static std::mutex mutex;
  static std::weak_ptr<ScratchFolder> common;
  const std::scoped_lock lock{mutex};
  auto folder = common.lock();
  if (!folder) common = folder = std::make_shared<ScratchFolder>();
  return folder;
}

void give_folders(const JobOptions& options, Dependencies& dependencies) {
  if (!options.intermediates.empty()) dependencies.give(options.intermediates);
  if (!options.file.empty()) dependencies.give(options.file.parent_path());
}

}  // namespace

void Worker::start() {
  if (process_) return;
  greeting_.reset();
  ++starts_;
  last_program_.reset();
  has_run_another_ = false;
  try {
    launch(backend_.command);
  } catch (const UserError& error) {
    throw UserError(
        fmt::format("the back end {} is unavailable: {}", backend_.spec.label, error.what()),
        error.hint().empty() ? "check the path, or run `make build` to install the built-in workers" : error.hint());
  }
}

void Worker::launch(Command command) {
  // New memory each time, so that nothing a dead process left there can pass for an answer.
  reply_memory_ = std::make_unique<SharedMemory>();
  if (backend_.needs_scratch || backend_.shares_scratch) {
    scratch_ = backend_.shares_scratch ? common_scratch() : std::make_shared<ScratchFolder>();
    command.overrides.push_back("TMPDIR=" + scratch_->path().string());
  }
  ChildOptions options{.shared = std::vector{request_memory_.descriptor(), reply_memory_->descriptor()}};
  if (dependencies_ != nullptr) options.on_access = dependencies_->listener(scratch_ ? scratch_->path() : "");
  is_traced_ = options.on_access != nullptr;
  process_ = std::make_unique<ChildProcess>(command, std::move(options));
}

bool Worker::was_hindered() const { return is_traced_ && dependencies_->needs_privileges(); }

void Worker::drop_programs() {
  must_drop_ = must_drop_ || !programs_.empty();
  if (last_program_) last_program_->clear();
  programs_.clear();
}

void Worker::stop() {
  programs_.clear();
  must_drop_ = false;
  process_.reset();
  if (!backend_.shares_scratch) scratch_.reset();
}

void Worker::await_greeting() {
  start();
  if (greeting_) return;
  const auto unavailable = [this](const std::string& reason, const std::string& hint) {
    stop();
    return UserError(fmt::format("the back end {} is unavailable: {}", backend_.spec.label, backend_.masked(reason)),
                     backend_.masked(hint));
  };
  const Limits limits{.seconds = std::max(limits_.seconds, least_start_seconds), .memory = limits_.memory};
  const auto line = process_->receive(limits, Clock::now());
  if (was_hindered()) {
    stop();
    return await_greeting();
  }
  const auto log = telling_line(backend_.masked(process_->take_log()));
  if (line ? process_->take_peak_memory() > limits.memory : line.error().kind == Ending::Kind::over_memory) {
    throw unavailable(fmt::format("its worker needs more than {} just to start", size_text(limits.memory)),
                      "raise --memory");
  }
  if (const auto& [extra, packages, library] = backend_.install;
      !line && !library.empty() && log.contains("error while loading shared libraries: " + library)) {
    throw unavailable(fmt::format("the {} release that it was built for is not installed", packages),
                      how_to_install(extra));
  }
  if (!line) {
    const auto how = line.error().kind == Ending::Kind::died ? "ended with " + line.error().how : "hung";
    throw unavailable(fmt::format("its worker {} while starting{}{}", how, log.empty() ? "" : ": ", log),
                      "check that it loads outside opsieve");
  }
  try {
    const auto hello = parse_json(*line);
    if (hello.contains("unavailable")) {
      auto hint = hello.value("hint", "`opsieve backends` lists what is installed");
      if (hello.contains("extra")) hint = how_to_install(hello["extra"].get<std::string>()) + ", or " + hint;
      throw unavailable(hello["unavailable"], hint);
    }
    if (hello.at("protocol") != wire::protocol_version) {
      throw unavailable("its worker speaks protocol " + json_text(hello["protocol"]), "update opsieve");
    }
    greeting_ = identity_from(hello, backend_.stages);
    greeting_->name = backend_.masked(greeting_->name);
    greeting_->version = backend_.masked(greeting_->version);
    greeting_->device = backend_.masked(greeting_->device);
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
  const bool needs_process = has_program(job.options.program);
  auto outcome = run_in_process(job);
  if (outcome.status != Status::pass && was_hindered()) {
    stop();
    outcome.may_be_inherited = true;
    if (!needs_process) outcome = run_in_process(job);
  }
  for (auto* text : {&outcome.message, &outcome.log, &outcome.warning}) *text = backend_.masked(std::move(*text));
  for (auto& command : outcome.commands) command = backend_.masked(std::move(command));
  return outcome;
}

Outcome Worker::run_in_process(const Job& job) {
  if (dependencies_ != nullptr) give_folders(job.options, *dependencies_);
  Outcome outcome{.stage = backend_.stages.at(0)};
  try {
    await_greeting();
  } catch (const UserError& error) {
    return {.status = Status::error, .stage = outcome.stage, .message = error.full_text(), .repeatable = false};
  }
  has_run_another_ =
      has_run_another_ || (last_program_ && (job.options.program.empty() || job.options.program != *last_program_));
  last_program_ = job.options.program;
  outcome.may_be_inherited = has_run_another_ && backend_.keeps_state;
  auto request = job.request;
  if (std::exchange(must_drop_, false)) request.insert(1, R"("drop":true,)");
  if (!disabled_passes_.empty()) request.insert(1, fmt::format(R"("without":{},)", json_text(disabled_passes_)));
  process_->send(request);
  const bool was_compiled = has_program(job.options.program);
  stage_start_ = job_start_ = Clock::now();
  bool alive = true;
  for (bool done = false; alive && !done;) {
    const auto line = process_->receive(limits_, job_start_);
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
  outcome.seconds = seconds_since(job_start_);
  if (!was_compiled) outcome.compile_seconds = outcome.seconds - seconds_since(stage_start_);
  if (outcome.times.empty()) outcome.times = {seconds_since(stage_start_)};
  outcome.peak_memory = process_->take_peak_memory();
  if (alive && outcome.peak_memory > limits_.memory) {
    take_ending({.kind = Ending::Kind::over_memory}, outcome);
    alive = false;
  }
  outcome.log = process_->take_log();
  interpret(backend_, outcome);
  if (!alive) stop();
  if (const auto line = !alive && outcome.status == Status::crash ? crash_line(outcome.log) : ""; !line.empty()) {
    outcome.message += ": " + line;
    outcome.bare_ending = false;
  }
  // Before the turn passes on. A compiler that hangs must not reset the board under another case.
  const bool ended_abruptly =
      outcome.status == Status::timeout || outcome.status == Status::crash || outcome.status == Status::oom;
  if (backend_.can_reset && ended_abruptly && (turn_ || backend_.turns.empty())) reset_device(outcome);
  turn_.reset();
  return outcome;
}

void Worker::take_turn(const std::string& stage) {
  const auto before = Clock::now();
  turn_ = backend_.turns.await(stage);
  job_start_ += Clock::now() - before;
  process_->send(R"({"go":true})");
}

void Worker::reset_device(Outcome& outcome) {
  auto command = backend_.command;
  command.arguments.emplace_back("reset=1");
  stop();
  launch(std::move(command));
  const auto line = process_->receive(
      {.seconds = std::max(limits_.seconds, least_start_seconds), .memory = limits_.memory}, Clock::now());
  const auto reply = parse_json(line.value_or(R"({"unavailable": "its reset command did not finish"})"));
  stop();
  outcome.warning = reply.value("unavailable", "");
  outcome.may_be_inherited = outcome.warning.empty();
}

bool Worker::take_line(const std::string& line, Outcome& outcome) {
  const auto message = parse_json(line);
  for (const std::string path : message.value("files", Json::array())) {
    if (dependencies_ != nullptr) dependencies_->note({.kind = Access::Kind::read, .name = fs::absolute(path)});
  }
  const auto memory = message.contains("outputs") ? reply_memory_->read_view() : std::span<const std::byte>{};
  const bool is_last = take_reply(message, memory, outcome);
  if (message.contains("stage")) {
    turn_.reset();
    if (message.value("wait", false)) take_turn(outcome.stage);
    stage_start_ = Clock::now();
  }
  if (message.contains("outputs") && message.contains("kept")) programs_.insert(message["kept"].get<std::string>());
  return is_last;
}

void Worker::take_ending(const Ending& ending, Outcome& outcome) const {
  outcome.outputs.clear();
  switch (ending.kind) {
    case Ending::Kind::died:
    case Ending::Kind::over_output:
      outcome.status = Status::crash;
      outcome.message = ending.how;
      outcome.bare_ending = true;
      outcome.was_killed = ending.how == "SIGKILL";
      outcome.repeatable = !outcome.was_killed;
      if (outcome.was_killed) outcome.message += ", perhaps because the machine ran out of memory";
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
