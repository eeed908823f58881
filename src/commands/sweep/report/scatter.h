// Measured against estimated, as a picture.
#pragma once

#include <string>

#include "commands/sweep/analysis/analysis.h"

namespace opsieve::sweep {

/// An SVG document on logarithmic axes, coloured by the axes that are blamed, with outlines around the worst miss and
/// the wrong picks. A value of 0 or less lies on the frame. Of very many points it draws those with an outline, the
/// worst misses and an even sample of the others.
std::string scatter_plot(const Analysis& analysis);

}  // namespace opsieve::sweep
