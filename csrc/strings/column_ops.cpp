// Operators on one column: distinct keys, and the order and compaction of strings.
#include "op/expansion.h"
#include "op/operator.h"
#include "strings/column.h"
#include "strings/column_rules.h"
#include "strings/cpu/sort_strings.h"
#include "torch_ops/integers.h"

namespace torch_ops {
namespace {

using TensorQuadruple = std::tuple<Tensor, Tensor, Tensor, Tensor>;

// `column` is a StringColumn or an IntegerColumn, as AnyTable asks.
template <class AnyTable, class AnyColumn>
TensorQuadruple find_unique(const Arguments& args, const AnyColumn& column,
                            const Capacity& capacity, bool check) {
  Expansion firsts(args, column.rows(), capacity);  // one list per row, of itself or of nothing
  const Tensor links = args.empty({column.rows()}, at::kLong);
  if (args.is_meta()) {
    return {firsts.items, args.empty(firsts.items.sym_sizes(), at::kLong), links, firsts.needed};
  }
  const Launcher run(args);
  const auto view = column.view();
  require_table_fits(args, view.count);
  Readback readback(args, run, check);
  if constexpr (std::is_same_v<AnyTable, Table>) {
    column.check_bounds(readback);
  }

  const Tensor buckets = args.empty({view.count + 1, Bucket::kEntries}, at::kInt);
  const auto table = AnyTable::of(view, data_of<Bucket>(buckets), nullptr);
  run.for_each(view.count + 1, ClearTable{table.buckets, nullptr, {}});
  for_each_key(run, LinkToEntries<AnyTable>{table, private_seed(), data_of(links)});
  run.for_each_cell(view.count, 1,
                    LinkToFirstRows{data_of<uint32_t>(buckets), table.row_mask, data_of(links)});
  run.scan(view.count, IsFirstRow{data_of(links)}, firsts.scan_output(readback));
  firsts.allocate(readback);

  firsts.items.fill_(-1);
  const Tensor counts = firsts.items.new_zeros(firsts.items.sizes());
  run.for_each(view.count, NumberKeys{data_of(links), data_of(firsts.offsets), counts.size(0),
                                      data_of(firsts.items), data_of(counts)});
  return {firsts.items, counts, links, firsts.needed};
}

TensorQuadruple run_unique(Strings strings, const Capacity& capacity, bool check) {
  const Arguments args("unique_strings", "data", strings.data);
  return find_unique<Table>(args, StringColumn(args, std::move(strings)), capacity, check);
}

TensorQuadruple run_unique_integers(const Tensor& values, const OptionalTensor& valid,
                                    const Capacity& capacity) {
  const Arguments args("unique_integers", "values", values);
  args.rank("values", values, 1);
  return find_unique<IntegerTable>(args, IntegerColumn(args, "values", values, "valid", valid),
                                   capacity, false);
}

TensorTriple without_needed(const TensorQuadruple& result) {
  return {std::get<0>(result), std::get<1>(result), std::get<2>(result)};
}

TensorTriple unique_kernel(const Tensor& data, const Tensor& offsets, const OptionalTensor& valid,
                           bool check) {
  return without_needed(run_unique({data, offsets, {}, valid}, {}, check));
}

TensorTriple unique_view_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                                const OptionalTensor& valid, bool check) {
  return without_needed(run_unique({data, starts, stops, valid}, {}, check));
}

TensorQuadruple unique_bounded_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                                      SymInt capacity, const OptionalTensor& valid, bool check) {
  return run_unique({data, starts, stops, valid}, capacity, check);
}

TensorTriple unique_integers_kernel(const Tensor& values, const OptionalTensor& valid) {
  return without_needed(run_unique_integers(values, valid, {}));
}

TensorQuadruple unique_integers_bounded_kernel(const Tensor& values, SymInt capacity,
                                               const OptionalTensor& valid) {
  return run_unique_integers(values, valid, capacity);
}

Tensor run_argsort(Strings strings, bool check) {
  const Arguments args("argsort_strings", "data", strings.data);
  const StringColumn column(args, std::move(strings));
  Tensor order = args.empty({column.rows()}, at::kLong);
  if (!args.is_meta()) {
    const Launcher run(args);
    Readback readback(args, run, check);
    column.check_bounds(readback);
    readback.wait();
    if (run.is_cuda()) {
      run.sort_rows(order.size(0), ByteOrder{column.view()}, data_of(order));
    } else {
      cpu::sort_strings(column.view(), data_of(order));
    }
  }
  return order;
}

Tensor argsort_kernel(const Tensor& data, const Tensor& offsets, const OptionalTensor& valid,
                      bool check) {
  return run_argsort({data, offsets, {}, valid}, check);
}

Tensor argsort_view_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                           const OptionalTensor& valid, bool check) {
  return run_argsort({data, starts, stops, valid}, check);
}

Expansion run_compact(Strings strings, const Capacity& capacity, bool check) {
  const Arguments args("compact_strings", "data", strings.data);
  const StringColumn column(args, std::move(strings));
  Expansion out(args, column.rows(), capacity, {at::kByte});
  if (!args.is_meta()) {
    const Launcher run(args);
    Readback readback(args, run, check);
    column.check_bounds(readback);
    out.fill(run, readback, StringLengths{column.view()}, CopyBytes{column.view()}, uint8_t{0});
  }
  return out;
}

TensorPair compact_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                          const OptionalTensor& valid, bool check) {
  return run_compact({data, starts, stops, valid}, {}, check).exact();
}

TensorTriple compact_bounded_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                                    SymInt capacity, const OptionalTensor& valid, bool check) {
  return run_compact({data, starts, stops, valid}, capacity, check).bounded();
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string rest = "Tensor? valid=None, *, bool check=True) -> ";
  const std::string offsets = "(Tensor data, Tensor offsets, " + rest;
  const std::string view = "(Tensor data, Tensor starts, Tensor stops, " + rest;
  const std::string bounded =
      ".capacity(Tensor data, Tensor starts, Tensor stops, SymInt capacity, " + rest;
  const std::string unique = "(Tensor first_rows, Tensor counts, Tensor inverse";
  define<unique_kernel>(library, "unique_strings" + offsets + unique + ")", Size::kFromData);
  define<unique_view_kernel>(library, "unique_strings.view" + view + unique + ")", Size::kFromData);
  define<unique_bounded_kernel>(library, "unique_strings" + bounded + unique + ", Tensor needed)");
  define<unique_integers_kernel>(
      library, "unique_integers(Tensor values, Tensor? valid=None) -> " + unique + ")",
      Size::kFromData);
  define<unique_integers_bounded_kernel>(
      library, "unique_integers.capacity(Tensor values, SymInt capacity, Tensor? valid=None) -> " +
                   unique + ", Tensor needed)");
  define<argsort_kernel>(library, "argsort_strings" + offsets + "Tensor");
  define<argsort_view_kernel>(library, "argsort_strings.view" + view + "Tensor");
  define<compact_kernel>(library, "compact_strings" + view + "(Tensor, Tensor)", Size::kFromData);
  define<compact_bounded_kernel>(library, "compact_strings" + bounded + "(Tensor, Tensor, Tensor)");
}

TensorTriple unique_strings(const Strings& strings, bool check) {
  if (strings.stops.has_value()) {
    return dispatch<unique_view_kernel>("unique_strings", "view", strings.data, strings.bounds,
                                        *strings.stops, strings.valid, check);
  }
  return dispatch<unique_kernel>("unique_strings", "", strings.data, strings.bounds, strings.valid,
                                 check);
}

TensorQuadruple unique_strings_bounded(const Strings& strings, SymInt capacity, bool check) {
  return dispatch<unique_bounded_kernel>("unique_strings", "capacity", strings.data,
                                         starts_of(strings), stops_of(strings), capacity,
                                         strings.valid, check);
}

TensorTriple unique_integers(const Integers& integers) {
  return dispatch<unique_integers_kernel>("unique_integers", "", integers.values, integers.valid);
}

TensorQuadruple unique_integers_bounded(const Integers& integers, SymInt capacity) {
  return dispatch<unique_integers_bounded_kernel>("unique_integers", "capacity", integers.values,
                                                  capacity, integers.valid);
}

Tensor argsort_strings(const Strings& strings, bool check) {
  if (strings.stops.has_value()) {
    return dispatch<argsort_view_kernel>("argsort_strings", "view", strings.data, strings.bounds,
                                         *strings.stops, strings.valid, check);
  }
  return dispatch<argsort_kernel>("argsort_strings", "", strings.data, strings.bounds,
                                  strings.valid, check);
}

TensorPair compact_strings(const Strings& strings, bool check) {
  return dispatch<compact_kernel>("compact_strings", "", strings.data, starts_of(strings),
                                  stops_of(strings), strings.valid, check);
}

TensorTriple compact_strings_bounded(const Strings& strings, SymInt capacity, bool check) {
  return dispatch<compact_bounded_kernel>("compact_strings", "capacity", strings.data,
                                          starts_of(strings), stops_of(strings), capacity,
                                          strings.valid, check);
}

}  // namespace torch_ops
