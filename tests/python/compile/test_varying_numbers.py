"""A Python number that changes from call to call reaches compiled code as a symbol."""

import pytest
import torch
from support import assert_same, compile_counting

import torch_ops
from torch_ops import Ragged

CALLS = {
    "where": lambda x, c: torch.where(x > 2, x, c),
    "where, flat": lambda x, c: torch.where(x.firsts() > 2, c, x.firsts()),
    "where, by the rows": lambda x, c: torch.where(x > 2, x, c / x.rows),
    "masked_fill": lambda x, c: x.masked_fill(x > 2, c),
    "quantile": lambda x, c: x.quantile(c),
    "quantiles": lambda x, c: x.quantile([c, 0.5], axis=-1),
    "fill_none": lambda x, c: x.fill_none(c),
    "to_padded": lambda x, c: x.to_padded(4, c),
    "clamp": lambda x, c: x.clamp(c, c + 2).maximum(x * c),
    "nan_to_num": lambda x, c: (x * 0 / 0).nan_to_num(c),
    "initial": lambda x, c: x.max(axis=-1, initial=c),
    "correction": lambda x, c: x.fill_none(0).var(correction=c),
    "decay": lambda x, c: x.cumsum(decay=c),
    "rolling": lambda x, c: x.rolling("sum", 4 * c, by=x.local_index().float()),
    "searchsorted": lambda x, c: x.fill_none(0).sort(axis=-1).searchsorted(x * c),
    "isin": lambda x, c: x.isin([4 * c, 5.0]),
    "concatenate": lambda x, c: torch_ops.concatenate([c, x], axis=1),
    "with_field": lambda x, c: torch_ops.zip_fields({"x": x}).with_field("c", c),
    "histogram": lambda x, c: torch_ops.histogram(x, 4, (c, 6.0)),
    "full_like": lambda x, c: torch.full_like(x, c),
}


@pytest.mark.parametrize("name", CALLS)
def test_a_float(device, name):
    x = Ragged.from_list([[3.0, None, 1.0, 2.0], [], [5.0, 4.0]], device=device)
    compiled, _ = compile_counting(CALLS[name], "aot_eager")
    for number in (0.25, 0.5, 0.75):
        assert_same(compiled(x, number).tolist(), CALLS[name](x, number).tolist())


def test_a_float_that_is_built_into_the_graph_is_not_taken_from_the_cache(device):
    """torch makes a tensor of it for `-`, and fixes its value for `//`."""

    def within(times, size):
        return times.rolling("count", size, by=times)

    times = Ragged.from_list([[0.0, 1, 2, 3, 4, 5]], device=device)
    torch._dynamo.reset()
    compiled = torch.compile(within, fullgraph=True)
    for size in (1.0, 2.0, 3.0, 5.0):
        assert compiled(times, size).tolist() == within(times, size).tolist()
