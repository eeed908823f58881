// The seeds for back ends that take PyTorch's graphs.
#include <array>

#include "commands/fuzz/seeds/library.h"

namespace opsieve::fuzz {

std::span<const SeedText> aten_seeds() {
  static constexpr auto seeds = std::to_array<SeedText>({
      {"$", 1, R"((float[6,10] x) { r = aten.$.default<operands="self">(x) })",
       "abs ceil cos erf exp expm1 floor hardswish log log1p neg reciprocal relu round rsqrt sigmoid sign silu sin "
       "sqrt tanh relu_ sigmoid_"},
      {"$", 1, R"((float[6,10] x, float[6,10] y) { r = aten.$.Tensor<operands="self,other", alpha="1">(x, y) })",
       "add sub add_"},
      {"$", 1, R"((float[6,10] x, float[6,10] y) { r = aten.$.Tensor<operands="self,other">(x, y) })",
       "mul div remainder fmod eq ge lt mul_"},
      {"$", 1, R"((float[6,10] x, float[6,10] y) { r = aten.$.default<operands="self,other">(x, y) })",
       "maximum minimum"},
      {"div", 1,
       R"((float[6,10] x, float[6,10] y) { r = aten.div.Tensor_mode<operands="self,other", rounding_mode="'floor'">(x, y) })"},
      {"pow", 1, R"((float[6,10] x) { r = aten.pow.Tensor_Scalar<operands="self", exponent="2">(x) })"},
      {"gelu", 1, R"((float[6,10] x) { r = aten.gelu.default<operands="self", approximate="'none'">(x) })"},
      {"clamp", 1, R"((float[6,10] x) { r = aten.clamp.default<operands="self", min="-1.0", max="2.0">(x) })"},
      {"cast", 1, R"((float[6,10] x) { r = aten._to_copy.default<operands="self", dtype="float16">(x) })"},
      {"where", 1,
       R"((bool[6,10] c, float[6,10] x, float[6,10] y) { r = aten.where.self<operands="condition,self,other">(c, x, y) })"},
      {"$", 1, R"((float[6,10] x) { r = aten.$<operands="self", dim="[1]", keepdim="False">(x) })",
       "sum.dim_IntList mean.dim amax.default logsumexp.default"},
      {"$", 1, R"((float[6,10] x) { r = aten.$.default<operands="self", dim="1">(x) })", "cumsum argmax"},
      {"$", 1, R"((float[6,10] x) { r = aten.$.default<operands="self", dim="1", half_to_float="False">(x) })",
       "_softmax _log_softmax"},
      {"var", 1,
       R"((float[6,10] x) { r = aten.var.correction<operands="self", dim="[1]", correction="1", keepdim="False">(x) })"},
      {"layer_norm", 1,
       R"((float[6,10] x, float[10] w, float[10] b) { r = aten.layer_norm.default<operands="input,weight,bias", normalized_shape="[10]", eps="1e-05">(x, w, b) })"},
      {"group_norm", 1,
       R"((float[2,4,7,9] x) { r = aten.group_norm.default<operands="input", num_groups="2", eps="1e-05">(x) })"},
      {"addmm", 1,
       R"((float[5] b, float[6,10] x, float[10,5] w) { r = aten.addmm.default<operands="self,mat1,mat2", beta="1", alpha="1">(b, x, w) })"},
      {"bmm", 1, R"((float[3,6,10] x, float[3,10,5] y) { r = aten.bmm.default<operands="self,mat2">(x, y) })"},
      {"conv2d", 1,
       R"((float[2,4,7,9] x, float[6,4,3,3] w) { r = aten.conv2d.default<operands="input,weight", stride="[1,1]", padding="[1,1]", dilation="[1,1]">(x, w) })"},
      {"$", 1,
       R"((float[2,4,7,9] x) { r = aten.$.default<operands="self", kernel_size="[3,3]", stride="[2,2]", padding="[1,1]", ceil_mode="False">(x) })",
       "max_pool2d avg_pool2d"},
      {"adaptive_avg_pool2d", 1,
       R"((float[2,4,7,9] x) { r = aten.adaptive_avg_pool2d.default<operands="self", output_size="[3,3]">(x) })"},
      {"attention", 1,
       R"((float[2,3,6,8] q, float[2,3,6,8] k, float[2,3,6,8] v) { r = aten.scaled_dot_product_attention.default<operands="query,key,value", is_causal="False">(q, k, v) })"},
      {"cat", 1,
       R"((float[6,10] x, float[6,10] y) { r = aten.cat.default<operands="tensors[0],tensors[1]", dim="1">(x, y) })"},
      {"pad", 1,
       R"((float[6,10] x) { r = aten.constant_pad_nd.default<operands="self", pad="[1,2]", value="0.0">(x) })"},
      {"gather", 1,
       R"((float[6,10] x, int64[6,4] i) { r = aten.gather.default<operands="self,index", dim="1">(x, i) })"},
      {"scatter_add", 1,
       R"((float[6,10] x, int64[6,10] i, float[6,10] y) { r = aten.scatter_add.default<operands="self,index,src", dim="1">(x, i, y) })"},
      {"write through a view", 1,
       R"((float[6,10] x) { s = aten.slice.Tensor<operands="self", dim="1", start="1", end="7", step="2">(x)  r = aten.mul_.Scalar<operands="self", other="2.0">(s) })"},
      {"sum of a transpose", 1,
       R"((float[6,10] x) { t = aten.transpose.int<operands="self", dim0="0", dim1="1">(x)  e = aten.exp.default<operands="self">(t)  r = aten.sum.dim_IntList<operands="self", dim="[1]">(e) })"},
      {"flip and roll", 1,
       R"((float[6,10] x) { f = aten.flip.default<operands="self", dims="[1]">(x)  r = aten.roll.default<operands="self", shifts="[3]", dims="[1]">(f) })"},
  });
  return seeds;
}

}  // namespace opsieve::fuzz
