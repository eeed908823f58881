#include "commands/quant/pipeline/remedies.h"

#include <fmt/format.h>

namespace opsieve::quant {
namespace {

int width_of(const WidthChoice& choice, const Coding& coding) {
  return choice.is_mixed() ? 8 : (choice.bits > 0 ? choice.bits : coding.bits.at(0));
}

/// The next width that the target has, or 0.
int wider(const WidthChoice& choice, const Coding& coding) {
  int next = 0;
  for (const auto bits : coding.bits) {
    if (bits > width_of(choice, coding) && (next == 0 || bits < next)) next = bits;
  }
  return next;
}

template <typename Change>
Trial with(Trial trial, const std::string& option, const Change& change) {
  trial.options += (trial.options.empty() ? "" : " ") + option;
  change(trial.quantizer);
  return trial;
}

}  // namespace

std::vector<Trial> trials_for(const Target& target, const QuantizerOptions& typed, Mode mode) {
  const Trial plain{.quantizer = typed, .mode = mode};
  std::vector<Trial> trials;
  auto free = plain;
  if (!typed.equalizes) free = with(free, "--equalize", [](auto& options) { options.equalizes = true; });
  if (!typed.smooths) free = with(free, "--smooth", [](auto& options) { options.smooths = true; });
  if (!free.options.empty()) trials.push_back(free);
  if (typed.range != RangeMethod::min_max && !typed.coverage)
    trials.push_back(with(free, "--range minmax", [](auto& options) { options.range = RangeMethod::min_max; }));
  if (!typed.tunes_rounding) {
    free = with(free, "--tune-rounding", [](auto& options) { options.tunes_rounding = true; });
    trials.push_back(free);
  }
  if (mode == Mode::scaled) trials.emplace_back(with(free, "--mode hwbi", [](auto&) {})).mode = Mode::hwbi;

  const auto activations = wider(typed.activations, target.activations);
  const auto weights = wider(typed.weights, target.weights);
  const auto with_activations = [](const Trial& trial, int bits) {
    return with(trial, fmt::format("--activation-bits {}", bits),
                [&](auto& options) { options.activations.bits = bits; });
  };
  const auto with_weights = [&](const Trial& trial) {
    return with(trial, fmt::format("--weight-bits {}", weights),
                [&](auto& options) { options.weights.bits = weights; });
  };
  if (activations > 0 && typed.output_bits == 0) {
    trials.push_back(with(plain, fmt::format("--output-bits {}", activations),
                          [&](auto& options) { options.output_bits = activations; }));
  }
  // Mixing has chosen the other widths already.
  if (typed.activations.is_mixed() || typed.weights.is_mixed()) return trials;
  if (weights > 0 && weights <= 8) trials.push_back(with_weights(plain));
  if (activations > 0)
    trials.append_range(std::array{with_activations(plain, activations), with_activations(free, activations)});
  if (weights > 0) trials.push_back(with_weights(activations > 0 ? with_activations(plain, activations) : free));
  if (activations == 0 && width_of(typed.activations, target.activations) < 16)
    trials.emplace_back(with_activations(plain, 16)).needs_other_target = true;
  return trials;
}

std::string advice_of(std::span<const Remedy> tried, double wanted_db) {
  const auto effect = [](const Remedy& remedy) {
    // A few channels that come back hardly move the SNR.
    if (remedy.works && remedy.gain_db < 1) return remedy.options + " passes";
    return fmt::format("{} gives {:.1f} dB ({:+.1f}{})", remedy.options, remedy.snr_db, remedy.gain_db,
                       remedy.top1_agreement ? fmt::format(", top-1 {:.0f}%", 100 * *remedy.top1_agreement) : "");
  };
  if (tried.empty()) return {};
  const auto& last = tried.back();
  if (last.works && !last.needs_other_target) return ". Remedy: " + effect(last);
  auto text = fmt::format(". No remedy on this target passes with {:g} dB", wanted_db);
  const auto own = tried.first(tried.size() - (last.needs_other_target ? 1 : 0));
  const auto best = std::ranges::max_element(own, {}, &Remedy::snr_db);
  if (best != own.end() && best->gain_db >= 1) text += "; " + effect(*best);
  if (last.needs_other_target && last.gain_db >= 1)
    text += "; on one with 16 bits, such as int16 with --weight-bits 8, " + effect(last);
  return text;
}

}  // namespace opsieve::quant
