// Turns a plan's models and cases into the plain records that reports read.
#pragma once

#include "plan/plan.h"
#include "results/results.h"

namespace opsieve {

CaseInfo describe_case(const Case& tested);
std::vector<ModelInfo> describe_models(const Plan& plan);

}  // namespace opsieve
