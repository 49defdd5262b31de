#include "schedules/cuda/find_least.cuh"
#include "schedules/cuda/for_each.cuh"
#include "schedules/cuda/scan.cuh"
#include "schedules/cuda/transform_items.cuh"
#include "text/cuda/count_strings.cuh"
#include "text/cuda/write_parts.cuh"
#include "text/parse_rules.h"
#include "text/rewrite_rules.h"
#include "text/split_rules.h"
#include "text/trim_rules.h"

namespace torch_ops::cuda {

using namespace text;

template void scan(int64_t, const WantedChunks&, const ScanOutput&);
template void scan(int64_t, const StoredCounts&, const ScanOutput&);

#define TORCH_OPS_INSTANTIATE_SPLITTER(Splitter)                                                \
  template void for_each(int64_t, const CountChunks<CountFields<Splitter>>&);                   \
  template void for_each_part(int64_t, const CountStrings<CountFields<Splitter>, int64_t>&);    \
  template void for_each_part(int64_t, const WriteParts<WholeStrings, WriteFields<Splitter>>&); \
  template void for_each_part(int64_t, const WriteParts<CountedChunks, WriteFields<Splitter>>&)
TORCH_OPS_INSTANTIATE_SPLITTER(AtSpaces);
TORCH_OPS_INSTANTIATE_SPLITTER(AtSeparator<ShortSearch>);
TORCH_OPS_INSTANTIATE_SPLITTER(AtSeparator<LongSearch>);

template void for_each(int64_t, const CountChunks<Stripped>&);
template void for_each_part(int64_t, const WriteParts<WholeStrings, WriteStripped>&);
template void for_each_part(int64_t, const WriteParts<CountedChunks, WriteStripped>&);

template void for_each(int64_t, const CountChunks<CountCharacters>&);
template void for_each_part(int64_t, const CountStrings<CountCharacters, int64_t>&);
template void for_each_part(int64_t, const WriteParts<WholeStrings, WriteSliced>&);
template void for_each_part(int64_t, const WriteParts<CountedChunks, WriteSliced>&);

template void for_each(int64_t, const WriteBorders&);
template void for_each(int64_t, const CountChunks<HasMatch<ShortSearch>>&);
template void for_each(int64_t, const CountChunks<HasMatch<LongSearch>>&);
template void for_each_part(int64_t, const CountStrings<HasMatch<ShortSearch>, bool>&);
template void for_each_part(int64_t, const CountStrings<HasMatch<LongSearch>, bool>&);
template void for_each(int64_t, const PatternSet&);
template void for_each(int64_t, const CountChunks<HasAnyMatch>&);
template void for_each_part(int64_t, const CountStrings<HasAnyMatch, bool>&);
template void for_each(int64_t, const HasAffix&);

template void for_each(int64_t, const ParseStrings<IntegerParser>&);
template void for_each(int64_t, const ParseStrings<FloatParser>&);
template void find_least(int64_t, const FirstUnparsed&);

template void for_each(int64_t, const CountChunks<Case<false>>&);
template void for_each_part(int64_t, const CountStrings<Case<false>, int64_t>&);
template void for_each_part(int64_t, const WriteParts<WholeStrings, WriteCase<Case<false>>>&);
template void for_each_part(int64_t, const WriteParts<CountedChunks, WriteCase<Case<false>>>&);

template void for_each(int64_t, const CountChunks<Case<true>>&);
template void for_each_part(int64_t, const CountStrings<Case<true>, int64_t>&);
template void for_each_part(int64_t, const WriteParts<WholeStrings, WriteCase<Case<true>>>&);
template void for_each_part(int64_t, const WriteParts<CountedChunks, WriteCase<Case<true>>>&);

template void scan(int64_t, const SeparatedLengths&, const ScanOutput&);
template void for_each(int64_t, const WriteSeparated&);
template void for_each(int64_t, const WriteJoined&);

template void scan(int64_t, const CountGrams&, const ScanOutput&);
template void scan(int64_t, const IsMissing&, const ScanOutput&);
template void transform_items(const Lists&, const FirstOfGram&, const ItemOutput<int64_t>&);
template void for_each(int64_t, const WriteGrams&);

}  // namespace torch_ops::cuda
