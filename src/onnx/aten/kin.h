// The ONNX op that takes the same data as an ATen op. So the rules for recipes and edge values exist once.
#pragma once

#include "onnx/aten/call.h"

namespace opsieve::aten {

/// The opset whose meanings the kin have.
inline constexpr int kin_opset = 28;

/// It need not give the same results: rsqrt's kin is Sqrt, and that of every view is Identity.
struct Kin {
  program::Op op;                      // it reads the call's own inputs, and has an empty slot for a scalar
  std::vector<std::string> arguments;  // for each of its slots
};

std::optional<Kin> kin_of(const program::Op& op);

/// Whether each element of the op's results is one of its operands' or its arguments', bit for bit.
bool only_moves(const program::Op& op);

/// Who reads each input, as far as planning is concerned.
std::vector<Slot> slots_of(const program::Op& op);

}  // namespace opsieve::aten
