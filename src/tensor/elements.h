// Reads and writes single elements of every numeric type, in ONNX's raw layout.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "tensor/dtype.h"

namespace opsieve {

// Types under 8 bits are packed from the low bits of each byte. For a complex type, an index counts parts.

std::uint64_t load_bits(DType dtype, std::span<const std::byte> bytes, std::size_t index);
void store_bits(DType dtype, std::span<std::byte> bytes, std::size_t index, std::uint64_t bits);

/// The exact value of an integer or boolean element; a u64 above 2^63 wraps.
std::int64_t load_integer(DType dtype, std::span<const std::byte> bytes, std::size_t index);

/// Exact for every type, since long double holds 64-bit integers.
long double load_exact(DType dtype, std::span<const std::byte> bytes, std::size_t index);

/// Exact but for integers beyond 2^53.
double load_number(DType dtype, std::span<const std::byte> bytes, std::size_t index);

/// Stores the nearest value of the type, saturating. A type without NaN or infinity stores a finite stand-in.
void store_number(DType dtype, std::span<std::byte> bytes, std::size_t index, double value);

}  // namespace opsieve
