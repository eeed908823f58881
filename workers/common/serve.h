// The worker's side of the protocol in docs/workers.md. A C++ back end implements Compiler and calls serve().
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/value.h"

namespace opsieve::worker {

using Options = std::map<std::string, std::string>;

struct NamedValue {
  std::string name;
  Value value;
};

/// All of it is read-only, and valid until Compiler::run returns.
struct Request {
  std::span<const std::byte> model;   // a serialized ModelProto
  std::vector<NamedValue> inputs;     // in the graph's order
  std::vector<NamedValue> constants;  // the values of the initializers that the model marks as external
};

class Reply {
 public:
  Reply() = default;
  Reply(const Reply&) = delete;
  Reply& operator=(const Reply&) = delete;
  virtual ~Reply() = default;

  /// Call it before entering a stage, so that a crash or a hang is charged to that stage.
  virtual void enter(std::string_view stage) = 0;
  /// Copies the graph's outputs, in order. They are sent once Compiler::run has returned.
  virtual void give(std::span<const Value> outputs) = 0;
};

/// Thrown for a case that the compiler declines, as opposed to one that it fails on.
class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Description {
  std::string version;
  std::string device;
  std::vector<std::string> files;  // that decide its behaviour, besides the libraries that are loaded already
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

/// The whole of a worker's main(). If `create` throws, the back end is reported as unavailable for that reason.
int serve(int argc, char** argv, const std::function<std::unique_ptr<Compiler>(const Options&)>& create);

}  // namespace opsieve::worker
