// Sorting within lists on the CPU: by counting if a list is short, and else by radix. Neither
// branches on the values. Threads take whole lists.
#include <algorithm>
#include <array>
#include <numeric>
#include <vector>

#include "schedules/cpu/instructions.h"
#include "schedules/cpu/parallel.h"
#include "schedules/tiling.h"
#include "sort/order.h"

namespace torch_ops::cpu {
namespace {

template <class Word>
class ListSorter {
 public:
  explicit ListSorter(const SortLists<Word>& sort) : sort_(sort) {}

  TORCH_OPS_HD void operator()(Range list) {
    if (list.size() <= kMostCounted) {
      sort_by_counting(list);
    } else {
      sort_by_radix(list);
    }
  }

 private:
  static constexpr int kMostCounted = 128;
  static constexpr int kLanes = 32 / sizeof(Word);

  // Vector instructions compare only signed numbers.
  using Signed = std::make_signed_t<Word>;
  using Vector [[gnu::vector_size(32)]] = Signed;

  struct Entry {
    Word rank;
    int64_t position;
  };

  TORCH_OPS_HD void emit(Range list, int64_t to, int64_t from, bool present) const {
    const int64_t item = list.begin + from;
    sort_.out.store(list.begin + to, sort_.values[item], present, sort_.positions ? from : item);
  }

  TORCH_OPS_HD void emit_missing(Range list, int64_t to) const {
    for (int64_t from = 0; to < list.size(); ++from) {
      if (!sort_.valid[list.begin + from]) {
        emit(list, to++, from, false);
      }
    }
  }

  // An item's place is the number of smaller ones, and of the equal ones that are already placed.
  TORCH_OPS_HD void sort_by_counting(Range list) const {
    std::array<Signed, kMostCounted + kLanes> ranks;
    std::array<uint8_t, kMostCounted + 1> positions;
    std::array<uint8_t, kMostCounted> placed;
    int count = 0;
    for (int from = 0; from < list.size(); ++from) {
      const Word rank = sort_.order.rank(sort_.values[list.begin + from]);
      ranks[count] = static_cast<Signed>(rank ^ Order<Word>::kSign);
      positions[count] = from;
      placed[from] = 0;
      count += sort_.valid[list.begin + from] ? 1 : 0;
    }
    std::fill_n(&ranks[count], kLanes, std::numeric_limits<Signed>::max());
    for (int first = 0; first < count; first += kLanes) {
      Vector own;
      memcpy(&own, &ranks[first], sizeof(own));
      Vector smaller{};
      for (int other = 0; other < count; ++other) {
        smaller -= ranks[other] < own;
      }
      for (int lane = 0; lane < lesser(kLanes, count - first); ++lane) {
        emit(list, smaller[lane] + placed[smaller[lane]]++, positions[first + lane], true);
      }
    }
    emit_missing(list, count);
  }

  // A pass per byte, from the lowest, but none for a byte that all the ranks share.
  void sort_by_radix(Range list) {
    if (std::ssize(entries_) < 2 * list.size()) {
      entries_.resize(2 * list.size());
    }
    Entry* entries = entries_.data();
    Entry* spare = entries + list.size();
    const auto digit = [](Word rank, size_t byte) {
      return static_cast<uint8_t>(rank >> 8 * byte);
    };
    std::array<std::array<int64_t, 256>, sizeof(Word)> counts{};
    int64_t count = 0;
    for (int64_t from = 0; from < list.size(); ++from) {
      const Word rank = sort_.order.rank(sort_.values[list.begin + from]);
      const int64_t present = sort_.valid[list.begin + from] ? 1 : 0;
      entries[count] = {rank, from};
      count += present;
      for (size_t byte = 0; byte < sizeof(Word); ++byte) {
        counts[byte][digit(rank, byte)] += present;
      }
    }
    for (size_t byte = 0; byte < sizeof(Word); ++byte) {
      std::array<int64_t, 256>& next = counts[byte];
      if (next[digit(entries[0].rank, byte)] < count) {
        std::exclusive_scan(next.begin(), next.end(), next.begin(), int64_t{0});
        for (int64_t i = 0; i < count; ++i) {
          spare[next[digit(entries[i].rank, byte)]++] = entries[i];
        }
        std::swap(entries, spare);
      }
    }
    for (int64_t to = 0; to < count; ++to) {
      emit(list, to, entries[to].position, true);
    }
    emit_missing(list, count);
  }

  const SortLists<Word> sort_;
  std::vector<Entry> entries_;
};

}  // namespace

template <class Word>
void sort_lists(const SortLists<Word>& sort) {
  const Tiling tiling = Tiling::of(sort.lists, kGrain / 8, 1);
  const Range visible = tiling.visible();
  for (const Range unused : {Range{0, visible.begin}, Range{visible.end, sort.lists.items}}) {
    for (int64_t item = unused.begin; item < unused.end; ++item) {
      sort.out.store(item, 0, false, -1);
    }
  }
  // A tile takes the lists that end in it.
  parallel_for(tiling.tiles, 1, [&](int64_t begin, int64_t end) {
    const Range own{tiling.cut(begin).list, tiling.cut(end).list};
    with_best_instructions([&] {
      const Lists lists = sort.lists;
      ListSorter<Word> sorter(sort);
      for (int64_t list = own.begin; list < own.end; ++list) {
        sorter(lists[list]);
      }
    });
  });
}

template void sort_lists(const SortLists<uint32_t>&);
template void sort_lists(const SortLists<uint64_t>&);

}  // namespace torch_ops::cpu
