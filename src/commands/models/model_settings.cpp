#include "commands/models/model_settings.h"

#include <fmt/format.h>
#include <sys/utsname.h>

#include <algorithm>

#include "base/host.h"
#include "base/text.h"
#include "workers/resolve.h"

namespace opsieve {
namespace {

using Texts = std::vector<std::string>;

void take_row(const ListRow& row, ModelSettings& to) {
  constexpr std::array outputs{"all", "first", "first_without_leading_axis"};
  to = {.rtol = row.rtol,
        .atol = row.atol,
        .outputs = outputs.at(std::to_underlying(row.outputs)),
        .flags = row.flags,
        .dialect = row.description.text("dialect"),
        .fails_on = row.fails_on,
        .reason = row.failure_reason,
        .skip = row.skip_reason};
}

/// The system, the architecture, or a feature of the CPU.
bool host_has(const std::string& what) {
  utsname names{};
  ::uname(&names);
  return std::ranges::contains(
      split(lowercase(fmt::format("{} {} {}", names.sysname, names.machine, cpu_features())), ' '), lowercase(what));
}

void take_config(const Json& entry, ModelSettings& to) {
  if (entry.contains("rtol")) to.rtol = entry["rtol"];
  if (entry.contains("atol")) to.atol = entry["atol"];
  to.outputs = entry.value("outputs", to.outputs);
  to.flags = entry.value("flags", to.flags);
  to.options.merge_patch(entry.value("options", Json::object()));
  for (const auto& [name, size] : entry.value("dims", Sizes{})) to.dims[name] = size;
  to.fails_on = entry.value("fails_on", to.fails_on);
  to.status = entry.value("status", to.status);
  to.reason = entry.value("reason", to.reason);
  to.link = entry.value("link", to.link);
  to.skip = entry.value("skip", to.skip);
  for (const auto& need : entry.value("needs", Texts{})) {
    if (!host_has(need)) to.skip = "this host lacks " + need;
  }
}

}  // namespace

ModelSettings ModelSettings::of(const ZooEntry& entry, const Json& config) {
  ModelSettings settings;
  if (entry.row) take_row(*entry.row, settings);
  for (const auto& [pattern, own] : config.items()) {
    if (matches_pattern(entry.name, pattern)) take_config(own, settings);
  }
  return settings;
}

std::optional<Backend> ModelSettings::adapted(const Backend& backend, const Json& definitions) const {
  auto spec = with_model_flags(backend, flags, dialect);
  for (const auto& name : {backend.kind, backend.spec.name, backend.spec.label}) {
    if (!options.contains(name)) continue;
    for (const auto& [key, value] : options[name].items())
      spec.options[key] = value_for_model(backend, key, plain_text(value));
  }
  if (spec.options == backend.spec.options) return std::nullopt;
  auto own = resolve_backend(spec.canonical_text(), definitions);
  own.spec.label = backend.spec.label;
  return own;
}

std::optional<Expectation> ModelSettings::expectation(const std::string& model, const BackendInfo& backend) const {
  const auto is_named = [&](const std::string& name) { return std::ranges::contains(fails_on, name); };
  if (std::ranges::none_of(std::array{backend.device_class(), backend.kind, backend.label}, is_named))
    return std::nullopt;
  return Expectation{.models = {model},
                     .backend = backend.label,
                     .command = "models",
                     .status = status,
                     .reason = reason,
                     .link = link};
}

}  // namespace opsieve
