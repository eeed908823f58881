#include "commands/quant/sim/arrange.h"

#include <cstring>

#include "commands/quant/sim/windows.h"

namespace opsieve::quant {
namespace {

constexpr std::size_t element_size = sizeof(Code);

/// Fills `out` with the elements that `source_of(i)` points to.
template <typename Source>
Tensor gathered(DType dtype, const Shape& shape, const Source& source_of) {
  return Tensor::written({dtype, shape}, [&](std::span<std::byte> out) {
    for (std::size_t i = 0; i < out.size() / element_size; ++i)
      std::memcpy(&out[i * element_size], source_of(i), element_size);
  });
}

}  // namespace

Tensor quantized(const Tensor& real, const Format& format, Rounding rounding) {
  return make_tensor<Code>(
      real.type.shape, [&](std::span<Code> out) { quantize_row(elements<float>(real), format, rounding, out.data()); });
}

Tensor dequantized(const Tensor& codes, const Format& format) {
  return make_tensor<float>(codes.type.shape,
                            [&](std::span<float> out) { dequantize_row(elements<Code>(codes), format, out.data()); });
}

std::vector<std::size_t> broadcast_places(const Shape& from, const Shape& to) {
  std::vector<std::size_t> places{0};
  places.reserve(element_count(to));
  std::size_t stride = 1;
  for (std::size_t i = 1; i <= to.size(); ++i) {
    const auto own = i <= from.size() ? size_at(from, from.size() - i) : 1;
    const auto block = places.size();
    for (std::size_t step = 1; step < size_at(to, to.size() - i); ++step) {
      for (std::size_t j = 0; j < block; ++j) places.push_back(places[j] + (own == 1 ? 0 : step * stride));
    }
    stride *= own;
  }
  return places;
}

Tensor broadcast(const Tensor& tensor, const Shape& shape) {
  if (tensor.type.count() == element_count(shape)) return reshaped(tensor, shape);
  auto from = tensor.type.shape;
  from.insert(from.begin(), shape.size() - from.size(), 1);
  // The last axes form a run, which either repeats one element or is copied whole.
  const bool repeats = from.back() == 1;
  auto outer = shape;
  for (; !from.empty() && from.back() == (repeats ? 1 : outer.back()); from.pop_back()) outer.pop_back();
  const auto run = count_of(shape, outer.size(), shape.size()) * element_size;
  return Tensor::written({tensor.type.dtype, shape}, [&](std::span<std::byte> out) {
    if (out.empty()) return;
    for (auto* next = out.data(); const auto place : broadcast_places(from, outer)) {
      const auto first = repeats ? element_size : run;
      std::memcpy(next, &tensor.bytes[place * first], first);
      for (auto done = first; done < run; done *= 2) std::memcpy(next + done, next, std::min(done, run - done));
      next += run;
    }
  });
}

Tensor concatenated(std::span<const Tensor> parts, std::size_t axis, const Shape& shape) {
  return Tensor::written({parts[0].type.dtype, shape}, [&](std::span<std::byte> out) {
    const auto blocks = count_of(shape, 0, axis);
    auto next = out.begin();
    for (std::size_t block = 0; block < blocks; ++block) {
      for (const auto& part : parts) {
        const auto size = part.bytes.size() / blocks;
        next = std::ranges::copy(part.bytes.subspan(block * size, size), next).out;
      }
    }
  });
}

std::vector<Tensor> moved(const Layer& layer, const Net& net, const Tensor& input, Code zero) {
  if (layer.picks.empty()) return {reshaped(input, net.shape(layer.outputs[0]))};
  std::vector<Tensor> outputs;
  outputs.reserve(layer.picks.size());
  for (const auto& picks : layer.picks) {
    const auto places = elements<Code>(picks);
    outputs.push_back(gathered(input.type.dtype, picks.type.shape, [&](std::size_t i) -> const void* {
      if (places[i] == 0) return &zero;
      return &input.bytes[static_cast<std::size_t>(places[i] - 1) * element_size];
    }));
  }
  return outputs;
}

}  // namespace opsieve::quant
