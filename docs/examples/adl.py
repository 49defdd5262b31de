"""The eight queries of the IRIS-HEP ADL benchmark. Each compiles to one graph.

Run it on a Parquet file of the HZZ sample (see docs/development.md). Each query returns the entries
of its histogram, which `--plot` draws. An event is a record of its missing energy and of lists of
particles.
"""

import argparse
from typing import Any

import torch
from torch import Tensor

from torch_ops import Ragged, Record, cartesian, concatenate, from_arrow, histogram, zip_fields

Particles = Any
"""Records with the fields px, py, pz and e, under any list levels."""

MOMENTUM = {"px": "Px", "py": "Py", "pz": "Pz", "e": "E"}


def load(table: Any, device: str) -> Record:
    columns = from_arrow(table, device=device)

    def particles(kind: str, **others: str) -> Ragged:
        fields = {
            name: columns[f"{kind}_{key}"].astype(torch.float64) for name, key in MOMENTUM.items()
        }
        return zip_fields(fields | {name: columns[f"{kind}_{key}"] for name, key in others.items()})

    return Record.from_fields(
        {
            "met": Record.from_fields(
                {name: columns[f"MET_{name}"].double() for name in ("px", "py")}
            ),
            "jets": particles("Jet", btag="btag"),
            "muons": particles("Muon", charge="Charge"),
            "electrons": particles("Electron", charge="Charge"),
        }
    )


def total(first: Particles, *others: Particles) -> Particles:
    return zip_fields({name: sum([p[name] for p in others], first[name]) for name in MOMENTUM})


def pt(p: Particles) -> Any:
    return torch.sqrt(p["px"] ** 2 + p["py"] ** 2)


def eta(p: Particles) -> Any:
    return torch.asinh(p["pz"] / pt(p))


def mass(p: Particles) -> Any:
    return torch.sqrt(torch.relu(p["e"] ** 2 - p["px"] ** 2 - p["py"] ** 2 - p["pz"] ** 2))


def dot(a: Particles, b: Particles) -> Any:
    """In the transverse plane."""
    return a["px"] * b["px"] + a["py"] * b["py"]


def delta_r(a: Particles, b: Particles) -> Any:
    delta_phi = torch.atan2(a["px"] * b["py"] - a["py"] * b["px"], dot(a, b))
    return torch.sqrt(delta_phi**2 + (eta(a) - eta(b)) ** 2)


def query1(events: Record) -> Tensor:
    """Missing transverse energy (MET)."""
    return pt(events["met"])


def query2(events: Record) -> Tensor:
    """pt of all jets."""
    return pt(events["jets"]).flatten()


def query3(events: Record) -> Tensor:
    """pt of jets with |eta| < 1."""
    jets = events["jets"]
    return pt(jets)[abs(eta(jets)) < 1].flatten()


def query4(events: Record) -> Tensor:
    """MET where at least two jets have pt > 40."""
    return pt(events["met"][(pt(events["jets"]) > 40).sum(axis=1) >= 2])


def query5(events: Record) -> Tensor:
    """MET where some opposite-charge muon pair has a mass between 60 and 120."""
    a, b = events["muons"].combinations(2)
    pair_mass = mass(total(a, b))
    good = (a["charge"] != b["charge"]) & (pair_mass > 60) & (pair_mass < 120)
    return pt(events["met"][good.any(axis=1)])


def query6(events: Record) -> tuple[Tensor, Tensor]:
    """Of the three jets whose mass is nearest 172.5: their pt, and their largest b-tag."""
    a, b, c = events["jets"].combinations(3)
    largest_btag = torch.maximum(a["btag"], torch.maximum(b["btag"], c["btag"]))
    trijets = total(a, b, c).with_field("btag", largest_btag)
    best = trijets[abs(mass(trijets) - 172.5).argmin(axis=1, keepdims=True).drop_none()].flatten()
    return pt(best), best["btag"]


def query7(events: Record) -> Tensor:
    """Per event, the summed pt of jets with pt > 30 and no lepton with pt > 10 within 0.4."""
    leptons = concatenate([events["electrons"], events["muons"]], axis=1)
    jets = events["jets"][pt(events["jets"]) > 30]
    jet, lepton = cartesian([jets, leptons], nested=True)
    near = (pt(lepton) > 10) & (delta_r(jet, lepton) < 0.4)
    return (pt(jets) * near.any(axis=2).logical_not()).sum(axis=1)


def query8(events: Record) -> Tensor:
    """Transverse mass of MET and the hardest lepton outside the best Z candidate."""
    events = events[["met", "electrons", "muons"]]
    events = events[events["electrons"].num() + events["muons"].num() >= 3]
    electrons = events["electrons"].with_field("flavour", 11)
    leptons = concatenate([electrons, events["muons"].with_field("flavour", 13)], axis=1)
    leptons = leptons.with_field("place", leptons.local_index())
    a, b = leptons.combinations(2)
    pairs = zip_fields({"a": a["place"], "b": b["place"], "mass": mass(total(a, b))})
    pairs = pairs[(a["flavour"] == b["flavour"]) & (a["charge"] != b["charge"])]
    z = pairs[abs(pairs["mass"] - 91.2).argmin(axis=1, keepdims=True)].firsts()
    others = leptons[(leptons["place"] != z["a"]) & (leptons["place"] != z["b"])]
    lepton, met = others[pt(others).argmax(axis=1, keepdims=True)].firsts(), events["met"]
    return torch.sqrt(2 * (pt(lepton) * pt(met) - dot(lepton, met))).drop_none()


QUERIES = (query1, query2, query3, query4, query5, query6, query7, query8)
LABELS = ("MET", "jet pt", "central jet pt", "MET", "MET", "trijet pt", "summed jet pt", "mT")
BINS = 100

Histograms = dict[str, tuple[Tensor, tuple[float, float]]]
"""By label: the counts, and the range that their bins divide."""


def histograms(events: Record, compile: bool = False) -> Histograms:
    filled = {}
    for number, (query, label) in enumerate(zip(QUERIES, LABELS, strict=True), 1):
        entries = (torch.compile(query, fullgraph=True) if compile else query)(events)
        plots = [(label, entries, (0, 200))]
        if query is query6:
            plots = [(label, entries[0], (0, 200)), ("b-tag", entries[1], (-1, 1))]
        for name, values, ends in plots:
            filled[f"{number}: {name}"] = histogram(values, BINS, ends), ends
    return filled


def plot(filled: Histograms, path: Any) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 9), layout="constrained")
    for axes, (label, (counts, ends)) in zip(
        figure.subplots(3, 3).flat, filled.items(), strict=True
    ):
        axes.stairs(counts.cpu(), torch.linspace(*ends, BINS + 1))
        axes.set_title(f"Query {label}")
    figure.savefig(path)


def main() -> None:
    import pyarrow.parquet as pq

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--compile", action="store_true")
    parser.add_argument("--plot", metavar="IMAGE", help="draw the histograms, with matplotlib")
    options = parser.parse_args()
    filled = histograms(load(pq.read_table(options.file), options.device), options.compile)
    for label, (counts, (low, high)) in filled.items():
        print(f"query {label:18} {counts.sum().item():6} entries from {low} to {high}")
    if options.plot:
        plot(filled, options.plot)


if __name__ == "__main__":
    main()
