#include "commands/ops/ops_benchmark.h"

#include <algorithm>
#include <ranges>

#include "commands/ops/details.h"
#include "commands/ops/op_task.h"
#include "engine/benchmark.h"
#include "results/json/codec.h"
#include "results/result.h"
#include "results/run.h"

namespace opsieve {
namespace {

constexpr Pace pace{.rounds = 7, .runs = 1, .seconds = 0.002};
// Each worker holds this much compiled at once.
constexpr std::uint64_t batch_bytes = std::uint64_t{512} << 20;
constexpr std::size_t batch_cases = 200;

class Batch {
 public:
  explicit Batch(engine::Context& context) : context_(context), lane_(context.lane()), run_(context.run()) {}

  /// The results at these places have one case and one set of data.
  void add(std::shared_ptr<const Case> tested, std::span<const Feed> feeds, std::vector<std::size_t> places) {
    TimedGraph graph{.cutout = &tested->cutout,
                     .program = std::to_string(places[0]),
                     .feeds = [feeds = std::vector(std::from_range, feeds)] { return feeds; },
                     .workers = {{.worker = &lane_.reference(tested->cutout.format())}}};
    for (const auto place : places)
      graph.workers.push_back({.worker = &lane_.backend(run_.backend_place(run_.results.at(place).backend))});
    bytes_ += tested->bytes;
    graphs_.push_back(std::move(graph));
    timed_.emplace_back(std::move(tested), std::move(places));
    if (bytes_ > batch_bytes || graphs_.size() >= batch_cases) flush();
  }

  void flush() {
    time_graphs(lane_, graphs_, pace);
    for (std::size_t i = 0; i < graphs_.size(); ++i) {
      // A worker's memory is that of the whole batch.
      for (auto& timed : graphs_[i].workers) {
        if (timed.benchmark) timed.benchmark->peak_memory = 0;
      }
      for (std::size_t next = 1; const auto place : timed_[i].second) {
        auto result = run_.results.at(place);
        result.reference_benchmark = graphs_[i].workers[0].benchmark;
        result.benchmark = graphs_[i].workers[next++].benchmark;
        run_.results.put(place, result);
        context_.notify(ResultArrived{});
      }
    }
    lane_.reference().drop_programs();
    lane_.eager().drop_programs();
    for (std::size_t i = 0; i < run_.backends.size(); ++i) lane_.backend(i).drop_programs();
    graphs_.clear();
    timed_.clear();
    bytes_ = 0;
  }

 private:
  engine::Context& context_;
  Lane& lane_;
  Run& run_;
  std::vector<TimedGraph> graphs_;
  std::vector<std::pair<std::shared_ptr<const Case>, std::vector<std::size_t>>> timed_;
  std::uint64_t bytes_ = 0;
};

}  // namespace

void benchmark_ops(const RunSettings& settings, const OpPlan& plan, engine::Context& context) {
  auto& run = context.run();
  // In each model's order, which real data needs.
  std::map<std::tuple<std::size_t, std::size_t, std::string>, std::vector<std::size_t>> by_node;
  std::size_t count = 0;
  for (std::size_t next = 0; const auto& result : run.results.each()) {
    const auto place = next++;
    if (result.verdict.status != Status::pass && result.verdict.status != Status::mismatch) continue;
    if (result.verdict.compiled_only || is_symbolic(result)) continue;
    const auto& use = result.uses[result.item];
    by_node[{plan.model_of(use), use.node_place, result.case_id}].push_back(place);
    ++count;
  }
  context.notify(Notice{.label = "Timing", .text = "one result at a time"});
  context.notify(WorkPlanned{.to_run = count});
  Batch batch{context};
  InputsOfResults results{settings, plan, context.lane()};
  for (auto& places : by_node | std::views::values) {
    const auto& inputs = results.prepare(run.results.at(places[0]));
    if (inputs.problem().empty()) batch.add(results.tested(), inputs.feeds(), std::move(places));
  }
  batch.flush();
  run.details.merge(Record::of(OpsDetails{.ranking = ranking_of(run)}));
}

}  // namespace opsieve
