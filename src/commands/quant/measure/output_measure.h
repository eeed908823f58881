// How far one output is from the float model's: as a whole, channel by channel, and as a classifier's scores.
#pragma once

#include <array>
#include <cmath>
#include <string>
#include <vector>

#include "commands/quant/sim/rows_simd.h"
#include "tensor/value.h"

namespace opsieve::quant {

// Noise is summed over the places where the float run is finite.

/// Orders SNRs worst first, with those that are undefined last.
inline double rank_of(double decibels) { return std::isnan(decibels) ? HUGE_VAL : decibels; }

struct Share {
  std::uint64_t part = 0;
  std::uint64_t whole = 0;

  void operator+=(const Share& other) {
    part += other.part;
    whole += other.whole;
  }
  /// NaN of nothing.
  double value() const { return static_cast<double>(part) / static_cast<double>(whole); }
};

struct ChannelMeasure {
  Noise noise;
  std::uint64_t count = 0;
  std::array<float, 2> exact{HUGE_VALF, -HUGE_VALF};  // the least and the most
  std::array<float, 2> other{HUGE_VALF, -HUGE_VALF};
  double sum = 0;  // of the exact values

  void operator+=(const ChannelMeasure& more);
};

/// An SNR, and what it is of: empty, or such as " without the common offset".
struct Quality {
  double decibels = HUGE_VAL;
  std::string aspect;
};

struct OutputMeasure {
  Noise noise;
  Noise centred;  // with each row's mean taken off, which says nothing in logits
  /// Along each axis, since any may hold the channels.
  std::vector<std::vector<ChannelMeasure>> channels;
  ChannelMeasure integers;  // all elements, if it holds no floats
  double max_abs_error = 0;
  Share top1;                  // rows whose largest score is at the float run's place, if it looks like a classifier's
  Share equal;                 // elements, if it holds no floats
  std::uint64_t reshaped = 0;  // samples for which its shape differs, so that it cannot be compared

  static OutputMeasure of(const Value& exact, const Value& other);
  void operator+=(const OutputMeasure& more);

  std::optional<double> centred_db() const;
  /// That of the median channel, along the axis where it is lowest.
  std::optional<double> channel_db() const;
  /// The lowest of its SNRs.
  Quality quality() const;
  /// Why it is of no use to anyone, or nothing.
  std::string destruction() const;
};

/// For any type of float, and for values that are not finite.
Noise noise_by_element(const Tensor& exact, const Tensor& other, double& max_abs_error);

}  // namespace opsieve::quant
