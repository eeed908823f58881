#include "commands/quant/samples/sample_set.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <mutex>
#include <numeric>
#include <ranges>

#include "base/error.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/text.h"
#include "commands/quant/samples/array_files.h"
#include "onnx/plan/model_inputs.h"

namespace opsieve::quant {
namespace {

using Names = std::vector<std::string>;

constexpr std::size_t random_samples = 8;
constexpr std::size_t most_named = 10;

Names input_names(const Model& model) {
  Names names;
  for (const auto id : model.inputs) names.push_back(model.values[id].name);
  return names;
}

std::string digest_of(const Sample& sample) {
  std::string digests;
  for (const auto& value : sample) {
    for (const auto& tensor : value.tensors)
      digests += digest({reinterpret_cast<const char*>(tensor.bytes.data()), tensor.bytes.size()});
  }
  return digest(digests);
}

const NamedArray& array_for(const std::vector<NamedArray>& arrays, const Names& inputs, std::size_t input) {
  for (const auto& name : {inputs[input], fmt::format("input_{}", input), fmt::format("arr_{}", input)}) {
    if (const auto found = std::ranges::find(arrays, name, &NamedArray::name); found != arrays.end()) return *found;
  }
  if (arrays.size() == 1 && inputs.size() == 1) return arrays[0];
  throw UserError(fmt::format("it has no array named '{}' (it has: {})", inputs[input],
                              fmt::join(arrays | std::views::transform(&NamedArray::name), ", ")));
}

/// Reads the samples in one entry of a listing: several if its arrays are stacks.
class Reader {
 public:
  Reader(Names names, std::vector<TensorType> types, const SampleOptions& options, bool is_test_data)
      : names_(std::move(names)),
        types_(std::move(types)),
        preprocessing_(options.preprocessing),
        channel_last_(options.channel_last && !is_test_data) {}

  std::vector<Sample> read(const SampleFiles& files) const {
    std::vector<std::vector<Tensor>> by_input(names_.size());
    for (std::size_t i = 0; i < files.size(); ++i) {
      try {
        read_file_into(files[i], i, files.size() < names_.size(), by_input);
      } catch (const UserError& error) {
        throw UserError(fmt::format("{}: {}", files[i].string(), error.full_text()));
      }
    }
    std::vector<Sample> samples(by_input.empty() ? 1 : by_input[0].size());
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (by_input[i].size() != samples.size() || samples.empty()) {
        throw UserError(fmt::format("{}: it has {} for '{}', but {} for '{}'", files[0].string(),
                                    counted(samples.size(), "sample"), names_[0], by_input[i].size(), names_[i]));
      }
      for (std::size_t n = 0; n < samples.size(); ++n) samples[n].push_back(Value::of(by_input[i][n]));
    }
    return samples;
  }

  /// A stack stays in memory until another is asked for.
  Sample read_stacked(const SampleFiles& files, std::size_t index) {
    const std::scoped_lock lock{mutex_};
    if (stack_files_ != files) {
      stack_ = read(files);
      stack_files_ = files;
    }
    return stack_.at(index);
  }

 private:
  void read_file_into(const fs::path& file, std::size_t input, bool has_all,
                      std::vector<std::vector<Tensor>>& by_input) const {
    if (kind_of_file(file) == FileKind::image && !has_all) {
      const NamedArray image{.tensor = decode_image(read_file(file), types_[input].shape, preprocessing_)};
      by_input[input] = samples_in(is_float(types_[input].dtype) ? image : whole_numbers(image), types_[input], false);
      return;
    }
    const auto arrays = read_arrays(file);
    const bool is_alone = arrays.size() == 1 && !has_all;
    // As in ONNX's test layout, a tensor that names an input belongs to it, whatever its file's number.
    if (const auto named = std::ranges::find(names_, is_alone ? arrays[0].name : ""); named != names_.end())
      input = static_cast<std::size_t>(named - names_.begin());
    for (auto i = has_all ? 0 : input; i < (has_all ? names_.size() : input + 1); ++i)
      by_input[i] = samples_in(is_alone ? arrays[0] : array_for(arrays, names_, i), types_[i], channel_last_);
  }

  static NamedArray whole_numbers(const NamedArray& image) {
    return {.tensor = make_tensor<float>(image.tensor.type.shape, [&](std::span<float> out) {
              std::ranges::transform(elements<float>(image.tensor), out.begin(), [](float x) { return std::round(x); });
            })};
  }

  Names names_;
  std::vector<TensorType> types_;
  Preprocessing preprocessing_;
  bool channel_last_;
  std::mutex mutex_;
  SampleFiles stack_files_;
  std::vector<Sample> stack_;
};

class Finder {
 public:
  Finder(const ResolvedModel& resolved, const SampleOptions& options) : resolved_(resolved), options_(options) {}

  SampleSet generated(std::size_t most, std::string_view purpose) const {
    std::vector<std::optional<ValueType>> types;
    for (const auto id : resolved_.model->inputs) types.push_back(resolved_.facts[id].type);
    SampleSet set{.source = "random", .is_random = true};
    set.load = [model = resolved_.model, types, seed = hash64(purpose, options_.seed)](std::size_t index) {
      Sample sample;
      for (std::size_t i = 0; i < types.size(); ++i)
        sample.push_back(generate_model_input(*model, i, types, seed + index).value().owned());
      return sample;
    };
    for (std::size_t i = 0; i < (most > 0 ? most : random_samples); ++i) set.digests.push_back(digest_of(set.load(i)));
    return set;
  }

  SampleSet checked(const Listing& listing, std::size_t most) {
    struct Entry {
      SampleFiles files;
      std::size_t index = 0;
      bool is_stacked = false;
    };
    const auto reader =
        std::make_shared<Reader>(input_names(*resolved_.model), types(), options_, listing.is_test_data);
    std::vector<Entry> entries;
    Names digests;
    for (const auto place : chosen(listing.samples.size(), most)) {
      throw_if_interrupted();
      const auto& files = listing.samples[place];
      try {
        const auto samples = reader->read(files);
        for (std::size_t i = 0; i < samples.size(); ++i) {
          entries.push_back({.files = files, .index = i, .is_stacked = samples.size() > 1});
          digests.push_back(digest_of(samples[i]));
        }
      } catch (const UserError& error) {
        if (!std::ranges::contains(mistakes, error.what())) mistakes.emplace_back(error.what());
      }
      has_images = has_images || std::ranges::contains(files, FileKind::image, kind_of_file);
    }
    SampleSet set{.source = listing.source};
    std::vector<Entry> kept;
    for (const auto place : chosen(entries.size(), most)) {
      kept.push_back(entries[place]);
      set.digests.push_back(digests[place]);
    }
    set.load = [reader, kept](std::size_t i) {
      return kept[i].is_stacked ? reader->read_stacked(kept[i].files, kept[i].index)
                                : reader->read(kept[i].files).at(0);
    };
    return set;
  }

  Names mistakes;
  bool has_images = false;

 private:
  std::vector<TensorType> types() const {
    std::vector<TensorType> found;
    for (const auto id : resolved_.model->inputs) {
      const auto type = resolved_.facts[id].type.value_or(ValueType{.kind = ValueKind::none});
      if (type.tensor() == nullptr)
        throw UserError(
            fmt::format("its input '{}' is not a tensor, so no file can feed it", resolved_.model->values[id].name));
      found.push_back(*type.tensor());
    }
    return found;
  }

  std::vector<std::size_t> chosen(std::size_t count, std::size_t most) const {
    std::vector<std::size_t> places(count);
    std::ranges::iota(places, 0U);
    if (most == 0 || most >= count) return places;
    if (options_.draws)
      std::ranges::sort(places, {}, [this](std::size_t place) { return hash64(std::to_string(place), options_.seed); });
    places.resize(most);
    std::ranges::sort(places);
    return places;
  }

  const ResolvedModel& resolved_;
  const SampleOptions& options_;
};

void warn_of_overlap(Samples& samples) {
  const std::set<std::string> seen(std::from_range, samples.calibration.digests);
  const auto& digests = samples.evaluation.digests;
  const auto shared =
      static_cast<std::size_t>(std::ranges::count_if(digests, [&](const auto& d) { return seen.contains(d); }));
  if (shared == 0) return;
  samples.warnings.push_back(fmt::format(
      "the SAME samples calibrate and evaluate ({} of {}), so the SNR is too hopeful; give --calibration and --samples "
      "different ones",
      shared, digests.size()));
}

void add_free_sizes(const std::string& input, const std::vector<Dim>& dims, const Shape& shape, Sizes& sizes) {
  for (std::size_t axis = 0; axis < dims.size(); ++axis) {
    const auto name = dims[axis].name.empty() ? fmt::format("{}:{}", input, axis) : dims[axis].name;
    // A file with many along the batch axis is a stack of samples.
    const bool is_batch = axis == 0 && (dims.size() > 3 || lowercase(name).contains("batch") || lowercase(name) == "n");
    if (dims[axis].size < 0) sizes.try_emplace(name, is_batch ? 1 : shape[axis]);
  }
}

}  // namespace

Samples find_samples(const ResolvedModel& resolved, const std::string& model_name, const SamplePlaces& places,
                     const SampleOptions& options) {
  const auto names = input_names(*resolved.model);
  for (const auto id : resolved.model->inputs) {
    if (!resolved.facts[id].type) throw UserError(resolved.facts[id].unknown_because);
  }
  const auto listed = [&](const std::vector<fs::path>& given) {
    return given.empty() ? list_test_data(resolved.model->path, names) : list_samples(given, model_name, names);
  };
  auto calibration = listed(places.calibration);
  auto evaluation = listed(places.evaluation);
  if (calibration.samples.empty()) calibration = evaluation;
  if (evaluation.samples.empty()) evaluation = calibration;

  Finder finder{resolved, options};
  if (calibration.samples.empty()) {
    return {.calibration = finder.generated(options.most_calibration, "calibration"),
            .evaluation = finder.generated(options.most_evaluation, "evaluation"),
            .warnings = {"the samples are RANDOM, so the ranges and the SNR say little about real data; give "
                         "--calibration and --samples, or put test_data_set_N/ beside the model"}};
  }
  Samples samples{.calibration = finder.checked(calibration, options.most_calibration),
                  .evaluation = finder.checked(evaluation, options.most_evaluation)};
  if (!finder.mistakes.empty()) {
    throw UserError(fmt::format("{} cannot be used: {}", counted(finder.mistakes.size(), "sample"),
                                some_of(finder.mistakes, most_named)),
                    "mend or remove them");
  }
  if (options.calibrates) warn_of_overlap(samples);
  if (finder.has_images && !options.preprocessing.is_stated) {
    samples.warnings.push_back(fmt::format("no --preprocess says how to prepare the images, so they are taken as {}",
                                           options.preprocessing.text()));
  }
  if (evaluation.source != calibration.source) calibration.passed_over.append_range(evaluation.passed_over);
  if (!calibration.passed_over.empty())
    samples.warnings.push_back("files of no known kind are not samples: " + some_of(calibration.passed_over, 3));
  return samples;
}

Sizes sizes_in_samples(const fs::path& model_path, const std::string& model_name, const SamplePlaces& places,
                       const SampleOptions& options) {
  const auto& given = places.evaluation.empty() ? places.calibration : places.evaluation;
  Sizes sizes;
  try {
    if (given.empty()) return sizes;
    const auto model = Model::load(model_path);
    const auto names = input_names(model);
    const auto listing = list_samples(given, model_name, names);
    const auto& files = listing.samples[0];
    for (std::size_t i = 0; i < names.size(); ++i) {
      const auto dims = model.values[model.inputs[i]].declared.dims.value_or(std::vector<Dim>());
      const auto& file = files[std::min(i, files.size() - 1)];
      if (kind_of_file(file) == FileKind::image || kind_of_file(file) == FileKind::text) continue;
      const auto arrays = read_arrays(file);
      auto shape = (arrays.size() == 1 ? arrays[0] : array_for(arrays, names, i)).tensor.type.shape;
      if (shape.size() + 1 == dims.size()) shape.insert(shape.begin(), 1);
      if (shape.size() == dims.size() + 1) shape.erase(shape.begin());
      if (shape.size() != dims.size()) continue;
      if (options.channel_last && !listing.is_test_data && shape.size() > 2)
        std::rotate(shape.begin() + 1, shape.end() - 1, shape.end());
      add_free_sizes(names[i], dims, shape, sizes);
    }
  } catch (const UserError&) {  // NOLINT(*-empty-catch): loading and `find_samples` report it, with all else
  }
  return sizes;
}

}  // namespace opsieve::quant
