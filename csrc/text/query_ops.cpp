// The operators that measure or search each string.
#include <bit>

#include "text/call.h"
#include "text/search_rules.h"

namespace torch_ops {
namespace text {
namespace {

// `write(call, out)` fills in a T for each string.
template <class T, class Write>
Tensor per_string(const Arguments& args, const StringColumn& column, bool check,
                  const Write& write) {
  Tensor out = args.empty({column.rows()}, c10::CppTypeToScalarType<T>::value);
  if (!args.is_meta()) {
    Call call(args, column, check);
    call.readback.wait();
    write(call, data_of<T>(out));
  }
  return out;
}

Tensor length_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                     const OptionalTensor& valid, bool check) {
  const Arguments args("text_length", "data", data);
  return per_string<int64_t>(
      args, checked_column(args, data, starts, stops, valid), check,
      [](Call& call, int64_t* out) { call.count_strings(CountCharacters{}, out); });
}

Tensor contains_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                       const Tensor& pattern, const OptionalTensor& valid, bool check) {
  const Arguments args("text_contains", "data", data);
  const Pattern wanted(args, "pattern", pattern);
  return per_string<bool>(
      args, checked_column(args, data, starts, stops, valid), check, [&](Call& call, bool* out) {
        call.with_search(wanted.view(), [&]<class Search>(const Search& search) {
          call.count_strings(HasMatch<Search>{search}, out);
        });
      });
}

Tensor contains_any_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                           const Tensor& other_data, const Tensor& other_starts,
                           const Tensor& other_stops, const OptionalTensor& other_valid,
                           const OptionalTensor& valid, bool check) {
  const Arguments args("text_contains_any", "data", data);
  const StringColumn column = checked_column(args, data, starts, stops, valid);
  const StringColumn patterns(
      args, Strings::from_ranges(other_data, other_starts, other_stops, other_valid), Role::kOther);
  Tensor out = args.empty({column.rows()}, at::kBool);
  if (!args.is_meta()) {
    Call call(args, column, check);
    patterns.check_bounds(call.readback);
    call.readback.wait();
    const int64_t count = patterns.view().count;
    // Mostly empty, so that most places of a text cost one look.
    const int bits = greater(static_cast<int>(std::bit_width<uint64_t>(count)) + 3, 10);
    const Tensor entries = args.empty({PatternSet::size_for(count, bits)}, at::kLong);
    const PatternSet set{patterns.view(), bits, data_of(entries)};
    call.run.for_each(1, set);
    call.count_strings(HasAnyMatch{set}, data_of<bool>(out));
  }
  return out;
}

template <bool kAtEnd>
Tensor affix_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                    const Tensor& pattern, const OptionalTensor& valid, bool check) {
  const Arguments args(kAtEnd ? "text_ends_with" : "text_starts_with", "data", data);
  const Pattern wanted(args, "pattern", pattern);
  return per_string<bool>(args, checked_column(args, data, starts, stops, valid), check,
                          [&](Call& call, bool* out) {
                            call.run.for_each(call.strings().count,
                                              HasAffix{call.strings(), wanted.view(), kAtEnd, out});
                          });
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  define<length_kernel>(library, schema("text_length", "", "Tensor"));
  define<contains_kernel>(library, schema("text_contains", "Tensor pattern, ", "Tensor"));
  define<contains_any_kernel>(library,
                              schema("text_contains_any",
                                     "Tensor other_data, Tensor other_starts, Tensor other_stops, "
                                     "Tensor? other_valid, ",
                                     "Tensor"));
  define<affix_kernel<false>>(library, schema("text_starts_with", "Tensor pattern, ", "Tensor"));
  define<affix_kernel<true>>(library, schema("text_ends_with", "Tensor pattern, ", "Tensor"));
}

}  // namespace text

Tensor text_length(const Strings& strings, bool check) {
  return text::dispatch_on<text::length_kernel>("text_length", "", strings, strings.valid, check);
}

Tensor text_contains(const Strings& strings, const Tensor& pattern, bool check) {
  return text::dispatch_on<text::contains_kernel>("text_contains", "", strings, pattern,
                                                  strings.valid, check);
}

Tensor text_contains_any(const Strings& strings, const Strings& patterns, bool check) {
  return text::dispatch_on<text::contains_any_kernel>(
      "text_contains_any", "", strings, patterns.data, starts_of(patterns), stops_of(patterns),
      patterns.valid, strings.valid, check);
}

Tensor text_starts_with(const Strings& strings, const Tensor& pattern, bool check) {
  return text::dispatch_on<text::affix_kernel<false>>("text_starts_with", "", strings, pattern,
                                                      strings.valid, check);
}

Tensor text_ends_with(const Strings& strings, const Tensor& pattern, bool check) {
  return text::dispatch_on<text::affix_kernel<true>>("text_ends_with", "", strings, pattern,
                                                     strings.valid, check);
}

}  // namespace torch_ops
