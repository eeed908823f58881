// `opsieve reduce`.
#include <fmt/format.h>

#include <filesystem>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "commands/common/session.h"
#include "commands/common/stored_case.h"
#include "commands/common/zoo_arguments.h"
#include "commands/reduce/subject.h"
#include "commands/reduce/within_run.h"
#include "report/console.h"
#include "report/table.h"

namespace opsieve::cli {
namespace {

constexpr std::size_t most_culprits = 50;
constexpr double checkpoint_seconds = 10;

struct ReductionSettings {
  std::filesystem::path folder;
  bool all = false;
  Limits limits;
  Json definitions;
};

/// A model that fails only sometimes may well pass at first.
Finding first_failure(ModelUnderTest& subject, bool& has_passed) {
  const auto start = Clock::now();
  auto finding = subject.examine_whole();
  for (int run = 1; finding.verdict.status == Status::pass && (run < 2 || (run < 12 && seconds_since(start) < 2));
       ++run) {
    has_passed = true;
    finding = examine(subject.lane(), subject.worker(), subject.test_case(), {}, Confirm::no);
  }
  if (finding.verdict.status == Status::unjudged)
    throw UserError("the model cannot be judged", finding.verdict.message);
  return finding;
}

void print_culprit(const Culprit& culprit, const fs::path& folder, Console& console) {
  const auto& verdict = culprit.finding.verdict;
  console.blank();
  if (culprit.kind == Culprit::Kind::minimal) {
    console.paragraph("CULPRIT", fmt::format("{}: {}", culprit.op, some_of(culprit.nodes, 12)), Tone::bad);
  } else {
    console.paragraph(culprit.kind == Culprit::Kind::flaky ? "FLAKY" : "NO CULPRIT",
                      counted(culprit.nodes.size(), "node") + " are kept", Tone::warning);
  }
  console.paragraph(
      "", fmt::format("{} at {}: {}", name_of(verdict.status), verdict.stage, shortened(verdict.message, 400)));
  for (const auto& note : culprit.notes) console.paragraph("", note);
  Table depths{.title = "Error", .head = {"Depth", "Node", "Largest error", "SNR, dB", ""}};
  const auto shown = [](std::optional<double> number) { return number ? fmt::format("{:.3g}", *number) : "-"; };
  for (const auto& point : culprit.error_by_depth) {
    depths.rows.push_back({std::to_string(point.depth), point.node, shown(point.max_abs_error), shown(point.snr_db),
                           std::string(name_of(point.status))});
  }
  depths.print(console);
  console.line("Report", (folder / "README.md").string());
}

class CulpritWriter {
 public:
  CulpritWriter(ModelUnderTest& subject, const ReductionSettings& settings) : subject_(subject), settings_(settings) {
    for (const char* name : {"model.onnx", "README.md", "log.txt", "reproduce.py", reproducer_file})
      OutputFolder(settings.folder, true).check_free(name);
  }

  std::string place() const { return done_ == 0 ? "" : fmt::format("others/{}/", done_ + 1); }

  /// The first one also removes what an earlier reduction, or a checkpoint, left.
  void write(const Culprit& culprit, bool is_final) {
    OutputFolder folder{settings_.folder, true};
    const FileSink sink = [&](const std::string& path, std::string_view bytes) { folder.write(place() + path, bytes); };
    auto reproducer =
        reproducer_of(culprit, subject_.worker(), subject_.run(), settings_.definitions, settings_.limits.seconds);
    if (is_final && culprit.kind != Culprit::Kind::flaky) {
      complete_and_write(subject_.lane(), subject_.worker(), std::move(reproducer), sink);
    } else {
      write_reproducer(reproducer, sink);
    }
    if (done_ == 0) folder.remove_leftovers();
    done_ += is_final ? 1 : 0;
  }

  std::size_t done() const { return done_; }

 private:
  ModelUnderTest& subject_;
  const ReductionSettings& settings_;
  std::size_t done_ = 0;
};

/// On Interrupted, the smallest failing graph so far is written before that is thrown on.
ExitCode reduce_and_write(ModelUnderTest& subject, const ReductionSettings& settings, Console& output,
                          Console& progress) {
  const auto start = Clock::now();
  bool has_passed = false;
  const auto failed = first_failure(subject, has_passed);
  const auto& verdict = failed.verdict;
  if (verdict.compiled_only)
    throw UserError("the model compiles, but this back end only compiles, so no output was checked",
                    "give -b a back end that runs it");
  if (verdict.status == Status::pass)
    throw UserError(
        "the model does not fail on " + subject.worker().backend().spec.label + ", so there is nothing to reduce",
        "`opsieve models` shows which do");
  progress.paragraph("Reducing",
                     fmt::format("{}: {} at {}", counted(subject.model().nodes.size(), "node"), name_of(verdict.status),
                                 verdict.stage),
                     Tone::good);

  Reducer reducer{subject.model(), subject.test_case(), failed, subject.lane(), subject.worker(), settings.limits};
  CulpritWriter writer{subject, settings};
  reducer.on_progress = [&, saved = Clock::now(), shown = std::size_t{0}](const Culprit& best) mutable {
    if (std::exchange(shown, best.nodes.size()) != best.nodes.size())
      progress.status("Fails with", counted(best.nodes.size(), "node"));
    // In case of a kill that cannot be caught.
    if (writer.done() > 0 || seconds_since(saved) < checkpoint_seconds) return;
    writer.write(best, false);
    saved = Clock::now();
  };
  std::optional<Culprit> culprit = reducer.best();
  culprit->kind = Culprit::Kind::flaky;
  culprit->notes = {"It fails only sometimes, so no part of it can be blamed."};
  auto outcome = ExitCode::as_expected;
  try {
    if (!has_passed) culprit = reducer.first();
    if (culprit->kind == Culprit::Kind::flaky) outcome = ExitCode::unexpected;
    while (culprit) {
      const auto folder = settings.folder / writer.place();
      writer.write(*culprit, true);
      progress.clear_status();
      print_culprit(*culprit, folder, output);
      const bool goes_on = settings.all && culprit->kind == Culprit::Kind::minimal;
      if (goes_on && writer.done() == most_culprits)
        output.paragraph(
            "Warning", fmt::format("stopped after {} culprits; `opsieve ops` groups the rest by cause", most_culprits),
            Tone::warning);
      culprit = goes_on && writer.done() < most_culprits ? reducer.next() : std::nullopt;
    }
  } catch (const Interrupted&) {
    if (writer.done() == 0 || reducer.best().kind == Culprit::Kind::unfinished) writer.write(reducer.best(), false);
    progress.clear_status();
    output.paragraph("Kept",
                     fmt::format("the best result so far, of {}, in {}", counted(reducer.best().nodes.size(), "node"),
                                 settings.folder.string()),
                     Tone::warning);
    throw;
  }
  output.blank();
  output.paragraph("Done",
                   fmt::format("{} in {}", counted(reducer.attempts(), "cut"), duration_text(seconds_since(start))),
                   Tone::good);
  output.line("Next", "opsieve replay " + shell_word(settings.folder.string()));
  return outcome;
}

class Reduce final : public Subcommand {
 public:
  void declare(Grammar& grammar) override {
    grammar.add("MODEL", model_, takes::text(),
                "A model, a source, a reproducer's folder, or the id of a case that failed in this store");
    grammar.output(out_, "DIR", "The reproducer's folder");
    grammar.flag("--all", all_, "Go on past the first culprit, and write the others below DIR/others/");
    settings_.declare_all(grammar);
    zoo_.declare_options(grammar);
    grammar.example = "opsieve reduce zoo/bert.onnx -b iree -o bug/";
  }

  ExitCode run(const std::vector<std::string>& /*typed*/) override {
    const fs::path out = out_.value_or("");
    if (out.empty()) throw UserError("no folder given for the reproducer", "opsieve reduce MODEL -b SPEC -o DIR");
    const ScratchFolder scratch;
    const auto path = find_model(scratch.path());
    const auto recorded = path.filename() == "model.onnx" ? read_reproducer(path.parent_path()) : std::nullopt;
    if (recorded && !recorded->before.empty())
      throw UserError("this is a bug of state, which shows only after other cases, and `reduce` cuts a single model",
                      "opsieve replay " + shell_word(path.parent_path().string()));
    if (std::error_code error; fs::equivalent(fs::absolute(path).parent_path(), out, error))
      throw UserError("-o is the model's own folder", "give it another, so that the model stays as it is");
    const auto config = subject_config(settings_, recorded);
    const auto settings = settings_from(config);
    ModelUnderTest subject{path, recorded, settings, zoo_.frontend_settings(config).options.batch_size};
    Console output{stdout};
    Console errors{stderr};
    const auto outcome = reduce_and_write(
        subject, {.folder = out, .all = all_, .limits = settings.limits, .definitions = config.definitions}, output,
        errors);
    upload_reproducers(config, {out}, errors);
    return outcome;
  }

 private:
  fs::path find_model(const fs::path& scratch) {
    std::error_code error;
    if (fs::exists(fs::path(model_) / "model.onnx", error)) return fs::path(model_) / "model.onnx";
    const auto config = settings_.resolve();
    if (!fs::exists(model_, error) && slug(model_) == model_ && !model_.ends_with(".onnx"))
      return reproduce_stored_case(model_, config.store, settings_.backends(), scratch, run_another) / "model.onnx";
    zoo_.sources = {model_};
    zoo_.aim_at(settings_from(config).backends);
    const auto entries = zoo_.find(config);
    if (entries.size() != 1)
      throw UserError(fmt::format("{} holds {}", model_, counted(entries.size(), "model")),
                      "name one, or use `opsieve models --reduce`");
    if (!entries[0].error.empty()) throw UserError(entries[0].name + ": " + entries[0].error);
    return entries[0].path;
  }

  std::string model_;
  std::optional<std::string> out_;
  bool all_ = false;
  SettingArguments settings_;
  ZooArguments zoo_;
};

const Registration reduce_command{80, "reduce", "Shrink a failing model or case to the smallest graph that fails alike",
                                  create<Reduce>};

}  // namespace
}  // namespace opsieve::cli
