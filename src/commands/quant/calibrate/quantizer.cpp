#include "commands/quant/calibrate/quantizer.h"

#include <fmt/format.h>

#include "base/text.h"
#include "commands/quant/sim/tables.h"

namespace opsieve::quant {
namespace {

/// The product of two scales must still be a normal float.
constexpr float smallest_scale = 0x1p-50F;

bool could_be_quantized(const Net& net, EdgeId id) {
  const auto& edge = net.edges[id];
  const auto has_integer_form = [&](std::size_t layer) {
    return layer != no_layer && net.layers[layer].kind != Kind::other;
  };
  return edge.is_quantizable() &&
         (has_integer_form(edge.producer) || std::ranges::any_of(edge.readers, has_integer_form));
}

Interval interval_for(const Histogram& values, bool is_constant, int bits, const Coding& coding,
                      const QuantizerOptions& options) {
  if (is_constant || options.range == RangeMethod::min_max) return values.extent();
  const auto coverage = bits > 8 && options.wide_coverage ? options.wide_coverage : options.coverage;
  if (options.range == RangeMethod::percentile) return values.covering(coverage.value_or(bits > 8 ? 0.999999 : 0.999));
  // More weight on clipping is the same as less on rounding, which is as if there were more steps.
  const auto steps = (std::ldexp(1, bits) - 1) * std::sqrt(options.outlier_weight);
  return values.least_error(steps, coding.symmetric, coverage.value_or(0));
}

/// A Softmax needs of a masked score only that it lies well below the others.
Histogram histogram_of(const Net& net, EdgeId id, std::span<const float> values) {
  constexpr float masked = -5000;
  constexpr float margin = 8;
  const auto& edge = net.edges[id];
  const auto is_softmax = [&](std::size_t reader) { return net.layers[reader].kind == Kind::softmax; };
  if (edge.is_output || edge.readers.empty() || !std::ranges::all_of(edge.readers, is_softmax))
    return Histogram(values);
  float least = 0;
  for (const auto value : values) least = value > masked ? std::min(least, value) : least;
  std::vector<float> kept(std::from_range, values);
  std::ranges::replace_if(kept, [](float value) { return value <= masked; }, least - margin);
  return Histogram(kept);
}

/// A MatMul with weights is exported as a Gemm, and so computes as one unless the target tells them apart.
Arithmetic arithmetic_for(const Layer& layer, const Target& target) {
  const bool is_gemm = layer.kind == Kind::dense && !target.definition["arithmetic"].contains(layer.op);
  return target.arithmetic_of(is_gemm ? "Gemm" : layer.op);
}

Format format_of_edge(const Quantizer& quantizer, EdgeId id, int bits) {
  const auto& [net, target, placement, calibration, options, threads] = quantizer;
  const auto& edge = net.edges[id];
  if (net.is_prequantized) return format_from(edge.given.formats[0], target.activations);
  if (const auto range =
          placement.writes_codes(edge.producer) ? target.fixed_range(net.layers[edge.producer].op) : std::nullopt)
    return fixed_format(*range, bits, target.activations);
  auto values = calibration[id];
  for (const auto other : placement.tied) {
    if (placement.scale_owners[other] == id) values.merge(calibration[other]);
  }
  auto interval = interval_for(values, edge.constant != nullptr, bits, target.activations, options);
  // All zeros say nothing of what else may come.
  if (interval.low == interval.high) interval = {.low = -1, .high = 1};
  return format_for(interval, bits, target.activations, target);
}

}  // namespace

Calibration calibrate(const Net& net, const SampleSet& samples, const SampleThreads& sample_threads) {
  Calibration calibration(net.edges.size());
  for (EdgeId id = 0; id < net.edges.size(); ++id) {
    if (const auto& constant = net.edges[id].constant; constant && could_be_quantized(net, id))
      calibration[id] = Histogram(elements<float>(constant->value().tensors.at(0)));
  }
  std::mutex mutex;
  sample_threads.for_each(samples.size(), [&](std::size_t index, const SimContext& context) {
    Simulation simulation{net, samples.load(index)};
    const auto observe = [&](const std::vector<EdgeId>& ids) {
      for (const auto id : ids) {
        if (!could_be_quantized(net, id)) continue;
        const auto seen = histogram_of(net, id, elements<float>(simulation.real(id)));
        const std::scoped_lock lock{mutex};
        calibration[id].merge(seen);
      }
    };
    observe(net.inputs());
    for (std::size_t layer = 0; layer < net.layers.size(); ++layer) {
      simulation.step(layer, context);
      observe(net.layers[layer].outputs);
      simulation.release_inputs(layer);
    }
  });
  return calibration;
}

std::set<EdgeId> unbounded_edges(const Calibration& calibration) {
  std::set<EdgeId> ids;
  for (EdgeId id = 0; id < calibration.size(); ++id) {
    if (calibration[id].is_unbounded()) ids.insert(id);
  }
  return ids;
}

Widths Widths::initial(const Net& net, const Target& target, const Placement& placement,
                       const QuantizerOptions& options) {
  const auto width = [](const WidthChoice& choice, const Coding& coding) {
    if (choice.is_mixed()) return 8;
    return choice.bits > 0 ? choice.bits : coding.bits.at(0);
  };
  Widths widths{.edges = std::vector(net.edges.size(), width(options.activations, target.activations)),
                .weights = std::vector(net.layers.size(), 0),
                .is_chosen = std::vector(net.edges.size(), false)};
  const auto choose = [&](const std::vector<EdgeId>& ids, int bits) {
    for (const auto id : ids) {
      if (bits == 0 || !placement.is_quantized(id)) continue;
      widths.edges[placement.scale_owners[id]] = bits;
      widths.is_chosen[placement.scale_owners[id]] = true;
    }
  };
  for (std::size_t i = 0; i < net.layers.size(); ++i) {
    const auto& layer = net.layers[i];
    if (placement.on_target(i)) {
      if (layer.has_weights())
        widths.weights[i] = layer.given.empty() ? width(options.weights, target.weights) : layer.given[0].bits;
      continue;
    }
    choose(layer.inputs, options.cpu_bits);
    choose(layer.outputs, options.cpu_bits);
  }
  choose(net.inputs(), options.input_bits);
  choose(net.outputs, options.output_bits);
  for (EdgeId id = 0; id < net.edges.size(); ++id) {
    if (net.edges[id].given.is_per_tensor()) widths.edges[id] = net.edges[id].given.formats[0].bits;
  }
  return widths;
}

Format format_for(Interval interval, int bits, const Coding& coding, const Target& target) {
  auto format = Format::of_width(bits, coding.is_signed);
  const double scale = coding.symmetric
                           ? static_cast<double>(std::max(-interval.low, interval.high)) / format.high
                           : (static_cast<double>(interval.high) - interval.low) / (format.high - format.low);
  format.scale = std::max(static_cast<float>(scale), smallest_scale);
  if (target.has_radix) {
    int exponent = 0;
    const auto fraction = std::frexp(1.0 / format.scale, &exponent);
    const auto kept = std::floor(std::ldexp(fraction, target.scale_bits + 1));
    format.scale = static_cast<float>(1 / std::ldexp(kept, exponent - target.scale_bits - 1));
  }
  if (!coding.symmetric)
    format.zero = format.saturated(format.low - rounded(interval.low / format.scale, Rounding::half_even));
  return format;
}

Format fixed_format(const std::array<double, 2>& range, int bits, const Coding& coding) {
  auto format = Format::of_width(bits, coding.is_signed);
  const auto width = coding.symmetric ? 2 * std::max(-range[0], range[1]) : range[1] - range[0];
  format.scale = static_cast<float>(std::ldexp(width, -bits));
  if (!coding.symmetric)
    format.zero = format.saturated(format.low - rounded(range[0] / format.scale, Rounding::half_even));
  return format;
}

Format format_from(const Given::Format& given, const Coding& coding) {
  auto format = Format::of_width(given.bits, coding.is_signed);
  format.scale = given.scale;
  format.zero = given.zero - Format::of_width(given.bits, given.is_signed).low + format.low;
  return format;
}

QuantizedNet Quantizer::quantize(const Widths& widths, std::vector<std::string>* notes) const {
  QuantizedNet result{.net = &net,
                      .target = &target,
                      .placement = placement,
                      .formats = std::vector<Format>(net.edges.size()),
                      .layers = std::vector<QuantizedLayer>(net.layers.size()),
                      .input_rounding = target.arithmetic_of("QuantizeLinear").rounding};
  std::vector<std::string> unchanging;
  for (EdgeId id = 0; id < net.edges.size(); ++id) {
    if (placement.scale_owners[id] != id) continue;
    result.formats[id] = format_of_edge(*this, id, widths.edges[id]);
    if (!net.is_prequantized && !net.edges[id].constant && calibration[id].is_constant())
      unchanging.push_back(net.edges[id].name);
  }
  for (EdgeId id = 0; id < net.edges.size(); ++id) {
    if (placement.is_quantized(id)) result.formats[id] = result.formats[placement.scale_owners[id]];
  }

  std::vector<std::size_t> widened(net.layers.size());
  sample_threads.for_each(net.layers.size(), [&](std::size_t i, const SimContext& context) {
    if (!placement.on_target(i)) return;
    const auto& layer = net.layers[i];
    auto& own = result.layers[i] = {.arithmetic = arithmetic_for(layer, target), .bias = layer.bias};
    if (layer.kind == Kind::table && placement.writes_codes(i))
      own.table = table_of(result, layer, own.arithmetic, context.reference);
    if (!layer.has_weights()) return;
    own.weights = std::make_shared<const QuantizedWeights>(
        quantize_weights(layer, widths.weights[i], result.formats[layer.inputs[0]], target, options.range, widened[i]));
  });

  if (notes == nullptr) return result;
  if (!unchanging.empty()) {
    notes->push_back(
        fmt::format("{} constant over all calibration samples, so the range is a guess: {}",
                    unchanging.size() == 1 ? "1 tensor is" : fmt::format("{} tensors are", unchanging.size()),
                    some_of(unchanging, 3)));
  }
  std::vector<std::string> coarse;
  for (std::size_t i = 0; i < widened.size(); ++i) {
    if (widened[i] > 0) coarse.push_back(fmt::format("{} ({})", net.layers[i].name, counted(widened[i], "channel")));
  }
  if (!coarse.empty())
    notes->push_back("weights got a coarser scale, so that the bias does not overflow the accumulator: " +
                     some_of(coarse, 3));
  return result;
}

}  // namespace opsieve::quant
