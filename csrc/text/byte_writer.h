// Filling a stretch of an output, up to 8 bytes at a time. Other threads own the bytes around it.
//
// `put(word, count)` appends the first `count` bytes of a little-endian word, as far as there is
// room, and `copy` those of a text. Then `finish` must be called. What is left of the stretch may
// hold anything.
#pragma once

#include "text/utf8.h"

namespace torch_ops::text {

template <class Writer>
TORCH_OPS_HD void copy_by_words(const Text& text, Range bytes, Writer& writer) {
  for (int64_t at = bytes.begin; at < bytes.end; at += 8) {
    const auto count = static_cast<int>(lesser<int64_t>(bytes.end - at, 8));
    writer.put(text.size == 1 ? text.data[0] : text.word(at, bytes.end), count);
  }
}

// For a GPU, which has no unaligned stores, and on which each store costs as much as a wide one.
class AlignedWriter {
 public:
  // `data` is aligned to 8 bytes.
  TORCH_OPS_HD AlignedWriter(uint8_t* data, Range room)
      : data_(data), room_(room), at_(room.begin) {}

  TORCH_OPS_HD void put(uint64_t word, int count) {
    count = static_cast<int>(lesser<int64_t>(count, room_.end - at_));
    if (count == 0) {
      return;
    }
    word &= ~uint64_t{0} >> (64 - 8 * count);
    const auto held = static_cast<int>(at_ & 7);
    pending_ |= word << 8 * held;
    if (held + count >= 8) {
      store(at_ - held, at_ - held + 8);
      pending_ = word >> 8 >> 8 * (7 - held);
    }
    at_ += count;
  }

  TORCH_OPS_HD void copy(const Text& text, Range bytes) { copy_by_words(text, bytes, *this); }

  TORCH_OPS_HD void finish() { store(at_ & ~int64_t{7}, at_); }

 private:
  TORCH_OPS_HD void store(int64_t first, int64_t end) {
    if (first >= room_.begin && end == first + 8) {
      *reinterpret_cast<uint64_t*>(data_ + first) = pending_;
      return;
    }
    TORCH_OPS_NO_UNROLL
    for (int64_t at = greater(first, room_.begin); at < end; ++at) {
      data_[at] = static_cast<uint8_t>(pending_ >> 8 * (at - first));
    }
  }

  uint8_t* data_;
  Range room_;
  int64_t at_;
  uint64_t pending_ = 0;  // the aligned word that holds `at_`
};

// For the CPU: whole words, whose excess the next one overwrites.
class UnalignedWriter {
 public:
  UnalignedWriter(uint8_t* data, Range room) : at_(data + room.begin), end_(data + room.end) {}

  void put(uint64_t word, int count) {
    const int64_t room = end_ - at_;
    if (room >= 8) {
      memcpy(at_, &word, 8);
    } else if (room >= 4) {
      const uint64_t last_four = word >> 8 * (room - 4);
      memcpy(at_, &word, 4);
      memcpy(end_ - 4, &last_four, 4);
    } else if (room > 0) {
      for (const int64_t byte : {int64_t{0}, room / 2, room - 1}) {
        at_[byte] = static_cast<uint8_t>(word >> 8 * byte);
      }
    }
    at_ += lesser<int64_t>(count, room);
  }

  void copy(const Text& text, Range bytes) {
    if (bytes.size() <= kBlockBytes) {
      return copy_by_words(text, bytes, *this);
    }
    const int64_t count = lesser<int64_t>(bytes.size(), end_ - at_);
    memcpy(at_, text.data + bytes.begin, count);
    at_ += count;
  }

  void finish() {}

 private:
  uint8_t* at_;
  uint8_t* end_;
};

#ifdef __CUDA_ARCH__
using ByteWriter = AlignedWriter;
#else
using ByteWriter = UnalignedWriter;
#endif

}  // namespace torch_ops::text
