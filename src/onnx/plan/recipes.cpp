#include "onnx/plan/recipes.h"

#include <algorithm>
#include <cmath>
#include <initializer_list>

#include "onnx/plan/aten_recipes.h"
#include "onnx/plan/roles.h"

namespace opsieve {
namespace {

using Ops = std::initializer_list<std::string_view>;

bool is(const Slot& slot, Ops ops, std::size_t index) {
  return slot.index == index && std::ranges::contains(ops, slot.op);
}

Recipe below(std::int64_t limit) { return Recipe::steps(0, static_cast<double>(limit - 1)); }

Recipe whole_range(DType dtype) { return Recipe::uniform(range_of(dtype).low, range_of(dtype).high); }

/// For GatherND and ScatterND, whose last axis lists one index for each leading axis of the data.
std::optional<Recipe> index_tuples(const OperandView& view, bool distinct) {
  const auto* data = view.type(0);
  const auto* indices = view.type(1);
  if (data == nullptr || indices == nullptr || indices->shape.empty()) return std::nullopt;
  const auto skipped = view.node().int_attribute("batch_dims", 0);
  const auto width = indices->shape.back();
  if (skipped < 0 || skipped > std::ssize(data->shape) - width) return std::nullopt;
  const auto first = data->shape.begin() + skipped;
  return Recipe{.kind = Recipe::Kind::index_tuples,
                .limits = Shape(first, first + width),
                .distinct = distinct,
                .from_end = view.node().op == "GatherND"};
}

std::int64_t size_at(const OperandView& view, std::size_t operand, std::optional<std::size_t> axis) {
  const auto* type = view.type(operand);
  return type != nullptr && axis && *axis < type->shape.size() ? type->shape[*axis] : 1;
}

/// For an operand that counts from 0 up to a size.
std::optional<Recipe> table_domain(const OperandView& view, const Slot& slot) {
  const auto* data = view.type(0);
  if (is(slot, {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}, 1)) return below(size_at(view, 0, 1));
  if (is(slot, {"GroupedMatMul"}, 2)) return below(size_at(view, 1, 0));
  if (is(slot, {"Pack"}, 0)) {
    const auto bits = std::clamp<std::int64_t>(view.node().int_attribute("bits", 1), 1, 8);
    return below(view.node().int_attribute("radix", std::int64_t{1} << bits));
  }
  if (is(slot, {"RoiAlign"}, 2)) return below(size_at(view, 0, 0));
  if (is(slot, {"RotaryEmbedding"}, 3)) return below(size_at(view, 1, 0));
  if (is(slot, {"com.microsoft::RotaryEmbedding"}, 1)) return below(size_at(view, 2, 0));
  if (is(slot, {"com.microsoft::EmbedLayerNormalization"}, 0)) return below(size_at(view, 2, 0));
  if (is(slot, {"com.microsoft::GatherBlockQuantized"}, 1)) return below(size_at(view, 0, 0));
  if (is(slot, {"ai.onnx.ml::ArrayFeatureExtractor"}, 1)) {
    return below(data != nullptr && !data->shape.empty() ? data->shape.back() : 1);
  }
  return std::nullopt;
}

/// Plain writes to one place land in an unspecified order, so scattered indices repeat only under a reduction.
std::optional<Recipe> index_domain(const OperandView& view, const Slot& slot) {
  const auto* data = view.type(0);
  const auto reduction = view.node().string_attribute("reduction");
  const bool accumulates = !reduction.empty() && reduction != "none";
  if (is(slot, {"Gather", "GatherElements"}, 1) || (accumulates && is(slot, {"ScatterElements"}, 1))) {
    const auto limit = static_cast<double>(size_at(view, 0, view.axis(0)));
    return Recipe::steps(slot.version >= 11 ? -limit : 0, limit - 1);
  }
  if (is(slot, {"GatherND", "ScatterND"}, 1))
    return index_tuples(view, slot.op == "ScatterND" && !accumulates).value_or(below(1));
  if (is(slot, {"Scatter", "ScatterElements"}, 1)) {
    const auto axis = view.axis(0);
    const auto* indices = view.type(1);
    if (!axis || indices == nullptr || *axis >= indices->shape.size()) return below(1);
    return Recipe{.kind = Recipe::Kind::distinct_along,
                  .limits = {size_at(view, 0, axis)},
                  .axis = static_cast<std::int64_t>(*axis),
                  .from_end = slot.version >= 11};
  }
  if (is(slot, {"MaxUnpool"}, 1) && data != nullptr) {
    return Recipe{
        .kind = Recipe::Kind::index_tuples, .limits = {static_cast<std::int64_t>(data->count())}, .distinct = true};
  }
  if (is(slot, {"OneHot"}, 0)) {
    const double depth = view.scalar(1).value_or(1);
    return Recipe::steps(slot.version >= 11 ? -depth : 0, depth - 1);
  }
  return table_domain(view, slot);
}

std::optional<Recipe> power_domain(const OperandView& view, const Slot& slot, DType dtype) {
  if (slot.index == 1) {
    const auto* base = view.type(0);
    if (base == nullptr || !is_float(base->dtype)) return Recipe::steps(0, 3);
    return view.scalar(0).value_or(1) < 0 ? Recipe::steps(-2, 3) : Recipe::uniform(-2, 3);
  }
  const auto exponent = view.scalar(1);
  if (!exponent || *exponent != std::floor(*exponent)) return Recipe::uniform(0.25, 4);
  if (*exponent < 0) return Recipe::nonzero(0.5, 4);
  return is_float(dtype) ? std::nullopt : std::optional(Recipe::uniform(-4, 4));
}

/// A value outside the target type casts to anything.
std::optional<Recipe> cast_domain(const OperandView& view, const Slot& slot, DType dtype) {
  if (dtype == DType::string) return Recipe::steps(0, 100);
  const auto* like = view.type(1);
  const auto target = like != nullptr ? like->dtype : dtype_from_onnx(view.node().int_attribute("to", 0));
  if (slot.op != view.node().qualified_op || !target || *target == DType::string) return std::nullopt;
  if (*target == DType::boolean) return Recipe::steps(-3, 3, is_float(dtype) ? 0.5 : 1);
  const auto general = general_recipe(dtype);
  const auto [low, high] = range_of(*target);
  // Runtimes differ on whether a cast to a packed integer rounds or truncates.
  if (is_integer(*target) && info(*target).bits < 8) return Recipe::steps(low, high);
  if (low <= general.low && high >= general.high) return std::nullopt;
  return Recipe::uniform(std::max(low, general.low), std::min(high, general.high));
}

/// Keeps sums near the size of one input, so that a lost bias shows and half floats do not overflow.
std::optional<Recipe> weight_recipe(const OperandView& view, const Slot& slot, const TensorType& type) {
  const auto& shape = type.shape;
  const bool is_weight = is(slot, {"Conv", "ConvTranspose", "DeformConv", "Gemm", "GRU", "LSTM", "MatMul", "RNN"}, 1) ||
                         is(slot, {"GRU", "LSTM", "RNN"}, 2) ||
                         (slot.op.contains("::") && role_of(slot) == Role::weight);
  if (!is_weight || !is_float(type.dtype) || shape.size() < 2 || type.count() == 0) return std::nullopt;
  auto terms = static_cast<double>(shape.back());
  if (slot.op == "MatMul" || (slot.op == "Gemm" && view.node().int_attribute("transB", 0) == 0)) {
    terms = static_cast<double>(shape[shape.size() - 2]);
  } else if (slot.op.contains("Conv")) {
    terms = static_cast<double>(type.count()) / static_cast<double>(shape[slot.op == "ConvTranspose" ? 1 : 0]);
  }
  const double limit = std::sqrt(3 / terms);
  return Recipe::uniform(-limit, limit);
}

/// Thirds of a step cover the range and its ends, and never fall on a rounding tie.
std::optional<Recipe> quantize_recipe(const OperandView& view) {
  const auto scale = view.scalar(1);
  const auto* zero = view.type(2);
  const auto target =
      zero != nullptr ? zero->dtype : dtype_from_onnx(view.node().int_attribute("output_dtype", 0)).value_or(DType::u8);
  if (!scale || !(*scale > 0) || std::isinf(*scale) || !is_integer(target)) return std::nullopt;
  const double offset = view.scalar(2).value_or(0);
  const auto [low, high] = range_of(target);
  return Recipe::steps(3 * (low - offset - 4), 3 * (high - offset + 4), *scale / 3);
}

/// Values on both sides of a scalar threshold, and equal to it; or few enough values that two operands often tie.
Recipe comparison_recipe(const OperandView& view, const Slot& slot) {
  const double other = view.scalar(slot.index == 0 ? 1 : 0).value_or(0);
  if (!std::isfinite(other)) return {.kind = Recipe::Kind::specials, .low = -4, .high = 4};
  if (other == std::floor(other) && std::abs(other) < 1e15) return Recipe::steps(other - 2, other + 2);
  return other > 0 ? Recipe::steps(-1, 3, other) : Recipe::steps(-3, 1, -other);
}

Recipe around_bounds(const OperandView& view) {
  const auto& node = view.node();
  auto recipe = Recipe::uniform(-8, 8);
  for (const auto bound : {view.scalar(0), view.scalar(1), view.scalar(2), node.float_attribute("min"),
                           node.float_attribute("max"), node.float_attribute("alpha")}) {
    // A larger one stands for "no bound".
    if (!bound || !(std::abs(*bound) < 1e7)) continue;
    recipe.low = std::min(recipe.low, 1.5 * *bound);
    recipe.high = std::max(recipe.high, 1.5 * *bound);
  }
  return recipe;
}

/// Data small enough that losing an epsilon, or a tiny added constant, changes the result.
std::optional<Recipe> small_recipe(const OperandView& view, const Slot& slot) {
  double scale = 0;
  if (is(slot,
         {"GroupNormalization", "InstanceNormalization", "LayerNormalization", "RMSNormalization",
          "SimplifiedLayerNormalization"},
         0)) {
    scale = std::max(4 * std::sqrt(view.node().float_attribute("epsilon").value_or(1e-5)), 0.004);
  } else if (slot.op == "Add" || slot.op == "Sub") {
    scale = 10 * std::abs(view.scalar(slot.index == 0 ? 1 : 0).value_or(0));
  }
  return scale > 1e-30 && scale < 1 ? std::optional(Recipe::uniform(-4 * scale, 5 * scale)) : std::nullopt;
}

/// Weights and bias that keep a requantized sum off the output's limits, where a wrong one would look right.
std::optional<Recipe> requantized_recipe(const OperandView& view, const Slot& slot, const TensorType& type) {
  const bool is_bias = is(slot, {"QLinearConv"}, 8);
  if ((!is_bias && !is(slot, {"QLinearConv", "QLinearMatMul"}, 3)) || type.count() == 0) return std::nullopt;
  const double step = view.first(6).value_or(0) / (view.first(1).value_or(0) * view.first(4).value_or(0));
  if (!std::isnormal(step) || step < 0 || step > 1e7) return std::nullopt;
  if (is_bias) return Recipe::uniform(-30 * step, 30 * step);
  if (type.shape.size() < 2) return std::nullopt;
  const auto outputs = slot.op == "QLinearConv" ? type.shape.front() : type.shape.back();
  const double reach =
      std::clamp(step / std::sqrt(static_cast<double>(type.count()) / static_cast<double>(outputs)), 2.0, 127.0);
  const double zero = view.first(5).value_or(0);
  return Recipe::uniform(zero - reach, zero + reach);
}

std::optional<Recipe> integer_recipe(const OperandView& view, const Slot& slot, DType dtype) {
  const auto& node = view.node();
  const auto bits = info(dtype).bits;
  // Overflow is unspecified, so sums, products and differences must fit.
  if (slot.op == "Sub" && is_unsigned(dtype) && slot.index == 0) {
    const double other = view.scalar(1).value_or(9);
    return Recipe::uniform(other, other + 9);
  }
  const Ops arithmetic{"Abs", "Add", "CumSum", "Div", "Einsum", "Gemm", "MatMul", "Mod", "Mul", "Neg", "Sub", "Sum"};
  const bool overflows = std::ranges::contains(arithmetic, slot.op) || slot.op.starts_with("Reduce");
  if (overflows) return bits <= 16 || slot.op == "Sub" ? Recipe::uniform(-9, 9) : Recipe::uniform(-100, 100);
  // An unknown op's integers are most often masks, indices or counts.
  if (bits >= 32 && node.definition == Definition::custom) return Recipe::uniform(0, 1);
  if (bits >= 32 && node.has_body) return Recipe::uniform(1, 9);
  return std::nullopt;
}

std::optional<Recipe> revealing_recipe(const OperandView& view, const Slot& slot, const TensorType& type) {
  const auto any_slot_of = [&](Ops ops) { return std::ranges::contains(ops, slot.op); };
  if (any_slot_of({"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"})) return comparison_recipe(view, slot);
  if (is(slot, {"Clip", "ThresholdedRelu"}, 0) || any_slot_of({"Max", "Min"})) return around_bounds(view);
  if (is(slot, {"Clip"}, 1)) return Recipe::uniform(-3, -1);
  if (is(slot, {"Clip"}, 2)) return Recipe::uniform(1, 3);
  if (any_slot_of({"NonZero", "Sign", "Unique"})) return Recipe::steps(-2, 2);
  if (view.node().int_attribute("select_last_index", 0) != 0) return Recipe::steps(-2, 2);
  if (any_slot_of({"Ceil", "Floor", "Round"})) return Recipe::steps(-16, 16, 0.25);
  if (any_slot_of({"IsInf", "IsNaN"})) return Recipe{.kind = Recipe::Kind::specials, .low = -4, .high = 4};
  if (is(slot, {"CumProd", "ReduceProd"}, 0)) return Recipe::nonzero(0.9, 1.1);
  // Wider scores would magnify the rounding of half floats past any useful bound.
  if (slot.op.contains("Attention") && is_float(type.dtype) && slot.index < 3) return Recipe::uniform(-1, 1);
  // The op derives a step of 3/64 from this range, so no value falls on a rounding tie.
  if (is(slot, {"DynamicQuantizeLinear"}, 0)) return Recipe::steps(-300, 465, 1.0 / 64);
  if (is(slot, {"GridSample"}, 1)) return Recipe::uniform(-1.1, 1.1);
  if (is(slot, {"QuantizeLinear", "com.microsoft::QuantizeLinear"}, 0)) return quantize_recipe(view);
  if (is_integer(type.dtype)) {
    return requantized_recipe(view, slot, type).or_else([&] { return integer_recipe(view, slot, type.dtype); });
  }
  return small_recipe(view, slot).or_else([&] { return weight_recipe(view, slot, type); });
}

}  // namespace

const Operand* OperandView::find(std::size_t slot) const {
  if (slot >= node_.slot_count) return nullptr;
  const auto found = std::ranges::find_if(
      operands_, [=](const Operand& operand) { return std::ranges::contains(operand.positions, slot); });
  return found != operands_.end() ? &*found : nullptr;
}

const TensorType* OperandView::type(std::size_t slot) const {
  const auto* operand = find(slot);
  return operand != nullptr ? operand->type.tensor() : nullptr;
}

std::optional<double> OperandView::scalar(std::size_t slot) const {
  const auto* tensor = type(slot);
  return tensor != nullptr && tensor->count() == 1 ? first(slot) : std::nullopt;
}

std::optional<double> OperandView::first(std::size_t slot) const {
  const auto* operand = find(slot);
  const auto* tensor = operand != nullptr && operand->value ? operand->value->tensor() : nullptr;
  if (tensor == nullptr || tensor->type.count() == 0 || tensor->type.dtype == DType::string) return std::nullopt;
  return tensor->number(0);
}

std::optional<std::size_t> OperandView::axis(std::int64_t fallback) const {
  const auto* data = type(0);
  if (data == nullptr) return std::nullopt;
  const auto rank = std::ssize(data->shape);
  const auto given = node_.int_attribute("axis", fallback);
  if (given < -rank || given >= rank) return std::nullopt;
  return static_cast<std::size_t>(given < 0 ? given + rank : given);
}

std::optional<Recipe> domain_of(const OperandView& view, const Slot& slot, DType dtype) {
  if (is(slot, {"Cast", "CastLike"}, 0)) return cast_domain(view, slot, dtype);
  if (dtype == DType::string) return std::nullopt;
  // The view describes the outer node, and says nothing of the operands of an op inside it.
  const OperandView own = view.node().has_body ? OperandView(view.node(), {}) : view;
  if (slot.op == "Pow") return power_domain(own, slot, dtype);
  if (is(slot, {"Log", "ReduceLogSum", "Sqrt"}, 0)) return Recipe::uniform(0.05, 4);
  if (is(slot, {"Log1p"}, 0)) return Recipe::uniform(-0.95, 4);
  if (is(slot, {"Reciprocal"}, 0) || is(slot, {"Div", "Mod"}, 1)) return Recipe::nonzero(0.5, 4);
  if (is(slot, {"Acos", "Asin", "Atanh"}, 0)) return Recipe::uniform(-0.95, 0.95);
  if (is(slot, {"Acosh"}, 0)) return Recipe::uniform(1.05, 5);
  if (is(slot, {"Bernoulli"}, 0)) return Recipe::uniform(0, 1);
  if (is(slot, {"BitShift"}, 1)) return Recipe::steps(0, 7);
  if (is(slot, {"BatchNormalization"}, 4)) return Recipe::uniform(0.002, 0.05);  // small, so that epsilon counts
  if (is(slot, {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}, 2)) {
    return Recipe::uniform(0.25, 2);
  }
  if (is(slot, {"RoiAlign"}, 1)) return Recipe::cycle({0, 1, 4, 5, 2, 0, 7, 3, 1, 1, 2, 6});
  if (is(slot, {"MaxRoiPool"}, 1)) return Recipe::cycle({0, 0, 1, 4, 5, 0, 2, 0, 7, 3});
  if (is_quantization_scale(slot)) return Recipe::uniform(0.02, 0.1);
  return index_domain(own, slot);
}

Recipe recipe_for(const OperandView& view, const Operand& operand) {
  if (operand.type.tensors.empty()) return {};
  const auto& type = operand.type.tensors.front();
  if (view.node().is_aten()) return aten_recipe(view, operand).value_or(general_recipe(type.dtype));
  std::vector<Slot> readers;
  for (const auto position : operand.positions) readers.append_range(view.node().readers[position]);
  for (const auto& slot : readers) {
    if (auto domain = domain_of(view, slot, type.dtype)) return *domain;
  }
  auto recipe = general_recipe(type.dtype);
  if (type.dtype == DType::string) {
    // An encoder's own keys, so that lookups hit as well as miss.
    recipe.words.append_range(view.node().listed_strings());
    return recipe;
  }
  if (type.dtype == DType::boolean || readers.empty()) return recipe;
  const OperandView own = view.node().has_body ? OperandView(view.node(), {}) : view;
  return revealing_recipe(own, readers.front(), type).value_or(recipe);
}

bool has_negative_indices(const Recipe& recipe, std::string_view op) {
  const bool indexes = op.contains("Gather") || op.contains("Scatter") || op.contains("OneHot");
  return recipe.from_end || (indexes && recipe.kind == Recipe::Kind::steps && recipe.low == -recipe.high - 1);
}

Recipe typical(Recipe recipe, std::string_view op) {
  if (has_negative_indices(recipe, op)) recipe.low = 0;
  recipe.from_end = false;
  return recipe;
}

Recipe general_recipe(DType dtype) {
  if (dtype == DType::string) return {.words = {"", "a", "red", "Green", "two words", "42"}};
  if (dtype == DType::f8e8m0) return Recipe::uniform(0.25, 8);
  // Off centre, so that a mean or a sum does not cancel to rounding noise.
  if (is_float(dtype)) return Recipe::uniform(-4, 5);
  return info(dtype).bits <= 8 ? whole_range(dtype) : Recipe::uniform(-30'000, 30'000);
}

}  // namespace opsieve
