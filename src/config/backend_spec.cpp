#include "config/backend_spec.h"

#include <fmt/format.h>

#include <cctype>
#include <utility>

#include "support/error.h"

namespace opsieve {
namespace {

[[noreturn]] void reject(std::string_view spec, const std::string& problem) {
  throw UserError(fmt::format("in the back end '{}', {}", spec, problem),
                  "write NAME or NAME:key=value,key=value, such as onnxruntime:optimize=basic");
}

/// The length of the key if `text` starts with `key=`, or 0.
std::size_t key_length(std::string_view text) {
  if (text.empty() || std::isalpha(static_cast<unsigned char>(text[0])) == 0) return 0;
  std::size_t length = 1;
  while (length < text.size() && (std::isalnum(static_cast<unsigned char>(text[length])) != 0 ||
                                  std::string_view("_.-").contains(text[length]))) {
    ++length;
  }
  return text.substr(length).starts_with('=') ? length : 0;
}

std::string take_quoted(std::string_view& rest, std::string_view spec) {
  std::string value;
  for (std::size_t i = 1; i < rest.size(); ++i) {
    if (rest[i] == '"') {
      rest.remove_prefix(i + 1);
      if (!rest.empty() && rest[0] != ',') reject(spec, "text follows a closing quote");
      return value;
    }
    if (rest.substr(i).starts_with("\\\"") || rest.substr(i).starts_with("\\\\")) ++i;
    value += rest[i];
  }
  reject(spec, "a quote is never closed");
}

std::string take_plain(std::string_view& rest) {
  auto end = rest.find(',');
  while (end != std::string_view::npos && key_length(rest.substr(end + 1)) == 0) end = rest.find(',', end + 1);
  std::string value{rest.substr(0, end)};
  rest.remove_prefix(value.size());
  return value;
}

}  // namespace

std::string BackendSpec::canonical_text() const {
  auto out = name;
  for (char separator = ':'; const auto& [key, value] : options) {
    std::string quoted = "\"";
    for (const char c : value) quoted.append(c == '"' || c == '\\' ? 1 : 0, '\\').push_back(c);
    out += fmt::format("{}{}={}", std::exchange(separator, ','), key,
                       value.find_first_of(",\"") == std::string::npos ? value : quoted + '"');
  }
  return out;
}

BackendSpec BackendSpec::parse(std::string_view text) {
  const auto colon = text.find(':');
  BackendSpec spec{.text = std::string(text), .label = std::string(text), .name = std::string(text.substr(0, colon))};
  if (spec.name.empty()) reject(text, "the name is missing");
  // From here on, `rest` starts with the separator before a key.
  for (auto rest = text.substr(spec.name.size()); !rest.empty();) {
    rest.remove_prefix(1);
    const std::string key{rest.substr(0, key_length(rest))};
    if (key.empty()) reject(text, fmt::format("'{}' is not key=value", rest));
    rest.remove_prefix(key.size() + 1);
    auto value = rest.starts_with('"') ? take_quoted(rest, text) : take_plain(rest);
    if (!spec.options.try_emplace(key, std::move(value)).second) reject(text, fmt::format("'{}' is given twice", key));
  }
  if (const auto label = spec.options.extract("as")) spec.label = label.mapped();
  if (spec.label.empty()) reject(text, "the label is empty");
  return spec;
}

}  // namespace opsieve
