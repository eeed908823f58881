#include "report/summary.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <ranges>
#include <set>

#include "base/hash.h"
#include "base/text.h"
#include "results/figures.h"
#include "results/result.h"

namespace opsieve {
namespace {

constexpr std::size_t most_causes = 12;
constexpr std::size_t most_models = 20;

std::string uppercase(std::string_view text) {
  std::string upper{text};
  for (char& c : upper) c = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  return upper;
}

std::size_t smallest_news(const Run& run, const Cause& cause) {
  const auto first = std::ranges::find_if(cause.results, [&](std::size_t i) { return !run.results.brief(i).expected; });
  return first != cause.results.end() ? *first : cause.results.front();
}

void print_cause(const Run& run, const Cause& cause, Console& console) {
  const bool failure = is_failure(cause.status);
  const auto smallest = run.results.at(smallest_news(run, cause));
  std::set<std::uint64_t> cases;
  for (const auto index : cause.results) cases.insert(hash64(run.results.at(index).case_id));

  console.paragraph(
      uppercase(name_of(cause.status)),
      cause.id + "  " +
          (cause.from_rule ? cause.backend + (cause.component.empty() ? "" : ", " + cause.component) + ": " : "") +
          cause.title,
      failure ? Tone::bad : Tone::warning, cause.id.size() + 2);
  auto reach = smallest.is_of_ops() ? counted(cases.size(), "configuration") : counted(cause.results.size(), "result");
  if (!cause.models.empty()) reach += " in " + some_of(cause.models, 4);
  if (cause.frees > 0) {
    reach += &cause == run.causes.data() ? "; fixing it frees " + counted(cause.frees, "model")
                                         : "; then frees " + counted(cause.frees, "more model");
  }
  if (smallest.kind != ResultKind::finding || cause.results.size() > 1) console.paragraph("", reach);
  if (const auto& known = smallest.known; known && (failure || known->outcome != Known::Outcome::pass))
    console.paragraph("",
                      fmt::format("expected {}{}", known->expected, known->reason.empty() ? "" : ": " + known->reason));
  const auto about = !smallest.info.id.empty() && (smallest.is_of_ops() || smallest.kind == ResultKind::finding)
                         ? smallest.info.signature()
                         : smallest.variant_text();
  console.paragraph("", fmt::format("smallest  {}  {}", smallest.case_id, shortened(about, 160)), Tone::plain, 10);
  if (cause.status == Status::mismatch || cause.from_rule)
    console.paragraph("", shortened(smallest.verdict.message, 400));
  if (!cause.link.empty()) console.line("", cause.link);
  if (smallest.artifacts.contains("reproducer")) console.line("", "reproducer  " + smallest.artifacts.at("reproducer"));
  console.blank();
}

void print_causes(const Run& run, Console& console) {
  for (const bool failures : {true, false}) {
    std::size_t count = 0;
    for (const auto& cause : run.causes) {
      if (is_failure(cause.status) == failures && (!failures || is_news(run, cause)) && ++count <= most_causes)
        print_cause(run, cause, console);
    }
    if (count <= most_causes) continue;
    console.line("", fmt::format("{} in the report", counted(count - most_causes, "more cause")));
    console.blank();
  }
}

void print_result_warnings(const Run& run, Console& console) {
  for (const auto& backend : run.backends) {
    if (backend.only_compiles())
      console.paragraph("Warning", backend.label + " only compiles, so a pass says nothing of its outputs",
                        Tone::warning);
  }
  std::map<std::string, std::vector<std::string>> cases_by_warning;
  for (const auto& result : run.results.each(&Rows::Brief::has_notes)) {
    for (const auto& warning : result.verdict.warnings) {
      auto& cases = cases_by_warning[(result.backend.empty() ? "" : result.backend + ": ") + warning];
      // A case's steps and variants are neighbours, and share its id.
      if (cases.empty() || cases.back() != result.case_id) cases.push_back(result.case_id);
    }
  }
  for (const auto& [warning, cases] : cases_by_warning | std::views::take(most_causes)) {
    console.paragraph("Warning", fmt::format("{} ({})", warning, some_of(cases, 2)), Tone::warning);
  }
  if (!cases_by_warning.empty()) console.blank();
}

/// Its label and its text.
std::pair<std::string, std::string> unexpected_pass(const Verdict& verdict, const Known& known,
                                                    const std::string& where) {
  const bool is_checked = !verdict.compiled_only;
  return {is_checked ? "FIXED" : "COMPILES",
          fmt::format("{}{}; expected {}{}", where,
                      is_checked ? "unexpected pass" : "it compiles, and no output was checked", known.expected,
                      known.reason.empty() ? "" : " (" + known.reason + ")")};
}

Headline incomplete_headline(const Run& run, std::size_t failed) {
  return {.word = "INCOMPLETE",
          .text = fmt::format("interrupted with {} unfinished; of {} that finished, {} failed and {} passed",
                              counted(run.unfinished, "result"), with_commas(run.results.size()), with_commas(failed),
                              with_commas(run.count(Status::pass)))};
}

}  // namespace

void print_models(const Run& run, Console& console) {
  if (run.count(Status::pass) == run.results.size()) return;
  const Figures figures{run};
  const auto& scores = figures.scores;
  const auto passes = [](const Score& score) { return score.results.passed == score.results.total; };
  std::vector<std::string> troubled;
  std::size_t name_width = 0;
  for (const auto& [model, by_backend] : scores) {
    if (std::ranges::all_of(by_backend, passes)) continue;
    troubled.push_back(model);
    name_width = std::clamp<std::size_t>(model.size(), name_width, 30);
  }
  if (troubled.empty()) return;

  const auto column =
      std::clamp<std::size_t>((Console::width - Console::margin - name_width) / run.backends.size(), 12, 30) - 2;
  const auto row = [&](const std::string& name, const auto& cell_of) {
    auto text = fmt::format("{:{}}", without_its_middle(name, name_width), name_width);
    for (const auto& backend : run.backends)
      text += fmt::format("  {:{}}", shortened(cell_of(backend.label), column), column);
    return text;
  };
  console.line("Models", row("", [&](const std::string& label) { return without_its_middle(label, column); }));
  for (const auto& model : troubled | std::views::take(most_models)) {
    console.line("", row(model, [&](const std::string& label) {
                   const auto* score = figures.score(model, label);
                   if (score == nullptr) return std::string("   -");
                   auto cell = fmt::format("{:>4} ", percent_text(score->results.passed, score->results.total));
                   for (const auto& cause : score->causes) cell += " " + cause;
                   return cell;
                 }));
  }
  if (troubled.size() > most_models)
    console.line("", fmt::format("{} more do not pass in full", troubled.size() - most_models));
  if (const auto others = scores.size() - troubled.size(); others > 0) {
    console.line("", fmt::format("{} more {} all that ran", with_commas(others), others == 1 ? "passes" : "pass"));
  }
  console.blank();
}

void print_model_problems(const Run& run, Console& console) {
  bool any = false;
  for (const auto& model : run.models) {
    if (!model.error.empty())
      console.paragraph(model.expected_unloaded ? "Known" : "UNLOADED", model.name + ": " + model.error,
                        model.expected_unloaded ? Tone::plain : Tone::bad);
    for (const auto& warning : model.warnings) console.paragraph("Warning", model.name + ": " + warning, Tone::warning);
    any = any || !model.error.empty() || !model.warnings.empty();
  }
  if (any) console.blank();
}

bool is_news(const Run& run, const Cause& cause) { return !run.results.brief(smallest_news(run, cause)).expected; }

std::vector<Surprise> surprises_of(const Run& run) {
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> cases;
  const auto may_surprise = [](const Rows::Brief& result) {
    return result.is_flaky || (!result.expected && !is_failure(result.status));
  };
  for (const auto& result : run.results.each(may_surprise)) {
    const auto status = result.verdict.status;
    const auto name = !result.is_of_ops() && !result.variant.empty() ? result.variant_text() : result.case_id;
    const auto where = result.backend.empty() ? "" : result.backend + ": ";
    if (result.is_flaky()) {
      cases[{result.expected() ? "Flaky" : "FLAKY",
             fmt::format("{}{}, then pass", where, name_of(result.attempts.front()))}]
          .push_back(name);
    } else if (const auto& known = result.known; known && !known->as_expected && status == Status::pass) {
      cases[unexpected_pass(result.verdict, *known, where)].push_back(name);
    } else if (!result.expected() && status == Status::unjudged) {
      cases[{"UNCHECKED", where + "an unjudged result fails the run until `opsieve accept RUN --expect FILE` lists it"}]
          .push_back(name);
    }
  }
  std::vector<Surprise> surprises;
  surprises.reserve(cases.size());
  for (const auto& [kind, names] : cases)
    surprises.push_back({.label = kind.first, .text = fmt::format("{}: {}", kind.second, some_of(names, 4))});
  for (const auto& model : run.models) {
    if (model.expected_unloaded && model.error.empty())
      surprises.push_back({.label = "FIXED", .text = model.name + " loads, and was expected not to"});
  }
  for (const auto& note : run.stale_expectations) surprises.push_back({.label = "Stale", .text = note});
  return surprises;
}

Headline headline_of(const Run& run) {
  using Brief = Rows::Brief;
  const auto failed =
      run.results.count([](const Brief& result) { return is_failure(result.status) && !result.expected; });
  const auto known =
      run.results.count([](const Brief& result) { return is_failure(result.status) && result.expected; });
  const auto fixed =
      run.results.count([](const Brief& result) { return result.status == Status::pass && !result.expected; });
  const auto results = counted(run.results.size(), "result");
  const auto causes = static_cast<std::size_t>(std::ranges::count_if(
      run.causes, [&](const Cause& cause) { return is_failure(cause.status) && is_news(run, cause); }));
  const auto unloaded = static_cast<std::size_t>(std::ranges::count_if(
      run.models, [](const ModelInfo& model) { return !model.error.empty() && !model.expected_unloaded; }));
  const bool good = run.conclusion() == Conclusion::as_expected;

  std::vector<std::string> parts;
  if (failed > 0)
    parts.push_back(fmt::format("{} of {}, from {}", with_commas(failed), results, counted(causes, "cause")));
  if (fixed > 0) parts.push_back(fmt::format("{} unexpected {}", with_commas(fixed), fixed == 1 ? "pass" : "passes"));
  if (unloaded > 0) parts.push_back("to load " + counted(unloaded, "model"));
  if (failed == 0 && !run.results.empty())
    parts.push_back(fmt::format("{} of {}{}", with_commas(run.count(Status::pass)), results, good ? "" : " passed"));
  if (parts.empty()) parts.emplace_back("to find a node to test");
  if (known > 0) parts.push_back(counted(known, "known failure"));
  if (const auto flaky = run.results.count(&Brief::is_flaky); flaky > 0) parts.push_back(with_commas(flaky) + " flaky");
  for (const auto status : {Status::unjudged, Status::skipped}) {
    if (run.count(status) > 0) parts.push_back(fmt::format("{} {}", with_commas(run.count(status)), name_of(status)));
  }
  if (const auto compiled = run.results.count(&Brief::compiled_only); compiled > 0)
    parts.push_back(with_commas(compiled) + " compiled only, with no output checked");
  if (const auto left = run.left_out.by_budget; left > 0)
    parts.push_back(with_commas(left) + " left out by the budget");
  if (run.unfinished > 0) return incomplete_headline(run, failed);
  return {.word = good ? "PASSED" : "FAILED", .text = fmt::format("{}", fmt::join(parts, "; "))};
}

void print_summary(const Run& run, const NextSteps& next, const std::function<void(const Run&, Console&)>& own_part,
                   Console& console) {
  console.blank();
  print_causes(run, console);
  const auto surprises = surprises_of(run);
  for (const auto& [label, text] : surprises | std::views::take(most_models))
    console.paragraph(label, text, Tone::warning);
  if (surprises.size() > most_models)
    console.line("", fmt::format("{} more in the report", surprises.size() - most_models));
  if (!surprises.empty()) console.blank();
  print_result_warnings(run, console);
  print_model_problems(run, console);
  if (own_part) own_part(run, console);
  const bool good = run.conclusion() == Conclusion::as_expected;
  const auto headline = headline_of(run);
  console.paragraph(headline.word, fmt::format("{}, in {}", headline.text, duration_text(run.timing.seconds)),
                    good && run.unfinished == 0 ? Tone::good : Tone::bad);
  console.line("Report", next.report.string());
  const auto first = std::ranges::find_if(
      run.causes, [&](const Cause& cause) { return is_news(run, cause) || !is_failure(cause.status); });
  if (first != run.causes.end())
    console.line("Next", "opsieve show " + run.results.at(smallest_news(run, *first)).case_id + next.show_options);
  if (run.conclusion() == Conclusion::unexpected && !next.expectations.empty()) {
    console.line(first != run.causes.end() ? "Or" : "Next",
                 fmt::format("opsieve accept {} --expect {}", shell_word(next.report.parent_path().string()),
                             shell_word(next.expectations)));
  }
}

}  // namespace opsieve
