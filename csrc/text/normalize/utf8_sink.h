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
    last_ = at_;
    append(is_byte ? code : encode(code), is_byte ? 1 : encoded_size(code), origin, 0);
  }

  // `origin` is that of the first.
  TORCH_OPS_HD void put_ascii(const Text& text, Range bytes, bool lowers, int64_t origin) {
    const int64_t end = at_ + bytes.size();
    for (int64_t at = bytes.begin; at < bytes.end && at_ < end_; at += 8) {
      const uint64_t word = text.word(at, bytes.end);
      append(word ^ (lowers ? flag_between(word, 'A', 'Z') >> 2 : 0),
             static_cast<int>(lesser<int64_t>(bytes.end - at, 8)), origin + at - bytes.begin, 1);
    }
    at_ = end;
    last_ = end - 1;
  }

  // Gives the last character another origin.
  TORCH_OPS_HD void move_last(int64_t origin) {
    for (int64_t at = last_; origins_ != nullptr && at < lesser(at_, end_); ++at) {
      origins_[at] = static_cast<uint32_t>(origin);
    }
  }

 private:
  TORCH_OPS_HD void append(uint64_t bytes, int count, int64_t origin, int origin_step) {
    const int64_t room = end_ - at_;
    const int64_t fitting = lesser<int64_t>(count, room);
    if (Block::kIsVector && room >= 8) {
      memcpy(data_ + at_, &bytes, 8);  // the next one overwrites the excess
    } else {
      for (int64_t i = 0; i < fitting; ++i) {
        data_[at_ + i] = static_cast<uint8_t>(bytes >> 8 * i);
      }
    }
    for (int64_t i = 0; origins_ != nullptr && i < fitting; ++i) {
      origins_[at_ + i] = static_cast<uint32_t>(origin + i * origin_step);
    }
    at_ += count;
  }

  uint8_t* data_ = nullptr;
  uint32_t* origins_ = nullptr;
  int64_t at_ = 0;
  int64_t end_ = 0;
  int64_t last_ = 0;  // where the last character begins
};

}  // namespace torch_ops::text
