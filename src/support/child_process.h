// A supervised child process that exchanges lines of text with its parent.
#pragma once

#include <chrono>
#include <cstdint>
#include <expected>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/files.h"
#include "support/spawn.h"

namespace opsieve {

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

struct Limits {
  double seconds = 0;
  std::uint64_t memory = 0;  // private bytes of the process and its descendants
};

/// Why no line came. The child and its process group are gone by then.
struct Ending {
  enum class Kind : std::uint8_t { died, timed_out, over_memory };
  Kind kind = Kind::died;
  std::string how;  // for `died`: "SIGSEGV", "exit code 3"
};

/// The child gets the line channel as descriptor 3 and `shared` from 4 on. It and all that it
/// starts are killed with this object, and it dies with the parent even after a `kill -9`.
class ChildProcess {
 public:
  /// Throws UserError if the program cannot be started.
  ChildProcess(const Command& command, const std::vector<int>& shared);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess() { end(); }

  /// Queues a line; `receive` delivers it.
  void send(std::string_view line);

  /// The next line, within `limits` counted from `start`. Throws Interrupted on Ctrl-C.
  std::expected<std::string, Ending> receive(const Limits& limits, Clock::time_point start);

  /// Samples the child's memory now, and returns the largest sample since the last call.
  std::uint64_t take_peak_memory();

  /// Also copies the log there as it arrives.
  void echo_log_to(std::FILE* stream) { echo_ = stream; }

  /// What the child has printed since the last call. The middle of a long log is dropped.
  std::string take_log();

 private:
  /// False once the child has closed the channel.
  bool exchange(int wait_milliseconds);
  void drain_log();
  bool has_exited() const;
  std::string end();

  int pid_ = -1;
  Descriptor channel_;
  Descriptor output_;
  std::string outgoing_;
  std::string incoming_;
  std::string log_;
  std::FILE* echo_ = nullptr;
  std::uint64_t peak_memory_ = 0;
};

}  // namespace opsieve
