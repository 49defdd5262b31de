// The segmented reduce on the CPU. Tiles are fixed by the data alone, so threads share skewed lists
// evenly and the result does not depend on how many there are.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "schedules/cpu/packed_column.h"
#include "schedules/cpu/segment_batch.h"
#include "schedules/cpu/terms.h"
#include "schedules/cpu/tile_bounds.h"
#include "schedules/cpu/transform_items.h"
#include "schedules/reduction.h"
#include "schedules/rules.h"
#include "schedules/tiling.h"

namespace torch_ops::cpu {

// A functor may specialize this to reduce whole segments of 1-D items with vector code:
//   fold(batch, carried)         the state of a single segment, with `carried` items before it
//   finish(batch, output, slot)  writes the results of whole lists, from `slot` on
template <class Functor>
struct VectorFold {};

template <class Functor, class Item>
class SegmentedReduce {
 public:
  SegmentedReduce(const ReduceInput& in, const ReduceOutput& out)
      : in_(in),
        out_(out),
        width_(static_cast<int>(lesser<int64_t>(in.values.columns, kMaxColumns))),
        tiling_(Tiling::of(in.lists, greater(kTileCells / width_, kMinRows), 1)),
        filtered_(in.valid.exists() || (in.skip_nan && kHasNan<Item>)),
        in_place_(in.values.stores<Item>() &&
                  (in.values.columns == 1 ? in.values.row_stride : in.values.column_stride) == 1),
        heads_(tiling_.tiles * in.values.columns),
        tails_(tiling_.tiles * in.values.columns),
        spanning_(tiling_.tiles) {}

  void run() {
    parallel_for(tiling_.tiles, 2, [&](int64_t begin, int64_t end) {
      Buffers buffers;
      Cut first = tiling_.cut(begin);
      for (int64_t index = begin; index < end; ++index) {
        const Cut next = tiling_.cut(index + 1);
        reduce_tile(index, tiling_.between(first, next), buffers);
        first = next;
      }
    });
    finish_spanning_lists();
  }

 private:
  using State = typename Functor::State;

  static constexpr int kTileCells = 16384;
  static constexpr int kMinRows = 1024;
  static constexpr int kMaxColumns = 256;
  static constexpr int kChain = 32;  // the most items that one accumulator adds in a row
  static constexpr int kLanes = 4;
  static constexpr int kBatch = 256;  // states held between folding and finishing

  // Some columns of a tile.
  struct Block {
    Rows<Item> items;
    int columns;
    int64_t first_item;
    const PackedColumn<Item>* packed = nullptr;  // if `items` are only those that count

    // Where segments with these bounds lie in `items`. `scratch` has room for as many.
    const int* find(const int* bounds, int segments, int* scratch) const {
      if (packed == nullptr) {
        return bounds;
      }
      packed->narrow(bounds, segments, scratch);
      return scratch;
    }
    const int* rows() const { return packed == nullptr ? nullptr : packed->rows(); }
  };

  struct Buffers {
    std::vector<Item> converted;
    std::vector<Item> terms;
    PackedColumn<Item> packed;
  };

  // A block of a single column holds only items that count, or what they add to a sum.
  Block load(const Tile& tile, int64_t first_column, Buffers& buffers) const {
    const Block block = read(tile, first_column, buffers.converted);
    if constexpr (kAddsFloats<Functor>) {
      if (block.columns == 1 && (filtered_ || in_.weights != nullptr)) {
        buffers.terms.resize(tile.rows);
        write_terms(block.items.data, block.items.stride, tile.rows, in_, block.first_item,
                    buffers.terms.data());
        return {{buffers.terms.data(), 1}, 1, block.first_item};
      }
    }
    if (block.columns > 1 || !filtered_) {
      return block;
    }
    buffers.packed.pack(block.items, tile.rows, in_, block.first_item);
    return {{buffers.packed.items(), 1}, 1, block.first_item, &buffers.packed};
  }

  Block read(const Tile& tile, int64_t first_column, std::vector<Item>& buffer) const {
    const Values& values = in_.values;
    const auto columns = static_cast<int>(lesser<int64_t>(values.columns - first_column, width_));
    const int64_t start = tile.first.item * values.row_stride + first_column * values.column_stride;
    if (in_place_) {
      return {{static_cast<const Item*>(values.data) + start, values.row_stride},
              columns,
              tile.first.item};
    }
    buffer.resize(int64_t{tile.rows} * columns);
    visit_dtype(values.dtype, [&]<class Stored>(Tag<Stored>) {
      if constexpr (can_read<Item, Stored>()) {
        const Stored* from = static_cast<const Stored*>(values.data) + start;
        Item* to = buffer.data();
        for (int64_t row = 0; row < tile.rows; ++row) {
          for (int64_t column = 0; column < columns; ++column) {
            *to++ = read_as<Item>(from[row * values.row_stride + column * values.column_stride]);
          }
        }
      }
    });
    return {{buffer.data(), columns}, columns, tile.first.item};
  }

  // Folds items [begin, end) of a single column. Row r is at position `origin + r` of its list.
  State fold_column(const Block& block, int begin, int end, int64_t origin) const {
    if (end - begin > kChain * kLanes) {
      const int middle = begin + (end - begin) / 2;
      return Functor::combine(fold_column(block, begin, middle, origin),
                              fold_column(block, middle, end, origin));
    }
    const int* const rows = block.rows();
    const auto add = [&](State state, int at) {
      return Functor::add(state, block.items(at, 0), origin + (rows == nullptr ? at : rows[at]));
    };
    State state = Functor::identity();
    int at = begin;
    if (end - begin >= 4 * kLanes) {
      std::array<State, kLanes> lanes;
      lanes.fill(state);
      for (; at + kLanes <= end; at += kLanes) {
        for (int lane = 0; lane < kLanes; ++lane) {
          lanes[lane] = add(lanes[lane], at + lane);
        }
      }
      for (const State& lane : lanes) {
        state = Functor::combine(state, lane);
      }
    }
    for (; at < end; ++at) {
      state = add(state, at);
    }
    return state;
  }

  void fold_columns(const Block& block, int begin, int end, int64_t origin,
                    State* __restrict states) const {
    const int columns = block.columns;
    if (end - begin > kChain) {
      const int middle = begin + (end - begin) / 2;
      std::array<State, kMaxColumns> later;
      fold_columns(block, begin, middle, origin, states);
      fold_columns(block, middle, end, origin, later.data());
      for (int column = 0; column < columns; ++column) {
        states[column] = Functor::combine(states[column], later[column]);
      }
      return;
    }
    std::fill_n(states, columns, Functor::identity());
    const bool skip_nan = in_.skip_nan;
    for (int row = begin; row < end; ++row) {
      if (!in_.valid[block.first_item + row]) {
        continue;
      }
      for (int column = 0; column < columns; ++column) {
        const Item item = block.items(row, column);
        if (!(skip_nan && is_nan(item))) {
          states[column] = Functor::add(states[column], item, origin + row);
        }
      }
    }
  }

  // Fills states[segment, column] for `segments` segments, the first with `carried` items behind
  // it.
  void fold(const Block& block, const int* bounds, int segments, int64_t carried,
            State* states) const {
    std::array<int, kBatch + 1> scratch;
    const int* const found = block.find(bounds, segments, scratch.data());
    for (int k = 0; k < segments; ++k, carried = 0) {
      if (block.columns == 1) {
        states[k] = fold_column(block, found[k], found[k + 1], carried - bounds[k]);
      } else {
        fold_columns(block, bounds[k], bounds[k + 1], carried - bounds[k],
                     states + int64_t{k} * block.columns);
      }
    }
  }

  void reduce_with_vectors(int64_t index, const Tile tile, int first_whole, const Block block) {
    const bool is_input = in_place_ && !filtered_ && in_.weights == nullptr;
    const auto readable = static_cast<int>(
        is_input ? lesser<int64_t>(in_.lists.items - tile.first.item, INT32_MAX) : tile.rows);
    std::array<int, kSegmentBatch + 1> bounds;
    std::array<int, kSegmentBatch + 1> scratch;
    const auto batch = [&](int first, int count) {
      load_bounds(in_.lists.offsets, tile, first, count, bounds.data());
      const int* const found = block.find(bounds.data(), count, scratch.data());
      return SegmentBatch<Item>{block.items.data, readable,     found, count,
                                block.rows(),     bounds.data()};
    };
    if (first_whole == 1) {
      heads_[index] = VectorFold<Functor>::fold(batch(0, 1), tile.first.carried);
    }
    for (int first = first_whole; first < tile.ends; first += kSegmentBatch) {
      VectorFold<Functor>::finish(batch(first, lesser(kSegmentBatch, tile.ends - first)), out_,
                                  tile.first.list + first);
    }
    tails_[index] =
        VectorFold<Functor>::fold(batch(tile.ends, 1), tile.ends == 0 ? tile.first.carried : 0);
  }

  void reduce_tile(int64_t index, const Tile tile, Buffers& buffers) {
    spanning_[index] = tiling_.spanning_list(tile, index);
    const int first_whole = spanning_[index].tiles_before > 0 ? 1 : 0;
    const int64_t all_columns = in_.values.columns;
    if constexpr (requires { VectorFold<Functor>::fold; }) {
      if (all_columns == 1) {
        return reduce_with_vectors(index, tile, first_whole, load(tile, 0, buffers));
      }
    }
    const ReduceOutput out = out_;
    std::array<State, kBatch> states;
    std::array<int, kBatch + 1> bounds;
    for (int64_t column = 0; column < all_columns; column += width_) {
      const Block block = load(tile, column, buffers);
      const auto fold_from = [&](int first, int count, State* into) {
        load_bounds(in_.lists.offsets, tile, first, count, bounds.data());
        fold(block, bounds.data(), count, first == 0 ? tile.first.carried : 0, into);
      };
      if (first_whole == 1) {
        fold_from(0, 1, &heads_[index * all_columns + column]);
      }
      const int batch = kBatch / block.columns;
      for (int first = first_whole; first < tile.ends; first += batch) {
        const int count = lesser(batch, tile.ends - first);
        fold_from(first, count, states.data());
        // Unless columns were split, the batch's results are one run of slots.
        const int runs = block.columns == all_columns ? 1 : count;
        const int run_length = count * block.columns / runs;
        for (int run = 0; run < runs; ++run) {
          finish_run(&states[run * run_length], run_length, out,
                     (tile.first.list + first + run) * all_columns + column);
        }
      }
      fold_from(tile.ends, 1, &tails_[index * all_columns + column]);
    }
  }

  static void finish_run(const State* __restrict states, int count, const ReduceOutput out,
                         int64_t slot) {
    for (int i = 0; i < count; ++i) {
      Functor::finish(states[i], out, slot + i);
    }
  }

  void finish_spanning_lists() const {
    const int64_t columns = in_.values.columns;
    for (int64_t index = 0; index < tiling_.tiles; ++index) {
      const auto [list, span] = spanning_[index];
      for (int64_t column = 0; span > 0 && column < columns; ++column) {
        const State before = fold_states<Functor>(&tails_[column], (index - span) * columns,
                                                  index * columns, columns);
        Functor::finish(Functor::combine(before, heads_[index * columns + column]), out_,
                        list * columns + column);
      }
    }
  }

  const ReduceInput in_;
  const ReduceOutput out_;
  const int width_;
  const Tiling tiling_;
  const bool filtered_;
  const bool in_place_;
  std::vector<State> heads_;  // per tile and column: the end of a list that began earlier
  std::vector<State> tails_;  // the same for the list that stays open
  std::vector<SpanningList> spanning_;
};

template <class Reducer>
void segmented_reduce(const ReduceInput& in, const ReduceOutput& out) {
  visit_reader(typename Reducer::Items{}, in.values.dtype, [&]<class Item>(Tag<Item>) {
    using Functor = typename OnCpu<typename Reducer::template Of<Item>>::type;
    SegmentedReduce<Functor, Item>(in, out).run();
  });
}

template <class Rule>
struct MapItems {
  using Item = typename Rule::Item;
  static constexpr ItemTraits kTraits{.has_columns = true};

  Rule rule;
  Rows<Item> values;
  Rows<ResultOf<Rule>> results;
  MaskView valid;
  bool skip_nan;

  static int64_t of_list(int64_t list) { return list; }

  Item operator()(int64_t list, Place place) const {
    const Item item = values(place.item, place.column);
    const Item mapped = rule(rule.of_list(list, place.column, results(list, place.column)), item);
    return valid[place.item] && !(skip_nan && is_nan(item)) ? mapped : 0;
  }
};

template <class Rule>
void reduce_and_map(const ReduceInput& in, const Rule& rule, typename Rule::Item* out) {
  using Item = typename Rule::Item;
  const Values& values = in.values;
  std::vector<ResultOf<Rule>> results(in.lists.count * values.columns);
  SegmentedReduce<typename Rule::Functor, Item>(in, {results.data()}).run();
  transform_items(in.lists,
                  MapItems<Rule>{rule,
                                 {static_cast<const Item*>(values.data), values.row_stride},
                                 {results.data(), values.columns},
                                 in.valid,
                                 in.skip_nan},
                  ItemOutput<Item>{out, in.lists.items, values.columns});
}

}  // namespace torch_ops::cpu
