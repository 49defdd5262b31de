// Comparing two columns of strings, row by row.
#pragma once

#include "strings/keys.h"

namespace torch_ops {

// A per-key rule (strings/lookup_rules.h) that needs no hash.
struct CompareStrings {
  StringsView ours;
  StringsView theirs;  // as many
  bool* out;

  TORCH_OPS_HD const StringsView& column() const { return ours; }
  TORCH_OPS_HD void missing(int64_t row) const { out[row] = false; }

  template <class Team>
  TORCH_OPS_HD void operator()(const Team& team, int64_t row, Range bytes) const {
    const int64_t first = team.rank() * kPieceBytes;
    const Key key{bytes, first < bytes.size() ? ours.piece(bytes, first) : Piece{}, 0};
    const bool equal = theirs.valid[row] && equals(team, ours, key, theirs, row);
    if (team.rank() == 0) {
      out[row] = equal;
    }
  }
};

}  // namespace torch_ops
