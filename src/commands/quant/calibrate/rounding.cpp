#include "commands/quant/calibrate/rounding.h"

#include <random>

#include "commands/quant/calibrate/quantizer.h"
#include "commands/quant/sim/multiply_simd.h"

namespace opsieve::quant {
namespace {

constexpr std::size_t most_tuning_samples = 16;
constexpr std::size_t patches_per_weight = 16;  // of a block
constexpr std::size_t block_size = 64;
constexpr int sweeps = 4;
/// Few patches leave directions in which any error looks free.
constexpr float damping = 0.02F;

std::size_t depth_of(const Layer& layer) { return layer.weights.type.count() / layer.bias.size(); }

/// The inputs of some of the layer's sums, a row for each, with all groups side by side.
std::vector<float> patches_of(const Layer& layer, const Tensor& input, std::size_t most, std::uint64_t seed) {
  std::mt19937_64 random{seed};
  const auto values = elements<float>(input);
  const auto length = depth_of(layer) * layer.groups;
  const auto& [down, across] = layer.window;
  const auto images = layer.kind == Kind::dense ? values.size() / length : size_at(input.type.shape, 0);
  const auto places = images * down.output * across.output;
  const auto taps = down.kernel * across.kernel;
  std::vector<float> rows(std::min(most, places) * length);
  for (std::size_t n = 0; n < std::min(most, places); ++n) {
    const auto place = places <= most ? n : random() % places;
    const auto image = place / (down.output * across.output) * (length / taps);
    for (std::size_t tap = 0; tap < taps; ++tap) {
      // A place in the padding before the image wraps around, and so is too large as well.
      const auto row =
          (place / across.output % down.output * down.stride) + (tap / across.kernel * down.dilation) - down.pad_begin;
      const auto column =
          (place % across.output * across.stride) + (tap % across.kernel * across.dilation) - across.pad_begin;
      if (row >= down.input || column >= across.input) continue;
      for (std::size_t channel = 0, k = tap; k < length; ++channel, k += taps)
        rows[(n * length) + k] = values[((((image + channel) * down.input) + row) * across.input) + column];
    }
  }
  return rows;
}

void add_multiple(std::span<float> sums, const float* row, float factor) {
  for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += factor * row[i];
}

/// The summed products of `size` neighbouring inputs.
std::vector<float> moments_of(std::span<const float> patches, std::size_t length, std::size_t first, std::size_t size) {
  std::vector<float> moments(size * size);
  std::vector<std::size_t> rows;
  for (auto row = first; row < patches.size(); row += length) rows.push_back(row);
  std::vector<float> turned(size * rows.size());
  for (std::size_t n = 0; n < rows.size(); ++n) {
    for (std::size_t k = 0; k < size; ++k) turned[(k * rows.size()) + n] = patches[rows[n] + k];
  }
  multiply(turned.data(), size, {.data = patches, .offsets = rows, .width = size}, moments.data(), 1);
  float trace = 0;
  for (std::size_t k = 0; k < size; ++k) trace += moments[k * (size + 1)];
  for (std::size_t k = 0; k < size; ++k) moments[k * (size + 1)] += damping * trace / static_cast<float>(size);
  return moments;
}

/// `weights` and `steps` start at one channel's block, whose elements lie `stride` apart.
void descend(const float* weights, Code* steps, std::size_t stride, std::size_t size, std::span<const float> moments,
             const Format& format) {
  const auto error_of = [&](std::size_t k) {
    return static_cast<float>(steps[k * stride]) - (weights[k * stride] / format.scale);
  };
  std::array<float, block_size> storage{};
  const auto gradient = std::span(storage).first(size);
  for (std::size_t k = 0; k < size; ++k) add_multiple(gradient, &moments[k * size], error_of(k));
  for (std::size_t visit = 0; visit < sweeps * size; ++visit) {
    const auto k = visit % size;
    const Code change = error_of(k) > 0 ? -1 : 1;
    const auto code = steps[k * stride] + change + format.zero;
    const auto growth = (2 * static_cast<float>(change) * gradient[k]) + moments[k * (size + 1)];
    if (!(growth < 0) || code < format.low || code > format.high) continue;
    steps[k * stride] += change;
    add_multiple(gradient, &moments[k * size], static_cast<float>(change));
  }
}

QuantizedWeights tuned(const Layer& layer, QuantizedWeights weights, const Format& input,
                       std::span<const float> patches) {
  const auto depth = depth_of(layer);
  const auto channels = layer.bias.size();
  const auto height = channels / layer.groups;
  const bool is_dense = layer.kind == Kind::dense;
  auto steps = make_tensor<Code>(weights.steps.type.shape, [&](std::span<Code> out) {
    std::ranges::copy(elements<Code>(weights.steps), out.begin());
    for (std::size_t group = 0; group < layer.groups; ++group) {
      for (std::size_t first = 0; first < depth; first += block_size) {
        const auto size = std::min(block_size, depth - first);
        const auto moments = moments_of(patches, depth * layer.groups, (group * depth) + first, size);
        for (auto channel = group * height; channel < (group + 1) * height; ++channel) {
          const auto start = is_dense ? (first * channels) + channel : (channel * depth) + first;
          descend(&elements<float>(layer.weights)[start], &out[start], is_dense ? channels : 1, size, moments,
                  weights.formats[channel]);
        }
      }
    }
  });
  set_steps(layer, input, std::move(steps), weights);
  return weights;
}

}  // namespace

QuantizedNet with_tuned_rounding(QuantizedNet quantized, const SampleSet& samples,
                                 const SampleThreads& sample_threads) {
  const auto& net = *quantized.net;
  const auto count = std::min(samples.size(), most_tuning_samples);
  using Patches = std::map<std::size_t, std::vector<float>>;  // by layer
  const auto wanted_of = [&](const Layer& layer) {
    return ((patches_per_weight * std::min(depth_of(layer), block_size)) + count - 1) / count;
  };
  const auto gather = [&](std::size_t index, const SimContext& context) {
    Patches patches;
    Simulation simulation{net, samples.load(index)};
    for (std::size_t i = 0; i < net.layers.size(); ++i) {
      if (const auto& layer = net.layers[i]; quantized.layers[i].weights && !layer.is_transposed())
        patches[i] = patches_of(layer, simulation.real(layer.inputs[0]), wanted_of(layer), index);
      simulation.step(i, context);
      simulation.release_inputs(i);
    }
    return patches;
  };
  Patches all;
  sample_threads.reduce(count, gather, [&](const Patches& patches) {
    for (const auto& [layer, rows] : patches) all[layer].append_range(rows);
  });
  sample_threads.for_each(net.layers.size(), [&](std::size_t i, const SimContext&) {
    if (!all.contains(i)) return;
    const auto& layer = net.layers[i];
    auto& weights = quantized.layers[i].weights;
    weights =
        std::make_shared<const QuantizedWeights>(tuned(layer, *weights, quantized.formats[layer.inputs[0]], all.at(i)));
  });
  return quantized;
}

}  // namespace opsieve::quant
