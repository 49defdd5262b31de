"""The ADL queries in Awkward, with the same selections and formulas as docs/examples/adl.py."""

from typing import Any

import awkward as ak
import numpy as np

Events = dict[str, Any]


def pt(p: Any) -> Any:
    return np.sqrt(p.px**2 + p.py**2)


def eta(p: Any) -> Any:
    return np.arcsinh(p.pz / pt(p))


def mass(p: Any) -> Any:
    return np.sqrt(np.maximum(p.e**2 - p.px**2 - p.py**2 - p.pz**2, 0))


def total(first: Any, *rest: Any) -> Any:
    return ak.zip(
        {name: sum((p[name] for p in rest), first[name]) for name in ("px", "py", "pz", "e")}
    )


def query1(events: Events) -> Any:
    return pt(events["met"])


def query2(events: Events) -> Any:
    return ak.flatten(pt(events["jets"]))


def query3(events: Events) -> Any:
    jets = events["jets"]
    return ak.flatten(pt(jets)[abs(eta(jets)) < 1])


def query4(events: Events) -> Any:
    return pt(events["met"][ak.sum(pt(events["jets"]) > 40, axis=1) >= 2])


def query5(events: Events) -> Any:
    a, b = ak.unzip(ak.combinations(events["muons"], 2))
    pair_mass = mass(total(a, b))
    good = (a.charge != b.charge) & (pair_mass > 60) & (pair_mass < 120)
    return pt(events["met"][ak.any(good, axis=1)])


def query6(events: Events) -> Any:
    a, b, c = ak.unzip(ak.combinations(events["jets"], 3))
    trijet = total(a, b, c)
    best = ak.singletons(ak.argmin(abs(mass(trijet) - 172.5), axis=1))
    largest_btag = np.maximum(a.btag, np.maximum(b.btag, c.btag))
    return ak.flatten(pt(trijet[best])), ak.flatten(largest_btag[best])


def query7(events: Events) -> Any:
    jets, leptons = events["jets"], ak.concatenate([events["electrons"], events["muons"]], axis=1)
    jets = jets[pt(jets) > 30]
    a, b = ak.unzip(ak.cartesian([jets, leptons], nested=True))
    delta_phi = np.arctan2(a.px * b.py - a.py * b.px, a.px * b.px + a.py * b.py)
    near = (pt(b) > 10) & (np.sqrt(delta_phi**2 + (eta(a) - eta(b)) ** 2) < 0.4)
    return ak.sum(pt(jets) * ~ak.any(near, axis=2), axis=1)


def query8(events: Events) -> Any:
    enough = ak.num(events["electrons"]) + ak.num(events["muons"]) >= 3
    electrons, muons, met = (events[name][enough] for name in ("electrons", "muons", "met"))
    muons = ak.with_field(muons, muons.charge * 2, "charge")
    leptons = ak.concatenate([electrons, muons], axis=1)
    i, j = ak.unzip(ak.argcombinations(leptons, 2))
    candidates = leptons.charge[i] == -leptons.charge[j]
    i, j = i[candidates], j[candidates]
    best = ak.argmin(abs(mass(total(leptons[i], leptons[j])) - 91.2), axis=1, keepdims=True)
    place = ak.local_index(leptons)
    others = leptons[(place != ak.firsts(i[best])) & (place != ak.firsts(j[best]))]
    p = ak.firsts(others[ak.argmax(pt(others), axis=1, keepdims=True)])
    return ak.drop_none(np.sqrt(2 * (pt(p) * pt(met) - p.px * met.px - p.py * met.py)))


QUERIES = (query1, query2, query3, query4, query5, query6, query7, query8)
