#include "commands/quant/measure/bit_true.h"

#include <fmt/format.h>

#include <ranges>

#include "base/text.h"
#include "commands/quant/sim/arrange.h"

namespace opsieve::quant {
namespace {

using Grade = Pattern::Grade;

/// The exported file itself, wherever the claim covers all of it.
Part tested_part(const QuantizedNet& quantized) {
  const auto& net = *quantized.net;
  const auto is_computed = [&](EdgeId id) { return quantized.placement.on_target(net.edges[id].producer); };
  const bool is_whole = std::ranges::all_of(quantized.placement.cpu_reasons, &std::string::empty) &&
                        std::ranges::all_of(net.outputs, is_computed);
  return is_whole ? Part::whole(net) : Part::on_target(quantized);
}

/// Compilers fuse an element-wise layer into the one before it, if nothing else reads that.
std::vector<std::vector<std::size_t>> fusable_pairs(const QuantizedNet& quantized) {
  const auto& net = *quantized.net;
  std::vector<std::vector<std::size_t>> pairs;
  std::set<std::size_t> taken;
  for (auto tail = net.layers.size(); tail-- > 0;) {
    const auto& layer = net.layers[tail];
    const bool is_elementwise = layer.kind == Kind::binary || layer.kind == Kind::table || layer.kind == Kind::clamp;
    if (!is_elementwise || !quantized.placement.writes_codes(tail)) continue;
    for (const auto id : layer.inputs) {
      const auto& edge = net.edges[id];
      if (!quantized.placement.writes_codes(edge.producer) || edge.readers.size() > 1 || edge.is_output ||
          net.layers[edge.producer].kind == Kind::move || edge.type != net.edges[layer.outputs[0]].type ||
          taken.contains(tail))
        continue;
      pairs.insert(pairs.begin(), {edge.producer, tail});
      taken.insert({edge.producer, tail});
    }
  }
  return pairs;
}

/// A pass, unless the outputs are not as many as the part's, or not of their types.
Verdict judge_types(const Net& net, const Part& part, std::span<const Value> outputs) {
  Verdict verdict{.status = Status::mismatch, .stage = "compare"};
  if (outputs.size() != part.outputs.size()) {
    verdict.difference = Difference::of(Difference::Kind::count);
    verdict.message = fmt::format("it gave {}, expected {}", counted(outputs.size(), "output"), part.outputs.size());
    return verdict;
  }
  for (const auto& [id, output] : std::views::zip(part.outputs, outputs)) {
    const auto& edge = net.edges[id];
    if (output.type() == ValueType::of(edge.type)) continue;
    verdict.difference = Difference::of(Difference::Kind::shape);
    verdict.message = fmt::format("'{}' is {}, expected {}", edge.name, output.type().text(), edge.type.text());
    return verdict;
  }
  return {.status = Status::pass, .stage = "compare"};
}

/// Whether the part gives the edge as codes stand for it.
bool is_shown_rounded(const QuantizedNet& quantized, EdgeId id, const Part& part) {
  return quantized.placement.writes_codes(quantized.net->edges[id].producer) || std::ranges::contains(part.inputs, id);
}

/// A block's errors have passed through its second layer, so their pattern says nothing.
std::pair<std::string, std::string> cause_of(const Pattern& pattern, std::size_t layers) {
  if (layers < 2 || pattern.grade() != Grade::wrong) return pattern.cause();
  return {"fusion", "each of its layers is right alone, so it computes them together, and differently"};
}

}  // namespace

Matcher::Matcher(const QuantizedNet& quantized, const SampleSet& samples, Lane& lane, Worker& backend,
                 const SimContext& context)
    : quantized_(quantized),
      net_(*quantized.net),
      samples_(samples),
      lane_(lane),
      backend_(backend),
      context_(context),
      whole_(program_of(tested_part(quantized))) {}

Finding Matcher::run(MatchDepth depth, bool accepts_ties) {
  const Judge compare = [this](std::size_t sample, std::span<const Value> outputs) {
    measure_outputs(sample, outputs);
  };
  auto finding = run_program(whole_, depth == MatchDepth::compare ? compare : Judge());
  const auto& verdict = finding.verdict;
  const bool was_compared = verdict.stage == "compare";
  details_.samples = finding.sample + (was_compared ? 1 : 0);
  if (verdict.status != Status::pass) measures_.reset();
  if (was_compared && verdict.status == Status::pass) {
    const auto all = Part::on_target(quantized_);
    std::vector<Block> layers;
    layers.reserve(all.layers.size());
    for (const auto layer : all.layers) layers.push_back({layer});
    probe_blocks(layers, all.inputs, finding);
    const auto worst = [this] {
      return std::ranges::fold_left(
          probes_, Grade::exact, [](Grade most, const Probe& probe) { return std::max(most, probe.pattern.grade()); });
    };
    if (first_differing_ && worst() != Grade::wrong) probe_blocks(fusable_pairs(quantized_), {}, finding);
    if (first_differing_ && worst() == Grade::exact) bisect(*first_differing_);
    if (off_grid_ && worst() != Grade::wrong) probes_.push_back(*off_grid_);
    conclude(accepts_ties, finding);
  }
  details_.status = verdict.compiled_only ? BitTrue::compiled : name_of(verdict.status);
  if (!was_compared) return finding;
  details_.matches = verdict.status == Status::pass && blamed_ == nullptr;
  std::uint64_t values = 0;
  for (const auto id : whole_.part.outputs) values += net_.edges[id].type.count();
  details_.compared_values = values * details_.samples;
  return finding;
}

OnnxTest Matcher::test_of(std::size_t sample) {
  auto part = whole_.part;
  if (blamed_ != nullptr && !blamed_->block.empty())
    part = blamed_->shown_by.value_or(Part::isolated(net_, {&blamed_->block, 1}));
  simulate(blamed_ != nullptr ? blamed_->sample : sample);
  DataSet data{.name = "test_data_set_0", .is_stored = true};
  for (const auto& input : inputs_of(part)) data.feeds.emplace_back(input.owned());
  double allowed = 0;
  for (const auto id : part.outputs) {
    const auto& values = data.expected.emplace_back(Value::of(expected(id, part))).tensors[0];
    if (is_shown_rounded(quantized_, id, part)) continue;
    for (const auto value : elements<float>(values)) allowed = std::max(allowed, float_tolerance * std::abs(value));
  }
  return {.cutout = program_of(std::move(part)).cutout,
          .samples = {std::move(data)},
          .tolerance = {.rtol = 0, .atol = allowed}};
}

Matcher::Program Matcher::program_of(Part part) const {
  Cutout cutout{.skeleton = export_qdq(quantized_, part), .output_count = part.outputs.size()};
  for (const auto* list : {&part.inputs, &part.supplied}) {
    for (const auto id : *list) {
      const auto& edge = net_.edges[id];
      cutout.operands.push_back({.type = ValueType::of(edge.type), .declared = edge.declared});
      cutout.operand_names.push_back(list == &part.inputs ? edge.name : supplied_name(edge));
    }
  }
  return {.part = std::move(part), .cutout = std::move(cutout)};
}

void Matcher::simulate(std::size_t sample) {
  if (std::exchange(simulated_, sample) == sample) return;
  simulation_.reset();
  simulation_ = std::make_unique<Simulation>(quantized_, Precision::integer, samples_.load(sample));
  for (std::size_t layer = 0; layer < net_.layers.size(); ++layer) simulation_->step(layer, context_);
}

std::vector<Value> Matcher::inputs_of(const Part& part) {
  std::vector<Value> inputs;
  inputs.reserve(part.inputs.size() + part.supplied.size());
  for (const auto id : part.inputs) inputs.push_back(simulation_->value(id));
  for (const auto id : part.supplied) {
    const bool is_rounded = quantized_.placement.writes_codes(net_.edges[id].producer);
    inputs.push_back(is_rounded ? simulation_->value(id)
                                : Value::of(dequantized(simulation_->codes(id), quantized_.formats[id])));
  }
  return inputs;
}

Tensor Matcher::expected(EdgeId id, const Part& part) {
  if (std::ranges::contains(part.inputs, id)) return dequantized(simulation_->codes(id), quantized_.formats[id]);
  const auto producer = net_.edges[id].producer;
  if (quantized_.placement.writes_codes(producer) || !net_.edges[id].is_rounded()) return simulation_->real(id);
  const auto& outputs = net_.layers[producer].outputs;
  return simulation_->unrounded(producer, context_)
      .at(static_cast<std::size_t>(std::ranges::find(outputs, id) - outputs.begin()));
}

/// It passes if the outputs have the right types. Without `judge`, nothing is compared.
Finding Matcher::run_program(const Program& program, const Judge& judge) {
  const auto stage = [&](std::size_t sample, const JobOptions& options) {
    simulate(sample);
    const auto inputs = inputs_of(program.part);
    return lane_.stage(program.cutout, std::vector<Feed>(inputs.begin(), inputs.end()), options);
  };
  const auto take = [&](std::size_t sample, std::span<const Value> outputs) {
    auto verdict = judge ? judge_types(net_, program.part, outputs) : Verdict::compiled("run");
    if (judge && verdict.status == Status::pass) judge(sample, outputs);
    return verdict;
  };
  return run_test(lane_, backend_,
                  {.data_sets = std::vector<std::string>(samples_.size()), .stage = stage, .judge = take});
}

/// A place among the part's outputs, or `no_value`.
std::size_t Matcher::first_wrong(const Part& part, std::span<const Value> outputs) {
  for (std::size_t place = 0; place < outputs.size(); ++place) {
    const auto got = elements<float>(outputs[place].tensors[0]);
    const auto wanted = expected(part.outputs[place], part);
    if (std::ranges::equal(got, elements<float>(wanted))) continue;
    Pattern floats;
    floats.add_floats(elements<float>(wanted), got);
    if (is_shown_rounded(quantized_, part.outputs[place], part) || floats.unequal > 0) return place;
  }
  return no_value;
}

/// The float model runs only once the back end has differed, since its SNR is the simulator's until then.
void Matcher::measure_outputs(std::size_t sample, std::span<const Value> outputs) {
  if (!measures_) {
    if (first_wrong(whole_.part, outputs) == no_value) return;
    first_differing_ = sample;
    measures_.emplace();
    for (std::size_t earlier = 0; earlier < sample; ++earlier) {
      Simulation simulation{quantized_, Precision::integer, samples_.load(earlier)};
      simulation.finish(context_);
      *measures_ +=
          Measures::of_outputs(right_outputs(quantized_, samples_.load(earlier), context_), simulation.outputs());
    }
  }
  for (std::size_t place = 0; place < outputs.size() && !off_grid_; ++place) {
    const auto id = whole_.part.outputs[place];
    if (!is_shown_rounded(quantized_, id, whole_.part)) continue;
    Probe probe{.edge = id, .block = {net_.edges[id].producer}, .sample = sample, .shown_by = whole_.part};
    for (const auto& [code, got] :
         std::views::zip(elements<Code>(simulation_->codes(id)), elements<float>(outputs[place].tensors[0])))
      probe.pattern.add(code, got, got, quantized_.formats[id]);
    if (probe.pattern.off_grid > 0) off_grid_ = std::move(probe);
  }
  auto theirs = *simulation_;
  for (const auto& [id, output] : std::views::zip(whole_.part.outputs, outputs)) theirs.replace(id, output);
  for (std::size_t layer = 0; layer < net_.layers.size(); ++layer) {
    if (!quantized_.placement.on_target(layer)) theirs.step(layer, context_);
  }
  *measures_ += Measures::of_outputs(right_outputs(quantized_, samples_.load(sample), context_), theirs.outputs());
}

void Matcher::observe(Probe& probe, const Part& part, std::size_t sample, const Tensor& got) {
  auto& pattern = probe.pattern;
  const auto before = pattern.grade();
  const auto wanted = expected(probe.edge, part);
  if (std::ranges::equal(elements<float>(got), elements<float>(wanted))) {
    pattern.values += got.type.count();
    return;
  }
  if (!is_shown_rounded(quantized_, probe.edge, part)) {
    pattern.add_floats(elements<float>(wanted), elements<float>(got));
  } else {
    auto unrounded = simulation_->real(probe.edge);
    auto format = quantized_.formats[probe.edge];
    if (!probe.block.empty()) {
      const auto& layer = net_.layers[probe.block.back()];
      const auto place = std::ranges::find(layer.outputs, probe.edge) - layer.outputs.begin();
      unrounded = simulation_->unrounded(probe.block.back(), context_).at(static_cast<std::size_t>(place));
      if (layer.has_clamp()) format = quantized_.output_format(layer);
    }
    // A tie inside a block may fall either way, and the next layer then rightly differs there.
    const auto inner = probe.block.size() > 1 ? simulation_->unrounded(probe.block[0], context_).at(0) : Tensor();
    const auto& inner_format =
        probe.block.size() > 1 ? quantized_.formats[net_.layers[probe.block[0]].outputs[0]] : format;
    const auto simulated = elements<Code>(simulation_->codes(probe.edge));
    for (std::size_t i = 0; i < simulated.size(); ++i) {
      if (probe.block.size() > 1 && is_at_tie(elements<float>(inner)[i] / inner_format.scale, inner_format)) continue;
      pattern.add(simulated[i], elements<float>(got)[i], elements<float>(unrounded)[i], format);
    }
  }
  if (pattern.grade() != before) probe.sample = sample;
}

/// One program holds them all, so the back end compiles once. `inputs` are floats that it is also to quantize.
void Matcher::probe_blocks(const std::vector<Block>& blocks, std::vector<EdgeId> inputs, Finding& finding) {
  if (blocks.empty()) return;
  auto part = Part::isolated(net_, blocks);
  part.outputs.insert(part.outputs.begin(), inputs.begin(), inputs.end());
  std::vector<Probe> probes;
  probes.reserve(part.outputs.size());
  for (const auto id : inputs) probes.push_back({.edge = id});
  for (const auto& block : blocks) {
    for (const auto id : net_.layers[block.back()].outputs) probes.push_back({.edge = id, .block = block});
  }
  part.inputs = std::move(inputs);
  const auto program = program_of(std::move(part));
  const auto own = run_program(program, [&](std::size_t sample, std::span<const Value> outputs) {
    for (std::size_t i = 0; i < probes.size(); ++i) observe(probes[i], program.part, sample, outputs[i].tensors[0]);
  });
  finding.actual.clear();
  finding.repeatable = finding.repeatable && own.repeatable;
  finding.seconds = std::max(finding.seconds, own.seconds);
  finding.memory = std::max(finding.memory, own.memory);
  if (own.verdict.status == Status::pass) return probes_.append_range(probes);
  // Ties can be told from faults only layer by layer.
  const auto message = "its layers could not be matched one by one: " + own.verdict.message;
  finding.verdict.warnings.push_back(shortened(message, 300));
}

/// For a fault that only the layers' surroundings bring out: the shortest beginning of the model that goes wrong.
void Matcher::bisect(std::size_t sample) {
  simulate(sample);
  std::optional<Probe> found;
  for (std::size_t right = 0, wrong = net_.layers.size() + 1; right + 1 < wrong;) {
    const auto middle = (right + wrong) / 2;
    const auto program = program_of(Part::on_target(quantized_, middle));
    const auto& part = program.part;
    const auto inputs = inputs_of(part);
    const auto outcome =
        part.outputs.empty()
            ? Outcome()
            : lane_.run_once(backend_, lane_.stage(program.cutout, std::vector<Feed>(inputs.begin(), inputs.end())));
    const bool has_run =
        outcome.status == Status::pass && judge_types(net_, part, outcome.outputs).status == Status::pass;
    const auto place = has_run ? first_wrong(part, outcome.outputs) : no_value;
    (place != no_value ? wrong : right) = middle;
    if (place == no_value) continue;
    const auto id = part.outputs[place];
    found = Probe{.edge = id, .block = {net_.edges[id].producer}, .shown_by = part};
    observe(*found, part, sample, outcome.outputs[place].tensors[0]);
  }
  if (!found) return;
  std::erase_if(probes_, [&](const Probe& probe) { return probe.edge == found->edge && probe.block == found->block; });
  probes_.push_back(*std::move(found));
}

LayerMatch Matcher::describe(const Probe& probe) const {
  constexpr std::array grades{"exact", "ties", "wrong"};
  const auto& edge = net_.edges[probe.edge];
  const auto& pattern = probe.pattern;
  std::string op = probe.block.empty() ? "QuantizeLinear" : "";
  for (const auto layer : probe.block) op += (op.empty() ? "" : " fused with ") + net_.layers[layer].description();
  return {.name = probe.block.empty() ? edge.name : net_.layers[probe.block[0]].name,
          .op = op,
          .tensor = edge.name,
          .verdict = grades.at(std::to_underlying(pattern.grade())),
          .cause = pattern.unequal > 0 ? cause_of(pattern, probe.block.size()).first : "",
          .differing = pattern.unequal,
          .values = pattern.values,
          .largest_steps = pattern.largest};
}

void Matcher::conclude(bool accepts_ties, Finding& finding) {
  auto& verdict = finding.verdict;
  std::vector<std::string> wrong;
  std::size_t tied = 0;
  // Ties have no severity, so that accepting them accepts nothing else.
  Metrics worst{.severity = Severity()};
  for (const auto& probe : probes_) {
    const auto grade = probe.pattern.grade();
    const auto& row = details_.layers.emplace_back(describe(probe));
    if (grade > (blamed_ != nullptr ? blamed_->pattern.grade() : Grade::exact)) blamed_ = &probe;
    tied += grade == Grade::ties ? 1U : 0U;
    if (grade != Grade::wrong) continue;
    wrong.push_back("'" + row.name + "'");
    worst.add_worst({.severity = Severity::of_snr(probe.pattern.noise.decibels())});
  }
  if (blamed_ == nullptr) {
    if (!first_differing_) return;
    finding.sample = *first_differing_;
    verdict.status = Status::mismatch;
    verdict.difference = Difference::in_values("bits");
    verdict.message =
        fmt::format("its outputs differ on sample {}, and no part of the model repeats that", finding.sample);
    verdict.metrics.severity = Severity{.error = 1};
    return;
  }
  const auto row = describe(*blamed_);
  const auto [cause, reason] = cause_of(blamed_->pattern, blamed_->block.size());
  finding.sample = blamed_->sample;
  details_.cause = cause;
  details_.layer = row.name;
  details_.op = row.op;
  details_.tensor = row.tensor;
  details_.sample = blamed_->sample;
  details_.differing = row.differing;
  details_.values = row.values;
  details_.largest_steps = row.largest_steps;
  if (wrong.empty() && accepts_ties) return;
  verdict.status = Status::mismatch;
  verdict.difference = Difference::in_values("bits, likely from " + cause);
  verdict.metrics.severity = worst.severity;
  verdict.message =
      fmt::format("'{}' ({}) {}, on sample {}; likely cause: {}. {} of {} differ{}; {}", row.name, row.op,
                  wrong.empty() ? "differs only at ties" : "is wrong", blamed_->sample, cause,
                  with_commas(row.differing), counted(row.values, "value"), blamed_->pattern.amount(), reason);
  if (cause == "saturation" && !blamed_->block.empty() && net_.layers[blamed_->block[0]].has_weights() &&
      quantized_.formats[blamed_->edge].bits <= 8) {
    verdict.message +=
        ", as in the u8 x s8 kernels for AVX2, which clip each pair of products to 16 bits (on ONNX "
        "Runtime, session.x64quantprecision=1 avoids them)";
  }
  if (wrong.size() > 1) verdict.message += ". Also wrong: " + some_of(std::vector(wrong.begin() + 1, wrong.end()), 5);
  if (wrong.empty())
    verdict.message += fmt::format(". No layer is wrong, and --accept-ties allows the {} with ties", tied);
}

}  // namespace opsieve::quant
