// Exports PyTorch models through a cache, and times them in eager PyTorch.
#pragma once

#include <expected>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "results/benchmark.h"
#include "results/events.h"
#include "results/verdict.h"
#include "zoo/frontend/source.h"

namespace opsieve {

class PythonProcess;

struct FrontendSettings {
  /// Whether a Hugging Face decoder gives its two steps too. Finding that out takes its configuration.
  enum class Steps : std::uint8_t { none, if_known, all };

  Steps steps = Steps::none;
  ExportOptions options;
  std::filesystem::path store;  // the cache is its `exports/`, unless
  std::filesystem::path cache;  // this is set
  std::string python;           // empty for the one that `make setup` installs
  bool refresh = false;         // export again, once
  bool offline = false;
  double timeout = 1800;  // for one export, with its downloads
};

struct Exported {
  /// The folder in the cache, which has ONNX's test layout. Empty if nothing was written.
  std::filesystem::path folder;
  /// At the stage `export`: a `mismatch` against eager PyTorch, or an `error`, `crash`, `timeout` or `oom`.
  std::optional<Verdict> failure;
  /// With a failure: dynamic shapes were asked for, and the model runs at one size only. It has no dynamic variant.
  bool has_fixed_shapes = false;
  /// A repository's own ONNX file. It has no test data and no eager PyTorch, and is the same for both Shapes.
  bool is_as_published = false;
  bool cached = false;
  Json metadata;
  std::string content_digest;  // of all the files in the folder

  /// Exists only if there is no failure.
  std::filesystem::path model() const { return folder / "model.onnx"; }
};

struct EagerTiming {
  unsigned threads = 1;  // 0 for all cores
  std::size_t rounds = 5;
  double seconds = 1;                     // for all rounds together, after warm-up; each has at least one iteration
  std::optional<std::size_t> iterations;  // for all rounds together, in place of `seconds`
};

/// One Python process serves all calls, and starts with the first. Calls from several threads take turns.
class Frontend {
 public:
  Frontend(FrontendSettings settings, Listener listener);
  Frontend(const Frontend&) = delete;
  Frontend& operator=(const Frontend&) = delete;
  ~Frontend();

  const FrontendSettings& settings() const { return settings_; }

  /// Throws UserError, which says how to get PyTorch, if the interpreter lacks it.
  void require_pytorch(bool for_onnx);

  /// A static export has one `test_data_set_N/`. A dynamic one has three of different sizes, of which the first has the
  /// static export's. Throws UserError only for a cache that cannot be written, or an interpreter that cannot start.
  Exported export_model(const Source& source, Shapes shapes, GraphFormat format);

  /// Runs the model on the inputs of its export's `test_data_set_0/`.
  std::expected<Benchmark, std::string> time_eager(const Source& source, const Exported& exported,
                                                   const EagerTiming& timing);

  /// One source for each function of the file, or only the one named, and for each variant that it yields. Only a
  /// function that yields is run, and its names are cached.
  struct Found {
    Source source;
    std::optional<Verdict> failure;
  };
  std::vector<Found> find_functions(const std::filesystem::path& file, const std::string& function);

  /// The source itself, and then each of its steps.
  std::vector<Found> with_steps(const Source& source);

  /// Frees the process's memory. A later call starts another.
  void stop();

 private:
  struct Answer {
    Json reply;
    std::filesystem::path folder;
    bool cached = false;
  };

  /// The notice is shown if Python has to do the work.
  std::expected<Answer, Verdict> ask_through_cache(const Source& source, Json request, const Notice& notice);
  std::filesystem::path cache_folder() const;
  std::string key_of(const Json& request);
  std::vector<Found> find_variants(const Source& source);

  FrontendSettings settings_;
  Listener listener_;
  std::mutex mutex_;
  std::unique_ptr<PythonProcess> python_;
  std::vector<std::string> refreshed_;
  std::map<std::string, std::filesystem::path> homes_;  // for each key, the folder of the first source that had it
};

}  // namespace opsieve
