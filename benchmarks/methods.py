"""Methods as users call them: wall time, with their read-backs and allocations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from torch_ops import Masked, Ragged, Record, Strings, Vocabulary

from . import cub_peers
from .data import LIST_SHAPES, Lengths, Lists, item_count
from .measure import CALL_ALLOWANCE, Bench, Call, Peer, nbytes, require_close
from .method_table import METHODS, NAMED, Inputs, Method

SLOWEST_SORT = 8000
SAMPLE_ITEMS = 1 << 16
HALF_OF_THE_FLOOR = ("to_padded(8)", "histogram")
QUARTER_OF_THE_FLOOR = (
    "matmul",
    "with replacement",
    "isin(column)",
    "weighted var(-1)",
    "combinations(2)",
    "cartesian",
    "log_softmax()",
    "to_padded(8, left)",
)
CONTAINERS = (Masked, Strings, Ragged, Record)

IN_AWKWARD: dict[str, Callable[[Any, Any], Any]] = {
    "sort()": lambda ak, x: ak.sort(x),
    "argsort()": lambda ak, x: ak.argsort(x),
    "combinations(2)": lambda ak, x: ak.to_packed(ak.combinations(x, 2)),
    "cartesian": lambda ak, x: ak.to_packed(ak.cartesian([x, x])),
    "to_padded(8)": lambda ak, x: ak.to_numpy(ak.fill_none(ak.pad_none(x, 8, clip=True), 0)),
}
"""Packed, since Awkward leaves the gather of its tuples for later."""


def _visible(result: Any) -> Any:
    return pytree.tree_map_only(
        CONTAINERS, lambda x: x.compact(), result, is_leaf=lambda x: isinstance(x, CONTAINERS)
    )


def _tensors(tree: Any) -> list[Tensor]:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, Tensor)]


def moved_bytes(method: Method, inputs: list[Any], result: Any) -> int:
    """Offsets are not counted twice, nor what a result shares with an input, nor its spare room."""
    given = {part.data_ptr() for part in _tensors(inputs)}
    read = {id(part): part for part in _tensors(inputs)}
    size = nbytes(list(read.values()) if method.reads is None else method.reads(inputs[0], result))
    for part, visible in zip(_tensors(result), _same_form(result), strict=True):
        size += 0 if part.data_ptr() in given else min(part.nbytes, visible.nbytes)
        given.add(part.data_ptr())
    return size


def _same_form(result: Any) -> list[Tensor]:
    """The result's tensors without their spare room, where compacting keeps their number."""
    visible = _tensors(_visible(result))
    return visible if len(visible) == len(_tensors(result)) else _tensors(result)


def _without_hidden(x: Any) -> Any:
    return (x.fill_none(0), x.valid) if isinstance(x, Masked) else x


def check_against_the_cpu(method: Method, sample: Inputs) -> None:
    """Against the same method on the CPU, which the tests hold to a Python model."""
    inputs = [getattr(sample, name) for name in method.inputs.split()]
    on_cpu = [Vocabulary(x.entries.cpu()) if isinstance(x, Vocabulary) else x.cpu() for x in inputs]
    results = [_visible(method.call(*arguments)) for arguments in (inputs, on_cpu)]
    actual, expected = (
        _tensors(pytree.tree_map(_without_hidden, result, is_leaf=lambda x: isinstance(x, Masked)))
        for result in results
    )
    require_close([part.cpu() for part in actual], expected, 1e-3)


def _peers(bench: Bench, method: Method, data: Lists, result: Any) -> dict[str, Peer]:
    def awkward() -> Call:
        import awkward as ak

        return partial(IN_AWKWARD[method.name], ak, data.awkward())

    def cub(prepare: Callable[[Lists], Call], tolerance: float) -> Call:
        call = prepare(data)
        require_close(call(), result.content, tolerance)
        return call

    if not bench.on_gpu:
        return {"Awkward": awkward}
    if method.name == "sort()" and data.shape != "single":  # CUB gives one list to one block
        return {"CUB": partial(cub, cub_peers.segmented_sort, 0), "Awkward CUDA": awkward}
    if method.name == "cumsum()":  # float32 sums of 10^8 items stray that far from float64 ones
        return {"CUB": partial(cub, cub_peers.sum_by_key, 0.5)}
    return {}


def _limit(
    method: Method, shape: str, neighbours: Sequence[str], earlier: dict[str, float]
) -> tuple[float | None, str]:
    """The most µs allowed, if there is a target, and the target in words."""
    if method.limits and neighbours:
        return max(method.limits[NAMED.index(name)] for name in neighbours), "≤ its neighbours"
    if method.limits and shape in NAMED:
        limit = method.limits[NAMED.index(shape)]
        return limit, "≤ " + " / ".join(f"{limit:,}" for limit in method.limits)
    if method.name == "sort()":
        return SLOWEST_SORT, f"other shapes ≤ {SLOWEST_SORT:,}"
    if method.name == "argsort()" and "sort()" in earlier:
        return 1.7 * earlier["sort()"], "≤ 1.7 x sort"
    if method.name == "searchsorted" and "sort()" in earlier:
        return 2.5 * earlier["sort()"], "≤ 2.5 x sort"
    if method.name == "topk(8)" and "argsort()" in earlier:
        return min(
            earlier["argsort()"], 600 if shape == "long" else torch.inf
        ), "≤ argsort; long ≤ 600"
    return None, ""


def _run_method(
    bench: Bench,
    method: Method,
    inputs: Inputs,
    neighbours: Sequence[str],
    earlier: dict[str, float],
) -> None:
    arguments = [getattr(inputs, name) for name in method.inputs.split()]
    call, shape = partial(method.call, *arguments), inputs.data.shape
    result = call()
    peers = {} if neighbours else _peers(bench, method, inputs.data, result)
    if not bench.on_gpu:
        times, others = bench.time_in_turn(peers, ours=call)
        bench.against_peers(method.name, shape, times["ours"], others, 1)
        return
    moved = moved_bytes(method, arguments, result)
    others = bench.time_peers(peers, bench.wall_time)
    del result, peers
    micros = earlier[method.name] = bench.wall_time(call)
    limit, target = _limit(method, shape, neighbours, earlier)
    if method.name in HALF_OF_THE_FLOOR:
        limit, target = 2 * moved / bench.bandwidth, "≥ 50% of the floor"
    if method.name in QUARTER_OF_THE_FLOOR and shape == "events":
        limit, target = 4 * moved / bench.bandwidth, "≥ 25% of the floor on events"
    met = None if limit is None else micros <= limit + CALL_ALLOWANCE
    bench.record(method.name, shape, micros, moved=moved, peers=others, target=target, met=met)


def run_shape(
    bench: Bench,
    methods: Sequence[Method],
    shape: str,
    lengths: Lengths,
    neighbours: Sequence[str] = (),
) -> None:
    """With `neighbours`, a method's target is the greater of those for these named shapes."""
    items = item_count(bench) // (1 if bench.on_gpu else 4)  # tuples would take gigabytes
    inputs, sample = (
        Inputs(Lists(shape, count, bench.device, lengths=lengths))
        for count in (items, SAMPLE_ITEMS)
    )
    earlier: dict[str, float] = {}
    for method in methods:
        if bench.wants(method.name, shape):
            if bench.on_gpu:
                check_against_the_cpu(method, sample)
            _run_method(bench, method, inputs, neighbours, earlier)


def run(bench: Bench) -> None:
    # On the CPU, the methods that have a target.
    methods = [method for method in METHODS if bench.on_gpu or method.name in IN_AWKWARD]
    for shape in LIST_SHAPES if bench.on_gpu else NAMED:
        own = [method for method in methods if shape in method.shapes]
        run_shape(bench, own, shape, LIST_SHAPES[shape])
