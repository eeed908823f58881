#include "workers/job.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/host.h"
#include "base/text.h"
#include "workers/wire.h"

namespace opsieve {
namespace {

/// A larger constant stays out of the model's bytes, to save copies and to stay under protobuf's 2 GB.
constexpr std::size_t largest_inline_constant = 64 << 10;

void add_options(const JobOptions& options, Json& request) {
  if (!options.program.empty()) request[options.is_compiled ? "again" : "keep"] = options.program;
  if (options.repeat > 0) request["repeat"] = {{"runs", options.repeat}, {"seconds", options.repeat_seconds}};
  if (options.profile) request["profile"] = true;
  if (!options.intermediates.empty()) request["intermediates"] = options.intermediates;
  if (options.constants_stay) request["constants_stay"] = true;
  if (!options.terms.empty()) request["terms"] = options.terms;
  if (!options.file.empty()) request["file"] = options.file.string();
  if (!options.lower_to.empty()) request["lower_to"] = options.lower_to;
}

}  // namespace

Job Job::with(const JobOptions& other) const {
  auto own = Json::object();
  add_options(other, own);
  auto line = other.is_compiled ? layout->again : layout->whole;
  // The options' closing brace and the layout's opening one give way to a comma.
  if (const auto text = json_text(own); !own.empty()) line.replace(0, 1, text.substr(0, text.size() - 1) + ",");
  return {.request = std::move(line), .first_operand = first_operand, .options = other, .layout = layout};
}

void restage_inputs(const Job& job, const Cutout& cutout, std::span<const Feed> feeds, SharedMemory& memory) {
  const auto bytes = memory.write_view(job.layout->size);
  for (std::size_t i = 0, next = 0; i < feeds.size(); ++i) {
    if (!cutout.operands[i].constant && !cutout.operands[i].is_empty_sequence())
      wire::write_value(feeds[i], job.layout->inputs.at(next++), bytes);
  }
}

Job stage_job(const Cutout& cutout, std::span<const Feed> feeds, SharedMemory& memory, const JobOptions& options) {
  Job job;
  wire::Layout layout;
  std::vector<Constant> constants;
  std::vector<std::pair<std::size_t, Json>> shared;
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    const auto& operand = cutout.operands[i];
    const auto& name = cutout.operand_names[i];
    if (operand.is_empty_sequence() || (operand.constant && options.is_compiled)) continue;
    if (operand.constant && (operand.value || operand.type.byte_size() <= largest_inline_constant)) {
      constants.push_back({.name = name, .value = feeds[i].value().tensors.at(0)});
      if (i == 0) job.first_operand = constants.back().value;
      continue;
    }
    auto description = wire::place_value(feeds[i], layout);
    description["name"] = name;
    if (operand.constant) {
      constants.push_back(
          {.name = name, .type = operand.type.tensors.at(0), .offset = description["tensors"][0]["offset"]});
    }
    shared.emplace_back(i, std::move(description));
  }

  const auto model = options.is_compiled ? "" : cutout.skeleton + encode_constants(constants);
  const auto model_offset = layout.place(model.size());
  // Mapping it would succeed, and writing it would end in the kernel killing some process.
  if (static const auto installed = usable_memory(); layout.size() > installed) {
    throw UserError(fmt::format("its tensors take {}, and this machine has {} of memory", size_text(layout.size()),
                                size_text(installed)),
                    "use a larger machine");
  }
  const auto bytes = memory.write_view(layout.size());
  std::ranges::copy(std::as_bytes(std::span(model)), bytes.subspan(model_offset).begin());

  Json request{{"model", {{"offset", model_offset}, {"size", model.size()}}},
               {"inputs", Json::array()},
               {"constants", Json::array()}};
  for (auto& [i, description] : shared) {
    wire::write_value(feeds[i], description, bytes);
    if (i == 0 && feeds[i].type().tensor() != nullptr)
      job.first_operand = wire::read_value(description, bytes).tensors[0];
    request[cutout.operands[i].constant ? "constants" : "inputs"].push_back(std::move(description));
  }
  Job::Layout laid{.whole = json_text(request), .size = layout.size(), .format = cutout.format()};
  if (laid.format == GraphFormat::mlir) laid.module = feeds.back();
  request["model"]["size"] = 0;
  request["constants"].clear();
  laid.again = json_text(request);
  laid.inputs = std::move(request["inputs"]);
  job.layout = std::make_shared<const Job::Layout>(std::move(laid));
  return job.with(options);
}

}  // namespace opsieve
