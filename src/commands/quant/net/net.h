// A model at fixed sizes, as the layers that an accelerator would run. It is still all float.
#pragma once

#include <array>
#include <limits>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "commands/quant/net/buffers.h"
#include "onnx/graph/cutout.h"
#include "onnx/plan/facts.h"

namespace opsieve::quant {

/// The model's values keep their ValueId, and edges that decomposition makes follow them.
using EdgeId = std::size_t;
inline constexpr std::size_t no_layer = SIZE_MAX;

/// The formats that a model which is quantized already gives a tensor.
struct Given {
  struct Format {
    int bits = 0;
    bool is_signed = false;
    float scale = 1;
    Code zero = 0;

    bool operator==(const Format&) const = default;
  };
  std::vector<Format> formats;  // one, or one for each place along `axis`; none for a float
  std::size_t axis = 0;
  bool is_divided = false;  // it has a scale for each channel, and stands here divided by those

  bool is_per_tensor() const { return formats.size() == 1; }
  bool operator==(const Given&) const = default;
};
using Givens = std::map<std::string, Given>;  // by the tensor's name

struct Edge {
  std::string name;
  TensorType type;  // undefined unless it is a tensor of one shape for all data
  DeclaredType declared;
  std::shared_ptr<const Feed> constant;
  std::size_t producer = no_layer;
  std::vector<std::size_t> readers;  // layers, in order
  bool is_output = false;
  Given given;

  /// The model rounds it, whoever reads it.
  bool is_rounded() const { return given.is_per_tensor() && !constant; }
  bool is_quantizable() const { return type.dtype == DType::f32 && type.count() > 0; }
};

enum class Kind : std::uint8_t {
  conv,    // weights [M, C/groups, ...]
  dense,   // weights [K, M], on the input's last axis
  matmul,  // of two activations
  binary,  // element-wise, with broadcasting
  max_pool,
  average_pool,
  global_pool,
  resize,  // bilinear
  concat,
  clamp,
  softmax,     // along the last axis
  layer_norm,  // likewise
  table,       // any function of each element
  move,        // picks elements, and changes none
  other,       // has no integer form
};

enum class BinaryOp : std::uint8_t { add, sub, mul, max, min, prelu };

/// One spatial axis of a convolution or a pooling. With one such axis, the first of the two is left as it is here.
struct WindowAxis {
  std::size_t input = 1;
  std::size_t output = 1;
  std::size_t kernel = 1;
  std::size_t stride = 1;
  std::size_t dilation = 1;
  std::size_t pad_begin = 0;
  std::size_t pad_end = 0;
  /// A transposed convolution is a plain one on an input whose elements lie this far apart, as `input` counts them.
  std::size_t spread = 1;
};
using Window = std::array<WindowAxis, 2>;

/// An output position of a bilinear resize lies between two input positions.
struct Blend {
  std::size_t first = 0;
  std::size_t second = 0;
  float first_weight = 0;
  float second_weight = 0;
};

struct Layer {
  static constexpr float unbounded = std::numeric_limits<float>::infinity();

  std::string name;
  std::string op;  // as targets list it
  Kind kind = Kind::other;
  /// The operands that would be quantized as activations. For `other`, every operand.
  std::vector<EdgeId> inputs;
  std::vector<EdgeId> outputs;
  /// The model's nodes that compute it, in order; none where decomposition has rewritten them.
  std::vector<const Node*> nodes;
  std::vector<const Node*> folded;  // into its weights or its clamp
  bool is_pointwise = false;        // its other operands are constant scalars
  std::string cpu_reason;           // why no target runs it
  bool scales_channels = false;     // it stands for a scale for each channel, so what it reads is not rounded

  Tensor weights;
  std::vector<Given::Format> given;  // the weights', for each output channel
  std::vector<float> bias;           // one for each output channel
  float low = -unbounded;            // the output's clamp
  float high = unbounded;

  Window window;
  std::size_t groups = 1;
  bool counts_padding = false;
  std::size_t axis = 0;
  BinaryOp binary_op = BinaryOp::add;
  std::array<std::vector<Blend>, 2> blends;
  /// For each output of a move, each element's place in the input plus one, or 0 for a zero. Empty keeps the order.
  std::vector<Tensor> picks;
  std::shared_ptr<const Cutout> function;  // a table's nodes, for inputs of any size

  bool has_weights() const { return kind == Kind::conv || kind == Kind::dense; }
  bool is_transposed() const { return kind == Kind::conv && op == "ConvTranspose"; }
  bool is_depthwise() const { return kind == Kind::conv && groups > 1 && weights.type.shape[1] == 1; }
  bool has_clamp() const { return low > -unbounded || high < unbounded; }
  /// Its output's elements are some of its input's, so both share one scale.
  bool keeps_scale() const { return kind == Kind::move || kind == Kind::max_pool; }
  /// "Conv+BatchNormalization+Relu".
  std::string description() const;
};

struct Net {
  std::shared_ptr<const Model> model;
  int opset = 0;
  bool is_prequantized = false;
  std::shared_ptr<const Net> original;  // then the float model that it was made from, if the user gave that
  std::vector<Edge> edges;
  std::vector<Layer> layers;  // producers first
  std::vector<EdgeId> outputs;

  const std::vector<EdgeId>& inputs() const { return model->inputs; }
  const Shape& shape(EdgeId id) const { return edges[id].type.shape; }

  /// Sets each edge's producer and readers from the layers.
  void link();
  /// Multiply-accumulates, or for a layer without any, the elements that it combines.
  std::uint64_t operations(const Layer& layer) const;
};

/// A transposed convolution's weights, [C, M/groups, ...], as those of a plain one, or the reverse.
Tensor turned_weights(const Tensor& weights, std::size_t groups);

/// Where element `index` of a layer's output or weights has its output channel.
struct Channels {
  std::size_t count = 1;
  std::size_t run = 1;  // consecutive elements of one channel

  static Channels of_output(const Layer& layer, const Shape& shape);
  static Channels of_weights(const Layer& layer);

  /// Calls `visit(channel, index)` for each index below `size`.
  template <typename Visit>
  void for_each(std::size_t size, const Visit& visit) const {
    for (std::size_t index = 0; index < size;) {
      for (std::size_t channel = 0; channel < count; ++channel) {
        for (const auto end = index + run; index < end; ++index) visit(channel, index);
      }
    }
  }
};

}  // namespace opsieve::quant
