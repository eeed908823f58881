#include "commands/quant/sim/float_layers.h"

#include <numeric>

#include "commands/quant/net/on_reference.h"
#include "commands/quant/sim/arrange.h"
#include "commands/quant/sim/windows.h"

namespace opsieve::quant {
namespace {

constexpr std::array<float, 1> no_bias{0};

Tensor clamped(const Layer& layer, const Tensor& tensor) {
  return layer.has_clamp() ? clamped_to(tensor, layer.low, layer.high) : tensor;
}

Tensor global_pool(const Tensor& input, const Shape& shape) {
  return make_tensor<float>(shape, [&](std::span<float> out) {
    const auto size = input.type.count() / out.size();
    for (std::size_t i = 0; i < out.size(); ++i) {
      const auto image = elements<float>(input).subspan(i * size, size);
      out[i] = static_cast<float>(std::accumulate(image.begin(), image.end(), 0.0) / static_cast<double>(size));
    }
  });
}

Tensor first_output(const Layer& layer, const Net& net, std::span<const Tensor> inputs, const SimContext& context) {
  const auto& shape = net.shape(layer.outputs[0]);
  switch (layer.kind) {
    case Kind::conv:
    case Kind::dense: return run_with_weights(layer, net, inputs[0], layer.weights, layer.bias, context.threads);
    case Kind::matmul:
      return clamped(layer, make_tensor<float>(shape, [&](std::span<float> out) {
                       multiply_matrices(inputs[0].type.shape, elements<float>(inputs[0]).data(), inputs[1], 0.0F, out,
                                         context.threads);
                     }));
    case Kind::binary: return clamped(layer, combine_in_float(layer.binary_op, inputs[0], inputs[1], shape));
    case Kind::max_pool: return max_pool<float>(layer, inputs[0], shape);
    case Kind::average_pool: return average_in_float(layer, inputs[0], shape);
    case Kind::global_pool: return global_pool(inputs[0], shape);
    case Kind::resize: return resize_in_float(layer, inputs[0], shape);
    case Kind::concat: return concatenated(inputs, layer.axis, shape);
    case Kind::clamp: return clamped(layer, inputs[0]);
    case Kind::softmax:
    case Kind::layer_norm:
      return run_node(*layer.nodes[0], net, context.reference, [&](EdgeId) { return Value::of(inputs[0]); })
          .at(0)
          .tensors.at(0);
    default: return reshaped(run_table_function(layer, inputs[0], context.reference), shape);
  }
}

}  // namespace

Tensor clamped_to(const Tensor& tensor, float low, float high) {
  return make_tensor<float>(tensor.type.shape, [&](std::span<float> out) {
    std::ranges::copy(elements<float>(tensor), out.begin());
    add_and_clamp(out, no_bias, low, high);
  });
}

std::vector<Tensor> run_in_float(const Layer& layer, const Net& net, std::span<const Tensor> inputs,
                                 const SimContext& context) {
  if (layer.kind == Kind::move) return moved(layer, net, inputs[0], 0);
  return {first_output(layer, net, inputs, context)};
}

Tensor run_with_weights(const Layer& layer, const Net& net, const Tensor& input, const Tensor& weights,
                        std::span<const float> bias, std::size_t threads, Clamp clamp) {
  const auto& shape = net.shape(layer.outputs[0]);
  const auto low = clamp == Clamp::apply ? layer.low : -Layer::unbounded;
  const auto high = clamp == Clamp::apply ? layer.high : Layer::unbounded;
  return make_tensor<float>(shape, [&](std::span<float> out) {
    const bool is_conv = layer.kind == Kind::conv;
    if (is_conv) {
      convolve(layer, input, 0.0F, elements<float>(weights).data(), out, threads);
    } else {
      multiply_matrices(input.type.shape, elements<float>(input).data(), weights, 0.0F, out, threads);
    }
    const auto length = is_conv ? count_of(shape, 2) : bias.size();
    for (std::size_t row = 0; row < out.size() / length; ++row)
      add_and_clamp(out.subspan(row * length, length), is_conv ? bias.subspan(row % bias.size(), 1) : bias, low, high);
  });
}

Tensor combine_in_float(BinaryOp op, const Tensor& a, const Tensor& b, const Shape& shape) {
  const auto left = broadcast(a, shape);
  const auto right = broadcast(b, shape);
  return make_tensor<float>(shape, [&](std::span<float> out) {
    const auto with = [&](auto combine) {
      std::ranges::transform(elements<float>(left), elements<float>(right), out.begin(), combine);
    };
    switch (op) {
      case BinaryOp::add: return with(std::plus());
      case BinaryOp::sub: return with(std::minus());
      case BinaryOp::mul: return with(std::multiplies());
      case BinaryOp::max: return with([](float x, float y) { return std::max(x, y); });
      case BinaryOp::min: return with([](float x, float y) { return std::min(x, y); });
      case BinaryOp::prelu: return with([](float x, float slope) { return x > 0 ? x : x * slope; });
    }
  });
}

Tensor resize_in_float(const Layer& layer, const Tensor& input, const Shape& shape) {
  return make_tensor<float>(shape, [&](std::span<float> out) {
    auto next = out.begin();
    for_each_blend<float>(layer, input, [&](const Blend& rows, const Blend& columns, const auto& at) {
      *next++ = (columns.first_weight * rows.first_weight * at(rows.first, columns.first)) +
                (columns.second_weight * rows.first_weight * at(rows.first, columns.second)) +
                (columns.first_weight * rows.second_weight * at(rows.second, columns.first)) +
                (columns.second_weight * rows.second_weight * at(rows.second, columns.second));
    });
  });
}

Tensor average_in_float(const Layer& layer, const Tensor& input, const Shape& shape) {
  return make_tensor<float>(shape, [&](std::span<float> out) {
    auto next = out.begin();
    sum_windows<float>(layer, elements<float>(input), 0.0F,
                       [&](float sum, std::size_t count) { *next++ = sum / static_cast<float>(count); });
  });
}

}  // namespace opsieve::quant
