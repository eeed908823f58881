// The arguments of a node that is a call of an ATen op.
#pragma once

#include <functional>

#include "onnx/graph/program.h"

namespace opsieve::aten {

/// It lists the argument that each input is, as in "self,tensors[1],#size[0]". A `#` marks a Python number.
inline constexpr const char* operands_attribute = "operands";
/// Set where the results are random, or are memory that nothing has written.
inline constexpr const char* unspecified_attribute = "unspecified";
inline constexpr std::string_view strides_suffix = "_strides";
inline constexpr std::string_view offset_suffix = "_offset";

inline bool is_call(const program::Op& op) { return op.domain == aten_domain; }

/// The start of the attributes that give an operand's layout: "tensors1" for "tensors[1]".
std::string layout_name(std::string operand);

/// The argument's literal after the data's sizes have gone through the function. Most arguments hold no size.
std::string with_sizes(std::string_view argument, const std::string& literal,
                       const std::function<std::int64_t(std::int64_t)>& new_size);

/// Every argument that is no tensor is an attribute that holds its Python literal. An absent one is None.
class Call {
 public:
  /// The op must outlive this.
  explicit Call(const program::Op& op);

  /// "add" for aten.add_.Tensor. It is empty for an op of another library.
  const std::string& name() const { return name_; }
  const std::vector<std::string>& operands() const { return operands_; }
  std::optional<std::size_t> slot(std::string_view argument) const;

  bool has(std::string_view argument) const { return slot(argument) || op_.attributes.contains(argument); }
  /// The literal, without a string's quotes.
  std::string text(std::string_view argument) const;
  /// A single number is a list of one. True is 1.
  std::vector<double> numbers(std::string_view argument) const;
  Shape integers(std::string_view argument) const;
  double number(std::string_view argument, double fallback) const;
  std::int64_t integer(std::string_view argument, std::int64_t fallback) const;
  DType dtype(std::string_view argument) const;
  /// A window's setting for each of its axes, of which a call may give just one.
  Shape per_axis(std::string_view argument, std::size_t axes, const Shape& fallback) const;

 private:
  const program::Op& op_;
  std::string name_;
  std::vector<std::string> operands_;
};

/// As PyTorch names it, such as "float32". It is empty for a type that PyTorch lacks.
std::string_view torch_name(DType dtype);

}  // namespace opsieve::aten
