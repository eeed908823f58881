// The built-in back ends and their keys, and what it takes to start any back end.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "backend/stage_turns.h"
#include "config/backend_spec.h"
#include "support/spawn.h"

namespace opsieve {

inline constexpr std::string_view default_backend = "onnxruntime";
inline constexpr std::string_view default_reference = "onnxruntime:optimize=none";
/// Gives the second opinion on a mismatch.
inline constexpr std::string_view arbiter_backend = "onnx-reference";

struct BackendKey {
  std::string name;  // "session.*" stands for every key with that prefix
  std::string fallback;
  std::vector<std::string> choices;  // empty: any value
  std::string help;
};

struct BackendKind {
  std::string name;
  std::string summary;
  std::vector<std::string> stages;
  std::vector<BackendKey> keys;
};

std::span<const BackendKind> backend_kinds();

/// A spec that has been checked and resolved.
struct Backend {
  BackendSpec spec;
  std::string kind;  // a built-in one's name, or "command"
  /// The first is charged with a failure that comes before any is announced.
  std::vector<std::string> stages;
  /// With the defaults filled in, and without the paths of files whose bytes the fingerprint holds.
  std::map<std::string, std::string> settings;
  Command command;
  StageTurns turns;
  bool needs_scratch = false;  // a TMPDIR of its own, removed with the worker
  bool can_reset = false;      // by running the worker with `reset=1`
};

}  // namespace opsieve
