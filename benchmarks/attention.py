"""Attention within lists, beside torch's own on the padded batch and on the packed one."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.attention.varlen import varlen_attn

from torch_ops import Ragged, attention

from .data import Lists
from .measure import CALL_ALLOWANCE, Bench, Call, require_close

HEADS, WIDTH = 8, 64
PACKED_FACTOR = 1.1
MOST_LISTS = 65535  # that torch's packed kernel takes


def _rows(bench: Bench, shape: str) -> None:
    data = Lists(shape, int(2 ** (18 if bench.on_gpu else 13) * bench.scale), bench.device)
    dtype = torch.bfloat16 if bench.on_gpu else torch.float32
    items = torch.randn(data.items, HEADS, WIDTH, dtype=dtype, device=bench.device)
    x = Ragged(items.requires_grad_(), data.offsets)
    padded = x.to_padded().transpose(1, 2).detach().requires_grad_()
    present = ~x.padding_mask()

    def ours() -> Tensor:
        return attention(x, x, x).content

    def theirs() -> Tensor:
        return functional.scaled_dot_product_attention(
            padded, padded, padded, present[:, None, None]
        )

    bounds, longest = data.offsets.int(), int(data.lengths.max())

    def packed() -> Tensor:
        return varlen_attn(items, items, items, bounds, bounds, longest, longest)

    def step(call: Call, of: Tensor, trains: bool) -> Call:
        return (lambda: torch.autograd.grad(call().sum(), of)) if trains else call

    require_close(ours()[: int(data.offsets[-1])], theirs().transpose(1, 2)[present], 5e-2)
    for name, trains in (("attention", False), ("with backward", True)):
        peers = {"padded": partial(step, theirs, padded, trains)}
        if bench.on_gpu and x.rows <= MOST_LISTS:
            peers["varlen_attn"] = partial(step, packed, items, trains)
        micros = bench.wall_time(step(ours, items, trains))
        others = bench.time_peers(peers, bench.wall_time)
        target, met = "", None
        if shape == "medium" and "varlen_attn" in others:
            target = f"≤ {PACKED_FACTOR} x varlen_attn"
            met = micros <= PACKED_FACTOR * others["varlen_attn"] + CALL_ALLOWANCE
        bench.record(name, shape, micros, peers=others, target=target, met=met)


def run(bench: Bench) -> None:
    for shape in ("events", "medium"):  # padding the others would not fit in memory
        if bench.wants("attention", shape):
            _rows(bench, shape)
