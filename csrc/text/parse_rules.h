// Reading numbers from strings.
#pragma once

#include "core/key_views.h"
#include "schedules/rules.h"
#include "text/blocks.h"
#include "text/decimal.h"

namespace torch_ops::text {

struct Parsed {
  uint64_t bits = 0;
  bool is_valid = false;
};

// What is left to read of a string.
struct Reader {
  const uint8_t* at;
  const uint8_t* end;

  TORCH_OPS_HD bool is_done() const { return at == end; }

  TORCH_OPS_HD void strip_spaces() {
    const auto is_blank = [](uint8_t byte) {
      return byte == ' ' || (byte >= '\t' && byte <= '\r');
    };
    while (at < end && is_blank(*at)) {
      ++at;
    }
    while (at < end && is_blank(end[-1])) {
      --end;
    }
  }

  TORCH_OPS_HD bool take(char wanted) {
    const bool is_next = at < end && *at == wanted;
    at += is_next;
    return is_next;
  }

  // Takes any sign.
  TORCH_OPS_HD bool take_minus() {
    const uint8_t next = at < end ? *at : 0;
    at += (next == '-') | (next == '+');
    return next == '-';
  }

  // Over 9 for anything but a digit.
  TORCH_OPS_HD uint32_t digit() const { return at < end ? *at - uint32_t{'0'} : 10; }

  // If that many come next, appends them to `number`.
  TORCH_OPS_HD bool take_eight_digits(uint64_t& number) {
    uint64_t word = 0;
    if (end - at >= 8) {
      memcpy(&word, at, 8);
    }
    if (flag_between(word, '0', '9') != kHighBits) {
      return false;
    }
    word &= 0x0f * kEachByte;
    word = (10 * word + (word >> 8)) & 0x00ff00ff00ff00ff;
    word = (100 * word + (word >> 16)) & 0x0000ffff0000ffff;
    number = 100'000'000 * number + static_cast<uint32_t>(10'000 * word + (word >> 32));
    at += 8;
    return true;
  }

  // Whether all that is left is this word, in any case.
  TORCH_OPS_HD bool is_word(const char* lower_case) const {
    const uint8_t* next = at;
    for (; next < end && *lower_case != 0 && (*next | 0x20) == *lower_case; ++next) {
      ++lower_case;
    }
    return next == end && *lower_case == 0;
  }
};

struct IntegerParser {
  uint64_t highest;
  uint64_t most_below_zero;

  TORCH_OPS_HD Parsed operator()(Reader reader, bool is_negative) const {
    constexpr uint64_t kMost = ~uint64_t{0};
    uint64_t value = 0;
    do {
      const uint32_t digit = reader.digit();
      if (digit > 9 || (value >= kMost / 10 && (value > kMost / 10 || digit > kMost % 10))) {
        return {};
      }
      value = 10 * value + digit;
    } while (++reader.at < reader.end);
    if (value > (is_negative ? most_below_zero : highest)) {
      return {};
    }
    return {is_negative ? 0 - value : value, true};
  }
};

struct FloatParser {
  FloatFormat format;

  TORCH_OPS_HD Parsed operator()(Reader reader, bool is_negative) const {
    const uint64_t sign = is_negative ? format.sign() : 0;
    Decimal number{reader.at, 0, 0, 0};
    number.power = take_digits(reader, number.leading);
    const bool has_point = reader.take('.');
    const uint8_t* const fraction = reader.at;
    const int64_t left_out = take_digits(reader, number.leading);
    number.power -= reader.at - fraction - left_out;
    number.size = reader.at - number.digits;
    if (number.size == 0 && (reader.is_word("inf") || reader.is_word("infinity"))) {
      return {sign | format.infinity(), true};
    }
    if (number.size == 0 && reader.is_word("nan")) {
      return {sign | format.nan(), true};
    }
    if (number.size == (has_point ? 1 : 0) || !take_exponent(reader, number.power) ||
        !reader.is_done()) {
      return {};
    }
    return {sign | nearest_float(number, format), true};
  }

 private:
  // Appends digits to `leading` while it has room, and returns how many more there were.
  static TORCH_OPS_HD int64_t take_digits(Reader& reader, uint64_t& leading) {
    while (leading < Decimal::kFull / 10'000'000 && reader.take_eight_digits(leading)) {
    }
    for (; reader.digit() <= 9 && leading < Decimal::kFull; ++reader.at) {
      leading = 10 * leading + reader.digit();
    }
    const uint8_t* const first_left_out = reader.at;
    while (reader.digit() <= 9) {
      ++reader.at;
    }
    return reader.at - first_left_out;
  }

  // Adds any exponent to `power`. False if it has no digits.
  static TORCH_OPS_HD bool take_exponent(Reader& reader, int64_t& power) {
    if (!reader.take('e') && !reader.take('E')) {
      return true;
    }
    constexpr int64_t kBeyondAnyString = int64_t{1} << 56;
    const bool is_negative = reader.take_minus();
    const bool has_digits = reader.digit() <= 9;
    int64_t exponent = 0;
    for (; reader.digit() <= 9; ++reader.at) {
      exponent = lesser(10 * exponent + reader.digit(), kBeyondAnyString);
    }
    power += is_negative ? -exponent : exponent;
    return has_digits;
  }
};

// A string without the spaces around it. Nothing, if it is missing.
TORCH_OPS_HD Reader stripped_string(const StringsView& strings, int64_t row) {
  const Range string = strings[row];
  Reader reader{strings.data + string.begin,
                strings.data + (strings.valid[row] ? string.end : string.begin)};
  reader.strip_spaces();
  return reader;
}

template <class Parser>
struct ParseStrings {
  StringsView strings;
  Parser parser;
  int value_bytes;
  void* values;
  bool* valid;

  auto indices() { return std::array{&strings.starts, &strings.stops}; }
  TORCH_OPS_HD void operator()(int64_t row) const {
    Reader reader = stripped_string(strings, row);
    const bool is_negative = reader.take_minus();
    const Parsed parsed = parser(reader, is_negative);
    valid[row] = parsed.is_valid;
    if (value_bytes == 8) {
      static_cast<uint64_t*>(values)[row] = parsed.bits;
    } else if (value_bytes == 4) {
      static_cast<uint32_t*>(values)[row] = static_cast<uint32_t>(parsed.bits);
    } else if (value_bytes == 2) {
      static_cast<uint16_t*>(values)[row] = static_cast<uint16_t>(parsed.bits);
    } else {
      static_cast<uint8_t*>(values)[row] = static_cast<uint8_t>(parsed.bits);
    }
  }
};

// A search for the first string of the lists that gave no number, and is neither missing nor blank.
struct FirstUnparsed {
  StringsView strings;
  Lists lists;
  const bool* parsed;
  int64_t* first;  // -1 if there is none

  TORCH_OPS_HD uint64_t operator()(int64_t row) const {
    const bool is_fine =
        parsed[row] || !lists.visible().contains(row) || stripped_string(strings, row).is_done();
    return is_fine ? kNoCandidate : row;
  }
  TORCH_OPS_HD void finish(uint64_t row) const { *first = static_cast<int64_t>(row); }
};

}  // namespace torch_ops::text
