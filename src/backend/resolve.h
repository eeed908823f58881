// From a spec, and the back ends that the config defines, to the command that starts a worker.
#pragma once

#include <string_view>

#include "backend/catalog.h"
#include "support/json.h"

namespace opsieve {

/// `defined` is the config's "backends". Starts nothing. Throws UserError for an unknown name, key or value.
Backend resolve_backend(std::string_view text, const Json& defined);

}  // namespace opsieve
