// Checks a config file against the published JSON Schema, which is thereby the one list of its keys.
#pragma once

#include <string_view>

#include "config/jsonc.h"

namespace opsieve {

std::string_view config_schema_text();

/// Notes every mistake in the file, and returns its JSON without the values that are wrong. Wrong items of an array
/// become null, so that the others keep their paths.
Json validated(JsoncFile& file);

}  // namespace opsieve
