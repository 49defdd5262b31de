// The operators that give a number or a truth for each string.
#include "text/call.h"
#include "text/parse_rules.h"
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
      args, checked_column(args, data, starts, stops, valid), check,
      [&](Call& call, bool* out) { call.count_strings(HasMatch{wanted.view()}, out); });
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

// By name, since AOTInductor mishandles a ScalarType among an operator's arguments.
at::ScalarType parsed_dtype(const Arguments& args, std::string_view name) {
  constexpr std::array kDtypes{at::kLong,   at::kDouble, at::kFloat, at::kInt,
                               at::kShort,  at::kChar,   at::kByte,  at::kUInt16,
                               at::kUInt32, at::kUInt64, at::kHalf,  at::kBFloat16};
  const auto* const found = std::ranges::find(kDtypes, name, dtype_name);
  args.require(found != kDtypes.end(),
               "dtype must be an integer type, float16, bfloat16, float32 or float64, but is ",
               name);
  return *found;
}

IntegerParser integer_parser(at::ScalarType dtype) {
  const uint64_t all_bits = ~uint64_t{0} >> (64 - 8 * c10::elementSize(dtype));
  return c10::isSignedType(dtype) ? IntegerParser{all_bits / 2, all_bits / 2 + 1}
                                  : IntegerParser{all_bits, 0};
}

FloatParser float_parser(at::ScalarType dtype) {
  const int exponent_bits = dtype == at::kDouble ? 11 : dtype == at::kHalf ? 5 : 8;
  return {{exponent_bits, 8 * static_cast<int>(c10::elementSize(dtype)) - 1 - exponent_bits}};
}

TensorPair parse_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                        std::string_view name, const OptionalTensor& valid, bool check) {
  const Arguments args("text_parse", "data", data);
  const StringColumn column = checked_column(args, data, starts, stops, valid);
  const at::ScalarType dtype = parsed_dtype(args, name);
  const Tensor values = args.empty({column.rows()}, dtype);
  return {values, per_string<bool>(args, column, check, [&](Call& call, bool* parsed) {
            const auto parse = [&]<class Parser>(const Parser& parser) {
              call.run.for_each(call.strings().count,
                                ParseStrings<Parser>{call.strings(), parser,
                                                     static_cast<int>(values.element_size()),
                                                     data_of<void>(values), parsed});
            };
            c10::isFloatingType(dtype) ? parse(float_parser(dtype)) : parse(integer_parser(dtype));
          })};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  define<length_kernel>(library, schema("text_length", "", "Tensor"));
  define<contains_kernel>(library, schema("text_contains", "Tensor pattern, ", "Tensor"));
  define<affix_kernel<false>>(library, schema("text_starts_with", "Tensor pattern, ", "Tensor"));
  define<affix_kernel<true>>(library, schema("text_ends_with", "Tensor pattern, ", "Tensor"));
  define<parse_kernel>(library,
                       schema("text_parse", "str dtype, ", "(Tensor values, Tensor valid)"));
}

}  // namespace text

Tensor text_length(const Strings& strings, bool check) {
  return text::dispatch_on<text::length_kernel>("text_length", "", strings, strings.valid, check);
}

Tensor text_contains(const Strings& strings, const Tensor& pattern, bool check) {
  return text::dispatch_on<text::contains_kernel>("text_contains", "", strings, pattern,
                                                  strings.valid, check);
}

Tensor text_starts_with(const Strings& strings, const Tensor& pattern, bool check) {
  return text::dispatch_on<text::affix_kernel<false>>("text_starts_with", "", strings, pattern,
                                                      strings.valid, check);
}

Tensor text_ends_with(const Strings& strings, const Tensor& pattern, bool check) {
  return text::dispatch_on<text::affix_kernel<true>>("text_ends_with", "", strings, pattern,
                                                     strings.valid, check);
}

TensorPair text_parse(const Strings& strings, at::ScalarType dtype, bool check) {
  const std::string name = dtype_name(dtype);
  return text::dispatch_on<text::parse_kernel>("text_parse", "", strings, std::string_view(name),
                                               strings.valid, check);
}

}  // namespace torch_ops
