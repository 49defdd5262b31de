#include "fused/kernel.h"

#include <map>
#include <sstream>

namespace torch_ops {
namespace {

constexpr size_t kDigestLength = 32;

at::ScalarType read_dtype(std::istream& words) {
  std::string name;
  words >> name;
  for (const at::ScalarType dtype :
       {at::kBool, at::kByte, at::kChar, at::kShort, at::kInt, at::kLong, at::kHalf, at::kBFloat16,
        at::kFloat, at::kDouble}) {
    if (dtype_name(dtype) == name) {
      return dtype;
    }
  }
  words.setstate(std::ios::failbit);
  return at::kBool;
}

// A count, and then that many entries.
template <class Read>
auto read_list(std::istream& words, const Read& read) {
  std::vector<decltype(read())> entries;
  int count = 0;
  for (words >> count; words && count > 0; --count) {
    entries.push_back(read());
  }
  return entries;
}

std::string from_hex(std::string_view digits) {
  const auto value = [](char digit) { return digit <= '9' ? digit - '0' : digit - 'a' + 10; };
  std::string bytes(digits.size() / 2, 0);
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = static_cast<char>(value(digits[2 * i]) * 16 + value(digits[2 * i + 1]));
  }
  return bytes;
}

}  // namespace

FusedKernel::FusedKernel(const Arguments& args, std::string_view text) {
  std::istringstream words{std::string(text)};
  std::string digest;
  int version = 0;
  words >> digest >> version;
  args.require(version == 1, "kernel must be of format 1, but is of format ", version);
  words >> is_for_cuda >> passes >> shortest_tile >> longest_tile >> row_weight >> state_bytes >>
      size_count;
  input_dtypes = read_list(words, [&] { return read_dtype(words); });
  results = read_list(words, [&] {
    Result result{read_dtype(words), false, {}};
    words >> result.is_per_item;
    result.dense = read_list(words, [&] {
      int64_t size = 0;
      words >> size;
      return size;
    });
    return result;
  });
  std::string digits;
  words >> digits;
  const size_t word_count = input_dtypes.size() + results.size() + size_count;
  args.require(!words.fail() && 0 < shortest_tile && shortest_tile <= longest_tile &&
                   word_count <= FusedCall::kMostWords,
               "kernel is damaged");
  image_ = from_hex(digits);
}

const FusedKernel& FusedKernel::of(const Arguments& args, std::string_view text) {
  static std::mutex mutex;
  static std::map<std::string, FusedKernel, std::less<>> by_digest;
  const std::string_view digest = text.substr(0, kDigestLength);
  const std::scoped_lock lock(mutex);
  const auto known = by_digest.find(digest);
  return known != by_digest.end()
             ? known->second
             : by_digest.try_emplace(std::string(digest), args, text).first->second;
}

const RunPhase& FusedKernel::loaded(const Launcher& run) const {
  std::call_once(is_loaded_,
                 [&] { run_phase_ = TORCH_OPS_ON_DEVICE(run, load_image(image_, passes + 1)); });
  return run_phase_;
}

}  // namespace torch_ops
