"""The eight queries of the IRIS-HEP ADL benchmark. Each compiles to one graph.

Run it on a Parquet file of the HZZ sample (see docs/development.md). Each query returns the entries
of its histogram. Four-vectors are one `Ragged` with a trailing dimension: px, py, pz, E.
"""

import argparse
from typing import Any

import torch
from torch import Tensor

from torch_ops import Ragged, cartesian, concatenate, from_arrow

Events = dict[str, Any]


def load(table: Any, device: str) -> Events:
    """Columns in float64, with those of one kind of particle sharing their offsets."""
    columns = from_arrow(table, device=device)
    events = {"met": torch.stack((columns["MET_px"], columns["MET_py"]), 1).double()}
    for kind, extra in (("Jet", "btag"), ("Muon", "Charge"), ("Electron", "Charge")):
        offsets = columns[f"{kind}_E"].offsets
        parts = [columns[f"{kind}_{part}"].content for part in ("Px", "Py", "Pz", "E")]
        events[kind] = Ragged.from_offsets(torch.stack(parts, 1).double(), offsets)
        events[f"{kind}_{extra}"] = Ragged.from_offsets(columns[f"{kind}_{extra}"].content, offsets)
    return events


def pt(p: Tensor) -> Tensor:
    return (p[:, 0] ** 2 + p[:, 1] ** 2).sqrt()


def eta(p: Tensor) -> Tensor:
    return (p[:, 2] / pt(p)).asinh()


def mass(p: Tensor) -> Tensor:
    return (p[:, 3] ** 2 - p[:, 0] ** 2 - p[:, 1] ** 2 - p[:, 2] ** 2).clamp_min(0).sqrt()


def delta_r(a: Tensor, b: Tensor) -> Tensor:
    delta_phi = torch.atan2(
        a[:, 0] * b[:, 1] - a[:, 1] * b[:, 0], a[:, 0] * b[:, 0] + a[:, 1] * b[:, 1]
    )
    return (delta_phi**2 + (eta(a) - eta(b)) ** 2).sqrt()


def transverse_mass(a: Tensor, b: Tensor) -> Tensor:
    return (2 * (pt(a) * pt(b) - a[:, 0] * b[:, 0] - a[:, 1] * b[:, 1])).sqrt()


def query1(events: Events) -> Tensor:
    """Missing transverse energy (MET)."""
    return pt(events["met"])


def query2(events: Events) -> Tensor:
    """pt of all jets."""
    return events["Jet"].map(pt).flatten()


def query3(events: Events) -> Tensor:
    """pt of jets with |eta| < 1."""
    jets = events["Jet"]
    return jets.map(pt)[abs(jets.map(eta)) < 1].flatten()


def query4(events: Events) -> Tensor:
    """MET where at least two jets have pt > 40."""
    return pt(events["met"][(events["Jet"].map(pt) > 40).sum(axis=1) >= 2])


def query5(events: Events) -> Tensor:
    """MET where some opposite-charge muon pair has a mass between 60 and 120."""
    muons, charge = events["Muon"], events["Muon_Charge"]
    i, j = muons.argcombinations(2)
    pair_mass = (muons[i] + muons[j]).map(mass)
    good = (charge[i] != charge[j]) & (pair_mass > 60) & (pair_mass < 120)
    return pt(events["met"][good.any(axis=1)])


def query6(events: Events) -> tuple[Tensor, Tensor]:
    """Of the three jets whose mass is nearest 172.5: their pt, and their largest b-tag."""
    jets, btag = events["Jet"], events["Jet_btag"]
    i, j, k = jets.argcombinations(3)
    trijet = jets[i] + jets[j] + jets[k]
    best = abs(trijet.map(mass) - 172.5).argmin(axis=1, keepdims=True).drop_none()
    largest_btag = torch.maximum(btag[i], torch.maximum(btag[j], btag[k]))
    return trijet[best].map(pt).flatten(), largest_btag[best].flatten()


def query7(events: Events) -> Tensor:
    """Per event, the summed pt of jets with pt > 30 and no lepton with pt > 10 within 0.4."""
    jets, leptons = events["Jet"], concatenate([events["Electron"], events["Muon"]], axis=1)
    jets = jets[jets.map(pt) > 30]
    jet, lepton = cartesian([jets, leptons], nested=True)
    near = (lepton.map(pt) > 10) & (jet.map(delta_r, lepton) < 0.4)
    return (jets.map(pt) * near.any(axis=2).logical_not()).sum(axis=1)


def query8(events: Events) -> Tensor:
    """Transverse mass of MET and the hardest lepton outside the best Z candidate."""
    leptons = concatenate([events["Electron"], events["Muon"]], axis=1)
    kind = concatenate([events["Electron_Charge"], events["Muon_Charge"] * 2], axis=1)
    enough = leptons.num() >= 3
    leptons, kind, met = leptons[enough], kind[enough], events["met"][enough]
    i, j = leptons.argcombinations(2)
    candidates = kind[i] == -kind[j]  # the same flavour, and opposite charges
    i, j = i[candidates], j[candidates]
    best = abs((leptons[i] + leptons[j]).map(mass) - 91.2).argmin(axis=1, keepdims=True)
    place = leptons.local_index()
    others = leptons[(place != i[best].firsts()) & (place != j[best].firsts())]
    hardest = others[others.map(pt).argmax(axis=1, keepdims=True)]
    return hardest.map(transverse_mass, met).flatten(axis=None)


QUERIES = (query1, query2, query3, query4, query5, query6, query7, query8)


def main() -> None:
    import pyarrow.parquet as pq

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--compile", action="store_true")
    options = parser.parse_args()
    events = load(pq.read_table(options.file), options.device)
    for query in QUERIES:
        result = (torch.compile(query, fullgraph=True) if options.compile else query)(events)
        for entries in result if isinstance(result, tuple) else (result,):
            print(f"{query.__name__}: {len(entries):6} entries, sum {entries.sum().item():.3f}")


if __name__ == "__main__":
    main()
