// What a `quant` result says beside its verdict. A number that is infinite or undefined is null in JSON, and NaN again.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "results/status.h"

namespace opsieve::quant {

struct OutputRow {
  std::string name;
  double snr_db = NAN;
  double max_abs_error = NAN;
  double top1_agreement = NAN;
  double equal_share = NAN;
  std::optional<double> centred_snr_db;
  std::optional<double> channel_snr_db;

  void fields(this auto& self, auto& field) {
    field("name", self.name);
    field("snr_db", self.snr_db);
    field("max_abs_error", self.max_abs_error);
    field("top1_agreement", self.top1_agreement);
    field("equal_share", self.equal_share);
    field.if_set("centred_snr_db", self.centred_snr_db);
    field.if_set("channel_snr_db", self.channel_snr_db);
  }
};

/// A layer, or an input of the model.
struct LayerRow {
  std::string name;
  std::string op;
  std::string output;
  std::string runs_on;
  int bits = 0;  // these two are 0 where nothing is quantized
  int weight_bits = 0;
  double accumulated_snr_db = NAN;
  double alone_snr_db = NAN;
  double weight_snr_db = NAN;
  double activation_snr_db = NAN;
  double clipping_rate = NAN;
  std::uint64_t overflows = 0;
  std::size_t position = 0;

  void fields(this auto& self, auto& field) {
    field("name", self.name);
    field("op", self.op);
    field("output", self.output);
    field("runs_on", self.runs_on);
    field.or_null("bits", self.bits);
    field.or_null("weight_bits", self.weight_bits);
    field("accumulated_snr_db", self.accumulated_snr_db);
    field("alone_snr_db", self.alone_snr_db);
    field("weight_snr_db", self.weight_snr_db);
    field("activation_snr_db", self.activation_snr_db);
    field("clipping_rate", self.clipping_rate);
    field("overflows", self.overflows);
    field("position", self.position);
  }
};

struct CpuNode {
  std::string name;
  std::string op;
  std::string reason;

  void fields(this auto& self, auto& field) {
    field("name", self.name);
    field("op", self.op);
    field("reason", self.reason);
  }
};

struct SampleCounts {
  struct Set {
    std::string source;
    std::size_t count = 0;

    void fields(this auto& self, auto& field) {
      field("source", self.source);
      field("count", self.count);
    }
  };
  Set calibration;
  Set evaluation;

  void fields(this auto& self, auto& field) {
    field("calibration", self.calibration);
    field("evaluation", self.evaluation);
  }
};

struct MixRow {
  std::string name;            // of a layer for its weights, and otherwise of an edge
  std::string kind;            // "weights" or "activations"
  double output_snr_db = NAN;  // with this tensor alone at 8 bits
  int bits = 0;

  void fields(this auto& self, auto& field) {
    field("name", self.name);
    field("kind", self.kind);
    field("output_snr_db", self.output_snr_db);
    field("bits", self.bits);
  }
};

struct MixSummary {
  double wide_share = NAN;                   // of the operations, in layers that read anything of 16 bits
  std::optional<double> calibration_snr_db;  // where one was wanted
  std::vector<MixRow> sensitivity;           // worst first

  void fields(this auto& self, auto& field) {
    field("wide_share", self.wide_share);
    field("calibration_snr_db", self.calibration_snr_db);
    field("sensitivity", self.sensitivity);
  }
};

struct NodeEstimate {
  std::string name;
  std::string op;
  std::string bound;
  std::uint64_t macs = 0;
  std::uint64_t mac_cycles = 0;
  double mac_ms = 0;
  std::uint64_t weight_bytes = 0;
  double weight_ms = 0;
  std::uint64_t read_bytes = 0;
  double read_ms = 0;
  std::uint64_t write_bytes = 0;
  double write_ms = 0;
  double overlapped_ms = 0;
  double serial_ms = 0;
  std::string kind;

  void fields(this auto& self, auto& field) {
    field("name", self.name);
    field("op", self.op);
    field("bound", self.bound);
    field("macs", self.macs);
    field("mac_cycles", self.mac_cycles);
    field("mac_ms", self.mac_ms);
    field("weight_bytes", self.weight_bytes);
    field("weight_ms", self.weight_ms);
    field("read_bytes", self.read_bytes);
    field("read_ms", self.read_ms);
    field("write_bytes", self.write_bytes);
    field("write_ms", self.write_ms);
    field("overlapped_ms", self.overlapped_ms);
    field("serial_ms", self.serial_ms);
    field.if_set("kind", self.kind);
  }
};

struct Estimate {
  std::uint64_t macs = 0;
  double overlapped_ms = 0;
  double serial_ms = 0;
  double fps = NAN;
  double serial_fps = NAN;
  std::string bound;
  std::vector<NodeEstimate> nodes;

  void fields(this auto& self, auto& field) {
    field("macs", self.macs);
    field("overlapped_ms", self.overlapped_ms);
    field("serial_ms", self.serial_ms);
    field("fps", self.fps);
    field("serial_fps", self.serial_fps);
    field("bound", self.bound);
    field("nodes", self.nodes);
  }
};

struct BrokenRule {
  std::string tensor;
  std::string rule;

  void fields(this auto& self, auto& field) {
    field("tensor", self.tensor);
    field("rule", self.rule);
  }
};

/// Other options, tried on a model that fails its gates.
struct Remedy {
  std::string options;
  double snr_db = NAN;  // as the gates judge it
  double gain_db = NAN;
  std::optional<double> top1_agreement;
  bool works = false;
  bool needs_other_target = false;

  void fields(this auto& self, auto& field) {
    field("options", self.options);
    field("snr_db", self.snr_db);
    field("gain_db", self.gain_db);
    field.if_set("top1_agreement", self.top1_agreement);
    field("works", self.works);
    field.if_set("needs_other_target", self.needs_other_target);
  }
};

/// A layer, a block that a compiler may fuse, or the quantization of an input, on the simulator's own inputs.
struct LayerMatch {
  std::string name;
  std::string op;
  std::string tensor;
  std::string verdict;  // "exact", "ties" or "wrong"
  std::string cause;
  std::uint64_t differing = 0;
  std::uint64_t values = 0;
  std::int64_t largest_steps = 0;

  void fields(this auto& self, auto& field) {
    field("name", self.name);
    field("op", self.op);
    field("tensor", self.tensor);
    field("verdict", self.verdict);
    field.if_set("cause", self.cause);
    field("differing", self.differing);
    field("values", self.values);
    field("largest_steps", self.largest_steps);
  }
};

/// The match of a back end against the simulator.
struct BitTrue {
  static constexpr std::string_view compiled = "compiled";  // the status where nothing was compared
  std::string status;
  std::size_t samples = 0;  // that were compared
  std::optional<bool> matches;
  std::optional<std::uint64_t> compared_values;
  std::vector<LayerMatch> layers;
  std::optional<double> simulator_snr_db;  // where the back end's differs

  // These describe the first wrong layer, or else the first with ties, and are set with `cause`.
  std::string cause;
  std::string layer;
  std::string op;
  std::string tensor;
  std::size_t sample = 0;
  std::uint64_t differing = 0;
  std::uint64_t values = 0;
  std::int64_t largest_steps = 0;

  void fields(this auto& self, auto& field) {
    field("status", self.status);
    field.if_set("samples", self.samples);
    field.if_set("matches", self.matches);
    field.if_set("compared_values", self.compared_values);
    field.if_set("layers", self.layers);
    field.if_set("simulator_snr_db", self.simulator_snr_db);
    field.if_set("cause", self.cause);
    if (self.cause.empty()) return;
    field("layer", self.layer);
    field("op", self.op);
    field("tensor", self.tensor);
    field("sample", self.sample);
    field("differing", self.differing);
    field("values", self.values);
    field("largest_steps", self.largest_steps);
  }
};

/// A verdict's `details`.
struct ModeDetails {
  std::vector<std::string> stages;  // that were entered, in order
  std::optional<SampleCounts> samples;
  std::optional<double> decomposition_snr_db;
  std::optional<MixSummary> mixed;
  std::optional<std::vector<CpuNode>> cpu_nodes;
  std::optional<Estimate> estimate;
  std::vector<OutputRow> outputs;
  std::vector<LayerRow> layers;                         // worst first, by the SNR of each layer alone
  std::optional<std::vector<BrokenRule>> broken_rules;  // of a model that is quantized already
  std::vector<Remedy> remedies;                         // in the order in which they were tried
  std::optional<Status> snr_status;                     // the status before the match
  std::optional<BitTrue> bit_true;

  void fields(this auto& self, auto& field) {
    field("stages", self.stages);
    field.if_set("samples", self.samples);
    field.if_set("decomposition_snr_db", self.decomposition_snr_db);
    field.if_set("mixed", self.mixed);
    field.if_set("cpu_nodes", self.cpu_nodes);
    field.if_set("estimate", self.estimate);
    field.if_set("outputs", self.outputs);
    field.if_set("layers", self.layers);
    field.if_set("broken_rules", self.broken_rules);
    field.if_set("remedies", self.remedies);
    field.if_set("snr_status", self.snr_status);
    field.if_set("bit_true", self.bit_true);
  }
};

/// A verdict's `metrics.more`.
struct ModeMetrics {
  std::optional<std::size_t> cpu_nodes;
  std::optional<double> estimated_ms;
  std::optional<double> estimated_fps;
  std::optional<double> top1_agreement;
  std::optional<double> simulator_seconds;
  std::optional<std::uint64_t> accumulator_overflows;
  std::optional<double> baseline_snr_db;

  void fields(this auto& self, auto& field) {
    field.if_set("cpu_nodes", self.cpu_nodes);
    field.if_set("estimated_ms", self.estimated_ms);
    field.if_set("estimated_fps", self.estimated_fps);
    field.if_set("top1_agreement", self.top1_agreement);
    field.if_set("simulator_seconds", self.simulator_seconds);
    field.if_set("accumulator_overflows", self.accumulator_overflows);
    field.if_set("baseline_snr_db", self.baseline_snr_db);
  }
};

}  // namespace opsieve::quant
