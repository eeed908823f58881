#include "backend/catalog.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/error.h"
#include "support/host.h"
#include "support/text.h"

namespace opsieve {
namespace {

fs::path installed(std::string_view name) {
  return own_executable().parent_path().parent_path() / "libexec/opsieve" / name;
}

template <typename Items>
std::vector<std::string> names_of(const Items& items) {
  std::vector<std::string> names;
  names.reserve(items.size());
  for (const auto& item : items) names.push_back(item.name);
  return names;
}

const BackendKind& kind_of(const BackendSpec& spec) {
  const auto kinds = backend_kinds();
  if (const auto found = std::ranges::find(kinds, spec.name, &BackendKind::name); found != kinds.end()) return *found;
  const auto names = names_of(kinds);
  auto close = nearest(spec.name, names);
  if (spec.name == "ort") close = "onnxruntime";
  throw UserError(fmt::format("no back end named '{}' (available: {})", spec.name, fmt::join(names, ", ")),
                  close ? fmt::format("did you mean {}?", shell_word(*close + spec.text.substr(spec.name.size())))
                        : "`opsieve backends` lists them with their keys");
}

void check_option(const BackendKind& kind, const std::string& name, const std::string& value) {
  const auto key = std::ranges::find_if(kind.keys, [&](const BackendKey& known) {
    return known.name.ends_with('*') ? name.starts_with(known.name.substr(0, known.name.size() - 1))
                                     : name == known.name;
  });
  if (key == kind.keys.end()) {
    auto names = names_of(kind.keys);
    names.emplace_back("as");
    const auto close = nearest(name, names);
    throw UserError(
        fmt::format("the back end {} has no key '{}' (it has: {})", kind.name, name, fmt::join(names, ", ")),
        close ? fmt::format("did you mean {}={}?", *close, value) : "`opsieve backends` describes each key");
  }
  if (!key->choices.empty() && !std::ranges::contains(key->choices, value)) {
    throw UserError(fmt::format("{}={} is not valid for {} (choose from: {})", name, value, kind.name,
                                fmt::join(key->choices, ", ")),
                    fmt::format("did you mean {}={}?", name, nearest(value, key->choices).value_or(key->fallback)));
  }
  if (name == "threads" && parse_number<int>(value).value_or(-1) < 0) {
    throw UserError(fmt::format("threads={} is not a count", value), "give a whole number, or 0 for all cores");
  }
}

/// The shell does not expand a tilde in the middle of a word.
std::string with_home(const std::string& path) {
  return path.starts_with("~/") ? environment_variable("HOME") + path.substr(1) : path;
}

std::vector<std::string> program_for(const Backend& backend) {
  if (backend.kind->name != "python") return {installed(backend.kind->name + "-worker").string()};
  if (!backend.settings.contains("module")) {
    throw UserError("the python back end needs a module",
                    "-b python:module=FILE.py, or a dotted name, that defines prepare()");
  }
  std::error_code error;
  std::string python =
      fs::exists(installed("python3"), error) ? fs::canonical(installed("python3")).string() : "python3";
  if (backend.settings.contains("python")) python = with_home(backend.settings.at("python"));
  // -B: a cached .pyc can hide an edit made within the same second.
  return {python, "-B", installed("python/opsieve/worker/__main__.py").string()};
}

}  // namespace

std::span<const BackendKind> backend_kinds() {
  const BackendKey threads{.name = "threads", .fallback = "1", .help = "threads for each worker; 0 for all cores"};
  static const std::vector<BackendKind> kinds{
      {.name = "onnxruntime",
       .summary = "ONNX Runtime, through its C API",
       .first_stage = "compile",
       .keys = {{.name = "library", .help = "a libonnxruntime of 1.16 or later, in place of the installed one"},
                {.name = "provider",
                 .fallback = "cpu",
                 .help = "the execution provider; nothing falls back to the CPU"},
                {.name = "optimize",
                 .fallback = "all",
                 .choices = {"none", "basic", "extended", "all"},
                 .help = "graph optimisation"},
                {.name = "custom_ops", .help = "a library of custom ops to register"},
                threads,
                {.name = "session.*", .help = "a session config entry"},
                {.name = "provider.*", .help = "an option of the provider"}}},
      {.name = "openvino",
       .summary = "OpenVINO, through its ONNX front end",
       .first_stage = "import",
       .keys = {{.name = "device", .fallback = "CPU", .help = "the device to compile for"},
                {.name = "precision",
                 .fallback = "f32",
                 .choices = {"f32", "f16", "bf16", "auto"},
                 .help = "inference precision"},
                threads}},
      {.name = "python",
       .summary = "a Python module with onnx.backend's prepare()",
       .first_stage = "compile",
       .keys = {{.name = "module", .help = "a file or a dotted name (required)"},
                {.name = "python", .help = "the interpreter, which needs onnx and numpy"},
                {.name = "device", .fallback = "CPU", .help = "passed to prepare()"}}},
  };
  return kinds;
}

Backend resolve_backend(std::string_view text) {
  Backend backend{.spec = BackendSpec::parse(text)};
  backend.kind = &kind_of(backend.spec);
  auto& settings = backend.settings = backend.spec.options;
  for (const auto& [name, value] : settings) check_option(*backend.kind, name, value);
  for (const auto& key : backend.kind->keys) {
    if (!key.fallback.empty()) settings.try_emplace(key.name, key.fallback);
  }
  if (backend.kind->name == "onnxruntime") settings.try_emplace("library", installed("libonnxruntime.so").string());

  // Huge pages make a worker's fresh memory several times cheaper. The parallelism comes from running many workers.
  backend.command = {
      .arguments = program_for(backend),
      .environment = {"GLIBC_TUNABLES=glibc.malloc.hugetlb=1", "PYTHONUNBUFFERED=1", "OPENBLAS_NUM_THREADS=1"}};
  settings.erase("python");
  for (const auto& [name, value] : settings) backend.command.arguments.push_back(name + "=" + with_home(value));
  for (const auto* path : {"library", "custom_ops"}) settings.erase(path);
  if (settings.contains("module")) settings["module"] = fs::path(settings["module"]).filename();
  return backend;
}

}  // namespace opsieve
