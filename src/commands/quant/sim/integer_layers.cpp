// Where a target computes an op in float, the order of the operations is ONNX Runtime's: ties depend on it.
#include "commands/quant/sim/integer_layers.h"

#include "commands/quant/sim/arrange.h"
#include "commands/quant/sim/float_layers.h"
#include "commands/quant/sim/normalizing.h"
#include "commands/quant/sim/windows.h"

namespace opsieve::quant {
namespace {

constexpr int blend_bits = 10;

/// Positions as LiteRT finds them. It adds up a step in fixed point, so they drift from the exact ones.
std::vector<Blend> stepped_blends(const Node& resize, std::int64_t input, std::int64_t output) {
  constexpr std::int64_t one = 1 << blend_bits;
  const auto mode = resize.string_attribute("coordinate_transformation_mode");
  const std::int64_t corners = mode == "align_corners" && output > 1 ? 1 : 0;
  const auto step = shifted((2 * one * (input - corners)) / (output - corners), 1, Rounding::half_up);
  const bool is_centred = mode.empty() ? resize.opset >= 11 : mode.ends_with("half_pixel");
  const auto start = is_centred ? (step / 2) - (one / 2) : 0;
  std::vector<Blend> blends;
  for (std::int64_t i = 0; i < output; ++i) {
    const auto at = std::clamp<std::int64_t>(start + (i * step), 0, (input - 1) * one);
    const auto weight = static_cast<float>(at % one) / one;
    blends.push_back({.first = static_cast<std::size_t>(at / one),
                      .second = static_cast<std::size_t>((at + one - 1) / one),
                      .first_weight = 1 - weight,
                      .second_weight = weight});
  }
  return blends;
}

class IntegerLayer {
 public:
  IntegerLayer(const QuantizedNet& quantized, std::size_t index, std::span<const Tensor> inputs)
      : quantized_(quantized),
        layer_(quantized.net->layers[index]),
        own_(quantized.layers[index]),
        arithmetic_(own_.arithmetic),
        inputs_(inputs),
        output_(quantized.output_format(layer_)),
        shape_(quantized.net->shape(layer_.outputs[0])) {}

  IntegerOutputs run() {
    if (layer_.kind == Kind::move) return {.codes = moved(layer_, *quantized_.net, inputs_[0], format(0).zero)};
    auto codes = compute();
    return {.codes = {std::move(codes)}, .overflows = overflows_};
  }

 private:
  const Format& format(std::size_t input) const { return quantized_.formats[layer_.inputs[input]]; }
  Tensor real(std::size_t input) const { return dequantized(inputs_[input], format(input)); }
  Tensor codes_of(const Tensor& real) const { return quantized(real, output_, arithmetic_.rounding); }
  Rescale rescale_from(std::size_t input) const {
    return Rescale::of(format(input).scale, 1, output_.scale, arithmetic_);
  }

  Tensor compute() {
    switch (layer_.kind) {
      case Kind::binary: return binary();
      case Kind::max_pool: return max_pool<Code>(layer_, inputs_[0], shape_);
      case Kind::average_pool: return average_pool();
      case Kind::global_pool: return global_pool();
      case Kind::resize: return resize();
      case Kind::concat: return concat();
      case Kind::clamp: return rescaled(0);
      case Kind::softmax: return integer_softmax(inputs_[0], format(0), output_, arithmetic_);
      case Kind::layer_norm:
        return integer_layer_norm(layer_, *quantized_.net, inputs_[0], format(0), output_, arithmetic_);
      default: return looked_up(0, own_.table, shape_);
    }
  }

  Tensor looked_up(std::size_t input, std::span<const Code> table, const Shape& shape) const {
    return make_tensor<Code>(shape, [&, low = format(input).low](std::span<Code> out) {
      std::ranges::transform(elements<Code>(inputs_[input]), out.begin(),
                             [&](Code code) { return table[static_cast<std::size_t>(code - low)]; });
    });
  }

  Tensor rescaled(std::size_t input) const {
    if (arithmetic_.in_float) return codes_of(real(input));
    const auto rescale = rescale_from(input);
    std::vector<Code> table;
    for (auto code = format(input).low; code <= format(input).high; ++code)
      table.push_back(output_.saturated(rescale(code - format(input).zero)));
    return looked_up(input, table, inputs_[input].type.shape);
  }

  Tensor concat() const {
    std::vector<Tensor> parts;
    parts.reserve(inputs_.size());
    for (std::size_t i = 0; i < inputs_.size(); ++i) parts.push_back(rescaled(i));
    return concatenated(parts, layer_.axis, shape_);
  }

  /// `combine` takes each operand's steps from its zero, and gives the output's.
  template <typename Combine>
  Tensor combined(const Combine& combine) const {
    const auto a = broadcast(inputs_[0], shape_);
    const auto b = broadcast(inputs_[1], shape_);
    return make_tensor<Code>(shape_, [&, a_zero = format(0).zero, b_zero = format(1).zero](std::span<Code> out) {
      std::ranges::transform(elements<Code>(a), elements<Code>(b), out.begin(), [&](Code x, Code y) {
        return output_.saturated(combine(std::int64_t{x - a_zero}, std::int64_t{y - b_zero}));
      });
    });
  }

  Tensor binary() const {
    const auto op = layer_.binary_op;
    const auto product = Rescale::of(format(0).scale, format(1).scale, output_.scale, arithmetic_);
    if (arithmetic_.in_float) {
      if (op == BinaryOp::add) return add_as_floats();
      if (op != BinaryOp::mul) return codes_of(combine_in_float(op, real(0), real(1), shape_));
      return combined([&](std::int64_t a, std::int64_t b) {
        return round_with_zero(static_cast<float>(a * b) * product.factor());
      });
    }
    const auto first = rescale_from(0);
    const auto second = rescale_from(1);
    switch (op) {
      case BinaryOp::mul: return combined([&](auto a, auto b) { return product(a * b); });
      case BinaryOp::max: return combined([&](auto a, auto b) { return std::max(first(a), second(b)); });
      case BinaryOp::min: return combined([&](auto a, auto b) { return std::min(first(a), second(b)); });
      case BinaryOp::prelu: return combined([&](auto a, auto b) { return a > 0 ? first(a) : product(a * b); });
      default: break;
    }
    if (arithmetic_.headroom_bits > 0) return add_with_headroom(op == BinaryOp::sub ? -1 : 1);
    // Both multipliers share the larger one's shift, so that the sum is rounded once.
    const auto shift = std::min(first.shift(), second.shift());
    const auto multiplier = [&](std::size_t input) {
      return rounded(std::ldexp(static_cast<double>(format(input).scale) / output_.scale, shift), Rounding::half_away);
    };
    return combined(
        [&, left = multiplier(0), right = op == BinaryOp::sub ? -multiplier(1) : multiplier(1)](auto a, auto b) {
          return shifted((Wide{a} * left) + (Wide{b} * right), shift, arithmetic_.rounding);
        });
  }

  /// Each operand is brought to a scale that is far finer than either, and the sum from there to the output's.
  Tensor add_with_headroom(std::int64_t sign) const {
    const auto room = std::int64_t{1} << arithmetic_.headroom_bits;
    const auto common = 2 * std::max(format(0).scale, format(1).scale);
    const auto first = Rescale::of(format(0).scale, 1, common, arithmetic_);
    const auto second = Rescale::of(format(1).scale, 1, common, arithmetic_);
    const auto last = Rescale::of(common, 1, static_cast<float>(room) * output_.scale, arithmetic_);
    return combined([&](auto a, auto b) { return last(first(a * room) + (sign * second(b * room))); });
  }

  /// Adds the zero point before it rounds, and takes it off again.
  std::int64_t round_with_zero(float steps) const {
    return rounded(steps + static_cast<float>(output_.zero), arithmetic_.rounding) - output_.zero;
  }

  /// Whether the input is broadcast along the output's innermost axis of more than one element.
  bool is_repeated_in_rows(std::size_t input) const {
    const auto& own = inputs_[input].type.shape;
    for (std::size_t i = 1; i <= shape_.size(); ++i) {
      if (shape_[shape_.size() - i] > 1) return i > own.size() || own[own.size() - i] == 1;
    }
    return true;
  }

  Tensor add_as_floats() const {
    const std::size_t first = is_repeated_in_rows(0) ? 1 : 0;
    const auto& a_format = format(first);
    const auto& b_format = format(1 - first);
    FusedAdd add{.a_ratio = a_format.scale / output_.scale, .b_ratio = b_format.scale / output_.scale};
    add.offset = static_cast<float>(output_.zero) - std::fma(add.a_ratio, static_cast<float>(a_format.zero),
                                                             add.b_ratio * static_cast<float>(b_format.zero));
    const auto a = broadcast(inputs_[first], shape_);
    const auto b = broadcast(inputs_[1 - first], shape_);
    return make_tensor<Code>(shape_, [&](std::span<Code> out) {
      if (arithmetic_.rounding == Rounding::half_even)
        return add_in_float(elements<Code>(a), elements<Code>(b).data(), add, output_, out.data());
      std::ranges::transform(elements<Code>(a), elements<Code>(b), out.begin(), [&](Code x, Code y) {
        const auto part = std::fma(static_cast<float>(y), add.b_ratio, add.offset);
        const auto code = rounded(std::fma(static_cast<float>(x), add.a_ratio, part), arithmetic_.rounding);
        return output_.saturated(code - output_.zero);
      });
    });
  }

  Rescale mean_of(std::size_t count) const {
    const auto divisor = output_.scale * static_cast<float>(count);
    const auto exact = static_cast<double>(format(0).scale) / output_.scale / static_cast<double>(count);
    return {exact, format(0).scale / divisor, arithmetic_};
  }

  /// The mean of `count` values, whose steps from their zero add up to `sum`.
  Code averaged(std::int64_t sum, std::size_t count, const Rescale& mean) const {
    if (!arithmetic_.divides || format(0).scale != output_.scale || format(0).zero != output_.zero)
      return output_.saturated(mean(sum));
    const auto divisor = static_cast<double>(count);
    const auto codes = static_cast<double>(sum) + (divisor * output_.zero);
    return output_.saturated(rounded(codes / divisor, arithmetic_.rounding) - output_.zero);
  }

  Tensor global_pool() {
    return make_tensor<Code>(shape_, [&](std::span<Code> out) {
      const auto size = inputs_[0].type.count() / out.size();
      const auto mean = mean_of(size);
      for (std::size_t i = 0; i < out.size(); ++i) {
        std::int64_t sum = 0;
        for (const auto code : elements<Code>(inputs_[0]).subspan(i * size, size)) sum += code - format(0).zero;
        out[i] = averaged(accumulated(sum, *quantized_.target, overflows_), size, mean);
      }
    });
  }

  Tensor average_pool() {
    return make_tensor<Code>(shape_, [&](std::span<Code> out) {
      if (arithmetic_.in_float) {
        const auto means = average_in_float(layer_, real(0), shape_);
        std::ranges::transform(elements<float>(means), out.begin(),
                               [&](float mean) { return output_.saturated(round_with_zero(mean / output_.scale)); });
        return;
      }
      std::map<std::size_t, Rescale> means;
      auto next = out.begin();
      sum_windows<std::int64_t>(layer_, elements<Code>(inputs_[0]), format(0).zero, [&](auto sum, std::size_t count) {
        if (!means.contains(count)) means.emplace(count, mean_of(count));
        *next++ = averaged(accumulated(sum, *quantized_.target, overflows_), count, means.at(count));
      });
    });
  }

  Tensor resize() const {
    if (arithmetic_.in_float) return codes_of(resize_in_float(layer_, real(0), shape_));
    constexpr auto count = std::size_t{1} << (2 * blend_bits);
    const auto mean = mean_of(count);
    auto layer = layer_;
    for (std::size_t i = 0; !arithmetic_.by_table && i < layer.blends.size(); ++i)
      layer.blends.at(i) = stepped_blends(*layer.nodes[0], inputs_[0].type.shape[2 + i], shape_[2 + i]);
    const auto blended = [](const Blend& blend, std::int64_t first, std::int64_t second) {
      const auto weight = rounded(blend.second_weight * (1 << blend_bits), Rounding::half_up);
      return (first * ((1 << blend_bits) - weight)) + (second * weight);
    };
    return make_tensor<Code>(shape_, [&, zero = format(0).zero](std::span<Code> out) {
      auto next = out.begin();
      for_each_blend<Code>(layer, inputs_[0], [&](const Blend& rows, const Blend& columns, const auto& at) {
        const auto along = [&](std::size_t row) {
          return blended(columns, at(row, columns.first) - zero, at(row, columns.second) - zero);
        };
        *next++ = averaged(blended(rows, along(rows.first), along(rows.second)), count, mean);
      });
    });
  }

  const QuantizedNet& quantized_;
  const Layer& layer_;
  const QuantizedLayer& own_;
  Arithmetic arithmetic_;
  std::span<const Tensor> inputs_;
  Format output_;
  const Shape& shape_;
  std::uint64_t overflows_ = 0;
};

}  // namespace

IntegerOutputs run_in_integers(const QuantizedNet& quantized, std::size_t layer, std::span<const Tensor> inputs,
                               std::size_t threads) {
  const auto& own = quantized.net->layers[layer];
  if (own.has_weights() || own.kind == Kind::matmul) return run_products(quantized, layer, inputs, threads);
  return IntegerLayer(quantized, layer, inputs).run();
}

}  // namespace opsieve::quant
