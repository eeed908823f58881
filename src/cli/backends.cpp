// `opsieve backends`.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "backend/worker.h"
#include "cli/commands.h"
#include "report/console.h"
#include "support/error.h"
#include "support/host.h"

namespace opsieve::cli {
namespace {

/// Starts the back end's worker, and prints what it says of itself.
bool print_state(const Backend& backend, Console& console) {
  try {
    SharedMemory memory;
    const auto identity = Worker(backend, memory, {.memory = usable_memory()}).identify();
    console.paragraph("", fmt::format("available: version {}, on {}", identity.version, identity.device));
    return true;
  } catch (const UserError& error) {
    console.paragraph("", error.full_text());
    return false;
  }
}

void print_keys(const BackendKind& kind, Console& console) {
  for (const auto& key : kind.keys) {
    auto help = key.help;
    if (!key.choices.empty()) help += fmt::format(": {}", fmt::join(key.choices, ", "));
    if (!key.fallback.empty()) help += fmt::format(" (default {})", key.fallback);
    console.paragraph("", fmt::format("  {:12}{}", key.name, help), Tone::plain, 14);
  }
}

}  // namespace

ExitCode backends(const BackendsArguments& arguments) {
  Console console{stdout};
  bool all_work = true;
  for (const auto& spec : arguments.specs) {
    const auto backend = resolve_backend(spec);
    console.paragraph(backend.kind->name, spec);
    all_work = print_state(backend, console) && all_work;
  }
  if (!arguments.specs.empty()) return all_work ? ExitCode::as_expected : ExitCode::bad_usage;

  for (const auto& kind : backend_kinds()) {
    console.paragraph(kind.name, kind.summary);
    // ONNX's abstract back end shows whether the default interpreter will do.
    print_state(
        resolve_backend(kind.name == "python" ? "python:module=onnx.backend.base.Backend,as=python" : kind.name),
        console);
    print_keys(kind, console);
    console.blank();
  }
  console.paragraph("Usage", "-b NAME:key=value,key=value; as=LABEL renames one in the results");
  return ExitCode::as_expected;
}

}  // namespace opsieve::cli
