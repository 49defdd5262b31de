#include "attention/batches.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/tensor.h>

#include <algorithm>
#include <bit>
#include <map>
#include <span>

#include "op/autograd.h"
#include "op/readback.h"
#include "op/tensor_views.h"
#include "torch_ops/lists.h"

namespace torch_ops::attending {
namespace {

constexpr int64_t kMostLists = 65535;     // of a grid's second and third dimension
constexpr int64_t kUsualCells = 1 << 28;  // of float32 scratch, unless the input is large too
constexpr int64_t kMostCells = 1 << 30;   // which kernels index in 32 bits
constexpr int64_t kBlockRows = 128;       // the kernels round each list up to this
constexpr int64_t kMostIdleBlocks = 3;    // for each that has work, before lists go by length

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
std::vector<Layout> read_layouts(const Arguments& args, std::span<const Side* const> sides,
                                 Tensor& storage) {
  std::vector<Layout> layouts(sides.size());
  std::vector<Tensor> parts;
  for (size_t i = 0; i < sides.size(); ++i) {
    const Side& side = *sides[i];
    parts.push_back(side.offsets.to(at::kLong));
    if (side.valid.has_value()) {
      auto [kept, offsets, needed] =
          drop_none_index_bounded(side.offsets, *side.valid, side.items, false);
      layouts[i].kept = std::move(kept);
      parts.push_back(std::move(offsets));
    }
  }
  storage = (parts.size() == 1 ? parts[0] : at::cat(parts)).cpu().contiguous();
  const int64_t entries = parts[0].size(0);
  int64_t next = 0;
  for (size_t i = 0; i < sides.size(); ++i) {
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
  std::vector<int32_t> offsets{0};
  offsets.reserve(lists.size() + 1);
  std::vector<int64_t> starts;  // of the runs of lists that lie end to end
  std::vector<int64_t> stops;
  for (const int64_t list : lists) {
    const int64_t length = layout.length(list);
    args.require(length < INT32_MAX - kBlockRows, "list ", list, " is too long, with ", length,
                 " items");
    rows.size += length;
    offsets.push_back(static_cast<int32_t>(rows.size));
    rows.longest = greater(rows.longest, length);
    if (stops.empty() || stops.back() != layout.offsets[list]) {
      starts.push_back(layout.offsets[list]);
      stops.emplace_back();
    }
    stops.back() = layout.offsets[list + 1];
  }
  rows.first = starts[0];
  rows.bounds = at::tensor(offsets).to(args.device(), at::kInt, /*non_blocking=*/true);
  if (starts.size() > 1) {
    const auto uploaded = [&](const std::vector<int64_t>& bounds) {
      return at::tensor(bounds).to(args.device(), at::kLong, /*non_blocking=*/true);
    };
    rows.index =
        std::get<0>(expand_ranges_bounded(uploaded(starts), uploaded(stops), rows.size, false));
  }
  if (layout.kept.defined()) {
    rows.index = rows.taken_from(layout.kept);
  }
  return rows;
}

}  // namespace

Tensor BatchRows::taken_from(const Tensor& all) const {
  return index.defined() ? std::get<0>(take(all, index, false)) : all.narrow(0, first, size);
}

void BatchRows::put(const Tensor& part, Tensor& all, int64_t count) const {
  if (!index.defined() && size == count) {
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
    all.narrow(0, first, size).copy_(part);
  }
}

std::vector<Batch> make_batches(const Arguments& args, const Side& queries, const Side& keys,
                                Lengths lengths, bool causal, int64_t cells_per_row) {
  Tensor storage;
  const bool is_one_layout = queries.offsets.is_same(keys.offsets) && queries.items == keys.items &&
                             or_undefined(queries.valid).is_same(or_undefined(keys.valid));
  const std::array sides{&queries, &keys};
  const std::vector<Layout> layouts =
      read_layouts(args, std::span(sides).first(is_one_layout ? 1 : 2), storage);
  const Layout& q = layouts.front();
  const Layout& k = layouts.back();
  const bool by_size = lengths == Lengths::kSimilar && std::ranges::any_of(layouts, is_skewed);
  const auto class_of = [&](int64_t length) -> int64_t {
    if (lengths == Lengths::kEqual) {
      return length;
    }
    const auto blocks = static_cast<uint64_t>((length - 1) / kBlockRows);
    return by_size ? static_cast<int64_t>(std::bit_width(blocks)) : 0;
  };
  std::map<std::pair<int64_t, int64_t>, std::vector<int64_t>> classes;
  auto last = classes.end();
  for (int64_t list = 0; list + 1 < std::ssize(q.offsets); ++list) {
    args.require(!causal || q.length(list) == k.length(list),
                 "causal attention needs a key for each query, but list ", list, " has ",
                 q.length(list), " queries and ", k.length(list), " keys");
    if (q.length(list) > 0 && k.length(list) > 0) {
      const std::pair own{class_of(q.length(list)), class_of(k.length(list))};
      last = last != classes.end() && last->first == own ? last : classes.try_emplace(own).first;
      last->second.push_back(list);
    }
  }
  const int64_t padding = lengths == Lengths::kSimilar ? kBlockRows : 0;
  const int64_t cells = greater<int64_t>(cells_per_row, 1);
  const int64_t most_rows = clamp(4 * queries.items, kUsualCells / cells, kMostCells / cells);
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
      const BatchRows own = rows_of(args, q, rest.first(count));
      batches.push_back({own, is_one_layout ? own : rows_of(args, k, rest.first(count))});
      rest = rest.subspan(count);
    }
  }
  return batches;
}

}  // namespace torch_ops::attending
