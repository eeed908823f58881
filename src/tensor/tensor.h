// A typed, shaped buffer.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensor/dtype.h"

namespace opsieve {

using Shape = std::vector<std::int64_t>;

/// No negative size, and few enough elements that no byte count overflows. TensorType assumes this.
bool is_valid_shape(std::span<const std::int64_t> shape);

std::size_t element_count(std::span<const std::int64_t> shape);

struct TensorType {
  DType dtype = DType::undefined;
  Shape shape;

  std::size_t count() const { return element_count(shape); }
  /// The numbers in it: two for each complex element.
  std::size_t part_count() const { return part_type(dtype) == dtype ? count() : 2 * count(); }
  /// 0 for strings, whose size depends on their content.
  std::size_t byte_size() const { return ((count() * info(dtype).bits) + 7) / 8; }
  /// "f32[1,64,768]".
  std::string text() const;

  bool operator==(const TensorType&) const = default;
};

/// Fills a buffer of the right size with a tensor's bytes.
using Writer = std::function<void(std::span<std::byte>)>;

/// Immutable and cheap to copy. Numbers are in ONNX's raw layout; each string is a 32-bit length and its bytes.
struct Tensor {
  TensorType type;
  std::span<const std::byte> bytes;
  std::shared_ptr<const void> owner;  // null for a view of someone else's memory

  static Tensor written(TensorType type, const Writer& write);
  static Tensor of_numbers(TensorType type, std::span<const double> numbers);
  static Tensor of_integers(TensorType type, std::span<const std::int64_t> integers);
  static Tensor of_strings(Shape shape, std::span<const std::string> strings);

  /// A tensor that keeps its bytes alive.
  Tensor owned() const;

  /// Whether the bytes are what the type calls for. Check this on bytes from another process.
  bool is_well_formed() const;

  double number(std::size_t index) const;
  std::vector<std::string_view> strings() const;

  std::string element_text(std::size_t index) const;
  /// "0.5", or "[1,2,3,...]" with at most `most` elements.
  std::string values_text(std::size_t most) const;
};

}  // namespace opsieve
