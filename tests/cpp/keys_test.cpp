// Integer keys and hashing through the public header, on each device.
#include <ATen/Context.h>
#include <ATen/ops/tensor.h>
#include <gtest/gtest.h>
#include <torch_ops/torch_ops.h>

namespace keys_test {

namespace ops = torch_ops;
using at::Tensor;
using Longs = std::vector<int64_t>;

#ifdef TORCH_OPS_WITH_CUDA
constexpr bool kBuiltWithCuda = true;
#else
constexpr bool kBuiltWithCuda = false;
#endif

Longs listed(const Tensor& tensor) {
  const Tensor host = tensor.cpu().contiguous();
  return {host.const_data_ptr<int64_t>(), host.const_data_ptr<int64_t>() + host.numel()};
}

class Keys : public testing::TestWithParam<at::DeviceType> {
 protected:
  void SetUp() override {
    if (GetParam() == at::kCUDA && !(kBuiltWithCuda && at::hasCUDA())) {
      GTEST_SKIP() << "needs a GPU and a CUDA build";
    }
  }

  static Tensor of(const Longs& items, at::ScalarType dtype = at::kLong) {
    return at::tensor(items).to(dtype).to(GetParam());
  }

  // "" and "a"
  static ops::Strings words() {
    return ops::Strings::from_offsets(of({'a'}, at::kByte), of({0, 0, 1}));
  }
};

TEST_P(Keys, IntegersAreEqualByValue) {
  constexpr int64_t kLarge = int64_t{1} << 60;
  const ops::Integers vocab{of({kLarge, -1}).view(at::kUInt64)};
  const ops::Integers queries{of({kLarge + 1, kLarge, -1, kLarge}), of({1, 1, 1, 0}, at::kBool)};
  const Tensor index = ops::build_integer_index(vocab);
  EXPECT_EQ(listed(ops::lookup_integers(queries, vocab, index, {.unknown = 9, .null = 8})),
            (Longs{9, 0, 9, 8}));
  EXPECT_EQ(listed(ops::index_in_integers({of({-3, 7}, at::kChar)}, {of({7, -3, 7})})),
            (Longs{1, 2}));
}

TEST_P(Keys, UniqueIntegers) {
  const ops::Integers ids{of({7, 3, 7, 5}, at::kInt), of({1, 1, 1, 0}, at::kBool)};
  const auto [first_rows, counts, inverse] = ops::unique_integers(ids);
  EXPECT_EQ(listed(first_rows), (Longs{0, 1}));
  EXPECT_EQ(listed(counts), (Longs{2, 1}));
  EXPECT_EQ(listed(inverse), (Longs{0, 1, 0, -1}));
  const auto bounded = ops::unique_integers_bounded(ids, 3);
  EXPECT_EQ(listed(std::get<0>(bounded)), (Longs{0, 1, -1}));
  EXPECT_EQ(listed(std::get<3>(bounded)), (Longs{2}));
}

// The expected buckets are those of the xxhash package.
TEST_P(Keys, HashBuckets) {
  const ops::Strings view = ops::Strings::from_ranges(words().data, of({0, 0}), of({1, 0}));
  EXPECT_EQ(listed(ops::hash_buckets(words(), 1000)), (Longs{921, 955}));
  EXPECT_EQ(listed(ops::hash_buckets(view, 1000)), (Longs{955, 921}));
  EXPECT_EQ(listed(ops::hash_buckets(ops::Integers{of({7, -1}, at::kShort)}, 1000, ~uint64_t{0})),
            (Longs{305, 537}));
}

TEST_P(Keys, Cross) {
  const ops::Integers hours{of({9, 17}), of({0, 1}, at::kBool)};
  EXPECT_EQ(listed(ops::cross({words(), hours}, 1000, 5)), (Longs{-1, 694}));
  const ops::Strings view = ops::Strings::from_ranges(words().data, of({0, 0}), of({1, 0}));
  EXPECT_EQ(listed(ops::cross({view}, 1000)), (Longs{955, 921}));
  EXPECT_THROW(ops::cross({words(), ops::Integers{of({9})}}, 1000), c10::Error);
}

INSTANTIATE_TEST_SUITE_P(OnEachDevice, Keys, testing::Values(at::kCPU, at::kCUDA),
                         [](const auto& info) { return c10::DeviceTypeName(info.param, true); });

}  // namespace keys_test
