// Runs a draft on a back end, once ONNX's checker and the oracle have found it valid.
#pragma once

#include "commands/ops/case_trial.h"
#include "onnx/graph/draft.h"

namespace opsieve::fuzz {

/// Of each value that is a tensor.
using Types = std::map<std::string, TensorType>;

class DraftTest {
 public:
  /// The lane must outlive this, and must stage nothing else before `run`.
  DraftTest(Lane& lane, const Draft& draft, std::uint64_t data_seed);

  /// Why no back end could be blamed for what it makes of the draft. Empty for a valid one, which the rest is for.
  const std::string& problem() const { return problem_; }
  const Types& types() const { return types_; }
  /// What an op gives on typical data.
  const std::map<std::string, Tensor>& values() const { return values_; }

  /// The tolerance has the precision to judge by. The verdict is `unjudged` if the bounds leave every output open, or
  /// if rounding explains a mismatch.
  Finding run(Worker& worker, const Tolerance& tolerance);
  /// All of `run` but the running. False if the draft cannot be judged.
  bool prepare(Worker& worker, const Tolerance& tolerance);
  // These two are for the latest run.
  void explain(Finding& finding);
  OnnxTest reproducer();

 private:
  std::string check(const Draft& draft);
  void choose_recipes(const Draft& draft, const DeclaredTypes& inferred);
  std::expected<std::vector<Truth>, std::string> all_values(const Draft& draft);
  std::string take_values(const Draft& draft, DeclaredTypes& inferred);

  Lane& lane_;
  std::uint64_t data_seed_;
  Case case_;
  Types types_;
  std::map<std::string, Tensor> values_;
  std::string problem_;
  std::optional<CaseInputs> inputs_;
  std::optional<CaseTrial> trial_;
};

/// "Pad+MaxPool".
std::string ops_text(const Draft& draft);

}  // namespace opsieve::fuzz
