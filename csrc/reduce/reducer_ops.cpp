// The reducers as operators. Each is one line of the table below, in one of four signatures.
#include "op/autograd.h"
#include "op/operator.h"
#include "reduce/cpu/reduce_across.h"
#include "reduce/cpu/vector_fold.h"
#include "reduce/gradients.h"
#include "reduce/run_reducer.h"
#include "reduce/statistics.h"
#include "torch_ops/reduce.h"

namespace torch_ops {
namespace {

template <class Reducer>
constexpr ErasedReducer kErased{
    [](Dtype dtype) {
      ErasedReducer::Dtypes dtypes;
      visit_reader(typename Reducer::Items{}, dtype, [&]<class Item>(Tag<Item>) {
        using Functor = typename Reducer::template Of<Item>;
        dtypes = {std::is_same_v<Item, Truth> ? at::kBool : kScalarType<Item>,
                  kScalarType<typename Functor::Result>,
                  sizeof(typename OnCpu<Functor>::type::State), sizeof(typename Functor::State)};
      });
      return dtypes;
    },
    [](const Launcher& run, const ReduceInput& in, const ReduceOutput& out) {
      run.segmented_reduce<Reducer>(in, out);
    },
    [](const Launcher& run, const AcrossPass& pass) {
      TORCH_OPS_ON_DEVICE(run, reduce_across<Reducer>(pass));
    }};

using Spec = ReducerSpec;
constexpr bool kWritesFound = true;

// clang-format off
constexpr Spec kSum{"sum", kErased<reducers::Sum>, Returns::kTotal, Autocast::kFloat32};
constexpr Spec kProd{"prod", kErased<reducers::Prod>, Returns::kTotal, Autocast::kFloat32};
constexpr Spec kMean{"mean", kErased<reducers::Mean>, Returns::kFloat};
constexpr Spec kVar{"var", kErased<reducers::Var>, Returns::kRealFloat};
constexpr Spec kStd{"std", kErased<reducers::Std>, Returns::kRealFloat};
constexpr Spec kLogSumExp{"logsumexp", kErased<reducers::LogSumExp>, Returns::kSameFloat, Autocast::kFloat32};
constexpr Spec kMin{"min", kErased<reducers::Min>, Returns::kSame, Autocast::kKeep, kWritesFound};
constexpr Spec kMax{"max", kErased<reducers::Max>, Returns::kSame, Autocast::kKeep, kWritesFound};
constexpr Spec kPtp{"ptp", kErased<reducers::PeakToPeak>, Returns::kTotal, Autocast::kKeep, kWritesFound};
constexpr Spec kArgMin{"argmin", kErased<reducers::ArgMin>, Returns::kPosition};
constexpr Spec kArgMax{"argmax", kErased<reducers::ArgMax>, Returns::kPosition};
constexpr Spec kCountNonzero{"count_nonzero", kErased<reducers::CountNonzero>, Returns::kInt64};
constexpr Spec kAny{"any", kErased<reducers::Any>, Returns::kBool};
constexpr Spec kAll{"all", kErased<reducers::All>, Returns::kBool};
// clang-format on

// Written only while the library loads.
std::vector<const Spec*>& defined_reducers() {
  static std::vector<const Spec*> specs;
  return specs;
}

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

template <const Spec& kSpec, auto kSignature>
struct Op;

template <const Spec& kSpec, class... Parameters, ReductionCall (*kSignature)(Parameters...)>
struct Op<kSpec, kSignature> {
  using Result = std::conditional_t<kSpec.writes_found, TensorPair, Tensor>;

  static Result kernel(Parameters... parameters) {
    TensorPair result = run_reducer(kSpec.name, kSpec, kSignature(parameters...));
    if constexpr (kSpec.writes_found) {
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

  static void define(torch::Library& library, const char* options) {
    const std::string schema =
        c10::str(kSpec.name, "(Tensor values, Tensor? offsets, Tensor? item_valid=None, ", options,
                 kSpec.writes_found ? " -> (Tensor values, Tensor found)" : " -> Tensor");
    if constexpr (kSpec.returns == Returns::kInt64 || kSpec.returns == Returns::kPosition ||
                  kSpec.returns == Returns::kBool) {
      torch_ops::define<kernel>(library, schema);
    } else {
      torch_ops::define<kernel, autograd>(library, schema);
    }
    if (kSpec.autocast == Autocast::kFloat32) {
      autocast_to_float32(library, kSpec.name);
    }
    defined_reducers().push_back(&kSpec);
  }

 private:
  static Tensor& first_of(Tensor& result) { return result; }
  static Tensor& first_of(TensorPair& result) { return std::get<0>(result); }
};

}  // namespace

const ReducerSpec* find_reducer(std::string_view name) {
  for (const Spec* spec : defined_reducers()) {
    if (spec->name == name) {
      return spec;
    }
  }
  return nullptr;
}

TORCH_LIBRARY_FRAGMENT(torch_ops, library) {
  Op<kSum, skipping>::define(library, kSkipping);
  Op<kProd, skipping>::define(library, kSkipping);
  Op<kLogSumExp, skipping>::define(library, kSkipping);
  Op<kMean, skipping>::define(library, kSkipping);
  Op<kVar, corrected>::define(library, kCorrected);
  Op<kStd, corrected>::define(library, kCorrected);
  Op<kMin, seeded>::define(library, kSeeded);
  Op<kMax, seeded>::define(library, kSeeded);
  Op<kPtp, skipping>::define(library, kSkipping);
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
  return Op<kMin, seeded>::call(values, offsets, item_valid, initial, skip_nan, check);
}

TensorPair max(const Tensor& values, const OptionalTensor& offsets,
               const OptionalTensor& item_valid, const OptionalTensor& initial, bool skip_nan,
               bool check) {
  return Op<kMax, seeded>::call(values, offsets, item_valid, initial, skip_nan, check);
}

TensorPair ptp(const Tensor& values, const OptionalTensor& offsets,
               const OptionalTensor& item_valid, bool skip_nan, bool check) {
  return Op<kPtp, skipping>::call(values, offsets, item_valid, skip_nan, check);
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
