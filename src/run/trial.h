// Runs one case on the reference once, and then on each back end that still needs it.
#pragma once

#include <functional>
#include <span>

#include "judge/tolerance.h"
#include "plan/plan.h"
#include "plan/tracer.h"
#include "results/results.h"
#include "run/lane.h"

namespace opsieve {

/// A verdict, with all that decides whether it may be reused.
struct Finding {
  Verdict verdict;
  bool repeatable = true;
  std::optional<double> backend_seconds;
  double seconds = 0;
  std::uint64_t memory = 0;
  std::vector<std::string> donors;  // digests of the models whose values were tried in place of generated data
  FileDigests late_files;
};

/// One node in each of the first few models that use the case.
std::vector<Use> donors_of(const Case& tested);

class Trial {
 public:
  Trial(Lane& lane, const Plan& plan, const Case& tested) : lane_(lane), plan_(plan), case_(tested) {}

  /// Generated data, or values captured from a model where the reference gives no usable answer for it.
  void prepare_random(std::uint64_t seed);
  /// The values that reach `node` in the tracer's model.
  void prepare_real(Tracer& tracer, std::size_t node);

  /// After one of the above. It is `unjudged` if the reference gave nothing to judge by.
  Finding run(std::size_t backend, const Tolerance& tolerance, bool ask_arbiter);

  std::size_t reference_runs() const { return reference_runs_; }

 private:
  bool can_run();
  /// True if the reference's outputs can judge; otherwise the problem is recorded.
  bool ask_reference(const std::function<std::expected<std::vector<Feed>, Refusal>()>& get_feeds,
                     std::string_view data);

  Lane& lane_;
  const Plan& plan_;
  const Case& case_;
  Job job_;
  Outcome reference_;
  std::string problem_;  // empty when there is an answer to judge by
  std::string note_;
  Finding base_;
  std::size_t reference_runs_ = 0;
};

}  // namespace opsieve
