// An ONNX model as plain, sorted nodes and values, with its weights left on disk.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/graph_format.h"
#include "onnx/graph/opsets.h"
#include "tensor/value.h"

// The protobuf headers are slow to compile, so only this folder's sources include them.
namespace onnx {
class AttributeProto;
class FunctionProto;
class ModelProto;
class NodeProto;
}  // namespace onnx

namespace opsieve {

using ValueId = std::size_t;
/// An optional slot left empty.
inline constexpr ValueId no_value = SIZE_MAX;

struct Dim {
  std::int64_t size = -1;  // -1: not fixed
  std::string name;
};

/// A type as a file or ONNX's inference states it, possibly incomplete. For a sequence it describes the items.
struct DeclaredType {
  ValueKind kind = ValueKind::tensor;
  bool optional = false;
  DType dtype = DType::undefined;
  std::optional<std::vector<Dim>> dims;  // nothing: even the rank is unknown
  std::string map_type;                  // for maps, the serialized TypeProto

  /// The type, if this is a plain tensor with every size fixed.
  std::optional<TensorType> complete() const;
};

/// Whether a value of this type could be a shape, or a few indices or flags.
inline bool is_short_list(const TensorType& type) {
  const bool discrete = type.dtype == DType::i64 || type.dtype == DType::i32 || type.dtype == DType::boolean;
  return discrete && type.count() <= 64;
}

/// Whether a constant of this type could be learned, as opposed to a scalar or a short list.
inline bool is_weight_like(const TensorType& type) { return type.count() > 1 && !is_short_list(type); }

struct GraphValue {
  std::string name;
  DeclaredType declared;                // can be stale for anything but an input
  std::optional<Feed> weight;           // an initializer or a Constant node's value; reading it may throw UserError
  std::optional<std::size_t> producer;  // a node
  std::vector<std::size_t> consumers;   // nodes
  bool is_output = false;
};

/// An input position of an op.
struct Slot {
  std::string op;  // with its domain, as in Node::qualified_op
  int version = 0;
  std::size_t index = 0;
};

enum class Definition : std::uint8_t {
  standard,  // by ONNX
  function,  // by the model
  custom,    // by some runtime
};

struct Node {
  std::string name;  // unique in the model
  std::string op;
  std::string domain;
  /// "Conv", or "com.microsoft::Gelu" outside the default domain.
  std::string qualified_op;
  Definition definition = Definition::standard;
  int version = 0;  // of the opset that last changed the op
  int opset = 0;    // that a cut-out imports for the op's domain

  /// The op's own slots, then the outer values that its subgraphs read.
  std::vector<ValueId> inputs;
  std::size_t slot_count = 0;
  /// For each input, the slots that read it: the op's own, or those inside its subgraphs or function body.
  std::vector<std::vector<Slot>> readers;
  std::vector<ValueId> outputs;

  bool has_body = false;   // subgraphs, or a function's
  bool is_random = false;  // itself, or anywhere in its bodies; or it gives memory that nothing has written
  bool has_custom_ops = false;
  /// A digest of the op, its attributes and its bodies. Names and spelled-out defaults do not change it.
  std::string signature;
  /// Set if an opset is too new to know what the op means.
  std::string unsupported_because;

  // The node with canonical names inside its subgraphs, and the functions that it reaches.
  const onnx::NodeProto* proto = nullptr;
  std::vector<const onnx::FunctionProto*> functions;
  std::map<std::string, int> opsets;

  std::string source_op;  // the framework's op that it was exported from, where the model records that
  std::string phase;      // of a training step

  bool is_aten() const { return domain == aten_domain; }
  ValueId input(std::size_t slot) const { return slot < slot_count ? inputs[slot] : no_value; }

  std::int64_t int_attribute(std::string_view attribute, std::int64_t fallback) const;
  std::optional<double> float_attribute(std::string_view attribute) const;
  std::string string_attribute(std::string_view attribute) const;
  /// Every string in every list attribute.
  std::vector<std::string> listed_strings() const;
  /// Each attribute as text, by name.
  std::map<std::string, std::string> attribute_texts() const;
};

struct Model {
  /// Throws UserError that names what is wrong with the file. Reads no weight over a kilobyte.
  static Model load(const std::filesystem::path& path);

  std::filesystem::path path;
  std::vector<std::filesystem::path> weight_files;
  std::vector<GraphValue> values;
  std::vector<Node> nodes;      // producers before consumers
  std::vector<ValueId> inputs;  // without those that have an initializer
  std::vector<std::string> warnings;
  std::shared_ptr<const onnx::ModelProto> proto;
  std::string producer;  // its name and version
  LowestStamps stamps;

  GraphFormat format() const { return format_of_domain(nodes.at(0).domain); }
};

}  // namespace opsieve
