// Where a normalizer puts its characters. Each has an origin, which counts those of the source.
#pragma once

#include "text/characters.h"

namespace torch_ops::text {

// It fills a room with UTF-8, and counts what does not fit too. With no room it measures.
class Utf8Sink {
 public:
  Utf8Sink() = default;

  // `origins` is null, or gets an entry for each byte.
  TORCH_OPS_HD Utf8Sink(uint8_t* data, uint32_t* origins, Range room)
      : data_(data), origins_(origins), at_(room.begin), end_(room.end), last_(room.begin) {}

  TORCH_OPS_HD int64_t position() const { return at_; }

  TORCH_OPS_HD void put(int32_t code, int64_t origin) {
    const bool is_byte = code < 0x80 || is_stray(code);
    const int size = is_byte ? 1 : encoded_size(code);
    store(at_, is_byte ? code : encode(code), size);
    last_ = at_;
    at_ += size;
    move_last(origin);
  }

  // Valid characters, which are not empty. `origin` is that of the first.
  TORCH_OPS_HD void copy(const Text& text, Range bytes, bool lowers_ascii, int64_t origin) {
    const int64_t fitting = lesser(bytes.size(), end_ - at_);
    for (int64_t i = 0; i < fitting; i += 8) {
      const uint64_t word = text.word(bytes.begin + i, bytes.end);
      store(at_ + i, lowers_ascii ? word | case_bits(word, 'A', 'Z') : word, fitting - i);
    }
    for (int64_t i = 0; origins_ != nullptr && i < fitting; ++i) {
      if ((text.data[bytes.begin + i] & 0xc0) != 0x80) {
        last_ = at_ + i;
        origin += i > 0 ? 1 : 0;
      }
      origins_[at_ + i] = static_cast<uint32_t>(origin);
    }
    at_ += bytes.size();
  }

  // Gives the last character another origin.
  TORCH_OPS_HD void move_last(int64_t origin) {
    for (int64_t at = last_; origins_ != nullptr && at < lesser(at_, end_); ++at) {
      origins_[at] = static_cast<uint32_t>(origin);
    }
  }

 private:
  // Up to `count` of a word's bytes.
  TORCH_OPS_HD void store(int64_t at, uint64_t word, int64_t count) {
    if (Block::kIsVector && end_ - at >= 8) {
      memcpy(data_ + at, &word, 8);  // the next one overwrites the excess
      return;
    }
    const auto fitting = static_cast<int>(clamp<int64_t>(lesser(count, end_ - at), 0, 8));
    for (int i = 0; i < fitting; ++i) {
      data_[at + i] = static_cast<uint8_t>(word >> 8 * i);
    }
  }

  uint8_t* data_ = nullptr;
  uint32_t* origins_ = nullptr;
  int64_t at_ = 0;
  int64_t end_ = 0;
  int64_t last_ = 0;  // where the last character begins, if there are origins
};

}  // namespace torch_ops::text
