"""Dictionary-encoded columns: each dictionary is looked up once, and rows are only gathered."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._algorithms import lookup
from .._columns.kind import AnyColumn
from .._interop.from_arrow import codes_and_dictionary
from .._interop.host import moved
from .._library import ops
from .._methods.functions import Keys
from .codes import codes_of, queries_for
from .keys import sort_of
from .module import Vocabulary


def _translations(dictionaries: Sequence[Keys], vocabs: Sequence[Any]) -> list[Tensor]:
    """The code of each label. Plain lookups with the same `unknown` and `null` share a launch."""
    maps: dict[int, Tensor] = {}
    plain: dict[tuple[int, int], dict[int, tuple[AnyColumn, AnyColumn, Tensor | None]]] = {}
    for column, (dictionary, vocab) in enumerate(zip(dictionaries, vocabs, strict=True)):
        if not isinstance(vocab, Vocabulary):
            request = *lookup.matched(dictionary, vocab, "a dictionary"), None
            plain.setdefault((-1, -1), {})[column] = request
            continue
        table, special, buckets = vocab._table, (vocab.unknown, vocab.null), vocab.unknown_buckets
        labels = queries_for(table, dictionary, "a dictionary")
        if buckets == 0 and len(table.segments) == 1 and sort_of(labels) == sort_of(table.first):
            plain.setdefault(special, {})[column] = labels, table.first, table.segments[0].index
        else:
            maps[column] = codes_of(table, labels, *special, buckets)
    for special, requests in plain.items():
        found = lookup.find_many(list(requests.values()), *special)
        for column, codes in zip(requests, found, strict=True):
            maps[column] = codes
    return [maps[column] for column in range(len(vocabs))]


def align_codes(
    codes: Tensor,
    dictionaries: Sequence[Keys],
    vocabs: Sequence[Vocabulary | Keys],
    *,
    check: bool = True,
) -> Tensor:
    """Translates `codes [N, C]` from each column's own dictionary to its fitted vocabulary.

    Labels are strings or integers, and each gets the code that its vocabulary gives it. A negative
    code is a missing label. A plain column of keys gives -1 for unseen and missing labels. A code
    beyond its dictionary raises IndexError; with `check=False` it becomes -1, with no read-back.

    >>> dictionary, vocab = Strings.from_list(["teal", "green"]), Vocabulary(["red", "green"])
    >>> align_codes(torch.tensor([[1], [0], [-1]]), [dictionary], [vocab]).flatten()
    tensor([ 1, -1, -1])
    """
    if len(dictionaries) != len(vocabs):
        raise ValueError(f"got {len(dictionaries)} dictionaries but {len(vocabs)} vocabularies")
    aligned = ops.remap_codes.default(codes, _translations(dictionaries, vocabs), check=check)
    for column, vocab in enumerate(vocabs):
        if isinstance(vocab, Vocabulary) and vocab.null != -1:
            aligned[:, column].masked_fill_(codes[:, column] < 0, vocab.null)
    return aligned


def align_categoricals(
    columns: Sequence[Any] | Any,
    vocabs: Sequence[Vocabulary | Keys] | Mapping[str, Vocabulary | Keys],
) -> Tensor:
    """`align_codes` for Arrow dictionaries and pandas categoricals, on the vocabularies' device.

    Takes a list of columns and a list of vocabularies, or a table and a dict from column names.
    Each column gets the codes of `vocab(from_arrow(column))`, but only its dictionary is looked up.
    """
    if isinstance(vocabs, Mapping):
        table: Any = columns
        columns, vocabs = [table[name] for name in vocabs], list(vocabs.values())
    if len(vocabs) == 0:
        raise ValueError("expected at least one column")
    device = vocabs[0].device
    encoded = [codes_and_dictionary(column) for column in columns]
    codes = torch.stack([column_codes for column_codes, _ in encoded]).to(device).T
    return align_codes(codes, [moved(dictionary, device) for _, dictionary in encoded], vocabs)
