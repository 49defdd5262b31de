// The operators that work on stretches: normalize and char_ngrams.
#include "text/stretch_rules.h"
#include "text/stretched_column.h"

namespace torch_ops {
namespace text {
namespace {

template <class Cuts, class WorkOn>
void expand(const Arguments& args, const StringColumn& column, bool check, const Cuts& cuts,
            Expansion& out, const WorkOn& work_on) {
  const Launcher run(args);
  Readback readback(args, run, check);
  column.check_bounds(readback);
  const StretchedColumn stretched(args, run, column.view());
  stretched.cut(cuts);
  stretched.expand(readback, out, work_on);
}

Expansion run_normalize(const Tensor& data, const Tensor& starts, const Tensor& stops,
                        int64_t steps, const OptionalTensor& character_map,
                        const Capacity& capacity, const OptionalTensor& valid, bool check) {
  const Arguments args("text_normalize", "data", data);
  const StringColumn column = checked_column(args, data, starts, stops, valid);
  args.require(steps >= 0 && steps <= kAllSteps, "steps must be a sum of known flags, but is ",
               steps);
  const bool has_map = character_map.has_value() && character_map->defined();
  if (has_map) {
    args.rank("character_map", *character_map, 1);
    args.dtype("character_map", *character_map, at::kLong);
  }
  Expansion out(args, column.rows(), capacity, {at::kByte});
  if (!args.is_meta()) {
    const Tensor map = has_map ? character_map->contiguous() : Tensor();
    const Normalizer normalizer{static_cast<uint32_t>(steps),
                                {data_or_null<int64_t>(map), has_map ? map.size(0) : 0}};
    expand(args, column, check, AtInertCharacters{normalizer}, out, [&](const Tensor& bytes) {
      return Normalize{normalizer, data_or_null<uint8_t>(bytes)};
    });
  }
  return out;
}

TensorPair normalize_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                            int64_t steps, const OptionalTensor& character_map,
                            const OptionalTensor& valid, bool check) {
  return run_normalize(data, starts, stops, steps, character_map, {}, valid, check).exact();
}

TensorTriple normalize_bounded_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                                      int64_t steps, const OptionalTensor& character_map,
                                      SymInt capacity, const OptionalTensor& valid, bool check) {
  return run_normalize(data, starts, stops, steps, character_map, capacity, valid, check).bounded();
}

Expansion run_char_ngrams(const Tensor& data, const Tensor& starts, const Tensor& stops, int64_t n,
                          const Capacity& capacity, const OptionalTensor& valid, bool check) {
  const Arguments args("text_char_ngrams", "data", data);
  const StringColumn column = checked_column(args, data, starts, stops, valid);
  args.require(n >= 1, "n must be at least 1, but is ", n);
  Expansion out(args, column.rows(), capacity, {at::kLong, {2}});
  if (!args.is_meta()) {
    expand(args, column, check, AtCharacters{}, out,
           [&](const Tensor& bounds) { return CharacterGrams{n, data_or_null<int64_t>(bounds)}; });
  }
  return out;
}

TensorPair char_ngrams_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                              int64_t n, const OptionalTensor& valid, bool check) {
  return run_char_ngrams(data, starts, stops, n, {}, valid, check).exact();
}

TensorTriple char_ngrams_bounded_kernel(const Tensor& data, const Tensor& starts,
                                        const Tensor& stops, int64_t n, SymInt capacity,
                                        const OptionalTensor& valid, bool check) {
  return run_char_ngrams(data, starts, stops, n, capacity, valid, check).bounded();
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  define_both<normalize_kernel, normalize_bounded_kernel>(library, "text_normalize",
                                                          "int steps, Tensor? character_map, ",
                                                          "(Tensor data, Tensor offsets");
  define_both<char_ngrams_kernel, char_ngrams_bounded_kernel>(
      library, "text_char_ngrams", "int n, ", "(Tensor bounds, Tensor offsets");
}

}  // namespace text

TensorPair text_normalize(const Strings& strings, int64_t steps,
                          const OptionalTensor& character_map, bool check) {
  return text::dispatch_on<text::normalize_kernel>("text_normalize", "", strings, steps,
                                                   character_map, strings.valid, check);
}

TensorTriple text_normalize_bounded(const Strings& strings, int64_t steps,
                                    const OptionalTensor& character_map, SymInt capacity,
                                    bool check) {
  return text::dispatch_on<text::normalize_bounded_kernel>(
      "text_normalize", "capacity", strings, steps, character_map, capacity, strings.valid, check);
}

TensorPair text_char_ngrams(const Strings& strings, int64_t n, bool check) {
  return text::dispatch_on<text::char_ngrams_kernel>("text_char_ngrams", "", strings, n,
                                                     strings.valid, check);
}

TensorTriple text_char_ngrams_bounded(const Strings& strings, int64_t n, SymInt capacity,
                                      bool check) {
  return text::dispatch_on<text::char_ngrams_bounded_kernel>(
      "text_char_ngrams", "capacity", strings, n, capacity, strings.valid, check);
}

}  // namespace torch_ops
