// Reading UTF-8 that may be invalid.
//
// A byte that belongs to no well-formed sequence is a character of its own, as under Python's
// "surrogateescape". So three bytes of context always tell where a character begins.
#pragma once

#include "core/views.h"
#include "text/blocks.h"

namespace torch_ops::text {

struct Character {
  int32_t code;  // for a stray byte, 0xdc00 + the byte, which no valid sequence gives
  int bytes;
};

TORCH_OPS_HD int encoded_size(int32_t code) {
  return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
}

// Neither of these two branches on a character's width, in which a GPU's lanes differ.

// A code point's encoded_size(code) bytes, little-endian. What follows them is arbitrary.
TORCH_OPS_HD uint32_t encode(int32_t code) {
  const int size = encoded_size(code);
  const uint32_t bits = code << 6 * (4 - size);
  const uint32_t spread =
      bits >> 18 | (bits >> 4 & 0x3f00) | (bits << 10 & 0x3f0000) | (bits & 0x3f) << 24;
  return size == 1 ? code : spread | 0x80808000 | (0xf00 >> size & 0xff);
}

// The first character of little-endian bytes, which are zeros beyond their string.
TORCH_OPS_HD Character decode_any(uint32_t bytes) {
  const auto lead = static_cast<int32_t>(bytes & 0xff);
  if (lead < 0x80) {
    return {lead, 1};
  }
  const int size = 2 + (lead >= 0xe0) + (lead >= 0xf0);
  const uint32_t bits = (lead & 0x7f >> size) << 18 | (bytes & 0x3f00) << 4 |
                        (bytes & 0x3f0000) >> 10 | (bytes >> 24 & 0x3f);
  const auto code = static_cast<int32_t>(bits >> 6 * (4 - size));
  const bool is_complete = ((bytes ^ 0x80808000) & 0xc0c0c000) << 8 * (4 - size) == 0;
  const bool is_valid = is_complete && lead >= 0xc0 && lead < 0xf8 && encoded_size(code) == size &&
                        code <= 0x10ffff && code >> 11 != 0xd800 >> 11;
  return is_valid ? Character{code, size} : Character{0xdc00 + lead, 1};
}

// The same. A CPU guesses the width, which real text seldom changes, and goes on to the next.
TORCH_OPS_HD Character decode(uint32_t bytes) {
  if (Block::kIsVector && (bytes & 0xc0e0) == 0x80c0 && (bytes & 0x1e) != 0) {
    return {static_cast<int32_t>((bytes & 0x1f) << 6 | (bytes >> 8 & 0x3f)), 2};
  }
  if (Block::kIsVector && (bytes & 0xc0c0f0) == 0x8080e0) {
    const uint32_t code = (bytes & 0xf) << 12 | (bytes >> 2 & 0xfc0) | (bytes >> 16 & 0x3f);
    if (code >= 0x800 && code >> 11 != 0xd800 >> 11) {
      return {static_cast<int32_t>(code), 3};
    }
  }
  return decode_any(bytes);
}

// How many of a word's bytes, from its first, are ASCII.
TORCH_OPS_HD int ascii_prefix(uint64_t word) {
  const uint64_t flags = word & kHighBits;
  return lowest_one(flags_to_mask(flags, flags >> 32) | 0x100);
}

// A buffer of bytes. Ranges must lie inside it, and nothing beyond an `end` affects a result.
struct Text {
  const uint8_t* data;
  int64_t size;

  // With zeros from `end` on.
  TORCH_OPS_HD uint64_t word(int64_t at, int64_t end) const {
    return load_words<1>(data, size, at, end).at[0];
  }

  TORCH_OPS_HD Block block(int64_t at, int64_t end) const { return {data, size, at, end}; }

  TORCH_OPS_HD Character first_of(Range bytes) const {
    const uint8_t lead = data[bytes.begin];
    return lead < 0x80 ? Character{lead, 1} : decode(first_four(bytes));
  }

  TORCH_OPS_HD Character last_of(Range bytes) const {
    const uint8_t last = data[bytes.end - 1];
    if (last < 0x80) {
      return {last, 1};
    }
    const int64_t lead = lead_of(bytes.end - 1, bytes.begin);
    const Character found = first_of({lead, bytes.end});
    return lead + found.bytes == bytes.end ? found : Character{0xdc00 + last, 1};
  }

  // The first place from `at` on, a byte of the string, that is not inside a character.
  TORCH_OPS_HD int64_t boundary(Range string, int64_t at) const {
    const int64_t lead = lead_of(at, string.begin);
    return lead == at ? at : greater(at, lead + first_of({lead, string.end}).bytes);
  }

  TORCH_OPS_HD int64_t count_characters(Range bytes) const {
    int64_t count = bytes.size();
    // In these masks, the two bytes before the block come first.
    uint64_t follows = 0;
    uint64_t of_two = 0;
    uint64_t of_three = 0;
    for (int64_t at = bytes.begin; at < bytes.end;) {
      const Block here = block(at, bytes.end);
      if (Block::kIsVector && (here.between(0x80, 0xff) | follows | of_two | of_three) == 0) {
        at += here.reach();
        continue;
      }
      // After these leads, not every second byte is valid.
      uint32_t doubtful = here.equal_to(0xe0) | here.equal_to(0xed) | here.between(0xf0, 0xf4);
      if constexpr (Block::kIsVector) {  // 0xe0 leads all of the scripts of India, and Thai
        doubtful &= ~(here.equal_to(0xe0) & here.between(0xa0, 0xbf) >> 1);
      }
      follows |= uint64_t{here.between(0x80, 0xbf)} << 2;
      of_two |= uint64_t{here.between(0xc2, 0xdf)} << 2;
      of_three |= uint64_t{here.between(Block::kIsVector ? 0xe0 : 0xe1, 0xef) & ~doubtful} << 2;
      const uint64_t thirds = of_three << 2 & follows << 1 & follows;
      count -= count_ones((of_two >> 1 << 2 & follows) | thirds | thirds >> 1);
      for (; doubtful != 0; doubtful &= doubtful - 1) {
        count -= first_of({at + lowest_one(doubtful), bytes.end}).bytes - 1;
      }
      follows >>= here.reach();
      of_two >>= here.reach();
      of_three >>= here.reach();
      at += here.reach();
    }
    return count;
  }

  // `visit(at)` for each of the bytes that `chosen(block)` has a bit for, in no order. A GPU
  // gathers the places of several blocks first, so that lanes do not wait for each other in each.
  template <class Chosen, class Visit>
  TORCH_OPS_HD void for_each_chosen(Range bytes, const Chosen& chosen, const Visit& visit) const {
    for (; Block::kIsVector && bytes.size() > 0; bytes.begin += kBlockBytes) {
      for (uint32_t found = chosen(block(bytes.begin, bytes.end)); found != 0; found &= found - 1) {
        visit(bytes.begin + lowest_one(found));
      }
    }
    while (bytes.size() > 0) {
      const auto size = static_cast<int>(lesser<int64_t>(bytes.size(), 256 - kBlockBytes + 1));
      uint64_t places = 0;  // a byte each
      int count = 0;
      int at = 0;
      while (at < size && count < 8) {
        const Block here = block(bytes.begin + at, bytes.end);
        uint32_t found = chosen(here);
        for (; found != 0 && count < 8; found &= found - 1, ++count) {
          places = places << 8 | static_cast<uint32_t>(at + lowest_one(found));
        }
        at += found != 0 ? lowest_one(found) : here.reach();
      }
      for (; count > 0; --count, places >>= 8) {
        visit(bytes.begin + static_cast<int64_t>(places & 0xff));
      }
      bytes.begin += at;
    }
  }

  // Where the first `count` characters end, or all of them if there are fewer.
  TORCH_OPS_HD int64_t after_first(Range bytes, int64_t count) const {
    while (count > 0 && bytes.size() > 0) {
      const uint64_t next = word(bytes.begin, bytes.end);
      const int64_t plain = lesser<int64_t>(ascii_prefix(next), lesser(count, bytes.size()));
      bytes.begin += plain > 0 ? plain : decode(next).bytes;
      count -= greater<int64_t>(plain, 1);
    }
    return bytes.begin;
  }

  // Where the last `count` characters begin.
  TORCH_OPS_HD int64_t before_last(Range bytes, int64_t count) const {
    for (; count > 0 && bytes.size() > 0; --count) {
      bytes.end -= last_of(bytes).bytes;
    }
    return bytes.end;
  }

  // Whether the whole of `pattern` stands at `at`. It must fit there.
  TORCH_OPS_HD bool has_at(int64_t at, const Text& pattern) const {
    for (int64_t i = 0; i < pattern.size; ++i) {
      if (data[at + i] != pattern.data[i]) {
        return false;
      }
    }
    return true;
  }

 private:
  // With zeros beyond the range. A GPU needs fewer instructions for them than for a word.
  TORCH_OPS_HD uint32_t first_four(Range bytes) const {
#ifdef __CUDA_ARCH__
    const uint8_t* const first = data + bytes.begin;
    const auto count = static_cast<int>(lesser<int64_t>(bytes.size(), 4));
    uint32_t four = first[0];
    TORCH_OPS_UNROLL
    for (int k = 1; k < 4; ++k) {
      four |= (k < count ? uint32_t{first[k]} : 0) << 8 * k;
    }
    return four;
#else
    return word(bytes.begin, bytes.end);
#endif
  }

  // The only place where a sequence that holds byte `at` could begin.
  TORCH_OPS_HD int64_t lead_of(int64_t at, int64_t begin) const {
    const int64_t earliest = greater(at - 3, begin);
    while (at > earliest && (data[at] & 0xc0) == 0x80) {
      --at;
    }
    return at;
  }
};

}  // namespace torch_ops::text
