// Views of columns of keys: strings, or integers of any width and sign.
#pragma once

#include "core/bytes.h"
#include "core/views.h"

namespace torch_ops {

// Strings are read in pieces, and most keys are a single one.
using Piece = Words<3>;
inline constexpr int64_t kPieceBytes = sizeof(Piece);

struct StringsView {
  const uint8_t* data;
  int64_t size;
  IndexView starts;
  IndexView stops;
  MaskView valid;
  int64_t count;

  TORCH_OPS_HD Range operator[](int64_t row) const {
    return Range::within(starts[row], stops[row], size);
  }

  // The piece that begins `skipped` bytes into a string, which must not be shorter than that.
  template <bool kOnce = false>
  TORCH_OPS_HD Piece piece(Range bytes, int64_t skipped) const {
    return load_words<3, kOnce ? Bytes::kReadOnce : Bytes::kConstant>(
        data, size, bytes.begin + skipped, bytes.end);
  }

  // The same, inside a loop over a long string, where the CPU gains from leaving whole pieces
  // unmasked.
  TORCH_OPS_HD Piece later_piece(Range bytes, int64_t skipped) const {
#ifndef __CUDA_ARCH__
    if (skipped + kPieceBytes <= bytes.size()) {
      Piece whole;
      memcpy(&whole, data + bytes.begin + skipped, sizeof(whole));
      return whole;
    }
#endif
    return piece(bytes, skipped);
  }
};

struct IntegersView {
  IndexView bits;  // each value in two's complement
  MaskView valid;
  int64_t count;
  bool is_uint64;  // whether negative bits stand for a value of 2^63 or more

  // Whether `some_bits` stand for the same value here as in `other`.
  TORCH_OPS_HD bool agrees_on(int64_t some_bits, const IntegersView& other) const {
    return some_bits >= 0 || is_uint64 == other.is_uint64;
  }
};

}  // namespace torch_ops
