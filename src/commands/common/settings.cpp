#include "commands/common/settings.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/host.h"
#include "config/config.h"
#include "workers/resolve.h"
#include "workers/worker.h"

namespace opsieve::cli {
namespace {

/// One back end for each device that `device=all` stands for, named as if that device had been typed.
std::vector<Backend> expand_devices(Backend backend, const Json& defined) {
  if (!backend.settings.contains("device") || backend.settings["device"] != "all") return {backend};
  SharedMemory memory;
  const auto devices = Worker(backend, memory, {.memory = usable_memory()}).identify().devices;
  if (devices.empty()) return {backend};
  std::vector<Backend> backends;
  for (const auto& device : devices) {
    auto spec = backend.spec;
    spec.options["device"] = device;
    auto one = resolve_backend(spec.canonical_text(), defined);
    if (spec.label != spec.text) one.spec.label = spec.label + ":" + device;
    backends.push_back(std::move(one));
  }
  return backends;
}

std::vector<Backend> backends_from(const Settings& config) {
  std::vector<Backend> backends;
  for (const auto& spec : config.backends) {
    for (auto& backend : expand_devices(resolve_backend(spec, config.definitions), config.definitions)) {
      if (std::ranges::contains(backends, backend.spec.label, [](const Backend& other) { return other.spec.label; })) {
        throw UserError(fmt::format("two back ends are called '{}'", backend.spec.label),
                        "drop one, or tell them apart with as=LABEL");
      }
      backends.push_back(std::move(backend));
    }
  }
  return backends;
}

}  // namespace

void SettingArguments::declare(Grammar& grammar, std::initializer_list<std::string_view> keys) {
  for (const auto key : keys) {
    if (key == "config") {
      grammar.add("--config", config_file_, takes::text("FILE"),
                  "Settings, back ends and rules, as JSON with comments");
      continue;
    }
    const auto row = std::ranges::find(shared_options(), key, &Option::key);
    if (row == shared_options().end()) throw std::logic_error("no option has the key " + std::string(key));
    if (heeds(row->key)) continue;
    // What is typed is one more layer of the config, so it is kept as a file would hold it.
    auto& option = grammar.options.emplace_back(*row);
    option.type.convert = nullptr;
    option.target.assign = [&typed = typed_[option.key]](const Json& value) { typed = value; };
  }
}

void SettingArguments::declare_all(Grammar& grammar) {
  declare(grammar, {"backend", "reference", "config", "timeout", "memory"});
  for (const auto& option : shared_options()) {
    const bool is_for_runs = option.key == "expect" || option.key == "retries" || option.key == "reproducers";
    if (!is_for_runs && !option.names.empty()) declare(grammar, {option.key});
  }
}

std::vector<std::string> SettingArguments::backends() const {
  return is_typed("backend") ? typed_.at("backend").get<std::vector<std::string>>() : std::vector<std::string>{};
}

std::vector<std::string> SettingArguments::dimensions() const {
  std::vector<std::string> names;
  if (!is_typed("dims")) return names;
  for (const auto& [name, size] : typed_.at("dims").items()) names.push_back(name);
  return names;
}

Settings SettingArguments::resolve() const {
  Json config;
  for (const auto& option : shared_options()) {
    if (!option.fallback.is_null()) config[option.key] = option.fallback;
  }
  config["backends"] = Json::object();
  config["rules"] = Json::array();
  config.update(defaults_);
  if (config_file_) config.update(load_config(*config_file_, check_spec));
  for (const auto& [key, value] : typed_) {
    if (!value.is_null()) config.update(Json::object({{key, value}}), /*merge_objects=*/true);
  }
  auto& chosen = config["backend"];
  // Whoever defines back ends wants them tested, and a pass of ONNX Runtime in their place would mislead.
  if (chosen.empty()) {
    for (const auto& [name, definition] : config["backends"].items()) {
      if (name != config["reference"].get<std::string>()) chosen.push_back(name);
    }
  }
  if (chosen.empty()) chosen.push_back(default_backend);
  auto settings = Settings::from(std::move(config));
  for (const auto& spec : settings.backends) check_spec(spec, settings.definitions);
  settings.names_reference = is_typed("reference") || settings.reference != default_reference;
  check_spec(settings.reference, settings.definitions);
  for (auto& definition : settings.definitions)
    definition["source"]["config"] = std::filesystem::absolute(config_file_.value_or(".")).string();
  return settings;
}

Rules rules_from(const Json& config) {
  std::vector<Rule> rules;
  for (const auto& rule : config["rules"]) {
    rules.push_back({.title = rule["title"],
                     .component = rule.value("component", ""),
                     .link = rule.value("link", ""),
                     .contains = rule.value("contains", std::vector<std::string>{}),
                     .pattern = rule.value("pattern", ""),
                     .backend = rule.value("backend", ""),
                     .op = rule.value("op", ""),
                     .stage = rule.value("stage", ""),
                     .status = rule.value("status", "")});
  }
  return Rules(std::move(rules));
}

Limits limits_from(const Settings& config) { return {.seconds = config.timeout, .memory = config.memory}; }

RunSettings settings_from(const Settings& config) {
  auto reference = resolve_backend(config.reference, config.definitions);
  reference.outranks_oracle =
      config.names_reference && reference.kind != oracle_backend && reference.kind != eager_backend;
  auto backends = backends_from(config);
  const auto takes_onnx = [](const Backend& one) { return one.takes(GraphFormat::onnx); };
  if (takes_onnx(reference) && !backends.empty() && std::ranges::none_of(backends, takes_onnx))
    reference = eager_for(backends);
  return {.backends = std::move(backends),
          .reference = std::move(reference),
          .rules = rules_from(config.json),
          .dims = config.dims,
          .tolerance = {.rtol = config.rtol,
                        .atol = config.atol,
                        .min_pcc = config.min_pcc,
                        .min_snr_db = config.min_snr,
                        .is_strict = config.strict},
          .limits = limits_from(config),
          .jobs = config.jobs,
          .seed = config.seed,
          .real_data = config.real_data,
          .ignored = IgnoredInputs(config.ignore_inputs)};
}

}  // namespace opsieve::cli
