"""Corrupt inputs give a clear error or a harmless result. `make sanitize` runs this too."""

import random

import pytest
import torch
from support import offsets_of, ops
from support.memory import ROUNDS, beside_a_guard_page
from support.samples import SAMPLES, Inputs, observe, overload, takes_check
from torch.testing import assert_close
from torch.utils._pytree import tree_map, tree_map_only


def corrupt_tensor(rng, part, extremes):
    if part.is_floating_point() or part.numel() == 0 or rng.random() < 0.4:
        return part
    flat = part.flatten().clone()
    if part.element_size() == 1:
        noise = torch.randint(256, flat.shape, dtype=torch.uint8, device=part.device)
        return noise.view(part.dtype).view(part.shape)
    kind = rng.random()
    if kind < 0.2:
        flat = flat.flip(0)
    elif kind < 0.4:
        flat = flat[torch.randperm(len(flat), device=part.device)]
    elif kind < 0.5 and max(extremes) > 2**40:
        flat.random_(-(2**63), 2**63 - 1)
    else:
        for _ in range(rng.randint(1, 4)):
            flat[rng.choice((0, -1, rng.randrange(len(flat))))] = rng.choice(extremes)
    return flat.view(part.shape)


def corrupt(rng, name, arguments):
    # A size read from the data is allocated: it must stay small, or be too large to index.
    allocates = torch.Tag.cudagraph_unsafe in overload(name).tags
    extremes = [
        -1,
        0,
        1,
        77,
        -(2**31),
        -(2**63),
        *(() if allocates else (2**31, 2**32 + 1, 2**63 - 1)),
    ]

    def change(part):
        if isinstance(part, int) and rng.random() < 0.3:
            return rng.choice(
                (-1, 0, 1, 2, part // 2) if allocates else (-1, 0, 1, part // 2, part + 9)
            )
        return corrupt_tensor(rng, part, extremes) if isinstance(part, torch.Tensor) else part

    return tree_map(change, arguments)


@pytest.mark.parametrize("name", SAMPLES)
def test_corrupt_inputs(device, name):
    rng = random.Random(name)
    makes_tuples = "combination" in name or "cartesian" in name
    small, large = Inputs(device, 9), Inputs(device, 60 if makes_tuples else 7000)
    wide = Inputs(device, 9 if makes_tuples else 300, columns=(40,))
    expected = observe(name)(*SAMPLES[name](small))
    for attempt in range(ROUNDS):
        inputs = (small, wide, small, large)[attempt % 4]
        if inputs is large and name.startswith("lookup"):  # a full table is probed to its end
            inputs = wide
        arguments = corrupt(rng, name, SAMPLES[name](inputs))
        for options in ({"check": True}, {"check": False}) if takes_check(name) else ({},):
            try:
                overload(name)(*arguments, **options)
            except (RuntimeError, IndexError) as error:
                assert str(error).startswith("torch_ops::"), error  # noqa: PT017
    assert_close(observe(name)(*SAMPLES[name](small)), expected, rtol=0, atol=0, equal_nan=True)


LONG_LISTS = {
    "sort": lambda values, offsets, valid: ops.sort(values, offsets, valid, check=False),
    "argsort": lambda values, offsets, _: ops.argsort(values.double(), offsets, check=False),
    "topk": lambda values, offsets, valid: ops.topk(values, offsets, 8, valid, check=False),
    "topk_values": lambda values, offsets, _: ops.topk_values(values, offsets, 19, check=False),
    "isin_lists": lambda values, offsets, valid: ops.isin_lists(
        values.round(), offsets, values.flip(0).round(), offsets, valid, check=False
    ),
    "cumsum": lambda *lists: [
        ops.cumsum(*lists, reverse=way, check=False) for way in (False, True)
    ],
    "decayed_sum": lambda values, *lists: ops.decayed_sum(values, values, *lists, check=False),
    "shift": lambda values, offsets, _: ops.shift(values, offsets, -7, wrap=True, check=False),
    "reduce_across": lambda values, offsets, valid: ops.reduce_across(
        values, offsets, 9000, "argmax", valid, check=False
    ),
}


@pytest.mark.parametrize("name", LONG_LISTS)
def test_corrupt_offsets_of_lists_that_span_tiles(device, name):
    rng = random.Random(name)
    offsets = offsets_of([rng.choice((1, 300, 9000)) if i % 20 == 0 else 2 for i in range(400)])
    size = int(offsets[-1])
    values, valid = torch.randn(size, device=device), torch.rand(size, device=device) < 0.8
    expected = LONG_LISTS[name](values, offsets.to(device), valid)
    for _ in range(ROUNDS):
        extremes = [-(2**63), -1, 2**32 + 1, 2**63 - 1, *rng.sample(range(size), 8)]
        LONG_LISTS[name](values, corrupt_tensor(rng, offsets, extremes).to(device), valid)
    assert_close(LONG_LISTS[name](values, offsets.to(device), valid), expected, rtol=0, atol=0)


@pytest.mark.gpu
@pytest.mark.parametrize("masked", [False, True])
def test_corrupt_offsets_of_lists_that_are_sorted_by_digits(masked):
    rng = random.Random(masked)
    size = 1_800_000
    values = torch.randn(size, device="cuda")
    valid = torch.rand(size, device="cuda") < 0.8 if masked else None
    offsets = offsets_of([540_000, 3, 600_000, 0, 9000, 550_000])
    expected = ops.sort(values, offsets.cuda(), valid)
    for _ in range(ROUNDS):
        overlapping = torch.randint(size, (rng.choice((4, 9, 300)),))
        overlapping[0], overlapping[-1] = 0, size
        for corrupted in (overlapping, corrupt_tensor(rng, offsets, [-1, 2**63 - 1, size // 2])):
            ops.sort(values, corrupted.cuda(), valid, check=False)
            ops.argsort(values, corrupted.cuda(), valid, check=False)
    assert_close(ops.sort(values, offsets.cuda(), valid), expected, rtol=0, atol=0)


def test_the_best_of_a_long_list_that_no_search_of_the_offsets_finds(device):
    values, offsets = (
        torch.ones(1 << 15, device=device),
        offsets_of([1 << 15, -(1 << 15), 0], device),
    )
    assert set(ops.topk_values(values, offsets, 2, check=False)[0].tolist()) <= {0, 1}


@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("name", SAMPLES)
def test_buffers_at_a_page_boundary(name, at_end):
    for rows in (7, 150):
        arguments = SAMPLES[name](Inputs("cpu", rows))
        guarded = tree_map_only(
            torch.Tensor, lambda part: beside_a_guard_page(part, at_end), arguments
        )
        assert_close(
            observe(name)(*guarded), observe(name)(*arguments), rtol=0, atol=0, equal_nan=True
        )
