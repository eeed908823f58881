#include "judge/verdict.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "base/text.h"
#include "judge/narrowness.h"
#include "judge/ties.h"
#include "results/json/codec.h"
#include "tensor/elements.h"
#include "tensor/floats.h"

namespace opsieve {
namespace {

std::string position_text(std::size_t index, const Shape& shape) {
  Shape position(shape.size());
  for (auto axis = shape.size(); axis-- > 0; index /= static_cast<std::size_t>(shape[axis])) {
    position[axis] = static_cast<std::int64_t>(index % static_cast<std::size_t>(shape[axis]));
  }
  return fmt::format("[{}]", fmt::join(position, ","));
}

/// Words the position of an element of what was compared.
using Locator = std::function<std::string(std::size_t)>;

/// Rounded up to two digits, so that the printed number is enough.
std::string enough(double value) {
  const double unit = std::pow(10, std::floor(std::log10(value)) - 1);
  return fmt::format("{:.2g}", (std::floor(value / unit) + 1) * unit);
}

std::string describe_values(const Tensor& actual, const Tensor& expected, const Bound& bound,
                            const Comparison& comparison, const WorstElement& worst, const Tolerance& tolerance,
                            bool unit_scale, const Locator& locate, bool is_sample) {
  auto text = fmt::format("{} of {} off; worst at {}: {}, expected {}", with_commas(comparison.off),
                          counted(expected.type.part_count(), is_sample ? "sampled value" : "value"),
                          locate(worst.index), actual.element_text(worst.index), expected.element_text(worst.index));
  if (!std::isfinite(worst.excess) || tolerance.is_on_edge_values) return text;
  if (!bound.each.empty()) {
    // A given tolerance takes the place of the oracle's bounds, but not on edge values.
    const auto flat = tolerance.bound_for(expected, unit_scale);
    const double needed = find_worst(actual, expected, flat).excess * flat.rtol;
    return needed > flat.rtol && needed < 0.5 ? text + "; on this data, --rtol " + enough(needed) + " would pass"
                                              : text;
  }
  if (tolerance.is_too_loose_for(expected, unit_scale)) return text + too_loose_note;
  // A default atol grows with rtol, so the whole bound does.
  if (!tolerance.atol && worst.excess * bound.rtol < 0.5) {
    return text + "; --rtol " + enough(worst.excess * bound.rtol) + " would pass";
  }
  // An atol that would also pass all zeros does not count, and rounding up adds a tenth at most.
  const bool would_count =
      1.1 * comparison.max_abs_error < (1 - bound.rtol) * comparison.max_expected || comparison.max_expected == 0;
  return tolerance.atol && would_count ? text + "; --atol " + enough(comparison.max_abs_error) + " would pass" : text;
}

/// How the errors of one output are spread, for the report's charts.
struct ErrorsRecord {
  struct Decade {
    int exponent = 0;
    std::size_t within = 0;
    std::size_t off = 0;

    void fields(this auto& self, auto& field) {
      field("exponent", self.exponent);
      field("within", self.within);
      field("off", self.off);
    }
  };
  struct Element {
    std::string at;
    std::string actual;
    std::string expected;
    double times_bound = 0;

    void fields(this auto& self, auto& field) {
      field("at", self.at);
      field("actual", self.actual);
      field("expected", self.expected);
      field("times_bound", self.times_bound);
    }
  };
  std::size_t output = 0;
  std::size_t exact = 0;
  std::size_t not_finite = 0;
  std::vector<Decade> histogram;
  std::vector<Element> worst;

  void fields(this auto& self, auto& field) {
    field("output", self.output);
    field("exact", self.exact);
    field("not_finite", self.not_finite);
    field("histogram", self.histogram);
    field("worst", self.worst);
  }
};

ErrorsRecord errors_record(std::size_t output, const ErrorProfile& profile, const Tensor& actual,
                           const Tensor& expected, const Locator& locate) {
  ErrorsRecord record{.output = output, .exact = profile.exact, .not_finite = profile.not_finite};
  for (int exponent = ErrorProfile::lowest_exponent; const auto& [within, off] : profile.decades) {
    if (within + off > 0) record.histogram.push_back({.exponent = exponent, .within = within, .off = off});
    ++exponent;
  }
  for (const auto& [index, excess] : profile.worst) {
    if (excess <= 1) break;
    record.worst.push_back({.at = locate(index),
                            .actual = actual.element_text(index),
                            .expected = expected.element_text(index),
                            .times_bound = excess});
  }
  return record;
}

bool is_finite_at(const Tensor& tensor, std::size_t index) {
  const auto dtype = tensor.type.dtype;
  if (part_type(dtype) != dtype)
    return std::isfinite(tensor.number(2 * index)) && std::isfinite(tensor.number((2 * index) + 1));
  return !is_float(dtype) || std::isfinite(tensor.number(index));
}

std::size_t place_in_whole(const Truth& truth, std::size_t index) {
  return truth.sample ? element_at<std::size_t>(truth.sample->positions.bytes, index) : index;
}

/// Rounding errors cancel and faults do not, so a gain or an offset can show where each element is within its bound.
std::optional<std::string> systematic_error(const Tensor& actual, const Tensor& expected, const Bound& bound,
                                            double most_gain) {
  double count = 0;
  double signal = 0;
  double along = 0;
  double errors = 0;
  double squares = 0;
  for (std::size_t i = 0; i < bound.each.size() / sizeof(double); ++i) {
    const auto own = element_at<double>(bound.each, i);
    const double wanted = number_at(expected.type.dtype, expected.bytes, i) / own;
    const double error = (number_at(actual.type.dtype, actual.bytes, i) / own) - wanted;
    if (!std::isnormal(own) || !std::isfinite(error)) continue;
    count += 1;
    signal += wanted * wanted;
    along += error * wanted;
    errors += error;
    squares += error * error;
  }
  if (count < 4 || signal == 0) return std::nullopt;
  const double gain = along / signal;
  const double noise = std::sqrt(std::max(squares - (gain * along), 0.0) / (count - 1));
  if (std::abs(gain) > most_gain + (4 * noise / std::sqrt(signal)))
    return fmt::format("its values are {:.2g}% too {} throughout, which rounding cannot explain", 100 * std::abs(gain),
                       gain > 0 ? "large" : "small");
  if (std::abs(errors / count) > 0.4 + (2 / std::sqrt(count)))
    return fmt::format("its values are too {} throughout, which rounding cannot explain", errors > 0 ? "high" : "low");
  return std::nullopt;
}

/// Whether the values are what is left of terms that cancel, so that zeros are as right as they. Many small values of
/// one sign, as of a softmax, are not.
bool is_noise(const Tensor& expected, const Tensor& bounds) {
  constexpr double widest = 0.01;
  const auto count = expected.type.count();
  std::size_t positive = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const auto own = element_at<double>(bounds.bytes, i);
    const double value = number_at(expected.type.dtype, expected.bytes, i);
    if (own > widest || std::abs(value) > own / 100) return false;
    positive += value > 0 ? 1U : 0U;
  }
  return count <= 16 || positive < count;
}

bool is_loose(const Tensor& expected, const Tensor& bounds) {
  std::size_t open = 0;
  bool has_size = false;
  bool passes_zeros = true;
  const auto count = expected.type.count();
  for (std::size_t i = 0; i < count; ++i) {
    const auto own = element_at<double>(bounds.bytes, i);
    const double size = std::abs(number_at(expected.type.dtype, expected.bytes, i));
    open += std::isinf(own) ? 1U : 0U;
    has_size = has_size || size > 0;
    passes_zeros = passes_zeros && !(size > own);
    // Most outputs show at once that they are fine.
    if (i == 256 && open == 0 && !passes_zeros) return false;
  }
  return 2 * open > count || (has_size && passes_zeros && !is_noise(expected, bounds));
}

Severity severity_of(const Tensor& actual, const Tensor& expected, const Bound& bound, const Comparison& comparison) {
  const auto count = expected.type.part_count();
  const auto share = [&](std::size_t part) { return static_cast<double>(part) / static_cast<double>(count); };
  if (expected.type.dtype == DType::string) return {.error = share(comparison.off)};
  // Where the right values are all zero there is no ratio, and the error's own size serves.
  auto severity = comparison.snr_db
                      ? Severity::of_snr(*comparison.snr_db)
                      : Severity{.error = std::min(comparison.max_abs_error, std::numeric_limits<double>::max())};
  if (comparison.finite < count) severity.not_finite = share(profile_errors(actual, expected, bound).not_finite);
  return severity;
}

Difference::Kind structural_difference(const ValueType& actual, const ValueType& expected) {
  using enum Difference::Kind;
  if (actual.kind != expected.kind) return type;
  if (actual.tensors.size() != expected.tensors.size()) return count;
  if (!std::ranges::equal(actual.tensors, expected.tensors, {}, &TensorType::dtype, &TensorType::dtype)) return type;
  return actual == expected ? none : shape;
}

class Judge {
 public:
  Judge(const Tolerance& tolerance, std::size_t output_count) : tolerance_(tolerance), several_(output_count > 1) {}

  /// Only the first mismatch is described.
  void mismatch(std::size_t output, Difference difference, const std::string& message) {
    if (verdict_.status != Status::pass) return;
    verdict_.status = Status::mismatch;
    verdict_.difference = std::move(difference);
    verdict_.message = several_ ? fmt::format("output {}: {}", output, message) : message;
  }

  void note(std::string_view text) {
    if (!std::ranges::contains(notes_, text)) notes_.push_back(text);
  }

  void values(std::size_t output, const Tensor& whole, const Truth& truth, std::size_t item, bool unit_scale) {
    const auto& expected = truth.value.tensors[item];
    const auto actual = as_sampled(whole, truth);
    const auto bound = bound_for(output, truth, item, unit_scale);
    const Locator locate = [&](std::size_t i) { return position_text(place_in_whole(truth, i), whole.type.shape); };
    const auto comparison = compare(actual, expected, bound);
    const auto difference = Difference::in_values(fmt::format("{} values", info(expected.type.dtype).name));
    verdict_.metrics.add_worst(
        {.max_abs_error = comparison.finite > 0 ? std::optional(comparison.max_abs_error) : std::nullopt,
         .pcc = comparison.pcc,
         .snr_db = comparison.snr_db});
    if (comparison.off > 0) {
      verdict_.metrics.add_worst({.severity = severity_of(actual, expected, bound, comparison)});
      if (verdict_.status != Status::pass) return;
      const auto profile =
          expected.type.dtype == DType::string ? ErrorProfile{} : profile_errors(actual, expected, bound);
      const auto worst = profile.worst.empty() ? find_worst(actual, expected, bound) : profile.worst.front();
      mismatch(output, difference,
               describe_values(actual, expected, bound, comparison, worst, tolerance_, unit_scale, locate,
                               truth.sample.has_value()));
      verdict_.difference.not_finite = !is_finite_at(actual, worst.index) || !is_finite_at(expected, worst.index);
      if (!profile.worst.empty())
        verdict_.details.set("errors", errors_record(output, profile, actual, expected, locate));
      if (truth.bounds.empty()) name_precision(actual, expected, unit_scale);
    } else if (is_float(expected.type.dtype)) {
      if (const auto problem = fault_of_the_whole(actual, expected, bound, comparison)) {
        mismatch(output, difference, *problem);
        verdict_.metrics.add_worst({.severity = severity_of(actual, expected, bound, comparison)});
      }
      if (expected.type.count() == 0) note("an empty output is judged on type and shape");
      if (!comparison.pcc && comparison.finite > 0)
        note("PCC is undefined for a constant output, so the bound alone decides");
      const double largest = comparison.max_expected;
      if (bound.each.empty() && tolerance_.min_snr_db.value_or(0) <= 0 && largest > 0 &&
          largest <= bound.atol + (bound.rtol * largest) && verdict_.warnings.empty()) {
        verdict_.warnings.emplace_back("the right answer is so near zero that all zeros would pass too");
      }
    }
  }

  Verdict finish() && {
    if (verdict_.status == Status::pass) verdict_.message = fmt::format("{}", fmt::join(notes_, "; "));
    return std::move(verdict_);
  }

 private:
  Bound bound_for(std::size_t output, const Truth& truth, std::size_t item, bool unit_scale) const {
    const auto& expected = truth.value.tensors[item];
    const bool is_overruled = tolerance_.is_given() && !tolerance_.is_on_edge_values && is_float(expected.type.dtype);
    auto bound = truth.bounds.empty() || is_overruled
                     ? tolerance_.bound_for(expected, unit_scale)
                     : Bound{.atol = is_float(expected.type.dtype) ? tolerance_.atol.value_or(0) : 0,
                             .each = truth.bounds[item].bytes};
    if (output < tolerance_.allowances.size()) bound.atol += tolerance_.allowances[output];
    bound.tells_zeros_apart = tolerance_.tells_zeros_apart && is_float(expected.type.dtype);
    return bound;
  }

  void name_precision(const Tensor& actual, const Tensor& expected, bool unit_scale) {
    const auto passes = [&](Compute compute) {
      const Tolerance narrow{.precision = {.compute = compute}, .depth = tolerance_.depth};
      return compare(actual, expected, narrow.bound_for(expected, unit_scale)).off == 0;
    };
    if (tolerance_.precision.compute == Compute::as_typed)
      name_narrower_float(verdict_, std::array{Value::of(actual)}, std::array{Value::of(expected)}, false, passes);
  }

  std::optional<std::string> fault_of_the_whole(const Tensor& actual, const Tensor& expected, const Bound& bound,
                                                const Comparison& comparison) const {
    if (comparison.max_abs_error == 0 || tolerance_.is_on_edge_values) return std::nullopt;
    if (const auto most = tolerance_.most_gain(expected.type.dtype); most > 0) {
      if (auto problem = systematic_error(actual, expected, bound, most)) return problem;
    }
    if (tolerance_.min_pcc && comparison.pcc && *comparison.pcc < *tolerance_.min_pcc)
      return fmt::format("PCC is {}, below the required {}", *comparison.pcc, *tolerance_.min_pcc);
    if (tolerance_.min_snr_db && comparison.snr_db && *comparison.snr_db < *tolerance_.min_snr_db)
      return fmt::format("SNR is {:.1f} dB, below the required {} dB", *comparison.snr_db, *tolerance_.min_snr_db);
    return std::nullopt;
  }

  const Tolerance& tolerance_;
  bool several_;
  Verdict verdict_{.status = Status::pass, .stage = "compare"};
  std::vector<std::string_view> notes_;
};

}  // namespace

bool can_judge_by(std::span<const Value> expected, const Hints& hints) {
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (hints.means_infinity || std::ranges::contains(hints.open_outputs, i)) continue;
    if (!std::ranges::all_of(expected[i].tensors, has_finite_or_is_empty)) return false;
  }
  return true;
}

std::vector<Truth> as_truths(std::span<const Value> expected) {
  return {std::from_range, expected | std::views::transform([](const Value& value) { return Truth{.value = value}; })};
}

bool drop_loose_bounds(std::span<Truth> truths, const Hints& hints) {
  for (std::size_t i = 0; i < truths.size(); ++i) {
    auto& [value, bounds, sample] = truths[i];
    if (std::ranges::contains(hints.open_outputs, i)) continue;
    if (!hints.means_infinity && !std::ranges::all_of(value.tensors, has_finite_or_is_empty)) return false;
    const auto* tensor = value.tensor();
    if (tensor != nullptr && !bounds.empty() && is_float(tensor->type.dtype) && is_loose(*tensor, bounds[0]))
      bounds.clear();
  }
  const auto is_all_open = [](const Truth& truth) {
    if (truth.bounds.empty() || truth.bounds[0].bytes.empty()) return false;
    return !has_finite_or_is_empty(truth.bounds[0]);
  };
  return !hints.open_outputs.empty() || truths.empty() || !std::ranges::all_of(truths, is_all_open);
}

std::vector<std::size_t> wrong_elements(const Tensor& actual, const Truth& truth) {
  if (truth.bounds.empty()) return {};
  auto wrong = off_elements(as_sampled(actual, truth), truth.value.tensors[0], {.each = truth.bounds[0].bytes});
  for (auto& index : wrong) index = place_in_whole(truth, index);
  return wrong;
}

Verdict judge(std::span<const Value> actual, std::span<const Truth> truths, const Hints& hints,
              const Tensor* first_operand, const Tolerance& tolerance) {
  const std::vector expected(std::from_range, truths | std::views::transform(&Truth::value));
  if (actual.size() != expected.size()) {
    return {.status = Status::mismatch,
            .stage = "compare",
            .message = fmt::format("{}, expected {}", counted(actual.size(), "output"), expected.size()),
            .difference = Difference::of(Difference::Kind::count)};
  }
  Judge judge{tolerance, expected.size()};
  for (std::size_t i = 0; i < expected.size(); ++i) {
    const auto got = actual[i].type();
    auto wanted = expected[i].type();
    if (const auto& sample = truths[i].sample) wanted.tensors[0].shape = sample->shape;
    if (const auto kind = structural_difference(got, wanted); kind != Difference::Kind::none) {
      const auto difference = Difference::of(kind);
      judge.mismatch(i, difference,
                     fmt::format("wrong {}: {}, expected {}", difference.text, got.text(), wanted.text()));
      return std::move(judge).finish();
    }
  }
  // The oracle's bounds leave open only the ties that the specification does, and an order is no matter of bounds.
  const bool is_bounded =
      std::ranges::any_of(truths, [](const Truth& one) { return !one.bounds.empty() || one.sample; });
  const auto resolved = hints.ties && first_operand != nullptr && (!is_bounded || hints.ties->any_order)
                            ? resolve_ties(*hints.ties, *first_operand, actual, expected)
                            : std::vector(std::from_range, actual);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (std::ranges::contains(hints.open_outputs, i)) {
      judge.note("a random or unspecified output is judged on type and shape");
      continue;
    }
    for (std::size_t item = 0; item < expected[i].tensors.size(); ++item) {
      judge.values(i, resolved[i].tensors[item], truths[i], item, hints.unit_scale);
    }
  }
  return std::move(judge).finish();
}

}  // namespace opsieve
