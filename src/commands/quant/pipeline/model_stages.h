// One model on its way through the stages. Each stage runs when a result first needs it, and only once.
#pragma once

#include <map>
#include <memory>

#include "commands/quant/calibrate/mixing.h"
#include "commands/quant/measure/snr.h"
#include "commands/quant/pipeline/settings.h"
#include "commands/quant/report/record.h"
#include "results/events.h"
#include "results/verdict.h"

namespace opsieve::quant {

/// One mode's verdict before any back end is asked.
struct ModeResult {
  Verdict verdict;  // `examine` ends by writing these two into it
  ModeDetails details;
  ModeMetrics metrics;
  struct File {
    std::string name;
    std::string content;
  };
  std::map<std::string, File> files;  // by the kind of artifact
  double judged_db = NAN;
  /// Null unless a back end can be held to it.
  std::shared_ptr<const QuantizedNet> quantized;
};

/// What only a model that is quantized already has.
struct Prequantized {
  Givens givens;
  ResolvedModel original;  // the float model, if the user gave it
};

void conclude(Verdict& verdict, Status status, std::string message, Difference difference = {});

/// The figures of the outputs, in the verdict's metrics and in the result's.
void add_metrics(const Net& net, const Measures& measures, ModeResult& finding);

class ModelStages {
 public:
  /// All must outlive it.
  ModelStages(const std::string& name, const ResolvedModel& resolved, const Prequantized* prequantized,
              const Samples& samples, const QuantSettings& settings, const SampleThreads& sample_threads,
              const Listener& listener)
      : name_(name),
        resolved_(resolved),
        prequantized_(prequantized),
        samples_(samples),
        settings_(settings),
        sample_threads_(sample_threads),
        listener_(listener) {}

  /// What the model or the reference refuses is a verdict too. Asking target by target is fastest.
  ModeResult examine(const Target& target, Mode mode);

 private:
  struct OnTarget {
    const Target* target = nullptr;
    std::unique_ptr<const Net> net;
    Widths widths;
    std::optional<MixSummary> mix;
    std::vector<std::string> notes;
    QuantizedNet quantized;
  };

  void enter(const char* stage, ModeResult& finding) const;
  void announce(const char* stage) const;
  void run_stages(const Target& target, Mode mode, ModeResult& finding);
  bool check_decomposition(Mode mode, ModeResult& finding);
  void load_nets();
  Net net_for(const Target& target) const;
  OnTarget quantize_for(const Target& target, const QuantizerOptions& options);
  void add_placement(const Net& net, const Target& target, const Placement& placement, const Widths& widths,
                     ModeResult& finding) const;
  void add_files(const QuantizedNet& quantized, Mode mode, ModeResult& finding) const;
  void simulate(const QuantizedNet& quantized, Mode mode, ModeResult& finding);
  std::string blame(const QuantizedNet& quantized, Mode mode, ModeResult& finding) const;
  std::string try_remedies(const Target& target, Mode mode, ModeResult& finding);
  void apply_gates(const QuantizedNet& quantized, Mode mode, const Measures& measures, ModeResult& finding);

  const std::string& name_;
  const ResolvedModel& resolved_;
  const Prequantized* prequantized_;
  const Samples& samples_;
  const QuantSettings& settings_;
  const SampleThreads& sample_threads_;
  const Listener& listener_;

  Net decomposed_;
  Net fused_;
  std::map<Mode, Measures> float_checks_;
  Calibration calibration_;  // of `fused_`
  OnTarget on_target_;
};

}  // namespace opsieve::quant
