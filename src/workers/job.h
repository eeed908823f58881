// Lays a cut-out and its data in shared memory, once for the oracle, the reference and all back ends.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/json.h"
#include "onnx/graph/cutout.h"
#include "os/shared_memory.h"

namespace opsieve {

struct JobOptions {
  std::string program;       // the name under which the worker is asked to keep what it compiled, or has kept it
  bool is_compiled = false;  // the worker has kept `program`, so only the inputs are sent
  /// The constants stay where they are for as long as `program` is run, so the worker need not copy them.
  bool constants_stay = false;
  /// Time at least this many runs, and more until they have taken `repeat_seconds`.
  std::size_t repeat = 0;
  double repeat_seconds = 0;
  bool profile = false;       // ask for each kernel's time; it must be set when the graph is compiled
  std::string intermediates;  // a folder for the compiler's intermediate files
  std::string terms;          // for the oracle
  /// What to compile in place of the model, whose envelope then only declares the inputs and outputs.
  std::filesystem::path file;
  std::string lower_to;  // the worker is to write that file, and run nothing
};

/// Valid until the next job is staged in the same memory.
struct Job {
  struct Layout {
    std::string whole;  // the request without its options
    std::string again;  // the same for a program that has been kept
    Json inputs;
    std::size_t size = 0;
    GraphFormat format = GraphFormat::onnx;
    std::optional<Feed> module;  // the bytes of an MLIR file
  };

  std::string request;  // the protocol's line
  std::optional<Tensor> first_operand;
  JobOptions options;
  std::shared_ptr<const Layout> layout;

  /// The same data, for another worker or another run.
  Job with(const JobOptions& other) const;
  GraphFormat format() const { return layout->format; }
};

/// `feeds` has one entry for each operand. Reading a weight may throw UserError.
Job stage_job(const Cutout& cutout, std::span<const Feed> feeds, SharedMemory& memory, const JobOptions& options = {});

/// Writes other inputs in place of the job's, and leaves its constants. They must take the same bytes.
void restage_inputs(const Job& job, const Cutout& cutout, std::span<const Feed> feeds, SharedMemory& memory);

}  // namespace opsieve
