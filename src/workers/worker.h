// One long-lived worker process of a back end, restarted whenever it has to be.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "os/child_process.h"
#include "os/scratch_folder.h"
#include "results/kernel.h"
#include "results/status.h"
#include "workers/catalog.h"
#include "workers/job.h"

namespace opsieve {

class Dependencies;

/// Digests by path.
using FileDigests = std::map<std::string, std::string>;

struct Identity {
  std::string name;  // of the compiler behind a back end that plugs one in
  std::string version;
  std::string device;
  std::vector<std::string> devices;  // that `device=all` stands for
  std::vector<std::string> stages;
  bool compile_only = false;        // it gives no outputs
  std::vector<std::string> passes;  // that it can turn off, in the order in which they run
  FileDigests files;
  /// Of the version, the settings, the bytes of the files, the device and the CPU.
  std::string fingerprint;
};

struct Outcome {
  Status status = Status::pass;  // here, `pass` means only that it gave outputs
  std::string stage;
  std::string message;
  std::vector<Value> outputs;  // valid until the worker's next job
  std::string log;
  std::vector<std::string> commands;  // that the worker ran, or that would do what it did
  std::string warning;
  std::string changed_input;  // the name of one that the run has written to
  bool bare_ending = false;   // the message is only how a process ended
  bool gave_no_reason = false;
  bool was_killed = false;  // by SIGKILL, which comes from outside: from the kernel when memory runs out, or a person
  bool may_be_inherited = false;  // a failure that a new worker, or the device after its reset, might not repeat
  bool repeatable = true;         // false if the limits or the machine decided it, and not the case

  double seconds = 0;  // as the limit counts them
  double backend_seconds = 0;
  std::uint64_t peak_memory = 0;
  /// Before the last stage. Nothing if a kept program ran.
  std::optional<double> compile_seconds;
  std::vector<double> times;  // of each timed run; the last stage's whole time from a worker that cannot repeat
  std::vector<Kernel> kernels;
};

class Worker {
 public:
  /// Both must outlive the worker. The process starts when it is first needed.
  Worker(const Backend& backend, SharedMemory& request_memory, const Limits& limits)
      : backend_(backend), request_memory_(request_memory), limits_(limits) {}

  /// Starts the process without waiting for it. Throws UserError if the program is missing.
  void start();
  /// Throws UserError, with the reason, if the back end is unavailable.
  Identity identify();
  /// From now on, a new process must have loaded the same bytes.
  void require_files(FileDigests files) { required_files_ = std::move(files); }
  /// From now on, new processes are traced into this, which must outlive the worker. It may be null.
  void trace_into(Dependencies* dependencies) { dependencies_ = dependencies; }
  Dependencies* dependencies() const { return dependencies_; }
  /// How many processes it has had. It tells whether two jobs ran in the same one.
  std::size_t starts() const { return starts_; }

  /// A back end's failure is a value. Only Interrupted, and opsieve's own failures, are thrown.
  Outcome run(const Job& job);

  /// Whether the present process has kept a program of this name.
  bool has_program(const std::string& name) const { return programs_.contains(name); }
  /// The worker frees them all when it gets its next job.
  void drop_programs();

  /// Those that it can turn off. Empty while it has no process.
  std::vector<std::string> passes() const { return greeting_ ? greeting_->passes : std::vector<std::string>(); }
  /// For the jobs from now on.
  void disable_passes(std::vector<std::string> passes) { disabled_passes_ = std::move(passes); }

  const Backend& backend() const { return backend_; }
  bool is_compile_only() const { return greeting_ && greeting_->compile_only; }
  void stop();

 private:
  void await_greeting();
  Outcome run_in_process(const Job& job);
  /// Whether the trace has denied the present process something, which an untraced one would get.
  bool was_hindered() const;
  /// True if the line ends the job.
  bool take_line(const std::string& line, Outcome& outcome);
  void take_turn(const std::string& stage);
  void reset_device(Outcome& outcome);
  void launch(Command command);
  void take_ending(const Ending& ending, Outcome& outcome) const;

  const Backend& backend_;
  SharedMemory& request_memory_;
  Limits limits_;
  FileDigests required_files_;
  Dependencies* dependencies_ = nullptr;

  std::unique_ptr<SharedMemory> reply_memory_;
  std::shared_ptr<ScratchFolder> scratch_;
  std::unique_ptr<ChildProcess> process_;
  std::optional<Identity> greeting_;  // without digests, which most processes never need
  bool is_traced_ = false;
  std::size_t starts_ = 0;
  std::set<std::string> programs_;
  bool must_drop_ = false;
  std::vector<std::string> disabled_passes_;
  std::optional<std::string> last_program_;  // of this process; empty for one that will not run again
  bool has_run_another_ = false;
  Clock::time_point stage_start_;
  Clock::time_point job_start_;  // moved on by the time spent waiting for a turn
  StageTurns::Turn turn_;
};

}  // namespace opsieve
