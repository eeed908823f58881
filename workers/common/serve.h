// The worker's side of the protocol in docs/workers.md. A C++ back end implements Compiler and calls serve().
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "results/kernel.h"
#include "results/status.h"
#include "tensor/value.h"

namespace opsieve::worker {

using Options = std::map<std::string, std::string>;

struct NamedValue {
  std::string name;
  Value value;
};

/// All of it is read-only, and valid until Compiler::run returns. The constants of a kept program last as long as it.
struct Request {
  std::span<const std::byte> model;   // a serialized ModelProto
  std::vector<NamedValue> inputs;     // in the graph's order
  std::vector<NamedValue> constants;  // the values of the initializers that the model marks as external
  bool keep = false;                  // the program will run again
  bool constants_stay = false;        // it then runs only a few times, on edge values
  bool profile = false;
  std::filesystem::path intermediates;  // a folder for the compiler's own files, or empty
  std::vector<std::string> without;     // passes to turn off
  std::string terms;                    // for the oracle alone
  std::filesystem::path file;           // to compile in place of the model, which then only declares its interface
};

struct StageDetails {
  std::vector<std::string> command;  // kept with a failure
  bool wait_for_turn = false;        // for a stage that only so many workers may be in
};

class Reply;
/// Runs a compiled model on new inputs, and gives its outputs.
using Program = std::function<void(std::span<const NamedValue>, Reply&)>;

class Reply {
 public:
  Reply() = default;
  Reply(const Reply&) = delete;
  Reply& operator=(const Reply&) = delete;
  virtual ~Reply() = default;

  /// Call it before entering a stage, so that a crash or a hang is charged to that stage.
  virtual void enter(std::string_view stage, const StageDetails& details = {}) = 0;
  /// Copies the graph's outputs, in order. They are sent once Compiler::run has returned.
  virtual void give(std::span<const Value> outputs) = 0;

  // A worker that leaves out these three is compiled anew for each set of inputs, and timed from outside.

  /// Calls `inference` once, or many times in a benchmark, which times just this.
  virtual void execute(const std::function<void()>& inference) = 0;
  /// The program is kept if opsieve asked for that.
  virtual void keep(Program program) = 0;
  virtual void profile(std::span<const Kernel> kernels) = 0;
};

/// A failure of a stated kind. Any other exception is an `error`, or `oom` for std::bad_alloc.
class Failure : public std::runtime_error {
 public:
  /// `ending` is how a process that the worker ran has ended, such as "SIGSEGV" or "exit code 3".
  Failure(Status status, const std::string& message, std::string ending = {})
      : std::runtime_error(message), status_(status), ending_(std::move(ending)) {}
  Status status() const { return status_; }
  const std::string& ending() const { return ending_; }

 private:
  Status status_;
  std::string ending_;
};

/// For a case that the compiler declines, as opposed to one that it fails on.
class Unsupported : public Failure {
 public:
  explicit Unsupported(const std::string& message) : Failure(Status::unsupported, message) {}
};

struct Description {
  std::string version;
  std::string device;
  std::vector<std::string> files;   // that decide its behaviour, besides the libraries that are loaded already
  std::vector<std::string> stages;  // if they are not those that opsieve assumes: compile and run
  bool compile_only = false;        // it gives an empty list of outputs, and none is checked
  std::vector<std::string> passes;  // that a request may turn off, in the order in which they run
};

class Compiler {
 public:
  Compiler() = default;
  Compiler(const Compiler&) = delete;
  Compiler& operator=(const Compiler&) = delete;
  virtual ~Compiler() = default;

  virtual Description describe() = 0;
  /// Reports a failure by throwing.
  virtual void run(const Request& request, Reply& reply) = 0;
};

using Factory = std::function<std::unique_ptr<Compiler>(const Options&)>;

/// The whole of a worker's main(). If `create` throws, the back end is reported as unavailable for that reason.
int serve(int argc, char** argv, const Factory& create);

}  // namespace opsieve::worker
