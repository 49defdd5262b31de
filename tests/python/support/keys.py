"""Keys for vocabularies and hashes, and what they must give."""

import torch
import xxhash

from torch_ops import (
    Strings,
)

KEY_DTYPES = [
    *(torch.int8, torch.int16, torch.int32, torch.int64),
    *(torch.uint8, torch.uint16, torch.uint32, torch.uint64, torch.bool),
]


def ends_of(dtype):
    return (0, 1) if dtype == torch.bool else (torch.iinfo(dtype).min, torch.iinfo(dtype).max)


def edge_values(dtype):
    """All that a wrong widening, a reinterpretation or a float would confuse."""
    low, high = ends_of(dtype)
    powers = (0, 7, 8, 15, 16, 31, 32, 53, 60, 63, 64)
    near = {sign * 2**power + step for power in powers for sign in (1, -1) for step in (-1, 0, 1)}
    return sorted(value for value in near if low <= value <= high)


def bucket(keys, buckets, seed=0):
    """The formula of docs/strings.md."""
    if None in keys:
        return -1
    for key in keys:
        raw = (key % 2**64).to_bytes(8, "little") if isinstance(key, int) else key
        seed = xxhash.xxh64_intdigest(raw.encode() if isinstance(raw, str) else raw, seed)
    return seed % buckets


def column(words, device):
    return Strings.from_list(words, device=device)


def assert_is_the_sample(vocab):
    assert vocab.tolist() == ["red", None, "", b"\xff\0", "grün"]
    assert vocab(column(["grün", "", "?", None], vocab.device)).tolist() == [4, 2, -2, -3]
