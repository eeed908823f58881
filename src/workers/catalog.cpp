#include "workers/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "base/error.h"
#include "base/json.h"
#include "manifests.h"

namespace opsieve {
namespace {

using Texts = std::vector<std::string>;

BackendKey key_from(const std::string& name, const Json& json) {
  using enum BackendKey::Type;
  static const std::map<std::string, BackendKey::Type> types{
      {"text", text}, {"words", words}, {"threads", threads}, {"path", path}, {"module", module}};
  return {.name = name,
          .fallback = json.value("default", ""),
          .choices = json.value("choices", Texts{}),
          .help = json.value("help", ""),
          .type = types.at(json.value("type", "text")),
          .required = json.value("required", ""),
          .installed = json.value("installed", ""),
          .aliases = json.value("aliases", Aliases{})};
}

BackendKind kind_from(const Manifest& manifest) {
  // Huge pages make a worker's fresh memory several times cheaper. The parallelism comes from running many workers.
  const Texts usual_environment{"GLIBC_TUNABLES=glibc.malloc.hugetlb=1", "PYTHONUNBUFFERED=1",
                                "OPENBLAS_NUM_THREADS=1"};
  const auto json = Json::parse(manifest.text);
  const auto text_at = [&](const char* where) { return json.value(Json::json_pointer(where), ""); };
  BackendKind kind{.name = std::string(manifest.name),
                   .short_name = text_at("/short_name"),
                   .summary = json.at("summary"),
                   .stages = json.at("stages"),
                   .launch = {.program = text_at("/launch/program"),
                              .python_class = text_at("/launch/class"),
                              .key = text_at("/launch/key"),
                              .needs_torch = json.value(Json::json_pointer("/launch/needs_torch"), false)},
                   .environment = json.value("environment", usual_environment),
                   .needs_scratch = json.value("needs_scratch", false),
                   .shares_scratch = json.value("shares_scratch", false),
                   .keeps_state = json.value("keeps_state", true),
                   .compiles_quickly = json.value("compiles_quickly", false),
                   .accepts = json.value("accepts", "onnx"),
                   .accepts_key = text_at("/accepts_key"),
                   .compute_key = text_at("/compute_key"),
                   .install = {.extra = text_at("/install/extra"),
                               .packages = text_at("/install/packages"),
                               .library = text_at("/install/library")},
                   .model_flags = {.key = text_at("/model_flags/key"),
                                   .separator = text_at("/model_flags/separator"),
                                   .aliases = json.value(Json::json_pointer("/model_flags/aliases"), Aliases{})},
                   .probe = json.value("probe", std::string(manifest.name)),
                   .script = text_at("/script"),
                   .script_start = text_at("/script_start"),
                   .refusals = json.value("refusals", Texts{}),
                   .missing_op = text_at("/missing_op")};
  for (const auto& rule : json.value("implies", Json::array()))
    kind.implies.push_back(
        {.when = rule.at("when"), .unless = rule.value("unless", Aliases{}), .defaults = rule.at("defaults")});
  for (const auto& [name, key] : json.at("keys").items()) kind.keys.push_back(key_from(name, key));
  return kind;
}

/// The toolchains' kind comes last, since no spec may name it.
std::span<const BackendKind> all_kinds() {
  static const auto kinds = [] {
    std::vector all(std::from_range, manifests | std::views::transform(kind_from));
    std::ranges::stable_partition(all, [](const BackendKind& kind) { return kind.name != toolchain_backend; });
    return all;
  }();
  return kinds;
}

}  // namespace

const BackendKey* BackendKind::find_key(std::string_view key) const {
  const auto found = std::ranges::find_if(keys, [&](const BackendKey& known) {
    return known.name.ends_with('*') ? key.starts_with(known.name.substr(0, known.name.size() - 1)) : key == known.name;
  });
  return found != keys.end() ? &*found : nullptr;
}

bool BackendKind::is_path(std::string_view key) const {
  const auto* known = find_key(key);
  return known != nullptr && (known->type == BackendKey::Type::path || known->type == BackendKey::Type::module);
}

void Backend::require_taking(GraphFormat given, const std::string& model) const {
  if (takes(given)) return;
  const auto refuse = [&](const char* what, const char* hint) {
    throw UserError(fmt::format("{} is {}, and the back end {} takes {}", model, what, spec.label,
                                accepts == "onnx" ? "ONNX" : "PyTorch's graphs"),
                    hint);
  };
  if (given == GraphFormat::mlir) refuse("MLIR", "use -b iree, or a toolchain whose \"accepts\" names a dialect");
  if (given == GraphFormat::aten) {
    refuse("a PyTorch graph",
           "use -b torch or -b iree:dialect=linalg; `opsieve import` exports a .pt2 file or a model's source to ONNX");
  }
  refuse("ONNX",
         "give the model as FILE.py:FUNCTION, hf:NAME, timm:NAME, torchvision:NAME or a .pt2 file; or use a back end "
         "that takes ONNX, such as onnxruntime, or iree without dialect=");
}

std::span<const BackendKind> backend_kinds() { return all_kinds().first(all_kinds().size() - 1); }

const BackendKind* find_backend_kind(std::string_view name) {
  const auto kinds = backend_kinds();
  const auto found = std::ranges::find(kinds, name, &BackendKind::name);
  return found != kinds.end() ? &*found : nullptr;
}

const BackendKind& toolchain_kind() { return all_kinds().back(); }

}  // namespace opsieve
