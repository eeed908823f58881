// Layers the defaults, the config file and the options into a run's settings.
#pragma once

#include <map>

#include "commands/common/command.h"
#include "config/settings.h"
#include "engine/settings.h"

namespace opsieve::cli {

/// In seconds. A whole model can take a compiler minutes.
inline constexpr double whole_model_timeout = 900;

/// The options that the config file can set too. Each is named by its config key, such as "jobs" for -j.
class SettingArguments {
 public:
  /// The key "config" stands for --config. An option that is declared already keeps its place.
  void declare(Grammar& grammar, std::initializer_list<std::string_view> keys);
  /// Those of a command that runs graphs on back ends, but for the ones that RunArguments declares.
  void declare_all(Grammar& grammar);

  /// Whether the command has the option at all.
  bool heeds(const std::string& key) const { return typed_.contains(key); }
  bool is_typed(const std::string& key) const { return heeds(key) && !typed_.at(key).is_null(); }
  /// As if the value had been typed.
  void set(const std::string& key, Json value) { typed_[key] = std::move(value); }
  /// In place of the table's default.
  void set_default(const std::string& key, Json value) { defaults_[key] = std::move(value); }

  const std::optional<std::string>& config_file() const { return config_file_; }
  /// The specs typed after -b.
  std::vector<std::string> backends() const;
  /// The names typed after --dim.
  std::vector<std::string> dimensions() const;

  /// Throws UserError.
  Settings resolve() const;

 private:
  std::optional<std::string> config_file_;
  std::map<std::string, Json> typed_;  // null for one that is declared but not typed
  Json defaults_ = Json::object();
};

/// It starts a worker only to learn what `device=all` stands for.
RunSettings settings_from(const Settings& config);

/// Without touching any back end.
Limits limits_from(const Settings& config);
/// From the `rules` of a valid config.
Rules rules_from(const Json& config);

}  // namespace opsieve::cli
