// Splitting strings into fields.
//
// A splitter tells a sink where the fields of a part start and stop, each in order, as
// `sink.starts(base, mask)` and `sink.stops(base, mask)`: at base + i for each bit i.
#pragma once

#include "text/search_rules.h"
#include "text/tables/unicode.h"

namespace torch_ops::text {

// Fields are the runs of characters that are not spaces.
struct AtSpaces {
  // Whether a field that started in an earlier part has yet to stop.
  TORCH_OPS_HD bool begins_in_field(const Part& part) const {
    return !part.is_first() &&
           !is_space(part.text.last_of({part.string.begin, part.bytes.begin}).code);
  }

  template <class Sink>
  TORCH_OPS_HD void operator()(const Part& part, Sink& sink) const {
    const int64_t end = part.bytes.end;
    uint32_t in_field = begins_in_field(part) ? 1 : 0;
    uint64_t spaces = 0;  // a wide one may reach into the next block
    for (int64_t at = part.bytes.begin; at < end;) {
      const Block block = part.text.block(at, end);
      spaces |= block.between('\t', '\r') | block.between(0x1c, ' ');
      // The first bytes of all other spaces.
      for (uint32_t leads = block.equal_to(0xc2) | block.between(0xe1, 0xe3); leads != 0;
           leads &= leads - 1) {
        const Character found = part.text.first_of({at + lowest_one(leads), end});
        spaces |= uint64_t{is_space(found.code) ? low_bits(found.bytes) : 0} << lowest_one(leads);
      }
      const auto fields = static_cast<uint32_t>(~spaces);
      const uint32_t edges = (fields ^ (fields << 1 | in_field)) & block.visible();
      sink.starts(at, edges & fields);
      sink.stops(at, edges & ~fields);
      in_field ^= count_ones(edges) & 1;
      spaces >>= block.reach();
      at += block.reach();
    }
    sink.stops(end, part.is_last() ? in_field : 0);
  }
};

// Fields lie between the matches that a search from the left finds.
template <class Search>
struct AtSeparator {
  Search start;

  TORCH_OPS_HD bool begins_in_field(const Part& part) const { return !part.is_first(); }

  template <class Sink>
  TORCH_OPS_HD void operator()(const Part& part, Sink& sink) const {
    const Text& separator = start.pattern;
    sink.starts(part.string.begin, part.is_first() ? 1 : 0);
    int64_t at = part.is_first() ? part.bytes.begin : clear_place(part, part.bytes);
    int64_t end = lesser(part.bytes.end, last_place(part) + 1);
    if (at < end && !part.is_last()) {
      end = lesser(clear_place(part, {part.bytes.end, part.string.end}), last_place(part) + 1);
    }
    Search search = start;
    for (int64_t free = at; at < end;) {
      auto [matches, reach] = search.next(part.text, {at, end});
      for (uint32_t rest = separator.size > 1 ? matches : 0; rest != 0; rest &= rest - 1) {
        if (at + lowest_one(rest) < free) {
          matches ^= rest & -rest;
        } else {
          free = at + lowest_one(rest) + separator.size;
        }
      }
      sink.stops(at, matches);
      sink.starts(at + separator.size, matches);
      at = greater(at + reach, free);
    }
    sink.stops(part.string.end, part.is_last() ? 1 : 0);
  }

 private:
  TORCH_OPS_HD int64_t last_place(const Part& part) const {
    return part.string.end - start.pattern.size;
  }

  // The first of `places` that no match lies across, or a place beyond them. A search from the left
  // passes through it whichever matches it takes, so that is where one part hands over to the next.
  TORCH_OPS_HD int64_t clear_place(const Part& part, Range places) const {
    Search search = start;
    int64_t clear = places.begin;
    for (int64_t at = greater(clear - start.pattern.size + 1, part.string.begin);
         at < clear && clear < places.end && at <= last_place(part);) {
      const Matches matches = search.next(part.text, {at, last_place(part) + 1});
      for (uint32_t rest = matches.found; rest != 0 && at + lowest_one(rest) < clear;
           rest &= rest - 1) {
        clear = at + lowest_one(rest) + start.pattern.size;
      }
      at += matches.reach;
    }
    return clear;
  }
};

// A counter of the fields that start in a part.
template <class Splitter>
struct CountFields {
  Splitter splitter;

  struct Sink {
    int64_t count = 0;
    TORCH_OPS_HD void starts(int64_t /*base*/, uint32_t mask) { count += count_ones(mask); }
    TORCH_OPS_HD void stops(int64_t /*base*/, uint32_t /*mask*/) {}
  };

  TORCH_OPS_HD int64_t operator()(const Part& part) const {
    Sink sink;
    splitter(part, sink);
    return sink.count;
  }
};

// Places in an output that are yet to be filled.
struct Cursor {
  int64_t* out;
  Range room;

  TORCH_OPS_HD void put(int64_t base, uint32_t mask) {
    for (; mask != 0 && room.begin < room.end; mask &= mask - 1) {
      out[room.begin++] = base + lowest_one(mask);
    }
  }
};

template <class Splitter>
struct WriteFields {
  Splitter splitter;
  int64_t max_splits;
  const int64_t* offsets;
  int64_t* starts;
  int64_t* stops;

  template <class AnyCursor>
  struct Sink {
    AnyCursor of_starts;
    AnyCursor of_stops;
    TORCH_OPS_HD void starts(int64_t base, uint32_t mask) { of_starts.put(base, mask); }
    TORCH_OPS_HD void stops(int64_t base, uint32_t mask) { of_stops.put(base, mask); }
  };

  // The fields that start in the part. It may also have the stop of the one before them.
  TORCH_OPS_HD Range fields_of(const Part& part, Tally tally) const {
    const int64_t next = offsets[part.row] + tally.before;
    return Range::within(next, saturating_add(next, tally.own), offsets[part.row + 1]);
  }

  // Through the sink that `sink_for` makes of the two cursors.
  template <class SinkFor>
  TORCH_OPS_HD void write(const Part& part, Tally tally, const SinkFor& sink_for) const {
    const Range fields{offsets[part.row], offsets[part.row + 1]};
    const bool keeps_rest = fields.size() > max_splits;  // as its last field
    if (keeps_rest && part.is_first()) {
      stops[fields.end - 1] = part.string.end;
    }
    const int64_t next = fields.begin + tally.before;
    const Range of_stops{next - splitter.begins_in_field(part), fields.end - keeps_rest};
    if (of_stops.begin < fields.end) {
      auto sink = sink_for(Cursor{starts, {next, fields.end}}, Cursor{stops, of_stops});
      splitter(part, sink);
    }
  }

  TORCH_OPS_HD void operator()(const Part& part, Tally tally) const {
    write(part, tally, [](Cursor first, Cursor second) { return Sink<Cursor>{first, second}; });
  }
};

}  // namespace torch_ops::text
