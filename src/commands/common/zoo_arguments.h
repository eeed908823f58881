// The models that a command is given, and how those from PyTorch are exported.
#pragma once

#include <set>

#include "commands/common/command.h"
#include "config/settings.h"
#include "workers/catalog.h"
#include "zoo/zoo.h"

namespace opsieve::cli {

/// Tells a model's ATen graph from its ONNX export, where both may be in one zoo.
inline constexpr const char* aten_suffix = "_aten";

struct ZooArguments {
  std::vector<std::string> sources;

  /// ZOO, and the options of exports.
  void declare(Grammar& grammar);
  /// Only the options, for a command that words `sources` itself.
  void declare_options(Grammar& grammar);
  /// For a command that runs no back end.
  void declare_format(Grammar& grammar);

  /// PyTorch models are then exported as these take them, and a graph that one cannot take is refused.
  void aim_at(std::span<const Backend> backends);
  std::set<GraphFormat> formats() const;
  /// Exports are then training steps.
  void train(Json training) { exports_.options.training = std::move(training); }

  /// Each entry has a file or an error: sources are exported with static shapes, and the rows that a list skips are
  /// named on stderr and left out. Throws UserError.
  std::vector<ZooEntry> find(const Settings& config) const;
  /// The same for a command that cuts models into ops. A decoder gives its steps too, but not every layer.
  std::vector<ZooEntry> find_for_ops(const Settings& config) const;

  /// For a command that exports by itself: `Frontend frontend{zoo.frontend_settings(config), listener}`, then `list`.
  /// Both throw UserError.
  FrontendSettings frontend_settings(const Settings& config) const;
  std::vector<ZooEntry> list(Frontend& frontend) const;

 private:
  void check_formats(const ZooEntry& entry) const;
  std::vector<ZooEntry> exported(const FrontendSettings& settings) const;

  FrontendSettings exports_;
  bool fp16_ = false;
  std::optional<std::string> decompose_;
  std::optional<std::string> graphs_;
  std::vector<Backend> backends_;
};

}  // namespace opsieve::cli
