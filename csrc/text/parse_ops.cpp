// The operators that read a number from each string.
#include "op/tensor_views.h"
#include "text/call.h"
#include "text/parse_rules.h"

namespace torch_ops {
namespace text {
namespace {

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

void parse_into(const Call& call, const Tensor& values, const Tensor& parsed) {
  const auto parse = [&]<class Parser>(const Parser& parser) {
    call.run.for_each(
        call.strings().count,
        ParseStrings<Parser>{call.strings(), parser, static_cast<int>(values.element_size()),
                             data_of<void>(values), data_of<bool>(parsed)});
  };
  const at::ScalarType dtype = values.scalar_type();
  c10::isFloatingType(dtype) ? parse(float_parser(dtype)) : parse(integer_parser(dtype));
}

TensorPair parse_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                        std::string_view dtype, const OptionalTensor& valid, bool check) {
  const Arguments args("text_parse", "data", data);
  const StringColumn column = checked_column(args, data, starts, stops, valid);
  const Tensor values = args.empty({column.rows()}, parsed_dtype(args, dtype));
  const Tensor parsed = args.empty({column.rows()}, at::kBool);
  if (!args.is_meta()) {
    Call call(args, column, check);
    call.readback.wait();
    parse_into(call, values, parsed);
  }
  return {values, parsed};
}

// The start of a string, for a message, which must be UTF-8 that can be printed.
std::string quoted_string(const Tensor& data, Range string) {
  constexpr int64_t kMostBytes = 60;
  constexpr std::string_view kHex = "0123456789abcdef";
  const Tensor start =
      data.narrow(0, string.begin, lesser(string.size(), kMostBytes + 3)).cpu().contiguous();
  const Text text{start.const_data_ptr<uint8_t>(), start.size(0)};
  std::string quoted = "\"";
  int64_t at = 0;
  while (at < lesser(text.size, kMostBytes)) {
    const uint8_t lead = text.data[at];
    const int bytes = text.first_of({at, text.size}).bytes;
    if (bytes == 1 && (lead < ' ' || lead > '~')) {
      quoted += {'\\', 'x', kHex[lead / 16], kHex[lead % 16]};
    } else {
      quoted.append(text.data + at, text.data + at + bytes);
    }
    at += bytes;
  }
  return quoted + (at < string.size() ? "\"..." : "\"");
}

TensorPair strict_parse_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                               std::string_view dtype, const OptionalTensor& offsets,
                               const OptionalTensor& valid, bool check) {
  const Arguments args("text_parse", "data", data);
  const StringColumn column = checked_column(args, data, starts, stops, valid);
  if (offsets.has_value()) {
    args.offsets("offsets", *offsets);
  }
  const Tensor values = args.empty({column.rows()}, parsed_dtype(args, dtype));
  const Tensor parsed = args.empty({column.rows()}, at::kBool);
  if (args.is_meta()) {
    return {values, parsed};
  }
  Call call(args, column, check);
  int64_t* const slot = call.readback.slot(
      "strict parsing reads back whether all the text was numbers, which a CUDA graph cannot "
      "capture; pass strict=False");
  const int64_t count = call.strings().count;
  Lists lists{IndexView::regular(1), count, count};
  if (offsets.has_value()) {
    lists = lists_view(*offsets, count);
    call.readback.check_offsets("offsets", lists);
  }
  parse_into(call, values, parsed);
  call.run.find_least(count, FirstUnparsed{call.strings(), lists, data_of<bool>(parsed), slot});
  if (const int64_t first = call.readback.wait(); first >= 0) {
    const auto entry = [first](const Tensor& bounds) {
      return index_view(bounds.narrow(0, first, 1).cpu())[0];
    };
    const int64_t row = offsets.has_value() ? lists_view(offsets->cpu()).owner(first) : first;
    args.require(false, "text must be a number that ", dtype, " can hold, or blank, but row ", row,
                 " has ",
                 quoted_string(data, Range::within(entry(starts), entry(stops), data.size(0))),
                 "; strict=False makes such text missing");
  }
  return {values, parsed};
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string results = "(Tensor values, Tensor valid)";
  define<parse_kernel>(library, schema("text_parse", "str dtype, ", results));
  define<strict_parse_kernel>(
      library, schema("text_parse.strict", "str dtype, Tensor? offsets=None, ", results),
      Size::kFromShapesButReadsBack);
}

}  // namespace text

TensorPair text_parse(const Strings& strings, at::ScalarType dtype, bool check, bool strict,
                      const OptionalTensor& offsets) {
  const std::string name = dtype_name(dtype);
  if (strict) {
    return text::dispatch_on<text::strict_parse_kernel>(
        "text_parse", "strict", strings, std::string_view(name), offsets, strings.valid, check);
  }
  return text::dispatch_on<text::parse_kernel>("text_parse", "", strings, std::string_view(name),
                                               strings.valid, check);
}

}  // namespace torch_ops
