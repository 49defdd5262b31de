#include "attention/batches.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include <bit>
#include <map>
#include <span>

#include "op/readback.h"
#include "op/tensor_views.h"
#include "torch_ops/lists.h"

namespace torch_ops::attending {
namespace {

constexpr int64_t kMostLists = 65535;    // of a grid's second and third dimension
constexpr int64_t kMostCells = 1 << 28;  // of float32 scratch, which kernels index in 32 bits
constexpr int64_t kBlockRows = 128;      // the kernels round each list up to this
constexpr int64_t kMostIdleBlocks = 3;   // for each that has work, before lists go by length

// A side as the host sees it, after its missing items have been dropped.
struct Layout {
  std::span<const int64_t> offsets;
  Tensor kept;  // the rows that `offsets` count; undefined if they count all rows

  int64_t length(int64_t list) const { return offsets[list + 1] - offsets[list]; }
};

void check_on_host(const char* op, Name name, const Tensor& offsets, int64_t items) {
  const Arguments on_host(op, name, offsets);
  const Launcher run(on_host);
  Readback readback(on_host, run, true);
  readback.check_offsets(name, lists_view(offsets, items));
  readback.wait();
}

// `storage` comes to hold what the results view.
std::array<Layout, 2> read_layouts(const Arguments& args, const std::array<const Side*, 2>& sides,
                                   Tensor& storage) {
  std::array<Layout, 2> layouts;
  std::vector<Tensor> parts;
  for (const int i : {0, 1}) {
    const Side& side = *sides[i];
    parts.push_back(side.offsets.to(at::kLong));
    if (side.valid.has_value()) {
      auto [kept, offsets, needed] =
          drop_none_index_bounded(side.offsets, *side.valid, side.items, false);
      layouts[i].kept = std::move(kept);
      parts.push_back(std::move(offsets));
    }
  }
  storage = at::cat(parts).cpu();
  const int64_t entries = parts[0].size(0);
  int64_t next = 0;
  for (const int i : {0, 1}) {
    check_on_host(args.op(), i == 0 ? "q_offsets" : "k_offsets", storage.narrow(0, next, entries),
                  sides[i]->items);
    Layout& layout = layouts[i];
    layout.offsets = {data_of(storage) + next, static_cast<size_t>(entries)};
    next += entries;
    if (layout.kept.defined()) {
      const std::span<const int64_t> present(data_of(storage) + next, entries);
      next += entries;
      if (present.back() == layout.offsets.back() - layout.offsets.front()) {
        layout.kept.reset();
      } else {
        layout.offsets = present;
      }
    }
  }
  return layouts;
}

// Whether one grid for the longest list would leave most of its blocks idle.
bool is_skewed(const Layout& layout) {
  int64_t blocks = 0;
  int64_t most = 0;
  int64_t lists = 0;
  for (int64_t list = 0; list + 1 < std::ssize(layout.offsets); ++list) {
    const int64_t own = ceil_div(layout.length(list), kBlockRows);
    blocks += own;
    most = greater(most, own);
    lists += own > 0 ? 1 : 0;
  }
  return lists * most > (1 + kMostIdleBlocks) * blocks;
}

BatchRows rows_of(const Arguments& args, const Layout& layout, std::span<const int64_t> lists) {
  BatchRows rows;
  std::vector<int64_t> starts;  // of the runs of lists that lie end to end
  std::vector<int64_t> stops;
  for (const int64_t list : lists) {
    const int64_t length = layout.length(list);
    args.require(length < INT32_MAX - kBlockRows, "list ", list, " is too long, with ", length,
                 " items");
    rows.offsets.push_back(static_cast<int32_t>(rows.size() + length));
    rows.longest = greater(rows.longest, length);
    if (stops.empty() || stops.back() != layout.offsets[list]) {
      starts.push_back(layout.offsets[list]);
      stops.emplace_back();
    }
    stops.back() = layout.offsets[list + 1];
  }
  rows.first = starts[0];
  if (starts.size() > 1) {
    const auto uploaded = [&](const std::vector<int64_t>& bounds) {
      return at::tensor(bounds).to(args.device(), at::kLong, /*non_blocking=*/true);
    };
    rows.index =
        std::get<0>(expand_ranges_bounded(uploaded(starts), uploaded(stops), rows.size(), false));
  }
  if (layout.kept.defined()) {
    rows.index = rows.taken_from(layout.kept);
  }
  return rows;
}

}  // namespace

Tensor BatchRows::taken_from(const Tensor& all) const {
  return index.defined() ? std::get<0>(take(all, index, false)) : all.narrow(0, first, size());
}

void BatchRows::put(const Tensor& part, Tensor& all, int64_t count) const {
  if (!index.defined() && size() == count) {
    all = part.contiguous();
    return;
  }
  if (!all.defined()) {
    c10::DimVector shape(part.sizes());
    shape[0] = count;
    all = part.new_zeros(shape);
  }
  if (index.defined()) {
    all.index_copy_(0, index, part);
  } else {
    all.narrow(0, first, size()).copy_(part);
  }
}

std::vector<Batch> make_batches(const Arguments& args, const Side& queries, const Side& keys,
                                Lengths lengths, bool causal, int64_t cells_per_row) {
  Tensor storage;
  const std::array<Layout, 2> layouts = read_layouts(args, {&queries, &keys}, storage);
  const Layout& q = layouts[0];
  const Layout& k = layouts[1];
  const bool by_size = lengths == Lengths::kSimilar && (is_skewed(q) || is_skewed(k));
  const auto class_of = [&](int64_t length) -> int64_t {
    if (lengths == Lengths::kEqual) {
      return length;
    }
    const auto blocks = static_cast<uint64_t>((length - 1) / kBlockRows);
    return by_size ? static_cast<int64_t>(std::bit_width(blocks)) : 0;
  };
  std::map<std::pair<int64_t, int64_t>, std::vector<int64_t>> classes;
  for (int64_t list = 0; list + 1 < std::ssize(q.offsets); ++list) {
    args.require(!causal || q.length(list) == k.length(list),
                 "causal attention needs a key for each query, but list ", list, " has ",
                 q.length(list), " queries and ", k.length(list), " keys");
    if (q.length(list) > 0 && k.length(list) > 0) {
      classes[{class_of(q.length(list)), class_of(k.length(list))}].push_back(list);
    }
  }
  const int64_t padding = lengths == Lengths::kSimilar ? kBlockRows : 0;
  const int64_t most_rows = kMostCells / greater<int64_t>(cells_per_row, 1);
  std::vector<Batch> batches;
  for (const auto& [size, members] : classes) {
    for (std::span<const int64_t> rest(members); !rest.empty();) {
      int64_t count = 0;
      for (int64_t rows = 0; count < lesser(std::ssize(rest), kMostLists); ++count) {
        rows += greater(q.length(rest[count]), k.length(rest[count])) + padding;
        if (count > 0 && rows > most_rows) {
          break;
        }
      }
      batches.push_back({rows_of(args, q, rest.first(count)), rows_of(args, k, rest.first(count))});
      rest = rest.subspan(count);
    }
  }
  return batches;
}

}  // namespace torch_ops::attending
