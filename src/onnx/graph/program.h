// A serialized model as plain structs, with its subgraphs and functions, for code that reads every attribute.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "onnx/graph/model.h"

namespace opsieve::program {

struct Graph;
using Opsets = std::map<std::string, int>;

/// A single integer, float or string is a list of one.
struct Attribute {
  std::vector<std::int64_t> integers;
  std::vector<double> floats;
  std::vector<std::string> strings;
  std::optional<Tensor> tensor;
  std::shared_ptr<const Graph> graph;
  std::string refers_to;  // inside a function: the caller's attribute that gives it
  std::shared_ptr<const onnx::AttributeProto> proto;
};
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Op {
  std::string name;  // "Conv", or "com.microsoft::Gelu" outside the default domain
  std::string domain;
  std::string overload;
  std::vector<std::string> inputs;  // an empty name is an empty slot
  std::vector<std::string> outputs;
  Attributes attributes;
};

/// Its inputs, and then all that its subgraphs read.
std::vector<std::string_view> reads_of(const Op& op);
Attribute read_attribute(const onnx::AttributeProto& proto);
Op read_op(const onnx::NodeProto& node);

struct Declaration {
  std::string name;
  DeclaredType type;
};

struct Graph {
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::map<std::string, Tensor> constants;  // but for those that are external data
  std::vector<Op> ops;                      // producers first
};

struct Function {
  Graph body;
  Opsets opsets;
  Attributes defaults;
};

struct Program {
  Graph graph;
  Opsets opsets;
  std::map<std::pair<std::string, std::string>, Function> functions;  // by name and overload

  /// Throws UserError.
  static Program parse(std::span<const std::byte> model);
};

/// The body that ONNX gives the op at this opset, if it has one. `inputs` has a type for each slot.
std::optional<Function> standard_body(const Op& op, int opset, std::span<const DeclaredType> inputs);

}  // namespace opsieve::program
