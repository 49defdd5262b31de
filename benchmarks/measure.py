"""Timing, memory, and the record of a run. All times are in microseconds."""

import os

os.environ.setdefault("POLARS_MAX_THREADS", "1")  # it is read once, on import

import re
import statistics
import time
from collections.abc import Callable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch.utils import _pytree as pytree

Call = Callable[[], Any]
Peer = Callable[[], Call]
"""Sets a peer up, outside the timing, and returns what to time."""

_T = TypeVar("_T")

MICROS_PER_TIMING = 500_000
TURNS = 15
CALL_ALLOWANCE = 80  # µs beyond its target, for a public call on the GPU
PAUSE_CYCLES = 500_000


def nbytes(*tensors: Any) -> int:
    return sum(t.nbytes for t in pytree.tree_leaves(tensors) if isinstance(t, torch.Tensor))


def require_close(actual: Any, expected: Any, tolerance: float = 0) -> None:
    torch.testing.assert_close(
        actual, expected, rtol=tolerance, atol=tolerance, equal_nan=True, check_dtype=False
    )


def _wall_time(call: Call) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e6


def _medians_in_turn(warmed: Mapping[str, tuple[Call, float]]) -> dict[str, float]:
    """Takes each call with the time of its warm-up, which alone stands for one of over a second.

    The calls take turns, so that a machine whose speed drifts treats them alike.
    """
    times: dict[str, list[float]] = {name: [] for name in warmed}
    for turn in range(TURNS):
        for name, (call, first) in warmed.items():
            repeats = 0 if first > 1e6 else max(MICROS_PER_TIMING / first, 3)
            if len(times[name]) < int((turn + 1) * repeats / TURNS + 0.5):
                times[name].append(_wall_time(call))
    return {name: statistics.median(times[name] or [first]) for name, (_, first) in warmed.items()}


def _warmed(call: Call) -> tuple[Call, float]:
    return call, _wall_time(call)


def host_time(call: Call) -> float:
    """The median wall time after a warm-up."""
    return _medians_in_turn({"": _warmed(call)})[""]


def device_time(call: Call) -> float:
    """The median time between events around calls that are queued back to back.

    They queue behind a pause, so that the device does not wait for the host between them.
    """

    def timed(repeats: int) -> float:
        marks = [torch.cuda.Event(enable_timing=True) for _ in range(repeats + 1)]
        torch.cuda._sleep(repeats * PAUSE_CYCLES)
        marks[0].record()
        for mark in marks[1:]:
            call()
            mark.record()
        torch.cuda.synchronize()
        return statistics.median(a.elapsed_time(b) for a, b in pairwise(marks)) * 1e3

    first = timed(1)
    return timed(1 if first > 1e5 else 3 if first > 5e3 else 21)


class Bench:
    def __init__(
        self, device: str, pattern: str, scale: float, with_peers: bool, events: Path | None
    ) -> None:
        self.device = device
        self.on_gpu = device == "cuda"
        self.scale = scale
        self.with_peers = with_peers
        self.events = events
        self.suite = ""
        self.rows: list[dict[str, Any]] = []
        self.peers_not_run: dict[str, str] = {}
        self._pattern = re.compile(pattern)
        if not self.on_gpu:
            torch.set_num_threads(1)
        source = torch.rand(2**28 if self.on_gpu else 2**25, device=device)
        target = torch.empty_like(source)
        self.bandwidth = 2 * source.nbytes / self.time(lambda: target.copy_(source))

    def wants(self, name: str, shape: str) -> bool:
        return self._pattern.search(f"{self.suite}/{name}/{shape}") is not None

    def time(self, call: Call) -> float:
        return device_time(call) if self.on_gpu else host_time(call)

    def latency(self, call: Call, repeats: int = 400) -> float:
        """The median wall time of one warm call, from an idle device until it is idle again."""
        wait = torch.cuda.synchronize if self.on_gpu else lambda: None
        times = []
        for _ in range(repeats):
            wait()
            start = time.perf_counter()
            call()
            wait()
            times.append(time.perf_counter() - start)
        return statistics.median(times[repeats // 4 :]) * 1e6

    def wall_time(self, call: Call) -> float:
        """The same for a call of any length, with fewer repeats for a longer one."""
        call()
        first = self.latency(call, 1)
        return first if first > 1e6 else self.latency(call, min(max(int(2e4 / first), 4), 100))

    def peak_bytes(self, call: Call) -> tuple[int, int]:
        """The most GPU memory that a call holds at once, and how much of it is not its result."""
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        result = call()
        stats = torch.cuda.memory_stats()
        del result
        # As requested: the allocator may hand out a cached block that is up to 1 MiB larger.
        scratch = stats["requested_bytes.all.peak"] - stats["requested_bytes.all.current"]
        return stats["allocated_bytes.all.peak"] - before, scratch

    def time_peers(
        self, peers: Mapping[str, Peer], timer: Callable[[Call], float] | None = None
    ) -> dict[str, float]:
        return self._run_peers(peers, timer or self.time)

    def time_in_turn(
        self, peers: Mapping[str, Peer], **calls: Call
    ) -> tuple[dict[str, float], dict[str, float]]:
        """The wall times of `calls`, and those of the peers that they take turns with."""
        others = self._run_peers(peers, _warmed)
        times = _medians_in_turn({name: _warmed(call) for name, call in calls.items()} | others)
        return {name: times[name] for name in calls}, {name: times[name] for name in others}

    def _run_peers(self, peers: Mapping[str, Peer], run: Callable[[Call], _T]) -> dict[str, _T]:
        results = {}
        for name, set_up in peers.items() if self.with_peers else ():
            if name in self.peers_not_run:
                continue
            try:
                results[name] = run(set_up())
            except Exception as error:  # a peer may be missing or broken in any way
                first_line = str(error).strip().partition("\n")[0]
                self.peers_not_run[name] = f"{type(error).__name__}: {first_line}"[:120]
        return results

    def record(
        self,
        name: str,
        shape: str,
        micros: float,
        *,
        target: str = "",
        met: bool | None = None,
        moved: int | None = None,
        peers: Mapping[str, float] | None = None,
        **further: float,
    ) -> None:
        row = {"suite": self.suite, "name": name, "shape": shape, "us": round(micros, 1)}
        if moved is not None:
            row["floor_us"] = round(moved / self.bandwidth, 1)
        row["peers"] = {peer: round(time, 1) for peer, time in (peers or {}).items()}
        self.rows.append({**row, **further, "target": target, "met": met})
        share = "" if moved is None else f"{self.share(moved, micros):4.0%}"
        verdict = {None: "", True: "met", False: "MISSED"}[met]
        details = " ".join(
            f"{key}={value:.0f}" for key, value in {**further, **(peers or {})}.items()
        )
        print(f"{name:26} {shape:10} {micros:9.1f} us {share:4} {verdict:6} {details}", flush=True)

    def share(self, moved: int, micros: float) -> float:
        return moved / self.bandwidth / micros

    def against_floor(
        self,
        name: str,
        shape: str,
        call: Call,
        moved: int,
        share: float,
        peers: Mapping[str, Peer] | None = None,
    ) -> None:
        """A row whose target, on the GPU, is a share of the floor."""
        micros = self.time(call)
        self.record(
            name,
            shape,
            micros,
            moved=moved,
            peers=self.time_peers(peers or {}),
            target=f"≥ {share:.0%} of the floor" if self.on_gpu else "",
            met=self.share(moved, micros) >= share if self.on_gpu else None,
        )

    def against_peers(
        self,
        name: str,
        shape: str,
        micros: float,
        peers: Mapping[str, float],
        factor: float,
        moved: int | None = None,
    ) -> None:
        """A row whose target is to be `factor` times as fast as the best of `peers`."""
        met = micros * factor <= min(peers.values()) if peers else None
        target = f"≥ {factor:.3g} x the best peer"
        self.record(name, shape, micros, peers=peers, moved=moved, target=target, met=met)
