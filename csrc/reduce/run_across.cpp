// Lays out the bands and passes of a reduction across lists (across.h).
#include "reduce/run_reducer.h"

namespace torch_ops {
namespace {

// How many positions of lists, held or not, a band may span for each item and list of the buffer.
constexpr int64_t kVisits = 8;

// Where a band cannot take all the positions, the first is narrow: it has the most lists.
int64_t band_width(const Members& members, int64_t positions_left) {
  const int64_t size = saturating_add(members.lists.items, members.lists.count);
  const int64_t fitting = saturating_multiply(kVisits, size) / greater<int64_t>(members.most, 1);
  if (fitting >= positions_left || members.most <= AcrossPass::kChunk) {
    return positions_left;
  }
  return members.numbers == nullptr ? fitting / 4 : fitting;
}

void run_band(const Arguments& args, const Launcher& run, const ErasedReducer& reducer,
              AcrossPass pass) {
  const ErasedReducer::Dtypes native = reducer.dtypes(pass.in.values.dtype);
  const int64_t state_bytes = run.is_cuda() ? native.cuda_state_bytes : native.cpu_state_bytes;
  Tensor below;
  for (; pass.chunks() > 1; ++pass.level) {
    Tensor states = args.empty({pass.chunks(), pass.cells, state_bytes}, at::kByte);
    pass.to = states.mutable_data_ptr();
    reducer.run_across(run, pass);
    pass.from = std::exchange(pass.to, nullptr);
    below = std::move(states);
  }
  reducer.run_across(run, pass);
}

}  // namespace

void run_across(const Arguments& args, const Launcher& run, const ErasedReducer& reducer,
                const ReduceInput& in, const ReduceOutput& out, int64_t width) {
  Members members{in.lists, in.lists.count};
  std::tuple<Tensor, Tensor> storage;  // of `members`
  for (int64_t position = 0; position < width && in.values.columns > 0;) {
    if (position > 0) {
      const int64_t most = lesser(members.most, in.lists.items / (position + 1));
      const Tensor ranks = args.empty({members.most + 1}, at::kLong);
      const Tensor numbers = args.empty({most + 1}, at::kLong);  // never null
      run.scan(members.most, Reaches{members, position}, {data_of(ranks), most});
      run.for_each(members.most, KeepMembers{members, data_of(ranks), data_of(numbers)});
      members = {in.lists, most, data_of(numbers), data_of(ranks) + members.most};
      storage = {ranks, numbers};
    }
    const int64_t positions = band_width(members, width - position);
    run_band(args, run, reducer, {in, out, members, position, positions * in.values.columns});
    position += positions;
  }
}

}  // namespace torch_ops
