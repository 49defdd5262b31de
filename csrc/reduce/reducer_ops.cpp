// The reducers as operators. Each is one line of the table below, in one of four signatures.
#include "op/autograd.h"
#include "op/operator.h"
#include "reduce/cpu/vector_fold.h"
#include "reduce/gradients.h"
#include "reduce/run_reducer.h"
#include "reduce/statistics.h"
#include "torch_ops/reduce.h"

namespace torch_ops {
namespace {

struct Spec {
  const char* name;
  const ErasedReducer& reducer;
  Returns returns;
};

constexpr Spec kSum{"sum", kErased<reducers::Sum>, Returns::kTotal};
constexpr Spec kProd{"prod", kErased<reducers::Prod>, Returns::kTotal};
constexpr Spec kMean{"mean", kErased<reducers::Mean>, Returns::kFloat};
constexpr Spec kVar{"var", kErased<reducers::Var>, Returns::kRealFloat};
constexpr Spec kStd{"std", kErased<reducers::Std>, Returns::kRealFloat};
constexpr Spec kLogSumExp{"logsumexp", kErased<reducers::LogSumExp>, Returns::kSameFloat};
constexpr Spec kMin{"min", kErased<reducers::Min>, Returns::kSame};
constexpr Spec kMax{"max", kErased<reducers::Max>, Returns::kSame};
constexpr Spec kPtp{"ptp", kErased<reducers::PeakToPeak>, Returns::kTotal};
constexpr Spec kArgMin{"argmin", kErased<reducers::ArgMin>, Returns::kInt64};
constexpr Spec kArgMax{"argmax", kErased<reducers::ArgMax>, Returns::kInt64};
constexpr Spec kCountNonzero{"count_nonzero", kErased<reducers::CountNonzero>, Returns::kInt64};
constexpr Spec kAny{"any", kErased<reducers::Any>, Returns::kBool};
constexpr Spec kAll{"all", kErased<reducers::All>, Returns::kBool};

// A signature is a schema's tail, and a function from its options to a ReductionCall.

ReductionCall plain(const Tensor& values, const OptionalTensor& offsets,
                    const OptionalTensor& valid, bool check) {
  return {values, offsets, valid, check};
}
constexpr const char* kPlain = "*, bool check=True)";

ReductionCall skipping(const Tensor& values, const OptionalTensor& offsets,
                       const OptionalTensor& valid, bool skip_nan, bool check) {
  return {values, offsets, valid, check, skip_nan};
}
constexpr const char* kSkipping = "*, bool skip_nan=False, bool check=True)";

ReductionCall corrected(const Tensor& values, const OptionalTensor& offsets,
                        const OptionalTensor& valid, double correction, bool skip_nan, bool check) {
  return {values, offsets, valid, check, skip_nan, correction};
}
constexpr const char* kCorrected = "*, float correction=1., bool skip_nan=False, bool check=True)";

ReductionCall seeded(const Tensor& values, const OptionalTensor& offsets,
                     const OptionalTensor& valid, const OptionalTensor& initial, bool skip_nan,
                     bool check) {
  return {values, offsets, valid, check, skip_nan, 0, or_undefined(initial)};
}
constexpr const char* kSeeded = "Tensor? initial=None, *, bool skip_nan=False, bool check=True)";

// Result is Tensor, or TensorPair for a reducer that also returns `found`.
template <const Spec& kSpec, auto kSignature, class Result = Tensor>
struct Op;

template <const Spec& kSpec, class... Parameters, ReductionCall (*kSignature)(Parameters...),
          class Result>
struct Op<kSpec, kSignature, Result> {
  static constexpr bool kWithFound = std::is_same_v<Result, TensorPair>;

  static Result kernel(Parameters... parameters) {
    TensorPair result = run_reducer(kSpec.name, kSpec.reducer, kSpec.returns,
                                    kSignature(parameters...), kWithFound);
    if constexpr (kWithFound) {
      return result;
    } else {
      return std::get<0>(std::move(result));
    }
  }

  static Result call(Parameters... parameters) {
    return dispatch<kernel>(kSpec.name, "", parameters...);
  }

  static Result autograd(Parameters... parameters) {
    const ReductionCall arguments = kSignature(parameters...);
    refuse_gradient(kSpec.name, "initial", arguments.initial);
    Result result = below_autograd([&] { return call(parameters...); });
    if (needs_gradient(arguments.values)) {
      Tensor& values = first_of(result);
      values = gradients::attach(kSpec.name, arguments, values);
    }
    return result;
  }

  static std::string define(torch::Library& library, const char* options) {
    const std::string schema =
        c10::str(kSpec.name, "(Tensor values, Tensor? offsets, Tensor? item_valid=None, ", options,
                 kWithFound ? " -> (Tensor values, Tensor found)" : " -> Tensor");
    if constexpr (kSpec.returns == Returns::kInt64 || kSpec.returns == Returns::kBool) {
      return torch_ops::define<kernel>(library, schema);
    } else {
      return torch_ops::define<kernel, autograd>(library, schema);
    }
  }

 private:
  static Tensor& first_of(Tensor& result) { return result; }
  static Tensor& first_of(TensorPair& result) { return std::get<0>(result); }
};

}  // namespace

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  autocast_to_float32(library, Op<kSum, skipping>::define(library, kSkipping));
  autocast_to_float32(library, Op<kProd, skipping>::define(library, kSkipping));
  autocast_to_float32(library, Op<kLogSumExp, skipping>::define(library, kSkipping));
  Op<kMean, skipping>::define(library, kSkipping);
  Op<kVar, corrected>::define(library, kCorrected);
  Op<kStd, corrected>::define(library, kCorrected);
  Op<kMin, seeded, TensorPair>::define(library, kSeeded);
  Op<kMax, seeded, TensorPair>::define(library, kSeeded);
  Op<kPtp, skipping, TensorPair>::define(library, kSkipping);
  Op<kArgMin, skipping>::define(library, kSkipping);
  Op<kArgMax, skipping>::define(library, kSkipping);
  Op<kCountNonzero, plain>::define(library, kPlain);
  Op<kAny, plain>::define(library, kPlain);
  Op<kAll, plain>::define(library, kPlain);
}

Tensor sum(const Tensor& values, const OptionalTensor& offsets, const OptionalTensor& item_valid,
           bool skip_nan, bool check) {
  return Op<kSum, skipping>::call(values, offsets, item_valid, skip_nan, check);
}

Tensor prod(const Tensor& values, const OptionalTensor& offsets, const OptionalTensor& item_valid,
            bool skip_nan, bool check) {
  return Op<kProd, skipping>::call(values, offsets, item_valid, skip_nan, check);
}

Tensor logsumexp(const Tensor& values, const OptionalTensor& offsets,
                 const OptionalTensor& item_valid, bool skip_nan, bool check) {
  return Op<kLogSumExp, skipping>::call(values, offsets, item_valid, skip_nan, check);
}

Tensor mean(const Tensor& values, const OptionalTensor& offsets, const OptionalTensor& item_valid,
            bool skip_nan, bool check) {
  return Op<kMean, skipping>::call(values, offsets, item_valid, skip_nan, check);
}

Tensor var(const Tensor& values, const OptionalTensor& offsets, const OptionalTensor& item_valid,
           double correction, bool skip_nan, bool check) {
  return Op<kVar, corrected>::call(values, offsets, item_valid, correction, skip_nan, check);
}

Tensor std_dev(const Tensor& values, const OptionalTensor& offsets,
               const OptionalTensor& item_valid, double correction, bool skip_nan, bool check) {
  return Op<kStd, corrected>::call(values, offsets, item_valid, correction, skip_nan, check);
}

TensorPair min(const Tensor& values, const OptionalTensor& offsets,
               const OptionalTensor& item_valid, const OptionalTensor& initial, bool skip_nan,
               bool check) {
  return Op<kMin, seeded, TensorPair>::call(values, offsets, item_valid, initial, skip_nan, check);
}

TensorPair max(const Tensor& values, const OptionalTensor& offsets,
               const OptionalTensor& item_valid, const OptionalTensor& initial, bool skip_nan,
               bool check) {
  return Op<kMax, seeded, TensorPair>::call(values, offsets, item_valid, initial, skip_nan, check);
}

TensorPair ptp(const Tensor& values, const OptionalTensor& offsets,
               const OptionalTensor& item_valid, bool skip_nan, bool check) {
  return Op<kPtp, skipping, TensorPair>::call(values, offsets, item_valid, skip_nan, check);
}

Tensor argmin(const Tensor& values, const OptionalTensor& offsets, const OptionalTensor& item_valid,
              bool skip_nan, bool check) {
  return Op<kArgMin, skipping>::call(values, offsets, item_valid, skip_nan, check);
}

Tensor argmax(const Tensor& values, const OptionalTensor& offsets, const OptionalTensor& item_valid,
              bool skip_nan, bool check) {
  return Op<kArgMax, skipping>::call(values, offsets, item_valid, skip_nan, check);
}

Tensor count_nonzero(const Tensor& values, const OptionalTensor& offsets,
                     const OptionalTensor& item_valid, bool check) {
  return Op<kCountNonzero, plain>::call(values, offsets, item_valid, check);
}

Tensor any(const Tensor& values, const OptionalTensor& offsets, const OptionalTensor& item_valid,
           bool check) {
  return Op<kAny, plain>::call(values, offsets, item_valid, check);
}

Tensor all(const Tensor& values, const OptionalTensor& offsets, const OptionalTensor& item_valid,
           bool check) {
  return Op<kAll, plain>::call(values, offsets, item_valid, check);
}

}  // namespace torch_ops
