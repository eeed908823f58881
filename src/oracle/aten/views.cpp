// The commonest of ATen's ops that only move values. Inside a group, they carry the errors of the ops before them.
#include <numeric>

#include "oracle/aten/formula.h"

namespace opsieve::oracle {
namespace {

Step with_shape(const AtenCall& c, const Shape& shape) {
  return c.step("Reshape", {c["self"], c.list(shape)}, {{"allowzero", Index{1}}});
}

Step permuted(const AtenCall& c) {
  const auto x = c["self"];
  auto order = c.integers("dims");
  for (auto& axis : order) axis = axis_of(axis, x.rank());
  if (!c.has("dims")) {
    order.resize(at(x.rank()));
    std::ranges::iota(order, 0);
    if (x.rank() > 0)
      std::swap(order[at(axis_of(c.integer("dim0", 0), x.rank()))],
                order[at(axis_of(c.integer("dim1", -1), x.rank()))]);
  }
  return c.step("Transpose", {x}, {{"perm", order}});
}

Step flattened_axes(const AtenCall& c) {
  auto shape = c["self"].shape();
  if (shape.empty()) return with_shape(c, {1});
  const auto first = axis_of(c.integer("start_dim", 0), std::ssize(shape));
  const auto last = axis_of(c.integer("end_dim", -1), std::ssize(shape));
  require(first <= last, "its axes are out of order");
  shape[at(first)] = count_of(shape, first, last + 1);
  shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
  return with_shape(c, shape);
}

const Formulas view_formulas{
    {"alias clone contiguous detach lift_fresh_copy", [](const AtenCall& c) { return c.kin(); }},
    {"dropout", [](const AtenCall& c) { return c.step("Identity", {c["input"]}); }},
    {"view reshape _unsafe_view",
     [](const AtenCall& c) {
       require(!c.has("dtype"), "its formula keeps the type");
       return with_shape(c, c.integers(c.has("size") ? "size" : "shape"));
     }},
    {"flatten", flattened_axes},
    {"permute transpose t", permuted},
    {"unsqueeze", [](const AtenCall& c) { return c.step("Unsqueeze", {c["self"], c.list(c.integers("dim"))}); }},
    {"expand",
     [](const AtenCall& c) {
       auto shape = c.integers("size");
       std::ranges::replace(shape, -1, 1);
       return c.step("Expand", {c["self"], c.list(shape)});
     }},
    {"slice",
     [](const AtenCall& c) {
       return c.step("Slice", {c["self"], c.list({c.integer("start", 0)}), c.list({c.integer("end", INT64_MAX)}),
                               c.list({c.integer("dim", 0)}), c.list({c.integer("step", 1)})});
     }},
    {"select",
     [](const AtenCall& c) {
       return c.step("Gather", {c["self"], c.as(DType::i64, "index")}, {{"axis", c.integer("dim", 0)}});
     }},
    {"embedding", [](const AtenCall& c) { return c.step("Gather", {c["weight"], c["indices"]}); }},
    {"cat", [](const AtenCall& c) { return c.kin({{"axis", c.integer("dim", 0)}}); }},
};

}  // namespace
}  // namespace opsieve::oracle
