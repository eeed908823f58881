#include "tensor/value.h"

#include <algorithm>

#include "support/text.h"

namespace opsieve {

std::size_t ValueType::byte_size() const {
  std::size_t size = 0;
  for (const auto& item : tensors) size += item.byte_size();
  return size;
}

std::string ValueType::text() const {
  if (kind == ValueKind::tensor) return tensors.at(0).text();
  if (kind == ValueKind::none) return "none";
  std::vector<std::string> items;
  items.reserve(tensors.size());
  for (const auto& item : tensors) items.push_back(item.text());
  return (kind == ValueKind::sequence ? "seq(" : "maps(") + some_of(items, 4) + ")";
}

ValueType Value::type() const {
  ValueType result{.kind = kind};
  for (const auto& item : tensors) result.tensors.push_back(item.type);
  return result;
}

Value Value::owned() const {
  Value copy{.kind = kind};
  for (const auto& item : tensors) copy.tensors.push_back(item.owned());
  return copy;
}

std::size_t Feed::byte_size(std::size_t item) const {
  return value_ ? value_->tensors.at(item).bytes.size() : type_.byte_size();
}

void Feed::write(std::size_t item, std::span<std::byte> into) const {
  if (value_) {
    std::ranges::copy(value_->tensors.at(item).bytes, into.begin());
  } else {
    write_(into);
  }
}

Value Feed::value() const { return value_ ? *value_ : Value::of(Tensor::written(type_.tensors.at(0), write_)); }

}  // namespace opsieve
