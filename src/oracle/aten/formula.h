// The means to write an ATen op as a formula of the oracle's own ops, which gives its bounds.
//
// Eager PyTorch gives the values, and bounds count only where the formula agrees with it. So a formula that misreads
// an op costs that op its edge values, and blames nobody.
#pragma once

#include "onnx/aten/kin.h"
#include "oracle/node.h"

namespace opsieve::oracle {

using Setting = std::variant<Index, double, std::string, Shape>;
using Settings = std::map<std::string, Setting>;

/// One op, which runs when it is read as an array, or else as the formula's last.
struct Step {
  Node& call;
  std::string op;
  std::vector<std::optional<Array>> inputs;
  Settings settings;

  std::vector<Datum> run(std::size_t outputs, bool is_last) const;
  operator Array() const;  // NOLINT(*-explicit-constructor): so that steps nest as the formula does
};

class AtenCall : public aten::Call {
 public:
  explicit AtenCall(Node& own) : aten::Call(own.op), node(own) {}

  Node& node;

  /// The tensor as PyTorch sees it: along an axis of stride 0, every element is the first.
  Array operator[](std::string_view argument) const;
  std::optional<Array> if_given(std::string_view argument) const;
  /// A tensor or a scalar, in this type.
  Array as(DType dtype, std::string_view argument) const;
  /// By PyTorch's rules for tensors and scalars.
  DType promoted(std::initializer_list<std::string_view> arguments) const;

  /// A kernel may round it to the type, or keep it wider.
  Array scalar(DType dtype, double value) const;
  Array list(const Shape& values) const;
  Array cast(const Array& x, DType dtype) const;
  Step step(std::string op, std::vector<std::optional<Array>> inputs, Settings settings = {}) const {
    return {.call = node, .op = std::move(op), .inputs = std::move(inputs), .settings = std::move(settings)};
  }
  /// The op's kin, on the same operands.
  Step kin(Settings settings = {}) const;
};

using Formula = Step (*)(const AtenCall&);

/// Each file beside this has one of these, for its family. The names are separated by spaces.
struct Formulas {
  Formulas(std::initializer_list<std::pair<std::string_view, Formula>> formulas);
};

/// An output that the formula lacks is none. One that only moves exact values is an empty sequence.
void run_aten(Node& node);

}  // namespace opsieve::oracle
