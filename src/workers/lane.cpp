#include "workers/lane.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/host.h"
#include "base/text.h"
#include "workers/resolve.h"

namespace opsieve {
namespace {

/// The oracle limits its own work, so the user's --timeout, which is for compilers, does not apply.
constexpr double oracle_seconds = 900;

}  // namespace

Lane::Lane(const Backend& reference, std::span<const Backend> backends, const Limits& limits)
    : oracle_backend_(resolve_backend(oracle_backend, Json::object())),
      oracle_(oracle_backend_, request_memory_, {.seconds = oracle_seconds, .memory = limits.memory}),
      eager_backend_(eager_for(backends)),
      eager_(eager_backend_, request_memory_, limits) {
  workers_.emplace_back(reference, request_memory_, limits);
  for (const auto& backend : backends) workers_.emplace_back(backend, request_memory_, limits);
}

Worker& Lane::reference(GraphFormat format) {
  return format == GraphFormat::aten && !workers_.front().backend().takes(format) ? eager() : workers_.front();
}

JudgedBy Lane::judge_of(GraphFormat format, JudgedBy asked) {
  const bool is_computed = asked == JudgedBy::oracle || asked == JudgedBy::reference;
  return format == GraphFormat::aten && is_computed && oracle_judges(format) ? JudgedBy::eager : asked;
}

Outcome Lane::run_once(Worker& worker, const Job& job) {
  const auto& backend = worker.backend();
  if (!backend.takes(job.format()))
    return {.status = Status::unsupported, .stage = "import", .message = "it takes another kind of graph"};
  const bool needs_file = job.format() != GraphFormat::onnx && backend.accepts != "aten" && !job.options.is_compiled;
  auto outcome = needs_file ? run_from_file(worker, job) : worker.run(job);
  backend_seconds_ += outcome.backend_seconds;
  return outcome;
}

Outcome Lane::run_from_file(Worker& worker, const Job& job) {
  const ScratchFolder scratch;
  const auto& dialect = worker.backend().accepts;
  const auto folder = job.options.intermediates.empty() ? scratch.path() : fs::path(job.options.intermediates);
  auto options = job.options;
  if (const auto& module = job.layout->module) {
    const auto value = module->value();
    const auto bytes = value.tensors.at(0).bytes;
    const std::string_view text{reinterpret_cast<const char*>(bytes.data()), bytes.size()};
    options.file = folder / (text.starts_with("ML\xEFR") ? "model.mlirbc" : "model.mlir");
    write_file(options.file, text);
  } else {
    options.file = folder / (dialect == "pt2" ? "model.pt2" : "model.mlir");
    auto lowered = run_once(eager(), job.with({.file = options.file, .lower_to = dialect}));
    if (lowered.status != Status::pass) {
      lowered.stage = "export";
      lowered.may_be_inherited = false;
      return lowered;
    }
  }
  return worker.run(job.with(options));
}

Outcome Lane::ask_reference(const Job& job) {
  auto& worker = reference(job.format());
  auto outcome = run_once(worker, job);
  if (outcome.status != Status::pass && outcome.may_be_inherited) {
    worker.stop();
    outcome = run_once(worker, job);
  }
  // Eager PyTorch has other work in between, which overwrites its reply.
  if (job.format() == GraphFormat::aten) {
    for (auto& value : outcome.outputs) value = value.owned();
  }
  return outcome;
}

std::expected<std::vector<Truth>, NoTruth> Lane::ask_oracle(const Job& job, const OracleTerms& terms) {
  const auto request = job.with({.terms = json_text(terms.record())});
  auto outcome = oracle_.run(request);
  // A verdict is stored, so a kill from outside must not change its judge. One during start-up is an error.
  if (outcome.was_killed || (outcome.status == Status::error && !outcome.repeatable)) outcome = oracle_.run(request);
  const bool is_aten = job.format() == GraphFormat::aten;
  if (outcome.status == Status::pass && !is_aten) return truths_in(outcome.outputs);
  if (outcome.status == Status::pass) {
    const auto exact = eager().run(job.with({}));
    auto truths = with_bounds(exact.outputs, truths_in(outcome.outputs));
    if (std::ranges::any_of(truths, [](const Truth& one) { return !one.bounds.empty(); })) return truths;
  }
  using enum NoTruth::Kind;
  const bool is_invalid = outcome.status == Status::error && outcome.repeatable && !is_aten;
  return std::unexpected(NoTruth{.kind = is_invalid ? invalid : (outcome.status == Status::oom ? too_large : unknown),
                                 .message = shortened(outcome.message, 400)});
}

Outcome Lane::run_kept(Worker& worker, const Cutout& cutout, std::span<const Feed> feeds, JobOptions options) {
  options.is_compiled = worker.has_program(options.program);
  return run_once(worker, stage(cutout, feeds, options));
}

std::expected<std::vector<Value>, Refusal> Lane::evaluate(const Cutout& cutout, std::span<const Feed> feeds) {
  std::uint64_t bytes = 0;
  for (const auto& feed : feeds) bytes += feed.type().byte_size();
  if (const auto reason = too_large(bytes)) return std::unexpected(Refusal{.message = *reason});
  const auto job = stage(cutout, feeds);
  auto outcome = ask_reference(job);
  const bool lacks_kernel =
      outcome.status == Status::unsupported || (outcome.status == Status::error && outcome.stage != "run");
  if (lacks_kernel && job.format() == GraphFormat::onnx) {
    if (auto exact = oracle_.run(job); exact.status == Status::pass) outcome = std::move(exact);
  }
  if (outcome.status == Status::pass && outcome.outputs.size() != cutout.output_count) {
    return std::unexpected(Refusal{.message = "it gave the wrong number of outputs"});
  }
  if (outcome.status != Status::pass) {
    return std::unexpected(
        Refusal{.unsupported = outcome.status == Status::unsupported, .message = shortened(outcome.message, 400)});
  }
  for (auto& value : outcome.outputs) value = value.owned();
  return std::move(outcome.outputs);
}

std::optional<std::string> too_large(std::uint64_t bytes) {
  // The data is held once for the workers, and the reference and a back end may each copy it.
  static const auto memory = usable_memory();
  if (bytes <= memory / 3) return std::nullopt;
  return fmt::format("its tensors take {}, and running it needs three times that; this machine has {}",
                     size_text(bytes), size_text(memory));
}

}  // namespace opsieve
