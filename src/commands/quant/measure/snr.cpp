#include "commands/quant/measure/snr.h"

#include <ranges>

#include "base/error.h"
#include "commands/quant/sim/arrange.h"
#include "commands/quant/sim/integer_layers.h"
#include "onnx/plan/tracer.h"
#include "os/child_process.h"

namespace opsieve::quant {
namespace {

Noise noise_between(const Tensor& exact, const Tensor& other) {
  const auto sums = noise_of(elements<float>(exact), elements<float>(other).data());
  double unused = 0;
  return std::isfinite(sums.noise) ? sums : noise_by_element(exact, other, unused);
}

Noise noise_between(const Tensor& exact, const Tensor& codes, const Format& format) {
  const auto sums = noise_of(elements<float>(exact), elements<Code>(codes).data(), format);
  return std::isfinite(sums.noise) ? sums : noise_between(exact, dequantized(codes, format));
}

/// For each edge, the one of the original float net that has its name and type. Outputs go by their places.
std::map<EdgeId, EdgeId> twins_of(const Net& net) {
  std::map<EdgeId, EdgeId> twins;
  if (!net.original) return twins;
  std::map<std::string_view, EdgeId> by_name;
  for (const auto& layer : net.original->layers) {
    for (const auto id : layer.outputs) by_name[net.original->edges[id].name] = id;
  }
  for (const auto& layer : net.layers) {
    const auto& edge = net.edges[layer.outputs[0]];
    const auto found = by_name.find(edge.name);
    if (found == by_name.end() || net.original->edges[found->second].type != edge.type) continue;
    // A quantizer drops a Relu or a Clip that the range implies, and may keep the name of its input.
    const auto& readers = net.original->edges[found->second].readers;
    const auto has_no_negatives = [](const Given::Format& own) {
      return own.zero == Format::of_width(own.bits, own.is_signed).low;
    };
    const bool is_dropped = readers.size() == 1 && net.original->layers[readers[0]].kind == Kind::clamp &&
                            edge.is_rounded() && has_no_negatives(edge.given.formats[0]);
    twins[layer.outputs[0]] = is_dropped ? net.original->layers[readers[0]].outputs[0] : found->second;
  }
  for (auto [id, twin] : std::views::zip(net.outputs, net.original->outputs)) {
    twins[id] = twin;
    // An Identity only gives an output its name.
    const auto producer = net.edges[id].producer;
    if (producer != no_layer && net.layers[producer].op == "Identity") twins[net.layers[producer].inputs[0]] = twin;
  }
  return twins;
}

/// Takes a sample through the float net and the quantized one side by side, so that neither keeps old layers.
class Comparison {
 public:
  Comparison(const QuantizedNet& quantized, Precision precision, const Sample& sample, const SimContext& context)
      : quantized_(quantized),
        net_(*quantized.net),
        context_(context),
        // It runs in float, and knows the formats only to give each layer its inputs as codes.
        exact_(quantized, net_.is_prequantized && !net_.original ? Precision::both : Precision::exact, sample),
        tested_(quantized, precision, sample),
        twins_(twins_of(net_)),
        original_(net_.original ? *net_.original : net_, sample) {
    for (std::size_t i = 0; net_.original && i < net_.original->layers.size(); ++i) original_.step(i, context);
  }

  Measures run(Depth depth) && {
    std::map<EdgeId, LayerMeasure> layers;
    double seconds = 0;
    for (const auto id : net_.inputs()) {
      if (depth == Depth::outputs || !quantized_.placement.is_quantized(id)) continue;
      auto& input = layers[id];
      add_activation(id, input);
      input.accumulated = input.alone = input.activations;
    }
    for (std::size_t i = 0; i < net_.layers.size(); ++i) {
      const auto& layer = net_.layers[i];
      exact_.step(i, context_);
      const auto start = Clock::now();
      const auto overflows = tested_.step(i, context_);
      seconds += seconds_since(start);
      const auto id = layer.outputs[0];
      if (overflows > 0) layers[id].overflows = overflows;
      for (const auto output : layer.outputs) {
        if (twins_.contains(output)) exact_.replace(output, original_.value(twins_[output]));
      }
      const bool is_known = !net_.is_prequantized || twins_.contains(id);
      if (depth == Depth::layers && is_known && layer.kind != Kind::move && net_.edges[id].is_quantizable())
        add_layer(i, layers[id]);
      exact_.release_inputs(i);
      tested_.release_inputs(i);
    }
    auto measures = Measures::of_outputs(exact_.outputs(), tested_.outputs());
    measures.layers = std::move(layers);
    measures.seconds = seconds;
    return measures;
  }

 private:
  void add_activation(EdgeId id, LayerMeasure& measure) {
    const auto& format = quantized_.formats[id];
    const auto& exact = exact_.real(id);
    measure.activations = noise_between(exact, exact_.codes(id), format);
    const auto half = format.scale / 2;
    measure.clipped = {
        count_outside(elements<float>(exact), format.real(format.low) - half, format.real(format.high) + half),
        exact.type.count()};
  }

  // The float layer has its clamp too, so what a folded ReLU cuts off is never counted as noise.
  void add_layer(std::size_t index, LayerMeasure& measure) {
    const auto& layer = net_.layers[index];
    const auto id = layer.outputs[0];
    const auto& exact = exact_.real(id);
    if (quantized_.placement.is_quantized(id)) add_activation(id, measure);
    if (const auto& own = quantized_.layers[index]; own.weights) {
      // A quantizer drops a Relu or a Clip that the output's range implies.
      auto weighed =
          run_with_weights(layer, net_, exact_.real(layer.inputs[0]), own.weights->real, own.bias, context_.threads);
      if (const auto& format = quantized_.formats[id]; net_.edges[id].is_rounded() && format.zero == format.low)
        weighed = clamped_to(weighed, 0, Layer::unbounded);
      measure.weights = noise_between(exact, weighed);
    }
    if (!quantized_.placement.writes_codes(index)) {
      measure.accumulated = noise_between(exact, tested_.real(id));
      measure.alone =
          quantized_.placement.on_target(index) ? noise_between(exact, float_output_alone(index)) : measure.activations;
      return;
    }
    const auto& format = quantized_.formats[id];
    measure.accumulated = noise_between(exact, tested_.codes(id), format);
    const auto alone = run_in_integers(quantized_, index, exact_.input_codes(index), context_.threads);
    measure.alone = noise_between(exact, alone.codes[0], format);
  }

  Tensor float_output_alone(std::size_t index) {
    Simulation alone{quantized_, Precision::integer, {}};
    for (const auto id : net_.layers[index].inputs) alone.replace(id, exact_.value(id));
    return alone.unrounded(index, context_).at(0);
  }

  const QuantizedNet& quantized_;
  const Net& net_;
  const SimContext& context_;
  Simulation exact_;
  Simulation tested_;
  std::map<EdgeId, EdgeId> twins_;
  Simulation original_;
};

template <typename Work>
Measures summed(std::size_t samples, const SampleThreads& sample_threads, const Work& work) {
  Measures total;
  sample_threads.reduce(samples, work, [&](const Measures& part) { total += part; });
  return total;
}

}  // namespace

void Measures::operator+=(const Measures& other) {
  outputs.resize(other.outputs.size());
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] += other.outputs[i];
  for (const auto& [id, more] : other.layers) {
    auto& layer = layers[id];
    layer.accumulated += more.accumulated;
    layer.alone += more.alone;
    layer.weights += more.weights;
    layer.activations += more.activations;
    layer.clipped += more.clipped;
    layer.overflows += more.overflows;
  }
  seconds += other.seconds;
}

Measures Measures::of_outputs(std::span<const Value> exact, std::span<const Value> other) {
  Measures measures;
  for (std::size_t i = 0; i < exact.size(); ++i) measures.outputs.push_back(OutputMeasure::of(exact[i], other[i]));
  return measures;
}

Noise Measures::pooled() const {
  Noise total;
  for (const auto& output : outputs) total += output.noise;
  return total;
}

double Measures::worst_output_db() const {
  auto worst = HUGE_VAL;
  for (const auto& output : outputs) worst = std::min(worst, output.noise.signal > 0 ? output.noise.decibels() : worst);
  return worst;
}

double Measures::judged_db() const {
  auto worst = rank_of(pooled().decibels());
  for (const auto& output : outputs) worst = std::min(worst, output.quality().decibels);
  return worst;
}

Share Measures::top1() const {
  Share total;
  for (const auto& output : outputs) total += output.top1;
  return total;
}

std::vector<Value> right_outputs(const QuantizedNet& quantized, const Sample& sample, const SimContext& context) {
  const auto& net = *quantized.net;
  auto simulation = net.original
                        ? Simulation(*net.original, sample)
                        : Simulation(quantized, net.is_prequantized ? Precision::both : Precision::exact, sample);
  simulation.finish(context);
  return simulation.outputs();
}

std::size_t find_culprit(const QuantizedNet& quantized, Precision precision, const SampleSet& samples,
                         const SampleThreads& sample_threads, const std::function<bool(const Measures&)>& fails) {
  constexpr std::size_t most_samples = 16;
  const auto& net = *quantized.net;
  std::vector<std::vector<Value>> right(std::min(samples.size(), most_samples));
  sample_threads.for_each(right.size(), [&](std::size_t i, const SimContext& context) {
    right[i] = right_outputs(quantized, samples.load(i), context);
  });
  const auto passes_up_to = [&](std::size_t last) {
    return !fails(summed(right.size(), sample_threads, [&](std::size_t i, const SimContext& context) {
      Simulation simulation{quantized, precision, samples.load(i)};
      for (std::size_t layer = 0; layer <= last; ++layer) {
        simulation.step(layer, context);
        simulation.release_inputs(layer);
      }
      simulation.leave_target();
      simulation.finish(context, last + 1);
      return Measures::of_outputs(right[i], simulation.outputs());
    }));
  };
  const auto layers = std::views::iota(std::size_t{0}, net.layers.size());
  const auto found = std::ranges::partition_point(layers, passes_up_to);
  return found != layers.end() ? *found : no_layer;
}

Measures measure(const QuantizedNet& quantized, Precision precision, const SampleSet& samples,
                 const SampleThreads& sample_threads, Depth depth) {
  return summed(samples.size(), sample_threads, [&](std::size_t i, const SimContext& context) {
    return Comparison(quantized, precision, samples.load(i), context).run(depth);
  });
}

Measures measure_against_model(const Net& net, const ResolvedModel& resolved, const SampleSet& samples,
                               std::size_t most, const SampleThreads& sample_threads) {
  return summed(std::min(most, samples.size()), sample_threads, [&](std::size_t index, const SimContext& context) {
    const auto sample = samples.load(index);
    auto fed = resolved;
    for (std::size_t i = 0; i < sample.size(); ++i) fed.facts[net.inputs()[i]].source = Feed(sample[i]);
    Tracer tracer{fed, context.reference};
    std::vector<Value> original;
    for (const auto id : net.outputs) {
      const auto feed = tracer.feed(id);
      if (!feed) throw UserError("the float model does not run, because " + feed.error().message);
      original.push_back(feed->value().owned());
    }
    Simulation simulation{net, sample};
    simulation.finish(context);
    return Measures::of_outputs(original, simulation.outputs());
  });
}

}  // namespace opsieve::quant
