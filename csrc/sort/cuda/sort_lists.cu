// Sorting within lists on CUDA: sort each tile, then finish the lists that span tiles (plan.cuh).
#include "sort/cuda/merge_runs.cuh"
#include "sort/cuda/sort_digits.cuh"
#include "sort/cuda/sort_tiles.cuh"

namespace torch_ops::cuda {
namespace {

// Two arrays for passes to go back and forth between, null if they have no items. The even one is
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

template <class Word>
void sort_long_lists(SortPlan<Word> plan) {
  const auto kernel = sort_digits_kernel<Word>;
  const int64_t blocks = lesser(blocks_at_once(kernel, kDigitThreads), plan.tiling.tiles);
  const Scratch counts((blocks + plan.most_long_lists) * kDigits * sizeof(unsigned));
  plan.digit_counts = counts.as<unsigned>();
  launch_cooperatively(kernel, blocks, kDigitThreads, plan);
}

}  // namespace

template <class Word>
void sort_lists(const SortLists<Word>& sort) {
  const int64_t items = sort.lists.items;
  const int passes = sizeof(Word) + (sort.valid.exists() ? 1 : 0);
  const int most_merges = passes + 2;  // which take as long on an H100
  const int64_t too_few_for_digits = ((1 << most_merges) - 1) * kSortLength<Word>;
  SortPlan<Word> plan{sort, Tiling::of(sort.lists, kSortLength<Word>, 1), passes, most_merges,
                      static_cast<int>(items / too_few_for_digits)};
  const int64_t tiles = plan.tiling.tiles;
  if (tiles == 1) {
    return launch(sort_tiles_kernel<Word>, 1, kTileThreads, plan);
  }

  const bool has_index = sort.out.index != nullptr || sort.valid.exists();
  const bool is_short = items <= INT32_MAX;
  const BufferPair<Word> values(items, sort.out.values);
  const BufferPair<int32_t> short_index(has_index && is_short ? items : 0, nullptr);
  const BufferPair<int64_t> index(has_index && !is_short ? items : 0, sort.out.index);
  for (const int parity : {0, 1}) {
    plan.buffers[parity] = {{values[parity], nullptr, index[parity]}, short_index[parity]};
  }

  const size_t before_long_lists = sizeof(RunCounts) + 2 * tiles * sizeof(SortedRun);
  const Scratch runs(before_long_lists + plan.most_long_lists * sizeof(LongList));
  plan.counts = runs.as<RunCounts>();
  plan.runs = runs.as<SortedRun>(sizeof(RunCounts));
  plan.long_lists = runs.as<LongList>(before_long_lists);
  check(cudaMemsetAsync(plan.counts, 0, sizeof(RunCounts), current_stream()));
  const CutsAhead cuts(plan.tiling);
  plan.cuts = cuts.get();
  launch_early_if(plan.cuts != nullptr, sort_tiles_kernel<Word>, blocks_for(tiles, 1), kTileThreads,
                  plan);
  const int64_t blocks = lesser(blocks_at_once(merge_runs_kernel<Word>, kTileThreads), 2 * tiles);
  launch_cooperatively(merge_runs_kernel<Word>, blocks, kTileThreads, plan);
  if (plan.most_long_lists > 0) {
    sort_long_lists(plan);
  }
}

template void sort_lists(const SortLists<uint32_t>&);
template void sort_lists(const SortLists<uint64_t>&);

}  // namespace torch_ops::cuda
