// What applies to one model alone: from its row of a model list, then from the config's `models`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/expect/expectations.h"
#include "onnx/plan/dims.h"
#include "results/descriptions.h"
#include "workers/catalog.h"
#include "zoo/zoo.h"

namespace opsieve {

struct ModelSettings {
  std::optional<double> rtol;
  std::optional<double> atol;
  Json outputs = "all";  // or "first", "first_without_leading_axis", or a list of names and positions
  std::vector<std::string> flags;
  std::string dialect;
  Json options = Json::object();  // keys of back ends, by label or kind
  Sizes dims;
  std::vector<std::string> fails_on;  // device classes, labels or kinds
  std::string status;                 // of that failure; empty for any
  std::string reason;
  std::string link;
  std::string skip;  // why none of its tests runs

  /// `config` is the `models` object. Later patterns override earlier ones.
  static ModelSettings of(const ZooEntry& entry, const Json& config);

  /// The back end with this model's flags and options, or nothing if they leave it as it is. Throws UserError.
  std::optional<Backend> adapted(const Backend& backend, const Json& definitions) const;

  std::optional<Expectation> expectation(const std::string& model, const BackendInfo& backend) const;
};

}  // namespace opsieve
