#include "commands/fuzz/culprit.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>
#include <unordered_set>

#include "commands/fuzz/findings.h"
#include "commands/fuzz/mutations.h"
#include "commands/fuzz/simplifications.h"
#include "engine/test_case.h"

namespace opsieve::fuzz {
namespace {

/// Each try that still hangs takes the whole time limit.
constexpr std::size_t most_hangs = 2;

void note_precision(Precision precision, FindingRecord& record) {
  record.compute = compute_names.at(std::to_underlying(precision.compute));
  record.has_32_bit_integers = precision.has_32_bit_integers;
}

/// `op` reads x0, and perhaps x1.
Draft probe_of(std::string_view type, std::string_view op, const Bench& bench) {
  static const std::map<std::string_view, std::string_view> in_aten{
      {"Add(x0, x1)", R"(aten.add.Tensor<operands="self,other">(x0, x1))"},
      {"MatMul(x0, x1)", R"(aten.mm.default<operands="self,mat2">(x0, x1))"},
      {"Relu(x0)", R"(aten.relu.default<operands="self">(x0))"},
      {"Transpose(x0)", R"(aten.clone.default<operands="self">(x0))"}};
  const bool is_aten = bench.worker.backend().format() == GraphFormat::aten;
  auto draft =
      Draft::parse(fmt::format(R"(<opset_import: ["{2}": {3}]> g ({0}[8,8] x0, {0}[8,8] x1) => (t2) {{ t2 = {1} }})",
                               type, is_aten ? in_aten.at(op) : op, is_aten ? aten_domain : "", is_aten ? 1 : 17));
  draft.prune();
  return draft;
}

Verdict verdict_on(const Draft& probe, const Bench& bench) {
  DraftTest test{bench.lane, probe, 0};
  if (!test.problem().empty()) return {.status = Status::unjudged};
  auto finding = test.run(bench.worker, bench.tolerance);
  if (finding.verdict.status == Status::mismatch) test.explain(finding);
  return finding.verdict;
}

class DraftReducer {
 public:
  DraftReducer(Mutant mutant, Verdict verdict, const Bench& bench)
      : mutant_(std::move(mutant)),
        verdict_(std::move(verdict)),
        bench_(bench),
        signature_(failure_signature(verdict_, mutant_.draft)) {}

  std::optional<Culprit> reduce() && {
    if (!repeats()) {
      if (verdict_.status != Status::mismatch) return std::nullopt;
      // Wrong outputs that do not come again are a fault all the same, such as a read of memory that was never written.
      is_flaky_ = true;
    }
    undo_changes();
    simplify(cuts());
    while (simplify(plainer_forms()) && simplify(cuts())) {
    }
    // In a single op the graph itself shows what the bug needs, unless only its sizes or values changed.
    auto traits = traits_of(mutant_.draft, types_, {});
    if (mutant_.draft.ops.size() > 1 ||
        std::ranges::all_of(traits, [](const Trait& one) { return one.kind == Trait::Kind::op; }))
      traits = traits_of(mutant_.draft, types_, mutant_.changes);
    Culprit culprit{.pattern = {.signature = signature_, .traits = std::move(traits), .is_costly = is_hang()}};
    // Each activation goes wrong on edge values in its own way, and each missing op is to be listed.
    const bool is_alone = mutant_.draft.ops.size() == 1;
    if (!is_alone || (!verdict_.needs_edge_values() && verdict_.status != Status::unsupported))
      simplify(commoner_ops());
    const auto pass = guilty_pass();
    if (verdict_.needs_edge_values() && !is_flaky_) explain();
    const auto* kind = find_backend_kind(bench_.worker.backend().kind);
    culprit.record = describe(mutant_, types_, verdict_, pass, kind != nullptr ? kind->missing_op : "");
    note_precision(bench_.tolerance.precision, culprit.record);
    culprit.verdict = std::move(verdict_);
    return culprit;
  }

 private:
  bool is_hang() const { return verdict_.status == Status::timeout; }

  bool repeats() {
    if (!is_hang() && verdict_.status != Status::crash && verdict_.status != Status::unsupported) bench_.worker.stop();
    const DraftTest test{bench_.lane, mutant_.draft, mutant_.data_seed};
    types_ = test.types();
    values_ = test.values();
    return is_hang() || take(mutant_.draft) || is_late();
  }

  bool is_late() const { return Clock::now() > bench_.deadline || hangs_ >= most_hangs; }

  /// The draft takes the place of the present one if it fails alike.
  bool take(Draft draft) {
    if (is_late() || !tried_.insert(draft.text()).second) return false;
    DraftTest test{bench_.lane, draft, mutant_.data_seed};
    if (!test.problem().empty()) return false;
    auto verdict = test.run(bench_.worker, bench_.tolerance).verdict;
    hangs_ += verdict.status == Status::timeout ? 1U : 0U;
    // A later op may have hidden on typical data what now shows there.
    auto on_edge = verdict;
    on_edge.exposed_by = verdict_.needs_edge_values() ? verdict_.exposed_by : verdict.exposed_by;
    if (failure_signature(on_edge, draft) != signature_) return false;
    signature_ = failure_signature(verdict, draft);
    mutant_.draft = std::move(draft);
    verdict_ = std::move(verdict);
    types_ = test.types();
    values_ = test.values();
    return true;
  }

  void undo_changes() {
    const auto& seed = *mutant_.seed;
    if (!mutant_.changes.empty() && take(seed.draft)) mutant_.changes.clear();
    if (mutant_.changes.size() < 2) return;
    auto alone = single_changes(seed.draft, seed.types, Random(0));
    std::erase_if(alone,
                  [&](const Change& one) { return !std::ranges::contains(mutant_.changes, one.text, &Change::text); });
    const auto found = std::ranges::find_if(alone, [&](const Change& one) { return take(one.applied_to(seed.draft)); });
    if (found != alone.end()) mutant_.changes = {*found};
  }

  bool take_one(Simplification propose) {
    // A change refers to these, and taking it replaces the present ones.
    const auto [draft, types, values] = std::tuple(mutant_.draft, types_, values_);
    Proposals proposals{.draft = draft, .types = types};
    propose(proposals, values);
    return std::ranges::any_of(proposals.changes,
                               [&own = draft, this](const Change& change) { return take(change.applied_to(own)); });
  }

  /// False if none was taken.
  bool simplify(std::span<const Simplification> rows) {
    bool has_changed = false;
    while (std::ranges::any_of(rows, [this](Simplification row) { return take_one(row); })) has_changed = true;
    return has_changed;
  }

  bool is_right_without(std::span<const std::string> passes) {
    if (is_late()) return false;
    DraftTest test{bench_.lane, mutant_.draft, mutant_.data_seed};
    bench_.worker.disable_passes({std::from_range, passes});
    const auto status = test.run(bench_.worker, bench_.tolerance).verdict.status;
    bench_.worker.disable_passes({});
    // A fusion may be all that lets an op run in this type.
    return status == Status::pass || (status == Status::unsupported && verdict_.status != status);
  }

  /// An earlier pass may only prepare the way for the guilty one, so the later half comes first.
  std::string guilty_pass() {
    const auto all = bench_.worker.passes();
    std::span suspects{all};
    while (suspects.size() > 1 && !is_flaky_) {
      const auto half = suspects.size() / 2;
      if (is_right_without(suspects.subspan(half))) {
        suspects = suspects.subspan(half);
      } else if (is_right_without(suspects.first(half))) {
        suspects = suspects.first(half);
      } else {
        return {};
      }
    }
    return suspects.size() == 1 && (all.size() > 1 || is_right_without(all)) ? suspects[0] : "";
  }

  void explain() {
    DraftTest test{bench_.lane, mutant_.draft, mutant_.data_seed};
    auto finding = test.run(bench_.worker, bench_.tolerance);
    test.explain(finding);
    if (finding.verdict.status == verdict_.status) verdict_ = std::move(finding.verdict);
  }

  Mutant mutant_;
  Verdict verdict_;
  const Bench& bench_;
  std::string signature_;
  Types types_;
  std::map<std::string, Tensor> values_;
  std::unordered_set<std::string> tried_;
  std::size_t hangs_ = 0;
  bool is_flaky_ = false;
};

}  // namespace

std::optional<Culprit> find_culprit(Mutant mutant, const Verdict& verdict, const Bench& bench) {
  return DraftReducer(std::move(mutant), verdict, bench).reduce();
}

std::optional<Culprit> find_general_failure(const Bench& bench) {
  Culprit culprit;
  for (const auto* op : {"Add(x0, x1)", "MatMul(x0, x1)", "Relu(x0)"}) {
    const auto draft = probe_of("float", op, bench);
    culprit.verdict = verdict_on(draft, bench);
    const auto signature = failure_signature(culprit.verdict, draft);
    const bool differs = !culprit.pattern.signature.empty() && signature != culprit.pattern.signature;
    if (!is_failure(culprit.verdict.status) || differs) return std::nullopt;
    const bool was_hang = culprit.pattern.is_costly;
    culprit.pattern = {.signature = signature, .hits = 1, .is_costly = culprit.verdict.status == Status::timeout};
    culprit.record = describe_general(draft, culprit.verdict);
    note_precision(bench.tolerance.precision, culprit.record);
    if (was_hang) break;
  }
  return culprit;
}

std::vector<Culprit> find_narrower_types(Bench& bench) {
  std::vector<Culprit> culprits;
  for (const auto& [type, op] :
       {std::pair("float", "MatMul(x0, x1)"), {"double", "Add(x0, x1)"}, {"int64", "Transpose(x0)"}}) {
    const auto draft = probe_of(type, op, bench);
    const auto verdict = verdict_on(draft, bench);
    if (verdict.difference.kind != Difference::Kind::precision) continue;
    auto& culprit = culprits.emplace_back(Culprit{.record = describe_general(draft, verdict), .verdict = verdict});
    note_precision(bench.tolerance.precision, culprit.record);
    auto narrower = bench;
    auto& precision = narrower.tolerance.precision;
    precision.has_32_bit_integers |= !is_float(draft.leaves[0].type.dtype);
    for (const auto compute : {precision.compute, Compute::f32, Compute::tf32, Compute::f16, Compute::bf16}) {
      precision.compute = compute;
      if (verdict_on(draft, narrower).status != Status::pass) continue;
      bench.tolerance.precision = precision;
      break;
    }
  }
  return culprits;
}

}  // namespace opsieve::fuzz
