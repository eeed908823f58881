#include "tensor/truth.h"

#include <algorithm>
#include <ranges>

#include "tensor/compare.h"
#include "tensor/elements.h"
#include "tensor/floats.h"

namespace opsieve {

Json OracleTerms::record() const {
  return {{"compute", compute_names.at(std::to_underlying(precision.compute))},
          {"ints32", precision.has_32_bit_integers},
          {"allowance", allowance},
          {"conventions", holds_to_conventions},
          {"sample_above", sample_above},
          {"most_work", most_work}};
}

OracleTerms OracleTerms::from(const Json& record) {
  return {.precision = {compute_named(record.at("compute").get<std::string>()), record.at("ints32")},
          .allowance = record.at("allowance"),
          .holds_to_conventions = record.at("conventions"),
          .sample_above = record.at("sample_above"),
          .most_work = record.at("most_work")};
}

Tensor as_sampled(const Tensor& actual, const Truth& truth) {
  if (!truth.sample) return actual;
  const auto& positions = truth.sample->positions;
  const auto dtype = actual.type.dtype;
  return Tensor::written({dtype, positions.type.shape}, [&](std::span<std::byte> bytes) {
    std::ranges::fill(bytes, std::byte{0});
    for (std::size_t i = 0, count = positions.type.count(); i < count; ++i) {
      const auto place = element_at<std::size_t>(positions.bytes, i);
      if (dtype == DType::f32) {
        put_element(bytes, i, element_at<float>(actual.bytes, place));
      } else {
        store_bits(dtype, bytes, i, load_bits(dtype, actual.bytes, place));
      }
    }
  });
}

std::vector<Truth> with_bounds(std::span<const Value> eager, std::vector<Truth> formulas) {
  formulas.resize(eager.size());
  for (auto&& [value, truth] : std::views::zip(eager, formulas)) {
    const auto formula = std::exchange(truth, {.value = value.owned()});
    const auto* exact = truth.value.tensor();
    const auto* own = formula.value.tensor();
    if (exact == nullptr) continue;
    if (formula.value.kind == ValueKind::sequence && part_type(exact->type.dtype) == exact->type.dtype) {
      truth.bounds = {Tensor::written({DType::f64, exact->type.shape},
                                      [](std::span<std::byte> bytes) { std::ranges::fill(bytes, std::byte{0}); })};
    }
    if (own == nullptr || formula.bounds.empty() ||
        exact->type != TensorType{own->type.dtype, formula.sample ? formula.sample->shape : own->type.shape})
      continue;
    auto sampled = as_sampled(*exact, formula);
    if (compare(sampled, *own, {.each = formula.bounds[0].bytes}).off == 0)
      truth = {.value = Value::of(std::move(sampled)), .bounds = formula.bounds, .sample = formula.sample};
  }
  return formulas;
}

std::vector<Value> flattened(std::span<const Truth> truths) {
  std::vector<Value> values;
  for (const auto& [value, bounds, sample] : truths) {
    values.push_back(value);
    values.push_back({.kind = ValueKind::sequence, .tensors = bounds});
    auto& chosen = values.emplace_back(Value{.kind = ValueKind::sequence});
    if (sample)
      chosen.tensors = {Tensor::of_integers({DType::i64, {std::ssize(sample->shape)}}, sample->shape),
                        sample->positions};
  }
  return values;
}

std::vector<Truth> truths_in(std::span<const Value> values) {
  std::vector<Truth> truths;
  for (std::size_t i = 0; i + 2 < values.size(); i += 3) {
    auto& truth = truths.emplace_back(values[i].owned(), values[i + 1].owned().tensors);
    const auto& chosen = values[i + 2].tensors;
    if (chosen.size() < 2) continue;
    Shape shape;
    for (std::size_t axis = 0; axis < chosen[0].type.count(); ++axis)
      shape.push_back(static_cast<std::int64_t>(chosen[0].number(axis)));
    truth.sample = {.shape = std::move(shape), .positions = chosen[1].owned()};
  }
  return truths;
}

}  // namespace opsieve
