// Judges one output against eager PyTorch's, allowing for what rounding alone does to that.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/json.h"
#include "judge/tolerance.h"
#include "results/verdict.h"
#include "tensor/value.h"

namespace opsieve {

/// How far nudging the inputs by a few units of rounding moves an output, with a margin.
struct Allowance {
  double absolute = 0;             // any one float
  std::optional<double> relative;  // the whole, by its norm; nothing for an output that is only rounding error
  std::optional<double> gain;      // how far the whole may be scaled, which noise barely does
  std::size_t count = 0;           // of integers, such as the indices of maxima

  /// An array with one object for each output.
  static std::vector<Allowance> list_from(const Json& json, std::size_t outputs);
};

struct OutputCheck {
  std::size_t output = 0;
  Verdict verdict;
  Bound bound;                        // of each element
  bool follows_own_gradient = false;  // an update, whose expected value was moved by the back end's gradient
};

OutputCheck check_output(std::size_t output, const Value& actual, const Value& expected, const Tolerance& tolerance,
                         const Allowance& allowance);

/// The worst of each.
Metrics worst_metrics(std::span<const OutputCheck> checks);

/// What the reference's verdict on a graph says of its export. Nothing if it passed; `unjudged` if it could not tell.
std::optional<Verdict> export_verdict(Verdict of_reference);

/// A back end's mismatch cannot be told from the exporter's where the export is `unjudged`.
void apply_doubt(const Verdict& of_export, Verdict& verdict);

}  // namespace opsieve
