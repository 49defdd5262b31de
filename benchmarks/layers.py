"""Layers on lists of vectors under `torch.compile`, beside the same in PyG's scatter functions."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from torch_ops import Ragged, take

from .data import Lists
from .measure import CALL_ALLOWANCE, Bench, Call

WIDTH, HEADS = 64, 4
SMALL = 2**14
MEMORY_FACTOR = 1.5
SKEW_FACTOR = 1.5
EAGER_FACTOR = 1.3


def attention(table: Tensor, query: Tensor, ids: Ragged) -> Tensor:
    keys = take(table, ids)
    scores = (keys * query).sum(-1, keepdim=True)
    return (keys * scores.softmax(1)).sum(1)


def attention_in_pyg(table: Tensor, query: Tensor, ids: Tensor, owners: Tensor) -> Tensor:
    from torch_geometric import utils

    keys, rows = table[ids], len(query)
    weights = utils.softmax((keys * query[owners]).sum(-1), owners, num_nodes=rows)
    return utils.scatter(keys * weights.unsqueeze(-1), owners, dim_size=rows)


def graph_attention(nodes: Tensor, taps: Tensor, sources: Ragged) -> Tensor:
    sent, received = (nodes * taps[0]).sum(-1), (nodes * taps[1]).sum(-1)
    weights = functional.leaky_relu(sent[sources] + received, 0.2).softmax(1)
    return functional.elu((nodes[sources] * weights[..., None]).sum(1))


def graph_attention_in_pyg(nodes: Tensor, taps: Tensor, sources: Tensor, owners: Tensor) -> Tensor:
    from torch_geometric import utils

    sent, received = (nodes * taps[0]).sum(-1), (nodes * taps[1]).sum(-1)
    scores, rows = functional.leaky_relu(sent[sources] + received[owners], 0.2), len(nodes)
    messages = nodes[sources] * utils.softmax(scores, owners, num_nodes=rows).unsqueeze(-1)
    return functional.elu(utils.scatter(messages, owners, dim_size=rows))


def set_norm(x: Ragged) -> Tensor:
    centred = x - x.mean(1)
    return functional.gelu(centred / ((centred * centred).mean(1) + 1e-2).sqrt()).sum(1)


def set_norm_in_pyg(x: Tensor, owners: Tensor, rows: int) -> Tensor:
    from torch_geometric import utils

    centred = x - utils.scatter(x, owners, dim_size=rows, reduce="mean")[owners]
    variance = utils.scatter(centred * centred, owners, dim_size=rows, reduce="mean")
    scaled = centred / (variance + 1e-2).sqrt()[owners]
    return utils.scatter(functional.gelu(scaled), owners, dim_size=rows)


class Inputs(NamedTuple):
    learned: tuple[Tensor, ...]
    ours: tuple[Any, ...]
    theirs: tuple[Any, ...]


def _learned(offsets: Tensor, *shape: int) -> Tensor:
    return (torch.randn(shape, device=offsets.device) / 3).requires_grad_()


def _with_ids(offsets: Tensor, *learned: Tensor) -> Inputs:
    ids = torch.randint(len(learned[0]), (int(offsets[-1]),), device=offsets.device)
    lists = Ragged.from_offsets(ids, offsets)
    return Inputs(learned, (*learned, lists), (*learned, ids, lists.parents()))


def _attention_inputs(offsets: Tensor) -> Inputs:
    sizes = (int(offsets[-1]) // 8, len(offsets) - 1)
    return _with_ids(offsets, *(_learned(offsets, rows, WIDTH) for rows in sizes))


def _graph_inputs(offsets: Tensor) -> Inputs:
    sizes = (len(offsets) - 1, 2)
    return _with_ids(offsets, *(_learned(offsets, rows, HEADS, WIDTH // HEADS) for rows in sizes))


def _set_inputs(offsets: Tensor) -> Inputs:
    x = _learned(offsets, int(offsets[-1]), WIDTH)
    lists = Ragged.from_offsets(x, offsets)
    return Inputs((x,), (lists,), (x, lists.parents(), lists.rows))


class Layer(NamedTuple):
    ours: Callable[..., Tensor]
    theirs: Callable[..., Tensor]
    inputs: Callable[[Tensor], Inputs]
    factors: tuple[float, float]
    """How many times as fast as PyG it should be, without and with the backward pass."""


LAYERS = {
    "attention": Layer(attention, attention_in_pyg, _attention_inputs, (1.5, 1.3)),
    "graph attention": Layer(graph_attention, graph_attention_in_pyg, _graph_inputs, (1.5, 1.3)),
    "set norm": Layer(set_norm, set_norm_in_pyg, _set_inputs, (3, 2)),
}


def step(forward: Call, learned: tuple[Tensor, ...], trains: bool) -> tuple[Tensor, ...]:
    with torch.set_grad_enabled(trains):
        result = forward()
    return (result, *torch.autograd.grad(result, learned, result.detach())) if trains else (result,)


def _check(actual: tuple[Tensor, ...], expected: tuple[Tensor, ...]) -> None:
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours - theirs).norm() <= 1e-3 * theirs.norm()


def _measure(bench: Bench, name: str, layer: Layer, trains: bool) -> None:
    torch.compiler.reset()
    ours, theirs = (torch.compile(f, fullgraph=True, dynamic=False) for f in layer[:2])
    large, allowed_on_events = int(2 ** (23 if bench.on_gpu else 19) * bench.scale), None
    for shape in ("events", "medium", "skewed", "small"):
        if not bench.wants(name, shape):
            continue
        is_small = shape == "small"
        data = Lists("medium" if is_small else shape, SMALL if is_small else large, bench.device)
        inputs = layer.inputs(data.offsets)
        call, eager, peer = (
            partial(step, partial(function, *given), inputs.learned, trains)
            for function, given in (
                (ours, inputs.ours),
                (layer.ours, inputs.ours),
                (theirs, inputs.theirs),
            )
        )
        _check(call(), eager())
        micros, further = bench.wall_time(call), {"eager_us": round(bench.wall_time(eager))}
        peers = bench.time_peers({"PyG": lambda: peer}, bench.wall_time)  # noqa: B023
        target, met = "", None
        if bench.on_gpu and peers:
            factor = 1 if is_small else layer.factors[trains]
            target, allowed = f"≥ {factor} x PyG", peers["PyG"] / factor
            if shape == "events":
                allowed_on_events = allowed
            if shape == "skewed" and allowed_on_events:
                target, allowed = (
                    f"≤ {SKEW_FACTOR} x the target on events",
                    SKEW_FACTOR * allowed_on_events,
                )
            peaks = [bench.peak_bytes(each)[0] for each in (call, peer)]
            further |= {"peak_mb": round(peaks[0] / 1e6), "PyG_peak_mb": round(peaks[1] / 1e6)}
            met = micros <= allowed + CALL_ALLOWANCE * (not is_small)
            if shape == "medium":
                target += f"; memory ≤ {MEMORY_FACTOR} x"
                met &= peaks[0] <= MEMORY_FACTOR * peaks[1]
        bench.record(name, shape, micros, peers=peers, target=target, met=met, **further)


def _measure_in_eager(bench: Bench, name: str, layer: Layer) -> None:
    inputs = layer.inputs(Lists("medium", SMALL, bench.device).offsets)
    ours, theirs = (
        partial(step, partial(function, *given), inputs.learned, True)
        for function, given in ((layer.ours, inputs.ours), (layer.theirs, inputs.theirs))
    )
    micros, peers = (
        bench.wall_time(ours),
        bench.time_peers({"PyG": lambda: theirs}, bench.wall_time),
    )
    met = micros <= EAGER_FACTOR * peers["PyG"] if peers else None
    bench.record(name, "small", micros, peers=peers, target=f"≤ {EAGER_FACTOR} x PyG", met=met)


def run(bench: Bench) -> None:
    if bench.wants(name := "set norm in eager, with backward", "small"):
        _measure_in_eager(bench, name, LAYERS["set norm"])
    for name, layer in LAYERS.items():
        _measure(bench, name, layer, False)
        _measure(bench, f"{name}, with backward", layer, True)
