#include "run/select.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "support/error.h"
#include "support/text.h"

namespace opsieve {
namespace {

[[noreturn]] void report_empty(const Plan& plan, std::span<const Backend> backends, const Selection& selection) {
  std::set<std::string> ops;
  for (const auto& tested : plan.cases) ops.insert(tested.op);
  std::vector names(std::from_range, ops);
  std::string hint = "-k matches case ids, ops, models and back ends; the ops here are " + some_of(names, 12);
  for (const auto& model : plan.models) names.push_back(model.name);
  for (const auto& backend : backends) names.push_back(backend.spec.label);
  for (const auto& word : selection.words()) {
    if (std::ranges::any_of(names, [&](const auto& name) { return lowercase(name).contains(lowercase(word)); }))
      continue;
    if (const auto close = nearest(word, names)) hint = fmt::format("did you mean '{}' for '{}'?", *close, word);
  }
  throw UserError(fmt::format("-k '{}' selects none of the {}", selection.text(), counted(plan.cases.size(), "case")),
                  hint);
}

}  // namespace

std::vector<Selected> select_cases(const Plan& plan, std::span<const Backend> backends, const Selection& selection,
                                   bool once_per_model) {
  std::vector<Selected> list;
  for (const auto& tested : plan.cases) {
    const auto same_data = [=](const Use& a, const Use& b) { return !once_per_model || a.model == b.model; };
    for (const auto uses : tested.uses | std::views::chunk_by(same_data)) {
      Selected selected{.tested = &tested, .uses = {uses.begin(), uses.end()}};
      for (std::size_t i = 0; i < backends.size(); ++i) {
        const auto matches = [&](const Use& use) {
          return selection.matches(
              std::array{tested.id, tested.qualified_op, plan.models[use.model].name, backends[i].spec.label});
        };
        if (std::ranges::any_of(uses, matches)) selected.backends.push_back(i);
      }
      if (!selected.backends.empty()) list.push_back(std::move(selected));
    }
  }
  if (list.empty() && !plan.cases.empty()) report_empty(plan, backends, selection);
  return list;
}

}  // namespace opsieve
