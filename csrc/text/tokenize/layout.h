// Laying the tokens of a text, or of a pair, out among special tokens.
#pragma once

#include "text/tokenize/stages.h"

namespace torch_ops::text {

// What has been made of one column.
struct EncodedColumn {
  MaskView valid;
  const Stretch* stretches;
  const int64_t* rooms;
  StretchSums tokens;
  const int64_t* characters;  // their scan, for spans
  const int32_t* slots;
  const Span* spans;
  Text marks;  // of the slots that hold a token; with none, those are the first of each room
};

struct Layout {
  static constexpr int kMostEntries = 16;

  struct Entry {
    int32_t id;  // or -1 - the column
    int32_t type;
  };

  Entry entries[kMostEntries];
  int count;
  int specials;
  int64_t most_tokens;  // of the texts together
  EncodedColumn columns[2];
  bool has_pairs;
  bool truncates_left;

  TORCH_OPS_HD bool is_present(int64_t row) const {
    return columns[0].valid[row] && columns[1].valid[row];
  }

  struct Kept {
    int64_t of[2];
  };

  // The longer text is cut first. If both are, it gets the odd token, and of equals the second.
  TORCH_OPS_HD Kept kept(int64_t row) const {
    const int64_t first = columns[0].tokens.of_row(row);
    const int64_t second = has_pairs ? columns[1].tokens.of_row(row) : 0;
    const int64_t shorter = lesser(lesser(first, second), most_tokens / 2);
    const int64_t longer = lesser(greater(first, second), most_tokens - shorter);
    return first > second ? Kept{{longer, shorter}} : Kept{{shorter, longer}};
  }

  TORCH_OPS_HD int64_t size_of(const Entry& entry, const Kept& kept) const {
    return entry.id >= 0 ? 1 : entry.id == -1 ? kept.of[0] : kept.of[1];
  }
};

struct LaidOutLengths {
  Layout layout;

  TORCH_OPS_HD int64_t operator()(int64_t row) const {
    const Layout::Kept kept = layout.kept(row);
    return layout.is_present(row) ? layout.specials + kept.of[0] + kept.of[1] : 0;
  }
};

struct TokenOutput {
  const int64_t* offsets;  // which may have been clamped to a capacity
  int64_t* items;
  bool has_spans;  // then an item is an id, a type, a start and a stop

  TORCH_OPS_HD void write(int64_t at, int64_t id, int64_t type, int64_t start, int64_t stop) const {
    if (has_spans) {
      items[4 * at] = id;
      items[4 * at + 1] = type;
      items[4 * at + 2] = start;
      items[4 * at + 3] = stop;
    } else {
      items[at] = id;
    }
  }
};

// A stretch writes its own tokens, and the first of each row's first text the special ones too. It
// has a team of lanes, which on a GPU store neighbours at once.
struct WriteTokens {
  Layout layout;
  int column;
  int team_log2;
  TokenOutput out;

  TORCH_OPS_HD void operator()(int64_t thread) const {
    const int64_t i = thread >> team_log2;
    const auto lane = static_cast<int>(thread - (i << team_log2));
    const EncodedColumn& own = layout.columns[column];
    const int64_t row = own.stretches[i].row;
    if (row < 0 || !layout.is_present(row)) {
      return;
    }
    const Layout::Kept kept = layout.kept(row);
    const bool writes_specials = column == 0 && lane == 0 && i == own.tokens.numbers.of(row).begin;
    const int64_t end = out.offsets[row + 1];
    int64_t at = out.offsets[row];
    for (int k = 0; k < layout.count && at < end; ++k) {
      const Layout::Entry entry = layout.entries[k];
      const int64_t size = layout.size_of(entry, kept);
      if (entry.id == -1 - column) {
        const int64_t dropped = layout.truncates_left ? own.tokens.of_row(row) - size : 0;
        const int64_t first = at + own.tokens.before_in_row(i, row) - dropped;
        const int64_t count = own.tokens.sums[i + 1] - own.tokens.sums[i];
        const Range wanted{greater<int64_t>(at - first, 0),
                           lesser(count, lesser(at + size, end) - first)};
        if (own.marks.size > 0) {
          copy_marked(own, i, lane, wanted, first);
        } else {
          copy(own, i, lane, wanted, first, entry.type);
        }
      } else if (entry.id >= 0 && writes_specials) {
        out.write(at, entry.id, entry.type, 0, 0);
      }
      at += size;
    }
  }

 private:
  // Of the stretch's tokens, number k goes to `first + k` if it is wanted.
  TORCH_OPS_HD void copy(const EncodedColumn& own, int64_t i, int lane, Range wanted, int64_t first,
                         int32_t type) const {
    const int64_t room = own.rooms[i];
    const StretchSums characters{own.tokens.numbers, own.characters};
    const int64_t skipped = out.has_spans ? characters.before_in_row(i, own.stretches[i].row) : 0;
    for (int64_t k = wanted.begin + lane; k < wanted.end; k += 1 << team_log2) {
      const Span span = out.has_spans ? own.spans[room + k] : Span{};
      out.write(first + k, own.slots[room + k], type, skipped + span.start, skipped + span.stop);
    }
  }

  TORCH_OPS_HD void copy_marked(const EncodedColumn& own, int64_t i, int lane, Range wanted,
                                int64_t first) const {
    const int team = 1 << team_log2;
    Range room{own.rooms[i], own.rooms[i + 1]};
    for (int64_t before = 0; before < wanted.end;) {
      const Block block = own.marks.block(room.begin, room.end);
      const uint32_t all = block.equal_to(kTokenMark);
      int64_t k = before + lane;
      for (uint32_t rest = without_first(all, lane); rest != 0; rest = without_first(rest, team)) {
        if (k >= wanted.begin && k < wanted.end) {
          out.items[first + k] = own.slots[room.begin + lowest_one(rest)];
        }
        k += team;
      }
      before += count_ones(all);
      room.begin += block.reach();
    }
  }

  static TORCH_OPS_HD uint32_t without_first(uint32_t bits, int count) {
    for (int k = 0; k < count; ++k) {
      bits &= bits - 1;
    }
    return bits;
  }
};

// If a workspace was too small, no token was counted. Then `needed` becomes a capacity that is
// enough for the workspaces, and so for the tokens.
struct RaiseNeeded {
  const int64_t* rooms[2];  // the totals; the second may be null
  int64_t sizes[2];
  int64_t specials;  // of all rows
  int64_t* needed;

  TORCH_OPS_HD void operator()(int64_t /*only*/) const {
    const int64_t second = rooms[1] == nullptr ? 0 : *rooms[1];
    if (*rooms[0] > sizes[0] || second > sizes[1]) {
      *needed = saturating_add(saturating_add(*rooms[0], second), specials);
    }
  }
};

}  // namespace torch_ops::text
