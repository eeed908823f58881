// `{identifier}` in configured commands.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace opsieve {

/// Replaces each `{identifier}` by `value_of(identifier)`, and never looks inside a replacement. `{{identifier}}`
/// gives `{identifier}`, and other braces, as in `{7,7}`, are plain text.
std::string expand_placeholders(std::string_view text, const std::function<std::string(const std::string&)>& value_of);

}  // namespace opsieve
