#include "onnx/aten/kin.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "onnx/graph/draft.h"

namespace opsieve::aten {
namespace {

struct Family {
  std::string_view names;
  std::string_view kin;                 // empty: the name with a capital
  std::string_view arguments = "self";  // `a|b` is whichever the call has, and `a*` all of a list
};

constexpr auto families = std::to_array<Family>({
    {"alias as_strided broadcast_to channel_shuffle chunk clone constant_pad_nd contiguous detach diagonal expand "
     "expand_as flatten flip full full_like im2col index index_select lift_fresh_copy movedim mT narrow new_full "
     "new_ones new_zeros numpy_T ones ones_like pad permute pixel_shuffle pixel_unshuffle reflection_pad1d "
     "reflection_pad2d repeat replication_pad1d replication_pad2d reshape roll scalar_tensor select slice split "
     "split_with_sizes "
     "squeeze t tile transpose tril triu unbind unflatten unfold unsqueeze upsample_nearest2d view view_as "
     "_unsafe_view "
     "zeros zeros_like gather embedding select_backward slice_backward",
     "Identity", "self|weight|grad_output"},
    {"cat concat stack", "Concat", "tensors*"},
    {"select_scatter slice_scatter copy", "Concat", "self src"},
    {"where", "Where", "condition self other"},
    {"masked_fill", "Where", "mask value self"},
    {"abs acos acosh asin asinh atan atanh ceil celu cos cosh elu erf exp expm1 floor gelu log log1p mish neg "
     "reciprocal relu round selu sigmoid sign sin sinh softplus sqrt tan tanh",
     ""},
    {"rsqrt", "Sqrt"},
    {"log2 log10", "Log"},
    {"silu", "Swish"},
    {"hardswish", "HardSwish"},
    {"hardsigmoid", "HardSigmoid"},
    {"leaky_relu", "LeakyRelu"},
    {"isnan", "IsNaN"},
    {"isinf", "IsInf"},
    {"bitwise_not", "BitwiseNot"},
    {"clamp clamp_min clamp_max clip hardtanh relu6", "Clip", "self min|min_val max|max_val"},
    {"_to_copy to type_as", "Cast"},
    {"add sub mul div", "", "self other"},
    {"rsub", "Sub", "other self"},
    {"square", "Mul", "self self"},
    {"floor_divide", "Div", "self other"},
    {"remainder fmod", "Mod", "self other"},
    {"addcdiv", "Div", "tensor1 tensor2"},
    {"pow", "Pow", "self exponent"},
    {"maximum", "Max", "self other"},
    {"minimum", "Min", "self other"},
    {"eq ne", "Equal", "self other"},
    {"gt", "Greater", "self other"},
    {"ge", "GreaterOrEqual", "self other"},
    {"lt", "Less", "self other"},
    {"le threshold_backward", "LessOrEqual", "self other|threshold"},
    {"bitwise_and __and__", "BitwiseAnd", "self other"},
    {"bitwise_or __or__", "BitwiseOr", "self other"},
    {"bitwise_xor", "BitwiseXor", "self other"},
    {"nonzero", "NonZero"},
    {"sum", "ReduceSum"},
    {"mean", "ReduceMean"},
    {"prod", "ReduceProd"},
    {"cumprod", "CumProd"},
    {"amax max any", "ReduceMax"},
    {"amin min all", "ReduceMin"},
    {"logsumexp", "ReduceLogSumExp"},
    {"var var_mean std linalg_vector_norm", "ReduceL2"},
    {"cumsum", "CumSum"},
    {"argmax", "ArgMax"},
    {"argmin", "ArgMin"},
    {"softmax _softmax _safe_softmax", "Softmax"},
    {"log_softmax _log_softmax", "LogSoftmax"},
    {"layer_norm native_layer_norm", "LayerNormalization", "input weight bias"},
    {"rms_norm _fused_rms_norm", "RMSNormalization", "input weight"},
    {"group_norm native_group_norm", "GroupNormalization", "input weight bias"},
    {"instance_norm", "InstanceNormalization", "input weight bias"},
    {"batch_norm native_batch_norm _native_batch_norm_legit _native_batch_norm_legit_functional "
     "_native_batch_norm_legit_no_training",
     "BatchNormalization", "input weight bias running_mean running_var"},
    {"mm bmm matmul", "MatMul", "self mat2|other"},
    {"addmm linear", "Gemm", "mat1|input mat2|weight self|bias"},
    {"conv1d conv2d conv3d convolution", "Conv", "input weight bias"},
    {"conv_transpose1d conv_transpose2d conv_transpose3d", "ConvTranspose", "input weight bias"},
    {"max_pool1d max_pool2d max_pool3d max_pool2d_with_indices max_pool3d_with_indices", "MaxPool"},
    {"avg_pool1d avg_pool2d avg_pool3d", "AveragePool"},
    {"adaptive_avg_pool1d adaptive_avg_pool2d _adaptive_avg_pool2d", "GlobalAveragePool"},
    {"scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu "
     "_scaled_dot_product_flash_attention_for_cpu_backward",
     "Attention", "query key value attn_mask"},
    {"scatter_add", "ScatterElements", "self index src"},
    {"grid_sampler_2d grid_sampler", "GridSample", "input grid"},
});

const Family* family_named(const std::string& name) {
  static const auto by_name = [] {
    std::unordered_map<std::string, const Family*> all;
    for (const auto& family : families) {
      for (const auto& own : split(family.names, ' ')) all[own] = &family;
    }
    return all;
  }();
  const auto found = by_name.find(name);
  return found != by_name.end() ? found->second : nullptr;
}

std::vector<std::string> arguments_of(const Family& family, const Call& call) {
  std::vector<std::string> arguments;
  for (const auto& word : split(family.arguments, ' ')) {
    if (word.ends_with('*')) {
      for (const auto& operand : call.operands()) {
        if (operand.starts_with(word.substr(0, word.size() - 1))) arguments.push_back(operand);
      }
      continue;
    }
    const auto choices = split(word, '|');
    const auto found = std::ranges::find_if(choices, [&](const std::string& one) { return call.has(one); });
    arguments.push_back(found != choices.end() ? *found : choices[0]);
  }
  return arguments;
}

void add_attributes(const Call& call, program::Attributes& to) {
  if (const auto axes = call.integers("dim"); !axes.empty()) {
    to["axis"] = make_attribute(axes[0]);
    to["axes"] = make_attribute(axes);
  }
  if (call.has("normalized_shape")) to["axis"] = make_attribute(-std::ssize(call.integers("normalized_shape")));
  if (call.has("eps")) to["epsilon"] = make_attribute(call.number("eps", 1e-5));
  if (call.name() == "linear") to["transB"] = make_attribute(std::int64_t{1});
  if (const auto dtype = call.dtype("dtype"); dtype != DType::undefined)
    to["to"] = make_attribute(std::int64_t{std::to_underlying(dtype)});
}

}  // namespace

std::optional<Kin> kin_of(const program::Op& op) {
  const Call call{op};
  const bool takes_two = (call.name() == "max" || call.name() == "min") && call.has("other");
  const auto* family = family_named(takes_two ? call.name() + "imum" : call.name());
  if (family == nullptr) return std::nullopt;
  Kin kin{.op = {.name = std::string(family->kin), .outputs = op.outputs}, .arguments = arguments_of(*family, call)};
  if (kin.op.name.empty()) (kin.op.name = call.name())[0] -= 'a' - 'A';
  for (const auto& argument : kin.arguments)
    kin.op.inputs.push_back(call.slot(argument).transform([&](std::size_t i) { return op.inputs[i]; }).value_or(""));
  add_attributes(call, kin.op.attributes);
  return kin;
}

bool only_moves(const program::Op& op) {
  const auto* family = family_named(Call(op).name());
  return family != nullptr && (family->kin == "Identity" || family->kin == "Concat");
}

std::vector<Slot> slots_of(const program::Op& op) {
  const Call call{op};
  const auto kin = kin_of(op).value_or(Kin{});
  std::vector<Slot> slots;
  for (const auto& operand : call.operands()) {
    const auto place = std::ranges::find(kin.arguments, operand);
    if (operand.starts_with('#')) {
      // A number is part of the configuration, as a Reshape's sizes are.
      slots.push_back({.op = "Reshape", .version = kin_opset, .index = 1});
    } else if (place != kin.arguments.end()) {
      slots.push_back(
          {.op = kin.op.name, .version = kin_opset, .index = static_cast<std::size_t>(place - kin.arguments.begin())});
    } else {
      slots.push_back({.op = op.name, .version = 1, .index = slots.size()});
    }
  }
  return slots;
}

}  // namespace opsieve::aten
