#include "commands/models/samples.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/host.h"
#include "base/text.h"
#include "commands/models/generation.h"
#include "engine/test_runner.h"
#include "onnx/graph/data_sets.h"
#include "onnx/plan/model_inputs.h"
#include "zoo/frontend/metadata.h"

namespace opsieve {
namespace {

constexpr std::size_t wanted_sizes = 3;
constexpr unsigned deep = 10;
constexpr int generated_tokens = 4;

std::vector<ValueType> types_of(std::span<const Feed> feeds) {
  return {std::from_range, feeds | std::views::transform(&Feed::type)};
}

std::vector<std::size_t> outputs_named(const Json& choice, const WholeModel& whole) {
  if (!choice.is_array()) return choice == "all" ? std::vector<std::size_t>{} : std::vector<std::size_t>{0};
  const auto& names = whole.output_names;
  std::vector<std::size_t> places;
  for (const auto& item : choice) {
    const auto place = item.is_string()
                           ? static_cast<std::size_t>(std::ranges::find(names, item.get<std::string>()) - names.begin())
                           : item.get<std::size_t>();
    if (place >= names.size())
      throw UserError("it has no output " + json_text(item), "its outputs are " + some_of(names, 12));
    places.push_back(place);
  }
  return places;
}

std::optional<double> number_in(const Json& metadata, const std::string& path) {
  const Json::json_pointer where{path};
  if (!metadata.is_object() || !metadata.contains(where) || !metadata[where].is_number()) return std::nullopt;
  return metadata[where].get<double>();
}

std::vector<double> allowances_of(const Json& metadata, const fs::path& folder, std::size_t outputs) {
  if (!metadata.is_object()) return {};
  const auto name = folder.filename().string();
  const auto number_at = [&](const std::string& path) { return number_in(metadata, path).value_or(0); };
  std::vector<double> allowances;
  allowances.reserve(outputs);
  for (std::size_t i = 0; i < outputs; ++i) {
    const auto place = fmt::format("/{}/{}", name.substr(name.rfind('_') + 1), i);
    // The export's check records one number for all outputs, or one for each.
    allowances.push_back(std::max({number_at("/check/rounding"), number_at("/check/rounding" + place),
                                   number_at("/allowances" + place + "/absolute")}));
  }
  return allowances;
}

/// The tolerance for a graph of these nodes.
Tolerance for_nodes(Tolerance tolerance, const Model& model) {
  tolerance.depth = deep;
  const auto note = [&](DType dtype) {
    if (default_rtol(dtype) > default_rtol(tolerance.narrowest)) tolerance.narrowest = dtype;
  };
  for (const auto& value : model.values) {
    // A weight in half precision is exact; an activation is rounded.
    if (!value.weight && value.producer) note(value.declared.dtype);
  }
  for (const auto& node : model.nodes) {
    if (node.op == "Cast") note(dtype_from_onnx(node.int_attribute("to", 0)).value_or(DType::undefined));
    // It lets a kernel narrow its operand: to f16, to bf16, or to 8-bit integers, which are about as coarse as bf16.
    if (const auto level = node.op == "MatMulNBits" ? node.int_attribute("accuracy_level", 0) : 0; level >= 2)
      note(level == 2 ? DType::f16 : DType::bf16);
  }
  return tolerance;
}

class Preparer {
 public:
  Preparer(const ModelRequest& request, Lane& lane)
      : request_(request), model_(*request.model), cache_(model_), lane_(lane), dims_(request.dims) {
    for (std::size_t i = 0; i < model_.inputs.size(); ++i) {
      const auto& dims = model_.values[model_.inputs[i]].declared.dims;
      if (dims && !dims->empty() && dims->front().size < 0) leading_.insert(dim_name(model_, i, 0));
    }
    for (const auto& name : leading_) {
      if (request.batch) dims_.try_emplace(name, *request.batch);
    }
  }

  PreparedModel prepare() && {
    gather_inputs();
    if (!prepared_.problem.empty() || prepared_.lacks_step) return std::move(prepared_);
    const auto first_types = types_of(inputs_[0].feeds);
    if (!request_.dynamic && has_open_sizes(model_))
      std::erase_if(inputs_, [&](const Inputs& set) { return types_of(set.feeds) != first_types; });
    whole_ =
        WholeModel::of(model_, request_.dynamic || !has_open_sizes(model_) ? std::vector<ValueType>{} : first_types);
    if (const auto bytes = whole_.weight_bytes(); bytes > usable_memory())
      return {.problem =
                  fmt::format("its weights take {}, which is more than this machine's memory", size_text(bytes))};
    auto& test_case = prepared_.test_case = {.cutout = whole_.cutout,
                                             .tolerance = for_nodes(request_.tolerance, model_),
                                             .compared = outputs_named(request_.outputs, whole_),
                                             .without_leading_axis = request_.outputs == "first_without_leading_axis"};
    if (!test_case.tolerance.is_given() && !test_case.tolerance.min_snr_db)
      test_case.tolerance.min_snr_db = number_in(read_metadata(model_.path), "/check/least_snr_db");
    for (std::size_t i = 0; i < first_types.size(); ++i) test_case.cutout.operands[i].type = first_types[i];
    find_open_outputs();
    lane_.reference(model_.format()).drop_programs();
    for (const auto& set : inputs_) add_sample(set);
    if (!cache_.empty() && !request_.is_as_stored && prepared_.problem.empty()) add_steps();
    if (request_.dynamic && !request_.is_as_stored && prepared_.problem.empty()) add_other_sizes();
    if (inputs_[0].folder.empty() && prepared_.problem.empty()) add_other_branches();
    if (test_case.samples.size() == 1) make_other_values();
    lane_.reference(model_.format()).drop_programs();
    return std::move(prepared_);
  }

 private:
  struct Inputs {
    std::string name;
    std::vector<Feed> feeds;
    fs::path folder;  // where its expected outputs may be
  };

  void gather_inputs() {
    for (const auto& folder : data_set_folders(model_.path)) {
      auto stored = read_inputs(model_, folder);
      // This sets the values aside if other sizes were asked for.
      const SizeSearch search{model_, inputs_.empty() ? dims_ : Sizes{}, stored};
      if (!std::ranges::all_of(stored.values, &std::optional<Value>::has_value)) continue;
      if (inputs_.empty()) sizes_ = search.sizes();
      Inputs set{.name = folder.filename(), .folder = folder};
      if (!search.sizes().empty()) set.name += " (" + text_of(search.sizes()) + ")";
      for (auto& value : stored.values) set.feeds.emplace_back(std::move(value).value_or(Value{}));
      inputs_.push_back(std::move(set));
    }
    if (!inputs_.empty()) return;

    const auto plan = [this](Step step) {
      return plan_entry({.path = model_.path}, {.dims = dims_, .input_seed = request_.seed, .step = step}, lane_);
    };
    const auto step = request_.dynamic ? Step::prefill : request_.step;
    auto planned = plan(step);
    if (step == Step::prefill && cache_.has_both_steps(dims_) && planned.has_misfit) {
      prepared_.lacks_step = !request_.dynamic;
      planned = plan(Step::decode);
    }
    if (!planned.error.empty()) throw UserError(planned.error);
    Inputs set{.name = text_of(sizes_ = planned.sizes)};
    for (const auto id : planned.resolved.model->inputs) {
      const auto& fact = planned.resolved.facts[id];
      if (!fact.source) prepared_.problem = fact.unknown_because;
      if (fact.source) set.feeds.push_back(*fact.source);
    }
    inputs_.push_back(std::move(set));
  }

  static std::string text_of(const Sizes& sizes) {
    return fmt::format("{}", fmt::join(sizes | std::views::transform([](const auto& size) {
                                         return fmt::format("{}={}", size.first, size.second);
                                       }),
                                       " "));
  }

  void find_open_outputs() {
    const auto is_random = random_values(model_, {.feeds = inputs_[0].feeds});
    for (ValueId id = 0; id < is_random.size(); ++id) {
      for (std::size_t i = 0; is_random[id] && i < whole_.output_names.size(); ++i) {
        if (whole_.output_names[i] == model_.values[id].name) prepared_.test_case.hints.open_outputs.push_back(i);
      }
    }
  }

  std::optional<Refusal> ask_reference(DataSet& sample) {
    ++prepared_.reference_runs;
    return add_expected(lane_, prepared_.test_case, sample,
                        request_.dynamic || inputs_.size() > 1 || !cache_.empty() ? "expected" : "");
  }

  void add_sample(const Inputs& set) {
    DataSet sample{.name = set.name, .feeds = whole_.feeds(set.feeds)};
    const auto stored = set.folder.empty() ? std::vector<std::optional<Value>>{} : read_outputs(whole_, set.folder);
    const auto& compared = prepared_.test_case.compared;
    sample.is_stored = !stored.empty();
    for (std::size_t i = 0; i < stored.size(); ++i)
      sample.is_stored = sample.is_stored && (stored[i] || (!compared.empty() && !std::ranges::contains(compared, i)));
    if (sample.is_stored) {
      sample.expected.resize(stored.size(), {.kind = ValueKind::none});
      sample.allowances = allowances_of(read_metadata(model_.path), set.folder, stored.size());
    } else if (const auto refusal = ask_reference(sample)) {
      prepared_.problem = fmt::format(
          "neither the oracle nor the reference can judge it ({}); supply inputs and expected outputs in "
          "test_data_set_0/ beside a "
          "model.onnx, or another --reference",
          refusal->message);
    }
    for (std::size_t i = 0; i < std::min(stored.size(), sample.expected.size()); ++i)
      sample.expected[i] = stored[i].value_or(sample.expected[i]);
    prepared_.test_case.samples.push_back(std::move(sample));
  }

  /// Another batch first, then other lengths too, then each dimension alone.
  std::vector<Sizes> other_sizes() const {
    const auto changed = [&](const auto& new_size) {
      auto sizes = sizes_;
      for (auto& [name, size] : sizes) size = std::max<std::int64_t>(new_size(name, size, leading_.contains(name)), 1);
      return sizes;
    };
    std::vector<Sizes> list{changed([](auto&, auto size, bool leading) { return leading ? size + 1 : size; })};
    for (const std::int64_t step : {5, 32, -1})
      list.push_back(changed([=](auto&, auto size, bool leading) { return size + (leading ? 2 : step); }));
    list.push_back(changed([](auto&, auto size, bool) { return 2 * size; }));
    list.push_back(changed([](auto&, auto size, bool leading) { return leading ? size + 2 : size; }));
    for (const auto& alone : sizes_ | std::views::keys)
      list.push_back(changed([&](const auto& name, auto size, bool) { return name == alone ? 2 * size : size; }));
    return list;
  }

  std::vector<Feed> generate_inputs(Sizes& sizes, bool pads_all = false) const {
    std::erase_if(sizes,
                  [this](const auto& size) { return is_dim_expression(size.first) && !cache_.is_length(size.first); });
    StoredInputs none{.values = std::vector<std::optional<Value>>(model_.inputs.size())};
    const SizeSearch search{model_, sizes, none};
    std::vector<std::optional<ValueType>> types(model_.inputs.size());
    for (std::size_t i = 0; i < types.size(); ++i)
      types[i] = search.input_type(i, search.sizes()).value_or(inputs_[0].feeds[i].type());
    std::vector<Feed> feeds;
    feeds.reserve(types.size());
    // An input that keeps its shape keeps its values, which may be the only valid ones.
    for (std::size_t i = 0; i < types.size(); ++i) {
      auto feed = cache_.input_at(i, types, pads_all);
      if (!feed && types[i] == inputs_[0].feeds[i].type()) feed = inputs_[0].feeds[i];
      feeds.push_back(feed ? *feed : generate_model_input(model_, i, types, request_.seed + 1));
    }
    return feeds;
  }

  /// For a model with a cache: padded masks, and with symbolic shapes some tokens that follow each other.
  void add_steps() {
    auto& test = prepared_.test_case;
    test.carried = carried_values(model_, cache_, whole_.output_names);
    if (request_.dynamic) add_tokens(generated_tokens);
    if (!inputs_[0].folder.empty()) return;
    auto sizes = sizes_;
    for (const auto& name : leading_) {
      if (request_.dynamic && !cache_.is_length(name)) sizes[name] += 2;
    }
    const auto has_mask = std::ranges::any_of(std::views::iota(0UZ, model_.inputs.size()),
                                              [this](std::size_t i) { return cache_.is_mask(i); });
    if (sizes == sizes_ && !has_mask) return;
    DataSet padded{.feeds = whole_.feeds(generate_inputs(sizes, !request_.dynamic))};
    padded.name = text_of(sizes) + (has_mask ? " with padding" : "");
    // Only the oracle's bounds can leave open what lies beyond a row's tokens.
    if (ask_reference(padded) || (has_mask && cache_.counts_tokens() && !padded.has_bounds())) return;
    test.samples.push_back(std::move(padded));
    if (request_.dynamic) add_tokens(1);
  }

  void add_tokens(int count) {
    auto& test = prepared_.test_case;
    const auto start = test.samples.back().name;
    for (int step = 1; step <= count; ++step) {
      const auto& last = test.samples.back();
      const auto feeds = next_inputs(model_, cache_, test, last, request_.seed + test.samples.size());
      if (!feeds) return;
      DataSet next{.name = fmt::format("decode step {} after {}", step, start),
                   .feeds = whole_.feeds(*feeds),
                   .allowances = last.allowances,
                   .continues = true};
      if (ask_reference(next)) return;
      // The back end's own cache differs by its rounding, which bounds for exact inputs do not allow for.
      next.bounds.clear();
      test.samples.push_back(std::move(next));
    }
  }

  /// With each generated flag the other way round, where a model branches.
  void add_other_branches() {
    if (std::ranges::none_of(model_.nodes, [](const Node& node) { return node.op == "If" || node.op == "Loop"; }))
      return;
    for (std::size_t i = 0; i < inputs_[0].feeds.size(); ++i) {
      auto feeds = inputs_[0].feeds;
      const auto* type = feeds[i].type().tensor();
      if (type == nullptr || type->dtype != DType::boolean || type->count() != 1) continue;
      const bool was_set = feeds[i].value().tensors[0].number(0) != 0;
      feeds[i] = Feed(Value::of(Tensor::of_numbers(*type, std::array{was_set ? 0.0 : 1.0})));
      DataSet sample{.name = fmt::format("{}={}", model_.values[model_.inputs[i]].name, !was_set),
                     .feeds = whole_.feeds(feeds)};
      if (!ask_reference(sample)) prepared_.test_case.samples.push_back(std::move(sample));
    }
  }

  /// Only what is likely to be data changes, and not a shape, a mask or what could keep a loop from ending.
  void make_other_values() {
    if (std::ranges::contains(model_.nodes, "Loop", &Node::op)) return;
    auto feeds = inputs_[0].feeds;
    const std::vector<std::optional<ValueType>> types(std::from_range, types_of(feeds));
    bool has_changed = false;
    for (std::size_t i = 0; i < feeds.size(); ++i) {
      const auto* type = feeds[i].type().tensor();
      if (type == nullptr) continue;
      const bool is_matrix = type->shape.size() >= 2;
      const bool is_data = is_float(type->dtype) ? i == 0 || is_matrix : is_integer(type->dtype) && i == 0 && is_matrix;
      if (is_data) feeds[i] = generate_model_input(model_, i, types, request_.seed + 1);
      has_changed = has_changed || is_data;
    }
    if (has_changed) prepared_.other_values = whole_.feeds(feeds);
  }

  void add_other_sizes() {
    std::vector<std::vector<ValueType>> seen;
    for (const auto& sample : prepared_.test_case.samples) {
      const auto types = types_of(std::span(sample.feeds).first(model_.inputs.size()));
      if (!std::ranges::contains(seen, types)) seen.push_back(types);
    }
    if (seen.size() > 1) return;
    for (auto& sizes : other_sizes()) {
      const auto feeds = generate_inputs(sizes);
      DataSet sample{.name = text_of(sizes), .feeds = whole_.feeds(feeds)};
      if (seen.size() >= wanted_sizes || std::ranges::contains(seen, types_of(feeds)) || ask_reference(sample))
        continue;
      seen.push_back(types_of(feeds));
      prepared_.test_case.samples.push_back(std::move(sample));
    }
    prepared_.has_one_size = seen.size() == 1;
  }

  const ModelRequest& request_;
  const Model& model_;
  KvCache cache_;
  Lane& lane_;
  Sizes dims_;
  std::set<std::string> leading_;
  Sizes sizes_;  // of the first inputs
  std::vector<Inputs> inputs_;
  WholeModel whole_;
  PreparedModel prepared_;
};

/// Without its value, a flag may be either.
bool may_be_nonzero(const Model& model, const DataSet& sample, ValueId id) {
  const auto place = static_cast<std::size_t>(std::ranges::find(model.inputs, id) - model.inputs.begin());
  const auto feed = place < model.inputs.size() ? sample.feeds.at(place) : model.values[id].weight;
  if (!feed) return true;
  const auto* type = feed->type().tensor();
  return type == nullptr || type->count() != 1 || feed->value().tensors[0].number(0) != 0;
}

}  // namespace

PreparedModel prepare_model(const ModelRequest& request, Lane& lane) { return Preparer(request, lane).prepare(); }

PlannedModel plan_at(const Model& model, const DataSet& sample, Evaluator& evaluator) {
  std::vector<Value> inputs;
  inputs.reserve(model.inputs.size());
  for (std::size_t i = 0; i < model.inputs.size(); ++i) inputs.push_back(sample.feeds[i].value());
  return plan_entry({.path = model.path}, {.inputs = inputs}, evaluator);
}

std::vector<bool> random_values(const Model& model, const DataSet& sample) {
  std::vector<bool> is_random(model.values.size());
  for (const auto& node : model.nodes) {
    const bool is_dropout = node.qualified_op == "Dropout";
    const bool drops = is_dropout && node.input(2) != no_value && may_be_nonzero(model, sample, node.input(2)) &&
                       (node.input(1) == no_value || may_be_nonzero(model, sample, node.input(1)));
    const bool inherits = node.op != "Shape" && node.op != "Size" && !node.op.starts_with("aten.sym_") &&
                          std::ranges::any_of(node.inputs, [&](ValueId id) { return id != no_value && is_random[id]; });
    // A model fills the memory that it reads, often through a view.
    if (node.is_aten() && node.op.contains("empty") && !model.values[node.outputs.at(0)].consumers.empty()) continue;
    for (std::size_t slot = 0; slot < node.outputs.size(); ++slot) {
      // Before opset 12, Dropout's mask is unspecified outside training.
      if (node.outputs[slot] != no_value)
        is_random[node.outputs[slot]] =
            node.is_random || drops || inherits || (is_dropout && slot == 1 && node.version < 12);
    }
  }
  return is_random;
}

}  // namespace opsieve
