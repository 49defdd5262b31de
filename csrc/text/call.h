// What the text operators share: their first arguments, and running functors on parts (parts.h).
#pragma once

#include "op/expansion.h"
#include "op/key_columns.h"
#include "op/operator.h"
#include "text/search_rules.h"
#include "torch_ops/text.h"

namespace torch_ops::text {

inline StringColumn checked_column(const Arguments& args, const Tensor& data, const Tensor& starts,
                                   const Tensor& stops, const OptionalTensor& valid) {
  return {args, Strings::from_ranges(data, starts, stops, valid)};
}

// A separator or the like.
class Pattern {
 public:
  Pattern(const Arguments& args, Name name, const OptionalTensor& bytes) {
    if (bytes.has_value() && bytes->defined()) {
      args.rank(name, *bytes, 1);
      args.dtype(name, *bytes, at::kByte);
      bytes_ = args.is_meta() ? *bytes : bytes->contiguous();
    }
  }

  bool is_given() const { return bytes_.defined(); }
  Text view() const {
    return is_given() ? Text{bytes_.const_data_ptr<uint8_t>(), bytes_.size(0)} : Text{};
  }

 private:
  Tensor bytes_;
};

// Offsets from 0 for `count` lengths.
template <class Length>
Tensor scanned(const Arguments& args, const Launcher& run, int64_t count, const Length& length) {
  Tensor offsets = args.empty({count + 1}, at::kLong);
  run.scan(count, length, {data_of(offsets)});
  return offsets;
}

// One call on real tensors. The strings' bounds have been checked once `readback` has waited.
class Call {
 public:
  Call(const Arguments& args, const StringColumn& column, bool check)
      : run(args),
        readback(args, run, check),
        args_(args),
        chunks_{column.view(), nullptr, 0},
        chunk_bytes_(share_of(chunks_.strings.size, kChunkBytes)) {
    column.check_bounds(readback);
  }

  const StringsView& strings() const { return chunks_.strings; }

  // The bytes for one task. Each begins with a search, and a thousand are enough for a CPU.
  int64_t share_of(int64_t bytes, int64_t on_gpu) const {
    return run.is_cuda() ? on_gpu : clamp<int64_t>(bytes / 1024, kChunkBytes, 1 << 14);
  }

  // Calls `body(search)` with the search that suits the pattern. A part reads as far beyond its
  // ends as the pattern is long, so from here on no chunk is shorter than that.
  template <class Body>
  void with_search(const Text& pattern, const Body& body) {
    if (pattern.size <= ShortSearch::kMostBytes) {
      return body(ShortSearch{pattern});
    }
    chunk_bytes_ = greater(chunk_bytes_, pattern.size);
    const Tensor borders = args_.empty({pattern.size + 1}, at::kLong);
    run.for_each(1, WriteBorders{pattern, data_of(borders)});
    body(LongSearch{pattern, data_of(borders)});
  }

  // Cuts the long strings into chunks, and counts in those. Without it, all strings stay whole.
  template <class Counter>
  void count_chunks(const Counter& counter) {
    constexpr int64_t kMostChunks = 1 << 20;  // enough for every thread of a GPU
    if (!is_long({0, strings().size})) {
      return;
    }
    wanted_ = scanned(args_, run, strings().count, WantedChunks{strings(), chunk_bytes_});
    chunks_ = {strings(), data_of(wanted_), lesser(strings().size / chunk_bytes_, kMostChunks)};
    launched_ = run.is_cuda() ? chunks_.budget : chunks_.count();
    const Tensor counts = args_.empty({launched_}, at::kLong);
    run.for_each(launched_, CountChunks<Counter>{chunks_, counter, data_of(counts)});
    sums_ = scanned(args_, run, launched_, StoredCounts{data_of(counts)});
  }

  // That, and then each string's count, up to `most`.
  template <class Counter, class T>
  void count_strings(const Counter& counter, T* out, int64_t most = kMaxIndex) {
    count_chunks(counter);
    for_each_part(strings().count, CountStrings<Counter, T>{chunks_, counter, sums(), most, out});
  }

  // That, as the lengths of the lists of `out`.
  template <class Counter>
  void allocate_counted(const Counter& counter, Expansion& out, int64_t most = kMaxIndex) {
    const Tensor counts = args_.empty({strings().count}, at::kLong);
    count_strings(counter, data_of(counts), most);
    allocate(StoredCounts{data_of(counts)}, out);
  }

  // Gives `out` a list of `length(row)` items for each string, with zeros in any spare room.
  template <class Length>
  void allocate(const Length& length, Expansion& out) {
    run.scan(strings().count, length, out.scan_output(readback));
    out.allocate(readback);
    if (out.needed.defined()) {
      out.items.zero_();
    }
  }

  template <class Writer>
  void write(const Writer& writer) const {
    for_each_part(strings().count, WriteParts<WholeStrings, Writer>{{chunks_}, writer});
    for_each_part(launched_, WriteParts<CountedChunks, Writer>{{chunks_, sums()}, writer});
  }

  const Launcher run;
  Readback readback;

 private:
  template <class Rule>
  void for_each_part(int64_t count, const Rule& rule) const {
    if (!run.is_cuda() || count == 0) {
      cpu::for_each(count, rule);
    } else if constexpr (kWithCuda) {
      cuda::for_each_part(count, rule);
    }
  }

  const int64_t* sums() const { return data_or_null(sums_); }

  const Arguments& args_;
  Chunks chunks_;
  int64_t chunk_bytes_;
  int64_t launched_ = 0;  // threads for chunks; a GPU cannot know how many will have one
  Tensor wanted_;
  Tensor sums_;
};

// The results of an overload that reads its size back.
template <class... Results>
auto without_needed(const std::tuple<Results...>& bounded) {
  return [&]<size_t... kPlaces>(std::index_sequence<kPlaces...>) {
    return std::tuple{std::get<kPlaces>(bounded)...};
  }(std::make_index_sequence<sizeof...(Results) - 1>());
}

// The schema of `name`, from what stands after the strings' bounds and before their mask.
inline std::string schema(const std::string& name, const std::string& arguments,
                          const std::string& results, const std::string& options = "") {
  return name + "(Tensor data, Tensor starts, Tensor stops, " + arguments +
         "Tensor? valid=None, *, " + options + "bool check=True) -> " + results;
}

// An operator and its `.capacity` overload. `results` lacks its closing bracket.
template <auto kExact, auto kBounded>
void define_both(torch::Library& library, const std::string& name, const std::string& arguments,
                 const std::string& results) {
  define<kExact>(library, schema(name, arguments, results + ")"), Size::kFromData);
  define<kBounded>(library, schema(name + ".capacity", arguments + "SymInt capacity, ",
                                   results + ", Tensor needed)"));
}

// Calls an operator of such a schema on a column in either form.
template <auto kKernel, class... Parameters>
auto dispatch_on(const char* name, const char* overload, const Strings& strings,
                 Parameters&&... parameters) {
  return dispatch<kKernel>(name, overload, strings.data, starts_of(strings), stops_of(strings),
                           std::forward<Parameters>(parameters)...);
}

}  // namespace torch_ops::text
