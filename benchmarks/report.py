"""Writes benchmarks/results/README.md and the charts in docs from the runs beside that file."""

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from .data import LIST_SHAPES
from .method_table import NAMED

ROOT = Path(__file__).resolve().parents[1]
PAGE = ROOT / "benchmarks" / "results" / "README.md"
HEAD = """\
# Results

<!-- Written by `python -m benchmarks.report`. -->

Every row of the recorded runs, in µs, with its share of the memory floor.
[The method](../README.md) says how each is measured.
"""
TITLES = {
    "methods": "Methods",
    "between": "Between the named shapes",
    "reducers": "Reducers",
    "structure": "Structure",
    "groups": "Groups and histograms",
    "strings": "Strings",
    "text": "Text",
    "tokens": "Tokenizers",
    "sequences": "Lists in order",
    "attention": "Attention within lists",
    "keys": "Integer keys and hashing",
    "pooling": "Pooling",
    "small_calls": "Small calls",
    "loading": "Loading",
    "serving": "Serving",
    "growth": "Growth",
    "jobs": "Jobs, compiled",
    "chains": "Chains of numbers, compiled",
    "layers": "Layers, compiled",
    "events": "ADL queries, compiled",
}
BY_SHAPE = ("methods", "between", "reducers", "structure", "chains", "sequences")
STANDARD_KEYS = {"suite", "name", "shape", "us", "floor_us", "peers", "target", "met"}

Row = dict[str, Any]


def number(value: float) -> str:
    return f"{value:.2g}" if value < 3 else f"{value:,.0f}"


def cell(row: Row) -> str:
    text = number(row["us"])
    if "floor_us" in row:
        text += f" ({row['floor_us'] / row['us']:.0%})"
    return f"**{text} missed**" if row["met"] is False else text


def table(header: list[str], lines: list[list[str]]) -> str:
    return (
        "\n".join(f"| {' | '.join(line)} |" for line in (header, ["---"] * len(header), *lines))
        + "\n"
    )


def by_shape(rows: list[Row]) -> str:
    """A line per operation and a column per list shape, with each peer on a line below."""
    named: dict[str, dict[str, Row]] = defaultdict(dict)
    for row in rows:
        named[row["name"]][row["shape"]] = row
    present = dict.fromkeys(row["shape"] for row in rows)
    columns = list(LIST_SHAPES) if present.keys() <= LIST_SHAPES.keys() else list(present)
    lines = []
    for name, shapes in named.items():
        target = "; ".join(dict.fromkeys(row["target"] for row in shapes.values() if row["target"]))
        lines.append([name, *(cell(shapes[s]) if s in shapes else "" for s in columns), target])
        others = {shape: row["peers"] | _references(row) for shape, row in shapes.items()}
        for peer in dict.fromkeys(peer for times in others.values() for peer in times):
            times = (others.get(shape, {}).get(peer) for shape in columns)
            lines.append(
                [f"*· {peer}*", *("" if time is None else number(time) for time in times), ""]
            )
    return table(["", *columns, "Target"], lines)


def _references(row: Row) -> dict[str, float]:
    return {"dense sum": row["dense_sum_us"]} if "dense_sum_us" in row else {}


def listed(rows: list[Row]) -> str:
    def details(row: Row) -> str:
        figures = row["peers"] | {
            key: value for key, value in row.items() if key not in STANDARD_KEYS
        }
        return "; ".join(f"{key} {number(value)}" for key, value in figures.items())

    lines = [[row["name"], row["shape"], cell(row), row["target"], details(row)] for row in rows]
    return table(["", "Input", "Time", "Target", "Peers and other figures"], lines)


def section(run: dict[str, Any]) -> str:
    machine, rows = run["machine"], run["rows"]
    verdicts = [row["met"] for row in rows if row["met"] is not None]
    versions = ", ".join(f"{name} {version}" for name, version in machine["versions"].items())
    suites = list(dict.fromkeys(row["suite"] for row in rows))
    scope = "" if "reducers" in suites else ": " + ", ".join(suites)
    text = (
        f"\n## {machine['gpu'] or 'CPU: ' + machine['cpu']}{scope}\n\n"
        f"{sum(verdicts)} of {len(verdicts)} targets are met. Copy bandwidth was "
        f"{machine['copy_gb_per_s']:,} GB/s. "
        f"Run on {run['date']} in {run['seconds']} s, with {versions}.\n"
    )
    if run["peers_not_run"]:
        reasons = (f"{peer} (`{reason}`)" for peer, reason in run["peers_not_run"].items())
        text += f"\nPeers that did not run: {'; '.join(reasons)}.\n"
    for suite, title in TITLES.items():
        own = [row for row in rows if row["suite"] == suite]
        if own:
            text += f"\n### {title}\n\n" + (by_shape if suite in BY_SHAPE else listed)(own)
    return text


def draw_chart(run: dict[str, Any], path: Path) -> None:
    import matplotlib.pyplot as plt

    rows = [row for row in run["rows"] if (row["suite"], row["name"]) == ("reducers", "sum")]
    series = {"torch_ops": [row["us"] for row in rows]}
    series |= {peer: [row["peers"].get(peer, 0) for row in rows] for peer in rows[0]["peers"]}
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "torch_ops"})
    figure, axes = plt.subplots(figsize=(9, 3.4), layout="constrained")
    width = 0.8 / len(series)
    for place, (name, times) in enumerate(series.items()):
        axes.bar(
            [at - 0.4 + (place + 0.5) * width for at in range(len(rows))], times, width, label=name
        )
    for at, row in enumerate(rows):
        if "floor_us" in row:
            axes.hlines(
                row["floor_us"],
                at - 0.45,
                at + 0.45,
                "black",
                label="memory floor" if at == 0 else None,
            )
    axes.set_yscale("log")
    axes.set_xticks(range(len(rows)), [row["shape"] for row in rows])
    axes.set_ylabel("µs (lower is better)")
    axes.set_title(
        f"Sum of each list, float32, on {run['machine']['gpu'] or run['machine']['cpu']}"
    )
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, metadata={"Date": None})


def draw_methods(run: dict[str, Any], path: Path) -> None:
    """A line per method, with a point for each named shape that it ran on."""
    import matplotlib.pyplot as plt

    # Under 20 µs of traffic, a share of the floor only measures the call itself.
    rows = [row for row in run["rows"] if row["suite"] == "methods" and row["floor_us"] >= 20]
    names = list(dict.fromkeys(row["name"] for row in rows))
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "torch_ops", "font.size": 8})
    figure, axes = plt.subplots(figsize=(8, 0.16 * len(names) + 1), layout="constrained")
    for shape, marker in zip(NAMED, "os^D", strict=True):
        own = [row for row in rows if row["shape"] == shape]
        shares = [100 * row["floor_us"] / row["us"] for row in own]
        axes.scatter(
            shares, [names.index(row["name"]) for row in own], 12, marker=marker, label=shape
        )
    axes.set_yticks(range(len(names)), names)
    axes.set(
        xlim=(0, 100), ylim=(len(names), -1), xlabel="% of the memory floor (higher is better)"
    )
    axes.grid(alpha=0.3)
    axes.set_title(f"Public methods on 2^27 float32 values, on {run['machine']['gpu']}")
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    # Each suite of a device is in one file. The GPU comes first, with its main run ahead.
    paths = sorted((ROOT / "benchmarks" / "results").glob("*.json"))
    paths.sort(key=lambda path: path.name.startswith("cpu"))
    runs = [json.loads(path.read_text()) for path in paths]
    PAGE.write_text(HEAD + "".join(map(section, runs)))
    draw_chart(runs[0], ROOT / "docs" / "sum.svg")
    draw_methods(runs[0], ROOT / "docs" / "methods.svg")


if __name__ == "__main__":
    main()
