#include "commands/quant/sim/simulation.h"

#include <fmt/format.h>

#include "base/error.h"
#include "base/interrupt.h"
#include "commands/quant/net/on_reference.h"
#include "commands/quant/sim/arrange.h"
#include "commands/quant/sim/integer_layers.h"

namespace opsieve::quant {

Simulation::Simulation(const Net& net, const Sample& sample) : net_(&net) {
  for (std::size_t i = 0; i < sample.size(); ++i) values_[net.inputs()[i]] = sample[i];
}

Simulation::Simulation(const QuantizedNet& quantized, Precision precision, const Sample& sample)
    : Simulation(*quantized.net, sample) {
  quantized_ = &quantized;
  precision_ = precision;
  for (std::size_t i = 0; i < sample.size(); ++i) round_as_given(net_->inputs()[i]);
}

void Simulation::round_as_given(EdgeId id) {
  const bool rounds_activations = precision_ != Precision::exact && precision_ != Precision::weights;
  if (!rounds_activations || !net_->edges[id].is_rounded() || !quantized_->placement.is_quantized(id)) return;
  codes(id);
  values_.erase(id);
}

const Value& Simulation::value(EdgeId id) {
  if (const auto found = values_.find(id); found != values_.end()) return found->second;
  const auto& constant = net_->edges[id].constant;
  return values_[id] =
             constant ? constant->value().owned() : Value::of(dequantized(codes_.at(id), quantized_->formats[id]));
}

const Tensor& Simulation::codes(EdgeId id) {
  if (const auto found = codes_.find(id); found != codes_.end()) return found->second;
  const auto rounding = net_->edges[id].constant ? Rounding::half_even : quantized_->input_rounding;
  auto converted = quantized(real(id), quantized_->formats[id], rounding);
  return codes_[id] = std::move(converted);
}

std::vector<Tensor> Simulation::input_codes(std::size_t layer) {
  std::vector<Tensor> inputs;
  for (const auto id : net_->layers[layer].inputs) inputs.push_back(codes(id));
  return inputs;
}

std::vector<Value> Simulation::outputs() {
  std::vector<Value> values;
  values.reserve(net_->outputs.size());
  for (const auto id : net_->outputs) values.push_back(value(id));
  return values;
}

void Simulation::replace(EdgeId id, Value value) {
  values_[id] = std::move(value);
  codes_.erase(id);
}

std::vector<Tensor> Simulation::unrounded(std::size_t layer, const SimContext& context) {
  const auto& own = net_->layers[layer];
  const bool rounds_inputs = is_on_target(layer) && precision_ != Precision::weights;
  const bool rounds_weights = is_on_target(layer) && precision_ != Precision::activations;
  std::vector<Tensor> inputs;
  inputs.reserve(own.inputs.size());
  for (const auto id : own.inputs)
    inputs.push_back(rounds_inputs ? dequantized(codes(id), quantized_->formats[id]) : real(id));
  if (!rounds_weights || !own.has_weights()) return run_in_float(own, *net_, inputs, context);
  const auto& changed = quantized_->layers[layer];
  auto bias = changed.bias;
  if (precision_ == Precision::integer) {
    std::ranges::transform(quantized_->bias_of(layer), bias.begin(),
                           [](const QuantizedBias& held) { return static_cast<float>(held.code) * held.scale; });
  }
  return {run_with_weights(own, *net_, inputs[0], changed.weights->real, bias, context.threads)};
}

std::uint64_t Simulation::step(std::size_t layer, const SimContext& context) {
  throw_if_interrupted();
  const auto& own = net_->layers[layer];
  const bool writes_codes = is_on_target(layer) && quantized_->placement.writes_codes(layer);
  for (const auto id : own.outputs) {
    values_.erase(id);
    codes_.erase(id);
  }
  if (writes_codes && precision_ == Precision::integer) {
    auto outputs = run_in_integers(*quantized_, layer, input_codes(layer), context.threads);
    for (std::size_t i = 0; i < own.outputs.size(); ++i) codes_[own.outputs[i]] = std::move(outputs.codes[i]);
    return outputs.overflows;
  }
  std::vector<Value> outputs;
  if (own.kind == Kind::other) {
    outputs = run_node(*own.nodes[0], *net_, context.reference, [this](EdgeId id) { return value(id); });
  } else {
    for (auto& tensor : unrounded(layer, context)) outputs.push_back(Value::of(std::move(tensor)));
  }
  for (std::size_t i = 0; i < own.outputs.size(); ++i) {
    const auto id = own.outputs[i];
    const auto& planned = net_->edges[id].type;
    if (planned.dtype != DType::undefined && outputs[i].type() != ValueType::of(planned)) {
      throw UserError(fmt::format("node '{}' gives {} for one sample, and {} for another", own.name,
                                  outputs[i].type().text(), planned.text()),
                      "give samples that keep the model's sizes fixed");
    }
    if (writes_codes && precision_ != Precision::weights) {
      codes_[id] = quantized(outputs[i].tensors[0], quantized_->formats[id]);
    } else if (keeps_ranges_ && net_->edges[id].is_rounded() && quantized_->placement.is_quantized(id)) {
      const auto& format = quantized_->formats[id];
      values_[id] = Value::of(clamped_to(outputs[i].tensors[0], format.real(format.low), format.real(format.high)));
    } else {
      values_[id] = std::move(outputs[i]);
      round_as_given(id);
    }
  }
  return 0;
}

void Simulation::release_inputs(std::size_t layer) {
  const auto& own = net_->layers[layer];
  for (const auto* list : {&own.inputs, &own.outputs}) {
    for (const auto id : *list) {
      const auto& edge = net_->edges[id];
      if (edge.is_output || (!edge.readers.empty() && edge.readers.back() > layer)) continue;
      values_.erase(id);
      codes_.erase(id);
    }
  }
}

void Simulation::finish(const SimContext& context, std::size_t first) {
  for (auto layer = first; layer < net_->layers.size(); ++layer) {
    step(layer, context);
    release_inputs(layer);
  }
}

}  // namespace opsieve::quant
