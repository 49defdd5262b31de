// The operators that make new bytes: lower, upper, join and ngrams.
#include "text/call.h"
#include "text/rewrite_rules.h"

namespace torch_ops {
namespace text {
namespace {

template <bool kUpper>
Expansion run_case(const Tensor& data, const Tensor& starts, const Tensor& stops,
                   const Capacity& capacity, const OptionalTensor& valid, bool check) {
  const Arguments args(kUpper ? "text_upper" : "text_lower", "data", data);
  const StringColumn column = checked_column(args, data, starts, stops, valid);
  Expansion out(args, column.rows(), capacity, {at::kByte});
  if (!args.is_meta()) {
    Call call(args, column, check);
    call.allocate_counted(Case<kUpper>{}, out);
    call.write(WriteCase<Case<kUpper>>{data_of(out.offsets), data_of<uint8_t>(out.items)});
  }
  return out;
}

template <bool kUpper>
TensorPair case_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                       const OptionalTensor& valid, bool check) {
  return run_case<kUpper>(data, starts, stops, {}, valid, check).exact();
}

template <bool kUpper>
TensorTriple case_bounded_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                                 SymInt capacity, const OptionalTensor& valid, bool check) {
  return run_case<kUpper>(data, starts, stops, capacity, valid, check).bounded();
}

// Writes the strings that `lists` hold to `out`, each with the separator behind it.
void write_separated(Call& call, const Lists& lists, const Text& separator, Expansion& out) {
  call.readback.check_offsets("offsets", lists);
  call.allocate(SeparatedLengths{call.strings(), lists, separator.size}, out);
  // A GPU's neighbouring threads must work on the same cache lines.
  const int64_t stretch = call.share_of(out.items.size(0), 32);
  call.run.for_each(ceil_div(out.items.size(0), stretch),
                    WriteSeparated{call.strings(), separator, stretch, data_of(out.offsets),
                                   data_of<uint8_t>(out.items)});
}

TextResult<Tensor> run_join(const Tensor& data, const Tensor& starts, const Tensor& stops,
                            const Tensor& offsets, const Tensor& separator,
                            const Capacity& capacity, const OptionalTensor& valid, bool check) {
  const Arguments args("text_join", "data", data);
  const StringColumn column = checked_column(args, data, starts, stops, valid);
  const Pattern pattern(args, "separator", separator);
  const SymInt count = args.offsets("offsets", offsets);
  Expansion out(args, column.rows(), capacity, {at::kByte});
  const Tensor new_starts = args.empty({count}, at::kLong);
  const Tensor new_stops = args.empty({count}, at::kLong);
  if (!args.is_meta()) {
    Call call(args, column, check);
    const Lists lists = lists_view(offsets, call.strings().count);
    write_separated(call, lists, pattern.view(), out);
    const Runs runs{data_of(out.offsets), separator.size(0), data_of(new_starts),
                    data_of(new_stops)};
    call.run.for_each(lists.count, WriteJoined{lists, runs});
  }
  return {out.items, new_starts, new_stops, out.needed};
}

TensorTriple join_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                         const Tensor& offsets, const Tensor& separator,
                         const OptionalTensor& valid, bool check) {
  return without_needed(run_join(data, starts, stops, offsets, separator, {}, valid, check));
}

TextResult<Tensor> join_bounded_kernel(const Tensor& data, const Tensor& starts,
                                       const Tensor& stops, const Tensor& offsets,
                                       const Tensor& separator, SymInt capacity,
                                       const OptionalTensor& valid, bool check) {
  return run_join(data, starts, stops, offsets, separator, capacity, valid, check);
}

// There are no more n-grams than strings, so only the number of bytes is read back.
TextResult<Tensor, Tensor, Tensor> run_ngrams(const Tensor& data, const Tensor& starts,
                                              const Tensor& stops, const Tensor& offsets, int64_t n,
                                              const Tensor& separator, const Capacity& capacity,
                                              const OptionalTensor& valid, bool check) {
  const Arguments args("text_ngrams", "data", data);
  const StringColumn column = checked_column(args, data, starts, stops, valid);
  const Pattern pattern(args, "separator", separator);
  args.require(n >= 1, "n must be at least 1, but is ", n);
  const Tensor new_offsets = args.empty({args.offsets("offsets", offsets) + 1}, at::kLong);
  Expansion out(args, column.rows(), capacity, {at::kByte});
  const Tensor new_starts = args.empty({column.rows()}, at::kLong);
  const Tensor new_stops = args.empty({column.rows()}, at::kLong);
  const Tensor new_valid = args.empty({column.rows()}, at::kBool);
  if (!args.is_meta()) {
    Call call(args, column, check);
    const StringsView& strings = call.strings();
    const Lists lists = lists_view(offsets, strings.count);
    write_separated(call, lists, pattern.view(), out);
    call.run.scan(lists.count, CountGrams{lists, n}, {data_of(new_offsets), strings.count});
    call.run.transform_items(lists_view(new_offsets), FirstOfGram{lists}, index_output(new_starts));
    const Tensor missing = strings.valid.exists()
                               ? scanned(args, call.run, strings.count, IsMissing{strings.valid})
                               : Tensor();
    const Runs runs{data_of(out.offsets), separator.size(0), data_of(new_starts),
                    data_of(new_stops)};
    call.run.for_each(strings.count,
                      WriteGrams{runs, n, data_or_null(missing), data_of<bool>(new_valid)});
  }
  return {out.items, new_starts, new_stops, new_valid, new_offsets, out.needed};
}

TextResult<Tensor, Tensor> ngrams_kernel(const Tensor& data, const Tensor& starts,
                                         const Tensor& stops, const Tensor& offsets, int64_t n,
                                         const Tensor& separator, const OptionalTensor& valid,
                                         bool check) {
  return without_needed(run_ngrams(data, starts, stops, offsets, n, separator, {}, valid, check));
}

TextResult<Tensor, Tensor, Tensor> ngrams_bounded_kernel(const Tensor& data, const Tensor& starts,
                                                         const Tensor& stops, const Tensor& offsets,
                                                         int64_t n, const Tensor& separator,
                                                         SymInt capacity,
                                                         const OptionalTensor& valid, bool check) {
  return run_ngrams(data, starts, stops, offsets, n, separator, capacity, valid, check);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string packed = "(Tensor data, Tensor offsets";
  const std::string view = "(Tensor data, Tensor starts, Tensor stops";
  define_both<case_kernel<false>, case_bounded_kernel<false>>(library, "text_lower", "", packed);
  define_both<case_kernel<true>, case_bounded_kernel<true>>(library, "text_upper", "", packed);
  define_both<join_kernel, join_bounded_kernel>(library, "text_join",
                                                "Tensor offsets, Tensor separator, ", view);
  define_both<ngrams_kernel, ngrams_bounded_kernel>(library, "text_ngrams",
                                                    "Tensor offsets, int n, Tensor separator, ",
                                                    view + ", Tensor valid, Tensor offsets");
}

}  // namespace text

TensorPair text_lower(const Strings& strings, bool check) {
  return text::dispatch_on<text::case_kernel<false>>("text_lower", "", strings, strings.valid,
                                                     check);
}

TensorPair text_upper(const Strings& strings, bool check) {
  return text::dispatch_on<text::case_kernel<true>>("text_upper", "", strings, strings.valid,
                                                    check);
}

TensorTriple text_lower_bounded(const Strings& strings, SymInt capacity, bool check) {
  return text::dispatch_on<text::case_bounded_kernel<false>>("text_lower", "capacity", strings,
                                                             capacity, strings.valid, check);
}

TensorTriple text_upper_bounded(const Strings& strings, SymInt capacity, bool check) {
  return text::dispatch_on<text::case_bounded_kernel<true>>("text_upper", "capacity", strings,
                                                            capacity, strings.valid, check);
}

TensorTriple text_join(const Strings& strings, const Tensor& offsets, const Tensor& separator,
                       bool check) {
  return text::dispatch_on<text::join_kernel>("text_join", "", strings, offsets, separator,
                                              strings.valid, check);
}

TextResult<Tensor> text_join_bounded(const Strings& strings, const Tensor& offsets,
                                     const Tensor& separator, SymInt capacity, bool check) {
  return text::dispatch_on<text::join_bounded_kernel>("text_join", "capacity", strings, offsets,
                                                      separator, capacity, strings.valid, check);
}

TextResult<Tensor, Tensor> text_ngrams(const Strings& strings, const Tensor& offsets, int64_t n,
                                       const Tensor& separator, bool check) {
  return text::dispatch_on<text::ngrams_kernel>("text_ngrams", "", strings, offsets, n, separator,
                                                strings.valid, check);
}

TextResult<Tensor, Tensor, Tensor> text_ngrams_bounded(const Strings& strings,
                                                       const Tensor& offsets, int64_t n,
                                                       const Tensor& separator, SymInt capacity,
                                                       bool check) {
  return text::dispatch_on<text::ngrams_bounded_kernel>(
      "text_ngrams", "capacity", strings, offsets, n, separator, capacity, strings.valid, check);
}

}  // namespace torch_ops
