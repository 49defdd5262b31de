// From a stretch of text to its tokens, by one thread, in two passes. The first measures the room
// that the second works in: a place for each normalized byte, which is enough for the tokens too.
#pragma once

#include "schedules/rules.h"
#include "text/stretches.h"
#include "text/tokenize/added_tokens.h"
#include "text/tokenize/pieces.h"
#include "text/tokenize/recent_pieces.h"
#include "text/tokenize/subwords.h"

namespace torch_ops::text {

struct EncoderInput {
  Model model;
  Text text;
  const Stretch* stretches;
  bool skips_special;
};

// A gap between added tokens has this many places beside those of its bytes. stages.h needs all.
inline constexpr int kPlacesAroundGap = 3;

struct MeasureRoom {
  EncoderInput in;
  int64_t* rooms;
  uint8_t* uncut;  // optional: set for each string whose spans depend on where it begins

  TORCH_OPS_HD void operator()(int64_t i) const {
    const Stretch stretch = in.stretches[i];
    AddedTokens added(in.model, Tries::kAddedRaw, in.text, stretch.bytes, in.skips_special);
    int64_t room = 0;
    for (bool is_last = stretch.bytes.size() == 0; !is_last;) {
      const AddedToken token = added.next();
      const Normalized gap = normalize(in.model.normalizer, in.text, token.gap, 0, {});
      if (gap.origins_lag && uncut != nullptr) {
        uncut[stretch.row] = 1;
      }
      room += gap.end * (in.model.spaces_displace_tokens() ? 2 : 1) + kPlacesAroundGap;
      is_last = token.id() == kNoId;
    }
    rooms[i] = room;
  }
};

// In code points from the start of a stretch.
struct Span {
  uint32_t start;
  uint32_t stop;
};

// Each has `size` places, and a stretch uses the same ones in all. `text` is read by the kernel
// that writes it, and so only byte by byte or with load_written_words.
struct Workspace {
  int64_t size;
  uint8_t* text;
  int32_t* slots;     // in which the ids end up, from the room's start on
  int32_t* ranks;     // for BPE
  int32_t* nodes;     // for BPE, with one place for every RankTree::kRanksPerNode
  uint32_t* origins;  // for spans
  Span* spans;        // for spans
};

// `slots` has one for each byte of the piece, and the places of BPE's tree begin at `scratch`.
template <class Emit>
TORCH_OPS_HD void cut_piece(const Model& model, Algorithm algorithm, const Workspace& work,
                            Range piece, int32_t* slots, int64_t scratch, const Emit& emit) {
  const Text text{work.text, work.size};
  switch (algorithm) {
    case Algorithm::kWordPiece:
      return cut_word_pieces(model, text, piece, slots, emit);
    case Algorithm::kUnigram:
      return cut_unigrams(model, text, piece, slots, emit);
    default:
      return merge_byte_pairs(model, text, piece, slots, work.ranks + scratch,
                              work.nodes + ceil_div<int64_t>(scratch, RankTree::kRanksPerNode),
                              emit);
  }
}

class StretchEncoder {
 public:
  TORCH_OPS_HD StretchEncoder(const EncoderInput& in, const Workspace& work, Range room,
                              bool begins_text, RecentPieces recent)
      : in_(in),
        model_(in.model),
        work_(work),
        text_{work.text, work.size},
        room_(room),
        begins_text_(begins_text),
        recent_(recent),
        next_(room.begin) {}

  TORCH_OPS_HD void run(Range bytes) {
    AddedTokens added(model_, Tries::kAddedRaw, in_.text, bytes, in_.skips_special);
    for (;;) {
      const AddedToken token = added.next();
      // The tokens so far need no text, so each gap has the same bytes, behind one for a space.
      const Utf8Sink sink(work_.text, work_.origins, {room_.begin + 1, room_.end});
      const Normalized gap = normalize(model_.normalizer, in_.text, token.gap, characters_, sink);
      characters_ = gap.next_origin;
      encode_normalized({room_.begin + 1, lesser(gap.end, room_.end)});
      if (token.id() == kNoId) {
        return;
      }
      emit_raw(token);
    }
  }

  TORCH_OPS_HD int64_t tokens() const { return next_ - room_.begin; }
  TORCH_OPS_HD int64_t characters() const { return characters_; }
  TORCH_OPS_HD int32_t first_special() const { return first_special_; }

 private:
  TORCH_OPS_HD void encode_normalized(Range bytes) {
    if (!model_.has_normalized_tokens) {
      return encode_gap(bytes);
    }
    AddedTokens added(model_, Tries::kAddedNormalized, text_, bytes, in_.skips_special);
    for (AddedToken token = added.next();; token = added.next()) {
      encode_gap(token.gap);
      if (token.id() == kNoId) {
        return;
      }
      emit_added(token, text_, work_.spans == nullptr ? Span{} : span_of(token.bytes));
    }
  }

  TORCH_OPS_HD_OUTLINED void encode_gap(Range bytes) {
    for_each_piece(model_, text_, work_.text, work_.origins, bytes, false,
                   [this](Range piece) { encode_piece(piece); });
  }

  TORCH_OPS_HD void encode_piece(Range piece) {
    if (piece.size() > room_.end - next_) [[unlikely]] {
      return;  // only a damaged table, whose tokens overlap, gets here
    }
    if (const int32_t id = model_.whole_pieces.find(text_, piece); id != kNoId) {
      emit(id, piece);
    } else {
      recall_or_cut(piece);
    }
  }

  TORCH_OPS_HD_OUTLINED void recall_or_cut(Range piece) {
    RecentPieces::Entry* const entry = recent_.entry_of(text_, piece);
    if (entry != nullptr && entry->tokens > 0) {
      for (int k = 0; k < entry->tokens; ++k) {
        work_.slots[next_++] = work_.slots[entry->first_slot + k];
      }
      return;
    }
    const int64_t first = next_;
    if (const int32_t whole = unmerged_token(model_, text_, piece); whole != kNoId) {
      emit(whole, piece);
    } else {
      cut_piece(model_, model_.algorithm, work_, piece, work_.slots + first, room_.begin,
                [this](int32_t id, Range bytes) { emit(id, bytes); });
    }
    if (entry != nullptr) {
      entry->first_slot = first;
      entry->tokens = next_ - first;
    }
  }

  TORCH_OPS_HD Span span_of(Range bytes) const {
    return {work_.origins[bytes.begin], work_.origins[bytes.end - 1] + 1};
  }

  TORCH_OPS_HD void emit(int32_t id, Range bytes) {
    if (work_.spans != nullptr) [[unlikely]] {
      store_span(span_of(bytes), text_, bytes, false);
    }
    work_.slots[next_++] = id;
  }

  // It may begin among the spaces that the one before it stripped, and even end there.
  TORCH_OPS_HD void emit_raw(const AddedToken& token) {
    int64_t start = 0;
    if (work_.spans != nullptr) {
      start = characters_ - count_repaired(in_.text, {token.bytes.begin, token.gap.end});
      characters_ = start + count_repaired(in_.text, token.bytes);
    }
    emit_added(token, in_.text, {static_cast<uint32_t>(start), static_cast<uint32_t>(characters_)});
  }

  TORCH_OPS_HD void emit_added(const AddedToken& token, const Text& text, Span span) {
    if ((token.bits & kSpecial) != 0 && first_special_ == kNoId) {
      first_special_ = token.id();
    }
    if (next_ < room_.end) {
      if (work_.spans != nullptr) {
        store_span(span, text, token.bytes, true);
      }
      work_.slots[next_++] = token.id();
    }
  }

  TORCH_OPS_HD_OUTLINED void store_span(Span span, const Text& text, Range bytes, bool is_added) {
    if (model_.trims_spans) {
      Range kept = bytes;
      if (is_added) {
        kept = {skip_while(text, bytes, kWhite, kWhite), skip_back_while(text, bytes, kWhite)};
      }
      for (; kept.begin < bytes.end && text.data[kept.begin] == ' '; ++kept.begin) {
      }
      for (; kept.end > bytes.begin && text.data[kept.end - 1] == ' '; --kept.end) {
      }
      int64_t leading = count_repaired(text, {bytes.begin, kept.begin});
      const int64_t trailing = count_repaired(text, {kept.end, bytes.end});
      const bool is_first = begins_text_ && (next_ == room_.begin || span.start == 0);
      leading = is_first && model_.keeps_first_space && leading == 1 ? 0 : leading;
      span.start = static_cast<uint32_t>(lesser<int64_t>(span.start + leading, span.stop));
      if (!begins_text_ || span.stop >= trailing) {
        span.stop = static_cast<uint32_t>(greater<int64_t>(span.stop - trailing, span.start));
      }
    }
    work_.spans[next_] = span;
  }

  const EncoderInput& in_;
  const Model& model_;
  const Workspace work_;
  const Text text_;
  const Range room_;
  const bool begins_text_;
  const RecentPieces recent_;
  int64_t next_;  // the slot of the next token
  int64_t characters_ = 0;
  int32_t first_special_ = kNoId;
};

// With too small a workspace, nothing is encoded.
struct EncodeStretches {
  EncoderInput in;
  StringsView strings;
  Workspace work;
  const int64_t* rooms;  // the scan of MeasureRoom
  int64_t count;
  int64_t* tokens;
  int64_t* characters;  // for spans
  int64_t* specials;    // optional: the first special token's id, or kNoId

  // `recent` keeps no spans, so it must be left out if those are wanted.
  TORCH_OPS_HD void operator()(int64_t i, RecentPieces recent = {}) const {
    const Stretch stretch = in.stretches[i];
    const bool runs = stretch.bytes.size() > 0 && rooms[count] <= work.size;
    StretchEncoder encoder(in, work, {rooms[i], rooms[i + 1]},
                           runs && stretch.bytes.begin == strings[stretch.row].begin, recent);
    if (runs) {
      encoder.run(stretch.bytes);
    }
    tokens[i] = encoder.tokens();
    if (characters != nullptr) {
      characters[i] = encoder.characters();
    }
    if (specials != nullptr) {
      specials[i] = encoder.first_special();
    }
  }
};

// Reports `row << kIdBits | id` of a special token in the first text that spells one, or -1.
struct FirstSpecial {
  const Stretch* stretches;
  const int64_t* specials;
  int64_t* report;

  TORCH_OPS_HD uint64_t operator()(int64_t i) const {
    return specials[i] == kNoId ? kNoCandidate : stretches[i].row << kIdBits | specials[i];
  }
  TORCH_OPS_HD void finish(uint64_t least) const { *report = static_cast<int64_t>(least); }
};

}  // namespace torch_ops::text
