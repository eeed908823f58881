#include "commands/quant/calibrate/balance.h"

#include "onnx/graph/builder.h"

namespace opsieve::quant {
namespace {

/// A channel that is all but silent during calibration may not stay so.
constexpr float least_peak_share = 1e-3F;

using Peaks = std::vector<float>;  // by channel

struct Balance {
  EdgeId edge = no_value;
  std::vector<std::size_t> readers;  // those that have weights
  Channels channels;
  bool is_absorbed = false;  // by the producer's weights
  Peaks peaks;
};

void raise_peaks(const Channels& channels, const Tensor& values, Peaks& peaks) {
  peaks.resize(channels.count);
  channels.for_each(values.type.count(), [&, all = elements<float>(values)](std::size_t channel, std::size_t i) {
    peaks[channel] = std::max(peaks[channel], std::abs(all[i]));
  });
}

void lift_silent(Peaks& peaks) {
  const auto most = std::ranges::max(peaks);
  for (auto& peak : peaks) peak = peak > 0 ? std::max(peak, most * least_peak_share) : std::max(most, 1e-20F);
}

/// Calls `visit(input channel, output channel, index)` for each weight.
template <typename Visit>
void for_each_weight(const Layer& layer, const Visit& visit) {
  const auto& shape = layer.weights.type.shape;
  const auto taps = count_of(shape, 2);
  const auto depth = size_at(shape, 1);
  const auto height = layer.bias.size() / layer.groups;
  Channels::of_weights(layer).for_each(element_count(shape), [&](std::size_t output, std::size_t i) {
    visit(layer.kind == Kind::dense ? i / depth : (output / height * depth) + (i / taps % depth), output, i);
  });
}

template <typename Factor>
void scale_weights(Layer& layer, const Factor& factor_of) {
  const auto before = layer.weights;
  layer.weights = make_tensor<float>(before.type.shape, [&](std::span<float> out) {
    for_each_weight(layer, [&](auto input, auto output, auto i) {
      out[i] = elements<float>(before)[i] * factor_of(input, output);
    });
  });
}

class Balancer {
 public:
  Balancer(Net& net, const Target& target, const QuantizerOptions& options)
      : net_(net), target_(target), options_(options), placement_(place(net, target)) {
    for (const auto& layer : net.layers) {
      if (auto balance = plan(layer.outputs[0]); !balance.readers.empty()) balances_.push_back(std::move(balance));
    }
  }

  void run(const SampleSet& samples, const SampleThreads& sample_threads) {
    std::mutex mutex;
    sample_threads.for_each(balances_.empty() ? 0 : samples.size(), [&](std::size_t index, const SimContext& context) {
      Simulation simulation{net_, samples.load(index)};
      auto next = balances_.begin();
      for (std::size_t layer = 0; next != balances_.end(); ++layer) {
        simulation.step(layer, context);
        if (net_.edges[next->edge].producer == layer) {
          const auto& values = simulation.real(next->edge);
          const std::scoped_lock lock{mutex};
          raise_peaks(next->channels, values, next->peaks);
          ++next;
        }
        simulation.release_inputs(layer);
      }
    });
    std::map<std::size_t, Layer> added;  // by the layer that each follows
    for (auto& balance : balances_) {
      if (are_finite(balance.peaks)) apply(balance, added);
    }
    std::vector<Layer> layers;
    for (std::size_t i = 0; i < net_.layers.size(); ++i) {
      layers.push_back(std::move(net_.layers[i]));
      if (added.contains(i)) layers.push_back(std::move(added[i]));
    }
    net_.layers = std::move(layers);
    net_.link();
  }

 private:
  bool are_depthwise(const Balance& balance) const {
    return std::ranges::all_of(balance.readers, [this](std::size_t i) { return net_.layers[i].is_depthwise(); });
  }

  /// No readers unless the edge is to be balanced.
  Balance plan(EdgeId id) const {
    const auto& edge = net_.edges[id];
    const auto& producer = net_.layers[edge.producer];
    Balance balance{.edge = id};
    auto kind = Kind::other;
    for (const auto i : edge.readers) {
      const auto& reader = net_.layers[i];
      if (!placement_.on_target(i) || !reader.has_weights() || (kind != Kind::other && reader.kind != kind)) continue;
      kind = reader.kind;
      balance.readers.push_back(i);
    }
    if (balance.readers.empty()) return {};
    const auto& shape = edge.type.shape;
    balance.channels = kind == Kind::conv ? Channels{size_at(shape, 1), count_of(shape, 2)}
                                          : Channels{size_at(shape, shape.size() - 1), 1};
    // Only a clamp at zero commutes with a factor.
    balance.is_absorbed = producer.kind == kind && !edge.is_output && balance.readers.size() == edge.readers.size() &&
                          (producer.low == 0 || producer.low == -Layer::unbounded) && producer.high == Layer::unbounded;
    const bool is_float = !placement_.writes_codes(edge.producer);
    const bool has_own_scales = target_.activations.per_channel && are_depthwise(balance);
    const bool is_wanted = balance.is_absorbed ? options_.equalizes : options_.smooths && is_float;
    return is_wanted || (has_own_scales && (is_float || !producer.keeps_scale())) ? balance : Balance();
  }

  /// How much each input channel weighs, beside the other weights that share its scale.
  Peaks weight_peaks(const Balance& balance) const {
    Peaks peaks(balance.channels.count);
    for (const auto i : balance.readers) {
      const auto& reader = net_.layers[i];
      Peaks rows;
      raise_peaks(Channels::of_weights(reader), reader.weights, rows);
      if (!target_.weights.per_channel) std::ranges::fill(rows, std::ranges::max(rows));
      lift_silent(rows);
      for_each_weight(reader, [&, all = elements<float>(reader.weights)](auto input, auto output, auto place) {
        peaks[input] = std::max(peaks[input], std::abs(all[place]) / rows[output]);
      });
    }
    lift_silent(peaks);
    return peaks;
  }

  /// What each channel is divided by. Activations and weights share the unevenness, unless the weights take it freely.
  Peaks divisors_of(const Balance& balance) const {
    auto divisors = balance.peaks;
    const bool is_free = are_depthwise(balance) && (target_.weights.per_channel || target_.activations.per_channel);
    if (!is_free && balance.is_absorbed && !target_.weights.per_channel) {
      const auto& producer = net_.layers[net_.edges[balance.edge].producer];
      divisors.clear();
      raise_peaks(Channels::of_weights(producer), producer.weights, divisors);
    }
    lift_silent(divisors);
    if (is_free) return divisors;
    std::ranges::transform(divisors, weight_peaks(balance), divisors.begin(),
                           [](float own, float weight) { return std::sqrt(own / weight); });
    return divisors;
  }

  EdgeId add_edge(Edge edge) {
    edge.declared = declared_as(edge.type);
    net_.edges.push_back(std::move(edge));
    return net_.edges.size() - 1;
  }

  void apply(const Balance& balance, std::map<std::size_t, Layer>& added) {
    const auto divisors = divisors_of(balance);
    const auto edge = net_.edges[balance.edge];
    for (const auto i : balance.readers)
      scale_weights(net_.layers[i], [&](auto input, auto) { return divisors[input]; });
    if (balance.is_absorbed) {
      auto& producer = net_.layers[edge.producer];
      scale_weights(producer, [&](auto, auto output) { return 1 / divisors[output]; });
      std::ranges::transform(producer.bias, divisors, producer.bias.begin(), std::divides());
      return;
    }
    Shape shape(net_.layers[balance.readers[0]].kind == Kind::conv ? edge.type.shape.size() - 1 : 1, 1);
    shape[0] = std::ssize(divisors);
    const auto factors = make_tensor<float>(shape, [&](auto out) {
      std::ranges::transform(divisors, out.begin(), [](float divisor) { return 1 / divisor; });
    });
    const auto constant = add_edge({.name = edge.name + "_factors",
                                    .type = factors.type,
                                    .constant = std::make_shared<const Feed>(Value::of(factors))});
    const auto output = add_edge({.name = edge.name + "_balanced", .type = edge.type});
    for (const auto i : balance.readers) net_.layers[i].inputs[0] = output;
    added[edge.producer] = {.name = net_.edges[output].name,
                            .op = "Mul",
                            .kind = Kind::binary,
                            .inputs = {balance.edge, constant},
                            .outputs = {output},
                            .cpu_reason = "it gives each channel a scale of its own",
                            .scales_channels = true,
                            .binary_op = BinaryOp::mul};
  }

  Net& net_;
  const Target& target_;
  const QuantizerOptions& options_;
  Placement placement_;
  std::vector<Balance> balances_;  // in the order of their producers
};

}  // namespace

Net balanced(Net net, const Target& target, const QuantizerOptions& options, const SampleSet& samples,
             const SampleThreads& sample_threads) {
  Balancer(net, target, options).run(samples, sample_threads);
  return net;
}

}  // namespace opsieve::quant
