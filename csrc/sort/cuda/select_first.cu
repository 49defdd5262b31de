// The first few of each list's sorted items, without sorting the others.
//
// A lane goes through a short list with the best so far in its registers. A warp goes through any
// other list with the best in its lanes, and through the longest by way of a tree
// (schedules/list_tree.h).
#include "schedules/list_tree.h"
#include "sort/cuda/keys.cuh"

namespace torch_ops::cuda {
namespace {

constexpr int kThreads = 4 * kWarp;
constexpr int kHeld = 8;   // the best keys that a lane holds; for more it goes through again
constexpr int kAdded = 4;  // to those at once
constexpr int kLeafShift = 12;
constexpr int kItemsPerGroup = 4096;  // on average, which decides how many lists a group has
constexpr int kWorkPerWarp = 1024;    // items and lists, on average
constexpr int kEnoughGathered = 28;   // lists, beside which another group's would rarely fit
constexpr int kStepsInFlight = 4;

// No two are equal, and the missing items' come last.
template <class Word>
struct Key {
  static constexpr uint32_t kMissing = 1U << 31;

  Word rank;
  uint32_t place;  // the item, with kMissing

  static __device__ __forceinline__ Key none() { return {~Word{0}, ~0U}; }

  static __device__ __forceinline__ Key of(const SelectFirst<Word>& in, int item) {
    const Word rank = in.order.rank(__ldg(in.values + item));
    return in.valid[item] ? Key{rank, static_cast<uint32_t>(item)} : Key{~Word{0}, item | kMissing};
  }

  __device__ __forceinline__ int item() const { return place & ~kMissing; }
  __device__ __forceinline__ uint32_t leading_bits() const {
    return rank >> 8 * (sizeof(Word) - 4);
  }

  friend __device__ __forceinline__ bool operator<(Key a, Key b) {
    using Whole = std::conditional_t<sizeof(Word) == 4, uint64_t, unsigned __int128>;
    return (Whole{a.rank} << 32 | a.place) < (Whole{b.rank} << 32 | b.place);
  }

  friend __device__ __forceinline__ Key pick(bool takes_first, Key a, Key b) {
    return {takes_first ? a.rank : b.rank, takes_first ? a.place : b.place};
  }
};

// A list, and the slots of its result.
struct OwnList {
  int begin;
  int length;
  int first_slot;
  int slots;
};

template <class Word>
struct Selection {
  SelectFirst<Word> in;
  ListTree tree;
  Key<Word>* nodes;  // [slots, k]

  // Its low half, which is all of it.
  __device__ __forceinline__ int first_slot(int64_t list) const {
    return __ldg(reinterpret_cast<const int*>(in.slots + list));
  }

  __device__ __forceinline__ OwnList list(int64_t number) const {
    const Range items = in.lists[number];
    return {static_cast<int>(items.begin), static_cast<int>(items.size()), first_slot(number),
            first_slot(number + 1) - first_slot(number)};
  }

  __device__ __forceinline__ void store(int64_t slot, int item, int list_begin) const {
    if (in.index != nullptr) {
      in.index[slot] = item;
    } else {
      // Under invalid offsets a node can be empty, and its keys then name no item.
      const bool exists = static_cast<unsigned>(item) < static_cast<unsigned>(in.lists.items);
      in.chosen_values[slot] = exists ? __ldg(in.values + item) : 0;
    }
    in.positions[slot] = item - list_begin;
  }
};

// Lane i holds the i-th of the best keys so far. All lanes take part in everything.
template <class Word>
class Best {
 public:
  __device__ __forceinline__ Best(const Selection<Word>& plan, Range items, int tier)
      : k_(plan.in.k) {
    while (items.size() > 0) {
      const ListTree::Run run = plan.tree.first_run(items, tier);
      if (run.tier == 0) {
        const int first = run.items.begin;
        add(run.items.size(), [&](int at) { return Key<Word>::of(plan.in, first + at); });
      } else {
        const Range slots = plan.tree.slots_of(run);
        add(slots.size() * k_, [&](int at) { return plan.nodes[slots.begin * k_ + at]; });
      }
      items.begin = run.items.end;
    }
  }

  __device__ __forceinline__ Key<Word> own() const { return own_; }

 private:
  template <class KeyAt>
  __device__ __forceinline__ void add(int count, const KeyAt& key_at) {
    const int lane = threadIdx.x % kWarp;
#pragma unroll 1
    for (int first = 0; first < count; first += kStepsInFlight * kWarp) {
      Key<Word> keys[kStepsInFlight];
#pragma unroll
      for (int step = 0; step < kStepsInFlight; ++step) {
        keys[step] = key_at(lesser(first + step * kWarp + lane, count - 1));
      }
      bool gains = false;
#pragma unroll
      for (int step = 0; step < kStepsInFlight; ++step) {
        keys[step] = first + step * kWarp + lane < count ? keys[step] : Key<Word>::none();
        gains |= keys[step] < last_;
      }
      if (__any_sync(kAllLanes, gains)) {
        insert(keys);
      }
    }
  }

  // The likely best go first, so that few are inserted only to be pushed out.
  __device__ __forceinline__ void insert(Key<Word> (&keys)[kStepsInFlight]) {
    const int lane = threadIdx.x % kWarp;
    sort_in_registers(keys);
    for (bool waits; __any_sync(kAllLanes, waits = keys[0] < last_);) {
      const uint32_t promise = waits ? ~keys[0].leading_bits() : 0;
      const bool is_likeliest = warp_max(promise) == promise;
      const int source = lowest_one(__ballot_sync(kAllLanes, waits & is_likeliest));
      const Key<Word> added = shuffle(keys[0], source);
      const Key<Word> before = shuffle_up(own_, 1);
      own_ = pick(added < own_, pick(lane > 0 && added < before, before, added), own_);
      last_ = shuffle(own_, k_ - 1);
      if (lane == source) {
#pragma unroll
        for (int step = 1; step < kStepsInFlight; ++step) {
          keys[step - 1] = keys[step];
        }
        keys[kStepsInFlight - 1] = Key<Word>::none();
      }
    }
  }

  int k_;
  Key<Word> own_ = Key<Word>::none();
  Key<Word> last_ = Key<Word>::none();
};

// `Lists::owner` by a whole warp, in a fifth of the steps: they are all that an empty node costs.
__device__ __forceinline__ int64_t owner_by_warp(const Lists& lists, int64_t item) {
  int64_t low = 0;
  for (int64_t high = lists.count + 1; low < high;) {
    const int64_t step = ceil_div<int64_t>(high - low, kWarp);
    const int64_t probe = low + threadIdx.x % kWarp * step;
    const int passed =
        __popc(__ballot_sync(kAllLanes, probe < high && lists.offsets[probe] <= item));
    high = lesser(high, low + passed * step);
    low += passed > 0 ? (passed - 1) * step + 1 : 0;
  }
  return low - 1;
}

// A warp for each node of a tier.
template <class Word>
__global__ void __launch_bounds__(kThreads)
    select_in_nodes_kernel(const __grid_constant__ Selection<Word> plan, int tier) {
  const int64_t node = (int64_t{blockIdx.x} * kThreads + threadIdx.x) / kWarp;
  const int lane = threadIdx.x % kWarp;
  if (node < plan.tree.count(tier)) {
    const Range items = plan.tree.items_of(tier, node);
    const Lists& lists = plan.in.lists;
    const bool is_filled = plan.tree.is_filled(items, lists, owner_by_warp(lists, items.begin));
    const Best<Word> best(plan, is_filled ? items : Range{}, tier - 1);
    if (lane < plan.in.k) {
      plan.nodes[(plan.tree.first_slot(tier) + node) * plan.in.k + lane] = best.own();
    }
  }
}

// The length up to which lanes take their own lists. For kHeld items in every lane, that costs
// about as much as one list that the whole warp takes.
__device__ __forceinline__ int longest_for_lanes(int length) {
  int longest = 0;
  int least_cost = __popc(__ballot_sync(kAllLanes, length > 0));
#pragma unroll 1
  for (int steps = 1; steps <= least_cost; ++steps) {
    const int cost = steps + __popc(__ballot_sync(kAllLanes, length > steps * kHeld));
    longest = cost <= least_cost ? steps * kHeld : longest;
    least_cost = lesser(cost, least_cost);
  }
  return longest;
}

// Both are in order, and `best` stays so. The lesser of each pair form a bitonic sequence.
template <class Key>
__device__ __forceinline__ void keep_least(Key (&best)[kHeld], const Key (&added)[kAdded]) {
#pragma unroll
  for (int j = 0; j < kAdded; ++j) {
    best[kHeld - 1 - j] = pick(added[j] < best[kHeld - 1 - j], added[j], best[kHeld - 1 - j]);
  }
#pragma unroll
  for (int gap = kHeld / 2; gap > 0; gap /= 2) {
#pragma unroll
    for (int j = 0; j < kHeld; ++j) {
      if ((j & gap) == 0) {
        order_pair(best[j], best[j + gap]);
      }
    }
  }
}

// The least keys of a list, in order; unless `is_first`, those after the last one that `best`
// holds. That and a mask need kGeneral.
template <bool kGeneral, class Word>
__device__ __forceinline__ void least_keys(const SelectFirst<Word>& in, OwnList list, bool is_first,
                                           Key<Word> (&best)[kHeld]) {
  const Key<Word> done = best[kHeld - 1];
  const Word* const values = opaque(in.values + list.begin);
  const auto key_at = [&](int first, int j) {
    const bool exists = j < list.length - first;
    if constexpr (kGeneral) {
      const Key<Word> key = Key<Word>::of(in, list.begin + (exists ? first + j : 0));
      return pick(exists && (is_first || done < key), key, Key<Word>::none());
    } else {
      // Past the end, the last rank is enough, since the place breaks a tie with a real item.
      const Word rank = in.order.rank(exists ? __ldg(values + first + j) : 0);
      return Key<Word>{exists ? rank : ~Word{0}, static_cast<uint32_t>(list.begin) + first + j};
    }
  };
#pragma unroll
  for (int j = 0; j < kHeld; ++j) {
    best[j] = key_at(0, j);
  }
  sort_in_registers(best);
#pragma unroll 1
  for (int position = kHeld; position < list.length; position += kAdded) {
    Key<Word> added[kAdded];
#pragma unroll
    for (int j = 0; j < kAdded; ++j) {
      added[j] = key_at(position, j);
    }
    sort_in_registers(added);
    keep_least(best, added);
  }
}

// The results pass through shared memory, so that neighbouring lanes write neighbouring slots.
template <class Word>
__device__ __forceinline__ void select_in_lanes(const Selection<Word>& plan, OwnList own) {
  struct Chosen {
    int slot;
    int item;
    int list_begin;
  };
  __shared__ Chosen all_chosen[kThreads / kWarp][kWarp * kHeld];
  Chosen* const chosen = all_chosen[threadIdx.x / kWarp];
  const int lane = threadIdx.x % kWarp;
  Key<Word> best[kHeld] = {};
#pragma unroll 1
  for (int done = 0; __any_sync(kAllLanes, done < own.slots); done += kHeld) {
    const int count = clamp(own.slots - done, 0, kHeld);
    if (count > 0) {
      done > 0 || plan.in.valid.exists() ? least_keys<true>(plan.in, own, done == 0, best)
                                         : least_keys<false>(plan.in, own, true, best);
    }
    const int before = sum_back(count, lane) - count;
#pragma unroll
    for (int j = 0; j < kHeld; ++j) {
      if (j < count) {
        chosen[before + j] = {own.first_slot + done + j, best[j].item(), own.begin};
      }
    }
    const int total = shuffle(before + count, kWarp - 1);
    __syncwarp();
#pragma unroll 1
    for (int at = lane; at < total; at += kWarp) {
      const Chosen one = chosen[at];
      plan.store(one.slot, one.item, one.list_begin);
    }
    __syncwarp();
  }
}

// A list in each lane, which may be empty.
template <class Word>
__device__ __forceinline__ void select_in_warp(const Selection<Word>& plan, OwnList own) {
  const int lane = threadIdx.x % kWarp;
  const bool is_short = own.length <= longest_for_lanes(own.length);
  select_in_lanes(plan, is_short ? own : OwnList{});
  for (uint32_t longer = __ballot_sync(kAllLanes, !is_short); longer != 0; longer &= longer - 1) {
    const OwnList list = shuffle(own, lowest_one(longer));
    const Range whole{list.begin, list.begin + list.length};
    const Best<Word> best(plan, whole, plan.tree.tier_for(whole, plan.tree.top()));
    if (lane < list.slots) {
      plan.store(list.first_slot + lane, best.own().item(), list.begin);
    }
  }
}

// Warps take turns through groups of lists, so that a stretch of long ones is shared. Each gathers
// the lists that have items until it has one for nearly every lane.
template <class Word>
__global__ void __launch_bounds__(kThreads)
    select_in_lists_kernel(const __grid_constant__ Selection<Word> plan, int lists_per_group) {
  const SelectFirst<Word>& in = plan.in;
  const int64_t thread = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  const int64_t threads = int64_t{gridDim.x} * kThreads;
#pragma unroll 1
  for (int64_t spare = in.slots[in.lists.count] + thread; spare < in.room; spare += threads) {
    plan.store(spare, -1, 0);
  }

  __shared__ int64_t all_gathered[kThreads / kWarp][kWarp];
  int64_t* const gathered = all_gathered[threadIdx.x / kWarp];
  const int lane = threadIdx.x % kWarp;
  const int64_t stride = threads / kWarp * lists_per_group;
#pragma unroll 1
  for (int64_t first = thread / kWarp * lists_per_group; first < in.lists.count;) {
    int count = 0;
#pragma unroll 1
    for (; first < in.lists.count && count < kEnoughGathered; first += stride) {
      const int64_t number = first + lane;
      const bool has_items = lane < lists_per_group && number < in.lists.count &&
                             plan.first_slot(number + 1) != plan.first_slot(number);
      const uint32_t with_items = __ballot_sync(kAllLanes, has_items);
      if (count + __popc(with_items) > kWarp) {
        break;
      }
      if (has_items) {
        gathered[count + __popc(with_items & ~(~0U << lane))] = number;
      }
      count += __popc(with_items);
    }
    __syncwarp();
    const OwnList own = lane < count ? plan.list(gathered[lane]) : OwnList{};
    __syncwarp();
    select_in_warp(plan, own);
  }
}

}  // namespace

template <class Word>
void select_first(const SelectFirst<Word>& select) {
  constexpr int kWarps = kThreads / kWarp;
  const ListTree tree(select.lists.items, kLeafShift);
  const Scratch nodes(tree.slots() * select.k * sizeof(Key<Word>));
  const Selection<Word> plan{select, tree, nodes.as<Key<Word>>()};
  for (int tier = 1; tier <= tree.top(); ++tier) {
    launch(select_in_nodes_kernel<Word>, blocks_for(tree.count(tier), kWarps), kThreads, plan,
           tier);
  }
  const auto lists_per_group = static_cast<int>(
      clamp<int64_t>(kItemsPerGroup * select.lists.count / select.lists.items, 1, kWarp));
  const auto kernel = select_in_lists_kernel<Word>;
  const int64_t wanted = greater((select.lists.items + select.lists.count) / kWorkPerWarp,
                                 blocks_at_once(kernel, kThreads) * kWarps);
  const int64_t warps = lesser(wanted, ceil_div<int64_t>(select.lists.count, lists_per_group));
  launch(kernel, blocks_for(warps, kWarps), kThreads, plan, lists_per_group);
}

template void select_first(const SelectFirst<uint32_t>&);
template void select_first(const SelectFirst<uint64_t>&);

}  // namespace torch_ops::cuda
