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
from .._methods.functions import Keys
from .module import Vocabulary


def _request(dictionary: Any, vocab: Any) -> tuple[Any, Any, Tensor | None]:
    if isinstance(vocab, Vocabulary):
        return vocab._request(dictionary, "a dictionary")
    return *lookup.matched(dictionary, vocab, "a dictionary"), None


def align_codes(
    codes: Tensor,
    dictionaries: Sequence[Keys],
    vocabs: Sequence[Vocabulary | Keys],
    *,
    check: bool = True,
) -> Tensor:
    """Translates `codes [N, C]` from each column's own dictionary to its fitted vocabulary.

    Labels are strings or integers. Negative codes, missing dictionary entries and unseen labels
    become -1. A code beyond its dictionary raises IndexError; with `check=False` it becomes -1, and
    nothing is read back. A vocabulary's own `unknown`, `unknown_buckets` and `null` play no part.

    >>> dictionary, vocab = Strings.from_list(["teal", "green"]), Vocabulary(["red", "green"])
    >>> align_codes(torch.tensor([[1], [0], [-1]]), [dictionary], [vocab]).flatten()
    tensor([ 1, -1, -1])
    """
    if len(dictionaries) != len(vocabs):
        raise ValueError(f"got {len(dictionaries)} dictionaries but {len(vocabs)} vocabularies")
    requests = [_request(*pair) for pair in zip(dictionaries, vocabs, strict=True)]
    return ops.remap_codes.default(codes, lookup.find_many(requests, -1, -1), check=check)


def align_categoricals(
    columns: Sequence[Any] | Any,
    vocabs: Sequence[Vocabulary | Keys] | Mapping[str, Vocabulary | Keys],
) -> Tensor:
    """`align_codes` for Arrow dictionaries and pandas categoricals, on the vocabularies' device.

    Takes a list of columns and a list of vocabularies, or a table and a dict from column names.
    Unseen labels and nulls give -1, whatever codes a vocabulary has for them; to get those,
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
