// The estimates and measurements of one comparison, with where each was taken.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

namespace opsieve::sweep {

inline constexpr double infinity = std::numeric_limits<double>::infinity();

/// Of two zeros it is 1, since that estimate was right. Over a zero alone it is infinite, and never 0.
inline double ratio_of(double value, double base) { return value == base ? 1 : value / base; }

/// An axis, or the benchmark.
struct Factor {
  std::string name;
  std::vector<std::string> levels;  // its values, as text
};

struct Pair {
  std::string id;  // of its result
  std::string name;
  double estimate = 0;  // in the measurement's unit
  double measured = 0;
  std::vector<std::size_t> levels;  // for each factor

  double ratio() const { return ratio_of(measured, estimate); }
  /// By what factor the estimate is off, in either direction: 1 or more.
  double error() const { return ratio() > 0 ? std::max(ratio(), 1 / ratio()) : infinity; }
  bool has_logarithms() const { return estimate > 0 && measured > 0; }
  double log_ratio() const { return std::log(measured) - std::log(estimate); }
};

struct Pairs {
  std::vector<Factor> factors;  // the benchmark first
  std::vector<Pair> pairs;

  std::vector<std::string> names_of(const std::vector<std::size_t>& places) const {
    std::vector<std::string> names;
    names.reserve(places.size());
    for (const auto place : places) names.push_back(factors[place].name);
    return names;
  }

  /// "conv phase=fwd", from the places of some factors and a level for each.
  std::string text_of(const std::vector<std::size_t>& places, const std::vector<std::size_t>& levels) const {
    std::string text;
    for (std::size_t i = 0; i < places.size(); ++i) {
      const auto& factor = factors[places[i]];
      text += (i == 0 ? "" : " ") + (places[i] == 0 ? "" : factor.name + "=") + factor.levels[levels[i]];
    }
    return text;
  }
};

}  // namespace opsieve::sweep
