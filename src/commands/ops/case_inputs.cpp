#include "commands/ops/case_inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "engine/test_case.h"
#include "engine/test_runner.h"
#include "judge/narrowness.h"
#include "judge/verdict.h"
#include "onnx/graph/join.h"
#include "onnx/plan/domains.h"
#include "tensor/footprint.h"

namespace opsieve {
namespace {

constexpr std::size_t most_donors = 3;
constexpr std::string_view supply_inputs =
    "; if the model is sound, supply valid inputs in test_data_set_0/ beside a model.onnx";

constexpr std::string_view either_data = "generated data or the model's values";
constexpr std::string_view needs_zoo = "it needs its model's own values; give the zoo beside the suite";
constexpr std::uint64_t spare_bytes = std::uint64_t{256} << 20;

void add_note(Verdict& verdict, std::string_view note) {
  verdict.message.append(verdict.message.empty() ? "" : "; ").append(note);
}

bool is_finite(const Tensor& tensor) {
  return !is_float(tensor.type.dtype) || compare(tensor, tensor, {}).finite == tensor.type.part_count();
}

/// An attention mask has one, and infinities inside the group are then meant.
bool has_infinite_constant(const Cutout& cutout) {
  return std::ranges::any_of(cutout.operands, [](const Operand& operand) {
    return operand.value && !std::ranges::all_of(operand.value->tensors, is_finite);
  });
}

/// True for each generated flag of a group, since a random mask can hide a whole row from a Softmax.
StandIns open_masks(const Case& tested) {
  StandIns masks;
  for (std::size_t i = 0; i < tested.cutout.operands.size() && !tested.members.empty(); ++i) {
    const auto& operand = tested.cutout.operands[i];
    const auto* type = operand.type.tensor();
    if (operand.value || type == nullptr || type->dtype != DType::boolean) continue;
    masks[i] =
        Value::of(Tensor::written(*type, [](std::span<std::byte> bytes) { std::ranges::fill(bytes, std::byte{1}); }));
  }
  return masks;
}

std::string note_of_sample(GraphFormat format, std::size_t values) {
  const bool is_aten = format == GraphFormat::aten;
  return fmt::format("{} judged a sample of {}, with the first and the last, and {} all",
                     is_aten ? "bounds for each element" : "the oracle", counted(values, "value"),
                     is_aten ? "one bound" : "the reference");
}

}  // namespace

OracleTerms terms_for_a_case(const Tolerance& tolerance) {
  auto terms = tolerance.terms();
  terms.sample_above = 3e6;
  terms.most_work = 1e8;
  return terms;
}

std::vector<Use> donors_of(std::span<const Use> uses) {
  std::vector<Use> donors;
  for (const auto& use : uses) {
    if (donors.size() < most_donors && (donors.empty() || donors.back().model != use.model)) donors.push_back(use);
  }
  return donors;
}

std::unique_ptr<Tracer> tracer_for(const PlannedModel& model, Lane& lane) {
  return model.resolved.model ? std::make_unique<Tracer>(model.resolved, lane, spare_bytes) : nullptr;
}

bool CaseInputs::can_run() {
  problem_ = case_.blocked;
  double operands = 0;
  for (const auto& operand : case_.cutout.operands) operands += footprint(operand.type);
  if (const auto reason = too_large(std::max(case_.bytes, static_cast<std::uint64_t>(std::min(operands, 0x1p63))))) {
    problem_ = *reason + "; use smaller sizes with --dim, or a larger machine";
    base_.repeatable = false;
  }
  return problem_.empty();
}

// Ops disagree on what a NaN does to them, so one inside a group would be a false alarm even where no output shows it.
bool CaseInputs::stays_finite(std::span<const Feed> feeds) {
  ++reference_runs_;
  const auto inner = lane_.evaluate(with_all_exposed(case_.cutout), feeds).value_or(std::vector<Value>());
  const bool means_infinity = case_.hints.means_infinity || has_infinite_constant(case_.cutout);
  return std::ranges::all_of(inner, [&](const Value& value) {
    return means_infinity ? std::ranges::none_of(value.tensors, has_nan)
                          : std::ranges::all_of(value.tensors, is_finite);
  });
}

bool CaseInputs::accepts(std::uint64_t seed, const StandIns& stand_ins) {
  const auto feeds = [&] {
    auto generated = case_.generate(seed);
    for (const auto& [operand, value] : stand_ins) generated.at(operand) = Feed(value);
    return generated;
  };
  if (!can_run()) return false;
  if (case_.may_leave_domain && !stays_finite(feeds())) {
    problem_ = "generated data leaves the domain of an op inside it";
    return false;
  }
  is_plain_ = stand_ins.empty();
  return ask_judges(feeds, stand_ins.empty() ? "generated data" : either_data);
}

bool CaseInputs::other_data_may_help() const {
  return is_invalid_ ||
         (reference_runs_ > 0 && reference_.status != Status::unsupported && reference_.status != Status::oom);
}

bool CaseInputs::borrow_from(const PlannedModel& model, const Use& use, std::uint64_t seed) {
  is_plain_ = false;
  if (const auto tracer = tracer_for(model, lane_))
    return ask_judges([&] { return capture(model, *tracer, use); }, either_data);
  if (const auto found = model.stand_ins.find(case_.id); found != model.stand_ins.end())
    return accepts(seed, found->second);
  if (!problem_.contains(needs_zoo)) problem_.append(problem_.empty() ? "" : "; ").append(needs_zoo);
  return false;
}

void CaseInputs::prepare_random(std::uint64_t seed, std::span<const Use> uses) {
  if (!can_run()) return;
  const bool is_generated = !case_.needs_real_values;
  if (is_generated && accepts(seed, {})) return;
  if (is_generated && !other_data_may_help()) return;
  if (const auto masks = open_masks(case_); is_generated && !masks.empty() && accepts(seed, masks)) {
    note_ = "there was no answer for random flags, so all were true";
    return;
  }
  for (const auto& use : donors_of(uses)) {
    const auto model = models_(use.model);
    const auto digest = model->data_digest();
    base_.models_read.push_back(model->path);
    base_.donors.push_back(digest);
    if (borrow_from(*model, use, seed)) {
      base_.donors = {digest};
      note_ = "there was no answer for generated data, so values captured from a model were used";
      return;
    }
    if (reference_.status == Status::timeout) return;
  }
}

void CaseInputs::prepare_real(const PlannedModel& model, Tracer* tracer, const Use& use) {
  base_.models_read = {model.path};
  if (!can_run()) return;
  if (tracer != nullptr) {
    ask_judges([&] { return capture(model, *tracer, use); }, "the model's values");
  } else {
    give_up(needs_zoo);
  }
}

void CaseInputs::give_up(std::string_view reason) {
  problem_ = reason;
  base_.repeatable = false;
}

std::expected<std::vector<Feed>, Refusal> CaseInputs::capture(const PlannedModel& model, Tracer& tracer,
                                                              const Use& use) const {
  const auto& nodes = model.nodes;
  auto ids = use.group.empty() ? nodes[use.node].inputs : std::vector<ValueId>{};
  for (const auto& [member, operand] : case_.origins) ids.push_back(nodes[use.group[member]].inputs[operand]);
  return tracer.capture(ids, case_.cutout.operands);
}

bool CaseInputs::ask_judges(const std::function<std::expected<std::vector<Feed>, Refusal>()>& get_feeds,
                            std::string_view data) {
  try {
    auto feeds = get_feeds();
    if (!feeds) {
      problem_ +=
          fmt::format("{}its real inputs are unknown, because {}", problem_.empty() ? "" : "; ", feeds.error().message);
      problem_ += feeds.error().unsupported ? "; give --reference a back end that runs it" : supply_inputs;
      // An upstream node may have met a limit.
      base_.repeatable = base_.repeatable && feeds.error().unsupported;
      return false;
    }
    feeds_ = *std::move(feeds);
    stage_again();
  } catch (const UserError& error) {
    give_up(error.full_text());
    return false;
  }
  truths_.clear();
  reference_ = {.status = Status::not_run};
  is_bounded_ = is_invalid_ = false;
  if (!oracle_judges()) return ask_reference(data);
  const auto* truths = truths_for({}, false);
  const auto& first = truths_.begin()->second;
  if (truths == nullptr && first.error().kind == NoTruth::Kind::invalid) {
    is_invalid_ = true;
    problem_ =
        fmt::format("{} is invalid on {} ({}){}", case_.qualified_op, data, first.error().message, supply_inputs);
    return false;
  }
  is_bounded_ = truths != nullptr;
  // The reference screens the elements that a sample leaves out.
  const bool is_whole =
      truths != nullptr && std::ranges::none_of(*truths, [](const Truth& one) { return one.sample.has_value(); });
  if (!is_whole && ask_reference(data)) return true;
  const bool is_known = truths != nullptr || first.error().kind == NoTruth::Kind::too_large;
  if (!is_whole && (!is_known || truths_for({}, true) == nullptr)) return false;
  reference_.status = Status::not_run;
  problem_.clear();
  return true;
}

void CaseInputs::stage_again() {
  job_ = lane_.stage(case_.cutout, feeds_);
  staged_as_ = lane_.jobs_staged();
}

const std::vector<Truth>* CaseInputs::truths_for(const Tolerance& tolerance, bool is_whole) {
  auto found = truths_.find({tolerance.precision, is_whole});
  if (found == truths_.end()) {
    // A given tolerance takes the place of these bounds, so they need not follow it.
    const Tolerance plain{.precision = tolerance.precision};
    auto truths =
        lane_.ask_oracle(job_, is_whole ? OracleTerms{.precision = plain.precision, .most_work = most_oracle_work}
                                        : terms_for_a_case(plain));
    if (truths && !drop_loose_bounds(*truths, case_.hints))
      truths = std::unexpected(NoTruth{.kind = NoTruth::Kind::invalid, .message = "it gives nothing finite"});
    found = truths_.emplace(std::pair(tolerance.precision, is_whole), std::move(truths)).first;
  }
  return found->second ? &*found->second : nullptr;
}

bool CaseInputs::ask_reference(std::string_view data) {
  reference_ = lane_.ask_reference(job_);
  ++reference_runs_;
  base_.add_conditions(reference_);

  const auto& op = case_.qualified_op;
  if (reference_.status == Status::unsupported) {
    problem_ = fmt::format("{} is unsupported by the reference{} ({}); give --reference a back end that runs it", op,
                           oracle_judges() ? " and the oracle" : "", reference_.message);
  } else if (reference_.status == Status::timeout || reference_.status == Status::oom) {
    problem_ = fmt::format("the reference could not finish {}: {}; raise that limit", op, reference_.message);
  } else if (reference_.status != Status::pass) {
    problem_ = fmt::format("the reference cannot run {} on {} ({}){}", op, data, reference_.message, supply_inputs);
  } else if (reference_.outputs.size() != case_.cutout.output_count) {
    problem_ = fmt::format("the reference gave {} for {}, which has {}; give another --reference",
                           counted(reference_.outputs.size(), "output"), op, case_.cutout.output_count);
  } else if (!can_judge_by(reference_.outputs, case_.hints)) {
    problem_ = fmt::format("the reference gives nothing finite for {} on {}{}", op, data, supply_inputs);
  } else {
    problem_.clear();
  }
  return problem_.empty();
}

Finding CaseInputs::conditions() const {
  auto finding = base_;
  if (problem_.empty()) return finding;
  finding.verdict = {
      .status = Status::unjudged, .stage = reference_.stage.empty() ? "import" : reference_.stage, .message = problem_};
  return finding;
}

Verdict CaseInputs::judge(std::span<const Value> actual, const Tolerance& tolerance) {
  const auto* operand = job_.first_operand ? &*job_.first_operand : nullptr;
  const auto by = [&](JudgedBy judge, std::span<const Truth> truths) {
    auto verdict = opsieve::judge(actual, truths, case_.hints, operand, tolerance);
    verdict.judged_by = judge;
    if (verdict.status == Status::pass && !note_.empty()) add_note(verdict, note_);
    return verdict;
  };
  const auto* sample = is_bounded_ ? truths_for(tolerance, false) : nullptr;
  if (reference_.status == Status::pass) {
    auto screened = by(JudgedBy::reference, as_truths(reference_.outputs));
    if (!oracle_judges() || (screened.status == Status::pass && sample == nullptr)) return screened;
    if (screened.status == Status::pass && by(JudgedBy::oracle, *sample).status == Status::pass) {
      screened.judged_by = JudgedBy::oracle;
      add_note(screened, note_of_sample(format_, sample->at(0).value.tensors.at(0).type.count()));
      return screened;
    }
    if (truths_for(tolerance, true) == nullptr)
      return screened.status == Status::pass ? by(JudgedBy::oracle, *sample) : screened;
  }
  const bool needs_whole =
      sample == nullptr || std::ranges::any_of(*sample, [](const Truth& one) { return one.sample.has_value(); });
  const auto* truths = needs_whole ? truths_for(tolerance, true) : sample;
  // A narrow precision may leave every element open, and one bound for the tensor then decides.
  const auto loose = truths == nullptr ? data_set({}).expected : std::vector<Value>();
  auto verdict = truths != nullptr ? by(JudgedBy::oracle, *truths) : by(JudgedBy::oracle, as_truths(loose));
  if (verdict.status != Status::mismatch || truths == nullptr) return verdict;
  const std::vector expected(std::from_range, *truths | std::views::transform(&Truth::value));
  name_narrower_float(verdict, actual, expected, multiplies(case_.cutout), [&](Compute compute) {
    const auto narrow =
        tolerance.in({.compute = compute, .has_32_bit_integers = tolerance.precision.has_32_bit_integers});
    const auto* own = truths_for(narrow, false);
    return own != nullptr && opsieve::judge(actual, *own, case_.hints, operand, narrow).status == Status::pass;
  });
  return verdict;
}

void CaseInputs::add_second_opinion(std::span<const Value> actual, const Tolerance& tolerance, Verdict& verdict) {
  const auto* truths = oracle_judges() ? nullptr : truths_for(tolerance, true);
  if (truths == nullptr) return;
  const auto agrees_with = [&](std::span<const Value> outputs) {
    const auto* operand = job_.first_operand ? &*job_.first_operand : nullptr;
    return opsieve::judge(outputs, *truths, case_.hints, operand, tolerance).status == Status::pass;
  };
  using enum SecondOpinion;
  const bool with_reference = agrees_with(reference_.outputs);
  verdict.second_opinion =
      agrees_with(actual) ? (with_reference ? both : backend) : (with_reference ? reference : neither);
  if (verdict.second_opinion == backend)
    verdict.message += "; the oracle sides with this back end, so the reference is the one that is wrong";
}

DataSet CaseInputs::data_set(const Tolerance& tolerance) {
  DataSet set{.feeds = feeds_, .judged_by = JudgedBy::reference};
  if (!is_staged()) stage_again();
  for (const auto& own : {tolerance, Tolerance()}) {
    const auto* truths = oracle_judges() ? truths_for(own, true) : nullptr;
    if (truths == nullptr) continue;
    set.expect(*truths);
    return set;
  }
  reference_ = lane_.ask_reference(job_);
  set.expected.assign_range(reference_.outputs | std::views::transform(&Value::owned));
  return set;
}

}  // namespace opsieve
