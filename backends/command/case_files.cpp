#include "command/case_files.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "tensor/npy.h"

namespace opsieve::worker {
namespace {

std::string encode(const NamedValue& input, const DeclaredType& declared, const std::string& format) {
  if (format == "pb") return encode_value(input.name, input.value, declared);
  const auto* tensor = input.value.tensor();
  if (tensor == nullptr || (format == "npy" ? !fits_npy(tensor->type.dtype) : tensor->type.dtype == DType::string)) {
    throw Unsupported(fmt::format("the {} format cannot hold this input; pb can", format));
  }
  if (format == "npy") return encode_npy(*tensor);
  return {reinterpret_cast<const char*>(tensor->bytes.data()), tensor->bytes.size()};
}

/// Raw bytes have the type that the model declares. One open size follows from their length.
Tensor decode_raw(const std::string& bytes, const DeclaredType& declared) {
  const auto dims = declared.dims.value_or(std::vector<Dim>(2));
  TensorType type{.dtype = declared.dtype};
  for (const auto& dim : dims) type.shape.push_back(dim.size < 0 ? 1 : dim.size);
  const auto is_open = [](const Dim& dim) { return dim.size < 0; };
  if (declared.kind != ValueKind::tensor || info(type.dtype).bits == 0 || std::ranges::count_if(dims, is_open) > 1) {
    throw Unsupported("a raw file cannot show this output's shape; pb and npy can");
  }
  if (const auto open = std::ranges::find_if(dims, is_open); open != dims.end() && type.byte_size() > 0) {
    type.shape[static_cast<std::size_t>(open - dims.begin())] =
        static_cast<std::int64_t>(bytes.size() / type.byte_size());
  }
  if (bytes.size() != type.byte_size()) {
    throw UserError(
        fmt::format("it has {} bytes, and the shape {} needs {}", bytes.size(), type.text(), type.byte_size()));
  }
  return Tensor{.type = type, .bytes = std::as_bytes(std::span(bytes))}.owned();
}

Value decode(const fs::path& file, const DeclaredType& declared, const std::string& fallback_format) {
  if (declared.kind == ValueKind::maps) throw Unsupported("no file format here can hold a map");
  const auto bytes = read_file(file);
  const auto format = file.has_extension() ? file.extension().string().substr(1) : fallback_format;
  if (bytes.empty() && (format == "pb" || format == "npy")) throw UserError("it is empty");
  if (format == "pb") return decode_value(bytes, declared);
  return Value::of(format == "npy" ? decode_npy(bytes) : decode_raw(bytes, declared));
}

}  // namespace

CaseFiles::CaseFiles(const fs::path& folder, const Request& request, std::string format)
    : folder_(folder), format_(std::move(format)) {
  std::map<std::string, Tensor> constants;
  for (const auto& [name, value] : request.constants) constants[name] = value.tensors.at(0);
  interface_ = write_model_file(request.model, constants, model());
  if (request.file.empty()) return;
  restore({});
  model_name_ = request.file.filename();
  fs::copy_file(request.file, model());
}

void CaseFiles::write_inputs(std::span<const NamedValue> values) const {
  fs::remove_all(outputs());
  fs::create_directory(inputs());
  fs::create_directory(outputs());
  for (std::size_t i = 0; i < values.size(); ++i)
    write_file(inputs() / fmt::format("input_{}.{}", i, format_), encode(values[i], interface_.inputs.at(i), format_));
}

std::set<fs::path> CaseFiles::listing() const {
  std::error_code error;
  return {fs::recursive_directory_iterator(dir(), error), {}};
}

bool CaseFiles::restore(const std::set<fs::path>& earlier) const {
  const auto present = listing();
  for (std::error_code error; const auto& path : present) {
    if (!earlier.contains(path)) fs::remove_all(path, error);
  }
  return std::ranges::includes(present, earlier);
}

void CaseFiles::copy_products(const fs::path& to) const {
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(dir(), error)) {
    if (entry.path() == model() || entry.path() == inputs() || entry.path() == outputs()) continue;
    fs::copy(entry.path(), to / entry.path().filename(), fs::copy_options::recursive | fs::copy_options::skip_symlinks,
             error);
  }
}

std::vector<Value> CaseFiles::read_outputs() const {
  std::vector<std::string> present;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(outputs(), error)) present.push_back(entry.path().filename());
  std::ranges::sort(present);
  const auto file_for = [&](std::size_t i) {
    for (const auto& ending : {"." + format_, std::string(".pb"), std::string(".npy"), std::string(".raw"),
                               std::string(".bin"), std::string()}) {
      if (auto name = fmt::format("output_{}{}", i, ending); std::ranges::contains(present, name)) return name;
    }
    return std::string();
  };

  const auto count = interface_.outputs.size();
  if (const auto extra = file_for(count); !extra.empty()) {
    throw UserError(
        fmt::format("the last stage left {}, but the model has {}, numbered from 0", extra, counted(count, "output")));
  }
  std::vector<Value> values;
  for (std::size_t i = 0; i < count; ++i) {
    const auto name = file_for(i);
    if (name.empty()) {
      throw UserError(
          fmt::format("the last stage exited with 0 but left no output_{}.{} in {{outputs}}, which holds {}", i,
                      format_, present.empty() ? "nothing" : some_of(present, 4)));
    }
    try {
      values.push_back(decode(outputs() / name, interface_.outputs[i], format_));
    } catch (const UserError& problem) {
      throw UserError(fmt::format("cannot use {}: {}", name, problem.what()));
    }
  }
  return values;
}

}  // namespace opsieve::worker
