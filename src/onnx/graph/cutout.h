// Cuts a node out of its model as a model of its own.
#pragma once

#include <cstdint>
#include <expected>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "onnx/graph/model.h"

namespace opsieve {

/// A distinct value that a cut-out reads.
struct Operand {
  std::vector<std::size_t> positions;  // in Node::inputs; several where the node reads one input twice
  ValueType type;
  DeclaredType declared;  // how to declare a container, whose type does not show in an empty one
  bool constant = false;
  std::optional<Value> value;  // set where the value is part of the configuration

  /// A cut-out makes such a value itself, since not every runtime can be fed one.
  bool is_empty_sequence() const {
    return type.kind == ValueKind::sequence && type.tensors.empty() && !declared.optional;
  }
};

struct CutOutput {
  std::size_t slot = 0;
  DeclaredType declared;
};

struct Cutout {
  /// A serialized ModelProto that lacks only its constants. Its inputs are the other operands, in order.
  std::string skeleton;
  std::vector<Operand> operands;
  std::vector<std::string> operand_names;
  std::size_t output_count = 0;

  GraphFormat format() const;
};

enum class Randomness : std::uint8_t {
  as_given,
  seeded,  // every random op gets a seed, so that what follows from its values repeats
};

Cutout cut(const Node& node, std::vector<Operand> operands, std::span<const CutOutput> outputs,
           Randomness randomness = Randomness::as_given);

/// ONNX's inference for each of the node's output slots. It can leave a type incomplete, and can be wrong to refuse.
std::expected<std::vector<DeclaredType>, std::string> infer_outputs(const Node& node,
                                                                    std::span<const Operand> operands);

/// The `location` of external data that lies in the memory which opsieve shares with a worker.
inline constexpr std::string_view shared_memory_location = "opsieve-shared-memory";

struct Constant {
  std::string name;
  TensorType type;
  std::optional<Tensor> value;  // nothing: it is external data, at `offset` in shared memory
  std::uint64_t offset = 0;
};

/// Bytes that, appended to a skeleton, give it these initializers: protobuf merges messages that are concatenated.
std::string encode_constants(std::span<const Constant> constants);

}  // namespace opsieve
