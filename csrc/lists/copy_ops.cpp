// Operators that copy stretches of rows into new lists, for several columns at once. One scan gives
// the offsets, and no index per item is made.
#include <ATen/TensorOperators.h>

#include <map>

#include "lists/copy_rules.h"
#include "lists/sum_by_index.h"
#include "op/autograd.h"
#include "op/expansion.h"
#include "op/operator.h"

namespace torch_ops {
namespace {

using at::TensorList;

// Returns the number of rows, which all must share.
SymInt check_columns(const Arguments& args, const char* name, TensorList columns) {
  args.require(!columns.empty(), name, " must hold at least one tensor, but is empty");
  SymInt rows = args.values({name, 0}, columns[0]);
  for (int64_t i = 1; i < std::ssize(columns); ++i) {
    args.require(args.values({name, i}, columns[i]).sym_eq(rows), Name{name, i},
                 " must have as many rows as ", Name{name, 0}, ", ", rows, ", but has ",
                 columns[i].sym_size(0));
  }
  return rows;
}

// New lists with items like those of each of several columns.
class NewColumns {
 public:
  NewColumns(const Arguments& args, TensorList like, const SymInt& lists, const Capacity& capacity)
      : args_(args), like_(like), lists_(args, lists, capacity, ItemShape::of(like[0])) {
    if (capacity.has_value()) {
      allocate_columns();
    }
  }

  template <class Length>
  void scan(const Launcher& run, Readback& readback, const Length& length) {
    run.scan(lists_.offsets.size(0) - 1, length, lists_.scan_output(readback));
    lists_.allocate(readback);
    if (columns_.empty()) {
      allocate_columns();
    }
  }

  // `rule_for(source, other)` copies a column from the one that it is like, and from that of
  // `others` if there are any. Columns that are laid out alike are copied together.
  template <class RuleFor>
  void fill(const Launcher& run, TensorList others, const RuleFor& rule_for) const {
    struct Copy {
      Tensor source;
      Tensor other;
      const Tensor* out;
    };
    std::map<std::array<int64_t, 3>, std::vector<Copy>> by_layout;
    for (size_t i = 0; i < like_.size(); ++i) {
      const Tensor source = with_contiguous_rows(like_[i]);
      const Tensor other = others.empty() ? source : with_contiguous_rows(others[i]);
      const int64_t bytes = source.element_size();
      by_layout[{word_bytes({&source, &other}), columns_of(source) * bytes,
                 source.stride(0) * bytes}]
          .push_back({source, other, &columns_[i]});
    }
    for (const auto& [layout, copies] : by_layout) {
      visit_word({&copies[0].source, &copies[0].other}, [&]<class Word>(Tag<Word>, int64_t words) {
        using Job = ItemJob<decltype(rule_for(Rows<Word>{}, Rows<Word>{})), Word>;
        std::vector<Job> jobs;
        for (const Copy& copy : copies) {
          jobs.push_back({rule_for(rows_view<Word>(copy.source), rows_view<Word>(copy.other)),
                          {data_of<Word>(*copy.out), copy.out->size(0), words}});
        }
        run.transform_items(lists_view(lists_.offsets), std::span<const Job>(jobs));
      });
    }
  }

  NewLists exact() const { return {columns_, lists_.offsets}; }
  BoundedLists bounded() const { return {columns_, lists_.offsets, lists_.needed}; }

 private:
  void allocate_columns() {
    columns_.push_back(lists_.items);
    for (const Tensor& like : like_.slice(1)) {
      columns_.push_back(args_.empty_rows({lists_.items.sym_size(0)}, like, like.scalar_type()));
    }
  }

  Arguments args_;
  TensorList like_;
  Expansion lists_;
  std::vector<Tensor> columns_;
};

Tensor starts_of(const Tensor& offsets) {
  return offsets.narrow_symint(0, 0, offsets.sym_size(0) - 1).to(at::kLong);
}

Tensor lengths_of(const Tensor& offsets) {
  return offsets.narrow_symint(0, 1, offsets.sym_size(0) - 1).to(at::kLong) - starts_of(offsets);
}

// The options that the two overloads of copy_ranges share.
struct RangeCopy {
  TensorList columns;
  const Tensor& starts;
  const Tensor& stops;
  int64_t start;
  std::optional<int64_t> stop;
  bool disjoint;
  bool check;
  int64_t step;

  NewColumns run(const Capacity& capacity) const {
    const Arguments args("copy_ranges", "starts", starts);
    check_columns(args, "columns", columns);
    const SymInt count = args.bounds("starts", starts);
    args.bounds("stops", stops);
    args.length("stops", stops, count, "start");
    args.require(step != 0, "step must not be 0");
    NewColumns out(args, columns, count, capacity);
    if (args.is_meta()) {
      return out;
    }
    const Launcher run(args);
    const int64_t rows = columns[0].size(0);
    const SlicedRanges ranges{index_view(starts),
                              index_view(stops),
                              rows,
                              start,
                              stop.value_or(kMaxIndex),
                              clamp(step, -rows - 1, rows + 1)};
    Readback readback(args, run, check);
    readback.check({"starts", "stops"}, starts.size(0),
                   CheckRanges{ranges.starts, ranges.stops, ranges.items});
    out.scan(run, readback, ranges);
    out.fill(run, {}, [&]<class Word>(Rows<Word> source, Rows<Word> /*other*/) {
      return CopyRanges<Word>{ranges, source};
    });
    return out;
  }

  template <class Result>
  Result with_gradients(Result result) const {
    // No buffer is longer than this, which a double holds exactly.
    constexpr int64_t kFarthest = int64_t{1} << 53;
    const auto option = [&](int64_t n) {
      return static_cast<double>(clamp(n, -kFarthest, kFarthest));
    };
    const std::vector options{option(step > 0 ? start : stop.value_or(kMaxIndex)), option(step),
                              disjoint ? 1.0 : 0.0};
    for (size_t i = 0; i < columns.size(); ++i) {
      if (Tensor& out = std::get<0>(result)[i]; needs_gradient(columns[i])) {
        out = attach_gradient(
            kGradient, columns[i], out,
            {{starts, stops, std::get<1>(result)}, columns[i].sym_size(0), options});
      }
    }
    return result;
  }

  // The row that each of the result's was copied from, or -1.
  static Tensor source_rows(const Saved& saved) {
    const auto bound = static_cast<int64_t>(saved.options[0]);  // at which the copy sets out
    const auto step = static_cast<int64_t>(saved.options[1]);
    const Tensor starts = saved[0].to(at::kLong);
    const Tensor stops = saved[1].to(at::kLong);
    const Tensor origins =
        bound < 0 ? starts.maximum(stops + bound) : stops.minimum(starts + bound);
    if (step == 1) {
      return std::get<0>(
          expand_ranges_bounded(origins, origins + lengths_of(saved[2]), saved.result_rows, false));
    }
    // Counted so that the 0 and the -1 of spare room give -1.
    const Tensor before = origins + ((step > 0 ? 1 : 0) - step);
    const Tensor steps = local_index(saved[2], saved.result_rows, false) + 1;
    return broadcast(before, saved[2], saved.result_rows, {}, false) + steps * step - 1;
  }

  static Tensor backward(const Tensor& grad, const Saved& saved) {
    const Tensor index = source_rows(saved);
    return saved.options[2] != 0 ? scatter_rows(grad, index, saved.size)
                                 : sum_by_index(grad, index, saved.size);
  }
  static inline const Formula kGradient{"copy_ranges", backward};
};

NewLists copy_kernel(TensorList columns, const Tensor& starts, const Tensor& stops, int64_t start,
                     std::optional<int64_t> stop, bool disjoint, bool check, int64_t step) {
  return RangeCopy{columns, starts, stops, start, stop, disjoint, check, step}.run({}).exact();
}

BoundedLists copy_bounded_kernel(TensorList columns, const Tensor& starts, const Tensor& stops,
                                 SymInt capacity, int64_t start, std::optional<int64_t> stop,
                                 bool disjoint, bool check, int64_t step) {
  return RangeCopy{columns, starts, stops, start, stop, disjoint, check, step}
      .run(capacity)
      .bounded();
}

NewLists copy_autograd(TensorList columns, const Tensor& starts, const Tensor& stops, int64_t start,
                       std::optional<int64_t> stop, bool disjoint, bool check, int64_t step) {
  return RangeCopy{columns, starts, stops, start, stop, disjoint, check, step}.with_gradients(
      below_autograd(
          [&] { return copy_ranges(columns, starts, stops, start, stop, disjoint, check, step); }));
}

BoundedLists copy_bounded_autograd(TensorList columns, const Tensor& starts, const Tensor& stops,
                                   SymInt capacity, int64_t start, std::optional<int64_t> stop,
                                   bool disjoint, bool check, int64_t step) {
  return RangeCopy{columns, starts, stops, start, stop, disjoint, check, step}.with_gradients(
      below_autograd([&] {
        return copy_ranges_bounded(columns, starts, stops, capacity, start, stop, disjoint, check,
                                   step);
      }));
}

// The same for concatenate_lists.
struct Concatenation {
  TensorList first;
  const Tensor& first_offsets;
  TensorList second;
  const Tensor& second_offsets;
  bool check;

  void check_alike(const Arguments& args) const {
    check_columns(args, "first", first);
    check_columns(args, "second", second);
    args.require(second.size() == first.size(), "second must hold as many tensors as first, ",
                 first.size(), ", but holds ", second.size());
    for (int64_t i = 0; i < std::ssize(first); ++i) {
      args.dtype({"second", i}, second[i], first[i].scalar_type());
      args.same_items({"first", i}, first[i], {"second", i}, second[i]);
    }
  }

  NewColumns run(const Capacity& capacity) const {
    const Arguments args("concatenate_lists", "first_offsets", first_offsets);
    check_alike(args);
    NewColumns out(
        args, first,
        args.same_lists("first_offsets", first_offsets, "second_offsets", second_offsets),
        capacity);
    if (args.is_meta()) {
      return out;
    }
    const Launcher run(args);
    const JoinedLengths lists{lists_view(first_offsets, first[0].size(0)),
                              lists_view(second_offsets, second[0].size(0))};
    Readback readback(args, run, check);
    readback.check_offsets("first_offsets", lists.first);
    readback.check_offsets("second_offsets", lists.second);
    out.scan(run, readback, lists);
    out.fill(run, second, [&]<class Word>(Rows<Word> left, Rows<Word> right) {
      return JoinLists<Word>{lists, left, right};
    });
    return out;
  }

  template <class Result>
  Result with_gradients(Result result) const {
    const Tensor& offsets = std::get<1>(result);
    for (size_t i = 0; i < first.size(); ++i) {
      Tensor& out = std::get<0>(result)[i];
      if (needs_gradient(first[i])) {
        out = attach_gradient(kGradient, first[i], out,
                              {{offsets, first_offsets, Tensor()}, first[i].sym_size(0)});
      }
      if (needs_gradient(second[i])) {
        out = attach_gradient(kGradient, second[i], out,
                              {{offsets, second_offsets, first_offsets}, second[i].sym_size(0)});
      }
    }
    return result;
  }

  // Saved are the offsets of the result, of this input, and of any whose items come before.
  static Tensor backward(const Tensor& grad, const Saved& saved) {
    const Tensor starts = starts_of(saved[0]);
    const Tensor begins = saved[2].defined() ? starts + lengths_of(saved[2]) : starts;
    const Tensor index = broadcast(begins, saved[1], saved.size, {}, false) +
                         local_index(saved[1], saved.size, false);
    return std::get<0>(take(grad, index, false));
  }
  static inline const Formula kGradient{"concatenate_lists", backward};
};

NewLists join_kernel(TensorList first, const Tensor& first_offsets, TensorList second,
                     const Tensor& second_offsets, bool check) {
  return Concatenation{first, first_offsets, second, second_offsets, check}.run({}).exact();
}

BoundedLists join_bounded_kernel(TensorList first, const Tensor& first_offsets, TensorList second,
                                 const Tensor& second_offsets, SymInt capacity, bool check) {
  return Concatenation{first, first_offsets, second, second_offsets, check}.run(capacity).bounded();
}

NewLists join_autograd(TensorList first, const Tensor& first_offsets, TensorList second,
                       const Tensor& second_offsets, bool check) {
  return Concatenation{first, first_offsets, second, second_offsets, check}.with_gradients(
      below_autograd(
          [&] { return concatenate_lists(first, first_offsets, second, second_offsets, check); }));
}

BoundedLists join_bounded_autograd(TensorList first, const Tensor& first_offsets, TensorList second,
                                   const Tensor& second_offsets, SymInt capacity, bool check) {
  return Concatenation{first, first_offsets, second, second_offsets, check}.with_gradients(
      below_autograd([&] {
        return concatenate_lists_bounded(first, first_offsets, second, second_offsets, capacity,
                                         check);
      }));
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string exact = ") -> (Tensor[] columns, Tensor offsets)";
  const std::string bounded = ") -> (Tensor[] columns, Tensor offsets, Tensor needed)";
  const std::string ranges = "(Tensor[] columns, Tensor starts, Tensor stops, ";
  const std::string slice =
      "*, int start=0, int? stop=None, bool disjoint=False, bool check=True, int step=1";
  define<copy_kernel, copy_autograd>(library, "copy_ranges" + ranges + slice + exact,
                                     Size::kFromData);
  define<copy_bounded_kernel, copy_bounded_autograd>(
      library, "copy_ranges.capacity" + ranges + "SymInt capacity, " + slice + bounded);
  const std::string pair =
      "(Tensor[] first, Tensor first_offsets, Tensor[] second, Tensor second_offsets, ";
  const std::string check = "*, bool check=True";
  define<join_kernel, join_autograd>(library, "concatenate_lists" + pair + check + exact,
                                     Size::kFromData);
  define<join_bounded_kernel, join_bounded_autograd>(
      library, "concatenate_lists.capacity" + pair + "SymInt capacity, " + check + bounded);
}

NewLists copy_ranges(TensorList columns, const Tensor& starts, const Tensor& stops, int64_t start,
                     std::optional<int64_t> stop, bool disjoint, bool check, int64_t step) {
  return dispatch<copy_kernel>("copy_ranges", "", columns, starts, stops, start, stop, disjoint,
                               check, step);
}

BoundedLists copy_ranges_bounded(TensorList columns, const Tensor& starts, const Tensor& stops,
                                 SymInt capacity, int64_t start, std::optional<int64_t> stop,
                                 bool disjoint, bool check, int64_t step) {
  return dispatch<copy_bounded_kernel>("copy_ranges", "capacity", columns, starts, stops, capacity,
                                       start, stop, disjoint, check, step);
}

NewLists concatenate_lists(TensorList first, const Tensor& first_offsets, TensorList second,
                           const Tensor& second_offsets, bool check) {
  return dispatch<join_kernel>("concatenate_lists", "", first, first_offsets, second,
                               second_offsets, check);
}

BoundedLists concatenate_lists_bounded(TensorList first, const Tensor& first_offsets,
                                       TensorList second, const Tensor& second_offsets,
                                       SymInt capacity, bool check) {
  return dispatch<join_bounded_kernel>("concatenate_lists", "capacity", first, first_offsets,
                                       second, second_offsets, capacity, check);
}

}  // namespace torch_ops
