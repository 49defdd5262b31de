"""Reducers on the seven list shapes."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor

from torch_ops import Ragged

from . import cub_peers
from .data import LIST_SHAPES, Lists, item_count
from .measure import Bench, Call, Peer, nbytes, require_close

ops: Any = torch.ops.torch_ops


class Case(NamedTuple):
    name: str
    operator: str
    share: float
    reference: Callable[[Lists, Tensor], Tensor]
    convert: Callable[[Tensor], Tensor] = lambda values: values
    masked: bool = False
    tolerance: float = 0


def _argmax(data: Lists, values: Tensor) -> Tensor:
    hits = (values == data.extremes("max")[data.parents]).nonzero().flatten()
    firsts = hits[torch.searchsorted(hits, data.offsets[:-1]).clamp_max(len(hits) - 1)]
    return torch.where(data.lengths > 0, firsts - data.offsets[:-1], -1)


def _variance(data: Lists, values: Tensor) -> Tensor:
    deviations = values - (data.sums(values) / data.lengths)[data.parents]
    return torch.where(data.lengths > 1, data.sums(deviations**2) / (data.lengths - 1), torch.nan)


CASES = (
    Case("sum", "sum", 0.85, Lists.sums, tolerance=2e-3),
    Case("min", "min", 0.85, lambda data, _: data.extremes("min")),
    Case("max", "max", 0.85, lambda data, _: data.extremes("max")),
    Case("argmax", "argmax", 0.75, _argmax),
    Case("mean", "mean", 0.75, lambda data, v: data.sums(v) / data.lengths, tolerance=1e-4),
    Case("var", "var", 0.75, _variance, tolerance=1e-4),
    Case("sum int64", "sum", 0.75, Lists.sums, lambda v: (v * 1000).long()),
    Case("sum float64", "sum", 0.75, Lists.sums, Tensor.double, tolerance=1e-7),
    Case("sum bfloat16", "sum", 0.75, Lists.sums, Tensor.bfloat16, tolerance=1e-2),
    Case("sum masked", "sum", 0.75, lambda d, v: d.sums(v * d.valid), masked=True, tolerance=2e-3),
    Case("sum bool", "sum", 0.6, Lists.sums, lambda v: v > 0),
    Case("any bool", "any", 0.6, lambda data, v: data.sums(v) > 0, lambda v: v > 2),
)
WIDE_CASES = tuple(case._replace(share=0.8) for case in CASES if case.name in ("sum", "max"))


def _peers(data: Lists, name: str) -> dict[str, Peer]:
    values, offsets = data.values, data.offsets

    def segment_reduce() -> Call:
        return lambda: torch.segment_reduce(values, name, offsets=offsets, unsafe=True)

    def index_add() -> Call:
        parents, shape = data.parents, (len(data.lengths), *data.columns)
        return lambda: values.new_zeros(shape).index_add_(0, parents, values)

    def sparse_product() -> Call:
        columns = torch.zeros(data.items, dtype=torch.int32, device=data.device)
        matrix = torch.sparse_csr_tensor(
            offsets.int(), columns, values, (len(data.lengths), data.items)
        )
        ones = torch.ones_like(values)
        return lambda: matrix @ ones

    def scatter() -> Call:
        import torch_scatter

        return lambda: torch_scatter.segment_csr(values, offsets, reduce=name)

    def awkward() -> Call:
        import awkward as ak

        array = data.awkward()
        return lambda: getattr(ak, name)(array, axis=-1)

    def polars() -> Call:
        import polars as pl

        lists = pl.from_arrow(Ragged(values, offsets).to_arrow()).list
        return getattr(lists, name.replace("arg", "arg_"))

    peers: dict[str, Peer] = {}
    # With columns it walks a list on one thread, which takes seconds on the longest ones.
    if name in ("sum", "min", "max") and not (data.columns and data.shape in ("single", "skewed")):
        peers["segment_reduce"] = segment_reduce
    if data.columns or name not in ("sum", "min", "max", "argmax"):
        return peers
    if data.device == "cpu":
        return {**peers, "Awkward": awkward, "Polars": polars}
    if name == "sum":
        peers |= {"index_add_": index_add, "cuSPARSE": sparse_product, "Awkward CUDA": awkward}
        peers["CUB"] = partial(cub_peers.segmented_sum, data)
    return peers if name == "argmax" else {**peers, "torch_scatter": scatter}


def _run_case(bench: Bench, data: Lists, case: Case, name: str) -> None:
    values, valid = case.convert(data.values), data.valid if case.masked else None
    operator = getattr(ops, case.operator).default

    def call() -> Any:
        return operator(values, data.offsets, valid, check=False)

    result = call()
    require_close(
        result[0] if isinstance(result, tuple) else result,
        case.reference(data, values),
        case.tolerance,
    )
    moved = nbytes(values, data.offsets, valid, result)
    if not bench.on_gpu:
        _time_on_cpu(bench, data, name, call, moved)
        return
    micros, peers = bench.time(call), bench.time_peers(_peers(data, case.name))
    scratch, allowed = bench.peak_bytes(call)[1], (0.05 if data.columns else 0.01)
    met = (
        bench.share(moved, micros) >= case.share
        and scratch <= allowed * values.nbytes + 65536
        and (case.share < 0.85 or all(micros <= 1.05 * time for time in peers.values()))
    )
    target = f"≥ {case.share:.0%} of the floor"
    bench.record(
        name,
        data.shape,
        micros,
        moved=moved,
        peers=peers,
        target=target,
        met=met,
        scratch_kib=scratch // 1024,
    )


def _on_two_threads(call: Call) -> None:
    torch.set_num_threads(2)
    call()
    torch.set_num_threads(1)


def _time_on_cpu(bench: Bench, data: Lists, name: str, call: Call, moved: int) -> None:
    dense = torch.rand(moved // 4)
    times, peers = bench.time_in_turn(
        _peers(data, name),
        one=call,
        dense=dense.sum,
        two=partial(_on_two_threads, call),
        dense_two=partial(_on_two_threads, dense.sum),
    )
    micros, dense_micros, two_threads, dense_two_threads = times.values()
    met = micros <= 1.3 * dense_micros or (2 * micros <= min(peers.values()) if peers else None)
    target = "≥ 2 x the best peer, or within 1.3 x a dense sum"
    bench.record(
        name,
        data.shape,
        micros,
        peers=peers,
        target=target,
        met=met,
        dense_sum_us=round(dense_micros),
    )
    met = 1.6 * two_threads <= micros or two_threads <= 1.3 * dense_two_threads
    target = "≥ 1.6 x one thread, or within 1.3 x a dense sum"
    bench.record(
        f"{name}, 2 threads",
        data.shape,
        two_threads,
        target=target,
        met=met,
        dense_sum_us=round(dense_two_threads),
    )


def _per_item_rows(
    data: Lists,
) -> Iterator[tuple[str, float, Callable[[], tuple[Call, Tensor, Any]]]]:
    """Each row's name and target, and how to get its call, its reference and its inputs."""

    def backward(name: str) -> tuple[Call, Tensor, Any]:
        leaf = data.values.detach().requires_grad_()
        result = getattr(ops, name)(leaf, data.offsets, check=False)
        result = result if name == "sum" else result[0]
        grad = torch.randn_like(result)
        expected, inputs = grad[data.parents], (grad, data.offsets)
        if name == "max":
            ties = data.values == result.detach()[data.parents]
            expected, inputs = (
                expected * ties / data.sums(ties)[data.parents],
                (*inputs, leaf, result),
            )
        return (
            lambda: torch.autograd.grad(result, leaf, grad, retain_graph=True)[0],
            expected,
            inputs,
        )

    def softmax() -> tuple[Call, Tensor, Any]:
        weights = data.values.double().exp()
        expected = weights / data.sums(weights)[data.parents]
        return (
            lambda: ops.softmax(data.values, data.offsets, check=False),
            expected,
            (data.values, data.offsets),
        )

    yield "backward of sum", 0.7, lambda: backward("sum")
    yield "backward of max", 0.5, lambda: backward("max")
    yield "softmax", 0.5, softmax


def _other_axes(bench: Bench, data: Lists) -> None:
    for name in ("sum", "max"):
        if data.shape == "events" and bench.wants(f"{name}, axis=None", data.shape):
            _whole_array(bench, data, name)
    if data.shape in ("events", "medium") and bench.wants("sum, axis=0", data.shape):
        lists = Ragged(data.values, data.offsets)
        positions = torch.arange(data.items, device=data.device) - data.offsets[data.parents]
        width = int(data.lengths.max())
        expected = torch.stack(
            [(data.values * (positions == at)).sum(dtype=torch.float64) for at in range(width)]
        )
        require_close(lists.sum(axis=0), expected, 1e-2)
        peer = {
            "index_add_": lambda: (
                lambda: data.values.new_zeros(width).index_add_(0, positions, data.values)
            )
        }
        micros = bench.time(lambda: lists.sum(axis=0))
        bench.against_peers(
            "sum, axis=0", data.shape, micros, bench.time_peers(peer), 5, nbytes(lists)
        )


def _whole_array(bench: Bench, data: Lists, name: str) -> None:
    operator, flat = getattr(ops, name).default, getattr(data.values, name)
    result = operator(data.values, None, check=False)
    require_close(result[0] if name == "max" else result, flat(), 2e-3)
    micros = bench.time(lambda: operator(data.values, None, check=False))
    peers = {f"torch.{name}": bench.time(flat)}
    bench.against_peers(
        f"{name}, axis=None", data.shape, micros, peers, 1 / 1.05, data.values.nbytes
    )


def run(bench: Bench) -> None:
    items = item_count(bench)
    for shape in LIST_SHAPES:
        data = Lists(shape, items, bench.device)
        for case in CASES:
            if bench.wants(case.name, shape) and (
                bench.on_gpu or case.name in ("sum", "max", "argmax")
            ):
                _run_case(bench, data, case, case.name)
        if not bench.on_gpu:
            continue
        for name, share, prepare in _per_item_rows(data):
            if bench.wants(name, shape):
                call, expected, inputs = prepare()
                require_close(call(), expected, 1e-4)
                bench.against_floor(name, shape, call, nbytes(inputs, data.values), share)
        _other_axes(bench, data)
        for columns in (3, 16, 64, 256):
            wide = Lists(shape, items // columns, bench.device, (columns,))
            for case in WIDE_CASES:
                if bench.wants(f"{case.name} [M, {columns}]", shape):
                    _run_case(bench, wide, case, f"{case.name} [M, {columns}]")
