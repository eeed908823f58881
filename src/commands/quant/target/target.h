// A chip's fixed-point arithmetic and speed, as data.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace opsieve::quant {

enum class Rounding : std::uint8_t { half_even, half_away, half_up, floor, toward_zero };

/// How one op brings its exact sums to the output's scale.
struct Arithmetic {
  bool in_float = true;  // or by an integer multiplier and a shift
  Rounding rounding = Rounding::half_even;
  int multiplier_bits = 31;
  bool double_rounding = false;
  int headroom_bits = 0;  // above 0, an Add or a Sub shifts its operands left and rounds each on its own
  bool divides = false;   // an average or a blend of tied tensors divides the sum of their codes
  bool by_table = true;
};

/// The integers that stand for activations, or for weights.
struct Coding {
  std::vector<int> bits;  // the first is the default
  bool symmetric = true;
  bool is_signed = true;
  bool per_channel = false;  // of activations: those that only depthwise convolutions read
  bool packed = false;
};

/// Zero where the target states no figure.
struct Speed {
  double clock_mhz = 0;
  double macs = 0;
  double efficiency = 1;
  std::size_t channel_block = 1;  // a layer with weights computes whole blocks of channels
  double weight_gbps = 0;
  double read_gbps = 0;
  double write_gbps = 0;
  std::map<std::string, double> costs;  // by kind of layer, a factor on its time

  /// The keys that an estimate still needs.
  std::vector<std::string> missing() const;
};

struct Target {
  std::string name;
  Json definition;  // with all that it extends merged in

  Coding activations;
  Coding weights;
  bool has_radix = false;  // it holds a step as a scale of `scale_bits` and a radix
  int scale_bits = 0;
  int accumulator_bits = 32;
  bool wraps = false;
  bool fuses_tables = true;
  bool float_outputs = false;  // a layer does not round what a CPU node or the user reads
  bool writes_tflite = false;
  Speed speed;

  /// Whether the op's inputs and output must share a scale.
  bool ties_scales(const std::string& op) const;
  /// The range that the op's output must have, if there is one.
  std::optional<std::array<double, 2>> fixed_range(const std::string& op) const;
  Arithmetic arithmetic_of(const std::string& op) const;
  bool runs(const std::string& op) const;
};

/// The built-in targets and the config's.
class Targets {
 public:
  /// `defined` is the config's `targets`, valid by the schema.
  explicit Targets(Json defined);

  std::vector<std::string> names() const;
  bool has(const std::string& name) const;
  /// Whether all that it extends is there too.
  bool is_usable(const std::string& name) const;
  /// What is wrong with the config's targets, beyond what their schema can tell.
  std::vector<std::string> mistakes() const;
  /// Why `name` cannot be used, with the next step.
  std::string undefined(const std::string& name) const;

  /// `changes` are more keys of a definition, which win. Throws UserError if what it extends is missing.
  Target find(const std::string& name, const Json& changes = Json::object()) const;

 private:
  Json merged(const std::string& name) const;

  Json defined_;
};

/// Whether a key of a target's `speed` is another name, which its schema allows, for a bandwidth.
bool is_bandwidth_alias(const std::string& key);

}  // namespace opsieve::quant
