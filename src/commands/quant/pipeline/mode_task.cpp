#include "commands/quant/pipeline/mode_task.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/text.h"
#include "commands/quant/pipeline/gates.h"
#include "commands/quant/pipeline/stored_files.h"
#include "results/json/codec.h"
#include "results/result.h"

namespace opsieve::quant {
namespace {

constexpr std::size_t longest_folder_name = 80;

/// Safe as one part of a path, and different for different names.
std::string folder_name(const std::string& name) {
  const auto plain = slug(name).substr(0, longest_folder_name);
  return plain == lowercase(name) && !plain.starts_with('.') ? plain
                                                             : fmt::format("{}-{}", plain, digest(name).substr(0, 8));
}

/// A difference in bits outranks a low SNR, and either one's pass hides nothing of the other.
void add_match(Verdict match, const BitTrue& details, Verdict& verdict) {
  verdict.details.set("snr_status", verdict.status);
  verdict.details.set("bit_true", details);
  verdict.warnings.append_range(match.warnings);
  if (match.compiled_only && verdict.status == Status::pass) {
    verdict.compiled_only = true;
    verdict.message = match.message;
  }
  if (match.stage == "compare") verdict.judged_by = match.judged_by = JudgedBy::simulator;
  if (match.status == Status::pass) return;
  if (verdict.status != Status::pass) match.message += ". Also, " + verdict.message;
  verdict.metrics.add_worst({.severity = match.metrics.severity});
  match.metrics = std::move(verdict.metrics);
  match.details = std::move(verdict.details);
  match.warnings = std::move(verdict.warnings);
  verdict = std::move(match);
}

class ModeTask final : public engine::Task {
 public:
  ModeTask(const QuantPlan& plan, std::size_t model, engine::Context& context)
      : plan_(plan),
        model_(plan.zoo.models[model]),
        samples_(plan.samples[model]),
        lane_(context.lane()),
        listener_([&context](const Event& event) { context.notify(event); }),
        threads_(context.evaluators()),
        stages_(model_.name, model_.resolved, plan.prequantized[model].get(), samples_, plan.settings, threads_,
                listener_) {}

  // With a back end this is only the match, so that a low SNR does not restart the worker.
  Finding attempt(const Result& result, Worker* worker) override {
    matcher_.reset();
    if (std::exchange(examined_, result.item) != result.item) examine(plan_.modes[result.item]);
    if (worker == nullptr || !mode_.quantized) return {.verdict = mode_.verdict};
    try {
      matcher_ = std::make_unique<Matcher>(*mode_.quantized, samples_.evaluation, lane_, *worker, context_);
      auto finding = matcher_->run(plan_.settings.stages.match, plan_.settings.gates.accepts_ties);
      if (const auto& own = matcher_->measures()) hold_to_gates(*own, finding.verdict);
      return finding;
    } catch (const UserError& error) {
      matcher_.reset();
      return {.verdict = {.status = Status::unjudged, .stage = "simulate", .message = error.full_text()}};
    }
  }

  void explain(const Result& result, Finding& finding) override {
    if (matcher_) {
      auto details = matcher_->details();
      if (finding.verdict.status != Status::pass) details.status = name_of(finding.verdict.status);
      show(finding.verdict);
      matches_.try_emplace(result.id, finding.verdict.status);
      auto match = std::exchange(finding.verdict, mode_.verdict);
      if (const auto& own = matcher_->measures()) {
        details.simulator_snr_db = mode_.verdict.metrics.snr_db;
        take_figures(*own, finding.verdict);
      }
      add_match(std::move(match), details, finding.verdict);
    }
    // The reference's limits or the machine's memory may have decided these.
    if (finding.verdict.status == Status::unjudged || mode_.verdict.status == Status::error) finding.repeatable = false;
    finding.artifacts = artifacts_;
    finding.models_read = {model_.path};
    finding.to_store = with_stored_files(finding.verdict, artifacts_, *plan_.folder);
  }

  std::optional<OnnxTest> reproducer(const Result& result, const Finding& finding) override {
    // A low SNR is the simulator's, and no back end shows it.
    if (!matcher_ || matches_.try_emplace(result.id, result.verdict.status).first->second != result.verdict.status)
      return std::nullopt;
    return matcher_->test_of(finding.sample);
  }

 private:
  /// Ties add no noise to speak of. If its outputs are worse all the same, the whole has a fault that no part shows.
  void hold_to_gates(const Measures& own, Verdict& match) const {
    constexpr double most_loss_db = 6;
    constexpr std::uint64_t least_values = 16;  // for the largest error to be no matter of luck
    const auto& net = *mode_.quantized->net;
    const bool only_ties = match.metrics.severity.value_or(Severity()).error == 0 &&
                           match.metrics.severity.value_or(Severity()).not_finite == 0;
    if (!only_ties || mode_.verdict.status != Status::pass) return;
    auto failure = failed_gate(net, own, plan_.settings.gates);
    const auto& ours = mode_.verdict.metrics;
    const auto largest = std::ranges::max(own.outputs, {}, &OutputMeasure::max_abs_error).max_abs_error;
    const bool is_worse =
        own.judged_db() < mode_.judged_db - most_loss_db ||
        own.pooled().decibels() < ours.snr_db.value_or(0) - most_loss_db ||
        (matcher_->details().compared_values >= least_values && largest > 3 * ours.max_abs_error.value_or(largest));
    if (!failure && (!net.is_prequantized || net.original) && is_worse) {
      failure =
          Verdict{.message = fmt::format(
                      "the SNR is {:.1f} dB and the largest error {:.3g}, against the simulator's {:.1f} and {:.3g}",
                      own.pooled().decibels(), largest, ours.snr_db.value_or(0), ours.max_abs_error.value_or(0)),
                  .difference = Difference::in_values("bits"),
                  .metrics = {.severity = Severity::of_snr(own.judged_db())}};
    }
    if (!failure) return;
    match.status = Status::mismatch;
    match.message = "its layers differ only at ties, but in its own run of the whole model, " + failure->message;
    match.difference = failure->difference;
    match.metrics.severity = failure->metrics.severity;
  }

  /// A result reports the back end's own outputs.
  void take_figures(const Measures& own, Verdict& verdict) const {
    ModeResult result{.verdict = verdict, .details = mode_.details, .metrics = mode_.metrics};
    add_metrics(*mode_.quantized->net, own, result);
    verdict.metrics = result.verdict.metrics;
    verdict.details = Record::of(result.details);
    verdict.metrics.more = Record::of(result.metrics);
  }

  void examine(const PlannedMode& planned) {
    mode_ = {};
    mode_ = stages_.examine(*planned.target, planned.mode);
    artifacts_.clear();
    for (const auto& [kind, file] : std::exchange(mode_.files, {})) {
      artifacts_[kind] =
          fmt::format("quant/{}/{}/{}", folder_name(model_.name), folder_name(planned.target->name), file.name);
      plan_.folder->write(artifacts_[kind], file.content);
    }
  }

  void show(const Verdict& match) const {
    const auto& verbosity = plan_.settings.verbosity;
    for (const auto& command : verbosity.commands ? match.commands : std::vector<std::string>())
      listener_(Notice{.label = "Command", .text = command});
    if (verbosity.errors && match.status != Status::pass)
      listener_(Notice{.label = "Error", .text = match.message + " " + match.log, .is_warning = true});
  }

  const QuantPlan& plan_;
  const PlannedModel& model_;
  const Samples& samples_;
  Lane& lane_;
  Listener listener_;
  SampleThreads threads_;
  SimContext context_ = threads_.whole();
  ModelStages stages_;
  std::size_t examined_ = SIZE_MAX;  // the item that the next two are of
  ModeResult mode_;
  std::map<std::string, std::string> artifacts_;
  std::unique_ptr<Matcher> matcher_;       // of the latest attempt
  std::map<std::string, Status> matches_;  // each result's first
};

}  // namespace

std::unique_ptr<engine::Task> mode_task(const QuantPlan& plan, std::size_t model, engine::Context& context) {
  return std::make_unique<ModeTask>(plan, model, context);
}

}  // namespace opsieve::quant
