#include "pool/run_pool.h"

#include "op/readback.h"
#include "op/sort_by_key.h"
#include "op/tensor_views.h"
#include "pool/cpu/wide_lane.h"
#include "pool/gradient_rules.h"

namespace torch_ops {
namespace {

// Ids per node of the lowest tier. A GPU needs many short threads, and the CPU few passes.
constexpr int kLeafShiftOnCuda = 5;
constexpr int kLeafShiftOnCpu = 6;

// Narrower rows are not worth the CPU's loop over a width that is known only at run time.
constexpr int64_t kFewestWideBytes = 32;

enum class LaneKind : uint8_t { kColumn, kWord, kWide };

template <class Body>
void visit_table_type(at::ScalarType dtype, const Body& body) {
#define TORCH_OPS_VISIT(T)       \
  if (dtype == kScalarType<T>) { \
    body(Tag<T>{});              \
  }
  TORCH_OPS_FOR_EACH_TABLE_TYPE(TORCH_OPS_VISIT)
#undef TORCH_OPS_VISIT
}

// A call's view for the rules, with the memory behind it.
struct Feature {
  Tensor table;
  Tensor ids;
  Pooling job{};
  LaneKind lane = LaneKind::kColumn;

  Feature(const Arguments& args, const PoolCall& call, PoolMode mode)
      : table(with_contiguous_rows(call.bags.table)), ids(flat_index(call.bags.ids).contiguous()) {
    const bool on_cuda = args.device().is_cuda();
    job.table = table.const_data_ptr();
    job.table_stride = table.stride(0);
    job.columns = columns_of(table);
    job.ids = {index_view(ids), mask_view(call.bags.id_valid), table.size(0)};
    if (call.bags.weights.has_value()) {
      job.weights = call.bags.weights->const_data_ptr();
      job.weight_stride = call.bags.weights->stride(0);
    }
    job.bags = lists_view(call.bags.offsets, ids.size(0));
    job.tree = ListTree(ids.size(0), on_cuda ? kLeafShiftOnCuda : kLeafShiftOnCpu);
    job.out = call.out.mutable_data_ptr();
    job.positions = data_or_null(call.positions);
    job.divides = mode == PoolMode::kMean;
    if (!on_cuda && job.columns * table.element_size() >= kFewestWideBytes) {
      lane = LaneKind::kWide;
    } else if (word_bytes({&table}) == sizeof(Word16)) {
      lane = LaneKind::kWord;
    }
  }

  // Where the parts of its nodes start, each at a whole word, and where the last ends.
  std::array<int64_t, 5> node_layout(PoolMode mode) const {
    const bool with_winners = mode == PoolMode::kMax;
    const int64_t slots = job.tree.slots();
    const int64_t cells = slots * job.columns;
    const std::array<int64_t, 4> bytes{cells * greater<int64_t>(table.element_size(), 4),
                                       with_winners ? cells * 8 : 0, slots * 8, slots};
    std::array<int64_t, 5> starts{};
    for (size_t part = 0; part < bytes.size(); ++part) {
      starts[part + 1] = starts[part] + ceil_div<int64_t>(bytes[part], 16) * 16;
    }
    return starts;
  }
};

// One buffer for all the features.
Tensor allocate_nodes(const Arguments& args, std::span<Feature> features, PoolMode mode) {
  int64_t bytes = 0;
  for (const Feature& feature : features) {
    bytes += feature.node_layout(mode).back();
  }
  if (bytes == 0) {
    return {};
  }
  Tensor nodes = args.empty({bytes}, at::kByte);
  auto* next = data_of<uint8_t>(nodes);
  for (Feature& feature : features) {
    const auto starts = feature.node_layout(mode);
    const auto at = [&](int part) -> void* { return next + starts[part]; };
    feature.job.node_values = at(0);
    feature.job.node_winners = static_cast<int64_t*>(at(1));
    feature.job.node_counts = static_cast<int64_t*>(at(2));
    feature.job.node_is_whole = static_cast<bool*>(at(3));
    next += starts.back();
  }
  return nodes;
}

// Runs rules that do not depend on each other: on CUDA several to a launch, and on the CPU at once.
template <class Rule, bool kRunsOnCuda = kWithCuda>
class Batch {
 public:
  explicit Batch(const Launcher& run) : run_(run) {}

  // `work` counts the cheap steps of all the threads.
  void add(const Rule& rule, int64_t threads, int64_t work) {
    if (threads == 0) {
      return;
    }
    if (!run_.is_cuda()) {
      return run_on_cpu(rule, threads, work);
    }
    pending_.rules[pending_.count] = rule;
    pending_.threads[pending_.count] = threads;
    if (++pending_.count == Several<Rule>::kMost) {
      flush();
    }
  }

  void flush() {
    if constexpr (kRunsOnCuda) {
      if (pending_.count > 0) {
        cuda::for_each_of(pending_);
      }
    }
    pending_.count = 0;
  }

 private:
  static void run_on_cpu(const Rule& shared, int64_t threads, int64_t work) {
    const int64_t grain = ceil_div(cpu::kGrain, 1 + work / threads);
    cpu::parallel_for(threads, grain, [&](int64_t begin, int64_t end) {
      cpu::with_known_indices(shared, [=](const Rule rule) {
        for (int64_t thread = begin; thread < end; ++thread) {
          rule(thread);
        }
      });
    });
  }

  const Launcher& run_;
  Several<Rule> pending_;
};

void survey_bags(const Launcher& run, at::ArrayRef<Feature> features, int64_t* met_id_beyond) {
  constexpr int64_t kStepsPerThread = 32;
  Batch<SurveyBags> batch(run);
  for (const Feature& feature : features) {
    const Pooling& job = feature.job;
    const SurveyBags survey{job.tree,        {job.ids, job.bags}, job.node_is_whole,
                            job.node_counts, met_id_beyond,       run.is_cuda() ? 32 : 1};
    batch.add(survey, survey.threads(), survey.threads() * kStepsPerThread);
  }
  batch.flush();
}

template <class T, class Lane, bool kLargest>
void climb(const Launcher& run, at::ArrayRef<Feature> features, LaneKind lane) {
  using Pass = PoolPass<T, Lane, kLargest>;
  Batch<Pass, kWithCuda && !Lane::kIsWide> batch(run);
  bool any_left = true;
  for (int highest = 0; any_left; ++highest) {
    any_left = false;
    for (const Feature& feature : features) {
      const ListTree& tree = feature.job.tree;
      if (feature.table.scalar_type() == kScalarType<T> && feature.lane == lane &&
          highest <= tree.top()) {
        const Pass pass = Pass::of(feature.job, highest);
        const int64_t rows = tree.count(pass.is_last() ? 0 : highest);
        batch.add(pass, pass.threads(), rows * feature.job.columns);
        any_left = any_left || !pass.is_last();
      }
    }
    batch.flush();
  }
}

template <bool kLargest>
void pool_all(const Launcher& run, at::ArrayRef<Feature> features) {
#define TORCH_OPS_CLIMB(T)                                          \
  climb<T, ColumnLane, kLargest>(run, features, LaneKind::kColumn); \
  climb<T, WordLane<T>, kLargest>(run, features, LaneKind::kWord);  \
  climb<T, WideLane, kLargest>(run, features, LaneKind::kWide);
  TORCH_OPS_FOR_EACH_TABLE_TYPE(TORCH_OPS_CLIMB)
#undef TORCH_OPS_CLIMB
}

}  // namespace

void run_pool(const Arguments& args, at::ArrayRef<PoolCall> calls, PoolMode mode, bool check) {
  const Launcher run(args);
  const auto count = static_cast<int64_t>(calls.size());
  Readback readback(args, run, check, count);
  c10::SmallVector<Feature, 1> features;
  features.reserve(count);
  for (const PoolCall& call : calls) {
    readback.check_offsets({"offsets", call.entry},
                           features.emplace_back(args, call, mode).job.bags);
  }
  const Tensor nodes = allocate_nodes(args, {features.data(), features.size()}, mode);
  survey_bags(run, features, readback.flag_slot());
  if (readback.wait() != 0) {
    Readback search(args, run, true, count);
    for (int64_t i = 0; i < count; ++i) {
      const Pooling& job = features[i].job;
      search.check({Name("ids", calls[i].entry)}, job.bags.items, CheckIds{job.ids, job.bags});
    }
    search.wait();
  }
  mode == PoolMode::kMax ? pool_all<true>(run, features) : pool_all<false>(run, features);
}

Occupied occupied_slots(const Arguments& args, const Tensor& ids, int64_t rows, const Tensor& slots,
                        int64_t size, bool carries_ids) {
  const Launcher run(args);
  const Tensor flat_ids = flat_index(ids);
  const Tensor flat_slots = flat_index(slots);
  const int64_t count = ids.size(0);
  const bool is_narrow = std::max({count, rows, size}) <= INT32_MAX;
  const Tensor keys = args.empty({count}, is_narrow ? at::kInt : at::kLong);
  const Tensor carried = args.empty({count}, keys.scalar_type());
  const auto make_keys = [&]<class Key>(Tag<Key>) {
    run.for_each(
        count, SlotKeys<Key>{index_view(flat_ids), index_view(flat_slots), size, carries_ids, rows,
                             data_of<Key>(keys), data_of<Key>(carried)});
  };
  is_narrow ? make_keys(Tag<int32_t>{}) : make_keys(Tag<int64_t>{});
  const auto [sorted, order] = sort_by_key(run, keys, size, carried);

  Readback readback(args, run, false);
  const Tensor runs_before = args.empty({count + 1}, at::kLong);
  run.scan(count, StartsRun{index_view(sorted), size},
           {data_of(runs_before), kMaxIndex, readback.size_slot()});
  const int64_t runs = readback.wait();
  Occupied occupied{args.empty({runs}, at::kLong), args.empty({runs + 1}, at::kLong), order};
  run.for_each(count + 1, WriteRuns{index_view(sorted), count, size, data_of(runs_before),
                                    data_of(occupied.slots), data_of(occupied.offsets)});
  return occupied;
}

void run_dot_rows(const Arguments& args, const Tensor& table, const Tensor& index,
                  const Tensor& other, const Tensor& other_index, const Tensor& out) {
  const Launcher run(args);
  const Tensor left = with_contiguous_rows(table);
  const Tensor right = with_contiguous_rows(other);
  const Tensor left_ids = flat_index(index);
  const Tensor right_ids = flat_index(other_index);
  visit_table_type(table.scalar_type(), [&]<class T>(Tag<T>) {
    const auto launch = [&]<class Lane>(Tag<Lane>) {
      run.for_each(
          out.size(0),
          DotRows<T, Lane>{{rows_view<T>(left), {index_view(left_ids), {}, left.size(0)}},
                           {rows_view<T>(right), {index_view(right_ids), {}, right.size(0)}},
                           columns_of(left),
                           data_of<T>(out)});
    };
    word_bytes({&left, &right}) == sizeof(Word16) ? launch(Tag<WordLane<T>>{})
                                                  : launch(Tag<ColumnLane>{});
  });
}

}  // namespace torch_ops
