"""Kernels whose blocks wait for each other fit into a share of the GPU."""

from contextlib import contextmanager
from functools import cache

import pytest
import torch
from support import offsets_of, ops
from torch.cuda import green_contexts
from torch.testing import assert_close

from torch_ops import Strings

pytestmark = pytest.mark.gpu


@cache  # torch's allocators keep the streams that they have seen, so a context must stay alive
def green_context(multiprocessors):
    device_id = torch.cuda.current_device()
    return green_contexts.GreenContext.create(num_sms=multiprocessors, device_id=device_id)


@contextmanager
def as_current_context(context):
    context.set_context()
    try:
        yield
    finally:
        context.pop_context()


def on_its_stream(context):
    return torch.cuda.stream(context.Stream())


@pytest.mark.parametrize("enter", [as_current_context, on_its_stream])
@pytest.mark.parametrize("multiprocessors", [8, 16])
def test_results_are_those_of_the_whole_gpu(multiprocessors, enter):
    # The first two lists are merged, and the last is sorted by digits.
    offsets = offsets_of([9000, 200_000, 3_000_000], "cuda")
    values = torch.randn(int(offsets[-1]), device="cuda")
    counts = torch.randint(9, (3_000_000,), device="cuda")
    words = Strings.from_list(["a", "b" * 100_000, "c" * 20_000_000], device="cuda")
    strings = (words.data, words.offsets)

    def job():
        results = (
            ops.sort(values, offsets),
            ops.argsort(values.double(), offsets),
            ops.topk(values, offsets, 8),
            ops.cumsum(values, offsets),
            ops.counts_to_offsets(counts),
            ops.index_in(*strings, *strings),
            ops.equal_strings(*strings, words.data.clone(), words.offsets),
            ops.unique_strings(*strings),
        )
        torch.cuda.current_stream().synchronize()
        return results

    expected = job()
    with enter(green_context(multiprocessors)):
        actual = job()
    assert_close(actual, expected, rtol=0, atol=0)
