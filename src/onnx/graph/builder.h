// Writes an ONNX model from new nodes and from copies of another model's.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "onnx/graph/cutout.h"

namespace opsieve {

using Attributes = std::map<std::string, std::variant<std::int64_t, Shape, float, std::string>>;

/// Nodes must be added with producers first. Node names are made unique here; value names are the caller's.
class GraphBuilder {
 public:
  /// `opset` is the default domain's.
  explicit GraphBuilder(int opset);
  GraphBuilder(const GraphBuilder&) = delete;
  GraphBuilder& operator=(const GraphBuilder&) = delete;
  ~GraphBuilder();

  /// Keeps `fresh_name` from giving this one.
  void reserve_name(const std::string& name);
  std::string fresh_name(const std::string& wanted);

  void add_input(const std::string& name, const DeclaredType& type);
  void add_output(const std::string& name, const DeclaredType& type);
  /// Returns its name, which is fresh.
  std::string add_constant(const std::string& wanted, const Tensor& value);
  void add_node(const std::string& op, const std::string& name, const std::vector<std::string>& inputs,
                const std::string& output, const Attributes& attributes = {});

  /// A value that a copied node reads or writes. An empty name is an empty slot.
  struct Wire {
    std::string name;
    DeclaredType type;
  };
  /// One wire for each of Node::inputs and Node::outputs. A node that this opset defines otherwise than its own is
  /// converted; throws UserError if ONNX cannot do that.
  void add_copy(const Node& node, std::span<const Wire> inputs, std::span<const Wire> outputs);

  /// The serialized ModelProto. Throws UserError if it exceeds what protobuf can hold.
  std::string finish();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

DeclaredType declared_as(const TensorType& type);

/// Empty if the node lacks it.
Shape ints_attribute(const Node& node, std::string_view attribute);

/// The name inside a serialized TensorProto; empty if it has none, or is damaged.
std::string tensor_name_in(const std::string& bytes);

/// In the order that the file lists them.
std::vector<ValueId> outputs_in_order(const Model& model);

}  // namespace opsieve
