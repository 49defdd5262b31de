"""Sizes past 2^31 and 2^32."""

import pytest
import torch
from support import ops, tensor

from torch_ops import Ragged, Strings, Vocabulary, index_in

pytestmark = pytest.mark.large


def test_reducing_more_than_2_31_items(device):
    size = 2**31 + 1000
    values = torch.ones(size, dtype=torch.int8, device=device)
    values[-2] = 5
    offsets = tensor([0, 7, size - 500, size], device)
    assert ops.sum(values, offsets).tolist() == [7, size - 507, 504]
    assert ops.argmax(values, None).item() == size - 2
    assert ops.sum(values.view(torch.bool), offsets.to(torch.uint32)).tolist() == [
        7,
        size - 507,
        500,
    ]
    tenths = torch.full((1,), 0.1, device=device).expand(size)
    assert ops.sum(tenths, None).item() == pytest.approx(size * tenths[0].item(), rel=1e-5)
    assert ops.broadcast(values[-3:], offsets, size)[-502:-498].tolist() == [5, 5, 1, 1]


@pytest.mark.gpu
def test_moving_more_than_2_31_items():
    """Sorting them takes 60 GB."""
    size = 2**31 + 20_000
    if torch.cuda.mem_get_info()[0] < 30 * size:
        pytest.skip("needs more GPU memory")
    values = torch.ones(size, device="cuda")
    values[-3:] = 0
    offsets = torch.arange(0, size + 10_000, 10_000, device="cuda").clamp_max(size)
    offsets[-2] = offsets[-3]
    start = int(offsets[-2])
    offsets[:100], values[700_000] = 0, 0  # a list that is sorted by digits
    index = ops.sort_index(values, offsets)
    assert index[start:].tolist() == [*range(size - 3, size), *range(start, size - 3)]
    assert index[:1_000_000].tolist() == [700_000, *range(700_000), *range(700_001, 1_000_000)]
    del index
    assert ops.cumsum(values, offsets)[-1] == size - 3 - start
    (copy,), _ = ops.copy_ranges([values], offsets[:-1], offsets[1:], start=1)
    assert copy[-5:].tolist() == [1, 1, 0, 0, 0]


def test_padding_to_more_than_2_31_items(device):
    x = Ragged.from_counts(
        torch.full((65_537,), 9, dtype=torch.uint8, device=device),
        torch.ones(65_537, dtype=torch.int64, device=device),
    )
    padded = x.to_padded(32_768, 3)
    assert padded[-1].tolist() == [9] + [3] * 32_767


def test_more_than_2_gib_of_strings(device):
    count, length = 2**21 + 50, 1024
    cells = torch.zeros(count, length, dtype=torch.uint8, device=device)
    codes = torch.arange(count, device=device) % 7
    cells[:, 500] = codes
    column = Strings.from_offsets(cells.flatten(), torch.arange(count + 1, device=device) * length)
    assert torch.equal(Vocabulary.fit(column)(column), codes)


def test_one_100_mb_string(device):
    size = 10**8
    data = torch.randint(256, (size,), dtype=torch.uint8, device=device).repeat(3)
    data[size + size // 2] += 1
    column = Strings.from_offsets(data, torch.arange(4, device=device) * size)
    assert index_in(column, column[:1]).tolist() == [0, -1, 0]
    assert column.unique().counts.tolist() == [2, 1]


def test_compacting_past_2_32_bytes(device):
    vocab = Vocabulary([b"a" * (2**20 - 1) + b"z"], device=device)
    packed = vocab.decode(torch.zeros(4097, dtype=torch.int64, device=device)).compact()
    assert torch.equal(packed.offsets, torch.arange(4098, device=device) * 2**20)
    assert packed.data[-2:].tolist() == list(b"az")
    assert vocab(packed[-2:]).tolist() == [0, 0]
