// Gathers all that one operator call must learn from the device, so that it synchronizes once.
#pragma once

#include "common/launcher.h"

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

  bool is_checking() const { return checking_; }

  template <class Check>
  void check(const Subject& subject, int64_t count, const Check& check) {
    if (checking_) {
      run_.find_fault(count, check, next_report(subject));
    }
  }

  void check_offsets(Name name, const Lists& lists) {
    check({name}, lists.count + 1, CheckOffsets{lists.offsets, lists.items});
  }

  // Where a kernel can leave one number for `wait` to return.
  int64_t* size_slot();

  // Throws for the first fault, in the order of the checks. Does nothing if nothing was asked.
  int64_t wait();

 private:
  Fault* reports();
  Fault* next_report(const Subject& subject);

  const Arguments& args_;
  const Launcher& run_;
  bool checking_;
  int64_t max_checks_;
  Tensor storage_;  // the size, then a Fault for each subject
  bool wants_size_ = false;
  c10::SmallVector<Subject, 3> subjects_;
};

// The whole of it, for the many operators that check one offsets tensor.
void check_offsets_now(const Arguments& args, const Launcher& run, const Lists& lists, bool check);

}  // namespace torch_ops
