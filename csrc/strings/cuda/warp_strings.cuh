// How a warp shares out up to 32 strings: a short one stays with its lane, a longer one gets a
// group of lanes, and a long one the whole warp.
#pragma once

#include "schedules/cuda/device.cuh"
#include "strings/keys.h"

namespace torch_ops::cuda {

// Sized for sm_90.
inline constexpr int kGroupLanes = 8;
inline constexpr int64_t kBytesForLane = 3 * kPieceBytes;
inline constexpr int64_t kBytesForGroup = 32 * kPieceBytes;

// A team of `lanes` neighbouring lanes, a power of two.
struct LaneTeam {
  int lanes;

  __device__ int rank() const { return threadIdx.x & (lanes - 1); }
  __device__ int size() const { return lanes; }
  __device__ int first_lane() const { return threadIdx.x % kWarp - rank(); }
  __device__ unsigned members() const { return kAllLanes >> (kWarp - lanes) << first_lane(); }

  __device__ uint64_t sum(uint64_t value) const {
    for (int distance = lanes / 2; distance > 0; distance /= 2) {
      value += __shfl_xor_sync(members(), value, distance);
    }
    return value;
  }
};

// It may leave out the last line, which the next string of a packed column begins in.
__device__ __forceinline__ void prefetch_string(const uint8_t* bytes, int size) {
  for (int at = 0; at < size; at += 128) {
    prefetch(bytes + at);
  }
}

template <class Team, class Rule>
__device__ __forceinline__ void apply_rule(const Team& team, const Rule& rule, int64_t row,
                                           Range bytes) {
  if constexpr (TakesKeys<Rule>) {
    rule(team, row, make_key(team, rule.column(), bytes, rule.seed()));
  } else {
    rule(team, row, bytes);
  }
}

// All lanes take part; those that are `pending` bring a string of more than one piece.
template <class Rule>
__device__ __forceinline__ void share_long_strings(const Rule& rule, int64_t row, Range bytes,
                                                   bool pending) {
  if (pending && bytes.size() <= kBytesForLane) {
    apply_rule(OneThread{}, rule, row, bytes);
    pending = false;
  }
  if (pending) {
    // Teams take strings one after another, so start all their reads now.
    prefetch_string(rule.column().data + bytes.begin, lesser(bytes.size(), kBytesForGroup));
  }
#pragma unroll 1
  for (int lanes = kGroupLanes; lanes <= kWarp; lanes *= kWarp / kGroupLanes) {
    const LaneTeam team{lanes};
    const bool mine = pending && (bytes.size() > kBytesForGroup) == (lanes == kWarp);
    unsigned queue = __ballot_sync(kAllLanes, mine) & team.members();
    while (__any_sync(kAllLanes, queue != 0)) {
      const int owner = queue != 0 ? lowest_one(queue) : 0;
      const auto fetch = [&](int64_t value) { return __shfl_sync(kAllLanes, value, owner); };
      const int64_t its_row = fetch(row);
      const Range its_bytes{fetch(bytes.begin), fetch(bytes.end)};
      if (queue != 0) {
        apply_rule(team, rule, its_row, its_bytes);
      }
      queue &= queue - 1;
    }
  }
}

// Deals with `row` if it is missing or a single piece, which needs no loop and few registers.
// Returns whether it is left for share_long_strings.
template <class Team = OnePiece, class Rule>
__device__ __forceinline__ bool apply_if_short(const Rule& rule, int64_t row, Range bytes) {
  if (!rule.column().valid[row]) {
    rule.missing(row);
  } else if (bytes.size() <= kPieceBytes) {
    apply_rule(Team{}, rule, row, bytes);
  } else {
    return true;
  }
  return false;
}

}  // namespace torch_ops::cuda
