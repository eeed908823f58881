// Wording: numbers, lists, sizes, and users' text made safe to show.
#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opsieve {

/// "4,812".
std::string with_commas(std::uint64_t number);
/// "1 model", "12 models".
std::string counted(std::uint64_t number, std::string_view noun);
/// "1.5 GiB".
std::string size_text(std::uint64_t bytes);
/// "3.2s", "2m 08s".
std::string duration_text(double seconds);
/// Rounded down, so that "100%" means all.
std::string percent_text(std::uint64_t part, std::uint64_t whole);
/// "a, b, c and 4 more".
std::string some_of(std::span<const std::string> items, std::size_t most);

/// Whether the name is the pattern, in which `*` stands for any text.
bool matches_pattern(const std::string& name, const std::string& pattern);

std::string lowercase(std::string_view text);
std::string_view trim(std::string_view text);
std::vector<std::string> split(std::string_view text, char separator);

/// Control characters and bytes that are not UTF-8 become visible escapes, so text cannot drive a terminal.
std::string printable(std::string_view text);
/// At most `most` bytes, cut between characters, with "..." where something was cut.
std::string shortened(std::string_view text, std::size_t most);
/// The same for names, which often differ only at their ends, as a model's variants and a back end's specs do.
std::string without_its_middle(std::string_view name, std::size_t most);
/// One word for a POSIX shell.
std::string shell_word(std::string_view text);
std::string shell_line(std::span<const std::string> words);
/// Only letters, digits, '.', '_' and '-': safe in a file name or an id. Different texts may give the same slug.
std::string slug(std::string_view text);

/// The candidate that `word` is most likely a slip for, if any is close.
std::optional<std::string> nearest(std::string_view word, std::span<const std::string> candidates);

/// Reads "512M", "1.5GiB" or a count of bytes. Units are powers of 1024.
std::optional<std::uint64_t> parse_size(std::string_view text);

/// Nothing unless the whole text is one number that fits.
template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const auto* first = std::to_address(text.begin());
  const auto* last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(first, last, number);
  if (error != std::errc{} || end != last) return std::nullopt;
  return number;
}

}  // namespace opsieve
