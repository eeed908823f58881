// Holds a back end to the simulator's bits: as a whole, and layer by layer on the simulator's own inputs.
#pragma once

#include "commands/quant/export/qdq.h"
#include "commands/quant/measure/pattern.h"
#include "commands/quant/measure/snr.h"
#include "commands/quant/report/record.h"
#include "engine/test_case.h"
#include "judge/onnx_test.h"

namespace opsieve::quant {

enum class MatchDepth : std::uint8_t { none, compile, compare };

/// The back end gets the exported model without its CPU nodes, whose results the simulator supplies.
class Matcher {
 public:
  /// All must outlive it.
  Matcher(const QuantizedNet& quantized, const SampleSet& samples, Lane& lane, Worker& backend,
          const SimContext& context);

  Finding run(MatchDepth depth, bool accepts_ties);

  // These are of the latest run.

  const BitTrue& details() const { return details_; }
  /// The back end's own outputs against the float model's. Nothing if they are the simulator's.
  const std::optional<Measures>& measures() const { return measures_; }
  /// The layer that is blamed, or else the model, on one sample, with the simulator's outputs.
  OnnxTest test_of(std::size_t sample);

 private:
  using Block = std::vector<std::size_t>;  // layers
  struct Program {
    Part part;
    Cutout cutout;
  };
  /// What is known of one output of a program.
  struct Probe {
    EdgeId edge = no_value;
    Block block;  // empty for the quantization of an input
    Pattern pattern;
    std::size_t sample = 0;        // the first to earn its grade
    std::optional<Part> shown_by;  // where the block alone does not show it
  };
  using Judge = std::function<void(std::size_t sample, std::span<const Value> outputs)>;

  Program program_of(Part part) const;
  void simulate(std::size_t sample);
  std::vector<Value> inputs_of(const Part& part);
  Tensor expected(EdgeId id, const Part& part);
  Finding run_program(const Program& program, const Judge& judge);
  std::size_t first_wrong(const Part& part, std::span<const Value> outputs);
  void measure_outputs(std::size_t sample, std::span<const Value> outputs);
  void observe(Probe& probe, const Part& part, std::size_t sample, const Tensor& got);
  void probe_blocks(const std::vector<Block>& blocks, std::vector<EdgeId> inputs, Finding& finding);
  void bisect(std::size_t sample);
  LayerMatch describe(const Probe& probe) const;
  void conclude(bool accepts_ties, Finding& finding);

  const QuantizedNet& quantized_;
  const Net& net_;
  const SampleSet& samples_;
  Lane& lane_;
  Worker& backend_;
  const SimContext& context_;
  Program whole_;
  std::unique_ptr<Simulation> simulation_;  // of the latest sample, with every edge kept
  std::size_t simulated_ = SIZE_MAX;
  std::optional<std::size_t> first_differing_;  // sample of the whole
  std::optional<Measures> measures_;
  std::optional<Probe> off_grid_;  // an output of the whole that is no whole step, which no tie explains
  std::vector<Probe> probes_;
  const Probe* blamed_ = nullptr;
  BitTrue details_;
};

}  // namespace opsieve::quant
