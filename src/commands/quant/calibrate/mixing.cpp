#include "commands/quant/calibrate/mixing.h"

#include <ranges>

#include "commands/quant/measure/snr.h"
#include "commands/quant/sim/arrange.h"

namespace opsieve::quant {
namespace {

/// Each tensor costs a run of all that follows it, on each of these.
constexpr std::size_t sensitivity_samples = 4;
constexpr std::size_t search_samples = 32;
constexpr int wide_bits = 16;

struct Candidate {
  bool is_weights = false;
  std::size_t id = 0;                // a layer, or an edge that owns its scale
  std::vector<std::size_t> readers;  // the layers that would run at 16 bits
  Noise noise;
  bool is_taken = false;
};

class Mixer {
 public:
  Mixer(const Quantizer& quantizer, const Widths& initial, const SampleSet& samples)
      : quantizer_(quantizer), net_(quantizer.net), options_(quantizer.options), initial_(initial), samples_(samples) {
    std::map<EdgeId, Candidate> edges;
    for (std::size_t i = 0; i < net_.layers.size(); ++i) {
      if (!quantizer.placement.on_target(i)) continue;
      const auto& layer = net_.layers[i];
      all_operations_ += static_cast<double>(net_.operations(layer));
      if (layer.has_weights() && options_.weights.is_mixed())
        candidates_.push_back({.is_weights = true, .id = i, .readers = {i}});
      for (const auto id : layer.inputs) edges[quantizer.placement.scale_owners[id]].readers.push_back(i);
      if (!quantizer.placement.writes_codes(i)) continue;
      for (const auto id : layer.outputs) edges.try_emplace(quantizer.placement.scale_owners[id]);
    }
    for (auto& [id, candidate] : edges) {
      candidate.id = id;
      if (options_.activations.is_mixed() && !initial.is_chosen[id]) candidates_.push_back(std::move(candidate));
    }
  }

  Mix run() {
    measure_sensitivities();
    auto order = order_within_budgets();
    MixSummary summary;
    if (options_.wanted_snr) {
      // More bits all but never lower the SNR, so the shortest prefix that reaches it can be bisected for.
      const auto lengths = std::views::iota(std::size_t{0}, order.size());
      const auto enough = std::ranges::partition_point(lengths, [&, wanted = *options_.wanted_snr](std::size_t length) {
        return snr_with(std::span(order).first(length)) < wanted;
      });
      order.resize(static_cast<std::size_t>(enough - lengths.begin()));
      summary.calibration_snr_db = snr_with(order);
    }
    std::set<std::size_t> wide;
    for (const auto* candidate : order) wide.insert_range(candidate->readers);
    summary.wide_share = share_of(wide);
    for (const auto& candidate : candidates_) {
      summary.sensitivity.push_back(
          {.name = candidate.is_weights ? net_.layers[candidate.id].name : net_.edges[candidate.id].name,
           .kind = candidate.is_weights ? "weights" : "activations",
           .output_snr_db = candidate.noise.decibels(),
           .bits = std::ranges::contains(order, &candidate) ? wide_bits : 8});
    }
    std::ranges::stable_sort(summary.sensitivity, {}, [](const MixRow& row) { return rank_of(row.output_snr_db); });
    return {.widths = widths_with(order), .summary = std::move(summary)};
  }

 private:
  /// The layer after which a candidate's noise first exists, plus one.
  std::size_t start_of(const Candidate& candidate) const {
    if (candidate.is_weights) return candidate.id + 1;
    const auto& edge = net_.edges[candidate.id];
    return edge.producer != no_layer ? edge.producer + 1 : edge.readers.at(0);
  }

  std::vector<Noise> noises_of(const QuantizedNet& narrow, const Sample& sample, const SimContext& context) const {
    Simulation exact{net_, sample};
    auto finished = exact;
    finished.finish(context);
    const auto wanted = finished.outputs();
    std::vector<Noise> noises(candidates_.size());
    for (std::size_t next = 0; next <= net_.layers.size(); ++next) {
      for (std::size_t i = 0; i < candidates_.size(); ++i) {
        if (start_of(candidates_[i]) != next) continue;
        auto noisy = exact;
        disturb(candidates_[i], narrow, noisy, context);
        noisy.finish(context, next);
        noises[i] = Measures::of_outputs(wanted, noisy.outputs()).pooled();
      }
      if (next > 0) exact.release_inputs(next - 1);
      if (next < net_.layers.size()) exact.step(next, context);
    }
    return noises;
  }

  void disturb(const Candidate& candidate, const QuantizedNet& narrow, Simulation& simulation,
               const SimContext& context) const {
    if (!candidate.is_weights) {
      const auto& format = narrow.formats[candidate.id];
      simulation.replace(candidate.id,
                         Value::of(dequantized(quantized(simulation.real(candidate.id), format), format)));
      return;
    }
    const auto& layer = net_.layers[candidate.id];
    simulation.replace(layer.outputs[0], Value::of(run_with_weights(layer, net_, simulation.real(layer.inputs[0]),
                                                                    narrow.layers[candidate.id].weights->real,
                                                                    layer.bias, context.threads)));
  }

  void measure_sensitivities() {
    const auto narrow = quantizer_.quantize(initial_);
    quantizer_.sample_threads.reduce(
        std::min(samples_.size(), sensitivity_samples),
        [&](std::size_t i, const SimContext& context) { return noises_of(narrow, samples_.load(i), context); },
        [&](const std::vector<Noise>& noises) {
          for (std::size_t i = 0; i < noises.size(); ++i) candidates_[i].noise += noises[i];
        });
  }

  double share_of(const std::set<std::size_t>& layers, std::span<const std::size_t> more = {}) const {
    std::uint64_t operations = 0;
    for (const auto layer : layers) operations += net_.operations(net_.layers[layer]);
    for (const auto layer : std::set(std::from_range, more))
      operations += layers.contains(layer) ? 0 : net_.operations(net_.layers[layer]);
    return static_cast<double>(operations) / std::max(all_operations_, 1.0);
  }

  /// Greedy: next comes the tensor that removes the most noise for the operations that it newly widens.
  std::vector<const Candidate*> order_within_budgets() {
    constexpr double least_cost = 1e-3;
    std::array<std::set<std::size_t>, 2> wide;  // layers, for their activations and for their weights
    std::set<std::size_t> either;
    std::vector<const Candidate*> order;
    while (true) {
      Candidate* best = nullptr;
      double best_gain = 0;
      const auto spent = share_of(either);
      for (auto& candidate : candidates_) {
        if (candidate.is_taken) continue;
        const auto total = share_of(either, candidate.readers);
        const auto budget = (candidate.is_weights ? options_.weights : options_.activations).budget;
        const auto gain = candidate.noise.noise / (total - spent + least_cost);
        if (gain <= best_gain || total > std::max(options_.weights.budget, options_.activations.budget) ||
            share_of(wide.at(candidate.is_weights ? 1 : 0), candidate.readers) > budget)
          continue;
        best = &candidate;
        best_gain = gain;
      }
      if (best == nullptr) return order;
      best->is_taken = true;
      order.push_back(best);
      wide.at(best->is_weights ? 1 : 0).insert_range(best->readers);
      either.insert_range(best->readers);
    }
  }

  Widths widths_with(std::span<const Candidate* const> taken) const {
    auto widths = initial_;
    for (const auto* candidate : taken)
      (candidate->is_weights ? widths.weights : widths.edges)[candidate->id] = wide_bits;
    return widths;
  }

  double snr_with(std::span<const Candidate* const> taken) const {
    auto first = samples_;
    first.digests.resize(std::min(first.size(), search_samples));
    return measure(quantizer_.quantize(widths_with(taken)), Precision::integer, first, quantizer_.sample_threads,
                   Depth::outputs)
        .judged_db();
  }

  const Quantizer& quantizer_;
  const Net& net_;
  const QuantizerOptions& options_;
  const Widths& initial_;
  const SampleSet& samples_;
  std::vector<Candidate> candidates_;
  double all_operations_ = 0;
};

}  // namespace

Mix mix_widths(const Quantizer& quantizer, const Widths& initial, const SampleSet& samples) {
  return Mixer(quantizer, initial, samples).run();
}

}  // namespace opsieve::quant
