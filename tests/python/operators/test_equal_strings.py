"""Comparing columns of strings, at each length at which another team takes a string."""

import pytest
import torch
from support import offsets_of, ops, tensor
from support.lengths import around


def column(strings, device):
    data = torch.frombuffer(bytearray(b"#" + b"".join(strings)), dtype=torch.uint8)
    return data.to(device), offsets_of(map(len, strings), device, origin=1)


def as_view(data, offsets):
    return data, offsets[:-1], offsets[1:]


def variants(rng, string):
    """Itself, and what differs from it in length or in a single byte."""
    places = {0, len(string) // 2, len(string) - 1, rng.randrange(len(string))} if string else ()
    changed = [string[:at] + bytes([string[at] ^ 1]) + string[at + 1 :] for at in places]
    return [string, string + b"\0", string[:-1], *changed]


@pytest.mark.parametrize(
    "lengths",
    [[0, 1, 5] * 500 + [300], range(100), around(768, 2**15), around(2**21)],
    ids=["mostly one piece", "short", "long", "huge"],
)
def test_only_the_same_bytes_are_equal(device, rng, lengths):
    strings = [rng.randbytes(length) for length in lengths]
    pairs = [(string, other) for string in strings for other in variants(rng, string)]
    ours, theirs = (column(side, device) for side in zip(*pairs, strict=True))
    expected = [a == b for a, b in pairs]
    assert ops.equal_strings(*ours, *theirs).tolist() == expected
    assert ops.equal_strings.view(*as_view(*theirs), *as_view(*ours)).tolist() == expected
    for only in (strings[0], strings[-1]):
        result = ops.equal_strings(*theirs, *column([only], device))
        assert result.tolist() == [b == only for _, b in pairs]


def test_a_missing_string_equals_nothing(device):
    strings, only = column([b"", b"", b"a" * 99, b"a" * 99], device), column([b""], device)
    valid = tensor([True, False, False, True], device)
    assert ops.equal_strings(*strings, *strings, valid).tolist() == valid.tolist()
    assert ops.equal_strings(*strings, *strings, None, valid).tolist() == valid.tolist()
    assert ops.equal_strings(*strings, *only, valid, valid[:1]).tolist() == [1, 0, 0, 0]
    assert not ops.equal_strings(*strings, *only, None, valid[1:2]).any()
    assert ops.equal_strings(*column([], device), *only).tolist() == []


def test_messages(device):
    data, offsets = column([b"a", b"b", b"c"], device)
    with pytest.raises(RuntimeError, match="one row, or as many as the first, 3, but has 2"):
        ops.equal_strings(data, offsets, data, offsets[1:])
    with pytest.raises(RuntimeError, match=r"other_offsets\[3\] = 5"):
        ops.equal_strings(data, offsets, data, offsets + 1)
