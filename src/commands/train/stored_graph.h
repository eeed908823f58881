// A graph that Python has written in ONNX's test layout, with eager PyTorch's outputs.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "commands/train/output_check.h"
#include "engine/test_case.h"
#include "judge/onnx_test.h"
#include "onnx/graph/whole_model.h"

namespace opsieve {

struct StoredData {
  std::vector<Value> inputs;
  std::vector<Value> expected;
};

class StoredGraph {
 public:
  /// Throws UserError, as `read` does.
  explicit StoredGraph(std::filesystem::path folder);

  const std::filesystem::path& folder() const { return folder_; }
  GraphFormat format() const { return whole_.cutout.format(); }
  std::size_t node_count() const { return node_count_; }
  std::span<const std::string> input_names() const {
    return std::span(whole_.cutout.operand_names).first(input_count_);
  }
  const std::vector<std::string>& output_names() const { return whole_.output_names; }

  StoredData read(std::size_t number) const;

  /// The worker compiles the graph only the first time. `judge` sees the outputs only if their number is right.
  Finding run(Lane& lane, Worker& worker, std::span<const Value> inputs,
              const std::function<Verdict(std::span<const Value>)>& judge) const;
  bool is_compiled_in(const Worker& worker) const { return worker.has_program(folder_.string()); }

  /// For a reproducer. It compares only the outputs in `wrong`, with the bounds that they failed; or all, if none is.
  /// `allowances` are the data set's. Throws UserError.
  OnnxTest test_case(std::size_t data_set, std::span<const OutputCheck> wrong, std::span<const Allowance> allowances,
                     const Tolerance& tolerance) const;

 private:
  std::vector<Feed> feeds(std::span<const Value> inputs) const;

  std::filesystem::path folder_;
  WholeModel whole_;
  std::size_t input_count_ = 0;
  std::size_t node_count_ = 0;
};

}  // namespace opsieve
