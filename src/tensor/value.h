// What flows along a graph's edge: a tensor, or a container of them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "tensor/tensor.h"

namespace opsieve {

enum class ValueKind : std::uint8_t {
  tensor,
  sequence,
  maps,  // a map, or a sequence of them: a tensor of sorted keys and a tensor of values for each
  none,  // an optional that holds nothing
};

struct ValueType {
  ValueKind kind = ValueKind::tensor;
  std::vector<TensorType> tensors;

  static ValueType of(TensorType tensor) { return {.kind = ValueKind::tensor, .tensors = {std::move(tensor)}}; }

  /// Null unless this is a plain tensor.
  const TensorType* tensor() const { return kind == ValueKind::tensor ? &tensors.at(0) : nullptr; }
  std::size_t byte_size() const;
  std::string text() const;

  bool operator==(const ValueType&) const = default;
};

struct Value {
  ValueKind kind = ValueKind::tensor;
  std::vector<Tensor> tensors;

  static Value of(Tensor tensor) { return {.kind = ValueKind::tensor, .tensors = {std::move(tensor)}}; }

  /// Null unless this is a plain tensor.
  const Tensor* tensor() const { return kind == ValueKind::tensor ? &tensors.at(0) : nullptr; }
  ValueType type() const;
  Value owned() const;
};

/// A value, or the means to write a numeric tensor straight to where it is needed, which saves a copy of a large one.
class Feed {
 public:
  explicit Feed(Value value) : type_(value.type()), value_(std::move(value)) {}
  Feed(TensorType type, Writer write) : type_(ValueType::of(std::move(type))), write_(std::move(write)) {}

  const ValueType& type() const { return type_; }
  std::size_t byte_size(std::size_t item) const;
  void write(std::size_t item, std::span<std::byte> into) const;
  Value value() const;

 private:
  ValueType type_;
  std::optional<Value> value_;
  Writer write_;
};

}  // namespace opsieve
