// What an output must reach for its model to pass.
#pragma once

#include "commands/quant/pipeline/settings.h"

namespace opsieve::quant {

/// Without --min-snr, less than this earns a warning, and a remedy aims for it.
inline constexpr double acceptable_snr = 20;

/// Whether the output is a mask or an ArgMax. Other integers, such as TopK's, may rightly change their order.
bool gives_classes(const Net& net, EdgeId output);

/// A mismatch if an output is destroyed, or is below the gates' SNR or top-1 agreement.
std::optional<Verdict> failed_gate(const Net& net, const Measures& measures, const Gates& gates);

}  // namespace opsieve::quant
