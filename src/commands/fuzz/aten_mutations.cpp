#include "commands/fuzz/aten_mutations.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <numeric>
#include <ranges>

#include "onnx/aten/call.h"

namespace opsieve::fuzz {
namespace {

std::string list_literal(const Shape& items) { return fmt::format("[{}]", fmt::join(items, ",")); }

bool is_layout(std::string_view attribute) {
  return attribute.ends_with(aten::strides_suffix) ||
         (attribute.ends_with(aten::offset_suffix) && attribute != "storage_offset");
}

/// `order` lists the axes from the slowest to the fastest.
Shape strides_in(const Shape& shape, const std::vector<std::size_t>& order, std::int64_t step = 1,
                 std::int64_t gap = 0) {
  Shape strides(shape.size());
  for (const auto axis : order | std::views::reverse) {
    strides[axis] = step;
    step = (step * std::max<std::int64_t>(shape[axis], 1)) + gap;
  }
  return strides;
}

std::map<std::string, Shape> layouts_of(const Shape& shape) {
  std::vector<std::size_t> order(shape.size());
  std::ranges::iota(order, 0UZ);
  std::map<std::string, Shape> layouts{{"every other element", strides_in(shape, order, 2)}};
  (layouts["expanded"] = strides_in(shape, order))[0] = 0;
  if (shape.size() < 2) return layouts;
  layouts["with gaps between its rows"] = strides_in(shape, order, 1, 3);
  auto swapped = order;
  std::swap(swapped.end()[-1], swapped.end()[-2]);
  layouts["transposed"] = strides_in(shape, swapped);
  std::ranges::rotate(order.begin() + 1, order.begin() + 2, order.end());
  if (shape.size() > 3) layouts["channels-last"] = strides_in(shape, order);
  return layouts;
}

/// A tensor has one layout, so all its readers get it.
void lay_out(Draft& draft, const std::string& leaf, std::string_view suffix, const std::string& literal) {
  for (auto& op : draft.ops) {
    const auto operands = aten::Call(op).operands();
    for (const auto& [input, operand] : std::views::zip(op.inputs, operands)) {
      if (input == leaf) op.attributes[aten::layout_name(operand).append(suffix)] = make_attribute(literal);
    }
  }
}

std::vector<std::string> other_literals(const Site& site, const std::string& name) {
  const auto literal = site.text(name);
  const aten::Call call{site.op()};
  if (literal == "True" || literal == "False") return {literal == "True" ? "False" : "True"};
  if (name == "approximate") return {"'none'", "'tanh'"};
  if (name == "rounding_mode") return {"'floor'", "'trunc'"};
  if (name == "memory_format") return {"contiguous_format", "channels_last"};
  if (name == "dtype") return {"float32", "float64", "float16", "bfloat16", "int64", "int32", "uint8", "bool"};
  const auto integers = call.integers(name);
  const bool is_list = literal.starts_with('[');
  std::vector<std::string> others;
  if (name.starts_with("dim") && name != "dims") {
    for (auto axis = -site.rank(); axis < site.rank(); ++axis)
      others.push_back(is_list ? list_literal({axis}) : std::to_string(axis));
    if (is_list) others.push_back(list_literal({0, -1}));
  } else if (is_list && !integers.empty()) {
    others.push_back(list_literal({integers.rbegin(), integers.rend()}));
    for (const auto& [place, step] :
         std::views::cartesian_product(std::set{0UZ, integers.size() - 1}, std::array{-1, 1})) {
      auto moved = integers;
      moved[place] += step;
      others.push_back(list_literal(moved));
    }
  } else if (!integers.empty() && integers[0] > INT32_MIN && integers[0] < INT32_MAX) {
    for (const auto value : std::set<std::int64_t>{-1, 0, 1, 2, 3, integers[0] - 1, integers[0] + 1})
      others.push_back(std::to_string(value));
  } else if (!call.numbers(name).empty() && !is_list) {
    others = {"0.5", "1.0", "2.0", "0.001"};
    if (name != "eps" && name != "p" && !name.contains("dropout"))
      others.append_range(std::array{"0.0", "-1.0", "-2.5"});
  }
  return others;
}

}  // namespace

void set_strides(Proposals& to) {
  for (const auto& leaf : to.draft.leaves) {
    if (leaf.type.shape.empty()) continue;
    const auto add = [&](const std::string& how, std::string_view suffix, const std::string& literal) {
      to.add("a layout", fmt::format("{} {}", leaf.name, how),
             [=, name = leaf.name](Draft& draft) { lay_out(draft, name, suffix, literal); });
    };
    for (const auto& [how, strides] : layouts_of(leaf.type.shape))
      add(how, aten::strides_suffix, list_literal(strides));
    add("one element off its alignment", aten::offset_suffix, "1");
  }
}

void set_argument(Proposals& to) {
  for (const auto& site : to.sites) {
    for (const auto& name : site.op().attributes | std::views::keys) {
      // Dropping would make its results random.
      if (name == aten::operands_attribute || is_layout(name) || name == "train" || name == "dropout_p") continue;
      for (const auto& literal : other_literals(site, name)) {
        if (literal == site.text(name)) continue;
        to.add(fmt::format("{}'s {}", site.op().name, name),
               fmt::format("{}'s {} set to {}", site.label(), name, literal),
               [=, i = site.index](Draft& draft) { draft.ops[i].attributes[name] = make_attribute(literal); });
      }
    }
  }
}

void use_plain_strides(Proposals& to, const std::map<std::string, Tensor>& /*values*/) {
  for (const auto& site : to.draft.is_aten() ? to.sites : std::vector<Site>()) {
    for (const auto& name : site.op().attributes | std::views::keys | std::views::filter(is_layout))
      to.add([name, i = site.index](Draft& draft) { draft.ops[i].attributes.erase(name); });
  }
}

}  // namespace opsieve::fuzz
