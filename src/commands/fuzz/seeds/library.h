// The built-in seeds as text.
#pragma once

#include <span>
#include <string_view>

namespace opsieve::fuzz {

/// A graph in ONNX's syntax, without its outputs, which are the values that nothing reads. It may read the constants of
/// `shared_constants` without declaring them.
struct SeedText {
  std::string_view name;
  int opset = 0;
  std::string_view graph;
  std::string_view choices;  // each gives a seed, in which it stands for every `$`
};

std::span<const SeedText> op_seeds();
std::span<const SeedText> pattern_seeds();
/// Their opset is that of ATen's envelope, and they read no shared constant.
std::span<const SeedText> aten_seeds();

inline constexpr std::string_view shared_constants = R"(
  float zero = {0}, float one = {1}, float two = {2}, float three = {3}, float six = {6}, float half = {0.5},
  float eps = {1e-5}, float root2 = {1.4142135}, float rroot2 = {0.70710677}, float cubic = {0.044715},
  float root2pi = {0.7978846}, float sixth = {0.16666667}, float lowest = {-10000}, float step = {0.047},
  float step2 = {0.083}, uint8 mid = {120}, uint8 mid2 = {97}, int8 nil = {0},
  int64 i0 = {0}, int64 i1 = {1}, int64 i2 = {2}, int64 i3 = {3}, int64[1] at0 = {0}, int64[1] at1 = {1},
  int64[1] at2 = {2}, int64[1] at4 = {4}, int64[1] last = {-1}, int64[1] end = {9223372036854775807},
  int64[2] plane = {2,3})";

}  // namespace opsieve::fuzz
