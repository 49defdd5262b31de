// What balances pooling: a tree of partial results over the ids, whatever their bags.
//
// Tier 0 is the ids. A node of tier 1 covers an aligned stretch of them, and one of a higher tier
// 32 nodes of the tier below. Only nodes that lie wholly inside one bag are filled. A bag is then a
// few ids at either end and a few nodes of each tier, so no thread has a long chain to add.
#pragma once

#include "core/views.h"

namespace torch_ops {

struct BagTree {
  static constexpr int kFanShift = 5;
  static constexpr int64_t kMostAtTop = 128;

  // Consecutive ids, or nodes of one tier.
  struct Run {
    int tier;
    Range ids;
  };

  int64_t id_count;
  int leaf_shift;
  int top = 0;  // the highest tier

  BagTree() = default;
  BagTree(int64_t id_count, int leaf_shift) : id_count(id_count), leaf_shift(leaf_shift) {
    while (count(top) > kMostAtTop) {
      ++top;
    }
  }

  TORCH_OPS_HD int shift(int tier) const {
    return tier == 0 ? 0 : leaf_shift + (tier - 1) * kFanShift;
  }
  TORCH_OPS_HD int64_t count(int tier) const { return id_count >> shift(tier); }
  TORCH_OPS_HD Range ids_of(int tier, int64_t node) const {
    return {node << shift(tier), (node + 1) << shift(tier)};
  }

  // Nodes are stored tier after tier, from tier 1.
  TORCH_OPS_HD int64_t first_slot(int tier) const {
    int64_t slot = 0;
    for (int below = 1; below < tier; ++below) {
      slot += count(below);
    }
    return slot;
  }
  TORCH_OPS_HD int64_t slots() const { return first_slot(top + 1); }

  // The start of the shortest way to cover `ids`, which must not be empty, with tiers up to
  // `highest`.
  TORCH_OPS_HD Run first_run(Range ids, int highest) const {
    for (int tier = 0;; ++tier) {
      const int64_t last_stop = ids.end >> shift(tier) << shift(tier);
      if (tier == highest) {
        return {tier, {ids.begin, last_stop}};
      }
      const int above = shift(tier + 1);
      const int64_t size = int64_t{1} << above;
      const int64_t boundary = (ids.begin + size - 1) >> above << above;
      if (boundary + size > ids.end) {
        return {tier, {ids.begin, last_stop}};
      }
      if (boundary > ids.begin) {
        return {tier, {ids.begin, boundary}};
      }
    }
  }
};

// Says of each slot whether its node is to be filled. One that is not counts no id, so that invalid
// offsets cannot make a result of what was never written.
struct MarkNodes {
  BagTree tree;
  Lists bags;
  bool* is_whole;
  int64_t* counts;

  TORCH_OPS_HD void operator()(int64_t slot) const {
    int tier = 1;
    int64_t node = slot;
    for (; node >= tree.count(tier); ++tier) {
      node -= tree.count(tier);
    }
    const Range ids = tree.ids_of(tier, node);
    const int64_t bag = bags.owner(ids.begin);
    is_whole[slot] = Range{0, bags.count}.contains(bag) && bags[bag].end >= ids.end;
    counts[slot] = 0;
  }
};

}  // namespace torch_ops
