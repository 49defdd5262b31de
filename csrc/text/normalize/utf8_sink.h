// Where a normalizer puts its characters. Each has an origin, which counts those of the source.
#pragma once

#include "text/byte_writer.h"
#include "text/characters.h"

namespace torch_ops::text {

// It fills a room with UTF-8, and counts what does not fit too. With no room it measures.
class Utf8Sink {
 public:
  TORCH_OPS_HD Utf8Sink() : Utf8Sink(nullptr, nullptr, {0, 0}) {}

  // `data` is aligned to 8 bytes. `origins` is null, or gets an entry for each byte.
  TORCH_OPS_HD Utf8Sink(uint8_t* data, uint32_t* origins, Range room)
      : writer_(data, room),
        origins_(origins),
        at_(room.begin),
        end_(room.end),
        last_(room.begin) {}

  TORCH_OPS_HD int64_t position() const { return at_; }

  TORCH_OPS_HD void put(int32_t code, int64_t origin) {
    const bool is_byte = code < 0x80 || is_stray(code);
    const int size = is_byte ? 1 : encoded_size(code);
    if (at_ < end_) {
      writer_.put(is_byte ? code : encode(code), size);
    }
    last_ = at_;
    at_ += size;
    move_last(origin);
  }

  // Valid characters, which are not empty. `origin` is that of the first.
  TORCH_OPS_HD void copy(const Text& text, Range bytes, bool lowers_ascii, int64_t origin) {
    const int64_t fitting = lesser(bytes.size(), end_ - at_);
    for (int64_t i = 0; i < fitting; i += 8) {
      const uint64_t word = text.word(bytes.begin + i, bytes.end);
      writer_.put(lowers_ascii ? word | case_bits(word, 'A', 'Z') : word,
                  static_cast<int>(lesser<int64_t>(fitting - i, 8)));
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

  // From where a copy of this one has come to. What never changes stays a constant to the compiler.
  TORCH_OPS_HD void go_on_from(const Utf8Sink& copy) {
    writer_ = copy.writer_;
    at_ = copy.at_;
    last_ = copy.last_;
  }

  TORCH_OPS_HD void finish() { writer_.finish(); }

 private:
  ByteWriter writer_;
  uint32_t* origins_;
  int64_t at_;
  int64_t end_;
  int64_t last_;  // where the last character begins, if there are origins
};

}  // namespace torch_ops::text
