// Finds typical data for one case that can be judged, and holds that and its answer for every back end.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "engine/finding.h"
#include "judge/onnx_test.h"
#include "judge/tolerance.h"
#include "onnx/plan/plan.h"
#include "onnx/plan/tracer.h"
#include "workers/lane.h"

namespace opsieve {

/// One node in each of the first few models that use the case.
std::vector<Use> donors_of(std::span<const Use> uses);

/// Gives a model by its place, and may overwrite the lane's memory.
using ModelSource = std::function<std::shared_ptr<const PlannedModel>(std::size_t)>;

/// Null for a model that is known from a suite only.
std::unique_ptr<Tracer> tracer_for(const PlannedModel& model, Lane& lane);

/// For one run of a case: a costly last node gives a sample, and a costly group is declined.
OracleTerms terms_for_a_case(const Tolerance& tolerance);

class CaseInputs {
 public:
  /// The lane and the case must outlive this.
  CaseInputs(Lane& lane, ModelSource models, const Case& tested)
      : lane_(lane), models_(std::move(models)), case_(tested) {}

  /// Generated data, or values captured from a model where that has no usable answer.
  void prepare_random(std::uint64_t seed, std::span<const Use> uses);
  /// The values that reach the use in the tracer's model.
  void prepare_real(const PlannedModel& model, Tracer* tracer, const Use& use);
  /// Leaves the case unjudged in this run.
  void give_up(std::string_view reason);
  /// Prepares with generated data and these values alone, and says whether that can be judged.
  bool accepts(std::uint64_t seed, const StandIns& stand_ins);
  bool other_data_may_help() const;

  // The rest is for inputs that have been prepared.

  /// What decides whether a verdict on this data may be reused, with the verdict `unjudged` if there is a problem.
  Finding conditions() const;
  /// The outputs are those of a run on this data, which the lane's memory must still hold.
  Verdict judge(std::span<const Value> actual, const Tolerance& tolerance);
  /// Asks the oracle about a mismatch with a reference that the user has chosen.
  void add_second_opinion(std::span<const Value> actual, const Tolerance& tolerance, Verdict& verdict);
  /// With the whole answer, which may overwrite the lane's memory.
  DataSet data_set(const Tolerance& tolerance);

  const Job& job() const { return job_; }
  /// Lays the data in the lane's memory again, after another job has taken its place.
  void stage_again();
  /// Says that other inputs have been written over the data.
  void forget_staging() { staged_as_ = 0; }
  /// Whether the data is the case's own recipes', and the oracle bounds each element, as other data needs too.
  bool takes_edge_values() const { return is_plain_ && is_bounded_; }

  /// Empty when there is an answer to judge by.
  const std::string& problem() const { return problem_; }
  /// False once another job has taken its place in the lane's memory.
  bool is_staged() const { return !problem_.empty() || lane_.jobs_staged() == staged_as_; }
  std::span<const Feed> feeds() const { return feeds_; }
  std::size_t reference_runs() const { return reference_runs_; }

 private:
  bool can_run();
  bool oracle_judges() const { return lane_.oracle_judges(format_); }
  bool stays_finite(std::span<const Feed> feeds);
  bool borrow_from(const PlannedModel& model, const Use& use, std::uint64_t seed);
  std::expected<std::vector<Feed>, Refusal> capture(const PlannedModel& model, Tracer& tracer, const Use& use) const;
  /// True if something can judge by them; otherwise the problem is recorded.
  bool ask_judges(const std::function<std::expected<std::vector<Feed>, Refusal>()>& get_feeds, std::string_view data);
  bool ask_reference(std::string_view data);
  /// Null if the oracle has none. Without `is_whole` it may be a sample.
  const std::vector<Truth>* truths_for(const Tolerance& tolerance, bool is_whole);

  Lane& lane_;
  ModelSource models_;
  const Case& case_;
  GraphFormat format_ = case_.cutout.format();
  std::vector<Feed> feeds_;
  Job job_;
  std::size_t staged_as_ = 0;
  Outcome reference_{.status = Status::not_run};
  std::map<std::pair<Precision, bool>, std::expected<std::vector<Truth>, NoTruth>> truths_;
  bool is_plain_ = false;
  bool is_bounded_ = false;
  bool is_invalid_ = false;
  std::string problem_;
  std::string note_;
  Finding base_;
  std::size_t reference_runs_ = 0;
};

}  // namespace opsieve
