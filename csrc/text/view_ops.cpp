// The operators that only pick bytes: split, strip and slice.
#include "text/call.h"
#include "text/split_rules.h"
#include "text/trim_rules.h"

namespace torch_ops {
namespace text {
namespace {

TextResult<Tensor> run_split(const Tensor& data, const Tensor& starts, const Tensor& stops,
                             const OptionalTensor& separator, const Capacity& capacity,
                             const OptionalTensor& valid, int64_t max_splits, bool check) {
  const Arguments args("text_split", "data", data);
  const StringColumn column = checked_column(args, data, starts, stops, valid);
  const Pattern pattern(args, "separator", separator);
  if (separator.has_value() && pattern.is_given()) {
    args.require(separator->sym_size(0).sym_gt(0), "separator must not be empty");
  }
  Expansion out(args, column.rows(), capacity);
  if (args.is_meta()) {
    return {out.items, args.empty(out.items.sym_sizes(), at::kLong), out.offsets, out.needed};
  }
  Call call(args, column, check);
  const int64_t most = max_splits < 0 ? kMaxIndex : max_splits;
  Tensor new_stops;
  const auto split = [&]<class Splitter>(const Splitter& splitter) {
    call.allocate_counted(CountFields<Splitter>{splitter}, out, saturating_add(most, 1));
    new_stops =
        capacity.has_value() ? out.items.clone() : args.empty(out.items.sym_sizes(), at::kLong);
    call.write(WriteFields<Splitter>{splitter, most, data_of(out.offsets), data_of(out.items),
                                     data_of(new_stops)});
  };
  if (pattern.is_given()) {
    call.with_search(pattern.view(), [&]<class Search>(const Search& search) {
      split(AtSeparator<Search>{search});
    });
  } else {
    split(AtSpaces{});
  }
  return {out.items, new_stops, out.offsets, out.needed};
}

TensorTriple split_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                          const OptionalTensor& separator, const OptionalTensor& valid,
                          int64_t max_splits, bool check) {
  return without_needed(run_split(data, starts, stops, separator, {}, valid, max_splits, check));
}

TextResult<Tensor> split_bounded_kernel(const Tensor& data, const Tensor& starts,
                                        const Tensor& stops, const OptionalTensor& separator,
                                        SymInt capacity, const OptionalTensor& valid,
                                        int64_t max_splits, bool check) {
  return run_split(data, starts, stops, separator, capacity, valid, max_splits, check);
}

// `write(call, starts, stops)` gives each string its new bounds.
template <class Write>
TensorPair trim(const Arguments& args, const StringColumn& column, bool check, const Write& write) {
  const Tensor starts = args.empty({column.rows()}, at::kLong);
  const Tensor stops = args.empty({column.rows()}, at::kLong);
  if (!args.is_meta()) {
    Call call(args, column, check);
    call.readback.wait();
    write(call, data_of(starts), data_of(stops));
  }
  return {starts, stops};
}

TensorPair strip_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                        const OptionalTensor& characters, const OptionalTensor& valid, bool check) {
  const Arguments args("text_strip", "data", data);
  const StringColumn column = checked_column(args, data, starts, stops, valid);
  const Pattern pattern(args, "characters", characters);
  return trim(args, column, check, [&](Call& call, int64_t* new_starts, int64_t* new_stops) {
    const Stripped stripped{pattern.view(), !pattern.is_given()};
    call.count_chunks(stripped);
    call.write(WriteStripped{stripped, new_starts, new_stops});
  });
}

TensorPair slice_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                        int64_t start, std::optional<int64_t> stop, const OptionalTensor& valid,
                        bool check) {
  const Arguments args("text_slice", "data", data);
  const StringColumn column = checked_column(args, data, starts, stops, valid);
  return trim(args, column, check, [&](Call& call, int64_t* new_starts, int64_t* new_stops) {
    const WriteSliced sliced{greater(start, -kMaxIndex),
                             greater(stop.value_or(kMaxIndex), -kMaxIndex), new_starts, new_stops};
    // A place near either end is found by walking there, whatever the string's length.
    const auto is_far = [](int64_t index) {
      return std::abs(index) > kChunkBytes && index != kMaxIndex;
    };
    if (is_far(sliced.start) || is_far(sliced.stop)) {
      call.count_chunks(CountCharacters{});
    }
    call.write(sliced);
  });
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string bounds = "(Tensor starts, Tensor stops";
  define<split_kernel>(library,
                       schema("text_split", "Tensor? separator, ", bounds + ", Tensor offsets)",
                              "int max_splits=-1, "),
                       Size::kFromData);
  define<split_bounded_kernel>(
      library, schema("text_split.capacity", "Tensor? separator, SymInt capacity, ",
                      bounds + ", Tensor offsets, Tensor needed)", "int max_splits=-1, "));
  define<strip_kernel>(library, schema("text_strip", "Tensor? characters, ", bounds + ")"));
  define<slice_kernel>(library, schema("text_slice", "int start, int? stop, ", bounds + ")"));
}

}  // namespace text

TensorTriple text_split(const Strings& strings, const OptionalTensor& separator, int64_t max_splits,
                        bool check) {
  return text::dispatch_on<text::split_kernel>("text_split", "", strings, separator, strings.valid,
                                               max_splits, check);
}

TextResult<Tensor> text_split_bounded(const Strings& strings, const OptionalTensor& separator,
                                      SymInt capacity, int64_t max_splits, bool check) {
  return text::dispatch_on<text::split_bounded_kernel>("text_split", "capacity", strings, separator,
                                                       capacity, strings.valid, max_splits, check);
}

TensorPair text_strip(const Strings& strings, const OptionalTensor& characters, bool check) {
  return text::dispatch_on<text::strip_kernel>("text_strip", "", strings, characters, strings.valid,
                                               check);
}

TensorPair text_slice(const Strings& strings, int64_t start, std::optional<int64_t> stop,
                      bool check) {
  return text::dispatch_on<text::slice_kernel>("text_slice", "", strings, start, stop,
                                               strings.valid, check);
}

}  // namespace torch_ops
