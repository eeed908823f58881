// Sliding windows over images, and the products of matrices, for floats and for codes alike. Private to this folder.
#pragma once

#include <vector>

#include "base/parallel.h"
#include "commands/quant/net/net.h"
#include "commands/quant/sim/multiply_simd.h"
#include "commands/quant/sim/rows_simd.h"

namespace opsieve::quant {

/// Images laid out so that each tap of a window reads whole rows: padded, and split into a plane for each phase of
/// the stride. This takes far less memory than a copy for each tap.
template <typename Element>
class TapPlanes {
 public:
  TapPlanes(const Window& window, std::span<const Element> images, Element fill)
      : rows_(window[0]), columns_(window[1]), data_(images) {
    channel_size_ = rows_.phases.size() * columns_.phases.size() * rows_.size * columns_.size;
    if (rows_.is_as_given() && columns_.is_as_given()) return;
    const auto image_size = window[0].input * window[1].input;
    const auto channels = images.size() / image_size;
    storage_ =
        make_tensor<Element>({static_cast<std::int64_t>(channels * channel_size_)}, [&](std::span<Element> into) {
          for (std::size_t i = 0; i < channels; ++i) lay_out(&images[i * image_size], fill, &into[i * channel_size_]);
        });
    data_ = elements<Element>(storage_);
  }

  /// Where each tap of `channels` neighbouring channels starts.
  std::vector<std::size_t> offsets(std::size_t channels) const {
    std::vector<std::size_t> found;
    for (std::size_t channel = 0; channel < channels; ++channel) {
      for (const auto& [row_phase, row] : rows_.taps) {
        for (const auto& [column_phase, column] : columns_.taps) {
          const auto plane = (row_phase * columns_.phases.size()) + column_phase;
          found.push_back((channel * channel_size_) + (((plane * rows_.size) + row) * columns_.size) + column);
        }
      }
    }
    return found;
  }

  Patches<Element> patches(std::size_t first_channel, std::span<const std::size_t> offsets, Element zero) const {
    const bool is_one_run = columns_.size == columns_.axis.output;
    return {.data = data_.subspan(first_channel * channel_size_),
            .offsets = offsets,
            .rows = is_one_run ? 1 : rows_.axis.output,
            .width = columns_.axis.output * (is_one_run ? rows_.axis.output : 1),
            .pitch = columns_.size,
            .zero = zero};
  }

 private:
  struct Axis {
    explicit Axis(const WindowAxis& given) : axis(given) {
      for (std::size_t tap = 0; tap < axis.kernel; ++tap) {
        const auto phase = tap * axis.dilation % axis.stride;
        if (!std::ranges::contains(phases, phase)) phases.push_back(phase);
        taps.emplace_back(std::ranges::find(phases, phase) - phases.begin(), tap * axis.dilation / axis.stride);
      }
      size = axis.output + taps.back().second;
    }
    bool is_as_given() const { return axis.stride == 1 && axis.pad_begin == 0 && size == axis.input; }
    /// The first position of a phase's plane that is not before padded position `padded`.
    std::size_t first_from(std::size_t padded, std::size_t phase) const {
      return std::min(size, (std::max(padded, phase) - phase + axis.stride - 1) / axis.stride);
    }

    WindowAxis axis;
    std::vector<std::size_t> phases;
    std::vector<std::pair<std::size_t, std::size_t>> taps;  // a plane, and a position in it
    std::size_t size = 0;
  };

  void lay_out(const Element* image, Element fill, Element* out) const {
    const auto across = columns_.axis;
    for (const auto row_phase : rows_.phases) {
      for (const auto phase : columns_.phases) {
        const auto first = columns_.first_from(across.pad_begin, phase);
        const auto last = columns_.first_from(across.pad_begin + across.input, phase);
        std::fill_n(out, rows_.size * columns_.size, fill);
        for (std::size_t row = 0; row < rows_.size; ++row, out += columns_.size) {
          // A row in the padding above wraps around, and so is too large as well.
          const auto source_row = (row * rows_.axis.stride) + row_phase - rows_.axis.pad_begin;
          if (source_row >= rows_.axis.input || first == last) continue;
          const auto* from = image + (source_row * across.input) + (first * across.stride) + phase - across.pad_begin;
          if (across.stride == 1) {
            std::copy_n(from, last - first, out + first);
            continue;
          }
          for (auto i = first; i < last; ++i, from += across.stride) out[i] = *from;
        }
      }
    }
  }

  Axis rows_;
  Axis columns_;
  std::span<const Element> data_;
  std::size_t channel_size_ = 0;
  Tensor storage_;
};

/// Threads cost more than they save on a small layer.
inline std::size_t threads_for(std::size_t operations, std::size_t threads) {
  return std::clamp<std::size_t>(operations >> 21, 1, threads);
}

/// The input of a transposed convolution, with zeros between its elements.
template <typename Element>
Tensor spread_out(const Window& window, const Tensor& input, Element zero) {
  const auto& [down, across] = window;
  if (down.spread * across.spread == 1) return input;
  const auto images = count_of(input.type.shape, 0, 2);
  return make_tensor<Element>({static_cast<std::int64_t>(images * down.input * across.input)}, [&](auto out) {
    std::ranges::fill(out, zero);
    auto next = elements<Element>(input).begin();
    for (std::size_t image = 0; image < images; ++image) {
      for (std::size_t row = 0; row < down.input; row += down.spread) {
        for (std::size_t column = 0; column < across.input; column += across.spread)
          out[(((image * down.input) + row) * across.input) + column] = *next++;
      }
    }
  });
}

/// The sums of a convolution, without its bias.
template <typename Left, typename Right, typename Sum>
void convolve(const Layer& layer, const Tensor& input, Right zero, const Left* weights, std::span<Sum> out,
              std::size_t threads) {
  const auto channels = size_at(layer.weights.type.shape, 1);
  const auto height = layer.bias.size() / layer.groups;
  const auto group_size = height * layer.window[0].output * layer.window[1].output;
  const auto images = spread_out(layer.window, input, zero);
  const TapPlanes<Right> planes{layer.window, elements<Right>(images), zero};
  const auto offsets = planes.offsets(channels);
  const auto groups = out.size() / group_size;  // of all images
  threads = threads_for(out.size() * offsets.size(), threads);
  const bool splits_groups = groups >= threads;
  parallel_for(splits_groups ? threads : 1, groups, [&](std::size_t, std::size_t i) {
    multiply(weights + (i % layer.groups * height * row_length<Left>(offsets.size())), height,
             planes.patches(i * channels, offsets, zero), &out[i * group_size], splits_groups ? 1 : threads);
  });
}

/// For each element of a tensor of shape `to`, the element of one of shape `from` that is broadcast to it.
std::vector<std::size_t> broadcast_places(const Shape& from, const Shape& to);

/// MatMul, with NumPy's rules for vectors and batches.
template <typename Left, typename Right, typename Sum>
void multiply_matrices(Shape left_shape, const Left* left, const Tensor& right, Right zero, std::span<Sum> out,
                       std::size_t threads) {
  auto right_shape = right.type.shape;
  if (right_shape.size() == 1) right_shape.push_back(1);
  const auto width = size_at(right_shape, right_shape.size() - 1);
  const auto depth = size_at(right_shape, right_shape.size() - 2);
  right_shape.resize(right_shape.size() - 2);
  // Against one matrix, all of the left's batches are just more rows.
  const auto batch_axes = right_shape.empty() ? 0 : std::max<std::size_t>(left_shape.size(), 2) - 2;
  const auto height = count_of(left_shape, batch_axes) / depth;
  left_shape.resize(batch_axes);
  Shape batches(std::max(left_shape.size(), right_shape.size()), 1);
  for (const auto* shape : {&left_shape, &right_shape}) {
    std::ranges::transform(shape->rbegin(), shape->rend(), batches.rbegin(), batches.rend(), batches.rbegin(),
                           [](auto a, auto b) { return std::max(a, b); });
  }
  const auto lefts = broadcast_places(left_shape, batches);
  const auto rights = broadcast_places(right_shape, batches);
  std::vector<std::size_t> offsets(depth);
  for (std::size_t k = 0; k < depth; ++k) offsets[k] = k * width;
  for (std::size_t i = 0; i < lefts.size(); ++i) {
    const Patches<Right> patches{.data = elements<Right>(right).subspan(rights[i] * depth * width),
                                 .offsets = offsets,
                                 .width = width,
                                 .zero = zero};
    multiply(left + (lefts[i] * height * row_length<Left>(depth)), height, patches, &out[i * height * width],
             threads_for(height * depth * width, threads));
  }
}

template <typename Element>
Tensor max_pool(const Layer& layer, const Tensor& input, const Shape& shape) {
  constexpr auto lowest = std::numeric_limits<Element>::lowest();
  const auto image_size = layer.window[0].input * layer.window[1].input;
  const auto pooled_size = layer.window[0].output * layer.window[1].output;
  const TapPlanes<Element> planes{layer.window, elements<Element>(input), lowest};
  const auto offsets = planes.offsets(1);
  return make_tensor<Element>(shape, [&](std::span<Element> out) {
    std::vector<Element> best;
    for (std::size_t channel = 0; channel < input.type.count() / image_size; ++channel) {
      const auto patches = planes.patches(channel, offsets, 0);
      // One long run for each tap, of which the gaps between rows are then left out.
      best.assign(((patches.rows - 1) * patches.pitch) + patches.width, lowest);
      for (const auto offset : offsets) keep_larger(best, &patches.data[offset]);
      for (std::size_t row = 0; row < patches.rows; ++row)
        std::copy_n(&best[row * patches.pitch], patches.width, &out[(channel * pooled_size) + (row * patches.width)]);
    }
  });
}

/// Calls `finish(sum, count)` for each window of an average pooling, in the output's order.
template <typename Sum, typename Element, typename Finish>
void sum_windows(const Layer& layer, std::span<const Element> input, Element zero, const Finish& finish) {
  struct Taps {
    std::vector<std::size_t> places;
    std::size_t count = 0;
  };
  const auto taps_along = [&](const WindowAxis& axis) {
    std::vector<Taps> all(axis.output);
    for (std::size_t i = 0; i < axis.output * axis.kernel; ++i) {
      auto& taps = all[i / axis.kernel];
      const auto padded = (i / axis.kernel * axis.stride) + (i % axis.kernel * axis.dilation);
      const bool is_inside = padded - axis.pad_begin < axis.input;
      if (is_inside) taps.places.push_back(padded - axis.pad_begin);
      if (is_inside || (layer.counts_padding && padded < axis.pad_begin + axis.input + axis.pad_end)) ++taps.count;
    }
    return all;
  };
  const auto down = taps_along(layer.window[0]);
  const auto across = taps_along(layer.window[1]);
  const auto width = layer.window[1].input;
  for (std::size_t image = 0; image < input.size(); image += layer.window[0].input * width) {
    for (const auto& rows : down) {
      for (const auto& columns : across) {
        Sum sum = 0;
        for (const auto row : rows.places) {
          for (const auto column : columns.places) sum += input[image + (row * width) + column] - zero;
        }
        finish(sum, std::max<std::size_t>(rows.count * columns.count, 1));
      }
    }
  }
}

/// Calls `blend(rows, columns, at)` for each output element of a resize, in order; `at(row, column)` reads its image.
template <typename Element, typename Visit>
void for_each_blend(const Layer& layer, const Tensor& input, const Visit& blend) {
  const auto values = elements<Element>(input);
  const auto width = size_at(input.type.shape, 3);
  for (std::size_t image = 0; image < values.size(); image += count_of(input.type.shape, 2)) {
    const auto at = [&](std::size_t row, std::size_t column) { return values[image + (row * width) + column]; };
    for (const auto& rows : layer.blends[0]) {
      for (const auto& columns : layer.blends[1]) blend(rows, columns, at);
    }
  }
}

}  // namespace opsieve::quant
