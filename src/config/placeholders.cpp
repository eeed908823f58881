#include "config/placeholders.h"

#include <algorithm>
#include <cctype>

namespace opsieve {
namespace {

/// The identifier that `text` holds between `depth` braces at its start, or nothing.
std::string_view braced_identifier(std::string_view text, std::size_t depth) {
  if (!text.starts_with(std::string(depth, '{'))) return {};
  text.remove_prefix(depth);
  const auto is_part = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; };
  const std::string_view name{text.begin(), std::ranges::find_if_not(text, is_part)};
  if (name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0) return {};
  return text.substr(name.size()).starts_with(std::string(depth, '}')) ? name : "";
}

}  // namespace

std::string expand_placeholders(std::string_view text, const std::function<std::string(const std::string&)>& value_of) {
  std::string out;
  while (!text.empty()) {
    if (const auto escaped = braced_identifier(text, 2); !escaped.empty()) {
      out += text.substr(1, escaped.size() + 2);
      text.remove_prefix(escaped.size() + 4);
    } else if (const auto name = braced_identifier(text, 1); !name.empty()) {
      out += value_of(std::string(name));
      text.remove_prefix(name.size() + 2);
    } else {
      out += text[0];
      text.remove_prefix(1);
    }
  }
  return out;
}

}  // namespace opsieve
