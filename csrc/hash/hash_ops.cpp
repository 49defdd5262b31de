// Operators that hash keys into buckets.
#include "hash/hash_rules.h"
#include "op/key_columns.h"
#include "op/operator.h"
#include "op/tensor_views.h"
#include "torch_ops/hash.h"

namespace torch_ops {
namespace {

using OptionalTensors = c10::List<OptionalTensor>;

Tensor empty_buckets(const Arguments& args, c10::SymIntArrayRef shape, int64_t buckets) {
  args.require(buckets >= 1, "buckets must be at least 1, but is ", buckets);
  return args.empty(shape, at::kLong);
}

Tensor hash_strings(Strings strings, int64_t buckets, uint64_t seed, bool check) {
  const Arguments args("hash_buckets", "data", strings.data);
  const StringColumn column(args, std::move(strings));
  Tensor out = empty_buckets(args, {column.rows()}, buckets);
  if (!args.is_meta()) {
    const Launcher run(args);
    Readback readback(args, run, check);
    column.check_bounds(readback);
    readback.wait();
    run.for_each_cell(out.size(0), 1,
                      HashStrings{column.view(), seed, {data_of(out), Modulus(buckets)}});
  }
  return out;
}

Tensor strings_kernel(const Tensor& data, const Tensor& offsets, int64_t buckets,
                      const OptionalTensor& valid, int64_t seed, bool check) {
  return hash_strings({data, offsets, {}, valid}, buckets, seed, check);
}

Tensor view_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops, int64_t buckets,
                   const OptionalTensor& valid, int64_t seed, bool check) {
  return hash_strings({data, starts, stops, valid}, buckets, seed, check);
}

Tensor integers_kernel(const Tensor& values, int64_t buckets, const OptionalTensor& valid,
                       int64_t seed) {
  const Arguments args("hash_buckets", "values", values);
  const IntegerColumn column(args, "values", values, "valid", valid);
  Tensor out = empty_buckets(args, values.sym_sizes(), buckets);
  if (!args.is_meta()) {
    Launcher(args).for_each_cell(
        out.numel(), 1,
        HashIntegers{column.view(), static_cast<uint64_t>(seed), {data_of(out), Modulus(buckets)}});
  }
  return out;
}

using CheckedColumn = std::variant<StringColumn, IntegerColumn>;

OptionalTensor entry_of(const std::optional<OptionalTensors>& list, int64_t entry) {
  const OptionalTensor tensor = list.has_value() ? list->get(entry) : std::nullopt;
  return tensor.has_value() && tensor->defined() ? tensor : std::nullopt;
}

// A column with bounds holds strings, and one without holds integers.
CheckedColumn checked_column(const Arguments& args, int64_t entry, const Tensor& data,
                             const OptionalTensor& bounds, const OptionalTensor& stops,
                             const OptionalTensor& valid) {
  if (bounds.has_value()) {
    return StringColumn(args, Strings{data, *bounds, stops, valid}, Role::kQueries, entry);
  }
  args.require(!stops.has_value(), Name("stops", entry), " needs ", Name("bounds", entry),
               ", which is None");
  args.rank({"data", entry}, data, 1);
  return IntegerColumn(args, {"data", entry}, data, {"valid", entry}, valid);
}

const SymInt& rows_of(const CheckedColumn& column) {
  return std::visit([](const auto& keys) -> const SymInt& { return keys.rows(); }, column);
}

Tensor cross_kernel(at::TensorList data, int64_t buckets,
                    const std::optional<OptionalTensors>& bounds,
                    const std::optional<OptionalTensors>& stops,
                    const std::optional<OptionalTensors>& valid, int64_t seed, bool check) {
  const int64_t count = std::ssize(data);
  TORCH_CHECK(count >= 1 && count <= CrossKeys::kMaxColumns,
              "torch_ops::cross: data must have 1 to ", CrossKeys::kMaxColumns,
              " columns, but has ", count);
  const Arguments args("cross", {"data", 0}, data[0]);
  for (const auto& [name, list] :
       {std::pair{"bounds", &bounds}, std::pair{"stops", &stops}, std::pair{"valid", &valid}}) {
    const size_t size = list->has_value() ? (*list)->size() : data.size();
    args.require(size == data.size(), name, " must have one entry per column, ", count,
                 ", but has ", size);
  }
  std::vector<CheckedColumn> columns;
  columns.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    columns.push_back(checked_column(args, i, data[i], entry_of(bounds, i), entry_of(stops, i),
                                     entry_of(valid, i)));
    args.require(rows_of(columns[i]).sym_eq(rows_of(columns[0])), "column ", i,
                 " must have as many rows as the first, ", rows_of(columns[0]), ", but has ",
                 rows_of(columns[i]));
  }
  Tensor out = empty_buckets(args, {rows_of(columns[0])}, buckets);
  if (args.is_meta()) {
    return out;
  }

  const Launcher run(args);
  Readback readback(args, run, check, count);
  CrossKeys rule{static_cast<uint64_t>(seed), {data_of(out), Modulus(buckets)}};
  for (const CheckedColumn& column : columns) {
    if (const auto* strings = std::get_if<StringColumn>(&column)) {
      strings->check_bounds(readback);
    }
    rule.columns[rule.count++] =
        std::visit([](const auto& keys) { return CrossKeys::Column::of(keys.view()); }, column);
  }
  readback.wait();
  run.for_each(out.size(0), rule);
  return out;
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string options = "int buckets, Tensor? valid=None, *, int seed=0";
  const std::string check = ", bool check=True) -> Tensor";
  define<strings_kernel>(library, "hash_buckets(Tensor data, Tensor offsets, " + options + check);
  define<view_kernel>(
      library, "hash_buckets.view(Tensor data, Tensor starts, Tensor stops, " + options + check);
  define<integers_kernel>(library,
                          "hash_buckets.integers(Tensor values, " + options + ") -> Tensor");
  define<cross_kernel>(library,
                       "cross(Tensor[] data, int buckets, Tensor?[]? bounds=None, "
                       "Tensor?[]? stops=None, Tensor?[]? valid=None, *, int seed=0" +
                           check);
}

Tensor hash_buckets(const Strings& strings, int64_t buckets, uint64_t seed, bool check) {
  const auto bits = static_cast<int64_t>(seed);
  if (strings.stops.has_value()) {
    return dispatch<view_kernel>("hash_buckets", "view", strings.data, strings.bounds,
                                 *strings.stops, buckets, strings.valid, bits, check);
  }
  return dispatch<strings_kernel>("hash_buckets", "", strings.data, strings.bounds, buckets,
                                  strings.valid, bits, check);
}

Tensor hash_buckets(const Integers& integers, int64_t buckets, uint64_t seed) {
  return dispatch<integers_kernel>("hash_buckets", "integers", integers.values, buckets,
                                   integers.valid, static_cast<int64_t>(seed));
}

Tensor cross(at::ArrayRef<KeyColumn> columns, int64_t buckets, uint64_t seed, bool check) {
  std::vector<Tensor> data;
  OptionalTensors bounds;
  OptionalTensors stops;
  OptionalTensors valid;
  for (const KeyColumn& column : columns) {
    const auto* strings = std::get_if<Strings>(&column);
    data.push_back(strings != nullptr ? strings->data : std::get<Integers>(column).values);
    bounds.push_back(strings != nullptr ? OptionalTensor(strings->bounds) : std::nullopt);
    stops.push_back(strings != nullptr ? strings->stops : std::nullopt);
    valid.push_back(std::visit([](const auto& keys) { return keys.valid; }, column));
  }
  return dispatch<cross_kernel>("cross", "", data, buckets, bounds, stops, valid,
                                static_cast<int64_t>(seed), check);
}

}  // namespace torch_ops
