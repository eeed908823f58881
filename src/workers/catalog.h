// What the manifests in backends/ say of the built-in back ends, and what it takes to start any back end.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/graph_format.h"
#include "config/backend_spec.h"
#include "config/secrets.h"
#include "os/spawn.h"
#include "tensor/precision.h"
#include "workers/stage_turns.h"

namespace opsieve {

inline constexpr std::string_view default_backend = "onnxruntime";
inline constexpr std::string_view oracle_backend = "oracle";
/// Gives the exact answers of ATen graphs, and lowers them for a back end that takes files.
inline constexpr std::string_view eager_backend = "eager";
/// Stands for the dialect that a model list gives each model.
inline constexpr std::string_view listed_dialect = "list";
/// Runs the toolchains that a config defines.
inline constexpr std::string_view toolchain_backend = "command";

using Aliases = std::map<std::string, std::string>;

/// docs/workers.md gives the meaning of each field here and in BackendKind. An empty text stands for an absent one.
struct BackendKey {
  enum class Type : std::uint8_t { text, words, threads, path, module };

  std::string name;  // "session.*" stands for every key with that prefix
  std::string fallback;
  std::vector<std::string> choices;  // empty: any value
  std::string help;
  Type type = Type::text;
  std::string required;
  std::string installed;
  Aliases aliases;
};

struct BackendKind {
  struct Launch {
    std::string program;
    std::string python_class;
    std::string key;
    bool needs_torch = false;
  };
  struct Install {
    std::string extra;
    std::string packages;
    std::string library;
  };
  struct ModelFlags {
    std::string key;
    std::string separator;
    Aliases aliases;
  };

  /// Defaults that depend on other keys.
  struct Implication {
    std::map<std::string, std::vector<std::string>> when;  // the key's value holds one of these, in lower case
    Aliases unless;
    Aliases defaults;
  };

  std::string name;
  std::string short_name;
  std::string summary;
  std::vector<std::string> stages;
  std::vector<BackendKey> keys;
  Launch launch;
  std::vector<std::string> environment;
  bool needs_scratch = false;
  bool shares_scratch = false;
  bool keeps_state = true;
  bool compiles_quickly = false;
  std::string accepts;
  std::string accepts_key;
  std::string compute_key;
  Install install;
  ModelFlags model_flags;
  std::string probe;
  std::string script;
  std::string script_start;
  std::vector<Implication> implies;
  std::vector<std::string> refusals;
  std::string missing_op;

  const BackendKey* find_key(std::string_view key) const;
  /// Whether the key names a file of code. Its bytes go into the fingerprint, and so its path need not.
  bool is_path(std::string_view key) const;
};

/// Those that a spec may name, in the order of their names.
std::span<const BackendKind> backend_kinds();
/// One of those, or null.
const BackendKind* find_backend_kind(std::string_view name);
const BackendKind& toolchain_kind();

/// A spec that has been checked and resolved.
struct Backend {
  BackendSpec spec;
  std::string kind;  // the name of its folder in backends/
  /// The first is charged with a failure that comes before any is announced.
  std::vector<std::string> stages;
  /// With the defaults filled in, and without secrets or the paths of files whose bytes the fingerprint holds.
  std::map<std::string, std::string> settings;
  Command command;
  StageTurns turns;
  bool needs_scratch = false;   // a TMPDIR of its own, removed with the worker
  bool shares_scratch = false;  // one TMPDIR with all such workers of the run
  /// "onnx" or "aten"; or what an ATen graph is lowered to for it: "pt2", or one of MLIR's dialects.
  std::string accepts = "onnx";
  bool runs_mlir = false;
  bool keeps_state = true;  // so a failure may be due to an earlier case
  BackendKind::Install install;
  bool can_reset = false;     // by running the worker with `reset=1`
  bool is_own_build = false;  // a key names a library or an interpreter in place of the installed one
  Secrets secrets;
  Precision precision;
  bool compiles_quickly = false;  // so a case may be compiled again, with other weights
  std::string adapter;            // the user's own Python file that plugs the compiler in
  bool outranks_oracle = false;   // as a reference that the user has chosen
  /// Of all that `settings` hide, for the fingerprint. Empty if they hide nothing.
  std::string secret_digest;

  /// The one in which it gets a PyTorch model.
  GraphFormat format() const { return accepts == "onnx" ? GraphFormat::onnx : GraphFormat::aten; }
  bool takes(GraphFormat given) const { return given == GraphFormat::mlir ? runs_mlir : given == format(); }
  /// Throws UserError, which says what would work, unless it takes this model.
  void require_taking(GraphFormat given, const std::string& model) const;

  /// For whatever its worker says, before that is shown or kept.
  std::string masked(std::string text) const { return secrets.masked(std::move(text)); }
};

}  // namespace opsieve
