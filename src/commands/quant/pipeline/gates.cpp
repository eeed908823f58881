#include "commands/quant/pipeline/gates.h"

#include <fmt/format.h>

#include <ranges>

#include "commands/quant/net/ops.h"

namespace opsieve::quant {

bool gives_classes(const Net& net, EdgeId output) {
  const auto& edge = net.edges[output];
  if (edge.producer == no_layer || is_float(edge.type.dtype)) return false;
  const auto& layer = net.layers[edge.producer];
  const bool passes_on = layer.op == "Cast" || std::ranges::contains(reshaping_ops, layer.op);
  return edge.type.dtype == DType::boolean || layer.op.starts_with("ArgM") ||
         (passes_on && gives_classes(net, layer.inputs.at(0)));
}

std::optional<Verdict> failed_gate(const Net& net, const Measures& measures, const Gates& gates) {
  const auto mismatch = [&](std::string message, const char* difference) {
    return Verdict{.status = Status::mismatch,
                   .stage = "compare",
                   .message = std::move(message),
                   .difference = Difference::in_values(std::string("values: ") + difference),
                   .metrics = {.severity = Severity::of_snr(measures.judged_db())}};
  };
  const auto outputs = std::views::zip(net.outputs, measures.outputs);
  if (gates.min_snr && measures.judged_db() < *gates.min_snr) {
    const auto& [id, worst] =
        *std::ranges::min_element(outputs, {}, [](const auto& item) { return std::get<1>(item).quality().decibels; });
    return mismatch(fmt::format("the SNR of '{}' is {:.2f} dB{}, below the minimum of {} dB", net.edges[id].name,
                                measures.judged_db(), worst.quality().aspect, *gates.min_snr),
                    "the SNR is below the minimum");
  }
  for (const auto& [id, output] : outputs) {
    const auto& name = net.edges[id].name;
    if (const auto why = output.destruction(); !why.empty())
      return mismatch(fmt::format("quantization destroys '{}': {}", name, why), "an output is destroyed");
    const auto top1 = gives_classes(net, id) ? output.equal : output.top1;
    if (gives_classes(net, id) && top1.whole >= 4 && top1.value() < 0.5) {
      return mismatch(fmt::format("quantization destroys '{}': only {} of its {} values are the float model's", name,
                                  top1.part, top1.whole),
                      "an output is destroyed");
    }
    if (gates.min_top1 && top1.value() < *gates.min_top1) {
      return mismatch(fmt::format("the top-1 agreement of '{}' is {:.4g}%, below the minimum of {:g}%", name,
                                  100 * top1.value(), 100 * *gates.min_top1),
                      "the top-1 agreement is below the minimum");
    }
  }
  return std::nullopt;
}

}  // namespace opsieve::quant
