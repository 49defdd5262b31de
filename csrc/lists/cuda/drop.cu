#include "lists/drop_rules.h"
#include "schedules/cuda/for_each.cuh"
#include "schedules/cuda/scan.cuh"

namespace torch_ops::cuda {
namespace {

constexpr int kKeepThreads = 256;
constexpr int kWordsPerWarp = 4;
constexpr int kKeptPerLane = kWordsPerWarp * kMaskBits / kWarp;

// One column. Rows run to the greater of the items and the capacity: row r moves item r, and clears
// spare row r.
template <class Word, class Source>
__global__ void __launch_bounds__(kKeepThreads)
    keep_items_kernel(const __grid_constant__ KeepItems<Word, Source> rule) {
  const int lane = threadIdx.x % kWarp;
  const int64_t first_word =
      (int64_t{blockIdx.x} * (kKeepThreads / kWarp) + threadIdx.x / kWarp) * kWordsPerWarp;
  const int64_t first = first_word * kMaskBits + lane;
  const int64_t total = rule.ranks.total();
  if (first < rule.items) {
    const int count = lesser<int64_t>(rule.items - first, kKeptPerLane * kWarp);
    const auto* const halves = reinterpret_cast<const uint32_t*>(rule.ranks.words + first_word);
    Word items[kKeptPerLane];
    uint32_t kept[kKeptPerLane] = {};
#pragma unroll
    for (int j = 0; j < kKeptPerLane; ++j) {
      if (j * kWarp < count) {
        items[j] = rule.source(first + j * kWarp, 0);
        kept[j] = halves[j];
      }
    }
    const int64_t before = rule.ranks.before[first_word];
    const int room = clamp<int64_t>(rule.capacity - before, 0, kKeptPerLane * kWarp);
    int moved = 0;
#pragma unroll
    for (int j = 0; j < kKeptPerLane; ++j) {
      const int to = moved + __popc(kept[j] & ((1U << lane) - 1));
      if ((kept[j] & 1U << lane) != 0 && to < room) {
        rule.out[before + to] = items[j];
      }
      moved += __popc(kept[j]);
    }
  }
  if (first + kKeptPerLane * kWarp > total) {
    for (int j = 0; j < kKeptPerLane; ++j) {
      if (Range{total, rule.capacity}.contains(first + j * kWarp)) {
        rule.out[first + j * kWarp] = rule.spare_word;
      }
    }
  }
}

// The same as a per-cell rule, for several columns.
template <class Word, class Source>
struct KeepCells : KeepItems<Word, Source> {
  struct Move {
    Word word;
    int64_t to;  // -1 if the item is dropped
  };

  __device__ Move read(int64_t row, int64_t column) const {
    const int64_t item = lesser(row, this->items);
    const int64_t to = this->ranks[item];
    const bool moves = this->ranks.keeps(item) && to < this->capacity;
    return {row < this->items ? this->source(row, column) : Word{}, moves ? to : -1};
  }
  __device__ void write(int64_t row, int64_t column, const Move& move) const {
    if (move.to >= 0) {
      this->out[move.to * this->columns + column] = move.word;
    }
    if (Range{this->ranks.total(), this->capacity}.contains(row)) {
      this->out[row * this->columns + column] = this->spare_word;
    }
  }
};

}  // namespace

template <class Word, class Source>
void keep_items(const KeepItems<Word, Source>& rule) {
  const int64_t rows = greater(rule.items, rule.capacity);
  if (rule.columns == 1) {
    launch(keep_items_kernel<Word, Source>, blocks_for(rows, kKeepThreads * kKeptPerLane),
           kKeepThreads, rule);
  } else {
    for_each_cell(rows, rule.columns, KeepCells<Word, Source>{rule});
  }
}

template void for_each(int64_t, const PackMask&);
template void scan(int64_t, const CountBits&, const ScanOutput&);
template void scan(int64_t, const PackAndCount&, const ScanOutput&);
template void for_each_cell(int64_t, int64_t, const RankOffsets&);
template void keep_items(const KeepItems<int64_t, OwnIndex>&);

#define TORCH_OPS_INSTANTIATE(Word) template void keep_items(const KeepItems<Word>&);
TORCH_OPS_FOR_EACH_WORD(TORCH_OPS_INSTANTIATE)

}  // namespace torch_ops::cuda
