// What data suits each operand of an ATen op.
#pragma once

#include "onnx/plan/recipes.h"

namespace opsieve {

/// Nothing if neither its argument's name nor the op's kin says.
std::optional<Recipe> aten_recipe(const OperandView& view, const Operand& operand);

}  // namespace opsieve
