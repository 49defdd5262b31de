#include "text/tokenize/settings.h"

#include <bit>

namespace torch_ops::text {
namespace {

constexpr int64_t kFormat = 2;
constexpr int64_t kMostReach = 4096;

class SettingsReader {
 public:
  SettingsReader(const Arguments& args, const Tensor& table, c10::IntArrayRef settings)
      : args_(args),
        settings_(settings),
        table_(args.is_meta() ? nullptr : table.const_data_ptr<int64_t>()) {}

  template <class T = int64_t>
  T next(const char* name, int64_t most) {
    args_.require(read_ < settings_.size(), "the tokenizer's settings end before its ", name);
    const int64_t value = settings_[read_++];
    args_.require(value >= 0 && value <= most, "the tokenizer's ", name, " must be from 0 to ",
                  most, ", but is ", value);
    return static_cast<T>(value);
  }

  template <class Choice>
  Choice choice(const char* name) {
    return next<Choice>(name, static_cast<int64_t>(Choice::kCount) - 1);
  }

  bool flag(const char* name) { return next<bool>(name, 1); }

  Section section(const char* name) {
    const int64_t size = next(name, int64_t{1} << 30);
    used_ += size;
    return {table_ == nullptr ? nullptr : table_ + (used_ - size), size};
  }

  // Of 2^bits slots.
  template <class Hashed>
  Hashed hashed(const char* name, int64_t entries_per_slot) {
    const Section own = section(name);
    const auto slots = static_cast<uint64_t>(own.size / entries_per_slot);
    args_.require(slots >= 2 && std::has_single_bit(slots), "the tokenizer's ", name,
                  " must be a power of two, but is ", own.size);
    return {own.entries, std::countr_zero(slots)};
  }

  void finish(const Tensor& table) const {
    args_.require(read_ == settings_.size(), "the tokenizer must have ", read_,
                  " settings, but has ", settings_.size());
    args_.length("table", table, used_, "entry of the sections that the settings name");
  }

 private:
  const Arguments& args_;
  c10::IntArrayRef settings_;
  const int64_t* table_;
  size_t read_ = 0;
  int64_t used_ = 0;
};

}  // namespace

Model read_model(const Arguments& args, const Tensor& table, c10::IntArrayRef settings) {
  SettingsReader read(args, table, settings);
  const int64_t format = read.next("format", kMaxIndex);
  args.require(format >= 1 && format <= kFormat, "the tokenizer has format ", format,
               ", but this version reads 1 to ", kFormat);
  Model model{};
  model.algorithm = read.choice<Algorithm>("algorithm");
  model.normalizer.steps = read.next<uint32_t>("steps", kAllSteps) | kRepair;
  model.splitter = read.choice<Splitter>("splitter");
  model.pattern = read.choice<PiecePattern>("pattern");
  model.adds_space = read.flag("adds_space");
  model.has_normalized_tokens = read.flag("has_normalized_tokens");
  model.metaspace = read.next<int32_t>("metaspace", 0x10ffff);
  model.unknown = read.next<int32_t>("unknown", kNoId);
  model.longest_word = read.next("longest_word", kMaxIndex);
  model.ignores_merges = read.flag("ignores_merges");
  model.trims_spans = read.flag("trims_spans");
  model.keeps_first_space = read.flag("keeps_first_space");
  model.truncates_left = read.flag("truncates_left");
  for (int32_t& cut : model.cuts) {
    cut = read.next<int32_t>("cut", 0x10ffff);
  }
  model.reach = format >= 2 ? read.next("reach", kMostReach) : 0;
  model.tries.edges = read.hashed<Map>("size of edges", 1);
  model.whole_pieces = read.hashed<WholePieces>("size of whole_pieces", 2);
  model.merges = read.hashed<Map>("size of merges", 1);
  model.merged = read.section("size of merged");
  model.scores = read.section("size of scores");
  model.added = read.section("size of added");
  const Section bytes = read.section("size of bytes");
  args.require(bytes.size == 256, "the tokenizer's size of bytes must be 256, but is ", bytes.size);
  model.bytes = bytes.entries;
  const Section map = read.section("size of character_map");
  model.normalizer.map = {map.entries, map.size};
  read.finish(table);
  return model;
}

Layout read_layout(const Arguments& args, c10::IntArrayRef entries, bool has_pairs,
                   std::optional<int64_t> max_length) {
  Layout layout{};
  args.require(entries.size() % 2 == 0 && entries.size() / 2 <= Layout::kMostEntries,
               "layout must be an id and a type for each of at most ", Layout::kMostEntries,
               " entries, but has ", entries.size(), " numbers");
  layout.count = static_cast<int>(entries.size() / 2);
  layout.has_pairs = has_pairs;
  int64_t uses[2] = {0, 0};
  for (size_t k = 0; 2 * k < entries.size(); ++k) {
    const int64_t id = entries[2 * k];
    const int64_t type = entries[2 * k + 1];
    args.require(id >= -2 && id < kNoId && type >= 0 && type < kNoId,
                 "layout must hold ids or -1 or -2, and types, but has ", id, " of type ", type);
    layout.entries[k] = {static_cast<int32_t>(id), static_cast<int32_t>(type)};
    if (id < 0) {
      ++uses[-1 - id];
    } else {
      ++layout.specials;
    }
  }
  args.require(uses[0] == 1 && uses[1] == (has_pairs ? 1 : 0),
               "layout must name the text once as -1, and only a pair's second text as -2");
  args.require(max_length.value_or(kMaxIndex) >= layout.specials,
               "max_length must leave room for the ", layout.specials, " special tokens, but is ",
               max_length.value_or(0));
  layout.most_tokens = max_length.value_or(kMaxIndex) - layout.specials;
  return layout;
}

}  // namespace torch_ops::text
