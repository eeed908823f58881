// Short ways to write tensors in tests.
#pragma once

#include <hwy/targets.h>

#include <functional>
#include <limits>
#include <vector>

#include "tensor/value.h"

namespace opsieve {

inline constexpr double inf = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

inline Tensor tensor_of(DType dtype, const std::vector<double>& numbers, Shape shape = {}) {
  if (shape.empty()) shape = {std::ssize(numbers)};
  return Tensor::of_numbers({.dtype = dtype, .shape = shape}, numbers);
}

inline Tensor floats(const std::vector<double>& numbers) { return tensor_of(DType::f32, numbers); }

inline std::vector<double> numbers_in(const Tensor& tensor) {
  std::vector<double> numbers(tensor.type.part_count());
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = tensor.number(i);
  return numbers;
}

inline std::vector<DType> numeric_types() {
  std::vector<DType> types;
  for (int number = 1; const auto dtype = dtype_from_onnx(number); ++number) {
    if (*dtype != DType::string) types.push_back(*dtype);
  }
  return types;
}

/// Runs the body once for each instruction set that this build and this CPU share.
inline void for_each_instruction_set(const std::function<void(const char*)>& body) {
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    body(hwy::TargetName(target));
  }
  hwy::SetSupportedTargetsForTest(0);
}

}  // namespace opsieve
