#include "commands/quant/pipeline/gates.h"

#include <fmt/format.h>

#include <ranges>

namespace opsieve::quant {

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
    if (gates.min_top1 && output.top1.value() < *gates.min_top1) {
      return mismatch(fmt::format("the top-1 agreement of '{}' is {:.4g}%, below the minimum of {:g}%", name,
                                  100 * output.top1.value(), 100 * *gates.min_top1),
                      "the top-1 agreement is below the minimum");
    }
  }
  return std::nullopt;
}

}  // namespace opsieve::quant
