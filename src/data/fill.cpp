#include "data/fill.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <unordered_map>

#include "data/fill_simd.h"
#include "data/random.h"
#include "tensor/elements.h"

namespace opsieve {
namespace {

/// Deals the numbers below a limit in random order, storing only those that it has moved. It restarts when empty.
class Deck {
 public:
  explicit Deck(std::uint64_t size) : size_(std::max<std::uint64_t>(size, 1)) {}

  std::uint64_t deal(Random& random) {
    if (dealt_ == size_) *this = Deck(size_);
    const auto place = dealt_ + random.below(size_ - dealt_);
    const auto card = at(place);
    moved_[place] = at(dealt_++);
    return card;
  }

 private:
  std::uint64_t at(std::uint64_t place) const {
    const auto found = moved_.find(place);
    return found == moved_.end() ? place : found->second;
  }

  std::uint64_t size_;
  std::uint64_t dealt_ = 0;
  std::unordered_map<std::uint64_t, std::uint64_t> moved_;
};

double spelled(std::uint64_t index, std::int64_t limit, const Recipe& recipe, Random& random) {
  return static_cast<double>(index) - static_cast<double>(recipe.from_end && random.below(2) == 0 ? limit : 0);
}

/// A few draws can all have one sign, and Abs would then be tested as the identity.
void force_both_signs(const TensorType& type, std::span<std::byte> bytes, double low, double high) {
  if (type.part_count() < 2 || type.part_count() > 32 || low >= 0 || high <= 0) return;
  store_number(type.dtype, bytes, 0, std::clamp(-std::abs(load_number(type.dtype, bytes, 0)), low, low / 8));
  store_number(type.dtype, bytes, 1, std::clamp(std::abs(load_number(type.dtype, bytes, 1)), high / 8, high));
}

void fill_tuples(const TensorType& type, const Recipe& recipe, Random& random, std::span<std::byte> bytes) {
  const auto width = recipe.limits.size();
  const auto tuples = element_count(recipe.limits);
  Deck deck{tuples};
  for (std::size_t first = 0; width > 0 && first + width <= type.count(); first += width) {
    auto tuple = recipe.distinct ? deck.deal(random) : random.below(tuples);
    for (std::size_t i = 0; i < width; ++i) {
      const auto limit = static_cast<std::uint64_t>(std::max<std::int64_t>(recipe.limits[i], 1));
      store_number(type.dtype, bytes, first + i, spelled(tuple % limit, recipe.limits[i], recipe, random));
      tuple /= limit;
    }
  }
}

void fill_distinct_along(const TensorType& type, const Recipe& recipe, Random& random, std::span<std::byte> bytes) {
  const auto axis = static_cast<std::size_t>(recipe.axis);
  const auto length = static_cast<std::size_t>(type.shape.at(axis));
  const auto stride = element_count(std::span(type.shape).subspan(axis + 1));
  for (std::size_t row = 0; row < type.count() / length; ++row) {
    const auto first = (row / stride * stride * length) + (row % stride);
    Deck deck{static_cast<std::uint64_t>(recipe.limits.at(0))};
    for (std::size_t i = 0; i < length; ++i) {
      store_number(type.dtype, bytes, first + (i * stride),
                   spelled(deck.deal(random), recipe.limits[0], recipe, random));
    }
  }
}

void fill_elements(const TensorType& type, const Recipe& recipe, Random& random, std::span<std::byte> bytes) {
  using enum Recipe::Kind;
  const auto range = range_of(type.dtype);
  const bool real = is_float(type.dtype) && recipe.kind != steps;
  const double step = recipe.kind == steps ? recipe.step : 1;
  const double low = std::clamp(recipe.low, range.low / step, range.high / step);
  const double high = std::clamp(recipe.high, low, range.high / step);
  const auto count = type.part_count();

  if (real && recipe.kind == uniform && has_simd_fill(type.dtype)) {
    fill_uniform_simd(type.dtype, static_cast<float>(low), static_cast<float>(high), random.next(), bytes);
    return;
  }
  if (recipe.kind == uniform && is_integer(type.dtype) && low == range.low && high == range.high) {
    fill_bytes_simd(random.next(), bytes.first(count * info(type.dtype).bits / 8));
    if (count * info(type.dtype).bits % 8 != 0) bytes.back() = std::byte{1};
    return;
  }
  constexpr double infinity = std::numeric_limits<double>::infinity();
  constexpr std::array special_values{std::numeric_limits<double>::quiet_NaN(), infinity, -infinity};
  for (std::size_t i = 0; i < count; ++i) {
    double value = real ? random.real(low, high) : step * random.whole(low, high);
    if (recipe.kind == steps && count >= 4 && (i == 1 || i == 2))
      value = step * (i == 1 ? std::ceil(low) : std::floor(high));
    if (recipe.kind == nonzero && range.low < 0 && random.below(2) == 0) value = -value;
    if (recipe.kind == specials && random.below(2) == 0) value = special_values.at(random.below(3));
    if (recipe.kind == cycle) value = static_cast<double>(recipe.limits.at(i % recipe.limits.size()));
    store_number(type.dtype, bytes, i, value);
  }
}

void fill(const TensorType& type, const Recipe& recipe, std::uint64_t seed, std::span<std::byte> bytes) {
  if (bytes.empty()) return;
  bytes.back() = std::byte{0};
  Random random{seed};
  if (recipe.kind == Recipe::Kind::index_tuples) {
    fill_tuples(type, recipe, random, bytes);
  } else if (recipe.kind == Recipe::Kind::distinct_along) {
    fill_distinct_along(type, recipe, random, bytes);
  } else {
    fill_elements(type, recipe, random, bytes);
    if (recipe.kind == Recipe::Kind::uniform && range_of(type.dtype).low < 0)
      force_both_signs(type, bytes, recipe.low, recipe.high);
  }
}

Tensor generate_tensor(const TensorType& type, const Recipe& recipe, std::uint64_t seed) {
  if (type.dtype != DType::string) {
    return Tensor::written(type, [&](std::span<std::byte> bytes) { fill(type, recipe, seed, bytes); });
  }
  Random random{seed};
  std::vector<std::string> strings(type.count());
  for (auto& text : strings) {
    text = recipe.words.empty() ? fmt::to_string(std::llrint(random.whole(recipe.low, recipe.high)))
                                : recipe.words[random.below(recipe.words.size())];
  }
  return Tensor::of_strings(type.shape, strings);
}

}  // namespace

std::string Recipe::text() const {
  if (!words.empty()) return fmt::format("drawn from {} strings", words.size());
  switch (kind) {
    case Kind::uniform: return fmt::format("uniform in [{:g}, {:g}]", low, high);
    case Kind::nonzero: return fmt::format("either sign, of size in [{:g}, {:g}]", low, high);
    case Kind::steps: return fmt::format("multiples of {:g} in [{:g}, {:g}]", step, low * step, high * step);
    case Kind::specials: return fmt::format("NaN, infinities, and uniform in [{:g}, {:g}]", low, high);
    case Kind::index_tuples:
      return fmt::format("{}indices into [{}]", distinct ? "distinct " : "", fmt::join(limits, ","));
    case Kind::distinct_along: return fmt::format("indices below {}, distinct along axis {}", limits.at(0), axis);
    case Kind::cycle:
      return fmt::format("[{}{}], repeated", fmt::join(limits | std::views::take(16), ","),
                         limits.size() > 16 ? ",..." : "");
  }
  return {};
}

Feed generate(const ValueType& type, const Recipe& recipe, std::uint64_t seed) {
  if (const auto* tensor = type.tensor(); tensor != nullptr && tensor->dtype != DType::string) {
    return {*tensor, [type = *tensor, recipe, seed](std::span<std::byte> bytes) { fill(type, recipe, seed, bytes); }};
  }
  Random seeds{seed};
  Value value{.kind = type.kind};
  for (const auto& item : type.tensors) value.tensors.push_back(generate_tensor(item, recipe, seeds.next()));
  return Feed(std::move(value));
}

}  // namespace opsieve
