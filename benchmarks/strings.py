"""String lookup, index building and fitting."""

from typing import Any

import torch
from torch import Tensor

from torch_ops import Strings, Vocabulary, concatenate

from .data import STRING_SHAPES, Keys, make_keys, with_int32_offsets
from .measure import Bench, Call, Peer, host_time, nbytes, require_close

ops: Any = torch.ops.torch_ops

SHARES = {"labels": 0.7, "ids": 0.33, "wide": 0.5}


def _hashes(data: Tensor, offsets: Tensor, weights: Tensor) -> Tensor:
    at = offsets[:-1, None] + torch.arange(len(weights), device=data.device, dtype=offsets.dtype)
    cells = data[at.clamp_max(len(data) - 1)] * (at < offsets[1:, None])
    return (cells * weights).sum(1)


def _search(data: Tensor, offsets: Tensor, weights: Tensor, known: Tensor, rows: Tensor) -> Tensor:
    hashes = _hashes(data, offsets, weights)
    at = torch.searchsorted(known, hashes).clamp_max(len(known) - 1)
    return torch.where(known[at] == hashes, rows[at], -1)


def _gpu_peers(keys: Keys, longest: int) -> dict[str, Peer]:
    def hash_and_search(search: Any) -> Call:
        """It trusts a 64-bit hash, so it does less than `lookup`."""
        weights = torch.randint(2**62, (longest,), device="cuda")
        known, rows = _hashes(keys.vocab.data, keys.vocab.offsets, weights).sort()
        return lambda: search(keys.queries.data, keys.queries.offsets, weights, known, rows)

    def cudf_indexer() -> Call:
        import cudf

        index = cudf.Index(cudf.Series.from_arrow(keys.vocab.to_arrow()))
        queries = cudf.Series.from_arrow(keys.queries.to_arrow())
        return lambda: index.get_indexer(queries)

    return {
        "torch hash": lambda: hash_and_search(_search),
        "torch hash, compiled": lambda: hash_and_search(torch.compile(_search, dynamic=False)),
        "cuDF": cudf_indexer,
    }


def _cpu_peers(keys: Keys) -> dict[str, Peer]:
    def pyarrow() -> Call:
        import pyarrow.compute as pc

        queries, vocab = keys.queries.to_arrow(), keys.vocab.to_arrow()
        return lambda: pc.index_in(queries, vocab)

    def polars() -> Call:
        import polars as pl

        queries, vocab = (pl.from_arrow(column.to_arrow()) for column in keys[:2])
        return lambda: queries.cast(pl.Enum(vocab), strict=False)

    return {"pyarrow": pyarrow, "Polars": polars}


def checked_lookup(keys: Keys) -> Call:
    queries, vocab = keys.queries, keys.vocab
    index = ops.build_index(vocab.data, vocab.offsets)

    def call() -> Tensor:
        return ops.lookup(
            queries.data, queries.offsets, vocab.data, vocab.offsets, index, check=False
        )

    require_close(call(), keys.codes)
    return call


def _with_huge_string(keys: Keys, size: int) -> Keys:
    data = torch.randint(33, 127, (size,), dtype=torch.uint8, device=keys.codes.device)
    huge = Strings(data, torch.tensor([0, size], device=data.device))
    return Keys(
        with_int32_offsets(concatenate([keys.queries, huge])),
        with_int32_offsets(concatenate([keys.vocab, huge])),
        torch.cat((keys.codes, keys.codes.new_full((1,), keys.vocab.rows))),
    )


def _hard_inputs(bench: Bench, shape: str, keys: Keys) -> None:
    variants = {
        "lookup, Zipf": lambda: make_keys(bench, shape, zipf=True),
        "lookup, 100 MB string": lambda: _with_huge_string(keys, int(1e8 * bench.scale)),
    }
    if shape == "wide":
        variants["lookup, shared prefix"] = lambda: make_keys(bench, shape, prefix=120)
    for name, make in variants.items():
        if bench.wants(name, shape):
            hard = make()
            micros = bench.time(checked_lookup(hard))
            at_random = (
                bench.time(checked_lookup(keys)) * len(hard.queries.data) / len(keys.queries.data)
            )
            target = "≤ 3 x the time per byte of random keys"
            bench.record(
                name,
                shape,
                micros,
                target=target,
                met=micros <= 3 * at_random,
                random_us=round(at_random),
            )


def _fit(bench: Bench, shape: str, keys: Keys) -> None:
    def fit() -> Vocabulary:
        vocab = Vocabulary.fit(keys.queries)
        torch.cuda.synchronize()
        return vocab

    column = keys.queries.to_arrow()
    if not fit().entries.to_arrow().equals(column.unique()):
        raise AssertionError("fit disagrees with pyarrow")
    peers = bench.time_peers({"dictionary_encode": lambda: column.dictionary_encode}, host_time)
    bench.against_peers("Vocabulary.fit", shape, host_time(fit), peers, 100)


def _run_on_gpu(bench: Bench, shape: str, keys: Keys) -> None:
    vocab = keys.vocab
    if bench.wants("lookup", shape):
        peers = _gpu_peers(keys, STRING_SHAPES[shape][3])
        bench.against_floor(
            "lookup", shape, checked_lookup(keys), nbytes(keys), SHARES[shape], peers
        )
    if shape == "ids" and bench.wants("build_index", shape):
        checked_lookup(keys)
        micros = bench.time(lambda: ops.build_index(vocab.data, vocab.offsets, check=False))
        bench.record("build_index", shape, micros, target="≤ 500 µs", met=micros <= 500)
    if bench.wants("Vocabulary.fit", shape):
        _fit(bench, shape, keys)
    _hard_inputs(bench, shape, keys)


def _run_on_cpu(bench: Bench, shape: str, keys: Keys) -> None:
    def call() -> Tensor:
        return ops.index_in(*(part for s in keys[:2] for part in (s.data, s.offsets)), check=False)

    if bench.wants("index_in", shape):
        require_close(call(), keys.codes)
        times, peers = bench.time_in_turn(_cpu_peers(keys), ours=call)
        bench.against_peers("index_in", shape, times["ours"], peers, 3)


def run(bench: Bench) -> None:
    names = (
        "lookup",
        "index_in",
        "build_index",
        "Vocabulary.fit",
        "lookup, Zipf",
        "lookup, 100 MB string",
        "lookup, shared prefix",
    )
    for shape in STRING_SHAPES:
        if any(bench.wants(name, shape) for name in names):
            (_run_on_gpu if bench.on_gpu else _run_on_cpu)(bench, shape, make_keys(bench, shape))
