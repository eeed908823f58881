#include "cli/settings.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "support/error.h"
#include "support/host.h"
#include "support/text.h"

namespace opsieve::cli {
namespace {

[[noreturn]] void reject(std::string_view option, std::string_view text, std::string_view wanted,
                         std::string_view example) {
  throw UserError(fmt::format("{} takes {}, not '{}'", option, wanted, text),
                  fmt::format("for example, {} {}", option, example));
}

template <typename Number>
Number number_in(std::string_view option, std::string_view text, Number low, Number high, std::string_view wanted,
                 std::string_view example) {
  const auto number = parse_number<Number>(trim(text));
  if (!number || !(*number >= low && *number <= high)) reject(option, text, wanted, example);
  return *number;
}

Tolerance tolerance_from(const OpsArguments& arguments) {
  constexpr double most = std::numeric_limits<double>::max();
  Tolerance tolerance;
  if (arguments.rtol) tolerance.rtol = number_in("--rtol", *arguments.rtol, 0.0, most, "a number of 0 or more", "1e-3");
  if (arguments.atol) tolerance.atol = number_in("--atol", *arguments.atol, 0.0, most, "a number of 0 or more", "1e-5");
  if (arguments.min_pcc)
    tolerance.min_pcc = number_in("--min-pcc", *arguments.min_pcc, -1.0, 1.0, "a number up to 1", "0.9999");
  if (arguments.min_snr)
    tolerance.min_snr_db = number_in("--min-snr", *arguments.min_snr, -most, most, "decibels", "60");
  return tolerance;
}

Limits limits_from(const OpsArguments& arguments) {
  Limits limits{.seconds = number_in("--timeout", arguments.timeout, 1e-6, 1e9, "a number of seconds above 0", "120"),
                .memory = usable_memory() / 2};
  if (arguments.memory) {
    limits.memory = parse_size(trim(*arguments.memory)).value_or(0);
    if (limits.memory < (1U << 20)) reject("--memory", *arguments.memory, "a size of 1M or more", "4G");
  }
  return limits;
}

Sizes dims_from(const std::vector<std::string>& texts) {
  Sizes dims;
  for (const std::string_view text : texts) {
    const auto equals = text.rfind('=');
    const auto size = parse_number<std::int32_t>(trim(text.substr(equals + 1)));
    if (equals == std::string_view::npos || equals == 0 || !size || *size < 0) {
      reject("--dim", text, "NAME=SIZE with a whole number", "batch=4");
    }
    dims[std::string(trim(text.substr(0, equals)))] = *size;
  }
  return dims;
}

std::vector<Backend> backends_from(const std::vector<std::string>& specs) {
  if (specs.empty()) return {resolve_backend(default_backend)};
  std::vector<Backend> backends;
  for (const auto& spec : specs) {
    auto backend = resolve_backend(spec);
    if (std::ranges::contains(backends, backend.spec.label, [](const Backend& other) { return other.spec.label; })) {
      throw UserError(fmt::format("two back ends are called '{}'", backend.spec.label),
                      "drop one, or tell them apart with as=LABEL");
    }
    backends.push_back(std::move(backend));
  }
  return backends;
}

}  // namespace

OpsSettings settings_from(const OpsArguments& arguments) {
  if (arguments.data != "random" && arguments.data != "real")
    reject("--data", arguments.data, "random or real", "real");
  if (arguments.out && arguments.out->empty()) reject("-o", "", "a folder", "report");
  if (arguments.store.empty()) reject("--store", "", "a folder", default_store);
  OpsSettings settings{
      .backends = backends_from(arguments.backends),
      .reference = resolve_backend(arguments.reference.value_or(std::string(default_reference))),
      .selection = Selection(arguments.selection),
      .dims = dims_from(arguments.dims),
      .tolerance = tolerance_from(arguments),
      .limits = limits_from(arguments),
      .jobs = arguments.jobs ? number_in("-j", *arguments.jobs, 1U, 1024U, "a whole number from 1 to 1024", "4")
                             : usable_cores(),
      .seed = number_in<std::uint64_t>("--seed", arguments.seed, 0, UINT64_MAX, "a whole number of 0 or more", "7"),
      .real_data = arguments.data == "real",
      .reuse_results = !arguments.no_cache};
  if (arguments.zoos.empty()) throw UserError("no zoo given", "opsieve ops FOLDER, or one or more .onnx files");
  settings.zoo = find_models(arguments.zoos);
  return settings;
}

}  // namespace opsieve::cli
