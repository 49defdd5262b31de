// The first few of each list's sorted items, without sorting the others.
//
// In a short list, each item counts those before it. A warp goes through any other list with the
// best so far in its lanes, and through the longest by way of a tree (schedules/list_tree.h).
#include "schedules/cuda/scan.cuh"
#include "schedules/cuda/transform_items.cuh"
#include "schedules/list_tree.h"
#include "sort/cuda/keys.cuh"

namespace torch_ops::cuda {
namespace {

constexpr int kThreads = 4 * kWarp;
constexpr int kMostCounted = 16;  // items in a list
constexpr int kLeafShift = 12;
constexpr int kItemsPerWarp = 1024;  // on average, which decides how many lists it takes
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

template <class Word>
struct Selection {
  SelectFirst<Word> in;
  ListTree tree;
  Key<Word>* nodes;  // [slots, k]

  __device__ __forceinline__ void store(int64_t slot, int item, int list_begin) const {
    in.index[slot] = item;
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

// A warp for each node of a tier.
template <class Word>
__global__ void __launch_bounds__(kThreads)
    select_in_nodes_kernel(const __grid_constant__ Selection<Word> plan, int tier) {
  const int64_t node = (int64_t{blockIdx.x} * kThreads + threadIdx.x) / kWarp;
  const int lane = threadIdx.x % kWarp;
  if (node < plan.tree.count(tier)) {
    const Range items = plan.tree.items_of(tier, node);
    const Best<Word> best(plan, plan.tree.is_filled(items, plan.in.lists) ? items : Range{},
                          tier - 1);
    if (lane < plan.in.k) {
      plan.nodes[(plan.tree.first_slot(tier) + node) * plan.in.k + lane] = best.own();
    }
  }
}

// A list, and the slots of its result.
struct OwnList {
  int begin;
  int length;
  int first_slot;
  int slots;
};

// The warp's lanes take the items of its short lists in turn.
template <class Word>
__device__ __forceinline__ void select_by_counting(const Selection<Word>& plan, OwnList own) {
  const int lane = threadIdx.x % kWarp;
  const int length = own.length <= kMostCounted ? own.length : 0;
  const int before = sum_back(length, lane) - length;
  const int total = shuffle(before + length, kWarp - 1);
#pragma unroll 1
  for (int turn = lane; turn - lane < total; turn += kWarp) {
    int owner = 0;
#pragma unroll
    for (int step = kWarp / 2; step > 0; step /= 2) {
      owner += shuffle(before, owner + step) <= turn ? step : 0;
    }
    const OwnList list = shuffle(own, owner);
    const int item = list.begin + turn - shuffle(before, owner);
    if (turn < total) {
      const Key<Word> key = Key<Word>::of(plan.in, item);
      int rank = 0;
#pragma unroll 2
      for (int other = list.begin; other < list.begin + list.length; ++other) {
        rank += Key<Word>::of(plan.in, other) < key ? 1 : 0;
      }
      if (rank < list.slots) {
        plan.store(list.first_slot + rank, item, list.begin);
      }
    }
  }
}

template <class Word>
__global__ void __launch_bounds__(kThreads)
    select_in_lists_kernel(const __grid_constant__ Selection<Word> plan, int lists_per_warp) {
  const SelectFirst<Word>& in = plan.in;
  const int64_t thread = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  for (int64_t spare = in.chosen.visible().end + thread; spare < in.chosen.items;
       spare += int64_t{gridDim.x} * kThreads) {
    plan.store(spare, -1, 0);
  }

  const int lane = threadIdx.x % kWarp;
  const int64_t number = thread / kWarp * lists_per_warp + lane;
  const bool has_list = lane < lists_per_warp && number < in.lists.count;
  const Range items = has_list ? in.lists[number] : Range{};
  const Range slots = has_list ? in.chosen[number] : Range{};
  const OwnList own{static_cast<int>(items.begin), static_cast<int>(items.size()),
                    static_cast<int>(slots.begin), static_cast<int>(slots.size())};
  select_by_counting(plan, own);
  for (uint32_t longer = __ballot_sync(kAllLanes, own.length > kMostCounted); longer != 0;
       longer &= longer - 1) {
    const OwnList list = shuffle(own, lowest_one(longer));
    const Range whole{list.begin, list.begin + list.length};
    const Best<Word> best(plan, whole, plan.tree.tier_for(whole, plan.tree.top()));
    if (lane < list.slots) {
      plan.store(list.first_slot + lane, best.own().item(), list.begin);
    }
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
  const auto lists_per_warp = static_cast<int>(
      clamp<int64_t>(kItemsPerWarp * select.lists.count / select.lists.items, 1, kWarp));
  launch(select_in_lists_kernel<Word>, blocks_for(select.lists.count, kWarps * lists_per_warp),
         kThreads, plan, lists_per_warp);
}

template void select_first(const SelectFirst<uint32_t>&);
template void select_first(const SelectFirst<uint64_t>&);
template void scan(int64_t, const LengthsUpTo&, const ScanOutput&);
template void transform_items(const Lists&, const FirstSorted&, const ItemOutput<int64_t>&);

}  // namespace torch_ops::cuda
