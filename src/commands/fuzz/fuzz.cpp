#include "commands/fuzz/fuzz.h"

#include <fmt/format.h>

#include <deque>
#include <ranges>

#include "base/error.h"
#include "commands/fuzz/campaign.h"
#include "commands/fuzz/finding_task.h"
#include "commands/fuzz/findings.h"
#include "commands/fuzz/search.h"
#include "results/json/codec.h"
#include "results/run.h"

namespace opsieve::fuzz {
namespace {

/// A failure that comes at the end of the budget may still be reduced for this share of it.
constexpr double share_for_last_reductions = 0.05;

class FuzzCommand final : public engine::Command {
 public:
  explicit FuzzCommand(const FuzzSettings& settings)
      : engine::Command({.name = command_name}), settings_(settings), run_settings_(settings.ops.run) {}

  std::string plan(engine::Context& context) override {
    auto& run = context.run();
    run.left_out.is_sample = true;
    seeds_ = built_in_seeds(run_settings_.backends, context);
    auto loaded = counted(seeds_.size(), "built-in seed");
    if (!settings_.ops.zoo.empty() || !settings_.ops.suites.empty()) {
      auto [own, left_out] = seeds_of_zoo(settings_.ops, context);
      loaded += fmt::format(", and {} from {}", with_commas(own.size()), counted(run.loaded_count(), "model"));
      if (left_out > 0) loaded += fmt::format("; {} other ops and groups cannot be seeds", with_commas(left_out));
      for (auto& seed : own) seed.is_of_zoo = true;
      seeds_.append_range(own);
    }
    for (const auto& backend : run.backends) {
      campaigns_.push_back(
          read_campaign(settings_.store, backend.label, run.seed, [&](const Event& event) { context.notify(event); }));
      const auto format = run_settings_.backends[run.backend_place(backend.label)].format();
      for (std::size_t i = 0; i < seeds_.size(); ++i) {
        if (format_of_domain(seeds_[i].draft.domain) != format) continue;
        auto result = result_for(seeds_[i].draft, ResultKind::seed, seeds_[i].id, backend.label);
        result.item = i;
        run.results.add(std::move(result));
      }
    }
    if (!settings_.is_shard) add_earlier_causes(context, [](const Result&, const FindingRecord&) { return true; });
    return loaded;
  }

  // Shards must plan alike whatever their stores hold, and each needs all the known causes. Any other run needs those
  // of its seeds, although -k may not name them, since the search has gone past the graphs that would show them.
  void prepare(engine::Context& context) override {
    std::set<std::string> ids;
    std::set<std::pair<std::string, std::string>> seeds;
    for (const auto& result : context.run().results.each()) {
      ids.insert(result.id);
      if (result.kind == ResultKind::seed && result.verdict.status == Status::not_run)
        seeds.emplace(result.backend, seeds_[result.item].name);
    }
    add_earlier_causes(context, [&](Result& result, const FindingRecord& record) {
      if (ids.contains(result.id) || !(settings_.is_shard || seeds.contains({result.backend, record.seed})))
        return false;
      context.expect(result);
      return true;
    });
  }

  engine::Work work_for(const Result& result) const override {
    return {.unit = result.item, .waits = result.kind == ResultKind::seed};
  }

  std::unique_ptr<engine::Task> open(const Result& first, engine::Context& context) override {
    return finding_task(known_.at(first.item), run_settings_.tolerance, context.lane());
  }

  bool next_round(engine::Context& context) override {
    forget_what_passes(context.run());
    while (searches_.empty() || searches_.back().is_over()) {
      if (searches_.size() == run_settings_.backends.size()) return false;
      start_search(context.run());
    }
    for (auto& culprit : searches_.back().run_round(context)) take(std::move(culprit), context);
    show_status(context);
    return true;
  }

  void finish(engine::Context& context) override {
    auto& run = context.run();
    forget_what_passes(run);
    std::vector<Tally> tallies(run.backends.size());
    for (std::size_t i = 0; i < tallies.size(); ++i) {
      if (i < searches_.size()) tallies[i] = searches_[i].tally();
      tallies[i].backend = run.backends[i].label;
    }
    for (const auto item : gone_) {
      const auto& known = known_[item];
      auto& tally = tallies[known.backend];
      if (known.verdict) ++tally.unrepeated;
      if (!known.verdict) tally.fixed.push_back(known.case_id);
    }
    run.details.set(command_name, tallies);
    run.results.update([&](Result& result) { return conclude(result, run); });
    run.results.erase_if([this](const Result& result) {
      return result.kind == ResultKind::seed ? result.verdict.status == Status::not_run : gone_.contains(result.item);
    });
    if (settings_.saves_campaigns) save_campaigns(settings_.store, run);
  }

 private:
  void add_earlier_causes(engine::Context& context, const std::function<bool(Result&, const FindingRecord&)>& admit) {
    for (std::size_t backend = 0; backend < campaigns_.size(); ++backend) {
      for (const auto& [id, record] : campaigns_[backend].findings) {
        try {
          auto result = result_of_new({.case_id = id, .backend = backend, .record = record}, context.run());
          if (admit(result, record)) context.run().results.add(std::move(result));
        } catch (const UserError& error) {
          context.notify(Notice::warning(fmt::format("the stored graph of {} is damaged: {}", id, error.what())));
        }
      }
    }
  }

  Result result_of_new(Known known, const Run& run) {
    auto result = result_for(Draft::parse(known.record.graph), ResultKind::finding, known.case_id,
                             run.backends[known.backend].label);
    result.item = known_.size();
    known_.push_back(std::move(known));
    return result;
  }

  /// A cause that has gone must not stand for a later failure. Nor may one that the gate has left out.
  void forget_what_passes(const Run& run) {
    for (; rows_seen_ < run.results.size(); ++rows_seen_) {
      const auto brief = run.results.brief(rows_seen_);
      if (brief.kind != ResultKind::finding) continue;
      const auto item = run.results.at(rows_seen_).item;
      const bool has_gone = brief.status == Status::pass || brief.status == Status::unjudged;
      standing_.erase(item);
      (has_gone ? gone_ : standing_).insert(item);
    }
  }

  /// Back ends take turns, and each has an equal share of the time that is left.
  void start_search(const Run& run) {
    const auto backend = searches_.size();
    std::vector<const Seed*> seeds;
    for (const auto& result : run.results.each([](const Rows::Brief& one) { return one.status == Status::not_run; })) {
      if (result.kind == ResultKind::seed && run.backend_place(result.backend) == backend)
        seeds.push_back(&seeds_[result.item]);
    }
    SearchLimits limits{.count = settings_.count.value_or(SIZE_MAX)};
    if (const auto budget = settings_.budget) {
      const auto from_now = [](double seconds) {
        return Clock::now() +
               std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(std::min(seconds, 1e9)));
      };
      const double share = (*budget - seconds_since(start_)) / static_cast<double>(run.backends.size() - backend);
      limits.deadline = from_now(share);
      limits.last_reduction = from_now(share + std::max(share_for_last_reductions * *budget, 2.0));
    }
    searches_.emplace_back(seeds, run_settings_, backend,
                           run_settings_.reuse_results ? campaigns_[backend].positions : Counts(), limits);
  }

  void take(Culprit culprit, engine::Context& context) {
    const auto backend = searches_.size() - 1;
    const auto id = case_id_of(culprit.record);
    for (const auto item : standing_) {
      auto& known = known_[item];
      if (known.backend != backend || (known.case_id != id && !have_one_cause(known.record, culprit.record))) continue;
      auto& ops = known.record.ops;
      if (known.record.group == missing_types && !std::ranges::contains(ops, culprit.record.ops[0]))
        ops.insert(std::ranges::upper_bound(ops, culprit.record.ops[0]), culprit.record.ops[0]);
      return;
    }
    culprit.record.found_after = seconds_since(start_);
    standing_.insert(known_.size());
    context.add(result_of_new(
        {.case_id = id, .backend = backend, .record = std::move(culprit.record), .verdict = std::move(culprit.verdict)},
        context.run()));
  }

  void show_status(engine::Context& context) const {
    const auto backend = searches_.size() - 1;
    const auto is_bug = [&](std::size_t item) {
      return known_[item].backend == backend && known_[item].record.kind != FindingRecord::Kind::missing;
    };
    auto text = fmt::format("{}: {} judged, {}", context.run().backends[backend].label,
                            counted(searches_.back().tally().judged, "graph"),
                            counted(static_cast<std::size_t>(std::ranges::count_if(standing_, is_bug)), "bug"));
    if (const auto budget = settings_.budget)
      text += fmt::format("   ~{} left", duration_text(std::max(*budget - seconds_since(start_), 0.0)));
    context.notify(Working{.label = "Fuzzing", .text = text});
  }

  /// True if it has changed the result.
  bool conclude(Result& result, const Run& run) const {
    if (result.kind == ResultKind::finding) {
      if (is_failure(result.verdict.status)) result.verdict.details.set(FindingRecord::key, known_[result.item].record);
      return true;
    }
    const auto backend = run.backend_place(result.backend);
    if (backend >= searches_.size() || !searches_[backend].passes().contains(result.case_id)) return false;
    const auto passes = searches_[backend].passes().at(result.case_id);
    result.verdict = run.backends[backend].only_compiles()
                         ? Verdict::compiled(run.backends[backend].stages.back())
                         : Verdict{.status = Status::pass, .stage = "compare", .judged_by = JudgedBy::oracle};
    result.verdict.message = fmt::format(
        "{} of the graphs from this seed passed; those that failed are under their causes", with_commas(passes));
    result.verdict.metrics.more.put({"passed", passes});
    return true;
  }

  const FuzzSettings& settings_;
  const RunSettings& run_settings_;
  Clock::time_point start_ = Clock::now();
  std::vector<Seed> seeds_;
  std::vector<Campaign> campaigns_;  // by back end
  std::deque<Search> searches_;      // the same, as far as they have begun
  std::deque<Known> known_;
  std::set<std::size_t> standing_;  // places in `known_`
  std::set<std::size_t> gone_;
  std::size_t rows_seen_ = 0;
};

}  // namespace

std::unique_ptr<engine::Command> fuzz_command(const FuzzSettings& settings) {
  return std::make_unique<FuzzCommand>(settings);
}

}  // namespace opsieve::fuzz
