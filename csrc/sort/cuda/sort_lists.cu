// Sorting within lists on CUDA: sort each tile, then merge the lists that span tiles (plan.cuh).
#include "sort/cuda/merge_runs.cuh"
#include "sort/cuda/sort_tiles.cuh"

namespace torch_ops::cuda {
namespace {

// Two arrays for merges to go back and forth between, null if they have no items. The even one is
// `output`, if there is that.
template <class T>
class BufferPair {
 public:
  BufferPair(int64_t items, T* output)
      : scratch_((output == nullptr ? 2 : 1) * items * sizeof(T)),
        even_(output == nullptr || items == 0 ? scratch_.as<T>() + items : output) {}

  T* operator[](int parity) const { return parity == 0 ? even_ : scratch_.as<T>(); }

 private:
  Scratch scratch_;
  T* even_;
};

// As many as fit on the device at once.
template <class Word>
int merging_blocks() {
  int per_multiprocessor = 0;
  check(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, merge_runs_kernel<Word>,
                                                      kTileThreads, 0));
  return per_multiprocessor * multiprocessors();
}

}  // namespace

template <class Word>
void sort_lists(const SortLists<Word>& sort) {
  SortPlan<Word> plan{sort, Tiling::of(sort.lists, kSortLength<Word>, 1)};
  const int64_t tiles = plan.tiling.tiles;
  if (tiles == 1) {
    return launch(sort_tiles_kernel<Word>, 1, kTileThreads, plan);
  }

  const int64_t items = sort.lists.items;
  const bool has_index = sort.out.index != nullptr || sort.valid.exists();
  const bool is_short = items <= INT32_MAX;
  const BufferPair<Word> values(items, sort.out.values);
  const BufferPair<int32_t> short_index(has_index && is_short ? items : 0, nullptr);
  const BufferPair<int64_t> index(has_index && !is_short ? items : 0, sort.out.index);
  for (const int parity : {0, 1}) {
    plan.buffers[parity] = {{values[parity], nullptr, index[parity]}, short_index[parity]};
  }

  const Scratch runs(sizeof(RunCounts) + 2 * tiles * sizeof(SortedRun));
  plan.counts = runs.as<RunCounts>();
  plan.runs = runs.as<SortedRun>(sizeof(RunCounts));
  check(cudaMemsetAsync(plan.counts, 0, sizeof(RunCounts), current_stream()));
  const CutsAhead cuts(plan.tiling);
  plan.cuts = cuts.get();
  launch_early_if(plan.cuts != nullptr, sort_tiles_kernel<Word>, blocks_for(tiles, 1), kTileThreads,
                  plan);
  launch_cooperatively(merge_runs_kernel<Word>, lesser<int64_t>(merging_blocks<Word>(), 2 * tiles),
                       kTileThreads, plan);
}

template void sort_lists(const SortLists<uint32_t>&);
template void sort_lists(const SortLists<uint64_t>&);

}  // namespace torch_ops::cuda
