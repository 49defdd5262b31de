"""The ADL queries in Awkward, with the same selections and formulas as docs/examples/adl.py."""

from typing import Any

import awkward as ak
import numpy as np

Events = dict[str, Any]


def zipped(columns: Events) -> Events:
    """Records of contiguous columns, which is the layout that Awkward is fastest on."""

    def fields(vectors: Any, names: str) -> dict[str, Any]:
        return {name: ak.to_packed(vectors[..., place]) for place, name in enumerate(names)}

    events = {"met": ak.zip(fields(columns["met"], "xy"))}
    events["Jet"] = ak.zip({**fields(columns["Jet"], "xyze"), "btag": columns["Jet_btag"]})
    for kind in ("Muon", "Electron"):
        events[kind] = ak.zip(
            {**fields(columns[kind], "xyze"), "charge": columns[f"{kind}_Charge"]}
        )
    return events


def pt(p: Any) -> Any:
    return np.sqrt(p.x**2 + p.y**2)


def eta(p: Any) -> Any:
    return np.arcsinh(p.z / pt(p))


def mass(p: Any) -> Any:
    return np.sqrt(np.maximum(p.e**2 - p.x**2 - p.y**2 - p.z**2, 0))


def total(first: Any, *rest: Any) -> Any:
    return ak.zip({name: sum((p[name] for p in rest), first[name]) for name in "xyze"})


def query1(events: Events) -> Any:
    return pt(events["met"])


def query2(events: Events) -> Any:
    return ak.flatten(pt(events["Jet"]))


def query3(events: Events) -> Any:
    jets = events["Jet"]
    return ak.flatten(pt(jets)[abs(eta(jets)) < 1])


def query4(events: Events) -> Any:
    return pt(events["met"][ak.sum(pt(events["Jet"]) > 40, axis=1) >= 2])


def query5(events: Events) -> Any:
    a, b = ak.unzip(ak.combinations(events["Muon"], 2))
    pair_mass = mass(total(a, b))
    good = (a.charge != b.charge) & (pair_mass > 60) & (pair_mass < 120)
    return pt(events["met"][ak.any(good, axis=1)])


def query6(events: Events) -> Any:
    a, b, c = ak.unzip(ak.combinations(events["Jet"], 3))
    trijet = total(a, b, c)
    best = ak.singletons(ak.argmin(abs(mass(trijet) - 172.5), axis=1))
    largest_btag = np.maximum(a.btag, np.maximum(b.btag, c.btag))
    return ak.flatten(pt(trijet[best])), ak.flatten(largest_btag[best])


def query7(events: Events) -> Any:
    jets, leptons = events["Jet"], ak.concatenate([events["Electron"], events["Muon"]], axis=1)
    jets = jets[pt(jets) > 30]
    a, b = ak.unzip(ak.cartesian([jets, leptons], nested=True))
    delta_phi = np.arctan2(a.x * b.y - a.y * b.x, a.x * b.x + a.y * b.y)
    near = (pt(b) > 10) & (np.sqrt(delta_phi**2 + (eta(a) - eta(b)) ** 2) < 0.4)
    return ak.sum(pt(jets) * ~ak.any(near, axis=2), axis=1)


def query8(events: Events) -> Any:
    muons = ak.with_field(events["Muon"], events["Muon"].charge * 2, "charge")
    leptons = ak.concatenate([events["Electron"], muons], axis=1)
    enough = ak.num(leptons) >= 3
    leptons, met = leptons[enough], events["met"][enough]
    i, j = ak.unzip(ak.argcombinations(leptons, 2))
    candidates = leptons.charge[i] == -leptons.charge[j]
    i, j = i[candidates], j[candidates]
    best = ak.argmin(abs(mass(total(leptons[i], leptons[j])) - 91.2), axis=1, keepdims=True)
    place = ak.local_index(leptons)
    others = leptons[(place != ak.firsts(i[best])) & (place != ak.firsts(j[best]))]
    p = ak.firsts(others[ak.argmax(pt(others), axis=1, keepdims=True)])
    return ak.drop_none(np.sqrt(2 * (pt(p) * pt(met) - p.x * met.x - p.y * met.y)))


QUERIES = (query1, query2, query3, query4, query5, query6, query7, query8)
