#include "commands/fuzz/draft_test.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <ranges>

#include "commands/fuzz/open_points.h"
#include "engine/test_runner.h"
#include "judge/verdict.h"
#include "onnx/graph/builder.h"
#include "onnx/graph/join.h"
#include "onnx/plan/recipes.h"
#include "onnx/plan/roles.h"

namespace opsieve::fuzz {
namespace {

/// The oracle bounds each element only in a graph of up to this many nodes.
constexpr std::size_t most_draft_ops = 24;
constexpr std::size_t most_draft_elements = 1 << 16;
constexpr double most_draft_work = 2e7;

bool is_small_enough(const TensorType& type) {
  return is_valid_shape(type.shape) && type.count() <= most_draft_elements;
}

/// Where the text of the specification and ONNX's inference differ, a compiler may follow either.
bool agrees(const DeclaredType& declared, const TensorType& type) {
  const auto fits = [](const Dim& dim, std::int64_t size) { return dim.size < 0 || dim.size == size; };
  return declared.dtype == type.dtype && (!declared.dims || std::ranges::equal(*declared.dims, type.shape, fits));
}

/// An exporter would then declare the sizes that ONNX has no inference for.
bool has_fixed_sizes(const Draft& draft) {
  const auto is_open = [](const Leaf& leaf) { return leaf.symbolic || (leaf.value && !leaf.constant); };
  return std::ranges::none_of(draft.leaves, is_open) && std::ranges::none_of(draft.ops, [&](const program::Op& op) {
           return has_data_dependent_shape(*node_of(op, draft.opset)) ||
                  program::reads_of(op).size() > op.inputs.size();
         });
}

}  // namespace

std::string ops_text(const Draft& draft) {
  return fmt::to_string(fmt::join(draft.ops | std::views::transform(&program::Op::name), "+"));
}

DraftTest::DraftTest(Lane& lane, const Draft& draft, std::uint64_t data_seed) : lane_(lane), data_seed_(data_seed) {
  problem_ = check(draft);
}

std::string DraftTest::check(const Draft& draft) {
  const auto is_leaf = [&](const std::string& name) { return draft.leaf(name) != nullptr; };
  if (draft.ops.empty() || std::ranges::any_of(draft.outputs, is_leaf) ||
      std::set(std::from_range, draft.outputs).size() != draft.outputs.size())
    return "an output is not an op's own";
  if (draft.ops.size() > most_draft_ops || !std::ranges::all_of(draft.leaves, is_small_enough, &Leaf::type))
    return "it is too large";
  auto inferred = draft.infer_types();
  if (!inferred) return inferred.error();
  for (const auto& declared : *inferred | std::views::values) {
    if (const auto type = declared.complete(); type && !is_small_enough(*type)) return "it is too large";
  }
  // Data follows the id and the names, so it stays the same while a failing draft is reduced.
  case_ = {.id = "draft",
           .op = ops_text(draft),
           .domain = draft.domain,
           .qualified_op = ops_text(draft),
           .opset = draft.opset};
  case_.cutout = draft.cutout({});
  choose_recipes(draft, *inferred);
  if (auto problem = take_values(draft, *inferred); !problem.empty()) return problem;
  if (const auto point = open_point_in(draft, types_); !point.empty()) return std::string(point);
  case_.cutout = draft.cutout(*inferred);
  for (const auto& type : types_ | std::views::values) {
    case_.bytes += type.byte_size();
    if (is_float(type.dtype) && default_rtol(type.dtype) > default_rtol(case_.narrowest_float))
      case_.narrowest_float = type.dtype;
  }
  return {};
}

void DraftTest::choose_recipes(const Draft& draft, const DeclaredTypes& inferred) {
  std::map<std::string, Recipe> recipes;
  for (const auto& op : draft.ops) {
    const auto node = node_of(op, draft.opset);
    std::vector<Operand> operands;
    for (std::size_t slot = 0; slot < op.inputs.size(); ++slot) {
      const auto* leaf = draft.leaf(op.inputs[slot]);
      const auto made = inferred.find(op.inputs[slot]);
      const auto type =
          leaf != nullptr ? leaf->type : (made != inferred.end() ? made->second.complete() : std::nullopt);
      if (!type) continue;
      operands.push_back({.positions = {slot}, .type = ValueType::of(*type)});
      if (leaf != nullptr) operands.back().value = leaf->value.transform(Value::of);
    }
    const OperandView view{*node, operands};
    for (const auto& operand : operands) {
      const auto slot = operand.positions[0];
      // Among the readers of one leaf, an op that has a domain decides.
      if (const auto domain = domain_of(view, node->readers[slot][0], operand.type.tensors[0].dtype))
        recipes[op.inputs[slot]] = *domain;
      recipes.try_emplace(op.inputs[slot], recipe_for(view, operand));
    }
  }
  for (const auto& leaf : draft.leaves)
    case_.recipes.push_back(recipes.try_emplace(leaf.name, general_recipe(leaf.type.dtype)).first->second);
}

std::expected<std::vector<Truth>, std::string> DraftTest::all_values(const Draft& draft) {
  const auto exposed = with_all_exposed(case_.cutout);
  if (draft.is_aten())
    return lane_.evaluate(exposed, case_.generate(data_seed_))
        .transform(as_truths)
        .transform_error([](const Refusal& why) { return why.message; });
  return lane_.ask_oracle(lane_.stage(exposed, case_.generate(data_seed_)), {.most_work = most_draft_work})
      .transform_error([](const NoTruth& why) { return why.message; });
}

std::string DraftTest::take_values(const Draft& draft, DeclaredTypes& inferred) {
  const auto truths = all_values(draft);
  if (!truths) return truths.error();
  auto names = draft.outputs;
  for (const auto& name : draft.ops | std::views::transform(&program::Op::outputs) | std::views::join) {
    if (!name.empty() && !std::ranges::contains(names, name)) names.push_back(name);
  }
  for (const auto& [name, truth] : std::views::zip(names, *truths)) {
    const auto* tensor = truth.value.tensor();
    if (tensor == nullptr && std::ranges::contains(draft.outputs, name)) return "an output is no tensor";
    if (tensor == nullptr) continue;
    if (!is_small_enough(tensor->type)) return "it is too large";
    if (has_nan(*tensor)) return "its data leaves the domain of an op";
    auto& declared = inferred.try_emplace(name, DeclaredType{.dtype = tensor->type.dtype}).first->second;
    if (declared.optional && std::ranges::contains(draft.outputs, name)) return "an output is no tensor";
    if (!agrees(declared, tensor->type)) return "ONNX's inference gives it another shape";
    if (!declared.dims)
      declared.dims =
          has_fixed_sizes(draft) ? declared_as(tensor->type).dims : std::vector<Dim>(tensor->type.shape.size());
    types_[name] = tensor->type;
    values_[name] = *tensor;
  }
  for (const auto& leaf : draft.leaves) types_[leaf.name] = leaf.type;
  return {};
}

bool DraftTest::prepare(Worker& worker, const Tolerance& tolerance) {
  auto own = tolerance;
  own.depth = static_cast<unsigned>(std::ranges::count(case_.op, '+') + 1);
  own.narrowest = case_.narrowest_float;
  trial_.reset();
  auto& inputs = inputs_.emplace(lane_, ModelSource(), case_);
  if (inputs.accepts(data_seed_, {}) && (inputs.takes_edge_values() || case_.domain == aten_domain))
    trial_.emplace(lane_, worker, case_, inputs, own, data_seed_, CaseTrial::Effort::brief);
  return trial_.has_value();
}

Finding DraftTest::run(Worker& worker, const Tolerance& tolerance) {
  if (!prepare(worker, tolerance) || !trial_)
    return {
        .verdict = {.status = Status::unjudged, .stage = "import", .message = "the oracle leaves its outputs open"}};
  auto finding = trial_->run();
  auto& verdict = finding.verdict;
  if (verdict.status != Status::mismatch || !verdict.exposed_by.empty()) return finding;
  verdict.exposed_by = {typical_data};
  if (const auto test = reproducer(); is_ill_conditioned(lane_, test, test.samples[0], verdict))
    verdict = as_ill_conditioned(verdict);
  return finding;
}

void DraftTest::explain(Finding& finding) {
  if (trial_) trial_->explain(finding);
}

OnnxTest DraftTest::reproducer() {
  OnnxTest test{.cutout = case_.cutout};
  if (trial_) trial_->add_data(test);
  return test;
}

}  // namespace opsieve::fuzz
