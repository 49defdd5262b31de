// Operators that drop missing items.
#include "lists/cpu/keep_items.h"
#include "lists/output_buffer.h"
#include "op/autograd.h"
#include "op/expansion.h"
#include "op/operator.h"
#include "torch_ops/lists.h"
#include "torch_ops/reduce.h"

namespace torch_ops {
namespace {

// The packed mask and its scan, which the Ranks point into.
class RankedMask {
 public:
  // `present` is a bool mask or a signed index. `total` may be null.
  RankedMask(const Arguments& args, const Launcher& run, const Lists& lists, const Tensor& present,
             int64_t* total)
      : word_count_(lists.items / kMaskBits + 1),
        storage_(args.empty({2 * word_count_ + 1}, at::kLong)) {
    auto* const words = data_of<uint64_t>(storage_);
    const bool is_mask = present.scalar_type() == at::kBool;
    const Tensor index = is_mask ? Tensor() : flat_index(present);
    const PackMask pack{lists, is_mask ? mask_view(present) : MaskView{},
                        is_mask ? IndexView{} : index_view(index), words};
    const ScanOutput before{data_of(storage_) + word_count_, kMaxIndex, total};
    if (word_count_ <= PackAndCount::kMostWords && pack.valid.stride == 1) {
      run.scan(word_count_, PackAndCount{pack}, before);
    } else {
      run.for_each(word_count_, pack);
      run.scan(word_count_, CountBits{words}, before);
    }
  }

  Ranks ranks() const {
    return {data_of<uint64_t>(storage_), data_of(storage_) + word_count_, word_count_};
  }

 private:
  int64_t word_count_;
  Tensor storage_;
};

Tensor run_offsets(const Arguments& args, const Tensor& buffer, const Tensor& offsets,
                   const Tensor& present, bool check) {
  Tensor out = output_buffer(args, "out", buffer, args.offsets("offsets", offsets) + 1,
                             {&offsets, &present});
  if (!args.is_meta()) {
    const Launcher run(args);
    const Lists lists = lists_view(offsets, present.size(0));
    check_offsets_now(args, run, lists, check);
    const RankedMask mask(args, run, lists, present, nullptr);
    run.for_each_cell(lists.count + 1, 1,
                      RankOffsets{lists, mask.ranks(), kMaxIndex, data_of(out)});
  }
  return out;
}

Tensor offsets_kernel(const Tensor& offsets, const Tensor& item_valid, bool check) {
  const Arguments args("drop_none_offsets", "offsets", offsets);
  args.rank("item_valid", item_valid, 1);
  args.dtype("item_valid", item_valid, at::kBool);
  return run_offsets(args, {}, offsets, item_valid, check);
}

Tensor offsets_by_index_kernel(const Tensor& offsets, const Tensor& index, bool check) {
  const Arguments args("drop_none_offsets", "offsets", offsets);
  args.rank("index", index, 1);
  args.signed_index("index", index);
  return run_offsets(args, {}, offsets, index, check);
}

void offsets_into_kernel(const Tensor& out, const Tensor& offsets, const Tensor& present,
                         bool check) {
  const Arguments args("drop_none_offsets_into", "offsets", offsets);
  args.rank("present", present, 1);
  if (present.scalar_type() != at::kBool) {
    args.signed_index("present, unless it is bool,", present);
  }
  run_offsets(args, out, offsets, present, check);
}

// Without `values` it gives the index of the items that remain.
Expansion run_drop(const Tensor& values, const Tensor& offsets, const Tensor& item_valid,
                   const Capacity& capacity, bool check) {
  const Arguments args(values.defined() ? "drop_none" : "drop_none_index", "offsets", offsets);
  args.rank("item_valid", item_valid, 1);
  args.mask("item_valid", item_valid,
            values.defined() ? args.values("values", values) : item_valid.sym_size(0), "item");
  const ItemShape shape = values.defined() ? ItemShape::of(values) : ItemShape{};
  Expansion out(args, args.offsets("offsets", offsets), capacity, shape);
  if (args.is_meta()) {
    return out;
  }
  const Launcher run(args);
  const Lists lists = lists_view(offsets, item_valid.size(0));
  Readback readback(args, run, check);
  readback.check_offsets("offsets", lists);
  const ScanOutput scanned = out.scan_output(readback);
  const RankedMask mask(args, run, lists, item_valid, scanned.total);
  const Ranks ranks = mask.ranks();
  run.for_each_cell(lists.count + 1, 1,
                    RankOffsets{lists, ranks, scanned.capacity, scanned.offsets});
  out.allocate(readback);

  const int64_t room = out.items.size(0);
  const auto keep = [&](const auto& rule) {
    if (room > 0 && rule.columns > 0) {
      TORCH_OPS_ON_DEVICE(run, keep_items(rule));
    }
  };
  if (!values.defined()) {
    keep(KeepItems<int64_t, OwnIndex>{{}, lists.items, ranks, room, 1, -1, data_of(out.items)});
    return out;
  }
  const Tensor matrix = with_contiguous_rows(values);
  visit_word({&matrix}, [&]<class Word>(Tag<Word>, int64_t words) {
    keep(KeepItems<Word>{
        rows_view<Word>(matrix), lists.items, ranks, room, words, {}, data_of<Word>(out.items)});
  });
  return out;
}

TensorPair index_kernel(const Tensor& offsets, const Tensor& item_valid, bool check) {
  return run_drop({}, offsets, item_valid, {}, check).exact();
}

TensorTriple index_bounded_kernel(const Tensor& offsets, const Tensor& item_valid, SymInt capacity,
                                  bool check) {
  return run_drop({}, offsets, item_valid, capacity, check).bounded();
}

TensorPair values_kernel(const Tensor& values, const Tensor& offsets, const Tensor& item_valid,
                         bool check) {
  return run_drop(values, offsets, item_valid, {}, check).exact();
}

TensorTriple values_bounded_kernel(const Tensor& values, const Tensor& offsets,
                                   const Tensor& item_valid, SymInt capacity, bool check) {
  return run_drop(values, offsets, item_valid, capacity, check).bounded();
}

Tensor values_backward(const Tensor& grad, const Saved& saved) {
  const Tensor lists = saved[1].new_ones_symint({saved[0].sym_size(0) - 1});
  const Tensor kept = broadcast(lists, saved[0], saved[1].sym_size(0), saved[1], false);
  return std::get<0>(take(grad, kept.cumsum(0).mul(kept).sub(1), false));
}
const Formula kDropGradient("drop_none", values_backward);

// Each kept item takes its gradient from where it went.
template <class Result>
Result with_gradient(Result result, const Tensor& values, const Tensor& offsets,
                     const Tensor& item_valid) {
  if (needs_gradient(values)) {
    std::get<0>(result) =
        attach_gradient(kDropGradient, values, std::get<0>(result), {{offsets, item_valid}});
  }
  return result;
}

TensorPair values_autograd(const Tensor& values, const Tensor& offsets, const Tensor& item_valid,
                           bool check) {
  return with_gradient(
      below_autograd([&] { return drop_none(values, offsets, item_valid, check); }), values,
      offsets, item_valid);
}

TensorTriple values_bounded_autograd(const Tensor& values, const Tensor& offsets,
                                     const Tensor& item_valid, SymInt capacity, bool check) {
  const auto call = [&] { return drop_none_bounded(values, offsets, item_valid, capacity, check); };
  return with_gradient(below_autograd(call), values, offsets, item_valid);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  const std::string check = ", *, bool check=True) -> ";
  define<offsets_kernel>(library,
                         "drop_none_offsets(Tensor offsets, Tensor item_valid" + check + "Tensor");
  define<offsets_by_index_kernel>(
      library, "drop_none_offsets.index(Tensor offsets, Tensor index" + check + "Tensor");
  define<offsets_into_kernel>(
      library,
      "drop_none_offsets_into(Tensor(a!) out, Tensor offsets, Tensor present" + check + "()");

  const std::string exact = "Tensor offsets, Tensor item_valid" + check + "(Tensor, Tensor)";
  const std::string bounded =
      "Tensor offsets, Tensor item_valid, SymInt capacity" + check + "(Tensor, Tensor, Tensor)";
  define<index_kernel>(library, "drop_none_index(" + exact, Size::kFromData);
  define<index_bounded_kernel>(library, "drop_none_index.capacity(" + bounded);
  define<values_kernel, values_autograd>(library, "drop_none(Tensor values, " + exact,
                                         Size::kFromData);
  define<values_bounded_kernel, values_bounded_autograd>(
      library, "drop_none.capacity(Tensor values, " + bounded);
}

Tensor drop_none_offsets(const Tensor& offsets, const Tensor& item_valid, bool check) {
  return dispatch<offsets_kernel>("drop_none_offsets", "", offsets, item_valid, check);
}

Tensor drop_none_offsets_by_index(const Tensor& offsets, const Tensor& index, bool check) {
  return dispatch<offsets_by_index_kernel>("drop_none_offsets", "index", offsets, index, check);
}

void drop_none_offsets_into(const Tensor& out, const Tensor& offsets, const Tensor& present,
                            bool check) {
  dispatch<offsets_into_kernel>("drop_none_offsets_into", "", out, offsets, present, check);
}

TensorPair drop_none_index(const Tensor& offsets, const Tensor& item_valid, bool check) {
  return dispatch<index_kernel>("drop_none_index", "", offsets, item_valid, check);
}

TensorTriple drop_none_index_bounded(const Tensor& offsets, const Tensor& item_valid,
                                     SymInt capacity, bool check) {
  return dispatch<index_bounded_kernel>("drop_none_index", "capacity", offsets, item_valid,
                                        capacity, check);
}

TensorPair drop_none(const Tensor& values, const Tensor& offsets, const Tensor& item_valid,
                     bool check) {
  return dispatch<values_kernel>("drop_none", "", values, offsets, item_valid, check);
}

TensorTriple drop_none_bounded(const Tensor& values, const Tensor& offsets,
                               const Tensor& item_valid, SymInt capacity, bool check) {
  return dispatch<values_bounded_kernel>("drop_none", "capacity", values, offsets, item_valid,
                                         capacity, check);
}

}  // namespace torch_ops
