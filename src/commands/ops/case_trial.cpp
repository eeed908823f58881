#include "commands/ops/case_trial.h"

#include <fmt/format.h>

#include <ranges>

#include "base/text.h"
#include "engine/test_runner.h"
#include "judge/narrowness.h"
#include "judge/verdict.h"
#include "tensor/elements.h"

namespace opsieve {
namespace {

constexpr const char* program_name = "case";
/// A larger case gets fewer runs, since an op's small cases show as much. --strict checks the conventions of all.
constexpr std::uint64_t small_case_bytes = 1 << 20;
constexpr std::uint64_t cheap_compilation_bytes = 256 << 10;

bool is_passing(const Finding& finding) { return finding.verdict.status == Status::pass; }

void add_conditions(const Finding& from, Finding& to) {
  to.repeatable = to.repeatable && from.repeatable;
  to.seconds = std::max(to.seconds, from.seconds);
  to.memory = std::max(to.memory, from.memory);
  to.backend_seconds = to.backend_seconds.value_or(0) + from.backend_seconds.value_or(0);
}

/// The failure takes the place of the pass, whose conditions and departures still hold.
void take_failure(Finding failure, Finding& finding) {
  add_conditions(finding, failure);
  failure.donors = std::move(finding.donors);
  failure.models_read = std::move(finding.models_read);
  failure.verdict.departures = std::move(finding.verdict.departures);
  finding = std::move(failure);
}

std::vector<std::string> names_of(std::span<const Profile> profiles) {
  std::vector<std::string> names;
  for (const auto profile : profiles) {
    if (!std::ranges::contains(names, name_of(profile))) names.emplace_back(name_of(profile));
  }
  return names;
}

/// "where x > 88.7", from the inputs of the wrong elements.
std::string where_in_words(std::span<const double> inputs) {
  const auto [lowest, highest] = std::ranges::minmax(inputs);
  const auto [least, most] = std::ranges::minmax(inputs | std::views::transform([](double x) { return std::abs(x); }));
  if (lowest == highest) return fmt::format("where x = {:.4g}", lowest);
  if (most < 0.01) return fmt::format("where |x| <= {:.3g}", most);
  if (least < 5)
    return fmt::format("as where x = {:.7g}", std::ranges::min(inputs, {}, [](double x) { return std::abs(x); }));
  if (lowest > 0) return fmt::format("where x >= {:.3g}", lowest);
  return highest < 0 ? fmt::format("where x <= {:.3g}", highest) : fmt::format("where |x| >= {:.3g}", least);
}

}  // namespace

CaseTrial::CaseTrial(Lane& lane, Worker& worker, const Case& tested, CaseInputs& inputs, Tolerance tolerance,
                     std::uint64_t seed, Effort effort)
    : lane_(lane),
      worker_(worker),
      case_(tested),
      inputs_(inputs),
      tolerance_(std::move(tolerance)),
      seed_(seed),
      effort_(effort) {
  if (effort != Effort::typical && inputs.problem().empty() && inputs.takes_edge_values()) edges_.emplace(tested);
}

std::vector<CaseTrial::Draw> CaseTrial::draws(bool of_conventions) const {
  const bool is_small = case_.bytes <= small_case_bytes;
  if (!edges_ || (of_conventions && !(is_small && effort_ == Effort::full) && !tolerance_.is_strict)) return {};
  std::vector<Draw> all;
  for (auto& profiles : edges_->runs(false, of_conventions)) {
    const bool branches = !profiles.empty() && profiles[0] >= Profile::other_branch;
    if (is_small || branches || all.size() < (case_.bytes <= 4 * small_case_bytes ? 2U : 1U))
      all.push_back({.profiles = std::move(profiles), .range = tolerance_.precision});
  }
  if (effort_ != Effort::full || !worker_.backend().compiles_quickly || case_.bytes > cheap_compilation_bytes)
    return all;
  for (auto& profiles : edges_->runs(true, of_conventions) | std::views::take(2))
    all.push_back({.profiles = std::move(profiles), .is_of_weights = true, .range = tolerance_.precision});
  return all;
}

Finding CaseTrial::run_typical() {
  if (!inputs_.is_staged()) {
    inputs_.stage_again();
  } else if (has_other_inputs_) {
    restage_inputs(inputs_.job(), case_.cutout, inputs_.feeds(), lane_.memory());
  }
  has_other_inputs_ = false;
  worker_.drop_programs();
  const TestCase test_case{
      .stage = [this](std::size_t, const JobOptions& options) { return inputs_.job().with(options); },
      .judge = [this](std::size_t, std::span<const Value> actual) { return inputs_.judge(actual, tolerance_); }};
  return run_test(lane_, worker_, test_case, {.program = edges_ ? program_name : "", .constants_stay = true},
                  inputs_.conditions());
}

std::optional<CaseTrial::Tried> CaseTrial::run_on(const Draw& draw) {
  if (!edges_) return std::nullopt;
  return run_feeds(
      draw, edges_->draw({std::from_range, inputs_.feeds()}, draw.profiles, draw.is_of_weights, draw.range, seed_));
}

std::optional<CaseTrial::Tried> CaseTrial::run_feeds(const Draw& draw, std::vector<Feed> feeds) {
  Tried tried{.feeds = std::move(feeds), .tolerance = tolerance_};
  auto& tolerance = tried.tolerance;
  tolerance.is_on_edge_values = true;
  tolerance.holds_to_conventions = std::ranges::any_of(draw.profiles, is_convention);
  tolerance.tells_zeros_apart = std::ranges::contains(draw.profiles, Profile::negative_zero);
  // A kept program reads its constants in place, so it must go once anything else is staged.
  if (draw.is_of_weights || !inputs_.is_staged()) worker_.drop_programs();
  if (!draw.is_of_weights && !inputs_.is_staged()) inputs_.stage_again();
  auto job = draw.is_of_weights ? lane_.stage(case_.cutout, tried.feeds) : inputs_.job();
  if (!draw.is_of_weights) restage_inputs(job, case_.cutout, tried.feeds, lane_.memory());
  has_other_inputs_ = true;

  auto truths = lane_.ask_oracle(job, terms_for_a_case(tolerance));
  if (!truths ||
      std::ranges::any_of(*truths, [](const Truth& one) { return one.bounds.size() < one.value.tensors.size(); }))
    return std::nullopt;
  tried.truths = *std::move(truths);
  std::vector<ValueType> types;
  for (const auto& truth : tried.truths) {
    auto& type = types.emplace_back(truth.value.type());
    if (truth.sample) type.tensors[0].shape = truth.sample->shape;
  }
  if (!edges_ || !edges_->allows(types)) return std::nullopt;
  const auto* operand = job.first_operand ? &*job.first_operand : nullptr;
  const TestCase test_case{.stage = [&](std::size_t, const JobOptions& options) { return job.with(options); },
                           .judge =
                               [&](std::size_t, std::span<const Value> actual) {
                                 return judge(actual, tried.truths, case_.hints, operand, tolerance);
                               }};
  tried.finding =
      run_test(lane_, worker_, test_case, {.program = draw.is_of_weights ? "" : program_name, .constants_stay = true});
  if (tried.finding.verdict.stage == "compare")
    tried.finding.verdict.judged_by = lane_.judge_of(job.format(), JudgedBy::oracle);
  return tried;
}

Finding CaseTrial::run() {
  failed_.reset();
  witness_.reset();
  if (!inputs_.problem().empty()) return inputs_.conditions();
  auto finding = run_typical();
  if (!is_passing(finding) || finding.verdict.compiled_only) return finding;
  for (const auto& draw : draws(false)) {
    auto tried = run_on(draw);
    if (!tried) continue;
    if (is_passing(tried->finding)) {
      add_conditions(tried->finding, finding);
      continue;
    }
    take_failure(tried->finding, finding);
    finding.verdict.exposed_by =
        draw.profiles.empty() ? std::vector<std::string>{typical_data} : names_of(draw.profiles);
    failed_ = draw;
    witness_ = std::move(tried);
    break;
  }
  // A crash must stay the latest thing that its worker did, for the engine to confirm.
  if (is_passing(finding) || finding.verdict.status == Status::mismatch) check_conventions(finding);
  // The next back end finds the typical data where it was.
  if (has_other_inputs_) inputs_.forget_staging();
  if (!failed_ || finding.verdict.status == Status::mismatch) finding.actual.clear();
  return finding;
}

void CaseTrial::check_conventions(Finding& finding) {
  for (const auto& mixed : draws(true)) {
    const auto all = run_on(mixed);
    if (!all || is_passing(all->finding)) continue;
    for (const auto profile : mixed.profiles) {
      const Draw alone{.profiles = {profile}, .is_of_weights = mixed.is_of_weights, .range = mixed.range};
      auto& departures = finding.verdict.departures;
      if (std::ranges::contains(departures, name_of(profile), &Departure::topic)) continue;
      auto tried = mixed.profiles.size() == 1 ? all : run_on(alone);
      if (!tried || is_passing(tried->finding)) continue;
      finding.repeatable = finding.repeatable && tried->finding.repeatable;
      departures.push_back(
          {.topic = std::string(name_of(profile)), .how = shortened(tried->finding.verdict.message, 200)});
      if (!tolerance_.is_strict || !is_passing(finding)) continue;
      take_failure(tried->finding, finding);
      finding.verdict.exposed_by = names_of(alone.profiles);
      failed_ = alone;
      witness_ = std::move(tried);
    }
  }
}

bool CaseTrial::explain_as_state(Finding& finding) {
  const Draw other{.range = tolerance_.precision};
  if (!is_passing(run_typical())) return false;
  auto second = run_on(other);
  if (!second || is_passing(second->finding)) return false;
  worker_.drop_programs();
  const auto first = run_on(other);
  needs_first_run_ = first && is_passing(first->finding);
  take_failure(second->finding, finding);
  auto& verdict = finding.verdict;
  verdict.exposed_by = {typical_data};
  if (needs_first_run_)
    verdict.reword("right on the first run of a compiled program; on the second, " + verdict.message);
  if (needs_first_run_ && verdict.status == Status::mismatch)
    verdict.difference = {.kind = Difference::Kind::state, .text = "a second run depends on the first"};
  witness_ = std::move(second);
  return true;
}

void CaseTrial::explain_as_precision(const Draw& draw, Tried& tried) {
  auto& verdict = tried.finding.verdict;
  if (verdict.status != Status::mismatch || verdict.difference.kind != Difference::Kind::values) return;
  const std::vector expected(std::from_range, tried.truths | std::views::transform(&Truth::value));
  const auto passes_in = [&](Precision precision) {
    const auto declared = std::exchange(tolerance_.precision, precision);
    const auto again = run_on({.profiles = draw.profiles, .is_of_weights = draw.is_of_weights, .range = precision});
    tolerance_.precision = declared;
    return again && is_passing(again->finding);
  };
  name_narrower_float(verdict, tried.finding.actual, expected, false, [&](Compute compute) {
    return passes_in({.compute = compute, .has_32_bit_integers = draw.range.has_32_bit_integers});
  });
  const auto is_wide = [](const Operand& operand) {
    const auto* type = operand.type.tensor();
    return !operand.value && type != nullptr && (type->dtype == DType::i64 || type->dtype == DType::u64);
  };
  const bool has_wide_values = std::ranges::any_of(draw.profiles, [](Profile profile) {
    return profile == Profile::large || profile == Profile::wide || profile == Profile::limits;
  });
  if (verdict.difference.is_general()) return;
  const auto& actual = tried.finding.actual;
  if (!draw.range.has_32_bit_integers && has_wide_values && fits_32_bits(actual) &&
      std::ranges::any_of(case_.cutout.operands, is_wide) &&
      passes_in({.compute = draw.range.compute, .has_32_bit_integers = true})) {
    verdict.difference = narrower_integers();
  } else if (actual.size() == 1 && actual[0].tensor() != nullptr) {
    const auto& output = actual[0].tensors[0];
    verdict.difference = detour_through_f32(output, expected[0].tensors[0], wrong_elements(output, tried.truths[0]))
                             .value_or(verdict.difference);
  }
}

std::string CaseTrial::narrow_down(const Draw& draw, Tried& tried) {
  const auto* output = tried.finding.actual.empty() ? nullptr : tried.finding.actual[0].tensor();
  const auto is_values = tried.finding.verdict.difference.coarse_name() == "values";
  if (!edges_ || !edges_->is_pointwise() || !is_values || output == nullptr || draw.is_of_weights) return {};
  std::map<std::size_t, Tensor> drawn;  // the inputs that have the output's shape
  for (std::size_t i = 0; i < tried.feeds.size(); ++i) {
    const auto* type = tried.feeds[i].type().tensor();
    if (!case_.cutout.operands[i].constant && type != nullptr && type->shape == output->type.shape)
      drawn[i] = tried.feeds[i].value().tensors[0];
  }
  const auto wrong = wrong_elements(*output, tried.truths[0]);
  if (drawn.empty() || wrong.empty()) return {};
  const auto& x = drawn.begin()->second;
  std::vector inputs(std::from_range, wrong | std::views::transform([&](std::size_t i) { return x.number(i); }));
  const auto mildest = std::ranges::min(
      wrong, {}, [&](std::size_t i) { return std::isnan(x.number(i)) ? INFINITY : std::abs(x.number(i)); });
  const auto gives_nan = std::ranges::all_of(wrong, [&](std::size_t i) { return std::isnan(output->number(i)); });
  std::vector feeds(std::from_range, inputs_.feeds());
  for (const auto& [i, tensor] : drawn) {
    feeds[i] = Feed(Value::of(Tensor::written(tensor.type, [&](std::span<std::byte> bytes) {
      inputs_.feeds()[i].write(0, bytes);
      store_bits(tensor.type.dtype, bytes, mildest, load_bits(tensor.type.dtype, tensor.bytes, mildest));
    })));
  }
  if (auto milder = run_feeds(draw, std::move(feeds)); milder && milder->finding.verdict.status == Status::mismatch)
    tried.feeds = std::move(milder->feeds);
  std::erase_if(inputs, [](double value) { return std::isnan(value); });
  if (drawn.size() > 1 || inputs.empty()) return {};
  return fmt::format("{} {}", gives_nan ? "NaN" : "wrong", where_in_words(inputs));
}

void CaseTrial::explain(Finding& finding) {
  auto& verdict = finding.verdict;
  // Each try of a hang would take the whole time limit, and a bug of state may not come again.
  if (!failed_ || !witness_ || !is_failure(verdict.status) || !verdict.after.empty() || !finding.repeatable) return;
  const auto failed = *failed_;
  const auto status = verdict.status;
  const bool is_convention_only = std::ranges::any_of(failed.profiles, is_convention);
  if (!is_convention_only && !failed.is_of_weights && explain_as_state(finding)) return inputs_.forget_staging();
  std::vector<Profile> showing;
  std::string where;
  for (const auto profile : failed.profiles) {
    const Draw alone{.profiles = {profile}, .is_of_weights = failed.is_of_weights, .range = failed.range};
    auto tried = run_on(alone);
    if (!tried || tried->finding.verdict.status != status) continue;
    showing.push_back(profile);
    if (showing.size() > 1) continue;
    for (auto& value : tried->finding.actual) value = value.owned();
    if (!is_convention_only) explain_as_precision(alone, *tried);
    where = narrow_down(alone, *tried);
    take_failure(tried->finding, finding);
    witness_ = std::move(tried);
  }
  inputs_.forget_staging();
  if (failed.profiles.empty()) return;
  verdict.exposed_by = names_of(showing.empty() ? failed.profiles : showing);
  verdict.reword(fmt::format("right on typical data; {} on {} {}: {}",
                             where.empty() ? (status == Status::mismatch ? "wrong" : "it fails") : where + ",",
                             some_of(verdict.exposed_by, 4), failed.is_of_weights ? "weights" : "values",
                             verdict.message));
}

void CaseTrial::add_data(OnnxTest& test) {
  test.tolerance = witness_ ? witness_->tolerance : tolerance_;
  if (!witness_ || needs_first_run_) test.samples.push_back(inputs_.data_set(tolerance_));
  if (!witness_) return;
  DataSet sample{.feeds = witness_->feeds};
  add_exact(lane_, test, sample);
  test.samples.push_back(std::move(sample));
}

}  // namespace opsieve
