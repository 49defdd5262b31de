// Looks up a warp's strings of medium length together. All lanes share the reading, but each
// probes for its own string, so that the probes' trips to memory overlap.
#pragma once

#include "strings/cuda/warp_strings.cuh"
#include "strings/lookup_rules.h"

namespace torch_ops::cuda {

inline constexpr int kPiecesPerPass = 8;
inline constexpr int kMostBuckets = 4;

// A warp's shared memory: the terms of its strings' hashes.
using MediumTerms = uint64_t[kWarp * (kPiecesPerPass + 1)];

// Deals `parts` parts of each lane's string to the lanes, neighbouring parts to neighbouring lanes,
// and calls `body(owner, part)`.
template <class Body>
__device__ __forceinline__ void deal_parts(int parts, Body&& body) {
  const auto by_parts = SmallDivisor::of(parts);
#pragma unroll 2
  for (int round = 0; round < parts; ++round) {
    const int dealt = round * kWarp + threadIdx.x % kWarp;
    const int owner = dealt / by_parts;
    body(owner, dealt - owner * parts);
  }
}

// In these two, each lane brings a string and gets its answer. `longest` is the greatest `size`.
__device__ __forceinline__ uint64_t hash_together(const uint8_t* bytes, int size, int longest,
                                                  const Seed& seed, MediumTerms& terms) {
  constexpr int kPiece = kPieceBytes;
  constexpr int kPitch = kPiecesPerPass + 1;  // odd, for the banks
  uint64_t sum = 0;
#pragma unroll 1
  for (int first = 0; first < longest; first += kPiecesPerPass * kPiece) {
    const int pieces = lesser(ceil_div(longest - first, kPiece), kPiecesPerPass);
    deal_parts(pieces, [&](int owner, int piece) {
      const int at = first + piece * kPiece;
      const uint8_t* const from = shuffle(bytes, owner) + at;
      const int wanted = lesser(shuffle(size, owner) - at, kPiece);
      terms[owner * kPitch + piece] =
          wanted > 0 ? hash_term(load_inner_words<3>(from, wanted), at, seed) : 0;
    });
    __syncwarp();
#pragma unroll
    for (int piece = 0; piece < kPiecesPerPass; ++piece) {
      sum += piece < pieces ? terms[threadIdx.x % kWarp * kPitch + piece] : 0;
    }
    __syncwarp();
  }
  return finish_hash(sum, size, seed);
}

// `size` is 0 or at least 16: the last part overlaps the one before, and so needs no mask.
__device__ __forceinline__ bool compare_together(const uint8_t* a, const uint8_t* b, int size,
                                                 int longest) {
  unsigned differing = 0;
  deal_parts(ceil_div(longest, 16), [&](int owner, int part) {
    const int its_size = shuffle(size, owner);
    const int at = lesser(16 * part, its_size - 16);
    const uint8_t* const from_a = shuffle(a, owner) + at;
    const uint8_t* const from_b = shuffle(b, owner) + at;
    if (16 * part < its_size) {
      const Words<2> of_a = load_inner_words<2>(from_a, 16);
      const Words<2> of_b = load_inner_words<2>(from_b, 16);
      differing |= ((of_a.at[0] ^ of_b.at[0]) | (of_a.at[1] ^ of_b.at[1])) != 0 ? 1U << owner : 0;
    }
  });
  return (warp_or(differing) >> threadIdx.x % kWarp & 1) == 0;
}

// All lanes take part, as in share_long_strings. It tries the first candidate alone, and leaves out
// strings at the edge of a buffer. Returns whether the string is still pending.
__device__ __forceinline__ bool find_medium(const FindKeys& rule, int64_t row, Range bytes,
                                            bool pending, MediumTerms& terms) {
  const Table& table = rule.table;
  const bool takes_part = pending && bytes.size() <= kBytesForGroup &&
                          is_inner<3>(rule.queries.size, bytes.begin, bytes.end);
  if (!__any_sync(kAllLanes, takes_part)) {
    return pending;
  }
  const uint8_t* const own = rule.queries.data + bytes.begin;
  const int size = takes_part ? static_cast<int>(bytes.size()) : 0;
  prefetch_string(own, size);
  const int longest = warp_max(size);
  const uint64_t hash = hash_together(own, size, longest, rule.seed(), terms);

  uint32_t candidate = table.rows();
  bool absent = false;
  uint32_t at = table.home(hash);
  for (int tries = 0; takes_part && !absent && candidate >= table.rows() && tries < kMostBuckets;
       ++tries, at = table.next(at)) {
    const Bucket bucket = table.buckets[at];
    candidate = Table::candidate(bucket, table.tag(hash));
    absent = candidate >= table.rows() && bucket.at[Bucket::kEntries - 1] == 0;
  }
  const Range other = candidate < table.rows() ? table.keys[candidate] : Range{};
  const bool comparable =
      takes_part && other.size() == size && is_inner<2>(table.keys.size, other.begin, other.end);
  const bool equal =
      compare_together(own, table.keys.data + other.begin, comparable ? size : 0, longest);
  if (absent || (comparable && equal)) {
    rule.codes[row] = absent ? rule.unknown : candidate;
    return false;
  }
  return pending;
}

}  // namespace torch_ops::cuda
