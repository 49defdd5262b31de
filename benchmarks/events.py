"""The ADL queries of docs/examples/adl.py on 10 million events, beside Awkward and plain loops."""

import runpy
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils._pytree import tree_map

from torch_ops import Record, concatenate, from_awkward, to_awkward

from . import events_by_hand, jobs
from .measure import CALL_ALLOWANCE, Bench, Call, require_close

EVENTS = 10_000_000
AWKWARD, BY_HAND = "Awkward, one CPU thread", "by hand"
TARGETS = {4: 600, 5: 1300, 6: 1900, 7: 3600, 8: 3000}  # µs on an H100, on the HZZ sample
LIKE_HZZ, BUSY = (1.15, 1.6, 0.07), (4, 1.5, 1)  # mean numbers of jets, muons and electrons
CROWD = 2000  # jets in one event
EXAMPLE = Path(__file__).resolve().parents[1] / "docs" / "examples" / "adl.py"


def simulated_table(events: int = 100_000, means: tuple[float, ...] = LIKE_HZZ) -> Any:
    """The columns of the HZZ sample, with Poisson numbers of particles."""
    import pyarrow as pa

    rng = np.random.default_rng(0)
    columns = {f"MET_{axis}": rng.normal(0, 25, events) for axis in ("px", "py")}
    for kind, mean, mass in zip(("Jet", "Muon", "Electron"), means, (10, 0.1, 0.01), strict=True):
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


def _factor_of_the_loop(number: int, on_gpu: bool) -> float:
    """The loop of query 7 is naive: it takes `asinh` for each pair."""
    return 1.5 if not on_gpu else 0.6 if number == 7 else 1.2


def _time_queries(bench: Bench, queries: dict[int, Call], events: Record, shape: str) -> None:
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
        results.append(tree_map(torch.clone, call()))
        return call

    is_busy = shape == "busy"
    for number, query in queries.items():
        peers = {} if is_busy else {AWKWARD: partial(in_awkward, number)}
        if number in events_by_hand.NUMBERS:
            peers[BY_HAND] = partial(by_hand, number)
        measured = jobs.measure(bench, query, (events,), peers, tolerance=1e-6)
        while results:
            require_close(query(events), tree_map(as_tensor, results.pop()), 1e-6)
        has_target = number in TARGETS and not is_busy
        limits = jobs.limit_on_gpu(bench, TARGETS[number]) if has_target else {}
        if has_target and AWKWARD in measured.peers:
            factor = 100 if bench.on_gpu else 1.5
            limits[f"≥ {factor} x Awkward"] = measured.peers[AWKWARD] / factor
        if BY_HAND in measured.peers:
            factor = _factor_of_the_loop(number, bench.on_gpu)
            allowed = factor * measured.peers[BY_HAND] + CALL_ALLOWANCE * bench.on_gpu
            limits[f"≤ {factor} x by hand"] = allowed
        jobs.record(bench, f"query {number}", shape, measured, limits)


@torch.no_grad()
def _time_a_crowded_event(bench: Bench, query: Call, events: Record, crowded: Record) -> None:
    """Eager could not hold its triples, so the loop is the reference."""
    both = concatenate([events[: events.rows // 2], crowded, events[events.rows // 2 :]])
    torch.compiler.reset()
    compiled = torch.compile(query, fullgraph=True, dynamic=True)
    expected = events_by_hand.query(6, both.to("cpu"))()
    require_close(tree_map(torch.Tensor.cpu, compiled(both)), expected, 1e-6)
    micros, triples = [], []
    for batch in (events, both):
        micros.append(bench.wall_time(partial(compiled, batch)))
        triples.append(torch.ops.torch_ops.count_combinations(batch["jets"].offsets, 3)[0].shape[0])
    ratio = micros[1] / triples[1] / (micros[0] / triples[0])
    further = {"per_tuple_ratio": round(ratio, 2)}
    bench.record(
        "query 6", "crowded", micros[1], target="≤ 2 x busy per tuple", met=ratio <= 2, **further
    )


def run(bench: Bench) -> None:
    usual = "HZZ" if bench.events else "simulated"
    wanted = {
        shape: [number for number in numbers if bench.wants(f"query {number}", shape)]
        for shape, numbers in ((usual, range(1, 9)), ("busy", range(4, 9)), ("crowded", [6]))
    }
    if not any(wanted.values()):
        return
    import pyarrow.parquet as pq

    adl = runpy.run_path(str(EXAMPLE))
    for shape, numbers in wanted.items():
        if not numbers:
            continue
        means = LIKE_HZZ if shape == usual else BUSY
        table = pq.read_table(bench.events) if shape == "HZZ" else simulated_table(means=means)
        sample = adl["load"](table, bench.device)
        # Eager would need over 20 GB for the triples of all the busy events.
        count = int(EVENTS * bench.scale / (1 if bench.on_gpu or shape == usual else 5))
        events = concatenate([sample[:count]] * -(-count // sample.rows))
        queries = {number: adl["QUERIES"][number - 1] for number in numbers}
        if shape == "crowded":
            crowd = (CROWD * bench.scale ** (1 / 3), *BUSY[1:])
            crowded = adl["load"](simulated_table(1, crowd), bench.device)
            _time_a_crowded_event(bench, queries[6], events, crowded)
        else:
            _time_queries(bench, queries, events, shape)
