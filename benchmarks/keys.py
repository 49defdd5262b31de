"""Lookup of integers, and hashing."""

from functools import partial
from typing import Any

import torch
from torch import Tensor

from .data import STRING_SHAPES, make_keys
from .measure import Bench, Call, nbytes, require_close

ops: Any = torch.ops.torch_ops

VOCABULARY_SIZES = {"1,000 keys": 1000, "2^20 keys": 2**20, "2^26 keys": 2**26}
BUCKETS = 1_000_003


def _integers(bench: Bench, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Queries, of which a tenth are unknown, a vocabulary of random 64-bit keys, and the codes."""
    torch.manual_seed(7)
    count = int(2**24 * bench.scale) // (1 if bench.on_gpu else 4)
    size = size if size <= 1000 else max(int(size * bench.scale), 1000)
    pool = torch.empty(2 * size, dtype=torch.int64, device=bench.device).random_(-(2**63), None)
    rows = torch.randint(size, (count,), device=bench.device)
    unknown = torch.rand(count, device=bench.device) < 0.1
    return pool[rows + size * unknown], pool[:size].clone(), torch.where(unknown, -1, rows)


def _lookup(bench: Bench, shape: str) -> None:
    queries, vocab, codes = _integers(bench, VOCABULARY_SIZES[shape])
    call = partial(ops.lookup_integers, queries, vocab, ops.build_integer_index(vocab))
    require_close(call(), codes)

    def search() -> Call:
        """It neither compares what it finds nor maps it to a row, so it does less."""
        return partial(torch.searchsorted, vocab.sort().values, queries)

    peers, moved = {"torch.searchsorted": search}, nbytes(queries, vocab, codes)
    if shape == "1,000 keys":
        bench.against_floor("lookup_integers", shape, call, moved, 0.7, peers)
    else:
        times = bench.time_peers(peers)
        bench.against_peers("lookup_integers", shape, bench.time(call), times, 2, moved)


def _hash(bench: Bench, shape: str) -> None:
    import xxhash

    strings = make_keys(bench, shape).queries
    call = partial(ops.hash_buckets, strings.data, strings.offsets, BUCKETS, check=False)
    step = strings.rows // 1000 + 1
    expected = [xxhash.xxh64_intdigest(key.encode()) % BUCKETS for key in strings[::step].tolist()]
    require_close(call()[::step].cpu(), torch.tensor(expected))

    def polars() -> Call:
        """Its hash is another, which may change with its version."""
        import polars as pl

        column: Any = pl.from_arrow(strings.to_arrow())
        return lambda: column.hash() % BUCKETS

    moved, peers = nbytes(strings, call()), {} if bench.on_gpu else {"Polars": polars}
    if shape == "labels":
        bench.against_floor("hash_buckets", shape, call, moved, 0.6, peers)
    else:
        micros = bench.time(call)
        bench.record("hash_buckets", shape, micros, moved=moved, peers=bench.time_peers(peers))


def run(bench: Bench) -> None:
    for shape, size in VOCABULARY_SIZES.items():
        # The largest takes 3 GB, and only the GPU's run has inputs of that size.
        if bench.wants("lookup_integers", shape) and (bench.on_gpu or size <= 2**20):
            _lookup(bench, shape)
    for shape in STRING_SHAPES:
        if bench.wants("hash_buckets", shape):
            _hash(bench, shape)
