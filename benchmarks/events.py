"""The ADL queries of docs/examples/adl.py on 10 million events, beside Awkward on one thread."""

import runpy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map

from torch_ops import concatenate, from_awkward, to_awkward

from .measure import Bench, Call, host_time, require_close

EVENTS = 10_000_000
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

        def call() -> None:
            results[:] = [events_awkward.QUERIES[number - 1](arrays)]

        return call

    for number in numbers:
        query = adl["QUERIES"][number - 1]
        compiled = torch.compile(query, fullgraph=True)
        with torch.no_grad():
            result = query(events)
            require_close(compiled(events), result, 1e-6)
            eager_micros, micros = (bench.time(partial(call, events)) for call in (query, compiled))
        peers = bench.time_peers(
            {"Awkward, one CPU thread": partial(in_awkward, number)}, host_time
        )
        if results:
            require_close(
                result,
                tree_map(lambda entries: from_awkward(entries, device=bench.device), results.pop()),
                1e-6,
            )
        factor = 100 if bench.on_gpu else 1.5
        judged = number >= 4 and bool(peers)
        bench.record(
            f"query {number}",
            shape,
            micros,
            peers=peers,
            target=f"≥ {factor} x Awkward" if number >= 4 else "",
            met=micros * factor <= min(peers.values()) if judged else None,
            eager_us=round(eager_micros),
        )
