// Holds the formats of a model that is quantized already against a target's rules.
#pragma once

#include "commands/quant/report/record.h"
#include "commands/quant/sim/quantized_net.h"

namespace opsieve::quant {

std::vector<BrokenRule> broken_rules(const QuantizedNet& quantized);

}  // namespace opsieve::quant
