#include "commands/quant/calibrate/rules.h"

#include <fmt/format.h>

#include "commands/quant/calibrate/quantizer.h"

namespace opsieve::quant {
namespace {

/// A scale that is as the target holds it survives being fitted again.
bool is_held(float scale, const Target& target) {
  int exponent = 0;
  const auto digits = std::ldexp(std::frexp(1.0 / scale, &exponent), target.scale_bits + 1);
  return !target.has_radix || std::abs(digits - std::round(digits)) <= 1e-6 * digits;
}

class RuleBook {
 public:
  explicit RuleBook(const QuantizedNet& quantized)
      : quantized_(quantized), net_(*quantized.net), target_(*quantized.target) {}

  std::vector<BrokenRule> run() && {
    for (EdgeId id = 0; id < net_.edges.size(); ++id) {
      if (net_.edges[id].given.is_divided && !target_.activations.per_channel)
        broken_.emplace_back(net_.edges[id].name, "it has more than one scale");
      if (quantized_.placement.scale_owners[id] == id)
        check(net_.edges[id].name, {&quantized_.formats[id], 1}, target_.activations);
    }
    for (std::size_t i = 0; i < net_.layers.size(); ++i) {
      const auto& layer = net_.layers[i];
      if (const auto& weights = quantized_.layers[i].weights)
        check("the weights of " + layer.name, weights->formats, target_.weights);
      if (quantized_.placement.on_target(i)) {
        check_output(i);
      } else if (layer.op == "QuantizeLinear" && net_.edges[layer.inputs.at(1)].type.count() > 1) {
        if (!target_.activations.per_channel)
          broken_.emplace_back(net_.edges[layer.inputs[0]].name, "it has more than one scale");
      }
    }
    return std::move(broken_);
  }

 private:
  void check(const std::string& name, std::span<const Format> formats, const Coding& coding) {
    const auto any = [&](const auto& breaks) { return std::ranges::any_of(formats, breaks); };
    if (!std::ranges::contains(coding.bits, formats[0].bits))
      broken_.emplace_back(name, fmt::format("it has {} bits", formats[0].bits));
    if (coding.symmetric && any([](const Format& format) { return format.zero != 0; }))
      broken_.emplace_back(name, "it is not symmetric");
    if (!coding.per_channel && any([&](const Format& format) { return format != formats[0]; }))
      broken_.emplace_back(name, "it has more than one scale");
    if (any([&](const Format& format) { return !is_held(format.scale, target_); }))
      broken_.emplace_back(name, fmt::format("its scale has more than {} fraction bits", target_.scale_bits));
  }

  void check_output(std::size_t index) {
    const auto& layer = net_.layers[index];
    const auto& name = net_.edges[layer.outputs[0]].name;
    const auto& format = quantized_.formats[layer.outputs[0]];
    if (format.bits == 0) {
      if (!target_.float_outputs) broken_.emplace_back(name, "it is not quantized");
      return;
    }
    const auto differs = [&](EdgeId id) { return quantized_.formats[id] != format; };
    if ((layer.keeps_scale() || target_.ties_scales(layer.op)) && std::ranges::any_of(layer.inputs, differs))
      broken_.emplace_back(name, fmt::format("{} must keep the scale of its inputs", layer.op));
    if (const auto range = target_.fixed_range(layer.op);
        range && format != fixed_format(*range, format.bits, target_.activations))
      broken_.emplace_back(name, fmt::format("{} must have the range {} to {}", layer.op, (*range)[0], (*range)[1]));
  }

  const QuantizedNet& quantized_;
  const Net& net_;
  const Target& target_;
  std::vector<BrokenRule> broken_;
};

}  // namespace

std::vector<BrokenRule> broken_rules(const QuantizedNet& quantized) { return RuleBook(quantized).run(); }

}  // namespace opsieve::quant
