// What a comparison found: an item of `sweep.compare` in results.json.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "commands/sweep/analysis/pairs.h"

namespace opsieve::sweep {

// A figure that is not finite is written as null, and is read back as its default here.

template <typename Value>
using InOrder = nlohmann::ordered_map<std::string, Value>;

struct RegretTotals {
  double worst = infinity;  // undefined without choices
  double geometric_mean = infinity;
  std::size_t choices = 0;
  std::size_t wrong_picks = 0;

  void fields(this auto& self, auto& field) {
    field("worst", self.worst);
    field("geometric_mean", self.geometric_mean);
    field("choices", self.choices);
    field("wrong_picks", self.wrong_picks);
  }
};

/// The figures of a Pair.
struct ListedPair {
  std::string id;
  std::string point;
  double estimate = 0;
  double measured = 0;
  double ratio = infinity;

  void fields(this auto& self, auto& field) {
    field("id", self.id);
    field("point", self.point);
    field("estimate", self.estimate);
    field("measured", self.measured);
    field("ratio", self.ratio);
  }
};

/// The figures of a Choice.
struct Problem {
  std::string name;
  double regret = infinity;
  std::size_t plans = 0;
  std::size_t ties = 0;
  double rank_correlation = NAN;
  ListedPair pick;
  ListedPair best;

  void fields(this auto& self, auto& field) {
    field("problem", self.name);
    field("regret", self.regret);
    field("plans", self.plans);
    field("ties", self.ties);
    field("rank_correlation", self.rank_correlation);
    field("pick", self.pick);
    field("best", self.best);
  }
};

struct Regret {
  RegretTotals totals;
  std::vector<Problem> problems;  // the worst first
  InOrder<RegretTotals> by_axis;  // if the planner chooses only that axis

  void fields(this auto& self, auto& field) {
    field.inlined(self.totals);
    field("problems", self.problems);
    field("by_axis", self.by_axis);
  }
};

/// The largest share is worth telling from here on, even if chance could give it.
inline constexpr double least_telling_share = 0.1;

struct Explanation {
  struct Value {
    std::string value;
    std::size_t points = 0;
    double ratio = infinity;  // the geometric mean of those points

    void fields(this auto& self, auto& field) {
      field("value", self.value);
      field("points", self.points);
      field("ratio", self.ratio);
    }
  };
  std::vector<std::string> axes;  // one, or two that explain far more together than apart
  /// Of the variance in log(measured / estimate), less what so many groups would explain by chance.
  double share = 0;
  std::vector<Value> values;  // the furthest from a ratio of 1 first

  void fields(this auto& self, auto& field) {
    field("axes", self.axes);
    field("share", self.share);
    field("values", self.values);
  }
};

/// A ScoredCorrection, by the names of axes and values.
struct ListedCorrection {
  struct Score {
    double mean_error = infinity;
    double rank_correlation = NAN;
    double worst_regret = NAN;

    void fields(this auto& self, auto& field) {
      field("mean_error", self.mean_error);
      field("rank_correlation", self.rank_correlation);
      field("worst_regret", self.worst_regret);
    }
  };
  struct Interaction {
    std::vector<std::string> axes;         // two
    InOrder<InOrder<double>> multipliers;  // by the first one's value, then by the second's

    void fields(this auto& self, auto& field) {
      field("axes", self.axes);
      field("multipliers", self.multipliers);
    }
  };
  double scale = 1;
  double offset = 0;
  double power = 1;
  InOrder<InOrder<double>> multipliers;  // by axis, then by value
  std::vector<Interaction> interactions;
  std::size_t points = 0;
  std::size_t folds = 0;
  Score before;
  Score held_out;

  void fields(this auto& self, auto& field) {
    field("scale", self.scale);
    field("offset", self.offset);
    field("power", self.power);
    field("multipliers", self.multipliers);
    field.if_set("interactions", self.interactions);
    field("points", self.points);
    field("folds", self.folds);
    field("before", self.before);
    field("held_out", self.held_out);
  }
};

struct Summary {
  struct Ratios {
    double median = infinity;
    double lowest = infinity;
    double highest = infinity;

    void fields(this auto& self, auto& field) {
      field("median", self.median);
      field("lowest", self.lowest);
      field("highest", self.highest);
    }
  };
  struct Errors {
    double median = infinity;
    double worst = infinity;

    void fields(this auto& self, auto& field) {
      field("median", self.median);
      field("worst", self.worst);
    }
  };
  std::string name;
  std::string estimate;
  std::string measured;
  std::string unit;
  std::string best;  // "highest" or "lowest"
  std::vector<std::string> per;
  std::size_t points = 0;
  std::size_t left_out = 0;  // points that failed or lack a value
  std::size_t infinite_errors = 0;
  Ratios ratio;
  Errors error;
  std::vector<ListedPair> misses;  // the worst first
  double rank_correlation = NAN;
  Regret regret;
  std::vector<Explanation> explained_by;
  std::vector<Explanation> blamed;  // each share is of the error that those before it leave
  std::optional<ListedCorrection> correction;
  std::string plot;
  std::vector<std::string> coloured_by;  // empty if nothing is blamed

  void fields(this auto& self, auto& field) {
    field("name", self.name);
    field("estimate", self.estimate);
    field("measured", self.measured);
    field.or_null("unit", self.unit);
    field("best", self.best);
    field("per", self.per);
    field("points", self.points);
    field("left_out", self.left_out);
    field("infinite_errors", self.infinite_errors);
    field("ratio", self.ratio);
    field("error", self.error);
    field("misses", self.misses);
    field("rank_correlation", self.rank_correlation);
    field("regret", self.regret);
    field("explained_by", self.explained_by);
    field.if_set("blamed", self.blamed);
    field("correction", self.correction);
    field("plot", self.plot);
    field.if_set("coloured_by", self.coloured_by);
  }
};

}  // namespace opsieve::sweep
