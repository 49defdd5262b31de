"""From a tokenizer.json to a `Tokenizer`'s state, whose format docs/tokenizers.md states."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from .._library import ops
from .._methods.strings import Strings
from .added import AddedToken, read_added
from .decoders import Decoder, read_decoder
from .hashing import ID_BITS, LONGEST_WHOLE_PIECE, NO_ID, Entries, map_of, tries_of, whole_pieces_of
from .layouts import FIRST, Layouts, read_layouts
from .normalizers import Normalizer, read_normalizer
from .parts import Part
from .pieces import Pattern, Pieces, read_pieces
from .state import FORMAT, NO_TOKEN, ORDINARY, SPECIAL, State
from .subwords import WORD_START, Algorithm, Subwords, read_subwords

_MOST_CUTS = 4
_MOST_REACH = 4096
_ADDED_ROOT = 2
_PAD_TOKENS = ("[PAD]", "<pad>", "<|pad|>", "<|padding|>")


def _cuts(pieces: Pieces, normalizer: Normalizer, added: Sequence[AddedToken]) -> list[int]:
    """Between a letter or digit and these, a text can be cut and its parts encoded alone."""
    separators = pieces.separators()
    if len(normalizer.character_map) > 0:
        separators = separators[:1] if normalizer.keeps_spaces() else ""
    spellings = normalizer([c.encode() for c in separators])
    return [
        ord(c)
        for c, spelling in zip(separators, spellings, strict=True)
        if not any(
            token.reaches_across(spelling.decode() if token.normalized else c) for token in added
        )
    ]


def _reach(model: Subwords, pieces: Pieces, added: Sequence[AddedToken]) -> int:
    """As csrc/text/tokenize/model.h has it. A Metaspace's pieces end only at spaces."""
    reach = max(map(len, model.tokens), default=0)
    if model.algorithm == Algorithm.WORD_PIECE:
        reach = 4 * (model.longest_word + 1)
    reach += max((len(token.sought.encode()) for token in added), default=0)
    return reach if reach <= _MOST_REACH and pieces.pattern != Pattern.METASPACE else 0


def _sections(model: Subwords, added: Sequence[AddedToken]) -> dict[str, Entries]:
    sought = [
        {token.sought.encode(): n for n, token in enumerate(added) if token.normalized == later}
        for later in (False, True)
    ]
    per_byte = np.array([model.tokens.get(bytes([byte]), model.unknown) for byte in range(256)])
    for root, keys in enumerate(sought, _ADDED_ROOT):
        per_byte[[key[0] for key in keys]] |= 1 << ID_BITS << root
    return {
        "edges": tries_of([model.tokens, model.continuations, *sought]),
        "whole_pieces": whole_pieces_of({}),
        "merges": map_of(model.ranks),
        "merged": np.array(model.merged, np.int64),
        "scores": np.array(model.scores, np.float64).view(np.int64),
        "added": np.array([token.entry() for token in added], np.int64),
        "bytes": per_byte,
        "character_map": np.zeros(0, np.int64),
    }


def _settings(
    model: Subwords,
    pieces: Pieces,
    layouts: Layouts,
    sections: dict[str, Entries],
    steps: int = 0,
    has_normalized_tokens: bool = False,
    cuts: Sequence[int] = (),
    reach: int = 0,
) -> list[int]:
    """In the order in which csrc/text/tokenize/settings.cpp reads them."""
    numbers = [
        *(FORMAT, model.algorithm, steps, pieces.splitter, pieces.pattern, pieces.adds_space),
        *(has_normalized_tokens, ord(pieces.metaspace), model.unknown, model.longest_word),
        *(model.ignores_merges, layouts.trims_spans, layouts.keeps_first_space),
        layouts.truncates_left,
        *[*cuts, *[0] * _MOST_CUTS][:_MOST_CUTS],
        reach,
        *map(len, sections.values()),
    ]
    return [int(number) for number in numbers]


def _joined(sections: dict[str, Entries]) -> Tensor:
    return torch.from_numpy(np.concatenate(list(sections.values())))


def _whole_pieces(model: Subwords, pieces: Pieces, sections: dict[str, Entries]) -> Entries:
    """Not every token is what the model makes of its bytes, so this asks the model."""
    short = sorted(model.tokens, key=model.tokens.__getitem__)
    short = [key for key in short if len(key) <= LONGEST_WHOLE_PIECE]
    alone, texts = Pieces(), short
    if pieces.pattern == Pattern.METASPACE:
        alone = Pieces(pattern=Pattern.METASPACE, metaspace=pieces.metaspace)
        texts = [key.replace(WORD_START, pieces.metaspace.encode()) for key in short]
    bare = sections | {"bytes": sections["bytes"] & NO_ID}  # which finds no added token
    column = Strings.from_list(texts, device="cpu")
    settings = _settings(model, alone, Layouts([], []), bare)
    found, offsets = ops.tokenize.default(
        column.data, column.starts, column.stops, _joined(bare), settings, [FIRST, 0]
    )
    ids, bounds = found.tolist(), offsets.tolist()
    return whole_pieces_of(
        {
            key: model.tokens[key]
            for row, key in enumerate(short)
            if ids[bounds[row] : bounds[row + 1]] == [model.tokens[key]]
        }
    )


def _spellings(
    model: Subwords, added: Sequence[AddedToken], decoder: Decoder
) -> tuple[Strings, Tensor]:
    """Each id's text after another token and then each one's as the first, and each one's kind."""
    tokens = model.spellings | {token.id: token.sought for token in added}
    specials = {token.content for token in added if token.special}
    ids = range(max(tokens, default=0) + 1)
    texts = [decoder.spell(tokens.get(own, ""), first) for first in (False, True) for own in ids]
    kinds = [
        NO_TOKEN if own not in tokens else SPECIAL if tokens[own] in specials else ORDINARY
        for own in ids
    ]
    return Strings.from_list(texts, device="cpu"), torch.tensor(kinds, dtype=torch.uint8)


def _pad_id(file: Part, config: Part, model: Subwords, added: Sequence[AddedToken]) -> int:
    if config.has("pad_token"):
        named = config.get("pad_token", object)
        name = named if isinstance(named, str) else config.part("pad_token").get("content", str)
        return next((own.id for own in added if own.content == name), model.ids.get(name, -1))
    if file.has("padding"):
        return min(max(file.part("padding").get("pad_id", int), -1), NO_ID)
    return next((token.id for token in added if token.content in _PAD_TOKENS), -1)


def state_of(saved: bytes, saved_config: bytes) -> State:
    """On the CPU, from a tokenizer.json and a tokenizer_config.json."""
    file, config = Part.parse(saved), Part.parse(saved_config, "its tokenizer_config.json")
    normalizer, pieces = read_normalizer(file), read_pieces(file)
    model, layouts, decoder = read_subwords(file, pieces), read_layouts(file), read_decoder(file)
    layouts.truncates_left = config.get("truncation_side", str, "right") == "left"
    added = read_added(file, model, normalizer)
    sections = _sections(model, added)
    sections["whole_pieces"] = _whole_pieces(model, pieces, sections)
    sections["character_map"] = normalizer.character_map
    has_normalized_tokens = any(token.normalized for token in added)
    cuts, reach = _cuts(pieces, normalizer, added), _reach(model, pieces, added)
    settings = _settings(
        model, pieces, layouts, sections, normalizer.steps, has_normalized_tokens, cuts, reach
    )
    texts, kinds = _spellings(model, added, decoder)
    size = model.size + sum(token.content not in model.ids for token in added)
    pad_id = _pad_id(file, config, model, added)
    return State(
        table=_joined(sections),
        settings=torch.tensor(settings),
        layout=torch.tensor(layouts.single),
        pair_layout=torch.tensor(layouts.pair),
        spellings=texts.data.clone(),
        spelling_offsets=texts.offsets.clone(),
        kinds=kinds,
        summary=torch.tensor([size, pad_id, decoder.splits_characters]),
    )
