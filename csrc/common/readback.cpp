#include "common/readback.h"

#include "common/cuda/runtime.h"
#include "common/tensor_views.h"

namespace torch_ops {
namespace {

bool is_capturing([[maybe_unused]] const Launcher& run) {
#ifdef TORCH_OPS_WITH_CUDA
  return run.is_cuda() && cuda::is_capturing();
#else
  return false;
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
    : args_(args), run_(run), checking_(check && !is_capturing(run)), max_checks_(max_checks) {}

Fault* Readback::reports() {
  if (!storage_.defined()) {
    storage_ = args_.empty({(max_checks_ + 1) * static_cast<int64_t>(sizeof(Fault))}, at::kByte);
  }
  return data_of<Fault>(storage_);
}

Fault* Readback::next_report(const Subject& subject) {
  TORCH_INTERNAL_ASSERT(std::ssize(subjects_) < max_checks_);
  subjects_.push_back(subject);
  return reports() + subjects_.size();
}

int64_t* Readback::size_slot() {
  args_.require(!is_capturing(run_),
                "this overload reads its result's size back, which a CUDA graph cannot capture; "
                "pass a capacity");
  wants_size_ = true;
  return &reports()->other;
}

int64_t Readback::wait() {
  if (!storage_.defined()) {
    return 0;
  }
  const Fault* found = reports();
#ifdef TORCH_OPS_WITH_CUDA
  c10::SmallVector<Fault, 4> on_host(subjects_.size() + 1);
  if (run_.is_cuda()) {
    // The size is the last field of report 0, so that only written bytes are copied.
    const size_t skipped = wants_size_ ? offsetof(Fault, other) : sizeof(Fault);
    cuda::read_back(reinterpret_cast<char*>(on_host.data()) + skipped,
                    reinterpret_cast<const char*>(found) + skipped,
                    on_host.size() * sizeof(Fault) - skipped);
    found = on_host.data();
  }
#endif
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
