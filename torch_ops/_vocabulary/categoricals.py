"""Dictionary-encoded columns: each dictionary is looked up once, and rows are only gathered."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from .._algorithms import lookup
from .._interop.from_arrow import codes_and_dictionary
from .._interop.host import moved
from .._library import ops
from .._methods.strings import Strings
from .module import Vocabulary


def _maps(dictionaries: Sequence[Strings], vocabs: Sequence[Any]) -> list[Tensor]:
    if not all(isinstance(vocab, Vocabulary) for vocab in vocabs):
        categories = [vocab.strings if isinstance(vocab, Vocabulary) else vocab for vocab in vocabs]
        return lookup.index_in_many(list(dictionaries), categories)
    columns = [lookup.strings_of(dictionary, "a dictionary") for dictionary in dictionaries]
    view = any(column.ends is not None for column in columns)
    rows = [
        (
            *lookup.parts(column, view),
            *lookup.parts(vocab.strings, view),
            vocab.index,
            column.valid,
        )
        for column, vocab in zip(columns, vocabs, strict=True)
    ]
    lookup_many = ops.lookup_many.view if view else ops.lookup_many.default
    return lookup_many(*[list(argument) for argument in zip(*rows, strict=True)], check=False)


def align_codes(
    codes: Tensor,
    dictionaries: Sequence[Strings],
    vocabs: Sequence[Vocabulary | Strings],
    *,
    check: bool = True,
) -> Tensor:
    """Translates `codes [N, C]` from each column's own dictionary to its fitted vocabulary.

    Negative codes, missing dictionary entries and unseen labels become -1. A code beyond its
    dictionary raises IndexError; with `check=False` it becomes -1, and nothing is read back.
    A vocabulary's own `unknown` and `null` play no part: replace the -1 with `torch.where`.

    >>> dictionary, vocab = Strings.from_list(["teal", "green"]), Vocabulary(["red", "green"])
    >>> align_codes(torch.tensor([[1], [0], [-1]]), [dictionary], [vocab]).flatten()
    tensor([ 1, -1, -1])
    """
    if len(dictionaries) != len(vocabs):
        raise ValueError(f"got {len(dictionaries)} dictionaries but {len(vocabs)} vocabularies")
    maps = _maps(dictionaries, vocabs) if len(vocabs) > 0 else []
    return ops.remap_codes.default(codes, maps, check=check)


def align_categoricals(
    columns: Sequence[Any] | Any,
    vocabs: Sequence[Vocabulary | Strings] | Mapping[str, Vocabulary | Strings],
) -> Tensor:
    """`align_codes` for Arrow dictionaries and pandas categoricals, on the vocabularies' device.

    Takes a list of columns and a list of vocabularies, or a table and a dict from column names.
    Unseen labels and nulls give -1, whatever a vocabulary's `unknown` and `null` are; to get those,
    call `vocab(from_arrow(column))`.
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
