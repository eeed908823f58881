#include "onnx/plan/domains.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "base/hash.h"
#include "base/text.h"
#include "onnx/aten/kin.h"
#include "onnx/graph/program.h"
#include "onnx/plan/recipes.h"
#include "tensor/elements.h"

namespace opsieve {
namespace {

/// What an op reduces over.
enum class Along : std::uint8_t { nothing, last_axis, first_axis, from_last_axis, listed_axes, planes, inner_size };

struct OpClass {
  std::string_view ops;
  std::string_view free_slots;  // an x for each operand that may take any value; a + repeats the last
  Along along = Along::nothing;
  std::vector<Profile> profiles;
  double share_of_bits = 1;
};

std::vector<Profile> joined(std::initializer_list<std::vector<Profile>> lists) {
  return {std::from_range, lists | std::views::join};
}

std::vector<OpClass> op_classes() {
  using enum Profile;
  using enum Along;
  const std::vector sizes{large, wide, ties, tiny};
  const std::vector masks{masked_start, masked_end};
  const std::vector rows{large, wide, negative, spike_last, offset, ties, tiny, constant, spike_first, dip_last};
  const std::vector row_masks{masked_start, masked_row, masked_end};
  const std::vector specials{not_a_number, infinity};
  const auto selects = joined({sizes, masks, specials, {limits, subnormal}});
  const auto moves = joined({{wide, limits, masked_start, negative_zero, subnormal}, specials});
  const auto picks = joined({rows, row_masks, {limits, not_a_number, infinity}});
  return {
      {"Identity Reshape Flatten Squeeze Unsqueeze Transpose Expand Tile Slice Split Pad DepthToSpace SpaceToDepth "
       "Trilu ReverseSequence CenterCropPad Gather GatherElements GatherND Compress",
       "x", nothing, moves},
      {"Concat", "x+", nothing, moves},
      {"Where", "-xx", nothing, joined({moves, {masked_end}})},
      {"Relu Clip ThresholdedRelu Sign Floor Ceil Round Cast CastLike", "x", nothing, selects},
      {"Abs Neg", "x", nothing, joined({selects, {negative_zero, wrap_around}})},
      {"Max Min Equal Greater GreaterOrEqual Less LessOrEqual", "x+", nothing, selects},
      {"BitwiseAnd BitwiseOr BitwiseXor BitwiseNot", "x+", nothing, {wide, limits}},
      {"BitShift", "x", nothing, {wide, limits}},
      {"Exp Expm1", "x", nothing, joined({sizes, masks, specials, {limits}})},
      {"Elu Erf Log Log1p Sigmoid Tanh", "x", nothing, joined({sizes, specials, {limits, constant}})},
      {"QuantizeLinear", "x", nothing, joined({sizes, {limits}})},
      {"Asinh Atan Celu Cos Cosh Gelu HardSigmoid HardSwish LeakyRelu Mish Reciprocal Selu Shrink Sin Sinh Softplus "
       "Softsign Sqrt Swish Tan com.microsoft::Gelu com.microsoft::FastGelu com.microsoft::BiasGelu "
       "com.microsoft::QuickGelu",
       "x", nothing, joined({sizes, specials, {constant}})},
      {"Add", "xx", nothing, joined({sizes, masks, specials, {subnormal, wrap_around}})},
      {"Sub Sum Mean", "x+", nothing, joined({sizes, specials, {subnormal, wrap_around}}), 0.95},
      {"Mul PRelu", "xx", nothing, joined({sizes, specials, {subnormal, wrap_around}}), 0.52},
      {"GeGLU SwiGLU", "xx", nothing, sizes},
      {"LogCumSumExp", "x", first_axis, joined({rows, row_masks})},
      {"Div Mod", "xx", nothing, sizes},
      {"Pow", "x", nothing, sizes, 0.3},
      {"ReduceMax ReduceMin", "x", listed_axes, picks},
      {"ArgMax ArgMin", "x", first_axis, joined({rows, row_masks, {limits}})},
      {"TopK Hardmax", "x", last_axis, joined({rows, row_masks})},
      {"MaxPool GlobalMaxPool", "x", planes, joined({rows, {masked_row, not_a_number}})},
      {"Softmax LogSoftmax", "x", last_axis, joined({rows, row_masks})},
      {"ReduceLogSumExp", "x", listed_axes, joined({rows, row_masks})},
      {"ReduceSum ReduceMean ReduceL1 ReduceLogSum CumSum", "x", listed_axes, rows, 0.75},
      {"ReduceL2 ReduceSumSquare MeanVarianceNormalization", "x", listed_axes, rows, 0.3},
      {"LayerNormalization RMSNormalization SimplifiedLayerNormalization com.microsoft::SkipLayerNormalization "
       "com.microsoft::SkipSimplifiedLayerNormalization",
       "x", from_last_axis, rows},
      {"LpNormalization", "x", last_axis, rows},
      {"AveragePool GlobalAveragePool LpPool GlobalLpPool InstanceNormalization GroupNormalization BatchNormalization",
       "x", planes, rows},
      {"Conv ConvTranspose", "xx", planes, rows},
      {"MatMul Gemm", "xx", inner_size, rows, 0.35},
      {"com.microsoft::MatMulNBits", "x", inner_size, rows},
      {"MatMulInteger", "xx", inner_size, {limits}},
      {"ConvInteger", "xx", planes, {limits}},
      {"Attention", "xxx", planes, {large, negative, offset, tiny, constant}},
      {"Resize Upsample LRN", "x", planes, {large, negative, spike_last}},
      {"GridSample", "-x", planes, {ties}},
      {"ScatterElements ScatterND", "x-x", nothing, {large, wide}, 0.3},
  };
}

const OpClass* class_of(std::string_view op) {
  static const auto classes = op_classes();
  static const auto by_op = [] {
    std::unordered_map<std::string, const OpClass*> all;
    for (const auto& own : classes) {
      for (const auto& name : split(own.ops, ' ')) all[name] = &own;
    }
    return all;
  }();
  const auto found = by_op.find(std::string(op));
  return found == by_op.end() ? nullptr : found->second;
}

bool is_free(const OpClass* own, std::size_t slot) {
  if (own == nullptr) return false;
  return slot < own->free_slots.size() ? own->free_slots[slot] != '-' : own->free_slots.ends_with('+');
}

/// Inside a group these would reach ops that they do not suit.
bool needs_every_op(Profile profile) {
  return profile == Profile::limits || is_convention(profile) || name_of(profile) == "masks";
}

/// One op of a case, with the operands that it reads.
struct Reader {
  const program::Op& op;
  const Cutout& cutout;
  int opset = 0;

  std::int64_t integer(const char* name, std::int64_t fallback) const {
    const auto found = op.attributes.find(name);
    return found != op.attributes.end() && !found->second.integers.empty() ? found->second.integers[0] : fallback;
  }

  std::vector<double> recorded(std::size_t slot) const {
    const auto place =
        slot < op.inputs.size() ? std::ranges::find(cutout.operand_names, op.inputs[slot]) : cutout.operand_names.end();
    if (place == cutout.operand_names.end()) return {};
    const auto& value = cutout.operands[static_cast<std::size_t>(place - cutout.operand_names.begin())].value;
    if (!value || value->tensor() == nullptr) return {};
    const auto& tensor = value->tensors[0];
    return {std::from_range, std::views::iota(0UZ, tensor.type.count()) |
                                 std::views::transform([&](std::size_t i) { return tensor.number(i); })};
  }

  /// They may count from the end.
  Shape axes(Along along, std::size_t slot, std::int64_t rank) const {
    using enum Along;
    if (along == nothing || rank == 0) return {};
    if (op.name == "GroupNormalization") return {1, -1};
    if (along == planes) return {std::min<std::int64_t>(op.name == "Attention" ? rank - 2 : 2, rank - 1), -1};
    if (along == first_axis) return {integer("axis", 0)};
    if (along == from_last_axis) return {integer("axis", -1), -1};
    if (along == last_axis)
      return op.name.ends_with("max") && opset < 13 ? Shape{integer("axis", 1), -1} : Shape{integer("axis", -1)};
    if (along == inner_size)
      return {(slot == 1) != (integer(slot == 1 ? "transB" : "transA", 0) != 0) && rank > 1 ? -2 : -1};
    const auto given = recorded(1);
    if (!given.empty()) return {given.begin(), given.end()};
    const auto found = op.attributes.find("axes");
    return found != op.attributes.end() && !found->second.integers.empty() ? found->second.integers : Shape{0, -1};
  }

  void narrow(Domain& domain, std::size_t slot, const TensorType& type) const {
    const auto* own = class_of(op.name);
    const auto rank = std::ssize(type.shape);
    auto along = axes(own->along, slot, rank);
    for (auto& axis : along) axis = std::clamp<std::int64_t>(axis < 0 ? axis + rank : axis, 0, rank - 1);
    if (!along.empty()) {
      domain.first_axis = static_cast<std::size_t>(std::ranges::min(along));
      domain.end_axis = static_cast<std::size_t>(std::ranges::max(along)) + 1;
    }
    const bool is_comparison = op.name == "Equal" || op.name.starts_with("Greater") || op.name.starts_with("Less");
    domain.stays_near = is_comparison && slot == 1;
    domain.is_nonzero = domain.is_nonzero || domain.recipe.kind == Recipe::Kind::nonzero;
    domain.is_positive = domain.is_positive || (is_float(type.dtype) && domain.recipe.kind == Recipe::Kind::uniform &&
                                                domain.recipe.low > 0 && !op.name.starts_with("Cast"));
    if (const auto scale = recorded(1); op.name == "QuantizeLinear" && !scale.empty()) domain.step = scale[0];
    if (op.name == "GridSample") domain.step = 0.25;
  }
};

/// Nothing for an operand that decides neither a branch nor a number of turns.
std::optional<Domain::Kind> kind_that_steers(const program::Op& op, std::size_t slot, const Operand& operand) {
  using enum Domain::Kind;
  if ((op.name == "If" && slot == 0) || (op.name == "Loop" && slot == 1)) return operand.value ? condition : recipe;
  return op.name == "Loop" && slot == 0 && operand.value ? std::optional(turns) : std::nullopt;
}

/// Only indices that count from the end, where the recipe has any.
Recipe from_the_end(Recipe recipe, std::string_view op) {
  if (has_negative_indices(recipe, op) && recipe.kind == Recipe::Kind::steps) recipe.high = -1;
  return recipe;
}

Domain domain_of_operand(const Case& tested, std::size_t i, const program::Program& program) {
  using enum Domain::Kind;
  const auto& operand = tested.cutout.operands[i];
  const auto* type = operand.type.tensor();
  Domain domain{.kind = operand.value ? fixed : free, .recipe = tested.recipes[i]};
  const int opset = program.opsets.contains("") ? program.opsets.at("") : 0;
  bool is_read = false;
  for (const auto& op : program.graph.ops) {
    for (std::size_t slot = 0; slot < op.inputs.size() && type != nullptr; ++slot) {
      if (op.inputs[slot] != tested.cutout.operand_names[i]) continue;
      is_read = true;
      if (const auto kind = kind_that_steers(op, slot, operand)) return {.kind = *kind, .recipe = domain.recipe};
      if (domain.kind == free && !is_free(class_of(op.name), slot)) domain.kind = recipe;
      if (domain.kind == free) Reader{op, tested.cutout, opset}.narrow(domain, slot, *type);
    }
  }
  if (!is_read && domain.kind == free) domain.kind = recipe;
  return domain;
}

/// With each ATen op's kin in its place.
program::Program program_of(const Cutout& cutout) {
  auto program = program::Program::parse(std::as_bytes(std::span(cutout.skeleton)));
  for (auto& op : program.graph.ops) {
    auto kin = aten::is_call(op) ? aten::kin_of(op) : std::nullopt;
    if (!kin) continue;
    // The other operands keep to their recipes.
    for (const auto& name : op.inputs) {
      if (!std::ranges::contains(kin->op.inputs, name)) kin->op.inputs.push_back(name);
    }
    op = std::move(kin->op);
    program.opsets[""] = aten::kin_opset;
  }
  return program;
}

}  // namespace

EdgeData::EdgeData(const Case& tested) : case_(tested) {
  const auto program = program_of(tested.cutout);
  double share_of_bits = 1;
  std::map<Profile, std::size_t> takers{{Profile::other_branch, 0}, {Profile::no_turn, 0}};
  for (const auto& op : program.graph.ops) {
    const auto* own = class_of(op.name);
    is_pointwise_ = is_pointwise_ && own != nullptr && own->along == Along::nothing &&
                    !std::ranges::contains(own->profiles, Profile::negative_zero);
    if (own == nullptr) continue;
    share_of_bits = std::min(share_of_bits, own->share_of_bits);
    for (const auto profile : own->profiles) ++takers[profile];
  }
  for (std::size_t i = 0; i < tested.cutout.operands.size(); ++i) {
    auto& domain = domains_.emplace_back(domain_of_operand(tested, i, program));
    domain.share_of_bits = share_of_bits;
    if (has_negative_indices(domain.recipe, tested.qualified_op)) ++takers[Profile::negative];
  }
  // Ties that may round either way can all go the same way, and the bound of a later sum takes errors to be
  // independent.
  if (program.graph.ops.size() > 1 && std::ranges::contains(program.graph.ops, "QuantizeLinear", &program::Op::name))
    takers.erase(Profile::ties);
  // A convention is one op's, and would only show again in each group that holds it.
  for (const auto [profile, count] : takers) {
    if (!needs_every_op(profile) || (count == program.graph.ops.size() && (count == 1 || !is_convention(profile))))
      profiles_.push_back(profile);
  }
  for (const auto& output : program.graph.outputs) outputs_.push_back(output.type);
}

std::size_t EdgeData::room_for(Profile profile, bool of_weights) const {
  std::size_t rows = 0;
  std::size_t largest = 0;
  for (std::size_t i = 0; i < domains_.size(); ++i) {
    const auto& operand = case_.cutout.operands[i];
    const auto* type = operand.type.tensor();
    const auto kind = domains_[i].kind;
    if (type == nullptr || operand.constant != of_weights) continue;
    if (kind == Domain::Kind::condition && profile == Profile::other_branch) return 1;
    if (kind == Domain::Kind::turns && profile == Profile::no_turn) return 1;
    if (kind == Domain::Kind::recipe && profile == Profile::negative &&
        has_negative_indices(domains_[i].recipe, case_.qualified_op))
      return 1;
    // Random flags already give a pointwise op every combination.
    const bool is_moot = type->dtype == DType::boolean && domains_[i].first_axis == domains_[i].end_axis;
    if (kind == Domain::Kind::free && !is_moot && applies_to(profile, type->dtype) && type->count() > largest) {
      largest = type->count();
      rows = domains_[i].rows_in(*type);
    }
  }
  return rows;
}

std::vector<std::vector<Profile>> EdgeData::runs(bool of_weights, bool of_conventions) const {
  std::vector<std::vector<Profile>> all;
  std::size_t room = 0;
  for (const auto profile : profiles_) {
    const auto own = is_convention(profile) == of_conventions ? room_for(profile, of_weights) : 0;
    if (own == 0) continue;
    if (all.empty() || all.back().size() >= std::min(room, own)) {
      all.emplace_back();
      room = own;
    }
    all.back().push_back(profile);
  }
  const auto may_vary = [this](std::size_t i) {
    return !case_.cutout.operands[i].constant && domains_[i].kind != Domain::Kind::fixed;
  };
  if (all.empty() && !of_weights && !of_conventions &&
      std::ranges::any_of(std::views::iota(0UZ, domains_.size()), may_vary))
    all.emplace_back();
  return all;
}

std::vector<Feed> EdgeData::draw(std::vector<Feed> feeds, std::span<const Profile> profiles, bool of_weights,
                                 Precision precision, std::uint64_t seed) const {
  std::string salt = case_.id;
  for (const auto profile : profiles) salt += std::to_string(std::to_underlying(profile)) + ",";
  const auto has = [&](Profile profile) { return std::ranges::contains(profiles, profile); };
  std::uint64_t last_seed = 0;
  for (std::size_t i = 0; i < feeds.size(); ++i) {
    const auto& operand = case_.cutout.operands[i];
    const auto& domain = domains_[i];
    const auto* type = operand.type.tensor();
    if (operand.constant != of_weights || type == nullptr || type->dtype == DType::string) continue;
    if (!domain.stays_near) last_seed = hash64(salt + "/" + case_.cutout.operand_names[i], seed);
    const auto filled = [&](double value) {
      return Feed(Value::of(Tensor::of_numbers(*type, std::vector(type->count(), value))));
    };
    if (domain.kind == Domain::Kind::free) feeds[i] = opsieve::draw(*type, domain, profiles, precision, last_seed);
    if (domain.kind == Domain::Kind::recipe)
      feeds[i] =
          generate(operand.type, (has(Profile::negative) ? from_the_end : typical)(domain.recipe, case_.qualified_op),
                   last_seed);
    if (domain.kind == Domain::Kind::condition && has(Profile::other_branch) && type->count() == 1)
      feeds[i] = filled(feeds[i].value().tensors[0].number(0) == 0 ? 1 : 0);
    if (domain.kind == Domain::Kind::turns && has(Profile::no_turn)) feeds[i] = filled(0);
  }
  return feeds;
}

bool EdgeData::allows(std::span<const ValueType> outputs) const {
  return std::ranges::equal(outputs, outputs_, [](const ValueType& type, const DeclaredType& declared) {
    const auto fits = [](std::int64_t size, const Dim& dim) { return dim.size < 0 || dim.size == size; };
    return type.tensor() == nullptr || !declared.dims || std::ranges::equal(type.tensor()->shape, *declared.dims, fits);
  });
}

bool multiplies(const Cutout& cutout) {
  return std::ranges::any_of(program_of(cutout).graph.ops, [](const program::Op& op) {
    constexpr auto words =
        std::to_array<std::string_view>({"Attention", "Conv", "Einsum", "Gemm", "GRU", "LSTM", "MatMul", "RNN"});
    return std::ranges::any_of(words, [&](std::string_view word) { return op.name.contains(word); });
  });
}

}  // namespace opsieve
