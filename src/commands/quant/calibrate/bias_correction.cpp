#include "commands/quant/calibrate/bias_correction.h"

#include "commands/quant/sim/integer_layers.h"

namespace opsieve::quant {
namespace {

constexpr std::size_t most_samples = 64;
constexpr std::size_t most_bytes = std::size_t{256} << 20;
/// Two runs, each with a layer's input, its output and a skipped connection.
constexpr std::size_t tensors_held = 6;
constexpr int least_squares_rounds = 2;

/// By channel.
struct Errors {
  std::vector<double> sums;
  std::vector<double> counts;

  explicit Errors(std::size_t channels) : sums(channels), counts(channels) {}
  void add(std::size_t channel, double sum, double count = 1) {
    sums[channel] += sum;
    counts[channel] += count;
  }
};

class Corrector {
 public:
  Corrector(QuantizedNet& quantized, Mode mode, const SampleSet& samples, const SampleThreads& sample_threads)
      : quantized_(quantized), net_(*quantized.net), mode_(mode), sample_threads_(sample_threads) {
    std::size_t largest = 1;
    for (const auto& edge : net_.edges)
      largest = std::max(largest, edge.constant || !edge.is_quantizable() ? 0 : edge.type.byte_size());
    const auto count =
        std::min(samples.size(), std::clamp<std::size_t>(most_bytes / (tensors_held * largest), 4, most_samples));
    for (std::size_t i = 0; i < count; ++i) {
      const auto sample = samples.load(i);
      exact_.emplace_back(net_, sample);
      if (mode != Mode::wqbi)
        corrected_.emplace_back(quantized, in_integers() ? Precision::integer : Precision::weights, sample);
    }
  }

  void run() {
    const auto rounds = mode_ == Mode::hwbi_mse ? least_squares_rounds : 1;
    for (std::size_t layer = 0; layer < net_.layers.size(); ++layer) {
      sample_threads_.for_each(exact_.size(),
                               [&](std::size_t i, const SimContext& context) { exact_[i].step(layer, context); });
      for (int round = 0; round < rounds && quantized_.layers[layer].weights; ++round) correct(layer);
      sample_threads_.for_each(corrected_.size(), [&](std::size_t i, const SimContext& context) {
        corrected_[i].step(layer, context);
        corrected_[i].release_inputs(layer);
      });
      for (auto& simulation : exact_) simulation.release_inputs(layer);
    }
  }

 private:
  bool in_integers() const { return mode_ == Mode::hwbi || mode_ == Mode::hwbi_mse; }

  void correct(std::size_t layer) {
    auto& bias = quantized_.layers[layer].bias;
    Errors total{bias.size()};
    sample_threads_.reduce(
        exact_.size(),
        [&](std::size_t i, const SimContext& context) {
          return in_integers() && quantized_.placement.writes_codes(layer) ? integer_errors(layer, i, context)
                                                                           : float_errors(layer, i, context);
        },
        [&](const Errors& errors) {
          for (std::size_t i = 0; i < bias.size(); ++i) total.add(i, errors.sums[i], errors.counts[i]);
        });
    for (std::size_t i = 0; i < bias.size(); ++i) {
      if (total.counts[i] > 0 && std::isfinite(total.sums[i]))
        bias[i] -= static_cast<float>(total.sums[i] / total.counts[i]);
    }
  }

  /// Before the clamp, where the error is linear in the bias.
  Errors float_errors(std::size_t index, std::size_t sample, const SimContext& context) {
    const auto& layer = net_.layers[index];
    const auto& own = quantized_.layers[index];
    const auto& input = exact_[sample].real(layer.inputs[0]);
    const auto& seen = corrected_.empty() ? input : corrected_[sample].real(layer.inputs[0]);
    const auto wanted = run_with_weights(layer, net_, input, layer.weights, layer.bias, context.threads, Clamp::skip);
    const auto got = run_with_weights(layer, net_, seen, own.weights->real, own.bias, context.threads, Clamp::skip);
    Errors errors{layer.bias.size()};
    Channels::of_output(layer, got.type.shape).for_each(got.type.count(), [&](std::size_t channel, std::size_t i) {
      errors.add(channel, elements<float>(got)[i] - elements<float>(wanted)[i]);
    });
    return errors;
  }

  Errors integer_errors(std::size_t index, std::size_t sample, const SimContext& context) {
    const auto& layer = net_.layers[index];
    const auto got =
        run_in_integers(quantized_, index, corrected_[sample].input_codes(index), context.threads).codes[0];
    const auto wanted = elements<float>(exact_[sample].real(layer.outputs[0]));
    const auto format = quantized_.output_format(layer);
    Errors errors{layer.bias.size()};
    Channels::of_output(layer, got.type.shape).for_each(wanted.size(), [&](std::size_t channel, std::size_t i) {
      const auto code = elements<Code>(got)[i];
      // A clamped output does not move with the bias, so it has no part in the gradient.
      if (mode_ == Mode::hwbi || (code > format.low && code < format.high))
        errors.add(channel, format.real(code) - wanted[i]);
    });
    return errors;
  }

  QuantizedNet& quantized_;
  const Net& net_;
  Mode mode_;
  const SampleThreads& sample_threads_;
  std::vector<Simulation> exact_;
  std::vector<Simulation> corrected_;
};

}  // namespace

QuantizedNet with_corrected_bias(QuantizedNet quantized, Mode mode, const SampleSet& samples,
                                 const SampleThreads& sample_threads) {
  Corrector(quantized, mode, samples, sample_threads).run();
  return quantized;
}

}  // namespace opsieve::quant
