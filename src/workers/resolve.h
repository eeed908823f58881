// From a spec, and the back ends that the config defines, to the command that starts a worker.
#pragma once

#include <string_view>

#include "base/json.h"
#include "workers/catalog.h"

namespace opsieve {

/// `defined` is the config's "backends". Starts nothing. Throws UserError for an unknown name, key or value, and for a
/// variable that is not set.
Backend resolve_backend(std::string_view text, const Json& defined);

/// Throws as `resolve_backend` does, but reads no variable, since only a back end that runs needs its own.
void check_spec(std::string_view text, const Json& defined);

/// Whether one of the config's "backends" has values that are never recorded.
bool holds_secrets(const Json& definition);

/// The back end's spec, with the flags and the dialect of a model list's row if its manifest has keys for them.
BackendSpec with_model_flags(const Backend& backend, std::vector<std::string> flags, const std::string& dialect);

/// The key's value where a model's own options give `value`. A list of words grows, and any other value is replaced.
std::string value_for_model(const Backend& backend, const std::string& key, const std::string& value);

/// The interpreter that a back end for PyTorch's graphs was given, or nothing. Its PyTorch then does all the rest too.
std::string own_torch_python(std::span<const Backend> backends);
Backend eager_for(std::span<const Backend> backends);

}  // namespace opsieve
