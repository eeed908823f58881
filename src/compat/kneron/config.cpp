#include "compat/kneron/config.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "base/host.h"
#include "base/text.h"
#include "compat/kneron/keys.h"

namespace opsieve::quant {
namespace {

constexpr const char* closed = "needs Kneron's closed tools, which opsieve does not have";
constexpr const char* optimize_key = "compiler_piano.model_optimize";
constexpr const char* datapath_key = "knerex.datapath_bitwidth_mode";
constexpr const char* weight_key = "knerex.weight_bitwidth_mode";

auto platform_modes() {
  return std::views::iota(std::to_underlying(Mode::decomp), std::to_underlying(Mode::estimate)) |
         std::views::transform([](auto number) { return static_cast<Mode>(number); });
}

class ConfigReader {
 public:
  ConfigReader(const fs::path& path, const Targets& targets, bool has_backend, QuantSettings& settings)
      : keys_(path), targets_(targets), has_backend_(has_backend), settings_(settings), config_{.path = path} {}

  KneronConfig read() && {
    read_paths();
    read_regression();
    read_samples();
    read_quantizer();
    read_modes();
    read_modules();
    check_platform_widths();
    check_closed_and_removed();
    add_targets();
    config_.merged = keys_.merged();
    config_.mistakes = keys_.mistakes();
    config_.warnings = keys_.warnings();
    return std::move(config_);
  }

 private:
  std::string own_text(const char* key) {
    auto text = keys_.text(key);
    if (!text.contains("USE_YOUR_OWN")) return text;
    keys_.complain(key, "still holds the placeholder USE_YOUR_OWN; put your own there");
    return {};
  }

  /// Relative paths start from the file's folder, unless the cases are found only from the working one.
  void read_paths() {
    config_.tag = own_text("tag");
    const fs::path cases = own_text("path.cases");
    const fs::path report = own_text("path.report");
    auto base = config_.path.parent_path();
    if (!cases.empty() && !is_folder(base / cases) && is_folder(cases)) base.clear();
    if (!cases.empty() && !is_folder(base / cases)) {
      keys_.complain("path.cases", fmt::format("names {}, which is not a folder", (base / cases).string()));
    } else if (!cases.empty()) {
      config_.cases = base / cases;
    }
    if (!report.empty()) config_.report = base / report;
    if (std::error_code error; fs::exists(config_.report, error) && !is_folder(config_.report))
      keys_.complain("path.report", fmt::format("names {}, which is not a folder", config_.report.string()));
    config_.keywords = keys_.words("path.search");
    config_.calibration_folder = keys_.text("path.calibration");
    config_.samples_folder = keys_.text("path.samples");
    config_.snr_columns = keys_.words("snr.report_snr_col");
  }

  void read_regression() {
    settings_.run.reuse_results = keys_.flag("regression.skip_success", false);
    settings_.reuses_failures = false;
    const auto level = lowercase(keys_.text("regression.logging_level"));
    const std::array levels{"", "debug", "info", "warning", "warn", "error", "critical"};
    const auto number = parse_number<int>(level);
    if (!number && !std::ranges::contains(levels, level))
      keys_.complain("regression.logging_level", "must be DEBUG, INFO, WARNING, ERROR or CRITICAL");
    settings_.verbosity = {.stages = level == "debug" || level == "info" || number.value_or(30) < 30,
                           .commands = keys_.flag("regression.print_command", false),
                           .errors = keys_.flag("regression.print_error", false)};
    if (!environment_variable("REGRESSION_DEBUG").empty()) settings_.verbosity = {true, true, true};
  }

  void read_samples() {
    auto& samples = settings_.samples;
    samples.most_evaluation = keys_.whole_number("dynasty.num_input_samples", 0);
    samples.draws = keys_.has("dynasty.sample_seed");
    samples.seed = keys_.whole_number("dynasty.sample_seed", samples.seed);
    if (keys_.choice("dynasty.regression_input", {"default", "all"}) == "default") {
      samples.most_evaluation = 1;
      samples.draws = false;
    }
    samples.channel_last = keys_.choice("dynasty.input_shape", {"onnx_shape", "channel_last"}) == "channel_last";
  }

  WidthChoice width(const char* key, std::initializer_list<std::string_view> choices) {
    const auto given = keys_.value(key);
    if (given == "mix_interleave_8" || given == "mix_interleave_16") {
      keys_.complain(
          key, fmt::format("is {}, which has been removed; use \"mix interleave\" with knerex.weight_mix_percentile",
                           plain_text(given)));
      return {};
    }
    const auto mode = keys_.choice(key, choices);
    if (mode.starts_with("int")) return {.bits = parse_number<int>(mode.substr(3)).value_or(0)};
    const auto share = keys_.number("knerex.weight_mix_percentile", 0, 100, -1);
    if (mode == "mix interleave") {
      if (!keys_.has("knerex.weight_mix_percentile"))
        keys_.complain(key, "is \"mix interleave\", which needs knerex.weight_mix_percentile");
      return share > 0 ? WidthChoice{.budget = share > 1 ? share / 100 : share} : WidthChoice{.bits = 8};
    }
    const std::map<std::string, double> budgets{{"", 0}, {"mix light", 0.1}, {"mixbw", 0.2}, {"mix balance", 0.8}};
    return {.budget = budgets.at(mode)};
  }

  void read_quantizer() {
    auto& options = settings_.quantizer;
    const auto span = keys_.number("knerex.percentile", 0, 1, 0.001);
    const bool searches = keys_.choice("knerex.datapath_range_method", {"percentage", "mmse"}) == "mmse";
    options.range = searches ? RangeMethod::least_error : RangeMethod::percentile;
    const auto kept = keys_.number("knerex.percentage", 0, 1, 0.999);
    const auto kept_wide = keys_.number("knerex.percentage_16b", 0, 1, std::max(kept, 0.999999));
    if (kept_wide < kept)
      keys_.complain("knerex.percentage_16b", "is below knerex.percentage; 16 bits must keep at least as much");
    const auto outlier_factor = keys_.number("knerex.outlier_factor", 1, 1e6, 1);
    options.coverage = searches ? 1 - span : kept;
    if (searches) {
      options.outlier_weight = outlier_factor;
    } else {
      options.wide_coverage = kept_wide;
    }
    options.activations = width(datapath_key, {"int8", "int16", "mix light", "mix balance", "mixbw"});
    options.weights =
        width(weight_key, {"int8", "int16", "int4", "mix light", "mix balance", "mixbw", "mix interleave"});
    const auto fixed = [this](const char* key) {
      const auto mode = keys_.choice(key, {"int8", "int16"});
      return mode.empty() ? 0 : parse_number<int>(mode.substr(3)).value_or(0);
    };
    options.input_bits = fixed("knerex.model_in_bitwidth_mode");
    options.output_bits = fixed("knerex.model_out_bitwidth_mode");
    options.cpu_bits = fixed("knerex.cpu_bitwidth_mode");

    constexpr const char* dump_key = "knerex.dump_level";
    std::uint64_t level = 0;
    if (keys_.value(dump_key).is_string()) {
      auto digits = keys_.text(dump_key);
      if (digits.starts_with("0b")) digits.erase(0, 2);
      if (digits.empty() || digits.find_first_not_of("01") != std::string::npos)
        keys_.complain(dump_key, "is a string, so it must be binary, such as \"11\"");
      for (const char digit : digits) level = (2 * level) + (digit == '1' ? 1 : 0);
    } else {
      level = keys_.whole_number(dump_key, 0);
    }
    settings_.stages.keeps_decomposed = (level & 1U) != 0;
    settings_.stages.keeps_fused = (level & 2U) != 0;
  }

  void read_modes() {
    std::set<std::string> platforms(std::from_range, targets_.names());
    for (const auto platform : kneron_platforms) platforms.emplace(platform);
    constexpr std::string_view prefix = "mode_run.";
    for (const auto& key : keys_.names()) {
      const auto digits = key.starts_with(prefix) ? key.find_first_not_of("0123456789", prefix.size()) : prefix.size();
      if (digits > prefix.size()) platforms.insert(key.substr(prefix.size(), digits - prefix.size()));
    }
    for (const auto& platform : platforms) {
      for (const auto mode : platform_modes()) {
        const auto key = "mode_run." + kneron_mode_name(platform, mode);
        if (!keys_.flag(key, false)) continue;
        if (!targets_.has(platform) && !modes_.contains(platform))
          keys_.complain(key,
                         "turns on a platform that opsieve's config does not define: " + targets_.undefined(platform));
        modes_[platform].insert(mode);
      }
    }
    if (modes_.empty()) keys_.complain("mode_run", "turns on no platform; set a mode such as \"520\" to true");
    const bool verifies = keys_.flag("module_run.verify_decomp_snr", false);
    const bool runs_float = keys_.flag("mode_run.float", false) || verifies;
    const auto optimized = keys_.choice(optimize_key, {"scaled", "wqbi"});
    if (optimized == "wqbi") settings_.headline = Mode::wqbi;
    for (auto& [platform, modes] : modes_) {
      if (runs_float) modes.insert(Mode::original);
      if (verifies) modes.insert(Mode::decomp);
      if (!optimized.empty()) modes.insert(settings_.headline);
    }
  }

  void read_modules() {
    auto& stages = settings_.stages;
    const bool only_estimates = keys_.flag("module_run.only_ip_evaluator", false);
    const bool quantizes = keys_.flag("module_run.piano_knerex", true);
    const bool matches = keys_.flag("module_run.csim", has_backend_);
    const bool compiles = keys_.flag("module_run.compiler_piano", matches);
    const bool wants_snr = keys_.flag("module_run.snr_calculation", false);
    stages.simulates = keys_.flag("module_run.piano_dynasty", true);
    stages.estimates = keys_.flag("compiler_piano.ip_evaluator", true) || only_estimates;
    stages.matches_only_headline = true;
    // The estimate always has every node.
    keys_.value("compiler_piano.ip_evaluator_debug");
    if (only_estimates) {
      for (auto& [platform, modes] : modes_) modes = {Mode::estimate};
      return;
    }
    if (has_backend_ && (matches || compiles)) stages.match = matches ? MatchDepth::compare : MatchDepth::compile;
    if (matches && !has_backend_) {
      keys_.complain("module_run.csim",
                     "is on, but its tool is missing: Kneron's simulator is one of their closed tools, so give "
                     "it or another with -b, or turn the module off");
    }
    if (!quantizes) keys_.warn("module_run.piano_knerex", "is off, but a quantized mode that is on is still quantized");
    for (auto& [platform, modes] : modes_) {
      if (stages.match != MatchDepth::none) modes.insert(settings_.headline);
      config_.reports_snr = config_.reports_snr || (stages.simulates && (wants_snr || modes.size() > 1));
      warn_of_headline(platform, modes);
    }
  }

  void warn_of_headline(const std::string& platform, const std::set<Mode>& modes) {
    if (!settings_.stages.simulates) return;
    if (!modes.contains(settings_.headline)) {
      keys_.warn("mode_run." + kneron_mode_name(platform, settings_.headline),
                 fmt::format("is off, so {} has no headline SNR", platform));
    } else if (*modes.begin() > Mode::graphopt) {
      keys_.warn("mode_run.float",
                 fmt::format("is off, as are {0}decomp and {0}graphopt, so the headline SNR has no float side "
                             "there; opsieve measures it against its own float run",
                             platform));
    }
  }

  void check_platform_widths() {
    const auto& options = settings_.quantizer;
    if (modes_.contains("720") && options.weights.bits == 4) keys_.complain(weight_key, "is int4, which the 720 lacks");
    for (const char* key : {datapath_key, weight_key, "knerex.model_in_bitwidth_mode", "knerex.model_out_bitwidth_mode",
                            "knerex.cpu_bitwidth_mode"}) {
      const auto mode = plain_text(keys_.value(key));
      if (modes_.contains("520") && (mode == "int16" || (mode.starts_with("mix") && !mode.starts_with("mix_"))))
        keys_.complain(key, fmt::format("is {}, but the 520 has no int16 or mixed modes", mode));
    }
  }

  void check_closed_and_removed() {
    for (const char* key : {"knerex.bitwidth_mode", "knerex.weight_4bit_enable"}) {
      if (keys_.has(key)) keys_.complain(key, fmt::format("has been removed; use {} and {}", datapath_key, weight_key));
    }
    bool has_repo = false;
    for (const auto& key : keys_.names())
      has_repo = ((key == "repo" || key.starts_with("repo.")) && keys_.has(key)) || has_repo;
    if (has_repo) keys_.warn("repo", "is obsolete, and is ignored");
    for (const char* key : {"module_run.export_PLD_binary", "module_run.run_nef_kneron_plus"}) {
      const bool is_on = keys_.flag(key, false) && keys_.value("module_run.only_ip_evaluator") != true;
      if (is_on) keys_.complain(key, fmt::format("{}; turn it off", closed));
    }
    if (const auto& given = keys_.value("path.internal"); !given.is_null() && given != false)
      keys_.warn("path.internal", fmt::format("{}, and is ignored", closed));
    constexpr const char* source_key = "dynasty.piano_dynasty.onnx_source";
    constexpr const char* format_key = "compiler_piano.model_format";
    const auto instead = fmt::format("asks for the bie format, which {}; ONNX and JSON are used instead", closed);
    if (keys_.choice(source_key, {"piano_onnx", "piano_bie"}) == "piano_bie") keys_.warn(source_key, instead);
    if (keys_.choice(format_key, {"onnx", "bie"}) == "bie") keys_.warn(format_key, instead);
  }

  /// A bandwidth may stand anywhere. It is for the platform that its key's path names, or else for all.
  Json bandwidths_for(const std::string& platform) {
    auto speed = Json::object();
    for (const bool named : {false, true}) {
      for (const auto& key : keys_.names()) {
        const auto leaf = key.substr(key.rfind('.') + 1);
        if (!is_bandwidth_alias(leaf)) continue;
        const auto names_any = std::ranges::any_of(kneron_platforms, [&](auto other) { return key.contains(other); });
        const auto figure = keys_.value(key).is_number() ? keys_.value(key).get<double>() : 0;
        if (figure > 0 && (named ? key.contains(platform) : !names_any)) speed[leaf] = figure;
      }
    }
    return speed;
  }

  void add_targets() {
    for (const auto& key : keys_.names()) {
      if (is_bandwidth_alias(key.substr(key.rfind('.') + 1))) keys_.number(key, 1e-6, 1e9, 0);
    }
    const bool rounds_away = keys_.choice("dynasty.round_mode", {"0", "1"}) == "1";
    for (const auto& [platform, modes] : modes_) {
      if (!targets_.is_usable(platform)) continue;
      Json changes{{"speed", bandwidths_for(platform)}};
      if (rounds_away) changes["rounding"] = "half_away";
      const auto& plan = settings_.targets.emplace_back(targets_.find(platform, changes), modes);
      const auto missing = plan.target.speed.missing();
      if (keys_.value("compiler_piano.ip_evaluator") == true && !missing.empty() && !modes.contains(Mode::estimate)) {
        keys_.warn("compiler_piano.ip_evaluator",
                   fmt::format("is on, but target '{}' gets no estimate until its \"speed\" states {}", platform,
                               fmt::join(missing, ", ")));
      }
    }
  }

  KneronKeys keys_;
  const Targets& targets_;
  bool has_backend_;
  QuantSettings& settings_;
  KneronConfig config_;
  std::map<std::string, std::set<Mode>> modes_;  // by platform
};

}  // namespace

KneronConfig read_kneron_config(const fs::path& path, const Targets& targets, bool has_backend,
                                QuantSettings& settings) {
  return ConfigReader(path, targets, has_backend, settings).read();
}

std::string kneron_mode_name(const std::string& platform, Mode mode) {
  if (mode == Mode::original) return "float";
  return mode == Mode::scaled ? platform : fmt::format("{}{}{}", platform, is_integer(mode) ? "-" : "", name_of(mode));
}

}  // namespace opsieve::quant
