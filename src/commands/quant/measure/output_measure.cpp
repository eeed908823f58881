#include "commands/quant/measure/output_measure.h"

#include <fmt/format.h>

#include "base/text.h"

namespace opsieve::quant {
namespace {

/// Below this, the errors are over half as large as the values.
constexpr double destroyed_db = 6;
/// With less noise than this, a changed top-1 class was a near tie.
constexpr double tie_db = 20;
constexpr std::uint64_t least_values = 8;  // for a channel to have an SNR
constexpr std::uint64_t least_rows = 4;
/// So few channels are fields, such as a box and a score, and each of them matters.
constexpr std::size_t most_fields = 16;
/// A probability that stays this far below the largest says "no" at any precision.
constexpr float negligible_share = 0.05F;
/// Detectors commonly keep what scores above this.
constexpr float telling_score = 0.25F;
/// Beside values this large, a step of 8 bits is about as large as such a score.
constexpr float dwarfing_peak = 32;

Share top1_agreement(const Tensor& exact, const Tensor& other) {
  const auto& shape = exact.type.shape;
  if (exact.type.dtype != DType::f32 || shape.size() < 2 || shape[1] < 2 || count_of(shape, 2) != 1) return {};
  const auto classes = size_at(shape, 1);
  Share agreement{.whole = size_at(shape, 0)};
  for (std::size_t row = 0; row < agreement.whole; ++row) {
    const auto best = [&](const Tensor& scores) {
      const auto own = elements<float>(scores).subspan(row * classes, classes);
      return std::ranges::max_element(own) - own.begin();
    };
    agreement.part += best(exact) == best(other) ? 1U : 0U;
  }
  return agreement;
}

/// The axis of the classes, if these could be logits. An image's few channels are colours.
std::optional<std::size_t> class_axis(const Shape& shape) {
  if (shape.size() >= 2 && count_of(shape, 2) == 1) return 1;
  if (shape.size() == 1 || shape.size() == 3) return shape.size() - 1;
  return shape.size() == 4 && shape[1] > 4 ? std::optional<std::size_t>(1) : std::nullopt;
}

Noise centred_noise(const Tensor& exact, const Tensor& other, std::size_t axis) {
  const auto classes = size_at(exact.type.shape, axis);
  const auto run = count_of(exact.type.shape, axis + 1);
  Noise sums;
  for (std::size_t row = 0; row < exact.type.count() / classes; ++row) {
    Noise squares;
    double signal = 0;
    double error = 0;
    double count = 0;
    for (std::size_t c = 0, i = (row / run * classes * run) + (row % run); c < classes; ++c, i += run) {
      const double value = elements<float>(exact)[i];
      const auto difference = elements<float>(other)[i] - value;
      if (!std::isfinite(difference)) continue;
      squares += {.signal = value * value, .noise = difference * difference};
      signal += value;
      error += difference;
      ++count;
    }
    if (count > 1)
      sums += {.signal = squares.signal - (signal * signal / count), .noise = squares.noise - (error * error / count)};
  }
  return sums;
}

std::vector<ChannelMeasure> channels_along(const Tensor& exact, const Tensor& other, std::size_t axis) {
  std::vector<ChannelMeasure> channels(size_at(exact.type.shape, axis));
  const auto run = count_of(exact.type.shape, axis + 1);
  for (std::size_t i = 0, size = exact.type.count(); i < size;) {
    for (auto& channel : channels) {
      for (const auto end = i + run; i < end; ++i) {
        const auto value = elements<float>(exact)[i];
        const auto got = elements<float>(other)[i];
        const double error = got - value;
        if (std::isfinite(error))
          channel += {{static_cast<double>(value) * value, error * error}, 1, {value, value}, {got, got}, value};
      }
    }
  }
  return channels;
}

float peak_of(const ChannelMeasure& channel) { return std::max(-channel.exact[0], channel.exact[1]); }

ChannelMeasure total_of(std::span<const ChannelMeasure> channels) {
  ChannelMeasure all;
  for (const auto& channel : channels) all += channel;
  return all;
}

std::vector<ChannelMeasure> those_that_count(std::vector<ChannelMeasure> channels) {
  const auto all = total_of(channels);
  const bool are_probabilities = all.exact[0] >= -negligible_share && all.exact[1] <= 1 + negligible_share;
  std::erase_if(channels, [&](const ChannelMeasure& channel) {
    return channel.count < least_values ||
           peak_of(channel) <= (are_probabilities ? negligible_share * peak_of(all) : 0);
  });
  return channels;
}

/// Channels that are now constant, and vary or lie elsewhere in float. A few of those are of no account if they hardly
/// varied and are near their place.
std::string dead_channels(const std::vector<ChannelMeasure>& all) {
  const auto telling_spread = std::min(peak_of(total_of(all)), 1.0F) / 2;
  const auto channels = those_that_count(all);
  std::size_t dead = 0;
  bool is_telling = false;
  for (const auto& channel : channels) {
    const auto spread = channel.exact[1] - channel.exact[0];
    const bool has_varied = spread > negligible_share * peak_of(channel);
    const bool is_elsewhere = peak_of(channel) >= telling_spread / 2 && channel.noise.decibels() < destroyed_db;
    if (channel.other[0] != channel.other[1] || (!has_varied && !is_elsewhere)) continue;
    ++dead;
    is_telling = is_telling || is_elsewhere || spread >= telling_spread;
  }
  if (dead == 0 || (!is_telling && 10 * dead < channels.size())) return {};
  if (all.size() == 1) return "it is stuck at one value";
  return fmt::format("{} of its {} {} stuck at one value", with_commas(dead), counted(all.size(), "channel"),
                     dead == 1 ? "is" : "are");
}

/// A field that is mostly noise, or of values far from zero, one whose variation is. A score beside large values, such
/// as boxes, is a field among any number of channels. What a ReLU leaves has zeros, and is no score.
std::string lost_field(const std::vector<ChannelMeasure>& fields, bool are_offset) {
  const auto peak = peak_of(total_of(fields));
  const auto telling_spread = std::min(peak, 1.0F) / 2;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    const auto& field = fields[i];
    const auto [least, most] = field.exact;
    auto noise = field.noise;
    if (are_offset) noise.signal -= field.sum * field.sum / static_cast<double>(field.count);
    const bool varies = field.count >= least_values * (are_offset ? 1 : least_values) &&
                        most - least >= (are_offset ? 1e-5F * peak_of(field) : telling_spread);
    const bool is_score = field.count >= least_values && least > 0 && most >= telling_score && most <= 1;
    const bool tells = (varies && fields.size() <= most_fields) || (is_score && peak >= dwarfing_peak);
    if (tells && noise.decibels() < destroyed_db) {
      return fmt::format("channel {} of {} has {:.1f} dB{}", i, fields.size(), noise.decibels(),
                         are_offset ? " about its mean" : "");
    }
  }
  return {};
}

}  // namespace

Noise noise_by_element(const Tensor& exact, const Tensor& other, double& max_abs_error) {
  Noise sums;
  for (std::size_t i = 0; i < exact.type.part_count(); ++i) {
    const auto value = exact.number(i);
    if (!std::isfinite(value)) continue;
    const auto error = std::isnan(other.number(i)) ? HUGE_VAL : std::abs(value - other.number(i));
    sums += {.signal = value * value, .noise = error * error};
    max_abs_error = std::max(max_abs_error, error);
  }
  return sums;
}

void ChannelMeasure::operator+=(const ChannelMeasure& more) {
  noise += more.noise;
  count += more.count;
  sum += more.sum;
  exact = {std::min(exact[0], more.exact[0]), std::max(exact[1], more.exact[1])};
  other = {std::min(other[0], more.other[0]), std::max(other[1], more.other[1])};
}

OutputMeasure OutputMeasure::of(const Value& exact, const Value& other) {
  if (exact.type() != other.type()) return {.reshaped = 1};
  OutputMeasure measure;
  for (std::size_t i = 0; i < exact.tensors.size(); ++i) {
    const auto& wanted = exact.tensors[i];
    const auto& got = other.tensors[i];
    if (is_float(wanted.type.dtype)) {
      measure.noise += noise_by_element(wanted, got, measure.max_abs_error);
      measure.top1 += top1_agreement(wanted, got);
    } else if (wanted.type.dtype != DType::string) {
      for (std::size_t n = 0; n < wanted.type.count(); ++n) {
        measure.equal += {wanted.number(n) == got.number(n) ? 1U : 0U, 1};
        const auto value = static_cast<float>(wanted.number(n));
        const auto theirs = static_cast<float>(got.number(n));
        measure.integers += {.exact = {value, value}, .other = {theirs, theirs}};
      }
    }
  }
  const auto* wanted = exact.tensor();
  if (wanted == nullptr || wanted->type.dtype != DType::f32 || wanted->type.count() == 0) return measure;
  const auto& got = other.tensors[0];
  const auto& shape = wanted->type.shape;
  if (const auto axis = class_axis(shape)) measure.centred = centred_noise(*wanted, got, *axis);
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    measure.channels.push_back(channels_along(*wanted, got, axis));
  return measure;
}

void OutputMeasure::operator+=(const OutputMeasure& more) {
  noise += more.noise;
  centred += more.centred;
  max_abs_error = std::max(max_abs_error, more.max_abs_error);
  top1 += more.top1;
  equal += more.equal;
  reshaped += more.reshaped;
  integers += more.integers;
  channels.resize(std::max(channels.size(), more.channels.size()));
  for (std::size_t axis = 0; axis < more.channels.size(); ++axis) {
    auto& own = channels.at(axis);
    own.resize(std::max(own.size(), more.channels.at(axis).size()));
    for (std::size_t i = 0; const auto& channel : more.channels.at(axis)) own[i++] += channel;
  }
}

std::optional<double> OutputMeasure::centred_db() const {
  // What float32 leaves of equal scores is no signal.
  if (centred.signal <= 1e-12 * noise.signal) return std::nullopt;
  return Noise{.signal = centred.signal, .noise = std::max(centred.noise, 0.0)}.decibels();
}

std::optional<double> OutputMeasure::channel_db() const {
  std::optional<double> lowest;
  for (const auto& along : channels) {
    auto counting = those_that_count(along);
    if (counting.size() < 2) continue;
    const auto middle = counting.begin() + ((std::ssize(counting) - 1) / 2);
    std::ranges::nth_element(counting, middle, {}, [](const auto& channel) { return channel.noise.decibels(); });
    lowest = std::min(lowest.value_or(HUGE_VAL), middle->noise.decibels());
  }
  return lowest;
}

Quality OutputMeasure::quality() const {
  if (noise.signal == 0) return {};
  return std::ranges::min(
      {Quality{noise.decibels(), ""}, Quality{centred_db().value_or(HUGE_VAL), " without its common offset"},
       Quality{channel_db().value_or(HUGE_VAL), " in its median channel"}},
      {}, &Quality::decibels);
}

std::string OutputMeasure::destruction() const {
  for (const auto& along : channels) {
    if (auto dead = dead_channels(along); !dead.empty()) return dead;
  }
  const auto [decibels, aspect] = quality();
  if (decibels < destroyed_db) return fmt::format("its SNR is {:.1f} dB{}", decibels, aspect);
  if (decibels < tie_db && top1.whole >= least_rows && 2 * top1.part < top1.whole)
    return fmt::format("its top-1 class is the float model's in only {} of {}", top1.part, counted(top1.whole, "row"));
  for (std::size_t axis = 0; axis < channels.size(); ++axis) {
    const auto all = total_of(channels[axis]);
    const bool is_offset =
        (all.exact[0] > 1 || all.exact[1] < -1) && axis == std::min<std::size_t>(1, channels.size() - 1);
    if (auto lost = lost_field(channels[axis], is_offset); !lost.empty()) return lost;
  }
  const bool is_stuck = integers.other[0] == integers.other[1] && integers.exact[0] != integers.exact[1];
  if (is_stuck && equal.whole >= least_values && equal.value() < 0.8)
    return fmt::format("it is always {}", integers.other[0]);
  return {};
}

}  // namespace opsieve::quant
