"""The ADL queries of docs/examples/adl.py on 10 million events, beside Awkward and plain loops."""

import runpy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map

from torch_ops import concatenate, from_awkward, to_awkward

from . import events_by_hand, jobs
from .measure import Bench, Call, require_close

EVENTS = 10_000_000
AWKWARD = "Awkward, one CPU thread"
TARGETS = {4: 600, 5: 1300, 6: 1900, 7: 3600, 8: 3000}  # µs on an H100
EXAMPLE = Path(__file__).resolve().parents[1] / "docs" / "examples" / "adl.py"


def simulated_table(events: int = 100_000) -> Any:
    """The columns of the HZZ sample, with about its numbers of particles."""
    import pyarrow as pa

    rng = np.random.default_rng(0)
    columns = {f"MET_{axis}": rng.normal(0, 25, events) for axis in ("px", "py")}
    for kind, mean, mass in (("Jet", 1.15, 10), ("Muon", 1.6, 0.1), ("Electron", 0.07, 0.01)):
        offsets = np.concatenate(([0], rng.poisson(mean, events).cumsum()))
        momenta = rng.normal(0, 45, (3, offsets[-1]))
        parts = dict(zip(("Px", "Py", "Pz"), momenta, strict=True))
        parts["E"] = np.sqrt((momenta**2).sum(0) + mass**2)
        parts["btag"], parts["Charge"] = rng.random(offsets[-1]), rng.choice((-1, 1), offsets[-1])
        columns |= {
            f"{kind}_{name}": pa.ListArray.from_arrays(offsets, part)
            for name, part in parts.items()
        }
    return pa.table(columns)


def run(bench: Bench) -> None:
    numbers = [number for number in range(1, 9) if bench.wants(f"query {number}", "compiled")]
    if not numbers:
        return
    import pyarrow.parquet as pq

    adl = runpy.run_path(str(EXAMPLE))
    table = pq.read_table(bench.events) if bench.events else simulated_table()
    sample = adl["load"](table, bench.device)
    events = concatenate([sample] * -(-int(EVENTS * bench.scale) // sample.rows))
    shape = "HZZ" if bench.events else "simulated"
    arrays: dict[str, Any] = {}
    results: list[Any] = []

    def in_awkward(number: int) -> Call:
        from . import events_awkward

        if not arrays:
            arrays.update({name: to_awkward(events[name]) for name in events.fields})

        call = partial(events_awkward.QUERIES[number - 1], arrays)
        results.append(call())
        return call

    def as_tensor(entries: Any) -> Any:
        return entries if torch.is_tensor(entries) else from_awkward(entries, device=bench.device)

    def by_hand(number: int) -> Call:
        call = events_by_hand.query(number, events)
        results.append(call().clone())
        return call

    for number in numbers:
        query = adl["QUERIES"][number - 1]
        peers = {AWKWARD: partial(in_awkward, number)}
        if number in events_by_hand.NUMBERS:
            peers["by hand"] = partial(by_hand, number)
        measured = jobs.measure(bench, query, (events,), peers, tolerance=1e-6)
        while results:
            require_close(query(events), tree_map(as_tensor, results.pop()), 1e-6)
        limits = jobs.limit_on_gpu(bench, TARGETS[number]) if number in TARGETS else {}
        if number in TARGETS and AWKWARD in measured.peers:
            factor = 100 if bench.on_gpu else 1.5
            limits[f"≥ {factor} x Awkward"] = measured.peers[AWKWARD] / factor
        jobs.record(bench, f"query {number}", shape, measured, limits)
