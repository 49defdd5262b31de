// Small lookups in one launch: their views travel as kernel parameters, and each block builds the
// table that it needs in shared memory.
#include <algorithm>

#include "strings/cuda/schedules.h"
#include "strings/cuda/warp_strings.cuh"

namespace torch_ops::cuda {
namespace {

constexpr int kThreads = 512;
constexpr int kQueriesPerBlock = 2 * kThreads;

// Parameters are copied at every launch, so a few lookups should not pay for many.
constexpr int kFewLookups = 8;
constexpr int kManyLookups = 160;

template <int kCapacity>
struct Batch {
  SmallLookup lookups[kCapacity];
  Seed seed;
  int64_t unknown;
  int64_t null;
};

// The whole block takes part. Few rows are dealt one to a group, so that none waits its turn.
template <class Rule>
__device__ void apply_to_rows(const Rule& rule, Range rows) {
  const int spread = rows.size() * kGroupLanes <= kThreads ? kGroupLanes : 1;
  for (int64_t first = rows.begin; first < rows.end; first += kThreads) {
    const int64_t row = first + threadIdx.x / spread;
    const bool mine = threadIdx.x % spread == 0 && row < rows.end;
    const Range bytes = mine ? rule.column()[row] : Range{};
    share_long_strings(rule, row, bytes, mine && apply_if_short(rule, row, bytes));
  }
}

template <int kCapacity>
__global__ void __launch_bounds__(kThreads)
    lookup_small_kernel(const __grid_constant__ Batch<kCapacity> batch) {
  __shared__ Bucket buckets[SmallLookup::kMaxUnindexedKeys + 1];
  __shared__ Seed seed;
  const SmallLookup& lookup = batch.lookups[blockIdx.y];
  const int64_t first = int64_t{blockIdx.x} * kQueriesPerBlock;
  const Range rows = Range::within(first, first + kQueriesPerBlock, lookup.queries.count);
  if (rows.size() == 0) {
    return;
  }
  const bool indexed = lookup.index != nullptr;
  const Table table = indexed ? IndexLayout::table(lookup.index, lookup.vocab)
                              : Table::of(lookup.vocab, buckets, nullptr);
  if (!indexed) {
    for (int i = threadIdx.x; i <= lookup.vocab.count; i += kThreads) {
      ClearTable{buckets, &seed, batch.seed}(i);
    }
    __syncthreads();
    apply_to_rows(InsertKeys{table, batch.seed}, {0, lookup.vocab.count});
    __syncthreads();
  }
  apply_to_rows(FindKeys{lookup.queries, table, indexed ? IndexLayout::seed(lookup.index) : &seed,
                         lookup.codes, batch.unknown, batch.null},
                rows);
}

template <int kCapacity>
void launch_batch(std::span<const SmallLookup> lookups, const Seed& seed, int64_t unknown,
                  int64_t null) {
  Batch<kCapacity> batch{{}, seed, unknown, null};
  int64_t most_queries = 1;
  for (size_t i = 0; i < lookups.size(); ++i) {
    batch.lookups[i] = lookups[i];
    most_queries = greater(most_queries, lookups[i].queries.count);
  }
  const dim3 grid(blocks_for(most_queries, kQueriesPerBlock), lookups.size());
  launch(lookup_small_kernel<kCapacity>, grid, kThreads, batch);
}

}  // namespace

void lookup_small(std::span<const SmallLookup> lookups, const Seed& seed, int64_t unknown,
                  int64_t null) {
  while (!lookups.empty()) {
    const size_t count = lesser<size_t>(lookups.size(), kManyLookups);
    const auto run = count <= kFewLookups ? launch_batch<kFewLookups> : launch_batch<kManyLookups>;
    run(lookups.first(count), seed, unknown, null);
    lookups = lookups.subspan(count);
  }
}

}  // namespace torch_ops::cuda
