// The second pass of the sort, for the lists that span tiles but are not long. Each round merges
// their runs in pairs. How many rounds it takes is known only on the device, so one kernel makes
// them all.
#pragma once

#include <cooperative_groups.h>

#include "sort/cuda/plan.cuh"

namespace torch_ops::cuda {

// The whole block takes part in each public function.
template <class Word>
class RunMerger {
  using Key = SortKey<Word>;
  static constexpr int kPerThread = kKeysPerThread<Word>;
  static constexpr int kBatch = kTileThreads / 2;

  // The items of two sorted stretches that end up in the place of one run.
  struct Task {
    int64_t left;
    int64_t right;
    int64_t to;
    int left_size;
    int size;
    int merges;  // to go, with this one; not positive if there is nothing to do
  };

 public:
  struct Shared {
    Key keys[kKeysPerBlock<Word>];
    Task tasks[kBatch];
  };

  __device__ __forceinline__ RunMerger(const SortPlan<Word>& plan, Shared& shared)
      : plan_(plan), shared_(shared) {}

  // Blocks take turns through the runs, and each plans a batch at once, since that is all latency.
  __device__ __forceinline__ void merge_round(int round, int64_t runs) const {
    const int64_t own_runs = ceil_div<int64_t>(runs - blockIdx.x, gridDim.x);
    for (int64_t done = 0; done < own_runs; done += kBatch) {
      const int count = lesser<int64_t>(own_runs - done, kBatch);
      const int task = threadIdx.x / 2;
      const int64_t run = (done + task) * gridDim.x + blockIdx.x;
      plan_task(task < count ? plan_.runs[run] : SortedRun{.count = 1}, round, shared_.tasks[task]);
      __syncthreads();
#pragma unroll 1
      for (int i = 0; i < count; ++i) {
        if (shared_.tasks[i].merges > 0) {
          // What is needed next: this task's index, and the next one's values.
          prefetch_items(shared_.tasks[i], plan_.buffers[shared_.tasks[i].merges & 1].short_index);
          const Task& next = shared_.tasks[lesser(i + 1, count - 1)];
          prefetch_items(next, plan_.buffers[next.merges & 1].values);
          merge(shared_.tasks[i]);
        }
      }
      __syncthreads();
    }
  }

 private:
  __device__ __forceinline__ bool is_present(const RunItems<Word>& from, int64_t item) const {
    return !plan_.sort.valid.exists() || from.index_at(item) >= 0;
  }

  __device__ __forceinline__ Key key_at(const RunItems<Word>& from, int64_t item) const {
    return Key::of(0, is_present(from, item), plan_.sort.order.rank(from.values[item]), 0);
  }

  // Two neighbouring lanes share a run: one finds where its items begin, the other where they end.
  __device__ __forceinline__ void plan_task(const SortedRun run, int round, Task& task) const {
    const int merges = run.merges() - round;
    const int64_t group = run.number & -(int64_t{2} << round);
    const int64_t begin = run.begin_of<Word>(group);
    const int64_t middle = run.begin_of<Word>(group + (int64_t{1} << round));
    const int64_t end = run.begin_of<Word>(group + (int64_t{2} << round));
    const int64_t taken = run.begin_of<Word>(run.number + threadIdx.x % 2) - begin;
    int64_t from_left = 0;
    if (merges > 0) {
      const RunItems<Word>& from = plan_.buffers[merges % 2];
      from_left = split_merge(middle - begin, end - middle, taken, [&](int64_t i, int64_t j) {
        return key_at(from, middle + j) < key_at(from, begin + i);
      });
    }
    const int64_t size = shuffle_down(taken, 1) - taken;
    const int64_t left_size = shuffle_down(from_left, 1) - from_left;
    if (threadIdx.x % 2 == 0) {
      // Invalid offsets can leave the runs unsorted, and only then does the clamp act.
      const int64_t right = middle + taken - from_left;
      const int64_t fitting = clamp(left_size, greater<int64_t>(size - (end - right), 0),
                                    lesser(size, middle - begin - from_left));
      task = {begin + from_left,      right, begin + taken, static_cast<int>(fitting),
              static_cast<int>(size), merges};
    }
  }

  template <class T>
  static __device__ __forceinline__ void prefetch_items(const Task& task, const T* array) {
    if (threadIdx.x == 0 && task.merges > 0 && array != nullptr) {
      prefetch_stretch(array + task.left, task.left_size * sizeof(T));
      prefetch_stretch(array + task.right, (task.size - task.left_size) * sizeof(T));
    }
  }

  __device__ __forceinline__ void merge(const Task& task) const {
    const int thread = threadIdx.x;
    const Order<Word>& order = plan_.sort.order;
    const RunItems<Word> from = plan_.buffers[task.merges % 2];
    const int left_size = task.left_size;
    const int size = task.size;
    const auto item_of = [left = task.left, right = task.right - left_size, left_size](int row) {
      return (row < left_size ? left : right) + row;
    };
    Word words[kPerThread];
    const Word* const lefts = opaque(from.values + task.left + thread);
    const Word* const rights = opaque(from.values + task.right - left_size + thread);
    const uint32_t missing = load_striped(
        words, size, plan_.sort.valid.exists(),
        [&](int step) { return (step < left_size - thread ? lefts : rights)[step]; },
        [&](int step) { return from.index_at(item_of(thread + step)) < 0; });
#pragma unroll
    for (int j = 0; j < kPerThread; ++j) {
      const int row = j * kTileThreads + thread;
      if (j % 4 == 0 && j * kTileThreads >= size) {
        break;
      }
      shared_.keys[row] = Key::of(0, (missing >> j & 1) == 0, order.rank(words[j]), row);
    }
    __syncthreads();

    const int first = thread * kPerThread;
    Key merged[kPerThread] = {};
    if (first < size) {
      merge_into_registers(shared_.keys, 0, left_size, size, first, merged);
    }
    __syncthreads();
    if (first < size) {
#pragma unroll
      for (int k = 0; k < kPerThread; ++k) {
        shared_.keys[first + k] = merged[k];
      }
    }
    __syncthreads();

    const bool is_last = task.merges == 1;
    const RunItems<Word> to =
        (is_last ? RunItems<Word>{plan_.sort.out} : plan_.buffers[(task.merges - 1) % 2])
            .from(task.to);
    if (to.values != nullptr) {
#pragma unroll 4
      for (unsigned row = thread; row < size; row += kTileThreads) {
        const Key key = shared_.keys[row];
        to.values[row] = value_of(key, order, [&] { return from.values[item_of(key.row())]; });
        if (to.valid != nullptr) {
          to.valid[row] = key.is_present();
        }
      }
    }
    const auto move_index = [&]<class Index>(const Index* index) {
      constexpr int kAtOnce = sizeof(Index) == 4 ? kPerThread : 4;
#pragma unroll 1
      for (int first = thread; first < size; first += kAtOnce * kTileThreads) {
        Index sources[kAtOnce];
#pragma unroll
        for (int j = 0; j < kAtOnce; ++j) {
          sources[j] =
              index[item_of(shared_.keys[lesser(first + j * kTileThreads, size - 1)].row())];
        }
#pragma unroll
        for (int j = 0; j < kAtOnce; ++j) {
          if (const int row = first + j * kTileThreads; row < size) {
            to.set_index(row, is_last && sources[j] < 0 ? ~sources[j] : sources[j]);
          }
        }
      }
    };
    if (to.has_index()) {
      from.short_index != nullptr ? move_index(from.short_index) : move_index(from.index);
    }
    __syncthreads();
  }

  const SortPlan<Word>& plan_;
  Shared& shared_;
};

template <class Word>
__global__ void __launch_bounds__(kTileThreads, resident_blocks(4))
    merge_runs_kernel(const __grid_constant__ SortPlan<Word> plan) {
  __shared__ typename RunMerger<Word>::Shared shared;
  const RunCounts counts = *plan.counts;
  for (int round = 0; round < counts.most_merges; ++round) {
    if (round > 0) {
      cooperative_groups::this_grid().sync();
    }
    RunMerger<Word>(plan, shared).merge_round(round, counts.runs);
  }
}

}  // namespace torch_ops::cuda
