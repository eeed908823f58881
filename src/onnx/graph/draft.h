// A small graph that is easy to edit, and its text in ONNX's own syntax.
#pragma once

#include <expected>
#include <map>
#include <variant>

#include "onnx/graph/cutout.h"
#include "onnx/graph/program.h"

namespace opsieve {

/// An input or a constant.
struct Leaf {
  std::string name;
  TensorType type;
  bool constant = false;
  bool symbolic = false;        // an input whose sizes are declared by name
  std::optional<Tensor> value;  // or else it is generated
};

using DeclaredTypes = std::map<std::string, DeclaredType>;

struct Draft {
  int opset = 0;
  std::string domain;  // of all its ops: ONNX's own, or ATen's
  std::vector<Leaf> leaves;
  std::vector<program::Op> ops;  // producers first
  std::vector<std::string> outputs;

  /// A constant without values is generated, and a size named "n8" is a symbolic one of 8. Throws UserError.
  static Draft parse(const std::string& text);
  /// Nothing if the graph has subgraphs, functions, other domains or operands that are no tensors.
  static std::optional<Draft> of(const Cutout& cutout);
  std::string text() const;
  bool is_aten() const { return domain == aten_domain; }

  /// Null for a value that an op makes.
  template <typename Self>
  auto* leaf(this Self& self, std::string_view name) {
    const auto found = std::ranges::find(self.leaves, name, &Leaf::name);
    return found != self.leaves.end() ? &*found : nullptr;
  }
  std::string fresh_name() const;
  /// Returns its name.
  std::string add_constant(Tensor value);
  /// Subgraphs still read `from`.
  void redirect(const std::string& from, const std::string& to);
  /// Removes the ops and the leaves that no output needs.
  void prune();
  /// Gives values names such as x0 and t1, which do not set messages apart. Those that subgraphs read keep theirs.
  void number_values();

  /// What ONNX's checker and inference make of each value that an op gives, or why they refuse the graph.
  /// They know nothing of ATen.
  std::expected<DeclaredTypes, std::string> infer_types() const;
  /// Outputs that `declared` lacks have no type.
  Cutout cutout(const DeclaredTypes& declared) const;
};

using AttributeValue = std::variant<std::int64_t, double, std::string, Shape, std::vector<std::string>>;
program::Attribute make_attribute(const AttributeValue& value);

/// The op as planning sees one. Its inputs have their readers, and no ids.
std::shared_ptr<const Node> node_of(const program::Op& op, int opset);

/// What the specification says of an op at one opset.
struct OpSummary {
  struct Attribute {
    enum class Kind : std::uint8_t { integer, real, text, integers, other };
    std::string name;
    Kind kind = Kind::other;
    bool is_required = false;
    double fallback = 0;  // of a number
  };
  int version = 0;  // 0 if the opset lacks the op
  std::vector<Attribute> attributes;
  std::vector<bool> optional_inputs;
  std::size_t outputs = 0;  // that have a name of their own
};
OpSummary summary_of(const std::string& op, int opset);

}  // namespace opsieve
