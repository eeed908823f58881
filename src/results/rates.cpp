#include "results/rates.h"

#include <algorithm>
#include <span>

namespace opsieve {

std::vector<StageRate> stage_rates(const Run& run) {
  std::vector<StageRate> rates;
  for (const auto& [model, scores] : score_models(run)) {
    for (const auto& backend : run.backends) {
      if (!scores.contains(backend.label)) continue;
      const auto first = rates.size();
      for (const auto& stage : backend.stages)
        rates.push_back({.model = model, .backend = backend.label, .stage = stage});
      for (const auto* result : scores.at(backend.label).results) {
        const auto nodes = static_cast<std::size_t>(std::ranges::count(result->uses, model, &NodeUse::model)) +
                           result->other_nodes.size();
        const auto& verdict = result->verdict;
        bool passed = verdict.status == Status::pass ||
                      (is_failure(verdict.status) && std::ranges::contains(backend.stages, verdict.stage));
        for (auto& rate : std::span(rates).subspan(first)) {
          passed = passed && (verdict.status == Status::pass || rate.stage != verdict.stage);
          rate.configurations = {.passed = rate.configurations.passed + (passed ? 1 : 0),
                                 .total = rate.configurations.total + 1};
          rate.nodes = {.passed = rate.nodes.passed + (passed ? nodes : 0), .total = rate.nodes.total + nodes};
        }
      }
    }
  }
  return rates;
}

std::vector<OpRate> op_rates(const Run& run) {
  std::map<std::pair<std::string, std::string>, OpRate> by_op;
  for (const auto& result : run.results) {
    auto& rate = by_op.try_emplace({result.op, result.backend}, OpRate{.op = result.op, .backend = result.backend})
                     .first->second;
    ++rate.results.total;
    rate.results.passed += result.verdict.status == Status::pass ? 1 : 0;
    if (!is_failure(result.verdict.status)) continue;
    for (const auto& use : result.uses) rate.failing_models.push_back(use.model);
  }
  std::vector<OpRate> rates;
  for (auto& [key, rate] : by_op) {
    auto& models = rate.failing_models;
    std::ranges::sort(models);
    models.erase(std::ranges::unique(models).begin(), models.end());
    rates.push_back(std::move(rate));
  }
  std::ranges::stable_sort(rates, std::greater{}, [](const OpRate& rate) { return rate.failing_models.size(); });
  return rates;
}

}  // namespace opsieve
