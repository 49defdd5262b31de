// The encoder's second pass as a GPU runs it for ids alone: in stages, each of which gives all
// lanes the same kind of work. In one pass, a warp would wait at every word for the few that must
// be cut.
//
// A token takes the slot of a byte of its own, and a mark says which slots hold one. In a stretch's
// room each gap has two places for its size, then its bytes, then one for the token after it.
#pragma once

#include "text/tokenize/encoder.h"

namespace torch_ops::text {

// Marks start as 0. One above kTokenMark stands on a piece that is yet to be cut, and tells its
// size.
inline constexpr uint8_t kTokenMark = 1;
inline constexpr uint8_t kLongPieceMark = 255;  // the size is in the slots

struct MarkedWorkspace : Workspace {
  uint8_t* marks;        // aligned to 16 bytes, and a multiple of that
  const int64_t* rooms;  // the scan of MeasureRoom
  int64_t stretches;

  // With too small a workspace, all are empty.
  TORCH_OPS_HD Range room_of(int64_t stretch) const {
    return rooms[stretches] <= size ? Range{rooms[stretch], rooms[stretch + 1]} : Range{0, 0};
  }

  TORCH_OPS_HD void store_size(int64_t at, int64_t bytes) const {
    slots[at] = static_cast<int32_t>(bytes);
    slots[at + 1] = static_cast<int32_t>(bytes >> 32);
  }
  TORCH_OPS_HD int64_t size_at(int64_t at) const {
    return int64_t{slots[at + 1]} << 32 | static_cast<uint32_t>(slots[at]);
  }

  TORCH_OPS_HD void put_token(int64_t at, int32_t id) const {
    slots[at] = id;
    marks[at] = kTokenMark;
  }
};

struct NormalizeGaps {
  EncoderInput in;
  MarkedWorkspace work;

  TORCH_OPS_HD void operator()(int64_t i) const {
    AddedTokens added(in.model, Tries::kAddedRaw, in.text, in.stretches[i].bytes, in.skips_special);
    for (Range room = work.room_of(i); room.size() >= kPlacesAroundGap;) {
      const AddedToken token = added.next();
      const Range bytes{room.begin + 2, room.end - 1};
      const Utf8Sink sink(work.text, nullptr, bytes);
      const int64_t end =
          lesser(normalize(in.model.normalizer, in.text, token.gap, 0, sink).end, bytes.end);
      work.store_size(room.begin, end - bytes.begin);
      work.slots[end] = token.bits;
      room.begin = end + 1;
    }
  }
};

// Marks the added tokens, the pieces that are one token, and those that must be cut.
struct MarkPieces {
  EncoderInput in;
  MarkedWorkspace work;
  int64_t* specials;  // optional: the first special token's id, or kNoId

  TORCH_OPS_HD void operator()(int64_t i) const {
    const Text text{work.text, work.size};
    int32_t special = kNoId;
    const auto put_added = [&](int64_t at, int32_t bits) {
      if ((bits & kIdMask) != kNoId) {
        special = special == kNoId && (bits & kSpecial) != 0 ? bits & kIdMask : special;
        work.put_token(at, bits & kIdMask);
      }
    };
    Range room = work.room_of(i);
    // The ends of the normalized bytes, where a piece goes on beyond them.
    const Range seams{in.stretches[i].begins_inside ? room.begin + 2 : -1,
                      in.stretches[i].ends_inside ? room.end - 1 : -1};
    while (room.size() >= kPlacesAroundGap) {
      const Range gap{room.begin + 2, room.begin + 2 + work.size_at(room.begin)};
      AddedTokens added(in.model, Tries::kAddedNormalized, text, gap, in.skips_special);
      for (bool is_last = false; !is_last;) {
        const AddedToken token =
            in.model.has_normalized_tokens ? added.next() : AddedToken{kNoId, gap, {}, 0};
        for_each_piece(in.model, text, work.text, nullptr, token.gap,
                       token.gap.begin == seams.begin,
                       [&](Range piece) { mark(text, piece, seams); });
        put_added(token.at, token.bits);
        is_last = token.id() == kNoId;
      }
      put_added(gap.end, work.slots[gap.end]);
      room.begin = gap.end + 1;
    }
    if (specials != nullptr) {
      specials[i] = special;
    }
  }

 private:
  TORCH_OPS_HD void mark(const Text& text, Range piece, Range seams) const {
    if (piece.begin != seams.begin && piece.end != seams.end) [[likely]] {
      int32_t id = in.model.whole_pieces.find(text, piece);
      id = id == kNoId ? unmerged_token(in.model, text, piece) : id;
      if (id != kNoId) {
        return work.put_token(piece.begin, id);
      }
    } else if (piece.begin == seams.begin && in.model.algorithm == Algorithm::kWordPiece) {
      return;  // the unknown token of the word's first part stands for all of it
    }
    const int64_t mark = lesser<int64_t>(kTokenMark + piece.size(), kLongPieceMark);
    work.marks[piece.begin] = static_cast<uint8_t>(mark);
    if (mark == kLongPieceMark) {
      work.store_size(piece.begin, piece.size());
    }
  }
};

// Replaces the mark of the piece that begins at a place by those of its tokens.
template <Algorithm kAlgorithm>
struct CutMarkedPiece {
  Model model;
  MarkedWorkspace work;

  TORCH_OPS_HD void operator()(int64_t at) const {
    const uint8_t mark = work.marks[at];
    const Range piece{at, at + (mark == kLongPieceMark ? work.size_at(at) : mark - kTokenMark)};
    work.marks[at] = 0;
    cut_piece(model, kAlgorithm, work, piece, work.slots + piece.begin, piece.begin,
              [&](int32_t id, Range /*bytes*/) { work.put_token(at++, id); });
  }
};

struct CountMarkedTokens {
  MarkedWorkspace work;
  int64_t* tokens;

  TORCH_OPS_HD void operator()(int64_t i) const {
    const Text marks{work.marks, work.size};
    int64_t count = 0;
    for (Range room = work.room_of(i); room.size() > 0;) {
      const Block block = marks.block(room.begin, room.end);
      count += count_ones(block.equal_to(kTokenMark));
      room.begin += block.reach();
    }
    tokens[i] = count;
  }
};

}  // namespace torch_ops::text

namespace torch_ops::cuda {

// `rule(at)` for each place whose mark is above kTokenMark.
template <text::Algorithm kAlgorithm>
void cut_marked_pieces(const text::CutMarkedPiece<kAlgorithm>& rule);

}  // namespace torch_ops::cuda
