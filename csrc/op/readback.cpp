#include "op/readback.h"

#include <ATen/core/CachingHostAllocator.h>
#include <c10/core/CPUAllocator.h>

#include "schedules/cuda/runtime.h"

namespace torch_ops {
namespace {

bool is_capturing([[maybe_unused]] const Launcher& run) {
#ifdef TORCH_OPS_WITH_CUDA
  return run.is_cuda() && cuda::is_capturing();
#else
  return false;
#endif
}

void synchronize([[maybe_unused]] const Launcher& run) {
#ifdef TORCH_OPS_WITH_CUDA
  if (run.is_cuda()) {
    cuda::synchronize();
  }
#endif
}

void raise(const Arguments& args, const Subject& subject, const Fault& fault) {
  const bool paired = *subject.companion.text != '\0';
  const Name name = paired && fault.kind != Fault::kNegative ? subject.companion : subject.name;
  const std::string entry = c10::str(name, '[', fault.index, "] = ", fault.value);
  switch (fault.kind) {
    case Fault::kNegative:
      return args.require(false, name, " must not be negative, but ", entry);
    case Fault::kDecreases:
      return args.require(false, name, " must not decrease, but ", entry, " follows ", fault.other);
    case Fault::kTooLarge:
      return args.require(false, name, " must not exceed the size of the buffer, ", fault.other,
                          ", but ", entry);
    case Fault::kBeforeStart:
      return args.require(false, name, " must not lie before ", subject.name, ", but ", entry,
                          " and its start is ", fault.other);
    case Fault::kOverCapacity:
      return args.require(false, "the result needs room for ", fault.value,
                          " items, but the capacity or width is ", fault.other);
    case Fault::kTooLong:
      return args.require(false, "lists must not be longer than ", subject.companion, ", ",
                          fault.other, ", but list ", fault.index, " has ", fault.value, " items");
    case Fault::kLengthDiffers:
      return args.require(false, "lists must have the same length, but list ", fault.index, " of ",
                          subject.name, " has ", fault.value, " items and ", subject.companion,
                          " has ", fault.other);
    default:
      TORCH_CHECK_INDEX(false, "torch_ops::", args.op(), ": ", entry,
                        " is out of range for a length of ", fault.other);
  }
}

}  // namespace

Readback::Readback(const Arguments& args, const Launcher& run, bool check, int64_t max_checks)
    : args_(args),
      run_(run),
      checking_(check && !is_capturing(run)),
      max_reports_(max_checks + BoundsCheck::kPerLaunch) {}

// After an exception, a kernel may have yet to write to the memory that is about to be released.
Readback::~Readback() {
  if (storage_ && !waited_) {
    try {
      synchronize(run_);
    } catch (...) {  // NOLINT(bugprone-empty-catch): the first error is the one to report
    }
  }
}

Fault* Readback::reports() {
  if (!storage_) {
    c10::Allocator* const allocator =
        run_.is_cuda() ? at::getHostAllocator(at::kCUDA) : c10::GetCPUAllocator();
    storage_ = allocator->allocate((max_reports_ + 1) * sizeof(Fault));
  }
  return static_cast<Fault*>(storage_.get());
}

Fault* Readback::next_report(const Subject& subject) {
  TORCH_INTERNAL_ASSERT(std::ssize(subjects_) < max_reports_);
  subjects_.push_back(subject);
  return reports() + subjects_.size();
}

void Readback::check(const Subject& subject, int64_t count, const CheckRanges& ranges) {
  if (checking_ && !defer(subject, count, ranges, false)) {
    run_.find_fault(count, ranges, next_report(subject));
  }
}

void Readback::check_offsets(Name name, const Lists& lists) {
  if (checking_ && !defer({name}, lists.count + 1, {lists.offsets, {}, lists.items}, true)) {
    run_.find_fault(lists.count + 1, CheckOffsets{lists.offsets, lists.items}, next_report({name}));
  }
}

// A launch costs more than a small check, so those wait to share one.
bool Readback::defer(const Subject& subject, int64_t count, const CheckRanges& bounds,
                     bool as_offsets) {
  const int64_t further_parts = (count - 1) / BoundsCheck::kMostRows;
  if (!run_.is_cuda() || further_parts > spare_reports_) {
    return false;
  }
  spare_reports_ -= further_parts;
  for (int64_t first = 0; first < count; first += BoundsCheck::kMostRows) {
    if (deferred_.size() == BoundsCheck::kPerLaunch) {
      launch_deferred();
    }
    const Range rows = Range::within(first, first + BoundsCheck::kMostRows, count);
    deferred_.push_back({bounds, as_offsets, rows, next_report(subject)});
  }
  return true;
}

void Readback::launch_deferred() {
#ifdef TORCH_OPS_WITH_CUDA
  if (!deferred_.empty()) {
    cuda::find_faults({deferred_.data(), deferred_.size()});
  }
#endif
  deferred_.clear();
}

int64_t* Readback::slot(const char* refusal) {
  args_.require(!is_capturing(run_), refusal);
  wants_size_ = true;
  return &reports()->other;
}

int64_t* Readback::size_slot() {
  return slot(
      "this overload reads its result's size back, which a CUDA graph cannot capture; "
      "pass a capacity");
}

int64_t* Readback::flag_slot() { return checking_ ? &(*size_slot() = 0) : nullptr; }

int64_t Readback::wait() {
  if (!storage_) {
    return 0;
  }
  launch_deferred();
  synchronize(run_);
  waited_ = true;
  const Fault* const found = reports();
  for (size_t i = 0; i < subjects_.size(); ++i) {
    if (found[i + 1].kind != Fault::kNone) {
      raise(args_, subjects_[i], found[i + 1]);
    }
  }
  return wants_size_ ? found->other : 0;
}

void check_offsets_now(const Arguments& args, const Launcher& run, const Lists& lists, bool check) {
  Readback readback(args, run, check);
  readback.check_offsets("offsets", lists);
  readback.wait();
}

}  // namespace torch_ops
