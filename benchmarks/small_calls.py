"""Calls so small that launches, allocations and Python are all of their cost."""

import contextlib
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch
from torch._inductor.utils import fresh_cache

from torch_ops import Masked, Ragged, Strings

from .data import Lists, item_count, random_strings
from .measure import Bench, Call, Peer, require_close

ops: Any = torch.ops.torch_ops

CHECK_ALLOWANCE = 25


def _record(
    bench: Bench,
    name: str,
    shape: str,
    call: Call,
    limit: float,
    *,
    checks: bool = False,
    peers: Mapping[str, Peer] | None = None,
) -> None:
    """With `checks`, `call` takes `check=`, which is timed both ways."""
    if not bench.wants(name, shape):
        return
    micros = bench.latency(partial(call, check=False) if checks else call)
    times = bench.time_peers(peers or {}, partial(bench.latency, repeats=40))
    bench.record(name, shape, micros, target=f"≤ {limit} µs", met=micros <= limit, peers=times)
    if checks:
        checked = bench.latency(partial(call, check=True))
        target = f"≤ {CHECK_ALLOWANCE} µs more"
        bench.record(
            f"{name}, checked",
            shape,
            checked,
            target=target,
            met=checked <= micros + CHECK_ALLOWANCE,
        )


def _string_row(
    bench: Bench,
    name: str,
    shape: str,
    operator: Any,
    inputs: Any,
    expected: Any,
    limits: tuple[int, int, int],
    peers: Mapping[str, Peer],
) -> None:
    """`limits` are those of the eager call and the compiled one in µs, and of the memory in KiB."""
    if not bench.wants(name, shape):
        return
    require_close(operator(*inputs), expected)
    _record(bench, name, shape, partial(operator, *inputs), limits[0], checks=True, peers=peers)
    with fresh_cache():
        compiled = torch.compile(
            lambda *args: operator(*args, check=False), fullgraph=True, dynamic=False
        )
        start = time.perf_counter()
        require_close(compiled(*inputs), expected)
        first = time.perf_counter() - start
        micros = bench.latency(partial(compiled, *inputs))
    peak = bench.peak_bytes(partial(operator, *inputs, check=False))[0]
    bench.record(
        f"{name}, compiled",
        shape,
        micros,
        target=f"≤ {limits[1]} µs, ≤ {limits[2]} KiB, first compile ≤ 10 s",
        met=micros <= limits[1] and peak <= limits[2] * 1024 and first <= 10,
        peak_bytes=peak,
        first_compile_ms=round(first * 1000),
    )


def _peers(queries: list[Strings], vocabs: list[Strings], codes: list[Any]) -> dict[str, Peer]:
    def structured_data_models() -> Call:
        """The step of its category alignment that does this work."""
        from sdm import StringTensor
        from sdm.processing.categorical.align import AlignCategories

        sides = [
            tuple(StringTensor.from_arrow(column.to_arrow(), device="cuda") for column in side)
            for side in (queries, vocabs)
        ]
        call = partial(AlignCategories._string_category_lookups, *sides, codes[0])
        require_close(list(call()), codes)
        return call

    return {"structured-data-models": structured_data_models}


def _strings(bench: Bench) -> None:
    torch.manual_seed(4)
    vocabs = [random_strings(count, 128, 128, "cuda") for count in (35, 6, 4)]
    codes = [torch.randperm(vocab.rows, device="cuda") for vocab in vocabs]
    queries = [vocab[order].compact() for vocab, order in zip(vocabs, codes, strict=True)]
    lists = [
        [getattr(s, part) for s in side]
        for side in (queries, vocabs)
        for part in ("data", "offsets")
    ]
    _string_row(
        bench,
        "index_in_many",
        "35, 6, 4",
        ops.index_in_many.default,
        lists,
        codes,
        (40, 130, 4),
        _peers(queries, vocabs, codes),
    )

    padded = torch.cat((queries[0].data, queries[0].data.new_zeros(50_000)))
    view = [
        padded,
        queries[0].starts,
        queries[0].stops,
        vocabs[0].data,
        vocabs[0].starts,
        vocabs[0].stops,
    ]
    _string_row(
        bench,
        "index_in",
        "35 in 35",
        ops.index_in.view,
        [t.clone() for t in view],
        codes[0],
        (30, 110, 2),
        _peers(queries[:1], vocabs[:1], codes[:1]),
    )


def _refused(call: Call) -> None:
    with contextlib.suppress(RuntimeError):
        call()
        raise AssertionError("irregular lists were accepted")


def _lists(bench: Bench, rows: int, length: int) -> None:
    shape = f"{rows} x {length}"
    dense = torch.randn(rows, length, device="cuda")
    values, valid = dense.flatten(), torch.rand(rows * length, device="cuda") >= 0.3
    offsets = torch.arange(rows + 1, device="cuda") * length
    inner = torch.arange(len(values) + 1, device="cuda") * 2
    distincts = torch.where(valid, 1, -1)
    kept_offsets = torch.cat((offsets[:1], valid.view_as(dense).sum(1).cumsum(0)))
    used = (valid.view_as(dense) * torch.arange(1, length + 1, device="cuda")).amax(1)
    cases: list[tuple[str, Callable[..., Any], Any, int]] = [
        ("sum", partial(ops.sum.default, values, offsets), dense.sum(1), 30),
        ("max", partial(ops.max.default, values, offsets), (dense.amax(1), used >= 0), 30),
        ("flatten_offsets", partial(ops.flatten_offsets.default, offsets, inner), offsets * 2, 35),
        (
            "drop_none_offsets",
            partial(ops.drop_none_offsets.default, offsets, valid),
            kept_offsets,
            35,
        ),
        (
            "nonlocal_ranges",
            partial(ops.nonlocal_ranges.default, distincts, rows),
            (offsets[:-1], offsets[:-1] + used),
            35,
        ),
        ("Ragged.to_regular", Ragged(values, offsets).to_regular, dense, 60),
    ]
    for name, call, expected, limit in cases:
        require_close(call(), expected, 1e-3 if name == "sum" else 0)
        _record(
            bench,
            name,
            shape,
            call,
            limit,
            checks=name not in ("nonlocal_ranges", "Ragged.to_regular"),
        )
    irregular = Ragged(values, offsets.clamp_max(len(values) - 1))
    _record(bench, "Ragged.to_regular, error", shape, partial(_refused, irregular.to_regular), 60)
    masked = Ragged(Masked(values, valid), offsets)
    require_close(masked.drop_none().content, values[valid])
    _record(bench, "Ragged.drop_none", shape, masked.drop_none, 100)


def _methods(bench: Bench) -> None:
    data = Lists("events", 1024, "cuda")
    x = Ragged(data.values, data.offsets)[:256].compact()
    tags = Ragged(random_strings(len(x.content), 1, 1, "cuda"), x.offsets)
    rows = torch.randperm(x.rows, device="cuda")
    cases: list[tuple[str, Callable[..., Any], tuple[Any, ...], int]] = [
        ("x - x.max(-1)", lambda x: x - x.max(-1), (x,), 90),
        ("x[x > 0.5]", lambda x: x[x > 0.5], (x,), 80),
        ("tags[rows]", lambda tags, rows: tags[rows], (tags, rows), 110),
        ('tags == "a"', lambda tags: tags == "a", (tags,), 60),
    ]
    for name, call, inputs, limit in cases:
        assert call(*inputs).tolist() == call(*[part.cpu() for part in inputs]).tolist()
        _record(bench, name, "256 lists", partial(call, *inputs), limit)


def _slices(bench: Bench) -> None:
    """Each call slices afresh, as a loop over batches does."""
    data = Lists("events", item_count(bench), bench.device)
    x = Ragged(data.values, data.offsets)
    copy = x[:101].compact()
    for name, call in (
        ("x[:100].max(0)", lambda x: x.max(0)),
        ("x[:100][:, :2]", lambda x: x[:, :2]),
    ):
        if bench.wants(name, "events"):
            assert call(x[:100]).tolist() == call(copy[:100]).tolist()
            micros, compact = (bench.latency(lambda y=y, f=call: f(y[:100])) for y in (x, copy))
            target, peers = "≤ 2 x a compact copy", {"compact": compact}
            bench.record(
                name, "events", micros, peers=peers, target=target, met=micros <= 2 * compact
            )


def run(bench: Bench) -> None:
    if not bench.on_gpu:
        _slices(bench)
        return
    if bench.wants("torch.add, for scale", "1"):
        one = torch.ones(1, device="cuda")
        bench.record(
            "torch.add, for scale", "1", bench.latency(partial(torch.ops.aten.add.Tensor, one, one))
        )
    _strings(bench)
    _methods(bench)
    _slices(bench)
    for rows, length in ((32, 8), (4096, 8), (32, 4096)):
        _lists(bench, rows, length)
