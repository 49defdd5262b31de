#include "schedules/cuda/find_least.cuh"
#include "schedules/cuda/for_each.cuh"
#include "schedules/cuda/scan.cuh"
#include "text/stretch_rules.h"
#include "text/tokenize/cuts.h"
#include "text/tokenize/layout.h"

namespace torch_ops::cuda {

using namespace text;

template void scan(int64_t, const VisibleLengths&, const ScanOutput&);
template void scan(int64_t, const StretchSums&, const ScanOutput&);
template void for_each(int64_t, const EndStretches&);

template void for_each(int64_t, const BeginStretches<AtInertCharacters, NoLastResort>&);
template void for_each(int64_t, const CountStretches<Normalize>&);
template void for_each(int64_t, const WriteStretches<Normalize>&);

template void for_each(int64_t, const BeginStretches<AtCharacters, NoLastResort>&);
template void for_each(int64_t, const CountStretches<CharacterGrams>&);
template void for_each(int64_t, const WriteStretches<CharacterGrams>&);

template void for_each(int64_t, const BeginStretches<AfterWords, NoLastResort>&);
template void for_each(int64_t, const BeginStretches<AfterWords, Seams>&);
template void for_each(int64_t, const MeasureRoom&);
template void for_each(int64_t, const EncodeStretches&);
template void find_least(int64_t, const FirstSpecial&);
template void scan(int64_t, const LaidOutLengths&, const ScanOutput&);
template void for_each(int64_t, const RaiseNeeded&);
template void for_each(int64_t, const WriteTokens&);

}  // namespace torch_ops::cuda
