// Balances work that one thread or warp does per list: a tree of partial results over the items,
// whatever their lists.
//
// Tier 0 is the items. A node of tier 1 covers an aligned stretch of them, and one of a higher tier
// 32 nodes of the tier below. Only nodes that lie wholly inside one long list are filled. Such a
// list is then a few items at either end and a few nodes of each tier, so no chain is long.
#pragma once

#include "core/views.h"

namespace torch_ops {

class ListTree {
 public:
  // Consecutive items, or nodes of one tier.
  struct Run {
    int tier;
    Range items;
  };

  ListTree() = default;
  ListTree(int64_t items, int leaf_shift) : items_(items), leaf_shift_(leaf_shift) {
    while (count(top_) > (top_ == 0 ? most_taken_whole() : kMostAtTop)) {
      ++top_;
    }
  }

  TORCH_OPS_HD int top() const { return top_; }
  TORCH_OPS_HD int64_t count(int tier) const { return items_ >> shift(tier); }
  TORCH_OPS_HD Range items_of(int tier, int64_t node) const {
    return {node << shift(tier), (node + 1) << shift(tier)};
  }

  // Nodes are stored tier after tier, from tier 1.
  TORCH_OPS_HD int64_t first_slot(int tier) const {
    int64_t slot = 0;
    TORCH_OPS_NO_UNROLL
    for (int below = 1; below < tier; ++below) {
      slot += count(below);
    }
    return slot;
  }
  TORCH_OPS_HD int64_t slots() const { return first_slot(top_ + 1); }
  TORCH_OPS_HD Range slots_of(Run run) const {
    const int64_t base = first_slot(run.tier);
    return {base + (run.items.begin >> shift(run.tier)), base + (run.items.end >> shift(run.tier))};
  }

  TORCH_OPS_HD bool is_filled(Range node, const Lists& lists) const {
    return is_filled(node, lists, lists.owner(node.begin));
  }
  TORCH_OPS_HD bool is_filled(Range node, const Lists& lists, int64_t owner) const {
    const Range list = Range{0, lists.count}.contains(owner) ? lists[owner] : Range{};
    return list.end >= node.end && list.size() > most_taken_whole();
  }

  // The highest tier, up to `highest`, that a list is covered with.
  TORCH_OPS_HD int tier_for(Range list, int highest) const {
    return list.size() > most_taken_whole() ? highest : 0;
  }

  // The start of the shortest way to cover `items`, which must not be empty, with tiers up to
  // `highest`.
  TORCH_OPS_HD Run first_run(Range items, int highest) const {
    if (highest == 0) {
      return {0, items};
    }
    TORCH_OPS_NO_UNROLL
    for (int tier = 0;; ++tier) {
      const int64_t last_stop = items.end >> shift(tier) << shift(tier);
      if (tier == highest) {
        return {tier, {items.begin, last_stop}};
      }
      const int above = shift(tier + 1);
      const int64_t size = int64_t{1} << above;
      const int64_t boundary = (items.begin + size - 1) >> above << above;
      if (boundary + size > items.end) {
        return {tier, {items.begin, last_stop}};
      }
      if (boundary > items.begin) {
        return {tier, {items.begin, boundary}};
      }
    }
  }

 private:
  static constexpr int kFanShift = 5;
  static constexpr int64_t kMostAtTop = 512;

  TORCH_OPS_HD int shift(int tier) const {
    return tier == 0 ? 0 : leaf_shift_ + (tier - 1) * kFanShift;
  }

  // A list of so few nodes would be mostly its two ends.
  TORCH_OPS_HD int64_t most_taken_whole() const { return int64_t{4} << leaf_shift_; }

  int64_t items_ = 0;
  int leaf_shift_ = 0;
  int top_ = 0;  // the highest tier
};

}  // namespace torch_ops
