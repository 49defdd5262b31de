// Gathers all that one operator call must learn from the device, so that it synchronizes once.
// Kernels write their reports straight to pinned host memory, which spares a copy.
#pragma once

#include <c10/core/Allocator.h>

#include "op/launcher.h"

namespace torch_ops {

// What a check is about. `companion` names the stops of a pair, or what a length is compared with.
struct Subject {
  Name name;
  Name companion = "";
};

class Readback {
 public:
  // Checks are dropped unless `check` is set, and while a CUDA graph is being captured.
  Readback(const Arguments& args, const Launcher& run, bool check, int64_t max_checks = 3);

  ~Readback();
  Readback(const Readback&) = delete;
  Readback& operator=(const Readback&) = delete;

  bool is_checking() const { return checking_; }

  template <class Check>
  void check(const Subject& subject, int64_t count, const Check& check) {
    if (checking_) {
      run_.find_fault(count, check, next_report(subject));
    }
  }

  void check(const Subject& subject, int64_t count, const CheckRanges& ranges);
  void check_offsets(Name name, const Lists& lists);

  // Where a kernel can leave one number for `wait` to return. While a CUDA graph is being captured,
  // it throws the `refusal`.
  int64_t* slot(const char* refusal);
  int64_t* size_slot();

  // The same, cleared, for a kernel that meets faults in passing and only flags them, so that they
  // are sought only then. Null unless it is checking.
  int64_t* flag_slot();

  // Throws for the first fault, in the order of the checks. Does nothing if nothing was asked.
  int64_t wait();

 private:
  Fault* reports();
  Fault* next_report(const Subject& subject);
  bool defer(const Subject& subject, int64_t count, const CheckRanges& bounds, bool as_offsets);
  void launch_deferred();

  const Arguments& args_;
  const Launcher& run_;
  bool checking_;
  int64_t max_reports_;
  int64_t spare_reports_ = BoundsCheck::kPerLaunch;  // for checks that are split
  c10::DataPtr storage_;                             // the size, then a Fault for each subject
  bool wants_size_ = false;
  bool waited_ = false;
  c10::SmallVector<Subject, 6> subjects_;
  c10::SmallVector<BoundsCheck, BoundsCheck::kPerLaunch> deferred_;
};

// The whole of it, for the many operators that check one offsets tensor.
void check_offsets_now(const Arguments& args, const Launcher& run, const Lists& lists, bool check);

}  // namespace torch_ops
