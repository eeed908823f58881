// ATen's ops on single elements.
#include <numbers>

#include "oracle/aten/formula.h"

namespace opsieve::oracle {
namespace {

Step on_pair(const AtenCall& c, std::string op, DType dtype) {
  return c.step(std::move(op), {c.as(dtype, "self"), c.as(dtype, "other")});
}

Step on_promoted_pair(const AtenCall& c) { return on_pair(c, c.kin().op, c.promoted({"self", "other"})); }

/// x times the scalar argument.
Array scaled_by(const AtenCall& c, const Array& x, std::string_view factor) {
  return c.number(factor, 1) == 1 ? x : c.step("Mul", {x, c.as(x.dtype(), factor)});
}

Step add_or_subtract(const AtenCall& c) {
  const auto dtype = c.promoted({"self", "other"});
  const bool is_reversed = c.name() == "rsub";
  return c.step(c.kin().op, {c.as(dtype, is_reversed ? "other" : "self"),
                             scaled_by(c, c.as(dtype, is_reversed ? "self" : "other"), "alpha")});
}

Step divide(const AtenCall& c) {
  const auto mode = c.name() == "floor_divide" ? "floor" : c.text("rounding_mode");
  const auto dtype = c.promoted({"self", "other"});
  if (mode.empty()) return on_pair(c, "Div", is_float(dtype) ? dtype : DType::f32);
  auto quotient = on_pair(c, "Div", dtype);
  if (!is_float(dtype) && mode == "floor")
    return c.step("Div", {c.step("Sub", {c.as(dtype, "self"), on_pair(c, "Mod", dtype)}), c.as(dtype, "other")});
  if (!is_float(dtype)) return quotient;
  if (mode == "floor") return c.step("Floor", {quotient});
  return c.step("Mul", {c.step("Sign", {quotient}), c.step("Floor", {c.step("Abs", {quotient})})});
}

Step clamp(const AtenCall& c) {
  const auto dtype = c.promoted({"self", "min", "max"});
  auto result = c.step("Identity", {c.as(dtype, "self")});
  for (const auto& [op, name] : {std::pair("Max", "min"), {"Max", "min_val"}, {"Min", "max"}, {"Min", "max_val"}}) {
    if (!c.has(name) || c.text(name) == "None") continue;
    result.inputs = {Array(result), c.as(dtype, name)};
    result.op = op;
  }
  return result;
}

Step on_bits(const AtenCall& c) {
  auto step = on_promoted_pair(c);
  if (c.promoted({"self", "other"}) == DType::boolean) step.op.erase(0, std::string_view("Bitwise").size());
  return step;
}

Step logarithm(const AtenCall& c, double factor) {
  return c.step("Mul", {c.kin(), c.scalar(c["self"].dtype(), factor)});
}

const Formulas pointwise_formulas{
    {"abs acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 floor log log1p mish neg reciprocal relu round "
     "selu sigmoid sign sin sinh sqrt tan tanh silu hardswish isnan isinf square softplus",
     [](const AtenCall& c) { return c.kin(); }},
    {"rsqrt", [](const AtenCall& c) { return c.step("Reciprocal", {c.kin()}); }},
    {"log2", [](const AtenCall& c) { return logarithm(c, std::numbers::log2e); }},
    {"log10", [](const AtenCall& c) { return logarithm(c, std::numbers::log10e); }},
    {"gelu", [](const AtenCall& c) { return c.kin({{"approximate", c.text("approximate")}}); }},
    {"elu celu", [](const AtenCall& c) { return c.kin({{"alpha", c.number("alpha", 1)}}); }},
    {"hardsigmoid", [](const AtenCall& c) { return c.kin({{"alpha", 1.0 / 6}}); }},
    {"leaky_relu", [](const AtenCall& c) { return c.kin({{"alpha", c.number("negative_slope", 0.01)}}); }},
    {"clamp clamp_min clamp_max clip hardtanh", clamp},
    {"relu6",
     [](const AtenCall& c) { return c.step("Min", {c.step("Relu", {c["self"]}), c.scalar(c["self"].dtype(), 6)}); }},
    {"add sub rsub", add_or_subtract},
    {"mul maximum minimum remainder eq gt ge lt le", on_promoted_pair},
    {"ne", [](const AtenCall& c) { return c.step("Not", {on_promoted_pair(c)}); }},
    {"div floor_divide", divide},
    {"fmod",
     [](const AtenCall& c) {
       auto step = on_promoted_pair(c);
       step.settings["fmod"] = Index{1};
       return step;
     }},
    {"pow",
     [](const AtenCall& c) {
       const auto dtype = c.promoted({"self", "exponent"});
       return c.step("Pow", {c.as(dtype, "self"), c.as(dtype, "exponent")});
     }},
    {"bitwise_and __and__ bitwise_or __or__ bitwise_xor", on_bits},
    {"logical_and", [](const AtenCall& c) { return on_pair(c, "And", DType::boolean); }},
    {"logical_or", [](const AtenCall& c) { return on_pair(c, "Or", DType::boolean); }},
    {"logical_not", [](const AtenCall& c) { return c.step("Not", {c.as(DType::boolean, "self")}); }},
    {"bitwise_not",
     [](const AtenCall& c) { return c.step(c["self"].dtype() == DType::boolean ? "Not" : "BitwiseNot", {c["self"]}); }},
    {"where",
     [](const AtenCall& c) {
       const auto dtype = c.promoted({"self", "other"});
       return c.step("Where", {c["condition"], c.as(dtype, "self"), c.as(dtype, "other")});
     }},
    {"masked_fill",
     [](const AtenCall& c) { return c.step("Where", {c["mask"], c.as(c["self"].dtype(), "value"), c["self"]}); }},
    {"addcmul addcdiv",
     [](const AtenCall& c) {
       const auto term = c.step(c.name() == "addcmul" ? "Mul" : "Div", {c["tensor1"], c["tensor2"]});
       return c.step("Add", {c["self"], scaled_by(c, term, "value")});
     }},
    {"threshold_backward",
     [](const AtenCall& c) {
       const auto dtype = c["self"].dtype();
       const auto is_cut = c.step("LessOrEqual", {c["self"], c.as(dtype, "threshold")});
       return c.step("Where", {is_cut, c.scalar(dtype, 0), c["grad_output"]});
     }},
    {"_to_copy to type_as",
     [](const AtenCall& c) {
       const auto dtype = c.slot("other") ? c["other"].dtype() : c.dtype("dtype");
       if (!c.has("dtype") && !c.has("other")) return c.step("Identity", {c["self"]});
       if (dtype == DType::undefined) throw Declined("its formula lacks that type");
       return c.step("Cast", {c["self"]}, {{"to", Index{std::to_underlying(dtype)}}});
     }},
};

}  // namespace
}  // namespace opsieve::oracle
