#include "tensor/hints_record.h"

namespace opsieve {

Json record_of(const Hints& hints) {
  auto record = Json::object();
  if (!hints.open_outputs.empty()) record["open_outputs"] = hints.open_outputs;
  if (hints.unit_scale) record["unit_scale"] = true;
  if (hints.means_infinity) record["means_infinity"] = true;
  if (const auto& ties = hints.ties) {
    record["ties"] = {{"indices", ties->index_output}, {"any_order", ties->any_order}};
    if (ties->value_output) record["ties"]["values"] = *ties->value_output;
    if (ties->axis) record["ties"]["axis"] = *ties->axis;
  }
  return record;
}

Hints hints_from(const Json& record) {
  Hints hints{.open_outputs = record.value("open_outputs", std::vector<std::size_t>{}),
              .unit_scale = record.value("unit_scale", false),
              .means_infinity = record.value("means_infinity", false)};
  if (!record.contains("ties")) return hints;
  const auto& ties = record["ties"];
  const auto place = [&](const char* key) {
    return ties.contains(key) ? std::optional(ties[key].get<std::size_t>()) : std::nullopt;
  };
  hints.ties = {.index_output = ties.at("indices"),
                .value_output = place("values"),
                .axis = place("axis"),
                .any_order = ties.at("any_order")};
  return hints;
}

}  // namespace opsieve
