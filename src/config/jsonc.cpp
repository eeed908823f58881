#include "config/jsonc.h"

#include <fmt/format.h>

#include <algorithm>
#include <sstream>

#include "support/files.h"

namespace opsieve {
namespace {

/// Windows PowerShell writes UTF-16. A JSON escape can spell each unit, and means the same inside a string.
std::string as_utf8(const std::string& bytes) {
  const bool little = bytes.starts_with("\xff\xfe");
  if (!little && !bytes.starts_with("\xfe\xff")) return bytes;
  std::string text;
  for (std::size_t i = 2; i + 1 < bytes.size(); i += 2) {
    const unsigned unit = static_cast<unsigned char>(bytes[little ? i : i + 1]) +
                          (256U * static_cast<unsigned char>(bytes[little ? i + 1 : i]));
    text += unit < 0x80 ? std::string(1, static_cast<char>(unit)) : fmt::format("\\u{:04x}", unit);
  }
  return text;
}

std::size_t closing_quote(std::string_view text, std::size_t opening) {
  auto i = opening + 1;
  while (i < text.size() && text[i] != '"') i += text[i] == '\\' ? 2 : 1;
  return i;
}

/// Blanks out comments and trailing commas, so that every other byte keeps its line.
std::string plain_json(std::string text) {
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\r' && text[i + 1] != '\n') text[i] = '\n';
  }
  auto comma = std::string::npos;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto rest = std::string_view(text).substr(i);
    if (rest.starts_with("//") || rest.starts_with("/*")) {
      const auto end = rest[1] == '/' ? std::min(rest.find('\n'), rest.size()) : rest.find("*/", 2) + 2;
      if (end < 2) break;  // never closed, which the parser reports
      std::ranges::replace_if(std::span(text).subspan(i, end), [](char c) { return c != '\n'; }, ' ');
    } else if (rest[0] == '"') {
      i = closing_quote(text, i);
      comma = std::string::npos;
    } else if (!std::string_view(" \t\r\n").contains(rest[0])) {
      if ((rest[0] == '}' || rest[0] == ']') && comma != std::string::npos) text[comma] = ' ';
      comma = rest[0] == ',' ? i : std::string::npos;
    }
  }
  return text;
}

int line_at(std::string_view text, std::size_t end) {
  // The parser reads one character past a number.
  const auto read = text.substr(0, end);
  return 1 + static_cast<int>(std::ranges::count(read.substr(0, read.find_last_not_of(" \t\r\n")), '\n'));
}

}  // namespace

JsoncFile::JsoncFile(std::filesystem::path path) : path_(std::move(path)) {
  const auto text = plain_json(as_utf8(read_file(path_)));
  try {
    parse(text);
  } catch (const Json::exception& error) {
    const auto* syntax = dynamic_cast<const Json::parse_error*>(&error);
    const std::string_view message = error.what();
    const auto start = message.contains(" - ") ? message.find(" - ") + 3 : message.find("] ") + 2;
    mistakes_.emplace(syntax != nullptr ? line_at(text, syntax->byte) : 1,
                      fmt::format("not valid JSON: {}", message.substr(start)));
  }
}

void JsoncFile::parse(const std::string& text) {
  struct Open {
    JsonPath path;
    bool is_array = false;
    std::size_t items = 0;
    std::string key;
  };
  std::vector<Open> open;
  std::istringstream stream{text};
  const auto line = [&] {
    return line_at(text,
                   text.size() - static_cast<std::size_t>(std::max<std::streamsize>(stream.rdbuf()->in_avail(), 0)));
  };
  json_ = Json::parse(stream, [&](int /*depth*/, Json::parse_event_t event, const Json& parsed) {
    using enum Json::parse_event_t;
    if (event == key) {
      open.back().key = parsed;
      const auto [first, is_new] = lines_.try_emplace((open.back().path / open.back().key).to_string(), line());
      if (!is_new)
        mistakes_.emplace(line(),
                          fmt::format("'{}' is given twice; the first is on line {}", open.back().key, first->second));
    } else if (event == object_end || event == array_end) {
      open.pop_back();
    } else {
      JsonPath path;
      if (!open.empty())
        path = open.back().is_array ? open.back().path / open.back().items++ : open.back().path / open.back().key;
      lines_.try_emplace(path.to_string(), line());
      if (event != value) open.push_back({.path = path, .is_array = event == array_start});
    }
    return true;
  });
}

void JsoncFile::complain(JsonPath where, const std::string& problem) {
  while (!where.empty() && !lines_.contains(where.to_string())) where.pop_back();
  mistakes_.emplace(std::max(lines_[where.to_string()], 1), problem);
}

std::vector<std::string> JsoncFile::mistakes() const {
  std::vector<std::string> texts;
  texts.reserve(mistakes_.size());
  for (const auto& [line, problem] : mistakes_)
    texts.push_back(fmt::format("{}:{}: {}", path_.string(), line, problem));
  return texts;
}

}  // namespace opsieve
