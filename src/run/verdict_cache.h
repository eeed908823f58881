// Decides when a stored verdict still holds.
#pragma once

#include <map>
#include <string>

#include "run/trial.h"
#include "store/store.h"

namespace opsieve {

class VerdictCache {
 public:
  /// All must outlive the cache.
  VerdictCache(Store& store, const Plan& plan, const Limits& limits, const Tolerance& tolerance,
               const Identity& reference);

  /// `data` says which data the case gets: a seed, or a model's digest and a node.
  std::string key(const Case& tested, const std::string& data, const Identity& backend) const;

  /// Call it from one thread.
  std::optional<Verdict> find(const std::string& key, const Case& tested);

  /// A finding that the limits or the machine decided is not kept, and removes an older one that it contradicts.
  void save(const std::string& key, const Finding& finding);

 private:
  bool has_same_donors(const CachedVerdict& cached, const Case& tested) const;
  bool has_same_late_files(const std::string& name);

  Store& store_;
  const Plan& plan_;
  const Limits& limits_;
  std::string shared_key_;
  std::map<std::string, bool> late_files_unchanged_;
};

}  // namespace opsieve
