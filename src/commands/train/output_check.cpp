#include "commands/train/output_check.h"

#include <fmt/format.h>

#include <cmath>

#include "base/text.h"
#include "judge/verdict.h"

namespace opsieve {
namespace {

/// Beyond this share, the user is told that a fault could hide in the allowance.
constexpr double noticeable_allowance = 0.02;

/// The factor that brings the expected values nearest to the actual ones.
double gain_of(const Tensor& actual, const Tensor& expected) {
  double product = 0;
  double square = 0;
  for (std::size_t i = 0; i < expected.type.part_count(); ++i) {
    product += actual.number(i) * expected.number(i);
    square += expected.number(i) * expected.number(i);
  }
  return product / square;
}

/// A constant factor, which a wrong divisor or a doubled term gives, is worth more than any one element.
std::string factor_text(const Tensor& actual, const Tensor& expected, const Metrics& metrics) {
  if (std::abs(metrics.pcc.value_or(0)) < 0.99999) return {};
  const double factor = gain_of(actual, expected);
  return std::isgreater(std::abs(factor - 1), 1e-3) ? fmt::format("{:.4g} times eager PyTorch's; ", factor) : "";
}

}  // namespace

std::vector<Allowance> Allowance::list_from(const Json& json, std::size_t outputs) {
  std::vector<Allowance> allowances;
  for (const auto& item : json) {
    allowances.push_back({.absolute = item.value("absolute", 0.0), .count = item.value("count", 0U)});
    if (item.contains("relative")) allowances.back().relative = item["relative"].get<double>();
    if (item.contains("gain")) allowances.back().gain = item["gain"].get<double>();
  }
  allowances.resize(outputs);
  return allowances;
}

OutputCheck check_output(std::size_t output, const Value& actual, const Value& expected, const Tolerance& tolerance,
                         const Allowance& allowance) {
  const auto& wanted = expected.tensors.at(0);
  OutputCheck check{.output = output, .bound = tolerance.bound_for(wanted, false)};
  Tolerance widened{.rtol = check.bound.rtol,
                    .atol = check.bound.atol,
                    .depth = tolerance.depth,
                    .narrowest = tolerance.narrowest,
                    .allowances = {allowance.absolute}};
  check.bound.atol += allowance.absolute;
  if (allowance.relative) {
    widened.min_pcc = tolerance.min_pcc;
    widened.min_snr_db = tolerance.min_snr_db;
  }
  auto& verdict = check.verdict = judge({&actual, 1}, {&expected, 1}, {}, nullptr, widened);
  if (actual.type() != expected.type()) return check;
  const auto& got = actual.tensors[0];
  if (!is_float(wanted.type.dtype)) {
    if (compare(got, wanted, {}).off <= allowance.count) verdict = {.status = Status::pass, .stage = "compare"};
    return check;
  }
  const bool is_too_loose = tolerance.is_too_loose_for(wanted, false);
  const bool has_own_atol = tolerance.atol && !is_too_loose;
  // Zeros are a right answer for what is only rounding error.
  if (!allowance.relative || !has_own_atol) verdict.warnings.clear();
  if (verdict.status == Status::pass && allowance.relative && !has_own_atol && verdict.metrics.snr_db) {
    // One ReLU that tips over widens the bound of every element, but barely moves the whole.
    const double distance = std::pow(10, -*verdict.metrics.snr_db / 20);
    // In half precision the noise can be as large as the gradient, but it does not point along it.
    const double gain = allowance.gain ? gain_of(got, wanted) : 1;
    const bool is_scaled = std::isgreater(std::abs(gain - 1), check.bound.rtol + allowance.gain.value_or(0));
    if (is_scaled || distance > (2 * check.bound.rtol) + *allowance.relative) {
      verdict.status = Status::mismatch;
      verdict.metrics.severity = Severity{.error = distance};
      check.bound.atol -= allowance.absolute;
      verdict.difference = Difference::of(Difference::Kind::values);
      verdict.message = fmt::format("off by {:.3g}% as a whole", 100 * distance);
      if (is_scaled) verdict.message += fmt::format(", with a gain of {:.3g}", gain);
    }
  }
  if (verdict.status != Status::pass) {
    verdict.message.insert(0, factor_text(got, wanted, verdict.metrics));
    if (is_too_loose) verdict.message += too_loose_note;
  } else if (allowance.relative.value_or(0) > noticeable_allowance) {
    verdict.warnings.emplace_back("rounding alone moves some results so far that an error of 2% in them could pass");
  }
  // Measures of noise against noise would hide the others.
  if (!allowance.relative && allowance.absolute > 0)
    verdict.metrics = {.max_abs_error = verdict.metrics.max_abs_error, .severity = verdict.metrics.severity};
  return check;
}

Metrics worst_metrics(std::span<const OutputCheck> checks) {
  Metrics worst;
  for (const auto& check : checks) worst.add_worst(check.verdict.metrics);
  return worst;
}

std::optional<Verdict> export_verdict(Verdict of_reference) {
  auto verdict = std::move(of_reference);
  if (verdict.status == Status::pass) return std::nullopt;
  verdict.stage = "export";
  verdict.bare_ending = false;
  if (verdict.status == Status::mismatch) {
    verdict.difference = Difference::in_values("export");
    verdict.message.insert(0, "the export differs from eager PyTorch, on the reference too: ");
  } else if (verdict.status == Status::error) {
    verdict.message.insert(0, "the exported graph does not run on the reference: ");
  } else {
    verdict.message = fmt::format("the reference could not check the export ({}: {})", name_of(verdict.status),
                                  shortened(verdict.message, 300));
    verdict.status = Status::unjudged;
  }
  return verdict;
}

void apply_doubt(const Verdict& of_export, Verdict& verdict) {
  if (verdict.status != Status::mismatch) return;
  verdict.status = Status::unjudged;
  verdict.message = fmt::format("{}; the exporter may be at fault, since {}; give --reference a back end that runs it",
                                verdict.message, of_export.message);
}

}  // namespace opsieve
