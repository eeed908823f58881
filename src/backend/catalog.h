// The built-in back ends: their keys, and how to start each one's worker.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "config/backend_spec.h"
#include "support/child_process.h"

namespace opsieve {

inline constexpr std::string_view default_backend = "onnxruntime";
inline constexpr std::string_view default_reference = "onnxruntime:optimize=none";

struct BackendKey {
  std::string name;  // "session.*" stands for every key with that prefix
  std::string fallback;
  std::vector<std::string> choices;  // empty: any value
  std::string help;
};

struct BackendKind {
  std::string name;
  std::string summary;
  std::string first_stage;  // charged with a failure that comes before any stage is announced
  std::vector<BackendKey> keys;
};

std::span<const BackendKind> backend_kinds();

/// A spec that has been checked against its kind.
struct Backend {
  BackendSpec spec;
  const BackendKind* kind = nullptr;
  /// With the defaults filled in, and without the paths of files whose bytes the fingerprint holds.
  std::map<std::string, std::string> settings;
  Command command;
};

/// Starts nothing. Throws UserError for an unknown name, key or value.
Backend resolve_backend(std::string_view text);

}  // namespace opsieve
