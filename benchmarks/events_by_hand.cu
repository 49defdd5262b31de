// ADL queries 4 to 8 as loops over events, for events_by_hand.py: a thread per event under nvcc,
// and one plain loop under a C++ compiler. They follow the array code step by step, with no
// shortcut that a compiler could not take.
#include <cmath>
#include <cstdint>

#ifdef __CUDACC__
#define BOTH __host__ __device__ __forceinline__
#else
#define BOTH inline
#endif

struct Momentum {
  double x, y, z, e;

  BOTH Momentum operator+(Momentum b) const { return {x + b.x, y + b.y, z + b.z, e + b.e}; }
  BOTH double pt() const { return sqrt(x * x + y * y); }
  BOTH double eta() const { return asinh(z / pt()); }
  BOTH double mass() const {
    const double square = e * e - x * x - y * y - z * z;
    return sqrt(square > 0 ? square : 0);
  }
};

struct Particles {
  const int64_t* offsets;
  const double *x, *y, *z, *e;
  const int32_t* charge;
  const float* btag;

  BOTH Momentum operator[](int64_t i) const { return {x[i], y[i], z[i], e[i]}; }
};

struct Events {
  const double *met_x, *met_y;
  Particles jets, muons, electrons;

  BOTH Momentum met(int64_t event) const { return {met_x[event], met_y[event], 0, 0}; }
};

// An entry for each event.
struct Results {
  double* values;
  float* btags;
  bool* kept;
};

namespace {

BOTH double delta_r(Momentum a, Momentum b) {
  const double phi = atan2(a.x * b.y - a.y * b.x, a.x * b.x + a.y * b.y), eta = a.eta() - b.eta();
  return sqrt(phi * phi + eta * eta);
}

// An event's electrons, and then its muons.
struct Leptons {
  const Events& all;
  int64_t first_electron, first_muon;
  int electrons, count;

  BOTH Leptons(const Events& events, int64_t event)
      : all(events),
        first_electron(events.electrons.offsets[event]),
        first_muon(events.muons.offsets[event]),
        electrons(events.electrons.offsets[event + 1] - first_electron),
        count(electrons + events.muons.offsets[event + 1] - first_muon) {}

  BOTH Momentum operator[](int k) const {
    return k < electrons ? all.electrons[first_electron + k]
                         : all.muons[first_muon + k - electrons];
  }
  BOTH int charge(int k) const {
    return k < electrons ? all.electrons.charge[first_electron + k]
                         : all.muons.charge[first_muon + k - electrons];
  }
};

template <int kNumber>
BOTH void query(const Events& events, int64_t event, const Results& out);

template <>
BOTH void query<4>(const Events& events, int64_t event, const Results& out) {
  const Particles& jets = events.jets;
  int hard = 0;
  for (int64_t i = jets.offsets[event]; i < jets.offsets[event + 1]; ++i) {
    hard += jets[i].pt() > 40;
  }
  out.values[event] = events.met(event).pt();
  out.kept[event] = hard >= 2;
}

template <>
BOTH void query<5>(const Events& events, int64_t event, const Results& out) {
  const Particles& muons = events.muons;
  const int64_t stop = muons.offsets[event + 1];
  bool has_pair = false;
  for (int64_t a = muons.offsets[event]; a < stop; ++a) {
    for (int64_t b = a + 1; b < stop; ++b) {
      const double mass = (muons[a] + muons[b]).mass();
      has_pair |= (muons.charge[a] != muons.charge[b]) & (mass > 60) & (mass < 120);
    }
  }
  out.values[event] = events.met(event).pt();
  out.kept[event] = has_pair;
}

template <>
BOTH void query<6>(const Events& events, int64_t event, const Results& out) {
  const Particles& jets = events.jets;
  const int64_t stop = jets.offsets[event + 1];
  double nearest = INFINITY, pt = 0;
  float btag = 0;
  for (int64_t a = jets.offsets[event]; a < stop; ++a) {
    for (int64_t b = a + 1; b < stop; ++b) {
      for (int64_t c = b + 1; c < stop; ++c) {
        const Momentum total = jets[a] + jets[b] + jets[c];
        const double distance = fabs(total.mass() - 172.5);
        if (distance < nearest) {
          nearest = distance;
          pt = total.pt();
          btag = fmaxf(jets.btag[a], fmaxf(jets.btag[b], jets.btag[c]));
        }
      }
    }
  }
  out.values[event] = pt;
  out.btags[event] = btag;
  out.kept[event] = nearest < INFINITY;
}

template <>
BOTH void query<7>(const Events& events, int64_t event, const Results& out) {
  const Leptons leptons(events, event);
  double sum = 0;
  for (int64_t i = events.jets.offsets[event]; i < events.jets.offsets[event + 1]; ++i) {
    const Momentum jet = events.jets[i];
    if (jet.pt() > 30) {
      bool is_near = false;
      for (int k = 0; k < leptons.count; ++k) {
        is_near |= (leptons[k].pt() > 10) & (delta_r(jet, leptons[k]) < 0.4);
      }
      sum += jet.pt() * !is_near;
    }
  }
  out.values[event] = sum;
}

template <>
BOTH void query<8>(const Events& events, int64_t event, const Results& out) {
  const Leptons leptons(events, event);
  double nearest = INFINITY, hardest = -1;
  int first = -1, second = -1, third = -1;
  for (int a = 0; leptons.count >= 3 && a < leptons.count; ++a) {
    for (int b = a + 1; b < leptons.count; ++b) {
      const bool is_one_flavour = (a < leptons.electrons) == (b < leptons.electrons);
      if (is_one_flavour && leptons.charge(a) != leptons.charge(b)) {
        const double distance = fabs((leptons[a] + leptons[b]).mass() - 91.2);
        if (distance < nearest) {
          nearest = distance, first = a, second = b;
        }
      }
    }
  }
  for (int k = 0; first >= 0 && k < leptons.count; ++k) {
    if (k != first && k != second && leptons[k].pt() > hardest) {
      hardest = leptons[k].pt(), third = k;
    }
  }
  out.kept[event] = third >= 0;
  if (third >= 0) {
    const Momentum lepton = leptons[third], met = events.met(event);
    out.values[event] = sqrt(2 * (hardest * met.pt() - (lepton.x * met.x + lepton.y * met.y)));
  }
}

#ifdef __CUDACC__
template <int kNumber>
__global__ void each_event(const __grid_constant__ Events events, int64_t count, Results out) {
  const int64_t event = int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (event < count) {
    query<kNumber>(events, event, out);
  }
}
#endif

template <int kNumber>
int run(const Events events, int64_t count, const Results out, void* stream) {
#ifdef __CUDACC__
  constexpr int kThreads = 256;
  each_event<kNumber><<<count / kThreads + 1, kThreads, 0, static_cast<cudaStream_t>(stream)>>>(
      events, count, out);
  return cudaGetLastError();
#else
  for (int64_t event = 0; event < count; ++event) {
    query<kNumber>(events, event, out);
  }
  return 0;
#endif
}

}  // namespace

// Returns a CUDA error, or 0.
extern "C" int run_query(int number, const Events* events, int64_t count, const Results* out,
                         void* stream) {
  constexpr decltype(&run<4>) kQueries[] = {run<4>, run<5>, run<6>, run<7>, run<8>};
  return kQueries[number - 4](*events, count, *out, stream);
}
