#include "judge/causes.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "support/hash.h"
#include "support/text.h"

namespace opsieve {
namespace {

/// What makes two results one cause, within a back end, a status and a stage.
std::string symptom_of(const Result& result) {
  const auto& verdict = result.verdict;
  switch (verdict.status) {
    case Status::mismatch: return result.op + ", " + verdict.difference;
    // A signal says little, so the op keeps different bugs apart.
    case Status::crash: return result.op + ", " + generalised(verdict.message);
    case Status::timeout:
    case Status::oom: return result.op;
    default: return generalised(verdict.message);
  }
}

std::string title_of(const Cause& cause, const Run& run) {
  const auto& smallest = run.results[cause.results.front()];
  if (cause.status == Status::mismatch) {
    return fmt::format("{}: {}, wrong {}", cause.backend, smallest.op, smallest.verdict.difference);
  }
  std::set<std::string> ops;
  for (const auto index : cause.results) ops.insert(run.results[index].op);
  return fmt::format("{}{}: {}: {}", cause.backend, is_failure(cause.status) ? ", " + cause.stage : "",
                     some_of(std::vector(std::from_range, ops), 3), shortened(smallest.verdict.message, 400));
}

std::vector<Cause> group(const Run& run) {
  std::map<std::string, Cause> by_key;
  for (std::size_t i = 0; i < run.results.size(); ++i) {
    const auto& result = run.results[i];
    const auto& verdict = result.verdict;
    if (verdict.status == Status::pass) continue;
    KeyBuilder builder{1};
    builder.add("backend", result.backend).add("status", name_of(verdict.status)).add("stage", verdict.stage);
    const auto key = builder.add("symptom", symptom_of(result)).finish_short();
    const Cause first{.key = key, .backend = result.backend, .status = verdict.status, .stage = verdict.stage};
    by_key.try_emplace(key, first).first->second.results.push_back(i);
  }
  std::vector<Cause> causes;
  for (auto& [key, cause] : by_key) {
    std::ranges::stable_sort(cause.results, {},
                             [&](std::size_t i) { return run.cases.at(run.results[i].case_id).bytes; });
    std::set<std::string> models;
    for (const auto index : cause.results) {
      for (const auto& use : run.results[index].uses) models.insert(use.model);
    }
    cause.models.assign_range(models);
    cause.title = title_of(cause, run);
    causes.push_back(std::move(cause));
  }
  return causes;
}

/// Greedy: next comes the cause that frees the most models; among equals, the one that brings models nearest to it.
void order_to_fix(std::span<Cause> causes) {
  std::map<std::pair<std::string, std::string>, std::size_t> counts;  // by back end and model
  std::vector<std::vector<std::size_t*>> remaining(causes.size());
  for (std::size_t i = 0; i < causes.size(); ++i) {
    for (const auto& model : causes[i].models) remaining[i].push_back(&++counts[{causes[i].backend, model}]);
  }
  const auto merit = [&](std::size_t i) {
    std::size_t frees = 0;
    double progress = 0;
    for (const auto* count : remaining[i]) {
      frees += *count == 1 ? 1 : 0;
      progress += 1.0 / static_cast<double>(*count);
    }
    return std::tuple(frees, progress, causes[i].results.size());
  };
  for (std::size_t next = 0; next < causes.size(); ++next) {
    const auto best = std::ranges::max(std::views::iota(next, causes.size()), {}, merit);
    causes[best].frees = std::get<0>(merit(best));
    std::swap(causes[next], causes[best]);
    std::swap(remaining[next], remaining[best]);
    for (auto* count : remaining[next]) --*count;
  }
}

}  // namespace

std::string generalised(std::string_view message) {
  static const RE2 folder{R"((^|[\s'"(=])(/[^\s/:'"]+)+/)"};
  static const RE2 number{R"(-?\b(0x[[:xdigit:]]+\b|(\d+x)+(\d+\b)?|\d+(\.\d+)?(e[-+]?\d+)?\b))"};
  static const RE2 suffix{R"(_\d+\b)"};
  static const RE2 list{R"([#?](\s*[,x]\s*[#?])+)"};
  auto text = printable(message);
  RE2::GlobalReplace(&text, folder, R"(\1)");
  RE2::GlobalReplace(&text, number, "#");
  RE2::GlobalReplace(&text, suffix, "_#");
  RE2::GlobalReplace(&text, list, "#");
  return text;
}

void assign_causes(Run& run) {
  run.causes = group(run);
  const auto others = std::ranges::stable_partition(run.causes, is_failure, &Cause::status);
  order_to_fix({run.causes.begin(), others.begin()});
  std::ranges::stable_sort(others, std::greater{}, [](const Cause& cause) { return cause.results.size(); });
  for (std::size_t number = 1; auto& cause : run.causes) {
    cause.id = fmt::format("c{}", number++);
    for (const auto index : cause.results) run.results[index].cause = cause.id;
  }
}

}  // namespace opsieve
