// ATen's reductions, norms, products and windows.
#include "oracle/aten/formula.h"

namespace opsieve::oracle {
namespace {

Step reduced(const AtenCall& c, std::string op, const Array& x, Index keeps) {
  return c.step(std::move(op), {x, c.list(c.integers("dim"))}, {{"keepdims", keeps}});
}

/// Sums and products of integers are in 64 bits.
Array summed_operand(const AtenCall& c) {
  const auto x = c["self"];
  return c.cast(x, c.has("dtype") ? c.dtype("dtype") : (x.is_real() ? x.dtype() : DType::i64));
}

Step position_of(const AtenCall& c, std::string op) {
  const auto x = c["self"];
  if (!c.has("dim")) return c.step(std::move(op), {x.reshaped({x.count()})}, {{"keepdims", Index{0}}});
  return c.step(std::move(op), {x}, {{"axis", c.integer("dim", 0)}, {"keepdims", c.integer("keepdim", 0)}});
}

Step extreme(const AtenCall& c) {
  if (c.has("other")) return c.kin();
  if (c.node.wants(1)) c.node.give(1, Array(position_of(c, c.name() == "max" ? "ArgMax" : "ArgMin")));
  const bool is_of_flags = c.name() == "any" || c.name() == "all";
  return reduced(c, c.kin().op, is_of_flags ? c.as(DType::boolean, "self") : c["self"], c.integer("keepdim", 0));
}

Step variance(const AtenCall& c) {
  const auto x = c["self"];
  const Array mean = reduced(c, "ReduceMean", x, 1);
  const Array squares = reduced(c, "ReduceSumSquare", c.step("Sub", {x, mean}), c.integer("keepdim", 0));
  const auto count = static_cast<double>(x.count()) / static_cast<double>(std::max<Index>(mean.count(), 1));
  const double correction = c.number("correction", c.number("unbiased", 1));
  if (c.node.wants(1)) c.node.give(1, mean.reshaped(squares.shape()));
  const auto quotient = c.step("Div", {squares, c.scalar(x.dtype(), count - correction)});
  return c.name() == "std" ? c.step("Sqrt", {quotient}) : quotient;
}

/// A weight that is left out is ones, and a bias zeros.
Step normalised(const AtenCall& c, Settings settings) {
  const auto x = c["input"];
  const auto shape = c.has("normalized_shape") ? c.integers("normalized_shape") : Shape{x.size(1)};
  settings["epsilon"] = c.number("eps", 2 * rounding_of(DType::f32).unit);
  settings["axis"] = -std::ssize(shape);
  auto step = c.kin(std::move(settings));
  for (std::size_t slot = 1; slot < step.inputs.size(); ++slot) {
    if (!step.inputs[slot])
      step.inputs[slot] = c.step("Expand", {c.scalar(x.dtype(), slot == 1 ? 1 : 0), c.list(shape)});
  }
  return step;
}

Step linear(const AtenCall& c) {
  const auto x = c["input"];
  const auto weight = c["weight"];
  // Gemm sums the bias with the products, and only a last step can give a sample.
  if (x.rank() == 2) return c.kin({{"transB", Index{1}}});
  auto product = c.step("MatMul", {x, c.step("Transpose", {weight})});
  if (!c.has("bias")) return product;
  auto shape = x.shape();
  shape.back() = 1;
  const auto rows =
      c.step("Concat", {x, c.step("Expand", {c.scalar(x.dtype(), 1), c.list(shape)})}, {{"axis", Index{-1}}});
  const auto columns = c.step("Concat", {weight, c["bias"].reshaped({weight.size(0), 1})}, {{"axis", Index{1}}});
  return c.step("MatMul", {rows, c.step("Transpose", {columns})});
}

Settings window_of(const AtenCall& c, std::size_t axes, const Shape& usual_stride) {
  auto pads = c.per_axis("padding", axes, {0});
  pads.append_range(Shape(pads));
  return {{"strides", c.per_axis("stride", axes, usual_stride)},
          {"pads", pads},
          {"dilations", c.per_axis("dilation", axes, {1})}};
}

Step convolve(const AtenCall& c) {
  const auto axes = at(std::max<Index>(c["weight"].rank() - 2, 0));
  auto step = c.kin(window_of(c, axes, {1}));
  step.settings["group"] = c.integer("groups", 1);
  if (c.integer("transposed", 0) != 0) step.op = "ConvTranspose";
  if (step.op == "ConvTranspose") step.settings["output_padding"] = c.per_axis("output_padding", axes, {0});
  if (c.text("padding") != "same") return step;
  step.settings.erase("pads");
  step.settings["auto_pad"] = std::string("SAME_UPPER");
  return step;
}

Step pooled(const AtenCall& c) {
  const auto x = c["self"];
  const auto axes = at(std::max<Index>(x.rank() - 2, 0));
  const auto kernel = c.per_axis("kernel_size", axes, {1});
  auto step = c.kin(window_of(c, axes, kernel));
  step.settings["kernel_shape"] = kernel;
  step.settings["ceil_mode"] = c.integer("ceil_mode", 0);
  step.settings["count_include_pad"] = c.integer("count_include_pad", 1);
  // PyTorch counts positions within each plane.
  if (c.node.wants(1))
    c.node.give(1, Array(c.step("Mod", {step.run(2, false)[1].items.at(0), c.list({count_of(x.shape(), 2)})})));
  return step;
}

Step attend(const AtenCall& c) {
  require(c["query"].rank() == 4, "its formula takes four axes");
  auto step = c.kin({{"is_causal", c.integer("is_causal", 0)}});
  if (c.has("scale")) step.settings["scale"] = c.number("scale", 1);
  return step;
}

const Formulas layer_formulas{
    {"sum mean prod logsumexp",
     [](const AtenCall& c) { return reduced(c, c.kin().op, summed_operand(c), c.integer("keepdim", 0)); }},
    {"linalg_vector_norm",
     [](const AtenCall& c) {
       return reduced(c, c.number("ord", 2) == 1 ? "ReduceL1" : "ReduceL2", summed_operand(c), c.integer("keepdim", 0));
     }},
    {"amax amin max min any all", extreme},
    {"argmax argmin", [](const AtenCall& c) { return position_of(c, c.kin().op); }},
    {"var var_mean std", variance},
    {"cumsum", [](const AtenCall& c) { return c.step("CumSum", {summed_operand(c), c.as(DType::i64, "dim")}); }},
    {"softmax _softmax _safe_softmax log_softmax _log_softmax",
     [](const AtenCall& c) { return c.step(c.kin().op, {summed_operand(c)}, {{"axis", c.integer("dim", -1)}}); }},
    {"layer_norm native_layer_norm rms_norm instance_norm", [](const AtenCall& c) { return normalised(c, {}); }},
    {"group_norm native_group_norm",
     [](const AtenCall& c) { return normalised(c, {{"num_groups", c.integer("num_groups", c.integer("group", 1))}}); }},
    {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional "
     "_native_batch_norm_legit_no_training",
     [](const AtenCall& c) { return normalised(c, {{"training_mode", c.integer("training", 0)}}); }},
    {"mm bmm matmul", [](const AtenCall& c) { return c.kin(); }},
    {"addmm",
     [](const AtenCall& c) { return c.kin({{"alpha", c.number("alpha", 1)}, {"beta", c.number("beta", 1)}}); }},
    {"linear", linear},
    {"conv1d conv2d conv3d convolution conv_transpose1d conv_transpose2d conv_transpose3d", convolve},
    {"max_pool1d max_pool2d max_pool3d max_pool2d_with_indices max_pool3d_with_indices avg_pool1d avg_pool2d "
     "avg_pool3d",
     pooled},
    {"adaptive_avg_pool1d adaptive_avg_pool2d _adaptive_avg_pool2d", [](const AtenCall& c) { return c.kin(); }},
    {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", attend},
    {"scatter_add",
     [](const AtenCall& c) { return c.kin({{"axis", c.integer("dim", 0)}, {"reduction", std::string("add")}}); }},
};

}  // namespace
}  // namespace opsieve::oracle
