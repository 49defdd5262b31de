"""The hash tables that csrc/text/tokenize/model.h reads."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Entries: TypeAlias = NDArray[np.int64]

ID_BITS = 21
NO_ID = 2**ID_BITS - 1
LONGEST_WHOLE_PIECE = 12
_VALUE_BITS = 22
_MOST_PROBES = 64
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class _Crowded(Exception):
    """A key would lie further from its place than a search goes."""


def _home(keys: NDArray[np.uint64], slots: int) -> Entries:
    return (keys * _MULTIPLIER >> np.uint64(65 - slots.bit_length())).astype(np.int64)


def _slots_for(count: int) -> int:
    """A power of two, of which at most two fifths are used."""
    return 2 ** max((count * 5 // 2).bit_length(), 1)


def _insert(table: Entries, keys: Entries, values: Entries) -> Entries:
    """Returns the slots of the keys, which are new and distinct. Of rivals, the first wins."""
    entries = keys << _VALUE_BITS | values
    slots, waiting = _home(keys.astype(np.uint64), len(table)), np.arange(len(keys))
    for _ in range(_MOST_PROBES):
        free = waiting[table[slots[waiting]] == -1]
        taken, first = np.unique(slots[free], return_index=True)
        table[taken] = entries[free[first]]
        waiting = waiting[table[slots[waiting]] != entries[waiting]]
        if len(waiting) == 0:
            return slots
        slots[waiting] = (slots[waiting] + 1) % len(table)
    raise _Crowded


def map_of(values: Mapping[int, int]) -> Entries:
    keys, own = (np.fromiter(part, np.int64, len(values)) for part in (values, values.values()))
    slots = _slots_for(len(values))
    while True:
        table = np.full(slots, -1)
        try:
            _insert(table, keys, own)
            return table
        except _Crowded:
            slots *= 2


def tries_of(tries: Sequence[Mapping[bytes, int]]) -> Entries:
    """One Map for all, each of which has its place among them as its root. No key is empty."""
    keys = [key for trie in tries for key in trie]
    ids = np.array([own for trie in tries for own in trie.values()], np.int64)
    lengths = np.fromiter(map(len, keys), np.int64, len(keys))
    starts, data = np.cumsum(lengths) - lengths, np.frombuffer(b"".join(keys), np.uint8)
    roots = np.repeat(np.arange(len(tries)), [len(trie) for trie in tries])

    # Each level's edges, from a node's place in the level above and a byte.
    levels: list[tuple[Entries, Entries]] = []
    alive, nodes = np.arange(len(keys)), roots
    while len(alive) > 0:
        steps: Entries = nodes * 256 + data[starts[alive] + len(levels)]
        edges, nodes = np.unique(steps, return_inverse=True)
        ends = lengths[alive] == len(levels) + 1
        values = np.full(len(edges), NO_ID)
        values[nodes[ends]] = ids[alive[ends]]
        levels.append((edges, values))
        alive, nodes = alive[~ends], nodes[~ends]

    slots = _slots_for(sum(len(edges) for edges, _ in levels))
    while True:
        table, numbers = np.full(slots, -1), np.arange(len(tries))
        try:
            for edges, values in levels:
                numbers = len(tries) + _insert(
                    table, numbers[edges >> 8] << 8 | edges & 255, values
                )
            return table
        except _Crowded:
            slots *= 2


def whole_pieces_of(ids: Mapping[bytes, int]) -> Entries:
    """Of pieces that want the same slot it keeps the first, so the common ones should lead."""
    padded = b"".join(piece.ljust(16, b"\0") for piece in ids)
    first, rest = np.frombuffer(padded, "<u8").reshape(-1, 2).T
    rest = rest | np.fromiter(map(len, ids), np.uint64, len(ids)) << np.uint64(32)
    second = rest << np.uint64(ID_BITS) | np.fromiter(ids.values(), np.uint64, len(ids))
    table = np.zeros((_slots_for(len(ids)), 2), np.uint64)
    slots, kept = np.unique(_home(rest * _MULTIPLIER ^ first, len(table)), return_index=True)
    table[slots] = np.stack((first[kept], second[kept]), 1)
    return table.reshape(-1).view(np.int64)
