// Word-wide loads from byte buffers at any alignment.
#pragma once

#include "core/host_device.h"

namespace torch_ops {

template <int kWords>
struct Words {
  uint64_t at[kWords];
};

// These two tell a GPU's caches not to keep the data. T is a whole number of 16-byte words.
template <class T>
TORCH_OPS_HD T load_once(const T* at) {
#ifdef __CUDA_ARCH__
  uint4 words[sizeof(T) / 16];
  TORCH_OPS_UNROLL
  for (size_t w = 0; w < sizeof(T) / 16; ++w) {
    words[w] = __ldcs(reinterpret_cast<const uint4*>(at) + w);
  }
  return bit_cast<T>(words);
#else
  return *at;
#endif
}

// In as few stores as T's alignment allows. nvcc would store a struct of numbers field by field.
template <class T>
TORCH_OPS_HD void store_whole(T* at, const T& value) {
#ifdef __CUDA_ARCH__
  if constexpr (alignof(T) == 16) {
    struct Parts {
      uint4 at[sizeof(T) / 16];
    };
    const auto parts = bit_cast<Parts>(value);
    TORCH_OPS_UNROLL
    for (size_t w = 0; w < sizeof(T) / 16; ++w) {
      __stwb(reinterpret_cast<uint4*>(at) + w, parts.at[w]);
    }
    return;
  }
#endif
  *at = value;
}

TORCH_OPS_HD void store_once(int64_t* at, int64_t value) {
#ifdef __CUDA_ARCH__
  __stcs(at, value);
#else
  *at = value;
#endif
}

// 1 in each byte that is not 0.
TORCH_OPS_HD uint64_t nonzero_bytes(uint64_t bytes) {
  constexpr uint64_t kLow = 0x7f7f7f7f7f7f7f7f;
  return ((((bytes & kLow) + kLow) | bytes) & ~kLow) >> 7;
}

TORCH_OPS_HD uint64_t big_endian(uint64_t word) {
  word = (word & 0x00ff00ff00ff00ff) << 8 | (word >> 8 & 0x00ff00ff00ff00ff);
  word = (word & 0x0000ffff0000ffff) << 16 | (word >> 16 & 0x0000ffff0000ffff);
  return word << 32 | word >> 32;
}

// Rarely needed, so it is written to be small.
template <int kWords>
TORCH_OPS_HD Words<kWords> load_bytewise(const uint8_t* first, int count) {
  Words<kWords> words{};
  TORCH_OPS_NO_UNROLL
  for (int at = (count - 1) & ~7; at >= 0; at -= 8) {
    TORCH_OPS_UNROLL
    for (int w = kWords - 1; w > 0; --w) {
      words.at[w] = words.at[w - 1];
    }
    words.at[0] = 0;
    TORCH_OPS_UNROLL
    for (int byte = 0; byte < 8; ++byte) {
      words.at[0] |= uint64_t{at + byte < count ? first[at + byte] : 0U} << 8 * byte;
    }
  }
  return words;
}

// Whether load_inner_words, from anywhere in [begin, last], stays inside a buffer of `size`.
template <int kWords>
TORCH_OPS_HD bool is_inner(int64_t size, int64_t begin, int64_t last) {
  return begin >= 8 && last <= size - int64_t{8} * (kWords + 1);
}

// What a GPU's caches are told of bytes.
enum class Bytes : uint8_t { kConstant, kReadOnce, kWrittenByKernel };

// The `wanted` bytes from `first` on, at most 8 * kWords, little-endian and padded with zeros. It
// loads whole words, and so up to 8 bytes more on either side.
template <int kWords, Bytes kKind = Bytes::kConstant>
TORCH_OPS_HD Words<kWords> load_inner_words(const uint8_t* first, int wanted) {
  Words<kWords> words;
#ifdef __CUDA_ARCH__
  const int skipped = static_cast<int>(reinterpret_cast<uintptr_t>(first) % 8);
  const auto* aligned = reinterpret_cast<const uint2*>(first - skipped);
  uint32_t halves[2 * kWords + 2];
  TORCH_OPS_UNROLL
  for (int w = 0; w <= kWords; ++w) {
    // The L1 cache limits long strings, so the extra word is left out where it can be.
    const bool needed = w < kWords || skipped + wanted > 8 * kWords;
    uint2 pair{};
    if (needed && kKind == Bytes::kWrittenByKernel) {
      memcpy(&pair, __builtin_assume_aligned(first - skipped + 8 * w, 8), 8);
    } else if (needed) {
      pair = kKind == Bytes::kReadOnce ? __ldcs(aligned + w) : __ldg(aligned + w);
    }
    halves[2 * w] = pair.x;
    halves[2 * w + 1] = pair.y;
  }
  TORCH_OPS_UNROLL
  for (int h = 0; h <= 2 * kWords; ++h) {
    halves[h] = skipped >= 4 ? halves[h + 1] : halves[h];
  }
  TORCH_OPS_UNROLL
  for (int h = 0; h < 2 * kWords; ++h) {
    const uint32_t keep = __funnelshift_lc(~0U, 0, greater(8 * wanted - 32 * h, 0));
    halves[h] = __funnelshift_r(halves[h], halves[h + 1], 8 * skipped) & keep;
  }
  TORCH_OPS_UNROLL
  for (int w = 0; w < kWords; ++w) {
    words.at[w] = uint64_t{halves[2 * w + 1]} << 32 | halves[2 * w];
  }
#else
  // A window into this table masks the tail without a branch on the length.
  static constexpr auto kKeep = [] {
    Words<2 * kWords> table{};
    for (int w = 0; w < kWords; ++w) {
      table.at[w] = ~uint64_t{0};
    }
    return table;
  }();
  const auto* keep = reinterpret_cast<const uint8_t*>(kKeep.at) + sizeof(words) - wanted;
  TORCH_OPS_UNROLL
  for (int64_t w = 0; w < kWords; ++w) {
    uint64_t word = 0;
    uint64_t mask = 0;
    memcpy(&word, first + 8 * w, 8);
    memcpy(&mask, keep + 8 * w, 8);
    words.at[w] = word & mask;
  }
#endif
  return words;
}

// The bytes [begin, end) of a buffer of `size`, cut or padded with zeros to kWords. No load leaves
// the buffer, which may end at a page boundary.
template <int kWords, Bytes kKind = Bytes::kConstant>
TORCH_OPS_HD Words<kWords> load_words(const uint8_t* buffer, int64_t size, int64_t begin,
                                      int64_t end) {
  const int wanted = static_cast<int>(lesser<int64_t>(end - begin, sizeof(Words<kWords>)));
  if (!is_inner<kWords>(size, begin, begin)) [[unlikely]] {
    return load_bytewise<kWords>(buffer + begin, wanted);
  }
  return load_inner_words<kWords, kKind>(buffer + begin, wanted);
}

}  // namespace torch_ops
