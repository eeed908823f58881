#include "workers/resolve.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <ranges>

#include "base/error.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/host.h"
#include "base/text.h"
#include "config/placeholders.h"
#include "os/installation.h"

namespace opsieve {
namespace {

/// A toolchain's `env` also has values such as "release", which logs use as plain words.
constexpr std::size_t shortest_masked_setting = 8;

using KeyValues = std::map<std::string, std::string>;
/// Gives the value of `{env:NAME}`.
using Variables = std::function<std::string(const std::string&)>;

const BackendKind& kind_of(const BackendSpec& spec, const Json& defined) {
  if (const auto* kind = find_backend_kind(spec.name)) return *kind;
  const auto kinds = backend_kinds();
  std::vector names(std::from_range, kinds | std::views::transform(&BackendKind::name));
  for (const auto& [name, definition] : defined.items()) names.push_back(name);
  const auto meant = std::ranges::find(kinds, spec.name, &BackendKind::short_name);
  const auto close = meant != kinds.end() && !spec.name.empty() ? meant->name : nearest(spec.name, names);
  throw UserError(fmt::format("no back end named '{}' (available: {})", spec.name, fmt::join(names, ", ")),
                  close ? fmt::format("did you mean {}?", shell_word(*close + spec.text.substr(spec.name.size())))
                        : "`opsieve backends` lists them with their keys, and --config FILE defines more");
}

/// Messages quote `shown` in place of the value.
void check_option(const BackendKind& kind, const std::string& name, const std::string& value,
                  const std::string& shown) {
  const auto* key = kind.find_key(name);
  if (key == nullptr) {
    std::vector names(std::from_range, kind.keys | std::views::transform(&BackendKey::name));
    names.append_range(std::array{"as", "compute", "ints"});
    const auto close = nearest(name, names);
    throw UserError(
        fmt::format("the back end {} has no key '{}' (it has: {})", kind.name, name, fmt::join(names, ", ")),
        close ? fmt::format("did you mean {}={}?", *close, Secrets().hide(*close, shown))
              : "`opsieve backends` describes each key");
  }
  if (names_variable(value)) return;
  if (!key->choices.empty() && !std::ranges::contains(key->choices, value) &&
      !key->aliases.contains(lowercase(value))) {
    throw UserError(
        fmt::format("{}={} is not valid for {} (choose from: {})", name, shown, kind.name,
                    fmt::join(key->choices, ", ")),
        fmt::format("did you mean {}={}?", name,
                    nearest(value, key->choices).value_or(key->fallback.empty() ? key->choices[0] : key->fallback)));
  }
  if (key->type == BackendKey::Type::threads && parse_number<int>(value).value_or(-1) < 0) {
    throw UserError(fmt::format("{}={} is not a count", name, shown), "give a whole number, or 0 for all cores");
  }
}

/// The file in "FILE.py:NAME", and otherwise the whole value.
std::string module_of(const std::string& value) {
  const auto end = value.rfind(".py:");
  return end == std::string::npos ? value : value.substr(0, end + 3);
}

void add_implied(const BackendKind& kind, KeyValues& settings) {
  const auto value_of = [&](const std::string& name) {
    const auto* key = kind.find_key(name);
    return lowercase(settings.contains(name) ? settings.at(name) : (key != nullptr ? key->fallback : ""));
  };
  const auto holds = [&](const auto& condition) {
    return std::ranges::any_of(condition.second, [&](auto& word) { return value_of(condition.first).contains(word); });
  };
  for (const auto& [when, unless, defaults] : kind.implies) {
    if (std::ranges::all_of(when, holds) &&
        std::ranges::none_of(unless, [&](const auto& entry) { return value_of(entry.first) == entry.second; }))
      settings.insert_range(defaults);
  }
}

/// Fills in the key's default, and gives its value one spelling.
void complete(const BackendKind& kind, const BackendKey& key, KeyValues& settings) {
  if (!key.fallback.empty()) settings.try_emplace(key.name, key.fallback);
  if (!key.installed.empty()) settings.try_emplace(key.name, installed_file(key.installed).string());
  if (!settings.contains(key.name)) {
    if (key.required.empty()) return;
    throw UserError(fmt::format("the {} back end needs a {}", kind.name, key.name), key.required);
  }
  auto& value = settings[key.name];
  if (const auto found = key.aliases.find(lowercase(value)); found != key.aliases.end()) value = found->second;
  // The shell does not expand a tilde in the middle of a word.
  if (kind.is_path(key.name) && value.starts_with("~/")) value.replace(0, 1, environment_variable("HOME"));
}

std::vector<std::string> program_for(const BackendKind& kind, const KeyValues& settings) {
  const auto& [program, python_class, key, needs_torch] = kind.launch;
  const bool is_given = !key.empty() && settings.contains(key);
  if (python_class.empty()) return {is_given ? settings.at(key) : installed_file(program).string()};
  // With both, the class serves the user's own interpreter.
  if (!program.empty() && !is_given) return {installed_file(program).string()};
  // -B: a cached .pyc can hide an edit made within the same second.
  return {is_given ? settings.at(key) : (needs_torch ? torch_python() : installed_python()), "-B",
          installed_file("python/opsieve/worker/__main__.py"), installed_file("backends") / kind.name};
}

/// The worker gets the settings as its arguments. Some of them are recorded only as `shown` has them.
Backend backend_of(const BackendSpec& spec, const BackendKind& kind, const KeyValues& settings,
                   const KeyValues& shown) {
  Backend backend{.spec = spec,
                  .kind = kind.name,
                  .stages = kind.stages,
                  .command = {.arguments = program_for(kind, settings),
                              .defaults = kind.environment,
                              // Any back end may load ONNX Runtime, which from 1.29 on reports home.
                              .overrides = {"ORT_DISABLE_TELEMETRY=1"}},
                  .needs_scratch = kind.needs_scratch,
                  .shares_scratch = kind.shares_scratch,
                  .accepts = settings.contains(kind.accepts_key) ? settings.at(kind.accepts_key) : kind.accepts,
                  .runs_mlir = !kind.accepts_key.empty(),
                  .keeps_state = kind.keeps_state,
                  .install = kind.install,
                  .compiles_quickly = kind.compiles_quickly};
  KeyBuilder hidden{1};
  for (const auto& [name, value] : settings) {
    backend.command.arguments.push_back(fmt::format("{}={}", name, value));
    if (shown.contains(name)) hidden.add("key", name).add("value", value);
    const auto& recorded = shown.contains(name) ? shown.at(name) : value;
    if (!kind.is_path(name)) backend.settings[name] = recorded;
    // One file may hold several back ends, which only their dotted names tell apart.
    if (const auto* key = kind.find_key(name); key != nullptr && key->type == BackendKey::Type::module) {
      backend.settings[name + " name"] = fs::path(recorded).filename();
      if (module_of(value).ends_with(".py")) backend.adapter = module_of(value);
    }
  }
  if (!shown.empty()) backend.secret_digest = hidden.finish();
  return backend;
}

std::string with_variables(const std::string& text, const Variables& variables, Secrets& secrets) {
  return expand_variables(text, [&](const std::string& name) {
    auto value = variables(name);
    secrets.add(value);
    return value;
  });
}

/// Takes the keys that every back end has out of `settings`, since they are for the judge and not for the worker.
KeyValues take_precision_keys(KeyValues& settings) {
  static const BackendKind any{
      .name = "a back end",
      .keys = {{.name = "compute", .fallback = "bf16", .choices = {"f32", "tf32", "bf16", "f16"}},
               {.name = "ints", .fallback = "32", .choices = {"32", "64"}}}};
  KeyValues taken;
  for (const auto& key : any.keys) {
    const auto entry = settings.extract(key.name);
    if (!entry) continue;
    check_option(any, key.name, lowercase(entry.mapped()), entry.mapped());
    taken[key.name] = lowercase(entry.mapped());
  }
  return taken;
}

/// `own` is the value of the back end's own key for its precision, in which f32 is no promise to narrow f64.
void declare_precision(Backend& backend, KeyValues keys, const std::string& own = {}) {
  backend.settings.insert_range(keys);
  if (own != "f32") keys.try_emplace("compute", own == "auto" ? "bf16" : own);
  backend.precision = {.compute = compute_named(keys["compute"]), .has_32_bit_integers = keys["ints"] == "32"};
}

Backend built_in(const BackendSpec& spec, const BackendKind& kind, KeyValues settings, const Variables& variables) {
  add_implied(kind, settings);
  const auto precision = take_precision_keys(settings);
  Secrets secrets;
  KeyValues shown;
  for (auto& [name, value] : settings) {
    if (is_masked(name, value)) {
      throw UserError(
          fmt::format("the back end {} lacks a secret in '{}', since none is ever recorded", spec.label, name),
          fmt::format("give -b with the value, or better with {}={{env:NAME}}, which can be recorded", name));
    }
    const auto recorded = secrets.hide(name, value);
    value = with_variables(value, variables, secrets);
    if (recorded != value) shown[name] = recorded;
    check_option(kind, name, value, recorded);
  }
  const bool is_own_build = settings.contains("library") || settings.contains("python");
  for (const auto& key : kind.keys) complete(kind, key, settings);
  auto backend = backend_of(spec, kind, settings, shown);
  declare_precision(backend, precision, settings[kind.compute_key]);
  backend.is_own_build = is_own_build;
  backend.secrets = std::move(secrets);
  return backend;
}

/// The typed keys go on top of the defined ones.
Backend alias(const BackendSpec& spec, const Json& definition, const Variables& variables) {
  const auto inner = BackendSpec::parse(definition["spec"].get<std::string>());
  const auto none_defined = Json::object();
  const auto& kind = kind_of(inner, none_defined);
  auto settings = spec.options;
  for (const auto& [key, value] : inner.options) {
    const auto beside_config = fs::path(definition["folder"].get<std::string>()) / value;
    std::error_code error;
    const bool is_path = kind.is_path(key) && !value.starts_with("~/") && !value.starts_with("{env:") &&
                         (value.contains('/') || fs::is_regular_file(module_of(beside_config), error));
    settings.try_emplace(key, is_path ? beside_config.string() : value);
  }
  return built_in(spec, kind, std::move(settings), variables);
}

/// A word of a command is the value of the flag before it.
void hide_in_commands(Json& value, Secrets& secrets) {
  for (std::string before; auto& item : value) {
    if (item.is_structured()) hide_in_commands(item, secrets);
    if (!item.is_string() || !value.is_array()) continue;
    const std::string word = item;
    const bool is_value = before.starts_with('-') && !before.contains('=') && !word.starts_with('-');
    item = secrets.hide(is_value ? before : "", word);
    before = word;
  }
}

/// The toolchain as it may be recorded.
Json shown_toolchain(Json definition, Secrets& secrets) {
  hide_in_commands(definition, secrets);
  if (!definition.contains("env")) return definition;
  for (const auto& [name, value] : definition["env"].items()) {
    secrets.hide(name, value.get<std::string>());
    value = std::string(secret_mask);
  }
  return definition;
}

Backend toolchain(const BackendSpec& spec, Json definition, const Variables& variables) {
  auto options = spec.options;
  for (const char* key : {"compute", "ints"}) {
    if (definition.contains(key)) options.try_emplace(key, plain_text(definition[key]));
  }
  const auto precision = take_precision_keys(options);
  for (const auto& [name, value] : options) check_option({.name = spec.name}, name, value, Secrets().hide(name, value));
  const auto folder = definition["folder"].get<std::string>();
  definition.erase("folder");
  definition.erase("source");
  Secrets secrets;
  KeyValues shown;
  if (const auto safe = shown_toolchain(definition, secrets); safe != definition) shown["definition"] = json_text(safe);
  auto backend = backend_of(spec, toolchain_kind(), {{"definition", json_text(definition)}}, shown);
  // The worker reads the variables itself. Here their values only join the secrets.
  const auto environment = definition.value("env", Json::object());
  for (const auto& [name, typed] : environment.items()) {
    const auto value = with_variables(typed.get<std::string>(), variables, secrets);
    secrets.add(
        expand_placeholders(value, [&](const std::string& /*only {folder}*/) -> const std::string& { return folder; }),
        shortest_masked_setting);
    backend.secret_digest = KeyBuilder(1).add("before", backend.secret_digest).add(name, value).finish();
  }
  backend.secrets = std::move(secrets);
  // The folder is no setting, so that a store still serves after the checkout has moved.
  backend.command.arguments.push_back("folder=" + folder);
  declare_precision(backend, precision);
  backend.accepts = definition.value("accepts", "onnx");
  backend.runs_mlir = backend.accepts != "onnx" && backend.accepts != "pt2";
  backend.command.clears_up = true;
  backend.can_reset = definition.contains("reset");
  for (const auto& stage : definition.value("stages", Json::array())) {
    if (!stage.contains("name")) continue;  // the config reports it
    backend.stages.push_back(stage["name"]);
    if (stage.contains("parallel")) backend.turns.limit(stage["name"], stage["parallel"]);
  }
  return backend;
}

Backend resolve_spec(const BackendSpec& spec, const Json& defined, const Variables& variables) {
  if (!defined.contains(spec.name)) return built_in(spec, kind_of(spec, defined), spec.options, variables);
  if (find_backend_kind(spec.name) != nullptr) {
    throw UserError(fmt::format("'{}' is the name of a built-in back end", spec.name), "give yours another name");
  }
  const auto& definition = defined[spec.name];
  return definition.contains("spec") ? alias(spec, definition, variables) : toolchain(spec, definition, variables);
}

}  // namespace

Backend resolve_backend(std::string_view text, const Json& defined) {
  const auto spec = BackendSpec::parse(text);
  return resolve_spec(spec, defined, [&](const std::string& name) {
    auto value = environment_variable(name.c_str());
    // A CI system gives an empty value for a secret that it withholds.
    if (value.empty()) {
      throw UserError(fmt::format("the back end {} needs the variable {}, which is unset or empty", spec.label, name),
                      fmt::format("export {}=VALUE", name));
    }
    return value;
  });
}

std::string own_torch_python(std::span<const Backend> backends) {
  const auto found =
      std::ranges::find_if(backends, [](const Backend& one) { return one.accepts == "aten" && one.is_own_build; });
  return found != backends.end() ? found->command.arguments[0] : "";
}

Backend eager_for(std::span<const Backend> backends) {
  auto spec = BackendSpec::parse(eager_backend);
  if (auto python = own_torch_python(backends); !python.empty()) spec.options["python"] = std::move(python);
  return resolve_spec(spec, Json::object(), [](const std::string& name) { return "{env:" + name + "}"; });
}

void check_spec(std::string_view text, const Json& defined) {
  resolve_spec(BackendSpec::parse(text), defined, [](const std::string& name) { return "{env:" + name + "}"; });
}

bool holds_secrets(const Json& definition) {
  Secrets secrets;
  if (!definition.contains("spec")) return shown_toolchain(definition, secrets) != definition;
  const std::string spec = definition["spec"];
  return BackendSpec::parse(spec).text != spec;
}

BackendSpec with_model_flags(const Backend& backend, std::vector<std::string> flags, const std::string& dialect) {
  auto spec = backend.spec;
  const auto* kind = find_backend_kind(backend.kind);
  if (kind != nullptr && backend.accepts == listed_dialect && !dialect.empty())
    spec.options[kind->accepts_key] = dialect;
  if (kind == nullptr || kind->model_flags.key.empty() || flags.empty()) return spec;
  const auto& [key, separator, aliases] = kind->model_flags;
  for (const auto& [listed, own] : aliases) std::ranges::replace(flags, listed, own);
  spec.options[key] = fmt::format("{}", fmt::join(flags, separator));
  return spec;
}

std::string value_for_model(const Backend& backend, const std::string& key, const std::string& value) {
  const auto* kind = find_backend_kind(backend.kind);
  const auto* known = kind != nullptr ? kind->find_key(key) : nullptr;
  const bool adds = known != nullptr && known->type == BackendKey::Type::words && backend.settings.contains(key);
  if (!adds) return value;
  // The settings have lost any secret that was typed.
  return (backend.spec.options.contains(key) ? backend.spec.options : backend.settings).at(key) + " " + value;
}

}  // namespace opsieve
