// One sample on its way through a net, layer by layer.
#pragma once

#include <map>
#include <vector>

#include "commands/quant/sim/float_layers.h"
#include "commands/quant/sim/quantized_net.h"

namespace opsieve::quant {

/// A value for each of a model's inputs.
using Sample = std::vector<Value>;

enum class Precision : std::uint8_t {
  exact,        // float throughout
  weights,      // quantized weights, in float arithmetic
  activations,  // quantized activations, in float arithmetic
  both,
  integer,  // the target's own arithmetic
};

/// Cheap to copy, since values are shared. The nets must outlive it.
class Simulation {
 public:
  /// In float.
  Simulation(const Net& net, const Sample& sample);
  Simulation(const QuantizedNet& quantized, Precision precision, const Sample& sample);

  /// Computes the layer's outputs, and returns how many sums overflowed.
  std::uint64_t step(std::size_t layer, const SimContext& context);
  /// Frees what no later layer reads.
  void release_inputs(std::size_t layer);
  /// Steps through the layers from `first` on.
  void finish(const SimContext& context, std::size_t first = 0);

  /// An edge's value in either form. It is converted if its producer gave the other.
  const Value& value(EdgeId id);
  const Tensor& real(EdgeId id) { return value(id).tensors.at(0); }
  const Tensor& codes(EdgeId id);
  std::vector<Tensor> input_codes(std::size_t layer);
  std::vector<Value> outputs();

  void replace(EdgeId id, Value value);
  /// The layers from here on run in float. In a quantized model they keep their ranges, which stand for dropped clamps.
  void leave_target() {
    precision_ = Precision::exact;
    keeps_ranges_ = net_->is_prequantized;
  }

  /// A layer's outputs in float arithmetic, from operands that are quantized as this run has them.
  std::vector<Tensor> unrounded(std::size_t layer, const SimContext& context);

 private:
  bool is_on_target(std::size_t layer) const {
    return precision_ != Precision::exact && quantized_->placement.on_target(layer);
  }

  void round_as_given(EdgeId id);

  const Net* net_;
  const QuantizedNet* quantized_ = nullptr;
  Precision precision_ = Precision::exact;
  bool keeps_ranges_ = false;
  std::map<EdgeId, Value> values_;
  std::map<EdgeId, Tensor> codes_;
};

}  // namespace opsieve::quant
