// From texts to the ids of their subword tokens.
#include <deque>

#include "text/stretched_column.h"
#include "text/tokenize/cuts.h"
#include "text/tokenize/settings.h"
#include "torch_ops/tokenize.h"

namespace torch_ops {
namespace text {
namespace {

struct Options {
  std::optional<int64_t> max_length;
  std::optional<bool> split_special_tokens;
  bool spans;
  bool check;
};

// One column on its way to tokens.
class ColumnEncoder {
 public:
  ColumnEncoder(const Arguments& args, const Launcher& run, const StringsView& strings,
                const Model& model, const Options& options)
      : args_(args),
        run_(run),
        options_(options),
        column_(args, run, strings),
        in_{model,
            {strings.data, strings.size},
            column_.stretches(),
            options.split_special_tokens.value_or(false)} {
    args.require(!options.spans || strings.size <= std::numeric_limits<uint32_t>::max(),
                 "spans need under 4 GiB of text at a time, but got ", strings.size, " bytes");
  }

  // Leaves the size of the workspace in `total`, if there is one.
  void measure(int64_t* total) {
    const AfterWords cuts(in_.model);
    const Tensor rooms = column_.per_stretch();
    Tensor uncut;
    if (options_.spans && in_.model.normalizer.map.exists()) {
      uncut = args_.empty({column_.strings().count}, at::kByte).zero_();
      column_.cut(cuts);
      column_.for_each(MeasureRoom{in_, data_of(rooms), data_of<uint8_t>(uncut)});
    }
    if (in_stages() && in_.model.reach > 0) {
      column_.cut(cuts, Seams(in_.model));
    } else {
      column_.cut(cuts, NoLastResort{}, data_or_null<uint8_t>(uncut));
    }
    column_.for_each(MeasureRoom{in_, data_of(rooms), nullptr});
    rooms_ = args_.empty({column_.count() + 1}, at::kLong);
    run_.scan(column_.count(), StoredCounts{data_of(rooms)}, {data_of(rooms_), kMaxIndex, total});
  }

  // For a call that reads nothing back. It is enough unless texts overlap, or consist of the few
  // characters that normalizing makes many times as long. NFD triples Korean. It exceeds
  // `capacity`, so that a greater one always helps.
  int64_t workspace_for(int64_t capacity) const {
    const Normalizer& normalizer = in_.model.normalizer;
    const bool grows =
        in_.model.adds_space || (normalizer.has_form() && !normalizer.has_any(kCompose));
    return saturating_add(
        column_.strings().size * (grows ? 3 : 2) + kPlacesAroundGap * column_.count(), capacity);
  }

  void encode(int64_t size) {
    require_indexable(args_, size, sizeof(Span));
    size_ = size;
    const auto room = [&](bool is_used, int64_t count, at::ScalarType dtype) {
      return is_used ? args_.empty({count}, dtype) : Tensor();
    };
    const bool merges = in_.model.algorithm == Algorithm::kBpe;
    // The text, and then any marks. A GPU reads them by the word, beyond what has been written.
    const int64_t padded = ceil_div<int64_t>(size, kBlockBytes) * kBlockBytes;
    Tensor text = room(true, in_stages() ? 2 * padded : size, at::kByte);
    if (column_.works_as_gpu()) {
      text.zero_();
    }
    marks_ = in_stages() ? text.narrow(0, padded, size) : Tensor();
    const Tensor ranks = room(merges, size, at::kInt);
    const Tensor nodes = room(merges, size / RankTree::kRanksPerNode + 1, at::kInt);
    const Tensor origins = room(options_.spans, size, at::kInt);
    slots_ = room(true, size, at::kInt);
    spans_ = room(options_.spans, size, at::kLong);
    const Tensor tokens = column_.per_stretch();
    const Tensor characters = room(options_.spans, column_.count(), at::kLong);
    specials_ = room(!options_.split_special_tokens.has_value(), column_.count(), at::kLong);
    const Workspace work{size,
                         data_of<uint8_t>(text),
                         data_of<int32_t>(slots_),
                         data_or_null<int32_t>(ranks),
                         data_or_null<int32_t>(nodes),
                         data_or_null<uint32_t>(origins),
                         data_or_null<Span>(spans_)};
    if (in_stages()) {
      encode_in_stages({work, data_of<uint8_t>(marks_), data_of(rooms_), column_.count()},
                       data_of(tokens));
    } else {
      encode_stretches({in_, column_.strings(), work, data_of(rooms_), column_.count(),
                        data_of(tokens), data_or_null(characters), data_or_null(specials_)});
    }
    tokens_ = column_.sums_of(tokens);
    characters_ = options_.spans ? column_.sums_of(characters) : Tensor();
  }

  void refuse_special_tokens(const char* name) const {
    Readback readback(args_, run_, false);
    int64_t* const report = readback.slot(
        "it reads back whether a text spells a special token, which a CUDA graph cannot capture; "
        "set split_special_tokens");
    run_.find_least(column_.count(), FirstSpecial{column_.stretches(), data_of(specials_), report});
    const int64_t found = readback.wait();
    args_.require(found < 0, name, " ", found >> kIdBits, " spells the special token ",
                  found & kIdMask,
                  ". Set split_special_tokens to True to keep such text as text, or to False to "
                  "make it that token");
  }

  EncodedColumn encoded() const {
    return {column_.strings().valid,
            column_.stretches(),
            data_of(rooms_),
            {column_.numbers(), data_of(tokens_)},
            data_or_null(characters_),
            data_of<int32_t>(slots_),
            data_or_null<Span>(spans_),
            {data_or_null<uint8_t>(marks_), marks_.defined() ? size_ : 0}};
  }

  const StretchedColumn& column() const { return column_; }
  const int64_t* wanted_size() const { return data_of(rooms_) + column_.count(); }
  int64_t size() const { return size_; }

 private:
  bool in_stages() const {
    return column_.works_as_gpu() && !options_.spans && !in_.model.spaces_displace_tokens();
  }

  void encode_in_stages(const MarkedWorkspace& work, int64_t* tokens) const {
    column_.for_each(NormalizeGaps{in_, work});
    column_.for_each(MarkPieces{in_, work, data_or_null(specials_)});
    switch (in_.model.algorithm) {
      case Algorithm::kWordPiece:
        cut_marked<Algorithm::kWordPiece>(work);
        break;
      case Algorithm::kUnigram:
        cut_marked<Algorithm::kUnigram>(work);
        break;
      default:
        cut_marked<Algorithm::kBpe>(work);
    }
    column_.for_each(CountMarkedTokens{work, tokens});
  }

  template <Algorithm kAlgorithm>
  void cut_marked(const MarkedWorkspace& work) const {
    const CutMarkedPiece<kAlgorithm> rule{in_.model, work};
    if (!run_.is_cuda() || work.size == 0) {
      for (int64_t at = 0; at < work.size; ++at) {
        if (work.marks[at] > kTokenMark) {
          rule(at);
        }
      }
    } else if constexpr (kWithCuda) {
      cuda::cut_marked_pieces(rule);
    }
  }

  void encode_stretches(const EncodeStretches& rule) const {
    if (run_.is_cuda() || options_.spans) {
      return column_.for_each(rule);
    }
    cpu::parallel_for(rule.count, StretchedColumn::kGrain, [&](int64_t begin, int64_t end) {
      std::vector<RecentPieces::Entry> entries(
          RecentPieces::entries_for(rule.rooms[end] - rule.rooms[begin]));
      for (int64_t i = begin; i < end; ++i) {
        rule(i, {entries.data(), std::ssize(entries)});
      }
    });
  }

  const Arguments& args_;
  const Launcher& run_;
  Options options_;
  StretchedColumn column_;
  EncoderInput in_;
  int64_t size_ = 0;
  Tensor rooms_;
  Tensor slots_;
  Tensor spans_;
  Tensor marks_;
  Tensor tokens_;
  Tensor characters_;
  Tensor specials_;
};

void write_tokens(const Arguments& args, std::span<const StringColumn> columns, const Model& model,
                  Layout layout, const Options& options, Expansion& out) {
  const Launcher run(args);
  const bool is_bounded = out.needed.defined();
  std::deque<ColumnEncoder> encoders;
  for (const StringColumn& column : columns) {
    Readback readback(args, run, options.check);
    column.check_bounds(readback);
    ColumnEncoder& encoder = encoders.emplace_back(args, run, column.view(), model, options);
    int64_t* const room = is_bounded ? readback.flag_slot() : readback.size_slot();
    encoder.measure(room);
    const int64_t size = readback.wait();
    encoder.encode(room == nullptr ? encoder.workspace_for(out.items.size(0)) : size);
    if (!options.split_special_tokens.has_value()) {
      encoder.refuse_special_tokens(encoders.size() == 1 ? "text" : "the second text of pair");
    }
    layout.columns[encoders.size() - 1] = encoder.encoded();
  }
  layout.truncates_left = model.truncates_left;
  const int64_t rows = out.offsets.size(0) - 1;
  Readback readback(args, run, false);
  run.scan(rows, LaidOutLengths{layout}, out.scan_output(readback));
  out.allocate(readback);
  if (is_bounded) {
    out.items.zero_();
    const ColumnEncoder& last = encoders.back();
    run.for_each(
        1, RaiseNeeded{{encoders[0].wanted_size(), layout.has_pairs ? last.wanted_size() : nullptr},
                       {encoders[0].size(), last.size()},
                       rows * layout.specials,
                       data_of(out.needed)});
  }
  int column = 0;
  for (const ColumnEncoder& encoder : encoders) {
    const int team_log2 = encoder.column().works_as_gpu() ? 1 : 0;
    const TokenOutput output{data_of(out.offsets), data_of(out.items), options.spans};
    encoder.column().for_each(WriteTokens{layout, column++, team_log2, output}, 1 << team_log2);
  }
}

Expansion run_tokenize(const Strings& texts, const Tensor& table, c10::IntArrayRef settings,
                       c10::IntArrayRef entries, const Capacity& capacity,
                       const OptionalTensor& other_data, const OptionalTensor& other_starts,
                       const OptionalTensor& other_stops, const OptionalTensor& other_valid,
                       const Options& options) {
  const Arguments args("tokenize", "data", texts.data);
  c10::SmallVector<StringColumn, 2> columns{StringColumn(args, texts)};
  const Tensor starts = other_starts.value_or(Tensor());
  const Tensor stops = other_stops.value_or(Tensor());
  const Tensor data = other_data.value_or(Tensor());
  const bool has_pairs = data.defined();
  args.require(starts.defined() == has_pairs && stops.defined() == has_pairs &&
                   (has_pairs || !other_valid.value_or(Tensor()).defined()),
               "other_data, other_starts and other_stops must be given together");
  if (has_pairs) {
    columns.emplace_back(args, Strings::from_ranges(data, starts, stops, other_valid),
                         Role::kOther);
    args.length("other_starts", starts, columns[0].rows(), "text");
  }
  args.rank("table", table, 1);
  args.dtype("table", table, at::kLong);
  const Tensor entries_of_table = args.is_meta() ? table : table.contiguous();
  const Model model = read_model(args, entries_of_table, settings);
  const Layout layout = read_layout(args, entries, has_pairs, options.max_length);
  Expansion out(args, columns[0].rows(), capacity,
                options.spans ? ItemShape{at::kLong, {4}} : ItemShape{});
  if (!args.is_meta()) {
    write_tokens(args, {columns.data(), columns.size()}, model, layout, options, out);
  }
  return out;
}

TensorPair tokenize_kernel(const Tensor& data, const Tensor& starts, const Tensor& stops,
                           const Tensor& table, c10::IntArrayRef settings, c10::IntArrayRef layout,
                           const OptionalTensor& valid, const OptionalTensor& other_data,
                           const OptionalTensor& other_starts, const OptionalTensor& other_stops,
                           const OptionalTensor& other_valid, std::optional<int64_t> max_length,
                           std::optional<bool> split_special_tokens, bool spans, bool check) {
  return run_tokenize(Strings::from_ranges(data, starts, stops, valid), table, settings, layout, {},
                      other_data, other_starts, other_stops, other_valid,
                      {max_length, split_special_tokens, spans, check})
      .exact();
}

TensorTriple tokenize_bounded_kernel(
    const Tensor& data, const Tensor& starts, const Tensor& stops, const Tensor& table,
    c10::IntArrayRef settings, c10::IntArrayRef layout, SymInt capacity,
    const OptionalTensor& valid, const OptionalTensor& other_data,
    const OptionalTensor& other_starts, const OptionalTensor& other_stops,
    const OptionalTensor& other_valid, std::optional<int64_t> max_length,
    std::optional<bool> split_special_tokens, bool spans, bool check) {
  return run_tokenize(Strings::from_ranges(data, starts, stops, valid), table, settings, layout,
                      capacity, other_data, other_starts, other_stops, other_valid,
                      {max_length, split_special_tokens, spans, check})
      .bounded();
}

std::string tokenize_schema(const std::string& overload, const std::string& capacity,
                            const std::string& needed) {
  return "tokenize" + overload +
         "(Tensor data, Tensor starts, Tensor stops, Tensor table, int[] settings, int[] layout, " +
         capacity +
         "Tensor? valid=None, Tensor? other_data=None, Tensor? other_starts=None, "
         "Tensor? other_stops=None, Tensor? other_valid=None, int? max_length=None, "
         "bool? split_special_tokens=None, bool spans=False, *, bool check=True) -> "
         "(Tensor tokens, Tensor offsets" +
         needed + ")";
}

// `capacity` is nothing, or one argument.
template <auto kKernel>
auto dispatch_tokenize(const char* overload, const TokenizerTables& tables, const Strings& texts,
                       const TokenizeOptions& options, const auto&... capacity) {
  const std::optional<Strings>& pairs = options.pairs;
  const auto of_pairs = [&](auto part) {
    return pairs ? OptionalTensor(part(*pairs)) : std::nullopt;
  };
  std::vector<int64_t> layout;
  const std::vector<int64_t>& whole = pairs ? tables.pair_layout : tables.layout;
  for (size_t k = 0; k + 1 < whole.size(); k += 2) {
    if (options.add_special_tokens || whole[k] < 0) {
      layout.insert(layout.end(), {whole[k], whole[k + 1]});
    }
  }
  return dispatch_on<kKernel>(
      "tokenize", overload, texts, tables.table, c10::IntArrayRef(tables.settings),
      c10::IntArrayRef(layout), capacity..., texts.valid,
      of_pairs([](const Strings& s) { return s.data; }), of_pairs(starts_of), of_pairs(stops_of),
      of_pairs([](const Strings& s) { return s.valid; }), options.max_length,
      options.split_special_tokens, options.spans, options.check);
}

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  define<tokenize_kernel>(library, tokenize_schema("", "", ""), Size::kFromData);
  define<tokenize_bounded_kernel>(
      library, tokenize_schema(".capacity", "SymInt capacity, ", ", Tensor needed"));
}

}  // namespace text

TensorPair tokenize(const TokenizerTables& tables, const Strings& texts,
                    const TokenizeOptions& options) {
  return text::dispatch_tokenize<text::tokenize_kernel>("", tables, texts, options);
}

TensorTriple tokenize_bounded(const TokenizerTables& tables, const Strings& texts,
                              const SymInt& capacity, const TokenizeOptions& options) {
  return text::dispatch_tokenize<text::tokenize_bounded_kernel>("capacity", tables, texts, options,
                                                                capacity);
}

}  // namespace torch_ops
