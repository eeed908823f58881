// One data set passes a back end that baked in its inputs, or that repeats its first result. This catches both.
#pragma once

#include "commands/models/samples.h"

namespace opsieve {

/// Runs the worker's kept `program` on `other_values`, after it has given `first` for the only data set. Returns them
/// as a data set if an output has kept its bits although the right one has moved. Only a repeat costs a run of the
/// reference, and a failure here counts for nothing, since generated values may not suit the model.
std::optional<DataSet> find_stale_outputs(Lane& lane, Worker& worker, const PreparedModel& prepared,
                                          std::span<const Value> first, const std::string& program);

}  // namespace opsieve
