#include "zoo/frontend/python_process.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/hash.h"
#include "base/host.h"
#include "base/json_reader.h"
#include "base/log_lines.h"
#include "base/text.h"
#include "os/installation.h"

namespace opsieve {
namespace {

constexpr double start_seconds = 120;

Verdict failure_of(const Ending& ending, double seconds, std::string log) {
  Verdict failure{.status = Status::crash, .stage = "export", .message = ending.how, .log = std::move(log)};
  if (ending.kind == Ending::Kind::timed_out) {
    failure.status = Status::timeout;
    failure.message = fmt::format("PyTorch took over {}; raise --export-timeout", duration_text(seconds));
  } else if (ending.kind == Ending::Kind::over_memory) {
    failure.status = Status::oom;
    failure.message = "PyTorch needed more memory than this machine has";
  } else {
    const auto line = crash_line(failure.log);
    failure.message = fmt::format("Python ended with {}{}", ending.how, line.empty() ? "" : ": " + line);
  }
  return failure;
}

}  // namespace

PythonProcess::PythonProcess(const std::string& interpreter, bool offline)
    : command_{.arguments = {interpreter.empty() ? torch_python() : interpreter,
                             installed_file("python/opsieve/frontend/__main__.py").string()},
               .defaults = {"PYTHONUNBUFFERED=1", "HF_HUB_DISABLE_TELEMETRY=1", "HF_HUB_DISABLE_PROGRESS_BARS=1"},
               // transformers would otherwise ask a service on the hub to convert pickled weights.
               .overrides = {"DISABLE_SAFETENSORS_CONVERSION=1"}} {
  if (offline) command_.overrides.emplace_back("HF_HUB_OFFLINE=1");
}

void PythonProcess::start() {
  constexpr const char* hint = "give --python, or OPSIEVE_TORCH_PYTHON, a Python 3.9 or later that has PyTorch";
  try {
    process_ = std::make_unique<ChildProcess>(command_, std::vector<int>{});
  } catch (const UserError& error) {
    throw UserError(error.what(), hint);
  }
  const auto line = process_->receive({.seconds = start_seconds, .memory = usable_memory()}, Clock::now());
  const auto greeting = parse_json_or_discard(line.value_or(""));
  if (!greeting.contains("versions")) {
    const auto reason = telling_line(process_->take_log());
    stop();
    throw UserError(fmt::format("{} cannot run opsieve's PyTorch front end{}", command_.arguments[0],
                                reason.empty() ? "" : ": " + reason),
                    hint);
  }
  versions_ = greeting["versions"];
}

const Json& PythonProcess::versions() {
  if (versions_.is_null()) start();
  return versions_;
}

void PythonProcess::report_missing(std::string_view package) const {
  throw UserError(
      fmt::format("{} is not installed for {}", package == "torch" ? "PyTorch" : package, command_.arguments[0]),
      how_to_install("torch") + "; or give --python an interpreter with torch, onnx, onnxscript and onnxruntime");
}

std::string PythonProcess::code_digest(bool training) {
  std::vector<fs::path> files;
  for (const std::string_view package : {"frontend", "aten", "standalone", "training"}) {
    if (package == "training" && !training) continue;
    std::error_code error;
    for (const auto& entry : fs::directory_iterator(installed_file("python/opsieve") / package, error)) {
      if (entry.path().extension() == ".py") files.push_back(entry.path());
    }
  }
  std::ranges::sort(files);
  KeyBuilder key{1};
  for (const auto& file : files) key.add(file.filename().string(), file_digest(file).value_or(""));
  return key.finish();
}

std::expected<Json, Verdict> PythonProcess::ask(const Json& request, double seconds, const Listener& listener) {
  if (!process_) start();
  process_->take_log();
  process_->send(json_text(request));
  // The server and its fork share most of their pages, which a limit at the machine's size leaves room for.
  const Limits limits{.seconds = seconds, .memory = usable_memory()};
  for (const auto began = Clock::now();;) {
    const auto line = process_->receive(limits, began);
    if (!line) {
      auto failure = failure_of(line.error(), seconds, process_->take_log());
      stop();
      return std::unexpected(std::move(failure));
    }
    auto reply = parse_json_or_discard(*line);
    if (!reply.is_object()) continue;  // a model's code wrote to the channel
    if (reply.contains("note")) {
      if (listener) listener(Notice::warning(reply["note"]));
    } else if (reply.contains("died")) {
      return std::unexpected(failure_of({.how = reply["died"]}, seconds, process_->take_log()));
    } else if (reply.contains("error")) {
      return std::unexpected(Verdict{.status = reply["out_of_memory"] == true ? Status::oom : Status::error,
                                     .stage = "export",
                                     .message = reply["error"],
                                     .log = process_->take_log()});
    } else {
      return reply;
    }
  }
}

}  // namespace opsieve
