#include "oracle/evaluate.h"

#include <fmt/format.h>

#include <ranges>
#include <unordered_map>

#include "oracle/aten/formula.h"
#include "oracle/node.h"

namespace opsieve::oracle {
namespace {

/// Bounds that are carried through more nodes grow far beyond any real error.
constexpr std::size_t most_nodes_with_bounds = 24;
constexpr int deepest_call = 100;
constexpr double work_of_a_node = 1000;

struct Scope {
  const Scope* outer = nullptr;
  const program::Opsets& opsets;
  const program::Attributes& arguments;  // of the function that this lies in
  int depth = 0;
  std::unordered_map<std::string, Datum> values;

  const Datum& find(const std::string& name) const {
    if (const auto found = values.find(name); found != values.end()) return found->second;
    if (outer == nullptr) throw Declined(fmt::format("it has no value for '{}'", name));
    return outer->find(name);
  }
};

DeclaredType declared_like(const Datum* datum) {
  if (datum == nullptr || datum->items.empty()) return {.kind = datum != nullptr ? datum->kind : ValueKind::tensor};
  DeclaredType type{.kind = datum->kind, .dtype = datum->items[0].dtype()};
  if (datum->kind != ValueKind::tensor) return type;
  auto& dims = type.dims.emplace();
  for (const auto size : datum->items[0].shape()) dims.push_back({.size = size});
  return type;
}

program::Op with_arguments(program::Op op, const program::Attributes& arguments) {
  for (auto& attribute : op.attributes | std::views::values) {
    if (const auto found = arguments.find(attribute.refers_to); found != arguments.end()) attribute = found->second;
  }
  std::erase_if(op.attributes, [](const auto& attribute) { return !attribute.second.refers_to.empty(); });
  return op;
}

class Interpreter {
 public:
  Interpreter(const program::Program& program, const Terms& terms)
      : program_(program), terms_(terms), budget_(terms.most_work) {}

  std::vector<Datum> run(const program::Graph& graph, Scope& scope) {
    require(scope.depth < deepest_call, "its functions call themselves");
    for (const auto& [name, tensor] : graph.constants) scope.values.try_emplace(name, Datum::of({tensor, terms_}));
    std::unordered_map<std::string_view, std::size_t> last_reads;
    for (std::size_t i = 0; i < graph.ops.size(); ++i) {
      for (const auto name : program::reads_of(graph.ops[i])) last_reads[name] = i;
    }
    const auto is_output = [&](const std::string& name) {
      return std::ranges::contains(graph.outputs, name, &program::Declaration::name);
    };
    for (std::size_t i = 0; i < graph.ops.size(); ++i) {
      const auto& op = graph.ops[i];
      const auto is_read = [&](const std::string& name) { return !name.empty() && last_reads.contains(name); };
      const bool is_last = scope.depth == 0 && std::ranges::none_of(op.outputs, is_read);
      const auto refers = [](const program::Attribute& attribute) { return !attribute.refers_to.empty(); };
      if (std::ranges::any_of(op.attributes | std::views::values, refers)) {
        run_named(with_arguments(op, scope.arguments), scope, is_last);
      } else {
        run_named(op, scope, is_last);
      }
      for (const auto& name : op.inputs) {
        if (last_reads[name] == i && !is_output(name)) scope.values.erase(name);
      }
    }
    std::vector<Datum> outputs;
    // A function's body makes only the outputs that its caller wants.
    const bool is_function = scope.outer == nullptr && scope.depth > 0;
    outputs.reserve(graph.outputs.size());
    for (const auto& output : graph.outputs)
      outputs.push_back(is_function && !scope.values.contains(output.name) ? Datum() : scope.find(output.name));
    return outputs;
  }

 private:
  void run_named(const program::Op& op, Scope& scope, bool is_last) {
    try {
      run_op(op, scope, is_last);
    } catch (const Invalid& error) {
      throw Invalid(fmt::format("{}: {}", op.name, error.what()));
    } catch (const Declined& error) {
      throw Declined(fmt::format("{}: {}", op.name, error.what()));
    }
  }

  void run_op(const program::Op& op, Scope& scope, bool is_last) {
    budget_.spend(work_of_a_node);
    const auto imported = scope.opsets.find(op.domain);
    require(imported != scope.opsets.end(), "its domain is not imported");
    const auto run_inside = [&](const program::Graph& graph, std::vector<Datum> inputs) {
      require(inputs.size() == graph.inputs.size(), "a subgraph takes another number of inputs");
      Scope inner{.outer = &scope, .opsets = scope.opsets, .arguments = scope.arguments, .depth = scope.depth + 1};
      for (std::size_t i = 0; i < inputs.size(); ++i) inner.values[graph.inputs[i].name] = std::move(inputs[i]);
      return run(graph, inner);
    };
    Node node{.op = op,
              .opset = imported->second,
              .terms = terms_,
              .budget = budget_,
              .is_last = is_last,
              .outputs = std::vector<Datum>(op.outputs.size()),
              .run = run_inside};
    for (const auto& name : op.inputs) {
      const bool is_empty = name.empty() || scope.find(name).is_left_out;
      node.inputs.push_back(is_empty ? nullptr : &scope.find(name));
    }
    if (op.domain.empty() && !is_understood(op.name, node.opset)) throw Declined("its opset is too new");
    const auto own = program_.functions.find({op.name, op.overload});
    const auto* kernel = Kernels::find(op.name);
    if (aten::is_call(op)) {
      run_aten(node);
    } else if (own != program_.functions.end() && (kernel == nullptr || !op.domain.empty())) {
      call(own->second, node, scope);
    } else if (kernel != nullptr) {
      (*kernel)(node);
    } else {
      const std::vector types(std::from_range, node.inputs | std::views::transform(declared_like));
      const auto body = program::standard_body(op, node.opset, types);
      if (!body) throw Declined("the oracle does not know this op");
      call(*body, node, scope);
    }
    for (std::size_t slot = 0; slot < op.outputs.size(); ++slot) {
      if (node.wants(slot)) scope.values[op.outputs[slot]] = std::move(node.outputs[slot]);
    }
  }

  void call(const program::Function& function, Node& node, const Scope& caller) {
    auto arguments = node.op.attributes;
    arguments.insert_range(function.defaults);
    auto opsets = function.opsets;
    opsets.insert_range(caller.opsets);
    Scope scope{.opsets = opsets, .arguments = arguments, .depth = caller.depth + 1};
    for (std::size_t slot = 0; slot < function.body.inputs.size(); ++slot)
      scope.values[function.body.inputs[slot].name] = node.has(slot) ? node.datum(slot) : Datum{.is_left_out = true};
    auto outputs = run(function.body, scope);
    outputs.resize(node.outputs.size());
    node.outputs = std::move(outputs);
  }

  const program::Program& program_;
  const Terms& terms_;
  Budget budget_;
};

/// An output that took no work to make, as a reshaped input did, may still be too large to hand over.
Array sampled(const Array& array, const Terms& terms) {
  constexpr Index cost = 10;
  if (static_cast<double>(array.count() * cost) <= 2 * terms.sample_above || array.is_sample()) return array;
  const program::Op op;
  Budget budget{infinity};
  Node node{.op = op, .terms = terms, .budget = budget, .is_last = true, .outputs = {{}}};
  node.fill(array.dtype(), array.shape(), cost, [&](Output& y, Index i, const Shape&) { y.copy(i, array, i); });
  return node.outputs[0].items[0];
}

}  // namespace

std::vector<Truth> evaluate(const program::Program& program, const std::map<std::string, Value>& values,
                            const std::optional<OracleTerms>& given) {
  const auto nodes = std::ranges::count_if(program.graph.ops, [](const auto& op) { return op.name != "Constant"; });
  const Terms terms{given.value_or(OracleTerms()), given && std::cmp_less_equal(nodes, most_nodes_with_bounds)};
  const program::Attributes none;
  Scope scope{.opsets = program.opsets, .arguments = none};
  for (const auto& [name, value] : values) {
    if (value.kind == ValueKind::maps) throw Declined("it does not know maps");
    auto& datum = scope.values[name] = {.kind = value.kind};
    for (const auto& tensor : value.tensors) datum.items.emplace_back(tensor, terms);
  }
  std::vector<Truth> truths;
  for (const auto& output : Interpreter(program, terms).run(program.graph, scope)) {
    if (output.kind == ValueKind::tensor) {
      truths.push_back(truth_of(sampled(output.items[0], terms), terms));
      continue;
    }
    auto& truth = truths.emplace_back(Value{.kind = output.kind});
    for (const auto& item : output.items) {
      const auto own = truth_of(item, terms);
      truth.value.tensors.append_range(own.value.tensors);
      truth.bounds.append_range(own.bounds);
    }
  }
  return truths;
}

}  // namespace opsieve::oracle
