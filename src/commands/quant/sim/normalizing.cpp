#include "commands/quant/sim/normalizing.h"

#include "commands/quant/net/lower.h"
#include "commands/quant/sim/litert_softmax.h"

namespace opsieve::quant {
namespace {

constexpr int exp_bits = 30;
constexpr int fraction_bits = 20;

std::int64_t in_fixed_point(double value, int bits) { return rounded(std::ldexp(value, bits), Rounding::half_even); }

/// Rounded down.
Wide square_root(Wide value) {
  auto root = static_cast<Wide>(std::sqrt(static_cast<long double>(value)));
  while (root * root > value) --root;
  while ((root + 1) * (root + 1) <= value) ++root;
  return root;
}

/// Calls `work(row, out)` for each row.
template <typename Work>
Tensor by_rows(const Tensor& codes, const Work& work) {
  const auto length = size_at(codes.type.shape, codes.type.shape.size() - 1);
  return make_tensor<Code>(codes.type.shape, [&](std::span<Code> out) {
    for (std::size_t first = 0; first < out.size(); first += length)
      work(elements<Code>(codes).subspan(first, length), out.subspan(first, length));
  });
}

}  // namespace

Tensor integer_softmax(const Tensor& codes, const Format& input, const Format& output, const Arithmetic& arithmetic) {
  if (!arithmetic.by_table && LitertSoftmax::takes(input, output)) return by_rows(codes, LitertSoftmax(input, output));
  std::vector<std::int64_t> table;
  for (Code distance = 0; distance <= input.high - input.low; ++distance)
    table.push_back(in_fixed_point(std::exp(-distance * static_cast<double>(input.scale)), exp_bits));
  const auto steps_of_one = in_fixed_point(1.0 / output.scale, fraction_bits);
  return by_rows(codes, [&](std::span<const Code> row, std::span<Code> out) {
    const auto exp_of = [&, largest = std::ranges::max(row)](Code code) {
      return table[static_cast<std::size_t>(largest - code)];
    };
    std::int64_t sum = 0;
    for (const auto code : row) sum += exp_of(code);
    std::ranges::transform(row, out.begin(), [&](Code code) {
      return output.saturated(shifted(Wide{exp_of(code)} * steps_of_one / sum, fraction_bits, arithmetic.rounding));
    });
  });
}

Tensor integer_layer_norm(const Layer& layer, const Net& net, const Tensor& codes, const Format& input,
                          const Format& output, const Arithmetic& arithmetic) {
  const auto& node = *layer.nodes[0];
  const auto length = codes.type.shape.back();
  const auto in_steps = [&](std::size_t slot) {
    std::vector<std::int64_t> numbers(static_cast<std::size_t>(length));
    const auto operand = constant_operand(node, slot, net);
    for (std::size_t i = 0; operand.type.dtype == DType::f32 && i < numbers.size(); ++i)
      numbers[i] = in_fixed_point(operand.number(i) / output.scale, fraction_bits);
    return numbers;
  };
  const auto gains = in_steps(1);
  const auto biases = in_steps(2);
  // The variance is held times the square of the length, in steps of the input.
  const auto per_step = static_cast<double>(length) / input.scale;
  const auto epsilon = static_cast<Wide>(std::min(
      std::ldexp(node.float_attribute("epsilon").value_or(1e-5F) * per_step * per_step, 2 * fraction_bits), 0x1p120));
  return by_rows(codes, [&](std::span<const Code> row, std::span<Code> out) {
    Wide sum = 0;
    Wide squares = 0;
    for (const Wide code : row) {
      sum += code;
      squares += code * code;
    }
    const auto variance = (((length * squares) - (sum * sum)) << (2 * fraction_bits)) + epsilon;
    const auto deviation = std::max<Wide>(square_root(variance), 1);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const auto scaled = (((Wide{length} * row[i]) - sum) << fraction_bits) * gains[i] / deviation;
      out[i] = output.saturated(shifted(scaled + biases[i], fraction_bits, arithmetic.rounding));
    }
  });
}

}  // namespace opsieve::quant
