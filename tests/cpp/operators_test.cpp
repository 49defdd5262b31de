// Every operator through the public header, on each device.
#include <ATen/Context.h>
#include <ATen/ops/tensor.h>
#include <gtest/gtest.h>
#include <torch_ops/torch_ops.h>

#include <cmath>
#include <string>

namespace operators_test {

namespace ops = torch_ops;
using at::Tensor;
using Numbers = std::vector<double>;
using std::get;

Numbers numbers(const Tensor& tensor) {
  const Tensor flat = tensor.detach().to(at::kCPU, at::kDouble).contiguous();
  return {flat.const_data_ptr<double>(), flat.const_data_ptr<double>() + flat.numel()};
}

#define EXPECT_HOLDS(tensor, ...) EXPECT_EQ(numbers(tensor), (Numbers{__VA_ARGS__}))

bool has_gpu() {
#ifdef TORCH_OPS_WITH_CUDA
  return at::hasCUDA();
#else
  return false;
#endif
}

class Operators : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (at::Device(GetParam()).is_cuda() && !has_gpu()) {
      GTEST_SKIP() << "needs a GPU and a CUDA build";
    }
    values = floats({4, 0, 2, 6});
    offsets = longs({0, 3, 3, 4});
    valid = longs({1, 0, 1, 1}).to(at::kBool);
  }

  static Tensor floats(const Numbers& items) {
    return at::tensor(items).to(at::Device(GetParam()));
  }
  static Tensor longs(const Numbers& items) { return floats(items).to(at::kLong); }

  static ops::Strings strings(const std::vector<std::string>& words) {
    Numbers bytes;
    Numbers ends{0};
    for (const std::string& word : words) {
      bytes.insert(bytes.end(), word.begin(), word.end());
      ends.push_back(static_cast<double>(bytes.size()));
    }
    return ops::Strings::from_offsets(floats(bytes).to(at::kByte), longs(ends));
  }

  static ops::Strings as_view(const ops::Strings& column) {
    return ops::Strings::from_ranges(column.data, column.bounds.slice(0, 0, -1),
                                     column.bounds.slice(0, 1));
  }

  Tensor values;  // [[4, 0, 2], [], [6]]
  Tensor offsets;
  Tensor valid;
};

TEST_P(Operators, Lookup) {
  const ops::Strings vocab = strings({"x", "x", "y"});
  const ops::Strings queries = strings({"y", "x", "z"});
  for (const ops::Strings& keys : {vocab, as_view(vocab)}) {
    const Tensor index = ops::build_index(keys);
    EXPECT_HOLDS(ops::lookup(queries, keys, index, {.unknown = 9}), 2, 1, 9);
    EXPECT_HOLDS(ops::index_in(queries, keys), 2, 1, -1);
    EXPECT_HOLDS(ops::lookup_many({queries, vocab}, {keys, keys}, {index, index})[1], 1, 1, 2);
    EXPECT_HOLDS(ops::index_in_many({queries, keys}, {keys, queries})[1], 1, 1, 0);
  }
  EXPECT_HOLDS(ops::remap_codes(longs({1, -1}).view({2, 1}), {longs({5, 6})}), 6, -1);
}

TEST_P(Operators, StringColumns) {
  const ops::Strings words = strings({"b", "a", "b"});
  for (const ops::Strings& column : {words, as_view(words)}) {
    EXPECT_HOLDS(get<1>(ops::unique_strings(column)), 2, 1);
    EXPECT_HOLDS(get<0>(ops::unique_strings_bounded(column, 3)), 0, 1, -1);
    EXPECT_HOLDS(ops::argsort_strings(column), 1, 0, 2);
    EXPECT_HOLDS(get<0>(ops::compact_strings(column)), 'b', 'a', 'b');
    EXPECT_HOLDS(get<1>(ops::compact_strings_bounded(column, 2)), 0, 1, 2, 2);
  }
}

TEST_P(Operators, EqualStrings) {
  const ops::Strings column = strings({"x", "xy", ""});
  EXPECT_HOLDS(ops::equal_strings(column, strings({"x", "xz", ""})), 1, 0, 1);
  EXPECT_HOLDS(ops::equal_strings(as_view(column), strings({"xy"})), 0, 1, 0);
}

TEST_P(Operators, Reducers) {
  EXPECT_HOLDS(ops::sum(values, offsets), 6, 0, 6);
  EXPECT_HOLDS(ops::prod(values, offsets, valid), 8, 1, 6);
  EXPECT_HOLDS(ops::weighted_sum(values, values, offsets), 20, 0, 36);
  EXPECT_HOLDS(ops::mean(values, {}), 3);
  EXPECT_HOLDS(ops::var(values, offsets)[0], 4);
  EXPECT_HOLDS(ops::std_dev(values, offsets, valid, 0)[0], 1);
  EXPECT_HOLDS(ops::logsumexp(values, offsets).slice(0, 1), -INFINITY, 6);
  EXPECT_HOLDS(ops::count(values, offsets, valid), 2, 0, 1);
  EXPECT_HOLDS(ops::count_nonzero(values, {}), 3);
  EXPECT_HOLDS(ops::any(values, offsets), 1, 0, 1);
  EXPECT_HOLDS(ops::all(values, offsets), 0, 1, 1);
  EXPECT_HOLDS(get<0>(ops::min(values, offsets)), 0, INFINITY, 6);
  EXPECT_HOLDS(get<1>(ops::max(values, offsets)), 1, 0, 1);
  EXPECT_HOLDS(get<0>(ops::ptp(values, offsets)), 4, 0, 0);
  EXPECT_HOLDS(ops::argmin(values, offsets), 1, -1, 0);
  EXPECT_HOLDS(ops::argmax(values, offsets), 0, -1, 0);
  EXPECT_HOLDS(ops::softmax(values.mul(0), offsets, valid), 0.5, 0, 0.5, 1);
  EXPECT_HOLDS(ops::cumsum(values, offsets), 4, 4, 6, 6);
  EXPECT_HOLDS(ops::broadcast(floats({7, 8, 9}), offsets, 4), 7, 7, 7, 9);
  const Tensor slots = get<0>(ops::align_lists(offsets, longs({0, 0, 0}), 1, 4));
  EXPECT_HOLDS(get<0>(ops::group_index(slots, 3)), 0, 3, 1, 2);
  EXPECT_HOLDS(ops::sum_across(values, offsets, 2), 10, 0);
  EXPECT_HOLDS(get<0>(ops::reduce_across(values, offsets, 4, "argmax")), 2, 0, 0, -1);
}

TEST_P(Operators, Backward) {
  values.set_requires_grad(true);
  get<0>(ops::max(values, offsets))[0].add(ops::sum(values, offsets)[2]).backward();
  EXPECT_HOLDS(values.grad(), 1, 0, 0, 1);
}

TEST_P(Operators, Offsets) {
  const Tensor out = longs({7, 7, 7});
  EXPECT_HOLDS(ops::counts_to_offsets(longs({2, 1})), 0, 2, 3);
  EXPECT_HOLDS(ops::flatten_offsets(longs({1, 3}), offsets), 3, 4);
  ops::flatten_offsets_into(out, longs({1, 3}), offsets);
  EXPECT_HOLDS(out, 3, 4, 7);
  EXPECT_HOLDS(ops::regular_size(longs({1, 3, 5})), 2);
  EXPECT_HOLDS(ops::regular_layout(offsets), 0, 3, 1, 0);
  EXPECT_HOLDS(ops::max_length(offsets), 3);
  EXPECT_HOLDS(ops::parents(offsets), 0, 0, 0, 2);
  EXPECT_HOLDS(get<1>(ops::parents_bounded(offsets, 2)), 4);
  EXPECT_HOLDS(ops::local_index(offsets, 5), 0, 1, 2, 0, -1);
  EXPECT_HOLDS(get<1>(ops::nonlocal_ranges(longs({0, -1, -1, 3}), 2)), 1, 4);
  ops::nonlocal_ranges_into(longs({0, 0}), out, longs({0, -1, -1, 3}), 2);
  EXPECT_HOLDS(out, 1, 4, 7);
}

TEST_P(Operators, PaddingAndDropping) {
  const Tensor out = longs({7, 7, 7, 7});
  EXPECT_HOLDS(get<0>(ops::pad_index(offsets, 1)), 0, 1, 2, -1, 3);
  EXPECT_HOLDS(get<1>(ops::pad_index_bounded(offsets, 1, 4)), 0, 3, 4, 4);
  ops::pad_index_into(out, longs({0, 0, 0, 0}), offsets, 1, {}, true);
  EXPECT_HOLDS(out, 0, -1, 3, 7);
  const Tensor padded = ops::to_padded(values, offsets, 3, values.new_ones({}));
  EXPECT_HOLDS(padded[2], 6, 1, 1);
  EXPECT_HOLDS(ops::from_padded(padded, offsets, 4), 4, 0, 2, 6);

  EXPECT_HOLDS(ops::drop_none_offsets(offsets, valid), 0, 2, 2, 3);
  EXPECT_HOLDS(ops::drop_none_offsets_by_index(offsets, longs({-1, -1, 0, 1})), 0, 1, 1, 2);
  ops::drop_none_offsets_into(out, offsets, valid);
  EXPECT_HOLDS(out, 0, 2, 2, 3);
  EXPECT_HOLDS(get<0>(ops::drop_none_index(offsets, valid)), 0, 2, 3);
  EXPECT_HOLDS(get<0>(ops::drop_none_index_bounded(offsets, valid, 4)), 0, 2, 3, -1);
  EXPECT_HOLDS(get<0>(ops::drop_none(values, offsets, valid)), 4, 2, 6);
  EXPECT_HOLDS(get<0>(ops::drop_none_bounded(values, offsets, valid, 2)), 4, 2);
}

TEST_P(Operators, Selection) {
  EXPECT_HOLDS(get<0>(ops::take(values, longs({3, -1}))), 6, 0);
  EXPECT_HOLDS(get<0>(ops::expand_ranges(longs({5, 1}), longs({7, 2}))), 5, 6, 1);
  EXPECT_HOLDS(get<2>(ops::expand_ranges_bounded(longs({5}), longs({7}), 1)), 2);
  EXPECT_HOLDS(ops::match_items(offsets, offsets.add(2), 4), 2, 3, 4, 5);
  EXPECT_HOLDS(ops::locate_rows(longs({-1, 0}), 3), 2, 0);
  EXPECT_HOLDS(ops::locate_items(offsets, longs({-1, 0}), longs({0, 1, 1, 2})), 2, 3);
  EXPECT_HOLDS(get<0>(ops::argcombinations(offsets, 2)), 0, 1, 0, 2, 1, 2);
  EXPECT_HOLDS(get<0>(ops::argcombinations_bounded(offsets, 3, 2)), 0, 1, 2, -1, -1, -1);
  EXPECT_HOLDS(get<1>(ops::argcartesian({offsets, offsets})), 0, 9, 9, 10);
  EXPECT_HOLDS(get<2>(ops::argcartesian_bounded({offsets, offsets}, 0)), 10);
  const Tensor late = longs({2, 2, 4});
  EXPECT_HOLDS(get<0>(ops::combination_index(late, 2)), 2, 3);
  EXPECT_HOLDS(get<0>(ops::combination_index_bounded(late, 2, 2)), 2, 3, -1, -1);
  EXPECT_HOLDS(get<0>(ops::cartesian_index({late, longs({0, 1, 2})})), 2, 1, 3, 1);
  EXPECT_HOLDS(get<0>(ops::cartesian_index_bounded({late, late}, 3)), 2, 2, 2, 3, 3, 2);
  EXPECT_HOLDS(get<1>(ops::count_combinations(late, 2)), 0, 0, 1);
  EXPECT_HOLDS(get<2>(ops::count_combinations_bounded(late, 1, 1)), 2);
  EXPECT_HOLDS(get<1>(ops::count_cartesian({late, late})), 0, 0, 4);
  EXPECT_HOLDS(get<1>(ops::count_cartesian_bounded({late, late}, 3)), 0, 0, 3);
}

TEST_P(Operators, Sorting) {
  EXPECT_HOLDS(get<0>(ops::sort(values, offsets, valid)), 2, 4, 0, 6);
  EXPECT_HOLDS(ops::argsort(values, offsets), 1, 2, 0, 0);
  EXPECT_HOLDS(get<0>(ops::topk(values, offsets, 1)), 0, 3, -1);
  EXPECT_HOLDS(ops::sort_index(values, offsets), 1, 2, 0, 3);
}

TEST_P(Operators, Copies) {
  const Tensor starts = longs({2, 0});
  const Tensor stops = longs({4, 3});
  EXPECT_HOLDS(get<0>(ops::copy_ranges({valid, values}, starts, stops, 1))[1], 6, 0, 2);
  EXPECT_HOLDS(get<1>(ops::copy_ranges_bounded({values}, starts, stops, 4)), 0, 2, 4);
  const Tensor others = longs({0, 0, 1, 2});
  EXPECT_HOLDS(get<0>(ops::concatenate_lists({values}, offsets, {values}, others))[0], 4, 0, 2, 4,
               6, 0);
  EXPECT_HOLDS(get<2>(ops::concatenate_lists_bounded({values}, offsets, {values}, others, 1)), 6);
}

TEST_P(Operators, Pooling) {
  const Tensor table = floats({1, 10, 100}).view({3, 1}).requires_grad_();
  const Tensor ids = longs({2, -1, 0, 2});
  EXPECT_HOLDS(ops::pool(table, ids, offsets, "mean"), 50.5, 0, 100);
  EXPECT_HOLDS(get<1>(ops::pool_argmax(table, ids, offsets)), 0, -1, 0);
  EXPECT_HOLDS(ops::pool_many({{table, ids, offsets}, {table, ids, offsets, values}})[1], 402, 0,
               600);
  ops::pool(table, ids, offsets, "sum", values, {}, /*sparse=*/true).sum().backward();
  ASSERT_TRUE(table.grad().is_sparse());
  EXPECT_HOLDS(table.grad().to_dense(), 2, 0, 10);
  EXPECT_THROW(ops::pool(table, longs({0, 0, 3, 0}), offsets), c10::IndexError);
}

TEST_P(Operators, Histogram) {
  const Tensor edges = floats({0, 2, 6});
  EXPECT_HOLDS(ops::histogram(values, offsets, edges), 1, 3);
  EXPECT_HOLDS(ops::histogram(values, {}, edges, valid, values), 0, 12);
}

TEST_P(Operators, HistogramOfLargeIntegers) {
  const Tensor times = longs({1, 50, 51, 101}).add(int64_t{1} << 60);
  const Tensor edges = ops::exact_equal_edges(times, {}, 2);
  EXPECT_HOLDS(ops::histogram(times, {}, edges), 2, 2);
  EXPECT_HOLDS(ops::bin_index(times, offsets, edges, valid), 0, -1, 1, 1);
  EXPECT_HOLDS(ops::histogram(times, {}, ops::equal_edges(times, {}, 1)), 4);
}

TEST_P(Operators, Errors) {
  EXPECT_NO_THROW(ops::check_offsets(offsets, 4));
  EXPECT_THROW(ops::check_offsets(offsets, 3), c10::Error);
  EXPECT_THROW(ops::check_ranges(longs({2}), longs({1}), 4), c10::Error);
  EXPECT_THROW(ops::check_capacity(offsets[3], 3), c10::Error);
  EXPECT_THROW(ops::take(values, longs({4})), c10::IndexError);
  try {
    ops::sum(values, longs({0, 3, 2}));
    ADD_FAILURE() << "decreasing offsets were accepted";
  } catch (const c10::Error& error) {
    EXPECT_EQ(error.msg(),
              "torch_ops::sum: offsets must not decrease, but offsets[2] = 2 follows 3");
  }
}

INSTANTIATE_TEST_SUITE_P(OnEachDevice, Operators, testing::Values("cpu", "cuda"),
                         [](const auto& info) { return info.param; });

}  // namespace operators_test
