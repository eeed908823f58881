// The `-k` expression.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opsieve {

/// pytest's grammar: words joined by `and`, `or`, `not` and parentheses. A word matches if any name holds it,
/// ignoring case. Quotes make a word of any text.
class Selection {
 public:
  /// Empty text selects everything. Throws UserError.
  explicit Selection(std::string_view text);
  Selection() = default;

  bool matches(std::span<const std::string> names) const;

  const std::string& text() const { return text_; }
  const std::vector<std::string>& words() const { return words_; }

 private:
  class Parser;
  using Test = std::function<bool(std::span<const std::string>)>;

  std::string text_;
  std::vector<std::string> words_;
  Test test_;
};

}  // namespace opsieve
