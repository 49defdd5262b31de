// The structure of lists. Indices and new offsets are int64, and -1 in an index marks a missing
// item.
//
// A function whose result's size depends on the data reads that size back. Its `_bounded` form (the
// operator's `.capacity` overload) takes the size from the caller and does not synchronize: it
// fills spare room, clamps offsets to the capacity and also returns the size needed. An `_into`
// form writes into int64 buffers, and leaves them untouched beyond the result and after an error.
#pragma once

#include "torch_ops/api.h"

namespace torch_ops {

// Throw unless the bounds are in order and lie within a buffer of `size`.
TORCH_OPS_API void check_offsets(const at::Tensor& offsets, c10::SymInt size);
TORCH_OPS_API void check_ranges(const at::Tensor& starts, const at::Tensor& stops,
                                c10::SymInt size);

// Throws if `needed`, from a bounded form, exceeds the capacity.
TORCH_OPS_API void check_capacity(const at::Tensor& needed, c10::SymInt capacity);

// (rows of `table`, found). A negative index gives zeros and false.
TORCH_OPS_API TensorPair take(const at::Tensor& table, const at::Tensor& index, bool check = true);

TORCH_OPS_API at::Tensor counts_to_offsets(const at::Tensor& counts, bool check = true);

// `inner[outer]`: the offsets of lists of lists, with one level removed.
TORCH_OPS_API at::Tensor flatten_offsets(const at::Tensor& outer, const at::Tensor& inner,
                                         bool check = true);
TORCH_OPS_API void flatten_offsets_into(const at::Tensor& out, const at::Tensor& outer,
                                        const at::Tensor& inner, bool check = true);

// The length that all lists share, as a 0-d tensor; throws where they differ.
TORCH_OPS_API at::Tensor regular_size(const at::Tensor& offsets, bool check = true);

// [offsets[0], the first list's length, the first list of another length or -1, its length].
TORCH_OPS_API at::Tensor regular_layout(const at::Tensor& offsets);

// The length of the longest list, as a 0-d tensor; 0 if there is none.
TORCH_OPS_API at::Tensor max_length(const at::Tensor& offsets, bool check = true);

// The list of each visible item.
TORCH_OPS_API at::Tensor parents(const at::Tensor& offsets, bool check = true);
TORCH_OPS_API TensorPair parents_bounded(const at::Tensor& offsets, c10::SymInt capacity,
                                         bool check = true);

// The position within its list of each of `size` items; -1 for unused ones.
TORCH_OPS_API at::Tensor local_index(const at::Tensor& offsets, c10::SymInt size,
                                     bool check = true);

// Per equal block of `distincts`: (its start, the end of its last entry that is not -1).
TORCH_OPS_API TensorPair nonlocal_ranges(const at::Tensor& distincts, c10::SymInt groups);
TORCH_OPS_API void nonlocal_ranges_into(const at::Tensor& starts, const at::Tensor& stops,
                                        const at::Tensor& distincts, c10::SymInt groups);

// (index, offsets) of lists padded to at least `target` items, or with `clip` to exactly that.
TORCH_OPS_API TensorPair pad_index(const at::Tensor& offsets, c10::SymInt target,
                                   const OptionalTensor& list_valid = {}, bool clip = false,
                                   bool check = true);
TORCH_OPS_API TensorTriple pad_index_bounded(const at::Tensor& offsets, c10::SymInt target,
                                             c10::SymInt capacity,
                                             const OptionalTensor& list_valid = {},
                                             bool clip = false, bool check = true);
TORCH_OPS_API void pad_index_into(const at::Tensor& index, const at::Tensor& out_offsets,
                                  const at::Tensor& offsets, c10::SymInt target,
                                  const OptionalTensor& list_valid = {}, bool clip = false,
                                  bool check = true);

// `[N, width, *]`, with `fill` (0-d, or one item) for padding and missing items; and the way back.
TORCH_OPS_API at::Tensor to_padded(const at::Tensor& values, const at::Tensor& offsets,
                                   c10::SymInt width, const at::Tensor& fill,
                                   const OptionalTensor& item_valid = {}, bool check = true);
TORCH_OPS_API at::Tensor from_padded(const at::Tensor& padded, const at::Tensor& offsets,
                                     c10::SymInt size, const OptionalTensor& item_valid = {},
                                     bool check = true);

// The same with the padding before the items, of which a long list keeps its last (`.left`).
TORCH_OPS_API at::Tensor to_left_padded(const at::Tensor& values, const at::Tensor& offsets,
                                        c10::SymInt width, const at::Tensor& fill,
                                        const OptionalTensor& item_valid = {}, bool check = true);
TORCH_OPS_API at::Tensor from_left_padded(const at::Tensor& padded, const at::Tensor& offsets,
                                          c10::SymInt size, const OptionalTensor& item_valid = {},
                                          bool check = true);

// The offsets, from 0, that remain when missing items are dropped. In the `_by_index` form (the
// `.index` overload) a negative entry marks a missing item; the `_into` form takes either kind.
TORCH_OPS_API at::Tensor drop_none_offsets(const at::Tensor& offsets, const at::Tensor& item_valid,
                                           bool check = true);
TORCH_OPS_API at::Tensor drop_none_offsets_by_index(const at::Tensor& offsets,
                                                    const at::Tensor& index, bool check = true);
TORCH_OPS_API void drop_none_offsets_into(const at::Tensor& out, const at::Tensor& offsets,
                                          const at::Tensor& present, bool check = true);

// (index of the items that remain, offsets), and (those items, offsets).
TORCH_OPS_API TensorPair drop_none_index(const at::Tensor& offsets, const at::Tensor& item_valid,
                                         bool check = true);
TORCH_OPS_API TensorTriple drop_none_index_bounded(const at::Tensor& offsets,
                                                   const at::Tensor& item_valid,
                                                   c10::SymInt capacity, bool check = true);
TORCH_OPS_API TensorPair drop_none(const at::Tensor& values, const at::Tensor& offsets,
                                   const at::Tensor& item_valid, bool check = true);
TORCH_OPS_API TensorTriple drop_none_bounded(const at::Tensor& values, const at::Tensor& offsets,
                                             const at::Tensor& item_valid, c10::SymInt capacity,
                                             bool check = true);

// (index, offsets) of the lists starts[i], starts[i] + 1, ... below stops[i].
TORCH_OPS_API TensorPair expand_ranges(const at::Tensor& starts, const at::Tensor& stops,
                                       bool check = true);
TORCH_OPS_API TensorTriple expand_ranges_bounded(const at::Tensor& starts, const at::Tensor& stops,
                                                 c10::SymInt capacity, bool check = true);

// For each of `size` items, the item at the same place in `other`'s lists, which must be as long
// wherever `list_valid` is true.
TORCH_OPS_API at::Tensor match_items(const at::Tensor& offsets, const at::Tensor& other,
                                     c10::SymInt size, const OptionalTensor& list_valid = {},
                                     bool check = true);

// Turns positions within lists, where negative ones wrap, into an index of items.
TORCH_OPS_API at::Tensor locate_items(const at::Tensor& offsets, const at::Tensor& positions,
                                      const at::Tensor& position_offsets,
                                      const OptionalTensor& position_valid = {}, bool check = true);

// The same for positions among `rows` rows.
TORCH_OPS_API at::Tensor locate_rows(const at::Tensor& positions, c10::SymInt rows,
                                     const OptionalTensor& position_valid = {}, bool check = true);

// Sorting each list: stable, with NaN largest and missing items last. `sort` gives (values, valid),
// with 0 and false for missing and unused items. `argsort` gives positions within the lists and
// `sort_index` an index of items, both with -1 for unused ones.
TORCH_OPS_API TensorPair sort(const at::Tensor& values, const at::Tensor& offsets,
                              const OptionalTensor& item_valid = {}, bool descending = false,
                              bool check = true);
TORCH_OPS_API at::Tensor argsort(const at::Tensor& values, const at::Tensor& offsets,
                                 const OptionalTensor& item_valid = {}, bool descending = false,
                                 bool check = true);
TORCH_OPS_API at::Tensor sort_index(const at::Tensor& values, const at::Tensor& offsets,
                                    const OptionalTensor& item_valid = {}, bool descending = false,
                                    bool check = true);

// The first `k` of each list in that order: (index, positions, offsets). There is room for `k` per
// list or for all the items, whichever is less, and -1 in what is spare.
TORCH_OPS_API TensorTriple topk(const at::Tensor& values, const at::Tensor& offsets, c10::SymInt k,
                                const OptionalTensor& item_valid = {}, bool largest = true,
                                bool check = true);

// The same with the chosen values in place of their index, and 0 in their spare room.
TORCH_OPS_API TensorTriple topk_values(const at::Tensor& values, const at::Tensor& offsets,
                                       c10::SymInt k, const OptionalTensor& item_valid = {},
                                       bool largest = true, bool check = true);

// Whether each of the 1-D `values` is first in its list, or differs from the one before. Missing
// items are equal, NaN equals nothing, and an item in no list gives false.
TORCH_OPS_API at::Tensor run_starts(const at::Tensor& values, const at::Tensor& offsets,
                                    const OptionalTensor& item_valid = {}, bool check = true);

// Whether each of the 1-D `values` equals one of the `members`, of the same dtype, in the
// corresponding list. NaN equals nothing, and an item in no list gives false.
TORCH_OPS_API at::Tensor isin_lists(const at::Tensor& values, const at::Tensor& offsets,
                                    const at::Tensor& members, const at::Tensor& member_offsets,
                                    const OptionalTensor& member_valid = {}, bool check = true);

// For each of the 1-D `values`, how many of the `sorted` items in the corresponding list are less,
// or with `right` not greater; -1 for one in no list. They have one dtype, and the order is that of
// `sort`. `check_order` throws for a list that is not in it, at the price of a read-back.
TORCH_OPS_API at::Tensor searchsorted(const at::Tensor& values, const at::Tensor& offsets,
                                      const at::Tensor& sorted, const at::Tensor& sorted_offsets,
                                      const OptionalTensor& sorted_valid = {}, bool right = false,
                                      bool check_order = false, bool check = true);

// Each item moved `n` places on in its list, with zeros in the places that are left. With `wrap`,
// those that leave at one end come back at the other.
TORCH_OPS_API at::Tensor shift(const at::Tensor& values, const at::Tensor& offsets, c10::SymInt n,
                               bool wrap = false, bool check = true);

// List i holds each column's rows from starts[i] to stops[i], sliced as in Python by
// `[start:stop][::step]`. `disjoint` promises that no row is copied twice, which spares the
// gradient a sort.
TORCH_OPS_API NewLists copy_ranges(at::TensorList columns, const at::Tensor& starts,
                                   const at::Tensor& stops, int64_t start = 0,
                                   std::optional<int64_t> stop = {}, bool disjoint = false,
                                   bool check = true, int64_t step = 1);
TORCH_OPS_API BoundedLists copy_ranges_bounded(at::TensorList columns, const at::Tensor& starts,
                                               const at::Tensor& stops, c10::SymInt capacity,
                                               int64_t start = 0, std::optional<int64_t> stop = {},
                                               bool disjoint = false, bool check = true,
                                               int64_t step = 1);

// List i holds list i of each of `first`, and then that of its counterpart in `second`.
TORCH_OPS_API NewLists concatenate_lists(at::TensorList first, const at::Tensor& first_offsets,
                                         at::TensorList second, const at::Tensor& second_offsets,
                                         bool check = true);
TORCH_OPS_API BoundedLists concatenate_lists_bounded(at::TensorList first,
                                                     const at::Tensor& first_offsets,
                                                     at::TensorList second,
                                                     const at::Tensor& second_offsets,
                                                     c10::SymInt capacity, bool check = true);

// (positions `[total, n]`, offsets) of each list's combinations of `n` items, in lexical order.
TORCH_OPS_API TensorPair argcombinations(const at::Tensor& offsets, int64_t n, bool check = true);
TORCH_OPS_API TensorTriple argcombinations_bounded(const at::Tensor& offsets, int64_t n,
                                                   c10::SymInt capacity, bool check = true);

// The same for one item from each of up to 8 columns of lists.
TORCH_OPS_API TensorPair argcartesian(at::TensorList offsets, bool check = true);
TORCH_OPS_API TensorTriple argcartesian_bounded(at::TensorList offsets, c10::SymInt capacity,
                                                bool check = true);

// Both with an index of items in place of the positions.
TORCH_OPS_API TensorPair combination_index(const at::Tensor& offsets, int64_t n, bool check = true);
TORCH_OPS_API TensorTriple combination_index_bounded(const at::Tensor& offsets, int64_t n,
                                                     c10::SymInt capacity, bool check = true);
TORCH_OPS_API TensorPair cartesian_index(at::TensorList offsets, bool check = true);
TORCH_OPS_API TensorTriple cartesian_index_bounded(at::TensorList offsets, c10::SymInt capacity,
                                                   bool check = true);

// Both with no columns in the first result, which then only counts the tuples.
TORCH_OPS_API TensorPair count_combinations(const at::Tensor& offsets, int64_t n,
                                            bool check = true);
TORCH_OPS_API TensorTriple count_combinations_bounded(const at::Tensor& offsets, int64_t n,
                                                      c10::SymInt capacity, bool check = true);
TORCH_OPS_API TensorPair count_cartesian(at::TensorList offsets, bool check = true);
TORCH_OPS_API TensorTriple count_cartesian_bounded(at::TensorList offsets, c10::SymInt capacity,
                                                   bool check = true);

// Which of `size` items some list holds, and are valid.
TORCH_OPS_API at::Tensor visible_items(const at::Tensor& offsets, c10::SymInt size,
                                       const OptionalTensor& item_valid = {}, bool check = true);

// `values`, in which each row that is not `visible` is a constant copy of the first that is, or
// ones if none is. A function of all the rows then meets no value that could do harm.
TORCH_OPS_API at::Tensor replace_hidden(const at::Tensor& values, const at::Tensor& visible);

// (starts, stops) for `copy_ranges`, which drop the items of the lists that are not kept. One more
// range before the lists, and one after, keep the unused rows of a buffer of `size`.
TORCH_OPS_API TensorPair hide_lists(const at::Tensor& offsets, const at::Tensor& keep,
                                    c10::SymInt size, bool check = true);

// Whether `hide_lists` would drop any item, as a 0-d tensor.
TORCH_OPS_API at::Tensor hides_items(const at::Tensor& offsets, const at::Tensor& keep,
                                     bool check = true);

// `offsets`, in which the lists that no list of `outer` holds are empty.
TORCH_OPS_API at::Tensor trim_lists(const at::Tensor& offsets, const at::Tensor& outer,
                                    bool check = true);

// `index`, with -1 for each entry that is negative or missing. One of `rows` or more throws.
TORCH_OPS_API at::Tensor checked_index(const at::Tensor& index, c10::SymInt rows,
                                       const OptionalTensor& index_valid = {}, bool check = true);

// Offsets from 0 of lists as long as these, and empty where `keep` is false.
TORCH_OPS_API at::Tensor packed_offsets(const at::Tensor& offsets, const OptionalTensor& keep = {},
                                        bool check = true);

// The inner level of the nested product: for each of `size` items, a list as long as the list of
// `other` in the item's row.
TORCH_OPS_API at::Tensor product_offsets(const at::Tensor& offsets, const at::Tensor& other,
                                         c10::SymInt size, bool check = true);

}  // namespace torch_ops
