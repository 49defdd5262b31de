// A column of strings in stretches (stretches.h), as an operator runs rules on it.
#pragma once

#include <cstdlib>
#include <string_view>

#include "text/call.h"
#include "text/stretches.h"

namespace torch_ops::text {

class StretchedColumn {
 public:
  static constexpr int64_t kGrain = 64;  // far fewer stretches than rows are worth a CPU thread

  StretchedColumn(const Arguments& args, const Launcher& run, const StringsView& strings)
      : args_(args),
        run_(run),
        strings_(strings),
        works_as_gpu_(run.is_cuda() || imitates_gpu()),
        width_log2_(width_log2_for(strings.size)) {
    before_ = scanned(args, run, strings.count, VisibleLengths{strings});
    stretches_ = args.empty({count(), sizeof(Stretch) / sizeof(int64_t)}, at::kLong);
  }

  const StringsView& strings() const { return strings_; }
  StretchNumbers numbers() const {
    return {data_of(before_), strings_.count, spare(), width_log2_};
  }
  int64_t count() const { return strings_.count + spare(); }
  const Stretch* stretches() const { return data_of<Stretch>(stretches_); }

  template <class Cuts, class LastResort = NoLastResort>
  void cut(const Cuts& cuts, const LastResort& last_resort = {},
           const uint8_t* uncut = nullptr) const {
    auto* const out = data_of<Stretch>(stretches_);
    for_each(BeginStretches<Cuts, LastResort>{strings_, numbers(), cuts, last_resort, uncut, out});
    for_each(EndStretches{out, count()});
  }

  bool works_as_gpu() const { return works_as_gpu_; }

  // `rule(i)` for each stretch, or for each of `lanes` places in each.
  template <RowRule Rule>
  void for_each(const Rule& rule, int lanes = 1) const {
    if (run_.is_cuda()) {
      return run_.for_each(count() * lanes, rule);
    }
    cpu::parallel_for(count() * lanes, kGrain, [&](int64_t begin, int64_t end) {
      for (int64_t i = begin; i < end; ++i) {
        rule(i);
      }
    });
  }

  Tensor per_stretch() const { return args_.empty({count()}, at::kLong); }
  Tensor sums_of(const Tensor& counts) const {
    return scanned(args_, run_, count(), StoredCounts{data_of(counts)});
  }

  // Gives `out` a list for each string, with zeros in any spare room. `work_on(items)` is the Work,
  // which gets an undefined tensor while it counts.
  template <class WorkOn>
  void expand(Readback& readback, Expansion& out, const WorkOn& work_on) const {
    using Work = decltype(work_on(Tensor()));
    const Tensor counts = per_stretch();
    for_each(CountStretches<Work>{strings_, stretches(), work_on(Tensor()), data_of(counts)});
    const Tensor sums = sums_of(counts);
    run_.scan(strings_.count, StretchSums{numbers(), data_of(sums)}, out.scan_output(readback));
    out.allocate(readback);
    if (out.needed.defined()) {
      out.items.zero_();
    }
    for_each(WriteStretches<Work>{strings_, stretches(), work_on(out.items), data_of(sums),
                                  out.items.size(0)});
  }

 private:
  // With TORCH_OPS_STRETCHES=gpu the CPU works as a GPU does, so that tests cover that without one.
  static bool imitates_gpu() {
    const char* const wanted = std::getenv("TORCH_OPS_STRETCHES");
    return wanted != nullptr && std::string_view(wanted) == "gpu";
  }

  // A GPU's lane takes long over a byte, so a small batch needs many of them.
  int width_log2_for(int64_t bytes) const { return !works_as_gpu() ? 8 : bytes < 1 << 22 ? 4 : 6; }

  int64_t spare() const { return strings_.size >> width_log2_; }

  const Arguments& args_;
  const Launcher& run_;
  StringsView strings_;
  bool works_as_gpu_;
  int width_log2_;
  Tensor before_;
  Tensor stretches_;
};

}  // namespace torch_ops::text
