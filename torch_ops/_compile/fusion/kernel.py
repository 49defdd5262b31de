"""A program as the one string that `torch_ops::fused` runs: see csrc/fused/kernel.cpp."""

from __future__ import annotations

import hashlib
import logging
import os
import sys
from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch.fx import Node

from ..nodes import value
from .build import BuildError, build
from .emit import Emitter
from .itemwise import dense_shape
from .program import Program

FORMAT = 1
MOST_WORDS = 88
"""Inputs, results and sizes."""


class Tiles(NamedTuple):
    """In items. Small inputs get short tiles, so that there are many."""

    shortest: int
    longest: int
    row_weight: int


def _tiles(program: Program, on_gpu: bool) -> Tiles:
    """A lane adds at most 256 items in a row, which keeps a float32 sum accurate."""
    lanes = program.lanes
    if not on_gpu:
        return Tiles(256, 256, 1)
    return Tiles(
        256 // lanes.count * 2, min(2048, 256 * 32 // lanes.count), 2 if lanes.count == 1 else 1
    )


def _counted(entries: Iterable[object]) -> str:
    listed = list(entries)
    return " ".join(map(str, [len(listed), *listed]))


def _dtype(node: Node) -> str:
    return str(value(node).dtype).removeprefix("torch.")


def architecture_of(device: torch.device) -> str | None:
    return (
        "sm_{}{}".format(*torch.cuda.get_device_capability(device))
        if device.type == "cuda"
        else None
    )


def kernel_of(program: Program, computed: set[Node]) -> str | None:
    """None if it cannot be built here, so that the operators run instead."""
    device = value(program.offsets).device
    tiles = _tiles(program, device.type == "cuda")
    emitter = Emitter(program, device.type == "cuda", tiles.row_weight)
    source = emitter.source()
    if os.environ.get("TORCH_OPS_SHOW_FUSION"):
        names = ", ".join(node.name for node in sorted(computed))
        print(f"// torch_ops: {names} in {emitter.passes} passes\n{source}", file=sys.stderr)
    try:
        image = build(source, architecture_of(device))
    except (BuildError, OSError) as error:
        logging.getLogger("torch_ops").warning("a chain of operators is not fused: %s", error)
        return None
    state_bytes = 2 * program.lanes.count * sum(map(emitter.state_bytes, range(emitter.passes)))
    results = (
        f"{_dtype(store.root)} {int(store.is_per_item)} {_counted(dense_shape(store.root))}"
        for store in program.stores
    )
    words = (
        *(FORMAT, int(device.type == "cuda"), emitter.passes, *tiles, state_bytes),
        *(len(program.sizes()), _counted(map(_dtype, program.inputs())), _counted(results)),
        image.hex(),
    )
    text = " ".join(map(str, words))
    return f"{hashlib.sha256(text.encode()).hexdigest()[:32]} {text}"
