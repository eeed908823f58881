#include "commands/quant/target/target.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/text.h"
#include "commands/quant/net/ops.h"

namespace opsieve::quant {
namespace {

const Json& built_in() {
  static const auto targets = Json::parse(R"({
    "int8": {
      "description": "ONNX Runtime's arithmetic: u8 activations with zero points, s8 weights per channel",
      "activations": {"bits": [8], "symmetric": false, "signed": false},
      "weights": {"bits": [8], "symmetric": true, "signed": false, "per_channel": true, "packed": true},
      "scale": "float", "scale_bits": 8, "multiplier_bits": 31, "rounding": "half_even", "double_rounding": false,
      "arithmetic": {}, "accumulator_bits": 32, "overflow": "saturate", "cpu_ops": [], "speed": {},
      "extra_ops": [], "tied_scales": [], "fixed_ranges": {}, "fuse_tables": true, "float_outputs": false,
      "tflite": false
    },
    "hybrid": {
      "extends": "int8",
      "description": "As int8, but only convolutions and matrix products read integers, and all else is float",
      "activations": {"per_channel": true},
      "ops": ["Conv", "Gemm", "MatMul"], "float_outputs": true
    },
    "tflite": {
      "extends": "int8",
      "description": "LiteRT's reference kernels",
      "activations": {"signed": true},
      "scale": "multiplier_shift", "rounding": "half_away", "double_rounding": true,
      "arithmetic": {
        "Add": {"headroom_bits": 20}, "Sub": {"headroom_bits": 20},
        "LeakyRelu": {"by_table": false}, "HardSwish": {"by_table": false}, "Softmax": {"by_table": false},
        "AveragePool": {"divides": true}, "GlobalAveragePool": {"divides": true},
        "Resize": {"divides": true, "by_table": false}, "Gemm": {"double_rounding": false}
      },
      "tied_scales": ["AveragePool", "Concat", "GlobalAveragePool", "Resize", "Upsample"],
      "fixed_ranges": {"Sigmoid": [0, 1], "Softmax": [0, 1], "Tanh": [-1, 1]},
      "fuse_tables": false, "tflite": true,
      "ops": ["Add", "AveragePool", "BatchNormalization", "Clip", "Concat", "Conv", "ConvTranspose", "Dropout", "Flatten",
              "Gemm", "GlobalAveragePool", "HardSwish", "Identity", "LeakyRelu", "MatMul", "MaxPool", "Mul", "PRelu", "Pad",
              "Relu", "Reshape", "Resize", "Sigmoid", "Slice", "Softmax", "Split", "Squeeze", "Sub", "Tanh", "Transpose",
              "Unsqueeze"]
    },
    "tosa": {
      "extends": "int8",
      "description": "TOSA's RESCALE with single rounding",
      "activations": {"signed": true},
      "scale": "multiplier_shift", "rounding": "half_up"
    },
    "tosa-double": {
      "extends": "int8",
      "description": "TOSA's RESCALE with double rounding",
      "activations": {"signed": true}, "scale": "multiplier_shift",
      "rounding": "half_away", "double_rounding": true
    },
    "int16": {
      "extends": "int8",
      "description": "As int8, with 16 bits by default and a 64-bit accumulator",
      "activations": {"bits": [16, 8]},
      "weights": {"bits": [16, 8]},
      "accumulator_bits": 64
    },
    "w4a8": {
      "extends": "int8",
      "description": "As int8, with 4-bit weights by default",
      "weights": {"bits": [4, 8]}
    },
    "example-npu": {
      "extends": "int8",
      "description": "A made-up NPU: symmetric numbers with a scale and a radix, and integer multipliers",
      "activations": {"bits": [8, 16], "symmetric": true},
      "weights": {"bits": [8, 16, 4]},
      "scale": "scale_radix", "multiplier_bits": 15, "rounding": "half_up", "accumulator_bits": 48,
      "speed": {"clock_mhz": 600, "macs": 1024, "efficiency": 0.5, "weight_gbps": 4, "read_gbps": 4, "write_gbps": 4}
    }
  })");
  return targets;
}

const std::multimap<std::string, std::string> bandwidth_aliases{
    {"GETW_bandwidth_GB/s", "weight_gbps"}, {"RDMA_bandwidth_GB/s", "read_gbps"},
    {"WDMA_bandwidth_GB/s", "write_gbps"},  {"weight_bandwidth_GBps", "weight_gbps"},
    {"DMA_Bandwith_GBps", "read_gbps"},     {"DMA_Bandwith_GBps", "write_gbps"},
};

void lay_over(Json& base, Json layer) {
  if (layer.contains("speed")) {
    for (const auto& [theirs, ours] : bandwidth_aliases) {
      if (layer["speed"].contains(theirs)) layer["speed"][ours] = layer["speed"][theirs].get<double>();
    }
    for (const auto& [theirs, ours] : bandwidth_aliases) layer["speed"].erase(theirs);
  }
  base.erase("description");
  layer.erase("extends");
  base.update(layer, true);
}

Coding coding_from(const Json& json) {
  const bool symmetric = json["symmetric"];
  return {.bits = json["bits"],
          .symmetric = symmetric,
          .is_signed = symmetric || json["signed"].get<bool>(),
          .per_channel = json.value("per_channel", false),
          .packed = json.value("packed", false)};
}

Rounding rounding_named(const std::string& name) {
  constexpr std::array names{"half_even", "half_away", "half_up", "floor", "toward_zero"};
  return static_cast<Rounding>(std::ranges::find(names, name) - names.begin());
}

void check_op(const std::string& target, const char* key, const std::string& op, std::vector<std::string>& mistakes) {
  auto known = integer_ops();
  known.emplace_back("QuantizeLinear");
  if (std::ranges::contains(known, op)) return;
  const auto close = nearest(op, known);
  mistakes.push_back(fmt::format("target '{}': '{}' names '{}', which the simulator has no integer form of; {}", target,
                                 key, op, close ? "did you mean '" + *close + "'?" : "leave it out"));
}

/// Keys that the op would ignore.
void check_keys_of(const std::string& target, const std::string& op, const Json& keys,
                   std::vector<std::string>& mistakes) {
  const std::map<std::string, std::vector<std::string>> takers{
      {"headroom_bits", {"Add", "Sub"}},
      {"divides", {"AveragePool", "GlobalAveragePool", "Resize", "Upsample"}},
      {"by_table", {"LeakyRelu", "HardSwish", "Softmax", "Resize", "Upsample"}}};
  for (const auto& [key, ops] : takers) {
    if (keys.contains(key) && !std::ranges::contains(ops, op))
      mistakes.push_back(
          fmt::format("target '{}': '{}' means nothing for {}; it is for {}", target, key, op, fmt::join(ops, ", ")));
  }
}

bool has_own_scale(const std::string& op) {
  return op != "Relu" && op != "Clip" && !op.ends_with("MaxPool") && !std::ranges::contains(reshaping_ops, op) &&
         !std::ranges::contains(picking_ops, op);
}

}  // namespace

std::vector<std::string> Speed::missing() const {
  std::vector<std::string> keys;
  for (const auto& [key, figure] :
       {std::pair("clock_mhz", clock_mhz), std::pair("macs", macs), std::pair("weight_gbps", weight_gbps),
        std::pair("read_gbps", read_gbps), std::pair("write_gbps", write_gbps)}) {
    if (figure <= 0) keys.emplace_back(key);
  }
  return keys;
}

Arithmetic Target::arithmetic_of(const std::string& op) const {
  const auto& exceptions = definition["arithmetic"];
  const auto own = exceptions.value(op, Json::object());
  const auto setting = [&](const char* key) -> const Json& { return own.contains(key) ? own[key] : definition[key]; };
  return {.in_float = setting("scale") == "float",
          .rounding = rounding_named(setting("rounding")),
          .multiplier_bits = setting("multiplier_bits"),
          .double_rounding = setting("double_rounding"),
          .headroom_bits = own.value("headroom_bits", 0),
          .divides = own.value("divides", false),
          .by_table = own.value("by_table", true)};
}

bool Target::ties_scales(const std::string& op) const {
  return std::ranges::contains(definition["tied_scales"], Json(op));
}

std::optional<std::array<double, 2>> Target::fixed_range(const std::string& op) const {
  const auto& ranges = definition["fixed_ranges"];
  return ranges.contains(op) ? std::optional(ranges[op].get<std::array<double, 2>>()) : std::nullopt;
}

bool Target::runs(const std::string& op) const {
  const auto lists = [&](const char* key) { return std::ranges::contains(definition[key], Json(op)); };
  const bool is_listed = definition.contains("ops") ? lists("ops") : !std::ranges::contains(rare_ops, op);
  return (is_listed || lists("extra_ops")) && !lists("cpu_ops");
}

Targets::Targets(Json defined) : defined_(defined.is_object() ? std::move(defined) : Json::object()) {}

std::vector<std::string> Targets::names() const {
  std::vector<std::string> names;
  for (const auto* list : {&built_in(), &defined_}) {
    for (const auto& [name, definition] : list->items()) {
      if (!std::ranges::contains(names, name)) names.push_back(name);
    }
  }
  return names;
}

bool Targets::has(const std::string& name) const { return defined_.contains(name) || built_in().contains(name); }

bool Targets::is_usable(const std::string& name) const {
  try {
    return merged(name).is_object();
  } catch (const UserError&) {
    return false;
  }
}

std::string Targets::undefined(const std::string& name) const {
  const auto known = names();
  const auto close = nearest(name, known);
  return fmt::format("no target named '{}' (there are {}); {}", name, fmt::join(known, ", "),
                     close && !parse_number<int>(name) ? "did you mean '" + *close + "'?"
                                                       : "define it under \"targets\" in the file given with --config");
}

Json Targets::merged(const std::string& name) const {
  std::vector<std::string> chain{name};
  const auto definition_of = [&](const std::string& link) -> const Json& {
    return defined_.contains(link) && link != "int8" ? defined_[link] : built_in()[link];
  };
  while (chain.back() != "int8") {
    if (!has(chain.back())) throw UserError(fmt::format("target '{}': {}", name, undefined(chain.back())));
    const auto base = definition_of(chain.back()).value("extends", "int8");
    if (std::ranges::contains(chain, base)) {
      throw UserError(
          fmt::format("target '{}': 'extends' makes a cycle: {} -> {}", name, fmt::join(chain, " -> "), base));
    }
    chain.push_back(base);
  }
  auto definition = Json::object();
  for (const auto& link : chain | std::views::reverse) lay_over(definition, definition_of(link));
  return definition;
}

std::vector<std::string> Targets::mistakes() const {
  std::vector<std::string> found;
  for (const auto& [name, own] : defined_.items()) {
    if (name.empty() || name == "int8") {
      found.push_back(fmt::format("target '{}': give it a name of its own; \"extends\" can name a built-in one", name));
    }
    for (const char* key : {"ops", "extra_ops", "cpu_ops", "tied_scales"}) {
      for (const std::string op : own.value(key, Json::array())) check_op(name, key, op, found);
    }
    const auto exceptions = own.value("arithmetic", Json::object());
    for (const auto& [op, keys] : exceptions.items()) {
      check_op(name, "arithmetic", op, found);
      check_keys_of(name, op, keys, found);
    }
    const auto ranges = own.value("fixed_ranges", Json::object());
    for (const auto& [op, range] : ranges.items()) {
      check_op(name, "fixed_ranges", op, found);
      if (!has_own_scale(op))
        found.push_back(
            fmt::format("target '{}': {} shares the scale of the layer before it, so fix that one's range", name, op));
      if (range.size() != 2 || range[0] > 0 || range[1] < 0 || range[0] == range[1])
        found.push_back(
            fmt::format("target '{}': the fixed range of {} must reach from 0 or less to 0 or more", name, op));
    }
    try {
      merged(name);
    } catch (const UserError& error) {
      found.push_back(error.full_text());
    }
  }
  return found;
}

Target Targets::find(const std::string& name, const Json& changes) const {
  auto definition = merged(name);
  if (!changes.empty()) lay_over(definition, changes);
  const auto& speed = definition["speed"];
  return {.name = name,
          .definition = definition,
          .activations = coding_from(definition["activations"]),
          .weights = coding_from(definition["weights"]),
          .has_radix = definition["scale"] == "scale_radix",
          .scale_bits = definition["scale_bits"],
          .accumulator_bits = definition["accumulator_bits"],
          .wraps = definition["overflow"] == "wrap",
          .fuses_tables = definition["fuse_tables"],
          .float_outputs = definition["float_outputs"],
          .writes_tflite = definition["tflite"],
          .speed = {.clock_mhz = speed.value("clock_mhz", 0.0),
                    .macs = speed.value("macs", 0.0),
                    .efficiency = speed.value("efficiency", 1.0),
                    .channel_block = speed.value("channel_block", std::size_t{1}),
                    .weight_gbps = speed.value("weight_gbps", 0.0),
                    .read_gbps = speed.value("read_gbps", 0.0),
                    .write_gbps = speed.value("write_gbps", 0.0),
                    .costs = speed.value("costs", Json::object())}};
}

bool is_bandwidth_alias(const std::string& key) { return bandwidth_aliases.contains(key); }

}  // namespace opsieve::quant
