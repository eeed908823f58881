// A comparison's findings as sentences, which the terminal and the Markdown page share.
#pragma once

#include <string>
#include <vector>

#include "commands/sweep/analysis/summary.h"

namespace opsieve::sweep {

struct Remark {
  std::string label;  // empty if it goes on from the one before
  std::string text;
};

std::vector<Remark> remarks_of(const Summary& summary);

/// One value of an `f` in the formula that the remarks give.
struct FactorValue {
  std::string at;  // "phase=wu, tile=32"
  double factor = 1;
  double multiplier = 1;  // the factor without the scale: how far this value is from the others
};

/// If the formula has only one `f`, that includes the scale.
std::vector<FactorValue> factor_values(const ListedCorrection& correction);

/// Whole numbers in full, others to four digits, and anything else as it is.
std::string figure_text(const Json& value);
/// "2.02x", "infinite" or "undefined".
std::string factor_text(double number);

}  // namespace opsieve::sweep
