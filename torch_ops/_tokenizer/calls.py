"""Encoding and decoding columns, at any depth."""

from __future__ import annotations

from typing import NamedTuple

import torch
from torch import Tensor

from .._algorithms import normalization, text
from .._algorithms.keys import described, is_integers, narrowed_lists, seen_strings, strings_of
from .._algorithms.levels import depth_of, last_lists, leaf_of, with_leaf
from .._algorithms.line_up import line_up
from .._algorithms.operands import astype
from .._columns.kind import AnyColumn, check_depth
from .._columns.ragged import RaggedKind
from .._columns.record import RecordKind
from .._columns.rows import item_mask, narrowed, row_count, valid_of, values_of
from .._columns.sizes import Bounded, bounded, require_same_size, sized
from .._columns.strings import StringsKind
from .._columns.tensors import both, pick
from .._columns.untyped import is_untyped
from .._library import ops
from .state import ORDINARY, SPECIAL, State

_FIELDS = ("id", "type_id", "start", "stop")


class Numbers(NamedTuple):
    """The small tensors of a state, as constants for a graph."""

    settings: tuple[int, ...]
    layout: tuple[tuple[int, int], ...]
    pair_layout: tuple[tuple[int, int], ...]
    size: int
    pad_id: int
    splits_characters: bool

    @classmethod
    def of(cls, state: State) -> Numbers:
        layouts = [tuple(map(tuple, own.tolist())) for own in (state.layout, state.pair_layout)]
        size, pad_id, splits = state.summary.tolist()
        return cls(
            tuple(state.settings.tolist()), layouts[0], layouts[1], size, pad_id, bool(splits)
        )


class Options(NamedTuple):
    add_special_tokens: bool
    max_length: int | None
    split_special_tokens: bool | None
    spans: bool
    capacity: int | None
    check: bool


def _paired(texts: AnyColumn, pairs: AnyColumn) -> tuple[AnyColumn, StringsKind]:
    if depth_of(pairs) != depth_of(texts):
        raise ValueError(
            f"pairs must have one text for each of the texts, but they have {depth_of(pairs)} list "
            f"levels and the texts {depth_of(texts)}"
        )
    if depth_of(texts) > 0:
        lined = line_up([texts, pairs], trim=True)
        texts, pairs = lined.wrap(lined.contents[0]), lined.contents[1]
    seconds = strings_of(pairs, "pairs")
    require_same_size(
        seconds.rows, row_count(leaf_of(texts)), "pairs must have a row for each text"
    )
    return texts, seconds


def encode(
    table: Tensor, numbers: Numbers, texts: AnyColumn, pairs: AnyColumn | None, options: Options
) -> Bounded[AnyColumn]:
    texts = narrowed_lists(texts)
    check_depth(depth_of(texts) + 1)
    texts, seconds = (texts, None) if pairs is None else _paired(texts, pairs)
    strings = strings_of(texts, "a Tokenizer's input")
    valid, layout = both(strings.valid, valid_of(seconds)), numbers.layout
    # A text that nobody can see takes no room, and may spell any token.
    seen = seen_strings(texts, strings._with_valid(valid))
    given: dict[str, object] = {
        "valid": seen,
        "max_length": options.max_length,
        "split_special_tokens": options.split_special_tokens,
        "spans": options.spans,
    }
    if seconds is not None:
        layout = numbers.pair_layout
        given |= {"other_data": seconds.data, "other_valid": seen}
        given |= {"other_starts": seconds.starts, "other_stops": seconds.stops}
    entries = [n for entry in layout if options.add_special_tokens or entry[0] < 0 for n in entry]
    arguments = (strings.data, strings.starts, strings.stops, table, [*numbers.settings], entries)
    if options.capacity is None:
        tokens, offsets, needed = sized(ops.tokenize, arguments, None, **given)
    else:  # a call that checks also reads the size of its workspace back
        tokens, offsets, needed = ops.tokenize.capacity(
            *arguments, options.capacity, **given, check=options.check
        )
    if options.spans:
        columns = {name: tokens[:, place].contiguous() for place, name in enumerate(_FIELDS)}
        tokens = RecordKind._new(columns)
    lists = RaggedKind._new(tokens, offsets, valid)
    return bounded(with_leaf(texts, lists), needed, options.capacity, options.check)


def decode(state: State, numbers: Numbers, ids: AnyColumn, skips_special: bool) -> AnyColumn:
    ids = narrowed(astype(ids, torch.int64) if is_untyped(leaf_of(ids)) else ids)
    leaf = leaf_of(ids)
    if depth_of(ids) == 0 or not is_integers(leaf) or len(leaf.shape) != 1:
        raise TypeError(
            f"decode takes a list of integers for each text, but got {described(leaf)} in "
            f"{depth_of(ids)} list levels"
        )
    given, count = values_of(leaf, "decode").long(), state.kinds.shape[0]
    known = given.clamp(0, count - 1)
    kinds = pick(state.kinds, known)
    is_kept = kinds == ORDINARY if skips_special else (kinds == ORDINARY) | (kinds == SPECIAL)
    is_kept = is_kept & (known == given)
    valid = item_mask(leaf)
    is_kept = is_kept if valid is None else is_kept & valid
    is_first = ops.cumsum.default(is_kept, last_lists(ids).offsets, check=False) == 1
    rows, offsets = known + is_first * count, state.spelling_offsets
    words = StringsKind._new(state.spellings, pick(offsets, rows), is_kept, pick(offsets, rows + 1))
    joined = text.joined(with_leaf(ids, words), b"")
    if numbers.splits_characters:
        return text.normalized(joined, "decode", normalization.REPAIR)
    return joined
