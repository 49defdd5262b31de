// ADL queries 4, 5 and 7 as loops over events, for events_by_hand.py: a thread per event under
// nvcc, and one plain loop under a C++ compiler.
//
// Each follows CUB's protocol: with no storage it only writes the bytes that it needs.
#include <cmath>
#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include <cub/cub.cuh>
#define BOTH __host__ __device__
#else
#define BOTH
#endif

struct Particles {
  const int64_t* offsets;
  const double *px, *py, *pz, *e;
  const int32_t* charge;

  BOTH double pt(int64_t i) const { return sqrt(px[i] * px[i] + py[i] * py[i]); }
  BOTH double eta(int64_t i) const { return asinh(pz[i] / pt(i)); }
};

struct Events {
  const double *met_px, *met_py;
  Particles jets, muons, electrons;
};

namespace {

struct Met {
  Events events;
  BOTH double operator()(int64_t i) const {
    return sqrt(events.met_px[i] * events.met_px[i] + events.met_py[i] * events.met_py[i]);
  }
};

struct HasTwoHardJets {
  Particles jets;
  BOTH bool operator()(int64_t event) const {
    int hard = 0;
    for (int64_t i = jets.offsets[event]; i < jets.offsets[event + 1]; ++i) {
      hard += jets.pt(i) > 40;
    }
    return hard >= 2;
  }
};

struct HasZPair {
  Particles muons;
  BOTH bool operator()(int64_t event) const {
    const int64_t stop = muons.offsets[event + 1];
    for (int64_t a = muons.offsets[event]; a < stop; ++a) {
      for (int64_t b = a + 1; b < stop; ++b) {
        const double e = muons.e[a] + muons.e[b], px = muons.px[a] + muons.px[b];
        const double py = muons.py[a] + muons.py[b], pz = muons.pz[a] + muons.pz[b];
        const double square = e * e - px * px - py * py - pz * pz;
        if (muons.charge[a] != muons.charge[b] && square > 60 * 60 && square < 120 * 120) {
          return true;
        }
      }
    }
    return false;
  }
};

struct SumIsolatedJets {
  Events events;
  double* sums;

  BOTH bool is_near(int64_t jet, const Particles& leptons, int64_t event) const {
    const Particles& jets = events.jets;
    for (int64_t i = leptons.offsets[event]; i < leptons.offsets[event + 1]; ++i) {
      const double phi = atan2(jets.px[jet] * leptons.py[i] - jets.py[jet] * leptons.px[i],
                               jets.px[jet] * leptons.px[i] + jets.py[jet] * leptons.py[i]);
      if (fabs(phi) < 0.4 && leptons.pt(i) > 10) {
        const double eta = jets.eta(jet) - leptons.eta(i);
        if (sqrt(phi * phi + eta * eta) < 0.4) {
          return true;
        }
      }
    }
    return false;
  }

  BOTH void operator()(int64_t event) const {
    double sum = 0;
    for (int64_t jet = events.jets.offsets[event]; jet < events.jets.offsets[event + 1]; ++jet) {
      const double pt = events.jets.pt(jet);
      if (pt > 30 && !is_near(jet, events.electrons, event) && !is_near(jet, events.muons, event)) {
        sum += pt;
      }
    }
    sums[event] = sum;
  }
};

template <class Passes>
int select_met(void* storage, size_t* bytes, const Events& events, Passes passes, int64_t count,
               double* out, int64_t* selected, void* stream) {
#ifdef __CUDACC__
  const thrust::counting_iterator<int64_t> numbers(0);
  return cub::DeviceSelect::Flagged(storage, *bytes,
                                    thrust::make_transform_iterator(numbers, Met{events}),
                                    thrust::make_transform_iterator(numbers, passes), out, selected,
                                    count, static_cast<cudaStream_t>(stream));
#else
  int64_t filled = 0;
  for (int64_t event = 0; storage != nullptr && event < count; ++event) {
    out[filled] = Met{events}(event);
    filled += passes(event);
  }
  *selected = filled;
  return 0;
#endif
}

}  // namespace

extern "C" {

int query4(void* storage, size_t* bytes, const Events* events, int64_t count, double* out,
           int64_t* selected, void* stream) {
  return select_met(storage, bytes, *events, HasTwoHardJets{events->jets}, count, out, selected,
                    stream);
}

int query5(void* storage, size_t* bytes, const Events* events, int64_t count, double* out,
           int64_t* selected, void* stream) {
  return select_met(storage, bytes, *events, HasZPair{events->muons}, count, out, selected, stream);
}

int query7(void* storage, size_t* bytes, const Events* events, int64_t count, double* out,
           int64_t* /*selected*/, void* stream) {
  const SumIsolatedJets sum{*events, out};
#ifdef __CUDACC__
  return cub::DeviceFor::Bulk(storage, *bytes, count, sum, static_cast<cudaStream_t>(stream));
#else
  for (int64_t event = 0; storage != nullptr && event < count; ++event) {
    sum(event);
  }
  return 0;
#endif
}
}
