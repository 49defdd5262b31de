// The text operators through the public header, and the code that only a GPU would otherwise run.
#include <ATen/Context.h>
#include <ATen/ops/tensor.h>
#include <gtest/gtest.h>
#include <torch_ops/torch_ops.h>

#include <random>
#include <string>

#include "text/blocks.h"
#include "text/byte_writer.h"
#include "text/normalize/normal_forms.h"
#include "text/utf8.h"

namespace text_test {

namespace ops = torch_ops;
using at::Tensor;
using Listed = std::vector<std::string>;
using Numbers = std::vector<int64_t>;
using std::get;

Numbers numbers(const Tensor& tensor) {
  const Tensor flat = tensor.to(at::kCPU, at::kLong).contiguous();
  return {flat.const_data_ptr<int64_t>(), flat.const_data_ptr<int64_t>() + flat.numel()};
}

Listed listed(const Tensor& data, const Tensor& starts, const Tensor& stops) {
  const Numbers bytes = numbers(data);
  Listed strings;
  for (int64_t row = 0; row < starts.size(0); ++row) {
    strings.emplace_back(bytes.begin() + numbers(starts)[row], bytes.begin() + numbers(stops)[row]);
  }
  return strings;
}

class TextOperators : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
#ifdef TORCH_OPS_WITH_CUDA
    const bool has_gpu = at::hasCUDA();
#else
    const bool has_gpu = false;
#endif
    if (at::Device(GetParam()).is_cuda() && !has_gpu) {
      GTEST_SKIP() << "needs a GPU and a CUDA build";
    }
    x = ops::Strings::from_offsets(bytes(" Éa b c-12"),
                                   at::tensor(Numbers{0, 8, 11}).to(at::Device(GetParam())));
  }

  static Tensor bytes(const std::string& text) {
    return at::tensor(std::vector<uint8_t>(text.begin(), text.end())).to(at::Device(GetParam()));
  }

  ops::Strings x;  // [" Éa b c", "-12"]
};

TEST_P(TextOperators, SplitAndJoin) {
  const auto [starts, stops, offsets] = ops::text_split(x);
  EXPECT_EQ(listed(x.data, starts, stops), (Listed{"Éa", "b", "c", "-12"}));
  EXPECT_EQ(numbers(offsets), (Numbers{0, 3, 4}));
  EXPECT_EQ(numbers(get<3>(ops::text_split_bounded(x, bytes(" "), 1, 2))), Numbers{4});

  const auto words = ops::Strings::from_ranges(x.data, starts, stops);
  EXPECT_EQ(std::apply(listed, ops::text_join(words, offsets, bytes("+"))),
            (Listed{"Éa+b+c", "-12"}));
  EXPECT_EQ(numbers(get<3>(ops::text_join_bounded(words, offsets, bytes("+"), 1))), Numbers{12});
  const auto [data, firsts, ends, valid, lists] = ops::text_ngrams(words, offsets, 2, bytes("_"));
  EXPECT_EQ(listed(data, firsts, ends), (Listed{"Éa_b", "b_c", "", ""}));
  EXPECT_EQ(numbers(lists), (Numbers{0, 2, 2}));
  EXPECT_EQ(numbers(get<5>(ops::text_ngrams_bounded(words, offsets, 2, bytes(""), 1))), Numbers{8});
  EXPECT_THROW(ops::text_split(x, bytes("")), c10::Error);
}

TEST_P(TextOperators, CleanAndParse) {
  const auto picked = [&](const ops::TensorPair& bounds) {
    return listed(x.data, get<0>(bounds), get<1>(bounds));
  };
  EXPECT_EQ(picked(ops::text_strip(x, bytes(" -É"))), (Listed{"a b c", "12"}));
  EXPECT_EQ(picked(ops::text_slice(x, 1, -1)), (Listed{"Éa b ", "1"}));
  EXPECT_TRUE(get<0>(ops::text_lower(x)).equal(bytes(" éa b c-12")));
  EXPECT_TRUE(get<0>(ops::text_upper(x)).equal(bytes(" ÉA B C-12")));
  EXPECT_TRUE(get<0>(ops::text_lower_bounded(x, 4)).equal(bytes(" éa")));
  EXPECT_TRUE(get<0>(ops::text_upper_bounded(x, 4)).equal(bytes(" ÉA")));
  EXPECT_EQ(numbers(ops::text_length(x)), (Numbers{7, 3}));
  EXPECT_EQ(numbers(ops::text_contains(x, bytes("a b"))), (Numbers{1, 0}));
  EXPECT_EQ(numbers(ops::text_starts_with(x, bytes("-1"))), (Numbers{0, 1}));
  EXPECT_EQ(numbers(ops::text_ends_with(x, bytes(" c"))), (Numbers{1, 0}));
  const auto [values, valid] = ops::text_parse(x, at::kHalf, /*check=*/true, /*strict=*/false);
  EXPECT_EQ(numbers(values), (Numbers{0, -12}));
  EXPECT_EQ(numbers(valid), (Numbers{0, 1}));
}

TEST_P(TextOperators, ParseNamesTextThatIsNoNumber) {
  try {
    ops::text_parse(x, at::kLong);
    FAIL() << "nothing was thrown";
  } catch (const c10::Error& error) {
    EXPECT_NE(error.msg().find("row 0 has \" Éa b c\""), std::string::npos) << error.msg();
  }
  const Tensor only_the_second = at::tensor(Numbers{1, 2}).to(at::Device(GetParam()));
  EXPECT_EQ(numbers(get<0>(ops::text_parse(x, at::kLong, true, true, only_the_second))),
            (Numbers{0, -12}));
}

INSTANTIATE_TEST_SUITE_P(OnEachDevice, TextOperators, testing::Values("cpu", "cuda"),
                         [](const auto& info) { return info.param; });

template <class Block>
void expect_to_find_its_bytes() {
  std::mt19937_64 random(0);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 20000; ++round) {
    std::vector<uint8_t> data(1 + random() % 80);
    std::ranges::generate(data, std::ref(random));
    const auto at = static_cast<int64_t>(random() % data.size());
    const auto end = at + 1 + static_cast<int64_t>(random() % (data.size() - at));
    const Block block(data.data(), std::ssize(data), at, end);
    ASSERT_TRUE(block.reach() >= 1 && block.reach() <= 32);
    const auto expected = [&](int low, int high) {
      uint32_t mask = 0;
      for (int64_t i = 0; i < block.reach() && at + i < end; ++i) {
        mask |= uint32_t{low <= data[at + i] && data[at + i] <= high} << i;
      }
      return mask;
    };
    const int low = round % 256;
    const int high = std::min(low + round % 71, low | 0x7f);
    ASSERT_EQ(block.between(low, high), expected(low, high));
    ASSERT_EQ(block.equal_to(low), expected(low, low));
    ASSERT_EQ(block.between(0, 0x7f), expected(0, 0x7f));
    if constexpr (requires { block.leads(); }) {
      ASSERT_EQ(block.leads(), expected(0xc0, 0xff));
    }
  }
}

TEST(TextCharacters, NoBoundaryDecomposesToAMark) {
  using namespace ops::text;
  for (const NormalForm form :
       {NormalForm{kCanonical, false, false}, {kCompatible, false, false}}) {
    for (int32_t code = 0; code <= 0x10ffff; ++code) {
      const int first_class = form.properties(Parts(form, code)[0]).combining_class();
      ASSERT_TRUE(!form.is_boundary(code) || first_class == 0) << code;
    }
  }
}

TEST(TextCharacters, DecodeAlikeOnBothDevices) {
  for (uint32_t first_two = 0; first_two < 1 << 16; ++first_two) {
    for (const uint32_t rest : {0x0000, 0x0041, 0x0080, 0x80bf, 0xbf9a, 0x80c0}) {
      const uint32_t bytes = rest << 16 | first_two;
      ASSERT_EQ(ops::text::decode(bytes).code, ops::text::decode_any(bytes).code);
      ASSERT_EQ(ops::text::decode(bytes).bytes, ops::text::decode_any(bytes).bytes);
    }
  }
}

TEST(TextBlocks, Aligned) { expect_to_find_its_bytes<ops::text::AlignedBlock>(); }
TEST(TextBlocks, OfOneWord) { expect_to_find_its_bytes<ops::text::WordBlock>(); }
TEST(TextBlocks, OfThisProcessor) { expect_to_find_its_bytes<ops::text::Block>(); }

template <class Writer>
void expect_to_fill_only_its_room() {
  std::mt19937_64 random(0);  // NOLINT(bugprone-random-generator-seed)
  for (int round = 0; round < 20000; ++round) {
    alignas(8) std::array<uint8_t, 80> actual{};
    actual.fill(0xee);
    auto expected = actual;
    const auto begin = static_cast<int64_t>(random() % 17);
    const int64_t end = begin + static_cast<int64_t>(random() % 40);
    Writer writer(actual.data(), {begin, end});
    for (int64_t at = begin; at < end + round % 9;) {
      const uint64_t word = random();
      const auto count = static_cast<int>(random() % 9);
      writer.put(word, count);
      for (int i = 0; i < count; ++i, ++at) {
        expected[at] = at < end ? static_cast<uint8_t>(word >> 8 * i) : 0xee;
      }
    }
    writer.finish();
    ASSERT_EQ(actual, expected);
  }
}

TEST(TextWriters, Aligned) { expect_to_fill_only_its_room<ops::text::AlignedWriter>(); }
TEST(TextWriters, Unaligned) { expect_to_fill_only_its_room<ops::text::UnalignedWriter>(); }

}  // namespace text_test
