// LiteRT's 8-bit Softmax, whose exponential and reciprocal are approximations in 32-bit fixed point.
#pragma once

#include <span>
#include <vector>

#include "commands/quant/sim/fixed_point.h"

namespace opsieve::quant {

class LitertSoftmax {
 public:
  /// The kernel exists only for these formats.
  static bool takes(const Format& input, const Format& output);

  LitertSoftmax(const Format& input, const Format& output);
  void operator()(std::span<const Code> row, std::span<Code> out) const;

 private:
  Format output_;
  std::vector<std::int64_t> exponentials_;  // by a code's distance below the row's largest
};

}  // namespace opsieve::quant
