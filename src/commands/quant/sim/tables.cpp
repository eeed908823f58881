#include "commands/quant/sim/tables.h"

#include <numeric>

#include "commands/quant/net/on_reference.h"
#include "commands/quant/sim/arrange.h"

namespace opsieve::quant {
namespace {

template <typename Function>
std::vector<Code> tabulated(const Format& input, const Format& output, const Function& steps_of) {
  std::vector<Code> table;
  for (auto code = input.low; code <= input.high; ++code)
    table.push_back(output.saturated(steps_of(code - input.zero)));
  return table;
}

/// Each side of zero has a multiplier of its own.
std::vector<Code> leaky_relu(float alpha, const Format& input, const Format& output, const Arithmetic& arithmetic) {
  const auto above = Rescale::of(input.scale, 1, output.scale, arithmetic);
  const auto below = Rescale::of(input.scale, alpha, output.scale, arithmetic);
  return tabulated(input, output, [&](std::int64_t steps) { return steps >= 0 ? above(steps) : below(steps); });
}

/// LiteRT's kernel, in 16-bit fixed point: the input at the output's scale, times a gate from 0 to 1.
std::vector<Code> hard_swish(const Format& input, const Format& output) {
  const auto narrow = [](std::int64_t value) { return std::clamp<std::int64_t>(value, INT16_MIN, INT16_MAX); };
  const auto split = [&](float factor) {
    const Rescale rescale{factor, factor, {}};
    return std::pair(narrow(shifted(rescale.multiplier(), 16, Rounding::half_up)), 31 - rescale.shift());
  };
  const auto times = [&](std::int64_t a, std::int64_t b) {
    return narrow(shifted(Wide{a} * b, 15, Rounding::half_up));
  };
  const auto fine_scale = input.scale / 128;
  const auto [to_output, output_exponent] = split(fine_scale / output.scale);
  const auto [to_gate, gate_exponent] = split(fine_scale / (3.0F / 32768));
  return tabulated(input, output, [&](std::int64_t steps) {
    const auto fine = steps * 128;
    const auto scaled = times(narrow(shifted(fine, -std::max(gate_exponent - 1, 0), Rounding::floor)), to_gate);
    const auto gate = (narrow(shifted(scaled, -std::min(gate_exponent, 1), Rounding::half_away)) + 32768) / 2;
    const auto product = shifted(Wide{gate} * times(fine, to_output), 15, Rounding::toward_zero);
    return shifted(product, -output_exponent, Rounding::half_away);
  });
}

}  // namespace

std::vector<Code> table_of(const QuantizedNet& quantized, const Layer& layer, const Arithmetic& arithmetic,
                           Evaluator& reference) {
  const auto& input = quantized.formats[layer.inputs[0]];
  const auto output = quantized.output_format(layer);
  if (!arithmetic.by_table && layer.nodes.size() == 1) {
    const auto alpha = static_cast<float>(layer.nodes[0]->float_attribute("alpha").value_or(0.01F));
    if (layer.op == "LeakyRelu") return leaky_relu(alpha, input, output, arithmetic);
    if (layer.op == "HardSwish" && input.bits <= 8) return hard_swish(input, output);
  }
  const auto rank = quantized.net->shape(layer.inputs[0]).size();
  const auto size = input.high - input.low + 1;
  // The function of a scalar takes only scalars.
  const auto batch = rank == 0 ? 1 : size;
  Shape shape(rank, 1);
  if (rank > 0) shape.back() = batch;
  std::vector<Code> table;
  for (auto first = input.low; first <= input.high; first += batch) {
    const auto codes = make_tensor<Code>(shape, [&](std::span<Code> out) { std::ranges::iota(out, first); });
    const auto real = run_table_function(layer, dequantized(codes, input), reference);
    const auto entries = quant::quantized(real, output, arithmetic.rounding);
    table.append_range(elements<Code>(entries));
  }
  return table;
}

}  // namespace opsieve::quant
