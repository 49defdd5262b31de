"""Runs the benchmark, prints each row as it is measured, and writes one JSON file per device."""

import argparse
import datetime
import json
import platform
import re
import sys
import time
from importlib import metadata
from pathlib import Path

import torch

import torch_ops

from . import (
    attention,
    between,
    chains,
    events,
    groups,
    growth,
    jobs,
    keys,
    layers,
    loading,
    methods,
    pooling,
    reducers,
    sequences,
    serving,
    small_calls,
    strings,
    structure,
    text,
    tokens,
)
from .measure import Bench

# Small calls come first, so that the first compilation they time is that of the process.
SUITES = (
    small_calls,
    methods,
    between,
    reducers,
    structure,
    groups,
    strings,
    text,
    tokens,
    sequences,
    attention,
    keys,
    pooling,
    loading,
    serving,
    growth,
    jobs,
    chains,
    layers,
    events,
)


def describe_machine(bench: Bench) -> dict[str, object]:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    versions = {"torch": torch.__version__, "torch_ops": torch_ops.__version__}
    for name in ("awkward", "polars", "pyarrow", "tokenizers"):
        if name in sys.modules:
            versions[name] = metadata.version(name)
    return {
        "cpu": model[1] if model else platform.processor(),
        "gpu": torch.cuda.get_device_name() if bench.on_gpu else None,
        "copy_gb_per_s": round(bench.bandwidth / 1e3),
        "versions": versions,
    }


def main() -> None:
    has_gpu = torch.cuda.is_available() and torch_ops.has_cuda()
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "filter", nargs="?", default="", help="a regular expression for 'suite/name/shape'"
    )
    parser.add_argument("--device", choices=("cpu", "cuda"), action="append")
    parser.add_argument("--out", type=Path, default=Path("build"), help="folder for the results")
    parser.add_argument("--scale", type=float, default=1, help="a factor on all large sizes")
    parser.add_argument("--no-peers", action="store_true", help="leave out the peers")
    parser.add_argument(
        "--events", type=Path, help="a Parquet file of HZZ events; by default, simulated ones"
    )
    options = parser.parse_args()
    if "cuda" in (options.device or ()) and not has_gpu:
        parser.error("there is no GPU, or torch_ops was built without CUDA")

    for device in options.device or ["cuda"] * has_gpu + ["cpu"]:
        started = time.perf_counter()
        bench = Bench(device, options.filter, options.scale, not options.no_peers, options.events)
        for suite in SUITES:
            bench.suite = suite.__name__.rpartition(".")[2]
            suite.run(bench)
        result = {
            "date": datetime.date.today().isoformat(),
            "seconds": round(time.perf_counter() - started),
            "scale": options.scale,
            "machine": describe_machine(bench),
            "peers_not_run": bench.peers_not_run,
            "rows": bench.rows,
        }
        options.out.mkdir(parents=True, exist_ok=True)
        path = options.out / f"{device}.json"
        # A line per row keeps a recorded run readable in a diff.
        path.write_text(json.dumps(result).replace('{"suite"', '\n{"suite"') + "\n")
        verdicts = [row["met"] for row in bench.rows if row["met"] is not None]
        print(f"{device}: {sum(verdicts)} of {len(verdicts)} targets met; wrote {path}")
        for peer, reason in bench.peers_not_run.items():
            print(f"  did not run: {peer} ({reason})")


if __name__ == "__main__":
    main()
