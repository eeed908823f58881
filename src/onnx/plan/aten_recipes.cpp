#include "onnx/plan/aten_recipes.h"

#include <algorithm>

#include "base/text.h"
#include "onnx/aten/kin.h"
#include "onnx/graph/draft.h"

namespace opsieve {
namespace {

class AtenOperands {
 public:
  explicit AtenOperands(const OperandView& view) : view_(view), op_(program::read_op(*view.node().proto)), call_(op_) {}
  AtenOperands(const AtenOperands&) = delete;
  AtenOperands& operator=(const AtenOperands&) = delete;
  ~AtenOperands() = default;

  std::optional<Recipe> recipe_of(const Operand& operand) const {
    const auto& argument = call_.operands().at(operand.positions.at(0));
    const auto& type = operand.type.tensors.at(0);
    if (argument == "rstd" || argument == "save_invstd" || argument == "total_weight") return Recipe::uniform(0.5, 2);
    if (argument == "weight" && call_.has("target")) return Recipe::uniform(0.25, 2);
    if (argument == "running_var" && call_.name().ends_with("backward")) return Recipe::uniform(0.5, 2);
    if (type.dtype == DType::i64 || type.dtype == DType::i32) {
      if (auto indices = indices_for(argument, type)) return indices;
    }
    // The integers of an op that is not known are most often masks, indices or counts.
    const bool is_wide_integer = is_integer(type.dtype) && info(type.dtype).bits >= 32;
    return by_kin(operand, argument).or_else([&] {
      return is_wide_integer ? std::optional(Recipe::uniform(0, 1)) : std::nullopt;
    });
  }

 private:
  Shape shape_of(std::string_view argument) const {
    const auto slot = call_.slot(argument);
    const auto* type = slot ? view_.type(*slot) : nullptr;
    return type != nullptr ? type->shape : Shape();
  }

  std::int64_t size_of(std::string_view argument, std::int64_t axis) const {
    const auto shape = shape_of(argument);
    if (axis < 0) axis += std::ssize(shape);
    return axis >= 0 && axis < std::ssize(shape) ? std::max<std::int64_t>(shape[static_cast<std::size_t>(axis)], 1) : 1;
  }

  static Recipe up_to(std::int64_t limit) { return Recipe::steps(0, static_cast<double>(limit - 1)); }

  std::optional<Recipe> indices_for(const std::string& argument, const TensorType& type) const {
    const auto& name = call_.name();
    if (argument == "target") return up_to(size_of("self", shape_of("self").size() > 1 ? 1 : 0));
    if (argument.starts_with("indices[")) return listed_indices(argument, type);
    if (argument == "indices" && name.contains("embedding"))
      return up_to(call_.integer("num_weights", size_of("weight", 0)));
    if (argument == "indices" && name == "max_pool2d_with_indices_backward") return within_windows(type);
    if (argument != "index") return std::nullopt;
    const auto axis = call_.integer("dim", 0);
    // Plain writes to one place land in an unspecified order.
    if ((name != "scatter" && name != "index_copy") || type.shape.empty()) return up_to(size_of("self", axis));
    return Recipe{.kind = Recipe::Kind::distinct_along,
                  .limits = {size_of("self", axis)},
                  .axis = name == "scatter" ? (axis + std::ssize(type.shape)) % std::ssize(type.shape) : 0};
  }

  Recipe listed_indices(const std::string& argument, const TensorType& type) const {
    const auto axis_of = [](std::string_view one) {
      return parse_number<std::int64_t>(one.substr(8, one.size() - 9)).value_or(0);
    };
    const auto size = size_of("self", axis_of(argument));
    if (!call_.name().contains("put") || call_.integer("accumulate", 0) != 0)
      return Recipe::steps(static_cast<double>(-size), static_cast<double>(size - 1));
    if (std::cmp_less_equal(type.count(), size))
      return {.kind = Recipe::Kind::index_tuples, .limits = {size}, .distinct = true};
    // Each list is one digit of a counter, so no place is written twice.
    std::int64_t period = 1;
    for (const auto& other : call_.operands()) {
      if (other.starts_with("indices[") && axis_of(other) < axis_of(argument))
        period *= size_of("self", axis_of(other));
    }
    Shape digits(std::min(type.count(), static_cast<std::size_t>(period * size)));
    for (std::int64_t i = 0; auto& digit : digits) digit = i++ / period;
    return Recipe::cycle(std::move(digits));
  }

  /// A kernel may look for each position only in its own window.
  std::optional<Recipe> within_windows(const TensorType& type) const {
    if (type.shape.size() < 2 || type.count() == 0) return std::nullopt;
    const auto kernel = call_.per_axis("kernel_size", 2, {1});
    const auto stride = call_.per_axis("stride", 2, kernel);
    const auto padding = call_.per_axis("padding", 2, {0});
    const auto dilation = call_.per_axis("dilation", 2, {1});
    const Shape sizes{size_of("self", -2), size_of("self", -1)};
    const auto tap_of = [&](std::size_t axis, std::int64_t window, std::int64_t first) {
      for (auto tap = first; tap < first + kernel[axis]; ++tap) {
        const auto place = (window * stride[axis]) - padding[axis] + (tap % kernel[axis] * dilation[axis]);
        if (place >= 0 && place < sizes[axis]) return place;
      }
      return std::int64_t{0};
    };
    Shape positions;
    for (std::int64_t y = 0; y < type.shape.end()[-2]; ++y) {
      for (std::int64_t x = 0; x < type.shape.back(); ++x)
        positions.push_back((tap_of(0, y, x + y) * sizes[1]) + tap_of(1, x, (x * x / 2) + y));
    }
    return Recipe::cycle(std::move(positions));
  }

  std::optional<Recipe> by_kin(const Operand& operand, const std::string& argument) const {
    const auto kin = aten::kin_of(op_);
    if (!kin || !std::ranges::contains(kin->arguments, argument)) return std::nullopt;
    std::vector<Operand> operands;
    Operand own;
    for (std::size_t slot = 0; slot < kin->arguments.size(); ++slot) {
      const auto& name = kin->arguments[slot];
      const auto* type = call_.slot(name).transform([&](std::size_t i) { return view_.type(i); }).value_or(nullptr);
      const auto scalar = call_.slot(name).and_then([&](std::size_t i) { return view_.scalar(i); });
      const auto numbers = scalar ? std::vector{*scalar} : call_.numbers(name);
      if (type == nullptr && numbers.size() != 1) continue;
      const TensorType plain{.dtype = DType::f64};
      auto& other = operands.emplace_back(Operand{.positions = {slot}, .type = ValueType::of(type ? *type : plain)});
      if (numbers.size() == 1) other.value = Value::of(Tensor::of_numbers(plain, numbers));
      if (name == argument && own.positions.empty()) own = {.positions = {slot}, .type = operand.type};
    }
    if (own.positions.empty()) return std::nullopt;
    const auto node = node_of(kin->op, aten::kin_opset);
    return recipe_for({*node, operands}, own);
  }

  const OperandView& view_;
  program::Op op_;
  aten::Call call_;
};

}  // namespace

std::optional<Recipe> aten_recipe(const OperandView& view, const Operand& operand) {
  return AtenOperands(view).recipe_of(operand);
}

}  // namespace opsieve
