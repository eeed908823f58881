// `opsieve backends`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/host.h"
#include "base/text.h"
#include "commands/common/settings.h"
#include "commands/ops/ops.h"
#include "engine/engine.h"
#include "engine/settings.h"
#include "onnx/graph/onnx_files.h"
#include "os/scratch_folder.h"
#include "report/console.h"
#include "results/result.h"
#include "results/verdict.h"
#include "store/store.h"
#include "workers/resolve.h"
#include "workers/worker.h"

namespace opsieve::cli {
namespace {

/// Starts the back end's worker, and prints what it says of itself.
bool print_state(const Backend& backend, Console& console) {
  try {
    SharedMemory memory;
    const auto identity = Worker(backend, memory, {.memory = usable_memory()}).identify();
    console.paragraph(
        "", fmt::format("available: version {}{}{}{}", identity.version, identity.device.empty() ? "" : ", on ",
                        identity.device, identity.compile_only ? "; it only compiles" : ""));
    return true;
  } catch (const UserError& error) {
    console.paragraph("", error.full_text());
    return false;
  }
}

void print_keys(const BackendKind& kind, Console& console) {
  for (const auto& key : kind.keys) {
    if (key.help.empty()) continue;
    auto help = key.help;
    if (!key.choices.empty()) help += fmt::format(": {}", fmt::join(key.choices, ", "));
    if (!key.fallback.empty()) help += fmt::format(" (default {})", key.fallback);
    console.paragraph("", fmt::format("  {:12}{}", key.name, help), Tone::plain, 14);
  }
}

void print_catalog(const Json& defined, Console& console) {
  for (const auto& kind : backend_kinds()) {
    console.paragraph("Back end", kind.name + ": " + kind.summary);
    if (!kind.probe.empty()) print_state(resolve_backend(kind.probe, defined), console);
    print_keys(kind, console);
    console.blank();
  }
  for (const auto& [name, definition] : defined.items()) {
    try {
      const auto backend = resolve_backend(name, defined);
      console.paragraph("Back end",
                        fmt::format("{}: from the config, with the stages {}", name, fmt::join(backend.stages, ", ")));
      print_state(backend, console);
    } catch (const UserError& error) {
      console.paragraph("Back end", name + ": " + error.full_text());
    }
    console.blank();
  }
  console.paragraph("Usage", "-b NAME:key=value,key=value; as=LABEL renames one in the results");
}

struct Check {
  std::string name;
  Verdict verdict;
  std::string advice;  // what an adapter usually has wrong when this fails

  /// A compiler may decline an op or a type.
  bool is_acceptable() const { return verdict.status == Status::pass || verdict.status == Status::unsupported; }
};

struct Probe {
  const char* name;
  const char* graph;
  const char* advice;
};

// Cases that any compiler gets right, so that a failure points at its adapter.
// ConstantOfShape folds into a constant, which the case then fills with random data.
constexpr auto probes = std::to_array<Probe>({
    {"one input and one output", "(float[2,3] x) => (float[2,3] y) { y = Relu(x) }",
     "run the model on the inputs given, and return each output with the type and shape that the model declares"},
    {"another model", "(float[2,3] x) => (float[2,3] y) { y = Neg(x) }",
     "every case has the same graph, tensor and file names, so nothing may be cached by name"},
    {"order of inputs", "(float[4] a, float[4] b) => (float[4] y) { y = Sub(a, b) }",
     "inputs come in the order of the graph's inputs"},
    {"twelve inputs",
     "(float[2] a, float[2] b, float[2] c, float[2] d, float[2] e, float[2] f, float[2] g, float[2] h, float[2] i, "
     "float[2] j, float[2] k, float[2] l) => (float[24] y) { y = Concat<axis=0>(a, b, c, d, e, f, g, h, i, j, k, l) }",
     "order inputs by number: sorted as text, input_10 comes before input_2"},
    {"twelve outputs",
     "(float[24] x) => (float[2] a, float[2] b, float[2] c, float[2] d, float[2] e, float[2] f, float[2] g, float[2] "
     "h, "
     "float[2] i, float[2] j, float[2] k, float[2] l) { a, b, c, d, e, f, g, h, i, j, k, l = Split(x) }",
     "return every output, in the order of the graph's outputs"},
    {"a constant before an input",
     "(float[4] x) => (float[4] y) <int64[1] s = {4}> { k = ConstantOfShape(s) y = Sub(k, x) }",
     "constants are the model's initializers, and are not among the inputs"},
    {"a large constant",
     "(float[2,160] x) => (float[2,160] y) <int64[2] s = {160, 160}> { w = ConstantOfShape(s) y = MatMul(x, w) }",
     "a worker gets constants over 64 KiB beside the model, in the request's constants; also check the precision"},
    {"memory order", "(float[1,2,3,4] x) => (float[1,3,4,2] y) { y = Transpose<perm=[0,2,3,1]>(x) }",
     "tensors are row-major and dense: copy a strided view, and undo any change of layout"},
    {"a scalar", "(float x) => (float y) { y = Neg(x) }", "a scalar has the shape [], not [1]"},
    {"64-bit integers", "(int64[5] a, int64[5] b) => (int64[5] y) { y = Add(a, b) }",
     "keep each tensor's element type, or report the case as unsupported"},
    {"unsigned bytes", "(uint8[40] x) => (float[40] y) { y = Cast<to=1>(x) }",
     "u8 is unsigned, one byte to an element"},
    {"a boolean output", "(float[9] a, float[9] b) => (bool[9] y) { y = Greater(a, b) }",
     "a boolean has its own element type, one byte to an element"},
    {"half floats", "(float16[6] x) => (float16[6] y) { y = Neg(x) }",
     "f16 goes in and out as f16, whatever the arithmetic uses"},
});

/// Uses the settings' reference and limits, and no store of the user's. The first check is the
/// simplest, and the others say little if it fails.
std::vector<Check> check_conformance(const RunSettings& given, const Backend& backend) {
  const ScratchFolder folder;
  // Edge values would test the compiler, and this tests its adapter.
  OpsSettings settings{
      .run = {.backends = {backend}, .reference = given.reference, .limits = given.limits, .typical_data_only = true}};
  for (const auto& probe : probes) {
    const auto path = folder.path() / (slug(probe.name) + ".onnx");
    write_file(path, model_from_text(fmt::format(R"(<ir_version: 8, opset_import: ["": 17]> check {})", probe.graph)));
    settings.zoo.push_back({.name = probe.name, .path = path});
  }
  Store store{folder.path() / "store", Store::Mode::create};
  const auto results =
      engine::produce(*ops_command(settings),
                      {.settings = settings.run, .gate = {}, .store = [&]() -> Store& { return store; }})
          .results.all();

  std::vector<Check> checks;
  for (const auto& probe : probes) {
    const auto result = std::ranges::find(results, probe.name, [](const Result& r) { return r.uses.at(0).model; });
    auto verdict = results.at(static_cast<std::size_t>(result - results.begin())).verdict;
    std::string advice = probe.advice;
    // Passing only in a new process is exactly the kind of fault that an adapter has.
    if (verdict.status == Status::pass && !verdict.warnings.empty()) {
      verdict = {.status = Status::error, .stage = verdict.stage, .message = verdict.warnings[0]};
      advice = probes[1].advice;
    }
    checks.push_back({.name = probe.name, .verdict = std::move(verdict), .advice = std::move(advice)});
  }
  return checks;
}

void print_check(const Check& check, bool with_log, Console& console) {
  const auto& verdict = check.verdict;
  if (check.is_acceptable()) {
    const bool passed = verdict.status == Status::pass;
    const char* success = verdict.compiled_only ? "compiled" : "ok";
    console.paragraph(passed ? success : "declined", passed ? check.name : check.name + ": " + verdict.message,
                      passed ? Tone::good : Tone::warning);
    return;
  }
  console.paragraph(
      "WRONG", fmt::format("{}: {} at {}: {}", check.name, name_of(verdict.status), verdict.stage, verdict.message),
      Tone::bad);
  console.paragraph("Advice", check.advice);
  if (!with_log) return;
  for (const auto& command : verdict.commands) console.line("Ran", command);
  for (std::string_view label = "Log"; const auto& line : split(trim(verdict.log), '\n'))
    console.line(std::exchange(label, ""), line);
}

bool conforms(const RunSettings& settings, const Backend& backend, Console& console) {
  if (!backend.takes(GraphFormat::onnx))
    throw UserError(fmt::format("the checks are ONNX, and {} takes PyTorch's graphs", backend.spec.label),
                    "try small cases with `opsieve fuzz --count 50 -b SPEC`");
  console.paragraph("Checking", backend.spec.label);
  const auto checks = check_conformance(settings, backend);
  std::size_t wrong = 0;
  std::size_t passed = 0;
  for (const auto& check : checks) {
    print_check(check, wrong == 0, console);
    wrong += check.is_acceptable() ? 0 : 1;
    passed += check.verdict.status == Status::pass ? 1 : 0;
  }
  const bool good = wrong == 0 && passed > 0;
  auto text = fmt::format("{} of {}", good ? passed : wrong, counted(checks.size(), "check"));
  if (wrong + passed == 0) text = "it declined every check, so nothing is known of it";
  if (good && std::ranges::any_of(checks, [](const Check& check) { return check.verdict.compiled_only; }))
    text += "; it only compiles, so no output was checked";
  console.paragraph(good ? "PASSED" : "FAILED", text, good ? Tone::good : Tone::bad);
  return good;
}

class Backends final : public Subcommand {
 public:
  void declare(Grammar& grammar) override {
    grammar.add("--check", to_check_, takes::text("SPEC"),
                "Run the conformance set, and say what is wrong with the adapter");
    settings_.declare(grammar, {"backend", "reference", "config", "timeout", "memory"});
  }

  ExitCode run(const std::vector<std::string>& /*typed*/) override {
    Console console{stdout};
    auto specs = settings_.backends();
    specs.append_range(to_check_);
    if (!specs.empty()) settings_.set("backend", specs);
    const auto config = settings_.resolve();
    if (specs.empty()) {
      print_catalog(config.definitions, console);
      return ExitCode::as_expected;
    }
    const auto settings = settings_from(config);
    bool all_work = true;
    for (const auto& backend : settings.backends) {
      if (to_check_.empty()) console.paragraph("Back end", backend.spec.label);
      all_work = (to_check_.empty() ? print_state(backend, console) : conforms(settings, backend, console)) && all_work;
    }
    if (all_work) return ExitCode::as_expected;
    return to_check_.empty() ? ExitCode::bad_usage : ExitCode::unexpected;
  }

 private:
  SettingArguments settings_;
  std::vector<std::string> to_check_;
};

const Registration backends_command{210, "backends", "List the back ends, or those given, and whether each works here",
                                    create<Backends>};

}  // namespace
}  // namespace opsieve::cli
