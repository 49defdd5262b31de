"""Attention within lists, beside torch's own on the padded batch."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from torch_ops import Ragged, attention

from .data import Lists
from .measure import Bench, Call, require_close

HEADS, WIDTH = 8, 64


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

    def with_backward(call: Call, of: Tensor) -> tuple[Tensor, ...]:
        return torch.autograd.grad(call().sum(), of)

    require_close(ours()[: int(data.offsets[-1])], theirs().transpose(1, 2)[present], 5e-2)
    for name, own, peer in (
        ("attention", ours, theirs),
        (
            "with backward",
            partial(with_backward, ours, items),
            partial(with_backward, theirs, padded),
        ),
    ):
        peers = bench.time_peers({"padded": lambda peer=peer: peer}, bench.wall_time)
        bench.record(name, shape, bench.wall_time(own), peers=peers)


def run(bench: Bench) -> None:
    for shape in ("events", "medium"):  # padding the others would not fit in memory
        if bench.wants("attention", shape):
            _rows(bench, shape)
