// JSON with comments and trailing commas, that remembers the line of each value.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "support/json.h"

namespace opsieve {

using JsonPath = Json::json_pointer;

class JsoncFile {
 public:
  /// Takes UTF-8, and UTF-16 with a byte order mark. Throws UserError only if the file cannot be read; after a syntax
  /// error there is a mistake, and `json()` is an empty object.
  explicit JsoncFile(std::filesystem::path path);

  const Json& json() const { return json_; }
  const std::filesystem::path& path() const { return path_; }

  /// Notes a mistake at the value's line.
  void complain(JsonPath where, const std::string& problem);
  /// "FILE:LINE: problem", in the order of the lines.
  std::vector<std::string> mistakes() const;

 private:
  void parse(const std::string& text);

  std::filesystem::path path_;
  Json json_ = Json::object();
  std::map<std::string, int> lines_;  // by path
  std::multimap<int, std::string> mistakes_;
};

}  // namespace opsieve
