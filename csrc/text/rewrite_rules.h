// Rules that make new bytes: another case, or strings with a separator between them.
#pragma once

#include "schedules/rules.h"
#include "text/byte_writer.h"
#include "text/parts.h"
#include "text/tables/unicode.h"

namespace torch_ops::text {

// As a counter: the bytes of a part in the new case.
template <bool kUpper>
struct Case {
  static TORCH_OPS_HD int32_t of(int32_t code) { return kUpper ? to_upper(code) : to_lower(code); }

  static TORCH_OPS_HD uint64_t of_ascii(uint64_t word) {
    return word ^ case_bits(word, kUpper ? 'a' : 'A', kUpper ? 'z' : 'Z');
  }

  TORCH_OPS_HD int64_t operator()(const Part& part) const {
    int64_t size = part.bytes.size();
    part.text.for_each_chosen(
        part.bytes,
        [](const Block& block) {
          return !Block::kIsVector ? block.leads()
                 : kUpper          ? resized_by_upper(block)
                                   : resized_by_lower(block);
        },
        [&](int64_t at) {
          const Character old = part.text.first_of({at, part.bytes.end});
          size += old.bytes > 1 ? encoded_size(of(old.code)) - old.bytes : 0;
        });
    return size;
  }
};

template <class NewCase>
struct WriteCase {
  const int64_t* offsets;  // which may have been clamped to a capacity
  uint8_t* out;

  TORCH_OPS_HD Range room_of(const Part& part, Tally tally) const {
    const int64_t begin = offsets[part.row] + tally.before;
    return Range::within(begin, saturating_add(begin, tally.own), offsets[part.row + 1]);
  }

  TORCH_OPS_HD void operator()(const Part& part, Tally tally) const {
    ByteWriter writer(out, room_of(part, tally));
    for (int64_t at = part.bytes.begin; at < part.bytes.end;) {
      const uint64_t word = part.text.word(at, part.bytes.end);
      if ((word & kHighBits) == 0) {
        writer.put(NewCase::of_ascii(word), 8);  // the room ends before any padding
        at += 8;
        continue;
      }
      if (Block::kIsVector && (word & 0x80) != 0) {  // as for most characters of other scripts
        const Character old = decode(word);
        const int32_t code = NewCase::of(old.code);
        if (code == old.code) {
          writer.put(word, old.bytes);
        } else {
          writer.put(encode(code), encoded_size(code));
        }
        at += old.bytes;
        continue;
      }
      const int plain = ascii_prefix(word);
      writer.put(NewCase::of_ascii(word), plain);
      const Character old = decode(part.text.word(at + plain, part.bytes.end));
      const int32_t code = NewCase::of(old.code);
      writer.put(old.bytes > 1 ? encode(code) : old.code, old.bytes > 1 ? encoded_size(code) : 1);
      at += plain + old.bytes;
    }
    writer.finish();
  }
};

// `join` and `ngrams` write each string once, with the separator behind it. Their results are views
// of that, so an n-gram costs the same whatever n is.

struct SeparatedLengths {
  StringsView strings;
  Lists lists;
  int64_t separator_size;

  auto indices() { return std::array{&strings.starts, &strings.stops}; }
  TORCH_OPS_HD int64_t operator()(int64_t row) const {
    const int64_t length = strings[row].size() + separator_size;
    return strings.valid[row] && lists.visible().contains(row) ? length : 0;
  }
};

// Each thread fills an equal stretch of the result, whichever strings lie there.
struct WriteSeparated {
  StringsView strings;
  Text separator;
  int64_t stretch_bytes;
  const int64_t* offsets;  // the scan of SeparatedLengths
  uint8_t* out;

  auto indices() { return std::array{&strings.starts, &strings.stops}; }
  TORCH_OPS_HD void operator()(int64_t stretch) const {
    const Range room = Range::within(stretch * stretch_bytes, (stretch + 1) * stretch_bytes,
                                     offsets[strings.count]);
    ByteWriter writer(out, room);
    int64_t row = room.size() > 0 ? owner(offsets, strings.count, room.begin) : 0;
    for (int64_t at = room.begin; at < room.end; at = offsets[++row]) {
      row = next_with_bytes(row);
      const Range string = strings[row];
      const Range wanted{at - offsets[row], room.end - offsets[row]};
      copy({strings.data, strings.size}, string, wanted, writer);
      copy(separator, {0, separator.size},
           {wanted.begin - string.size(), wanted.end - string.size()}, writer);
    }
    writer.finish();
  }

 private:
  // There must be one. Any number of missing strings may lie before it.
  TORCH_OPS_HD int64_t next_with_bytes(int64_t row) const {
    for (int tries = 0; offsets[row] == offsets[row + 1]; ++tries) {
      row = tries < 8 ? row + 1 : owner(offsets, strings.count, offsets[row]);
    }
    return row;
  }

  // Those of `bytes` whose positions among them are `wanted`.
  static TORCH_OPS_HD void copy(const Text& text, Range bytes, Range wanted, ByteWriter& writer) {
    writer.copy(text, {bytes.begin + greater<int64_t>(wanted.begin, 0),
                       lesser(bytes.end, bytes.begin + wanted.end)});
  }
};

// Bounds for runs of the separated strings.
struct Runs {
  const int64_t* offsets;  // of the separated strings
  int64_t separator_size;
  int64_t* starts;
  int64_t* stops;

  TORCH_OPS_HD void write(int64_t run, Range strings) const {
    const int64_t start = starts[run] = offsets[strings.begin];
    stops[run] = greater(start, offsets[strings.end] - separator_size);
  }
};

struct WriteJoined {
  Lists lists;
  Runs runs;

  TORCH_OPS_HD void operator()(int64_t list) const { runs.write(list, lists[list]); }
};

struct CountGrams {
  Lists lists;
  int64_t n;

  TORCH_OPS_HD int64_t operator()(int64_t list) const {
    return greater<int64_t>(lists[list].size() - n + 1, 0);
  }
};

struct FirstOfGram {
  static constexpr ItemTraits kTraits{.may_overrun = true};

  Lists lists;

  TORCH_OPS_HD int64_t of_list(int64_t list) const { return lists[list].begin; }
  TORCH_OPS_HD int64_t operator()(int64_t begin, Place place) const {
    return begin + place.position;
  }
};

struct IsMissing {
  MaskView valid;
  TORCH_OPS_HD int64_t operator()(int64_t row) const { return valid[row] ? 0 : 1; }
};

// Finds each n-gram's first string in `runs.starts`, or -1 for spare room.
struct WriteGrams {
  Runs runs;
  int64_t n;
  const int64_t* missing_before;  // null if no string can be missing
  bool* valid;

  TORCH_OPS_HD void operator()(int64_t gram) const {
    const int64_t first = runs.starts[gram];
    valid[gram] = first >= 0 &&
                  (missing_before == nullptr || missing_before[first] == missing_before[first + n]);
    runs.write(gram, valid[gram] ? Range{first, first + n} : Range{0, 0});
  }
};

}  // namespace torch_ops::text
