// Quantizes a layer's weights.
#include <cmath>

#include "commands/quant/calibrate/quantizer.h"
#include "commands/quant/sim/integer_layers.h"
#include "commands/quant/sim/rows_simd.h"

namespace opsieve::quant {
namespace {

constexpr int search_steps = 24;
constexpr float search_stride = 0.03F;

Interval extent_of(std::span<const float> values) {
  Interval extent;
  for (const auto value : values) extent = {.low = std::min(extent.low, value), .high = std::max(extent.high, value)};
  return extent;
}

template <typename Element>
Tensor transposed(std::span<const Element> from, std::size_t rows) {
  const auto columns = from.size() / rows;
  return make_tensor<Element>({static_cast<std::int64_t>(columns), static_cast<std::int64_t>(rows)}, [&](auto out) {
    for (std::size_t row = 0; row < rows; ++row) {
      for (std::size_t column = 0; column < columns; ++column)
        out[(column * rows) + row] = from[(row * columns) + column];
    }
  });
}

/// Chooses the format of weights that share one.
struct Chooser {
  const Target& target;
  int bits;
  bool searches;

  Format fitted(Interval interval, float factor) const {
    auto format =
        format_for({.low = interval.low * factor, .high = interval.high * factor}, bits, target.weights, target);
    if (target.weights.symmetric) format.low = -format.high;
    return format;
  }

  /// With few bits, clipping the largest weights buys finer steps for all the others.
  Format best(std::span<const float> values, Interval extent, std::span<Code> scratch) const {
    auto chosen = fitted(extent, 1);
    auto least = std::numeric_limits<double>::infinity();
    for (int step = 0; searches && step < search_steps; ++step) {
      const auto format = fitted(extent, 1 - (search_stride * static_cast<float>(step)));
      quantize_row(values, format, Rounding::half_even, scratch.data());
      const auto noise = noise_of(values, scratch.data(), format).noise;
      if (noise >= least) continue;
      chosen = format;
      least = noise;
    }
    return chosen;
  }
};

}  // namespace

QuantizedWeights quantize_weights(const Layer& layer, int bits, const Format& input, const Target& target,
                                  RangeMethod method, std::size_t& widened) {
  const auto& shape = layer.weights.type.shape;
  const bool is_dense = layer.kind == Kind::dense;
  const auto by_channel = is_dense ? transposed(elements<float>(layer.weights), size_at(shape, 0)) : layer.weights;
  const auto channels = layer.bias.size();
  const bool is_given = !layer.given.empty();
  const auto together = is_given || target.weights.per_channel ? 1 : channels;
  const auto size = by_channel.type.count() / channels * together;
  // The bias may take half of what the accumulator holds, which leaves room for the sum and for a correction.
  const auto largest_bias =
      std::ldexp(static_cast<double>(input.scale), std::clamp(target.accumulator_bits, 32, 62) - 2);
  const Chooser chooser{.target = target, .bits = bits, .searches = method == RangeMethod::least_error && bits < 8};

  QuantizedWeights weights;
  auto all_steps = make_tensor<Code>(shape, [&](std::span<Code> steps) {
    for (std::size_t part = 0; part < channels / together; ++part) {
      const auto values = elements<float>(by_channel).subspan(part * size, size);
      const auto out = steps.subspan(part * size, size);
      const auto extent = extent_of(values);
      auto format = is_given ? format_from(layer.given[part], target.weights) : chooser.best(values, extent, out);
      const auto bias = extent_of(std::span(layer.bias).subspan(part * together, together));
      if (const auto needed = static_cast<float>(std::max(-bias.low, bias.high) / largest_bias);
          !is_given && format.scale < needed) {
        format = chooser.fitted({.low = static_cast<float>(format.low - format.zero),
                                 .high = static_cast<float>(format.high - format.zero)},
                                needed);
        widened += extent.low < extent.high ? together : 0;
      }
      weights.formats.insert(weights.formats.end(), together, format);
      // With the zero point taken off its limits, a format gives steps.
      const Format centred{.scale = format.scale, .low = format.low - format.zero, .high = format.high - format.zero};
      quantize_row(values, centred, Rounding::half_even, out.data());
    }
  });
  set_steps(layer, input, is_dense ? transposed(elements<Code>(all_steps), channels) : std::move(all_steps), weights);
  return weights;
}

void set_steps(const Layer& layer, const Format& input, Tensor steps, QuantizedWeights& weights) {
  weights.steps = std::move(steps);
  weights.real = make_tensor<float>(layer.weights.type.shape, [&](std::span<float> real) {
    const auto held = elements<Code>(weights.steps);
    Channels::of_weights(layer).for_each(real.size(), [&](std::size_t channel, std::size_t i) {
      real[i] = static_cast<float>(held[i]) * weights.formats[channel].scale;
    });
  });
  prepare_for_kernel(layer, input, weights);
}

}  // namespace opsieve::quant
