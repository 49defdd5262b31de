// How a generated program is spread over threads. No list length is a bad one, and no float is
// added atomically, so results repeat bit for bit.
//
// Items and rows are merged into one sequence, which is cut into equal tiles. A warp, or a CPU
// thread, runs all the passes of each list that begins in its tile, with a team of lanes that suits
// the length. A list that is longer than a tile is shared out instead: each tile folds its piece,
// the last to finish combines the pieces in a fixed order, and each further pass is another launch.
//
// A program P has
//   Offset, kPasses, kRowWeight
//   kUnroll                                  the items that a GPU thread has in flight
//   kLanes, kUsedLanes                       those that share the columns of one item
//   Row                                      `index`, `start`, `length`, and the values of a list
//   begin(call, lane, row)                   computes those that need no pass
//   State<pass>, kStateBytes<pass>           the reductions of a pass; 0 bytes if it has none
//   tuple_at(row, position)                  what an item stands for, if it is a tuple: tuples.h
//   add(call, lane, row, state, item, tuple) folds one item, and stores what is known of it
//   finish(call, lane, row, state, writes)   computes the values of the list that are now known
//   prefetch(call, item)                     asks for the lines that hold an item
//   kStoresRows                              whether an empty list has any result
//   kStoresItems, outside(call, lane, item)  stores for an item that no list holds

namespace fused {

template <int>
struct Pass {};

struct Call {
  i64 rows;
  i64 items;
  i64 tile_length;  // a power of 2
  i64 tiles;
  i64* firsts;    // for each tile, the first list that begins in it or later
  u32* arrivals;  // for each tile, a count of the pieces that are done
  char* states;   // for each pass that reduces, two slots per tile
  i64 words[88];  // the addresses of the inputs and of the results, then the sizes

  template <class T>
  INLINE T* tensor(int word) const {
    return reinterpret_cast<T*>(words[word]);
  }
};

// A thread's share of an item's columns. A lane beyond them repeats the last share, and is idle.
struct Lane {
  int share;
  bool is_used;
  u32 peers;  // the lanes that hold the other shares
};

#ifdef __CUDA_ARCH__
inline constexpr int kWarp = 32;

INLINE int lane_id() { return threadIdx.x % kWarp; }

template <class T>
INLINE T shuffled(T value, int distance, u32 lanes) {
  u32 words[(sizeof(T) + 3) / 4]{};
  memcpy(words, &value, sizeof(T));
  UNROLL
  for (u32& word : words) {
    word = __shfl_xor_sync(lanes, word, distance);
  }
  memcpy(&value, words, sizeof(T));
  return value;
}

// Of a state that another block may have written during this launch.
template <class T>
INLINE T fetched(const T* from) {
  u32 words[(sizeof(T) + 3) / 4];
  UNROLL
  for (int k = 0; k < sizeof words / 4; ++k) {
    words[k] = __ldcg(reinterpret_cast<const u32*>(from) + k);
  }
  T value;
  memcpy(&value, words, sizeof(T));
  return value;
}

// How many came before. All that this warp has written is then visible to those that follow.
INLINE u32 arrive(u32* counter) {
  __threadfence();
  __syncwarp();
  const u32 before = __shfl_sync(~0U, lane_id() == 0 ? atomicAdd(counter, 1) : 0, 0);
  __threadfence();
  return before;
}
#else
inline constexpr int kWarp = 1;

INLINE int lane_id() { return 0; }

template <class T>
INLINE T shuffled(T value, int /*distance*/, u32 /*lanes*/) {
  return value;
}

template <class T>
INLINE T fetched(const T* from) {
  return *from;
}

INLINE u32 arrive(u32* counter) { return __atomic_fetch_add(counter, 1, __ATOMIC_ACQ_REL); }
#endif

// Gives the lanes that differ in the bits from `kFirst` up to `kCount` the state of them all.
template <int kFirst, int kCount, class State>
INLINE void join(State& state, u32 lanes = ~0U) {
  UNROLL
  for (int distance = kFirst; distance < kCount; distance *= 2) {
    state.combine(shuffled(state, distance, lanes));
  }
}

// The reduction of `item(k)` for k below kCount, in each of kLanes neighbours, along a dense
// dimension.
template <class State, int kCount, int kLanes, class Item>
INLINE auto across_columns(const Lane& lane, const Item& item) {
  State state;
  if constexpr (kWarp == 1 && kCount % 8 == 0) {
    // Eight chains, as one vector. Unrolled, the loop over them would be left scalar.
    State chains[8];
    for (int k = 0; k < kCount; k += 8) {
      NO_UNROLL
      for (int chain = 0; chain < 8; ++chain) {
        chains[chain].add(item(k + chain), true);
      }
    }
    NO_UNROLL
    for (int chain = 0; chain < 4; ++chain) {
      chains[chain].combine(chains[chain + 4]);
    }
    chains[0].combine(chains[2]);
    chains[1].combine(chains[3]);
    state = chains[0];
    state.combine(chains[1]);
  } else {
    UNROLL
    for (int k = 0; k < kCount; ++k) {
      state.add(item(k), lane.is_used || kLanes == 1);
    }
    join<1, kLanes>(state, lane.peers);
  }
  return state.value;
}

template <class P>
class Schedule {
 public:
  // Offsets are clamped, and no loop's length rests on their order, so any are safe.
  INLINE explicit Schedule(const Call& call)
      : call_(call), offsets_(call.tensor<const typename P::Offset>(0)) {
    origin_ = lesser(greater<i64>(load(offsets_), 0), call.items);
    end_ = lesser(greater<i64>(load(offsets_ + call.rows), origin_), call.items);
    const int share = lane_id() % P::kLanes;
    lane_ = {lesser(share, P::kUsedLanes - 1), share < P::kUsedLanes,
             ~0U >> (32 - P::kLanes) << (lane_id() - share)};
  }

  INLINE void cut(i64 tile) const {
    i64 low = 0;
    for (i64 high = call_.rows; low < high;) {
      const i64 middle = low + (high - low) / 2;
      if (place_of(middle, bound(middle)) < tile * call_.tile_length) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    call_.firsts[tile] = low;
    call_.arrivals[tile] = 0;
  }

  template <int kPass>
  INLINE void run(i64 tile) const {
    const i64 first = call_.firsts[tile];
    const i64 next = tile + 1 < call_.tiles ? call_.firsts[tile + 1] : call_.rows;
    const i64 last = lesser(next, first + call_.tile_length);
    if constexpr (kPass == 0) {
      run_short_lists(first, last);
      store_outside(tile);
    }
    // A long list reaches into the tile from before, or is the last that begins in it.
    NO_UNROLL
    for (int side = 0; side < 2; ++side) {
      if (side == 0 ? first > 0 : last > first) {
        run_piece<kPass>(side == 0 ? first - 1 : last - 1, tile);
      }
    }
  }

 private:
  using Row = typename P::Row;
  template <int kPass>
  using State = typename P::template State<kPass>;

  static constexpr int kLargestTeam = kWarp / P::kLanes;  // in items at a time
  static constexpr int kFan = 32;                         // pieces that are combined at a time

  INLINE i64 bound(i64 row) const {
    return lesser(greater<i64>(load(offsets_ + row), origin_), end_);
  }
  INLINE i64 place_of(i64 row, i64 start) const { return start - origin_ + row * P::kRowWeight; }

  template <int kTeam>
  static INLINE int rank() {
    return lane_id() / P::kLanes % kTeam;
  }

  INLINE Row row_of(i64 index, i64 start, i64 length) const {
    Row row;
    row.index = index;
    row.start = start;
    row.length = length;
    P::begin(call_, lane_, row);
    return row;
  }

  // The whole warp takes part, and each lane gets the state of its team's `count` items.
  template <int kPass, int kTeam>
  INLINE State<kPass> fold(const Row& row, i64 from, int count) const {
    State<kPass> state;
    // The compiler's own unrolling would leave a short list to a loop with one load in flight.
    constexpr int kUnroll = kWarp == 1 ? 1 : P::kUnroll;
    auto tuple = P::tuple_at(row, from - row.start + rank<kTeam>());
    NO_UNROLL
    for (int k = rank<kTeam>(); k < count; k += kTeam * kUnroll) {
      UNROLL
      for (int next = 0; next < kTeam * kUnroll; next += kTeam) {
        if (next == 0 || k + next < count) {
          P::add(call_, lane_, row, state, from + k + next, tuple);
          tuple.advance(kTeam);
        }
      }
    }
    if constexpr (P::template kStateBytes<kPass> > 0) {
      join<P::kLanes, P::kLanes * kTeam>(state);
    }
    return state;
  }

  template <int kTeam, int kPass = 0>
  INLINE void run_passes(Row& row, bool is_real) const {
    if constexpr (kPass < P::kPasses) {
      const State<kPass> state = fold<kPass, kTeam>(row, row.start, static_cast<int>(row.length));
      P::finish(call_, lane_, row, state, is_real && rank<kTeam>() == 0);
      run_passes<kTeam, kPass + 1>(row, is_real);
    }
  }

#ifdef __CUDA_ARCH__
  // Lane k knows list `batch + k`. Those lists whose lanes say so are dealt out to teams.
  template <int kTeam>
  INLINE void deal(i64 batch, i64 start, int length, bool is_dealt) const {
    constexpr int kTeams = kLargestTeam / kTeam;
    if constexpr (kTeams == kWarp) {
      if (is_dealt) {
        Row row = row_of(batch + lane_id(), start, length);
        run_passes<1>(row, true);
      }
    } else {
      for (u32 pending = __ballot_sync(~0U, is_dealt); pending != 0;) {
        u32 mine = 0;
        UNROLL
        for (int team = 0; team < kTeams; ++team) {
          mine = team == lane_id() / (kWarp / kTeams) ? pending : mine;
          pending &= pending - 1;
        }
        const int owner = greater(__ffs(mine) - 1, 0);
        const int own_length = __shfl_sync(~0U, length, owner);
        Row row = row_of(batch + owner, __shfl_sync(~0U, start, owner), mine != 0 ? own_length : 0);
        run_passes<kTeam>(row, mine != 0);
      }
    }
  }

  // Brings the items that come next into the L2 cache. Wide ones have enough bytes in flight.
  INLINE void fetch_ahead(i64 from, i64 needed, i64& fetched_to) const {
    constexpr int kAhead = 128, kSpan = 512;
    if (P::kLanes == 1 && from < needed + kAhead) {
      P::prefetch(call_, lesser(from + lane_id() * (kSpan / kWarp), call_.items - 1));
      fetched_to = from + kSpan;
    }
  }

  INLINE void run_short_lists(i64 first, i64 last) const {
    constexpr int kMostAlone = 16;
    constexpr int kMiddleTeam = 8;
    constexpr int kMostInMiddle = kLargestTeam > kMiddleTeam ? 256 : kMostAlone;
    const auto bound_at = [&](i64 row) { return load(offsets_ + lesser(row, last)); };
    i64 fetched_to = 0;
    auto coming_start = bound_at(first + lane_id());
    auto coming_stop = bound_at(first + lane_id() + 1);
    for (i64 batch = first; batch < last; batch += kWarp) {
      const i64 start = lesser(greater<i64>(coming_start, origin_), end_);
      const i64 size = lesser(greater<i64>(coming_stop, start), end_) - start;
      const i64 row = batch + lane_id();
      coming_start = bound_at(row + kWarp);
      coming_stop = bound_at(row + kWarp + 1);
      fetch_ahead(greater(fetched_to, __shfl_sync(~0U, start, 0)),
                  __shfl_sync(~0U, start + size, kWarp - 1), fetched_to);
      const int length = row < last && size <= call_.tile_length ? static_cast<int>(size) : -1;
      if constexpr (kLargestTeam == 1) {
        deal<1>(batch, start, length, length >= 0);
      } else {
        // A few lists among empty ones fill one round of teams, and need no loop of their own.
        const bool are_few =
            __popc(__ballot_sync(~0U, length > 0)) <= 2 * kLargestTeam / kMiddleTeam;
        const int most_alone = are_few && kLargestTeam > kMiddleTeam ? 0 : kMostAlone;
        deal<1>(batch, start, length, length >= !P::kStoresRows && length <= most_alone);
        if constexpr (kLargestTeam > kMiddleTeam) {
          deal<kMiddleTeam>(batch, start, length, length > most_alone && length <= kMostInMiddle);
        }
        deal<kLargestTeam>(batch, start, length, length > kMostInMiddle);
      }
    }
  }
#else
  INLINE void run_short_lists(i64 first, i64 last) const {
    for (i64 index = first; index < last; ++index) {
      const i64 start = bound(index);
      const i64 length = greater<i64>(bound(index + 1) - start, 0);
      if (length <= call_.tile_length) {
        Row row = row_of(index, start, length);
        run_passes<1>(row, true);
      }
    }
  }
#endif

  INLINE void store_outside(i64 tile) const {
    const i64 from = tile * call_.tile_length;
    const i64 to = lesser(from + call_.tile_length, call_.items);
    if (P::kStoresItems && (from < origin_ || to > end_)) {
      for (i64 item = from + rank<kLargestTeam>(); item < to; item += kLargestTeam) {
        if (item < origin_ || item >= end_) {
          P::outside(call_, lane_, item);
        }
      }
    }
  }

  template <int kPass>
  static INLINE constexpr i64 bytes_before() {
    if constexpr (kPass == 0) {
      return 0;
    } else {
      return bytes_before<kPass - 1>() + 2 * P::kLanes * P::template kStateBytes<kPass - 1>;
    }
  }

  // For piece `k` of the list that begins in tile `home`. Piece 0's ends up with the whole state.
  template <int kPass>
  INLINE State<kPass>* slot(i64 home, i64 k) const {
    constexpr int kBytes = P::template kStateBytes<kPass>;
    static_assert(sizeof(State<kPass>) <= kBytes);
    const i64 place = (2 * (home + k) + (k == 0)) * P::kLanes + lane_id() % P::kLanes;
    char* const states = call_.states + bytes_before<kPass>() * call_.tiles;
    return reinterpret_cast<State<kPass>*>(states + place * kBytes);
  }

  // Computes the values of a long list again, from the states that its earlier passes left.
  template <int kPasses>
  INLINE void recall(Row& row, i64 home) const {
    if constexpr (kPasses > 0) {
      recall<kPasses - 1>(row, home);
      P::finish(call_, lane_, row, fetched(slot<kPasses - 1>(home, 0)), false);
    }
  }

  template <int kPass>
  INLINE void run_piece(i64 index, i64 tile) const {
    const i64 start = bound(index);
    const i64 length = bound(index + 1) - start;
    const i64 place = place_of(index, start);
    const i64 from = greater<i64>(tile * call_.tile_length - place, 0);
    const i64 to = lesser((tile + 1) * call_.tile_length - place, length);
    if (length <= call_.tile_length || from >= to) {
      return;
    }
    const i64 home = place / call_.tile_length;
    Row row = row_of(index, start, length);
    recall<kPass>(row, home);
    State<kPass> state = fold<kPass, kLargestTeam>(row, start + from, static_cast<int>(to - from));
    if constexpr (P::template kStateBytes<kPass> > 0) {
      const i64 pieces = (place + length - 1) / call_.tile_length - home + 1;
      if (!combine_pieces<kPass>(state, home, tile - home, pieces)) {
        return;
      }
    } else if (tile != home) {
      return;
    }
    P::finish(call_, lane_, row, state, rank<kLargestTeam>() == 0);
  }

  // Goes up a tree of pieces for as long as this one is the last of its group to arrive. True if it
  // reaches the top, with the state of the whole list.
  template <int kPass>
  INLINE bool combine_pieces(State<kPass>& state, i64 home, i64 k, i64 pieces) const {
    for (i64 stride = 1;; stride *= kFan) {
      if (rank<kLargestTeam>() == 0) {
        *slot<kPass>(home, k) = state;
      }
      if (stride >= pieces) {
        return true;
      }
      k -= k & (kFan * stride - 1);
      int members = 1;
      while (members < kFan && k + members * stride < pieces) {
        ++members;
      }
      if (members > 1) {
        u32* const counter = call_.arrivals + home + k + stride;  // which serves no other group
        if (arrive(counter) != members - 1) {
          return false;
        }
        *counter = 0;
        state = {};
        for (int member = rank<kLargestTeam>(); member < members; member += kLargestTeam) {
          state.combine(fetched(slot<kPass>(home, k + member * stride)));
        }
        join<P::kLanes, kWarp>(state);
#ifdef __CUDA_ARCH__
        __syncwarp();
#endif
      }
    }
  }

  const Call& call_;
  const typename P::Offset* offsets_;
  i64 origin_;
  i64 end_;
  Lane lane_;
};

#ifdef __CUDA_ARCH__
template <class P, int kPhase>
INLINE void run_phase(const Call& call) {
  const i64 thread = i64{blockIdx.x} * blockDim.x + threadIdx.x;
  if constexpr (kPhase == 0) {
    if (thread < call.tiles) {
      Schedule<P>(call).cut(thread);
    }
  } else if (thread / kWarp < call.tiles) {
    Schedule<P>(call).template run<kPhase - 1>(thread / kWarp);
  }
}

#define FUSED_PHASE(k)                                     \
  extern "C" __global__ void __launch_bounds__(128)        \
      phase##k(const __grid_constant__ fused::Call call) { \
    fused::run_phase<fused::Program, k>(call);             \
  }
#else
template <class P, int kPhase = 0>
INLINE void run_phase(const Call& call, int phase, i64 begin, i64 end) {
  if constexpr (kPhase <= P::kPasses) {
    if (phase != kPhase) {
      return run_phase<P, kPhase + 1>(call, phase, begin, end);
    }
    const Schedule<P> schedule(call);
    for (i64 tile = begin; tile < end; ++tile) {
      if constexpr (kPhase == 0) {
        schedule.cut(tile);
      } else {
        schedule.template run<kPhase - 1>(tile);
      }
    }
  }
}

// The copy of the call tells the compiler that no store changes it.
#define FUSED_ENTRY                                                                \
  extern "C" void run_tiles(const fused::Call* shared, int phase, long long begin, \
                            long long end) {                                       \
    const fused::Call call = *shared;                                              \
    fused::run_phase<fused::Program>(call, phase, begin, end);                     \
  }
#endif

}  // namespace fused
