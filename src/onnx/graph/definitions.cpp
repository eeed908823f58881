#include "onnx/graph/definitions.h"

#include <fmt/format.h>
#include <onnx/defs/schema.h>

#include "base/error.h"
#include "base/hash.h"
#include "onnx/aten/kin.h"
#include "onnx/graph/canonical.h"

namespace opsieve {
namespace {

using Opsets = std::map<std::string, int>;

constexpr int signature_version = 1;

template <typename Imports>
void add_opsets(const Imports& imports, Opsets& into) {
  for (const auto& entry : imports) {
    into[normal_domain(entry.domain())] = static_cast<int>(std::clamp<std::int64_t>(entry.version(), 0, INT32_MAX));
  }
}

/// The newest version that is known of a domain, or nothing if the domain is not ONNX's.
std::optional<int> newest_opset(const std::string& domain) {
  if (domain.empty()) return newest_known_opset();
  const auto& ranges = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map();
  const auto found = ranges.find(domain);
  return found != ranges.end() ? std::optional(found->second.second) : std::nullopt;
}

/// Whether the attribute says what leaving it out would. Schemas state the defaults of window ops in prose only.
bool is_default(const onnx::AttributeProto& attribute, const onnx::OpSchema& schema) {
  const auto& name = attribute.name();
  const auto known = schema.attributes().find(name);
  if (known == schema.attributes().end() || attribute.has_ref_attr_name()) return false;
  const auto all_are = [&](std::int64_t value) {
    return std::ranges::all_of(attribute.ints(), [=](std::int64_t item) { return item == value; });
  };
  if (name == "strides" || name == "dilations") return all_are(1);
  if (name == "output_padding" || (name == "pads" && !known->second.required)) return all_are(0);
  // A convolution's kernel shape repeats its weight's.
  if (name == "kernel_shape") return !known->second.required;
  const auto& standard = known->second.default_value;
  if (standard.type() != attribute.type()) return false;
  switch (attribute.type()) {
    case onnx::AttributeProto::INT: return attribute.i() == standard.i();
    case onnx::AttributeProto::FLOAT: return attribute.f() == standard.f();
    case onnx::AttributeProto::STRING: return attribute.s() == standard.s();
    case onnx::AttributeProto::INTS: return std::ranges::equal(attribute.ints(), standard.ints());
    case onnx::AttributeProto::STRINGS: return std::ranges::equal(attribute.strings(), standard.strings());
    default: return false;
  }
}

void add_plain_attribute(const onnx::AttributeProto& attribute, KeyBuilder& key) {
  key.add("attribute", attribute.name()).add("refers to", attribute.ref_attr_name());
  const float number = attribute.f();
  key.add("int", attribute.i()).add("float", std::as_bytes(std::span(&number, 1))).add("string", attribute.s());
  key.add("ints", std::span(attribute.ints().data(), static_cast<std::size_t>(attribute.ints_size())));
  key.add("floats",
          std::as_bytes(std::span(attribute.floats().data(), static_cast<std::size_t>(attribute.floats_size()))));
  for (const auto& text : attribute.strings()) key.add("strings", text);
  // Canonical tensors hold nothing but type, shape and raw values, so their encoding is stable.
  if (attribute.has_t()) key.add("tensor", attribute.t().SerializeAsString());
  for (const auto& tensor : attribute.tensors()) key.add("tensors", tensor.SerializeAsString());
  if (attribute.has_sparse_tensor()) key.add("sparse", attribute.sparse_tensor().SerializeAsString());
  if (attribute.has_tp()) key.add("type", attribute.tp().SerializeAsString());
}

}  // namespace

/// Walks one node and all that it reaches.
class Definitions::Describer {
 public:
  Describer(const Definitions& definitions, Node& node, const Opsets& opsets)
      : definitions_(definitions), node_(node), opsets_(opsets) {}

  void describe() {
    const auto& proto = *node_.proto;
    const auto meaning = meaning_of(proto, opsets_);
    node_.version = meaning.version;
    node_.opset = meaning.opset;
    node_.definition = meaning.is_standard ? Definition::standard : Definition::custom;
    if (meaning.function != nullptr) node_.definition = Definition::function;
    if (const auto found = opsets_.find(""); found != opsets_.end()) node_.opsets.insert(*found);
    add_op(proto, opsets_);
    node_.signature = key_.finish();

    if (node_.is_aten()) {
      for (auto& slot : aten::slots_of(program::read_op(proto))) node_.readers.push_back({std::move(slot)});
      return;
    }
    node_.readers.resize(node_.inputs.size());
    for (std::size_t i = 0; i < node_.inputs.size(); ++i) {
      if (i < node_.slot_count) {
        add_slot(proto, opsets_, i, node_.readers[i]);
      } else {
        add_inner_readers(proto, opsets_, capture_name(i - node_.slot_count), node_.readers[i]);
      }
    }
  }

 private:
  struct Meaning {
    int opset = 0;
    int version = 0;
    bool is_standard = false;
    const onnx::OpSchema* schema = nullptr;  // null for a version that ONNX's library lacks
    const onnx::FunctionProto* function = nullptr;
  };

  Meaning meaning_of(const onnx::NodeProto& proto, const Opsets& opsets) const {
    const auto imported = opsets.find(proto.domain());
    if (imported == opsets.end()) {
      throw UserError(fmt::format("node '{}' uses {}, but the model imports no opset for that domain", node_.name,
                                  qualified_op(proto)),
                      "the file may be truncated at its end; download or export it again");
    }
    Meaning meaning{.opset = imported->second, .version = imported->second};
    meaning.schema = onnx::OpSchemaRegistry::Schema(proto.op_type(), meaning.opset, proto.domain());
    if (const int later = proto.domain().empty() ? later_version_of(proto.op_type(), meaning.opset) : 0; later > 0)
      meaning = {.opset = meaning.opset, .version = later, .is_standard = true};
    if (meaning.schema != nullptr) {
      meaning.version = meaning.schema->since_version();
      meaning.is_standard = true;
    } else if (const auto found = definitions_.functions_.find({proto.domain(), proto.op_type(), proto.overload()});
               found != definitions_.functions_.end() && !meaning.is_standard) {
      meaning.function = found->second;
    }
    if (meaning.opset > newest_opset(proto.domain()).value_or(INT32_MAX)) meaning.version = meaning.opset;
    return meaning;
  }

  Opsets opsets_inside(const onnx::FunctionProto& function) const {
    auto opsets = opsets_;
    add_opsets(function.opset_import(), opsets);
    return opsets;
  }

  void add_op(const onnx::NodeProto& proto, const Opsets& opsets) {
    const auto meaning = meaning_of(proto, opsets);
    const auto& domain = proto.domain();
    node_.opsets.try_emplace(domain, meaning.opset);
    if (const auto newest = newest_opset(domain); newest && meaning.opset > *newest) {
      node_.unsupported_because = fmt::format(
          "unsupported: the model has IR version {} and {}opset {}, and the highest that opsieve knows is opset {}; "
          "export it for an older opset, or update opsieve",
          definitions_.ir_version_, domain.empty() ? "" : domain + " ", meaning.opset, *newest);
    }
    // A Dropout's own case records its training flag. Inside a body that flag cannot be seen.
    if (may_be_random(proto) && (&proto != node_.proto || proto.op_type() != "Dropout")) node_.is_random = true;
    if (!meaning.is_standard && meaning.function == nullptr) node_.has_custom_ops = true;

    key_.add("domain", domain).add("op", proto.op_type()).add("opset", meaning.version);
    for (const auto& attribute : proto.attribute()) {
      if (meaning.schema != nullptr && is_default(attribute, *meaning.schema)) continue;
      add_plain_attribute(attribute, key_);
      if (attribute.has_g()) add_graph(attribute.g(), opsets);
      for (const auto& graph : attribute.graphs()) add_graph(graph, opsets);
    }
    if (meaning.function != nullptr) add_function(*meaning.function);
  }

  void add_nodes(const Nodes& nodes, const Opsets& opsets) {
    node_.has_body = true;
    key_.add("nodes", nodes.size());
    for (const auto& inner : nodes) {
      add_op(inner, opsets);
      for (const auto& name : inner.input()) key_.add("reads", name);
      for (const auto& name : inner.output()) key_.add("writes", name);
    }
  }

  void add_graph(const onnx::GraphProto& graph, const Opsets& opsets) {
    for (const auto& input : graph.input()) key_.add("input", input.SerializeAsString());
    for (const auto& tensor : graph.initializer()) key_.add("initializer", tensor.SerializeAsString());
    add_nodes(graph.node(), opsets);
    for (const auto& output : graph.output()) key_.add("output", output.SerializeAsString());
  }

  void add_function(const onnx::FunctionProto& function) {
    if (std::ranges::contains(calls_, &function)) {
      throw UserError(fmt::format("its function '{}' calls itself, in a cycle", function.name()), "export it again");
    }
    if (const auto seen = std::ranges::find(node_.functions, &function); seen != node_.functions.end()) {
      key_.add("function again", seen - node_.functions.begin());
      return;
    }
    calls_.push_back(&function);
    key_.add("function inputs", function.input_size());
    for (const auto& attribute : function.attribute_proto()) add_plain_attribute(attribute, key_);
    add_nodes(function.node(), opsets_inside(function));
    for (const auto& name : function.output()) key_.add("output", name);
    calls_.pop_back();
    // After those that it calls.
    node_.functions.push_back(&function);
  }

  void add_slot(const onnx::NodeProto& proto, const Opsets& opsets, std::size_t index, std::vector<Slot>& into) const {
    const auto meaning = meaning_of(proto, opsets);
    if (meaning.function == nullptr) {
      into.push_back({.op = qualified_op(proto), .version = meaning.version, .index = index});
    } else if (std::cmp_less(index, meaning.function->input_size())) {
      add_readers(meaning.function->node(), opsets_inside(*meaning.function),
                  meaning.function->input(static_cast<int>(index)), into);
    }
  }

  void add_readers(const Nodes& nodes, const Opsets& opsets, const std::string& name, std::vector<Slot>& into) const {
    for (const auto& inner : nodes) {
      for (std::size_t i = 0; const auto& input : inner.input()) {
        if (input == name) add_slot(inner, opsets, i, into);
        ++i;
      }
      add_inner_readers(inner, opsets, name, into);
    }
  }

  void add_inner_readers(const onnx::NodeProto& proto, const Opsets& opsets, const std::string& name,
                         std::vector<Slot>& into) const {
    for_each_subgraph(proto, [&](const onnx::GraphProto& graph) { add_readers(graph.node(), opsets, name, into); });
  }

  const Definitions& definitions_;
  Node& node_;
  const Opsets& opsets_;
  KeyBuilder key_{signature_version};
  std::vector<const onnx::FunctionProto*> calls_;
};

Definitions::Definitions(const onnx::ModelProto& model) : ir_version_(model.ir_version()) {
  // Before IR 3 there were no imports, and opset 1 was implied.
  if (ir_version_ < 3) opsets_[""] = 1;
  add_opsets(model.opset_import(), opsets_);
  for (const auto& function : model.functions()) {
    functions_[{normal_domain(function.domain()), function.name(), function.overload()}] = &function;
  }
}

void Definitions::describe(Node& node, int lowest_opset) const {
  if (lowest_opset == 0) return Describer(*this, node, opsets_).describe();
  // It keeps the signature that it has in a file of the newest common opset, so that the two share their cases.
  auto versions = opsets_;
  versions[""] = std::max(lowest_opset, newest_common_opset);
  Describer(*this, node, versions).describe();
  node.opsets[""] = lowest_opset;
  if (node.domain.empty()) node.opset = lowest_opset;
}

}  // namespace opsieve
