// A model that lives in PyTorch, and the choices that make an ONNX file of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/graph_format.h"
#include "base/json.h"

namespace opsieve {

struct Source {
  /// "hf", "torchvision", "timm", "file", "pt2", "mlir", or "listed": a model list's name, which is torchvision's if
  /// that has it, and otherwise Hugging Face's.
  std::string kind;
  std::string name;  // on the hub; or the absolute path of a file or of a saved Hugging Face model
  std::string function;
  std::optional<std::string> variant;  // which of those that the function yields
  bool fp16 = false;
  std::string step;  // "prefill" or "decode", of a Hugging Face decoder with its cache

  bool is_file() const { return kind == "file" || fixed_format(); }
  /// Of a file that holds a graph already.
  std::optional<GraphFormat> fixed_format() const {
    if (kind == "mlir") return GraphFormat::mlir;
    return kind == "pt2" ? std::optional(GraphFormat::aten) : std::nullopt;
  }

  /// As a user would type it.
  std::string text() const {
    if (kind == "listed" || fixed_format()) return name;
    if (kind != "file") return kind + ":" + name;
    return name + (function.empty() ? "" : ":" + function) + (variant ? ":" + *variant : "");
  }
};

/// What decides an export's content. What is left unset follows the source.
struct ExportOptions {
  std::optional<std::int64_t> batch_size;
  std::optional<std::int64_t> length;  // in tokens
  std::string weights;                 // "pretrained", "random", or empty
  std::uint64_t seed = 0;
  std::string dtype;               // "f32", "f16", "bf16", or empty
  std::string decompose = "none";  // of an ATen graph: or "functional", or "core"
  /// Layers with random weights that only repeat earlier ones are left out, since they add no op configuration.
  bool only_distinct_layers = false;
  bool from_pytorch = false;  // even if the repository holds ONNX
  bool trust_remote_code = false;
  bool allow_pickle = false;
  Json sizes = Json::object();  // of a Hugging Face configuration: layers, heads, hidden, vocab
  Json training;                // steps, optimizer and learning_rate for a training step; null for inference
};

enum class Shapes : std::uint8_t { fixed, dynamic };

}  // namespace opsieve
