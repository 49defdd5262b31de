// Runs a writer with a lane for each part. A lane's own stores would each touch another line, so
// where there is much to write, the warp stores its parts' output together.
#pragma once

#include "schedules/cuda/device.cuh"
#include "text/rewrite_rules.h"
#include "text/split_rules.h"

namespace torch_ops::cuda {

inline constexpr int kWritingWarps = 4;

// All lanes take part in each `write_in_warp`, and at least one has a task.
template <class Writer>
__device__ __forceinline__ void write_in_warp(const Writer& writer, const text::Task& task) {
  if (task.exists) {
    writer(task.part, task.tally);
  }
}

// What a lane goes through a block at a time should not each time come from the device's memory.
__device__ __forceinline__ void prefetch_start(const text::Part& part) {
  constexpr int kLine = 128;
#pragma unroll
  for (int skipped = 0; skipped < 3 * kLine; skipped += kLine) {
    if (skipped < part.bytes.size()) {
      prefetch(part.text.data + part.bytes.begin + skipped);
    }
  }
}

// Copies the bytes from `source` on into `room`, with ASCII in its new case. All lanes take part.
template <class NewCase>
__device__ __forceinline__ void copy_in_case(uint8_t* out, const text::Text& text, int64_t source,
                                             Range room) {
  constexpr int kBytes = sizeof(Word16);
  constexpr int kStep = kWarp * kBytes;
  constexpr int kInFlight = 3;
  const int lane = threadIdx.x % kWarp;
  const int64_t shift = source - room.begin;
  const Range words =
      Range::within((room.begin + kBytes - 1) & -kBytes, room.end & -kBytes, room.end);
  const auto store = [&](int64_t at, Words<2> old) {
    store_whole(reinterpret_cast<Word16*>(out + at),
                {NewCase::of_ascii(old.at[0]), NewCase::of_ascii(old.at[1])});
  };
  int64_t at = words.begin + lane * kBytes;
  if (is_inner<2>(text.size, words.begin + shift, words.end + shift)) {
    for (; at < words.end; at += kInFlight * kStep) {
      const int left = lesser<int64_t>(words.end - at, kInFlight * kStep);
      Words<2> old[kInFlight];
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        old[k] =
            load_inner_words<2>(text.data + at + shift + lesser(k * kStep, left - kBytes), kBytes);
      }
#pragma unroll
      for (int k = 0; k < kInFlight; ++k) {
        if (k * kStep < left) {
          store(at + k * kStep, old[k]);
        }
      }
    }
  }
  for (; at < words.end; at += kStep) {
    store(at, load_words<2>(text.data, text.size, at + shift, at + shift + kBytes));
  }
  const int64_t edge = lane < kBytes ? room.begin + lane : words.end + lane - kBytes;
  if (edge < (lane < kBytes ? words.begin : room.end)) {
    out[edge] = NewCase::of_ascii(text.data[edge + shift]);
  }
}

// Changes the other characters in such a copy. Returns false if one of them changes its size.
template <class NewCase>
__device__ __forceinline__ bool amend_case(const text::Part& part, uint8_t* copy) {
  bool fits = true;
  part.text.for_each_chosen(
      part.bytes, [](const text::Block& block) { return block.leads(); },
      [&](int64_t at) {
        const text::Character old = part.text.first_of({at, part.bytes.end});
        const int32_t code = NewCase::of(old.code);
        if (code != old.code) {
          fits &= text::encoded_size(code) == old.bytes;
          const uint32_t bytes = text::encode(code);
#pragma unroll
          for (int k = 0; k < 4; ++k) {
            if (k < old.bytes) {
              copy[at - part.bytes.begin + k] = bytes >> 8 * k;
            }
          }
        }
      });
  return fits;
}

// Parts that keep their size and follow each other are copied as one stretch, and then amended.
template <class NewCase>
__device__ __forceinline__ void write_in_warp(const text::WriteCase<NewCase>& writer,
                                              const text::Task& task) {
  constexpr int kFewestBytesOfStretch = 48;  // on average, for the warp to beat its lanes
  const int lane = threadIdx.x % kWarp;
  const Range bytes = task.part.bytes;
  prefetch_start(task.part);
  const Range room = task.exists ? writer.room_of(task.part, task.tally) : Range{};
  const bool keeps_size = room.size() > 0 && room.size() == bytes.size();
  const uint32_t copied = __ballot_sync(kAllLanes, keeps_size);
  const uint32_t earlier = copied & text::low_bits(lane);
  const int previous = highest_one(earlier | 1);
  const bool follows =
      (shuffle(bytes.end, previous) == bytes.begin) & (shuffle(room.end, previous) == room.begin);
  uint32_t firsts = __ballot_sync(kAllLanes, keeps_size && !(earlier != 0 && follows));
  const unsigned total = warp_sum(keeps_size ? lesser<int64_t>(room.size(), 1 << 20) : 0);
  bool is_done = room.size() == 0;
  if (total >= kFewestBytesOfStretch * __popc(firsts)) {
    while (firsts != 0) {
      const int first = lowest_one(firsts);
      firsts &= firsts - 1;
      const int last = highest_one(copied & ((firsts & -firsts) - 1));
      copy_in_case<NewCase>(writer.out, shuffle(task.part.text, first), shuffle(bytes.begin, first),
                            {shuffle(room.begin, first), shuffle(room.end, last)});
    }
    __syncwarp();
    is_done |= keeps_size && amend_case<NewCase>(task.part, writer.out + room.begin);
  }
  if (!is_done) {
    writer(task.part, task.tally);
  }
}

// A warp's first fields wait in shared memory, as distances from the start of its first part.
struct FieldStage {
  static constexpr int kMostFields = 2048;  // about the words of 32 chunks
  static constexpr uint16_t kEmpty = 0xffff;

  uint16_t* distances;
  int64_t first_field;
  int fields;
  int64_t origin;

  __device__ __forceinline__ void clear() const {
    for (int at = threadIdx.x % kWarp; at < fields; at += kWarp) {
      distances[at] = kEmpty;
    }
  }

  __device__ __forceinline__ void copy_to(int64_t* out) const {
#pragma unroll 4
    for (int at = threadIdx.x % kWarp; at < fields; at += kWarp) {
      if (distances[at] != kEmpty) {
        out[first_field + at] = origin + distances[at];
      }
    }
  }
};

// Writes to the stage while there is room, and straight to the output from then on.
class StagingCursor {
 public:
  __device__ __forceinline__ StagingCursor(text::Cursor direct, const FieldStage& stage)
      : direct_(direct), origin_(stage.origin) {
    const int64_t skipped = direct.room.begin - stage.first_field;
    left_ =
        skipped < 0 ? 0 : greater<int64_t>(lesser(direct.room.size(), stage.fields - skipped), 0);
    next_ = stage.distances + (left_ > 0 ? static_cast<int>(skipped) : 0);
  }

  __device__ __forceinline__ void put(int64_t base, uint32_t mask) {
    const int count = __popc(mask);
    const bool is_near = static_cast<uint64_t>(base - origin_) < FieldStage::kEmpty - kWarp;
    if (count > left_ || (count > 0 && !is_near)) {
      left_ = 0;
      return direct_.put(base, mask);
    }
    left_ -= count;
    direct_.room.begin += count;
    next_ += count;
    const auto distance = static_cast<uint32_t>(base - origin_);
    for (uint16_t* slot = next_; mask != 0; mask ^= 1U << highest_one(mask)) {
      *--slot = distance + highest_one(mask);
    }
  }

 private:
  text::Cursor direct_;
  int64_t origin_;
  uint16_t* next_;
  int left_;
};

template <class Splitter>
__device__ __forceinline__ void write_in_warp(const text::WriteFields<Splitter>& writer,
                                              const text::Task& task) {
  using Sink = typename text::WriteFields<Splitter>::template Sink<StagingCursor>;
  __shared__ uint16_t distances[kWritingWarps][2][FieldStage::kMostFields];
  prefetch_start(task.part);
  const Range own = task.exists ? writer.fields_of(task.part, task.tally) : Range{};
  const int leader = lowest_one(__ballot_sync(kAllLanes, task.exists));
  const int64_t first = greater<int64_t>(shuffle(own.begin, leader) - 1, 0) & -4;  // a sector's
  const int fields = warp_max(clamp<int64_t>(own.end - first, 0, FieldStage::kMostFields));
  const int64_t origin = shuffle(task.part.bytes.begin, leader);
  const FieldStage starts{distances[threadIdx.x / kWarp][0], first, fields, origin};
  const FieldStage stops{distances[threadIdx.x / kWarp][1], first, fields, origin};
  starts.clear();
  stops.clear();
  __syncwarp();
  if (task.exists) {
    writer.write(task.part, task.tally, [&](text::Cursor of_starts, text::Cursor of_stops) {
      return Sink{{of_starts, starts}, {of_stops, stops}};
    });
  }
  __syncwarp();
  starts.copy_to(writer.starts);
  stops.copy_to(writer.stops);
}

template <class Rule>
__global__ void __launch_bounds__(kWritingWarps* kWarp)
    write_parts_kernel(int64_t count, const __grid_constant__ Rule rule) {
  const int64_t i = int64_t{blockIdx.x} * kWritingWarps * kWarp + threadIdx.x;
  const text::Task task = i < count ? rule.tasks[i] : text::Task{};
  if (__any_sync(kAllLanes, task.exists)) {
    write_in_warp(rule.writer, task);
  }
}

template <class Tasks, class Writer>
void for_each_part(int64_t count, const text::WriteParts<Tasks, Writer>& rule) {
  constexpr int kThreads = kWritingWarps * kWarp;
  launch(write_parts_kernel<text::WriteParts<Tasks, Writer>>, blocks_for(count, kThreads), kThreads,
         count, rule);
}

}  // namespace torch_ops::cuda
