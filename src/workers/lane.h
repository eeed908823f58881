// One thread's workers: the reference, each back end, and the memory that they all read.
#pragma once

#include <deque>
#include <functional>
#include <span>

#include "onnx/plan/evaluator.h"
#include "results/verdict.h"
#include "tensor/truth.h"
#include "workers/worker.h"

namespace opsieve {

/// Why the oracle gave no answer.
struct NoTruth {
  enum class Kind : std::uint8_t { unknown, invalid, too_large };
  Kind kind = Kind::unknown;
  std::string message;
};

/// The work of about two minutes, which the oracle may spend where nothing else can tell who is right.
inline constexpr double most_oracle_work = 1e11;

class Lane final : public Evaluator {
 public:
  /// The back ends must outlive the lane.
  Lane(const Backend& reference, std::span<const Backend> backends, const Limits& limits);

  /// Never a back end's process, even for the same library: a right answer left in its heap could pass for output.
  /// Eager PyTorch takes its place for an ATen graph that it cannot run.
  Worker& reference(GraphFormat format = GraphFormat::onnx);
  Worker& eager() { return workers_.front().backend().kind == eager_backend ? workers_.front() : eager_; }
  Worker& backend(std::size_t i) { return workers_.at(i + 1); }

  Worker& oracle() { return oracle_; }
  /// False if the user has chosen a reference to judge by.
  bool oracle_judges(GraphFormat format) { return !reference(format).backend().outranks_oracle; }
  /// Who has really given the values that the oracle or the reference was asked for.
  JudgedBy judge_of(GraphFormat format, JudgedBy asked);
  /// The right outputs of a job that was staged whole. They own their bytes. An ATen graph's are eager PyTorch's, and
  /// only their bounds are the oracle's.
  std::expected<std::vector<Truth>, NoTruth> ask_oracle(const Job& job, const OracleTerms& terms);

  Job stage(const Cutout& cutout, std::span<const Feed> feeds, const JobOptions& options = {}) {
    ++jobs_staged_;
    return stage_job(cutout, feeds, request_memory_, options);
  }
  std::size_t jobs_staged() const { return jobs_staged_; }
  /// For a worker of the caller's own.
  SharedMemory& memory() { return request_memory_; }

  /// Runs the job, and counts its time. A back end that takes files gets the graph lowered first.
  Outcome run_once(Worker& worker, const Job& job);
  /// The reference's outcome. A failure that it may have inherited from other jobs is tried again in a new process.
  Outcome ask_reference(const Job& job);

  /// Runs a graph that will run again on other inputs. It is compiled only if the worker does not hold
  /// `options.program` yet, which `Outcome::compile_seconds` then shows. Failures are not confirmed.
  Outcome run_kept(Worker& worker, const Cutout& cutout, std::span<const Feed> feeds, JobOptions options);

  /// On the reference, or on the oracle where that has no kernel.
  std::expected<std::vector<Value>, Refusal> evaluate(const Cutout& cutout, std::span<const Feed> feeds) override;

  double backend_seconds() const { return backend_seconds_; }

 private:
  Outcome run_from_file(Worker& worker, const Job& job);

  SharedMemory request_memory_;
  std::deque<Worker> workers_;
  Backend oracle_backend_;
  Worker oracle_;
  Backend eager_backend_;
  Worker eager_;
  double backend_seconds_ = 0;
  std::size_t jobs_staged_ = 0;
};

/// Why a job of this many bytes cannot be run on this machine, or nothing if it can.
std::optional<std::string> too_large(std::uint64_t bytes);

}  // namespace opsieve
