"""A file's model: its tokens, and what each algorithm needs to cut a piece into them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from enum import IntEnum

from .hashing import ID_BITS, NO_ID
from .parts import Part, utf8
from .pieces import Pattern, Pieces

Algorithm = IntEnum("Algorithm", "WORD_PIECE BPE UNIGRAM", start=0)

WORD_START = b"\xff"
"""Stands for the Metaspace character."""

_VISIBLE = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = [byte for byte in range(256) if byte not in _VISIBLE]
_BYTE_OF = dict.fromkeys(_HIDDEN, 0xFFFD) | {0x100 + n: byte for n, byte in enumerate(_HIDDEN)}
_UNKNOWN_PENALTY = 10.0


@dataclass
class Subwords:
    algorithm: Algorithm
    ids: dict[str, int]
    spellings: dict[int, str]
    tokens: dict[bytes, int] = field(default_factory=dict)
    """As they stand in a piece."""
    continuations: dict[bytes, int] = field(default_factory=dict)
    unknown: int = NO_ID
    longest_word: int = 0
    ignores_merges: bool = False
    ranks: dict[int, int] = field(default_factory=dict)
    merged: list[int] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)

    @property
    def size(self) -> int:
        """Unigram counts a token as often as it is listed."""
        return max(len(self.ids), len(self.spellings))


def bytes_of(token: str) -> bytes | None:
    """What a token of byte-level BPE spells, if it is one."""
    try:
        return token.translate(_BYTE_OF).encode("latin-1")
    except UnicodeEncodeError:
        return None


def _numbered(part: Part, algorithm: Algorithm) -> Subwords:
    ids = part.get("vocab", dict)
    for token, own in ids.items():
        if type(own) is not int or not 0 <= own < NO_ID:
            part.refuse(f"must have ids from 0 to {NO_ID - 1}, but {token!r} has {own!r:.60}")
    return Subwords(algorithm, ids, {own: token for token, own in ids.items()})


def _id_of(token: object, model: Subwords, part: Part, role: str) -> int:
    if not isinstance(token, str) or token not in model.ids:
        part.refuse(f"lacks {token!r:.60} in its vocab, which is {role}")
    return model.ids[token]


def _keys(model: Subwords, part: Part, longest: int, prefix: str = "") -> dict[bytes, int]:
    keys = {
        utf8(token[len(prefix) :], part): own
        for token, own in model.ids.items()
        if token.startswith(prefix) and token != prefix
    }
    if max(map(len, keys), default=0) > longest:
        part.unsupported(f"a token of more than {longest} bytes")
    return keys


def _word_piece(part: Part) -> Subwords:
    model = _numbered(part, Algorithm.WORD_PIECE)
    model.unknown = _id_of(part.get("unk_token", str), model, part, "its unk_token")
    model.longest_word = part.get("max_input_chars_per_word", int)
    if not 0 <= model.longest_word < 2**63:
        part.refuse(f"must not have {model.longest_word} as its max_input_chars_per_word")
    model.tokens = _keys(model, part, 1023)
    model.continuations = _keys(model, part, 1023, part.get("continuing_subword_prefix", str))
    return model


def _byte_pairs(part: Part) -> Subwords:
    model = _numbered(part, Algorithm.BPE)
    for name in ("continuing_subword_prefix", "end_of_word_suffix"):
        if part.get(name, str, ""):
            part.unsupported(f"BPE with the {name} {part.get(name, str)!r}")
    if part.get("dropout", float, 0.0):
        part.unsupported("BPE with dropout")
    model.ignores_merges = part.get("ignore_merges", bool, False)
    model.tokens = {key: own for token, own in model.ids.items() if (key := bytes_of(token))}
    if any(bytes([byte]) not in model.tokens for byte in range(256)):
        if part.get("byte_fallback", bool, False):
            part.unsupported("BPE with byte_fallback")
        if part.has("unk_token"):
            model.unknown = _id_of(part.get("unk_token", str), model, part, "its unk_token")
            if part.get("fuse_unk", bool, False):
                part.unsupported("BPE with fuse_unk")
    for rank, merge in enumerate(part.get("merges", list)):
        pair = merge.split(" ") if isinstance(merge, str) else merge
        if not isinstance(pair, list) or len(pair) != 2:
            part.refuse(f"must have two tokens in each merge, but has {merge!r:.60}")
        left, right = (_id_of(token, model, part, "in a merge") for token in pair)
        model.ranks[left << ID_BITS | right] = rank
        model.merged.append(_id_of("".join(pair), model, part, "what a merge makes"))
    if len(model.merged) > 2 * NO_ID:
        part.unsupported(f"more than {2 * NO_ID} merges")
    return model


def _unigram(part: Part, pieces: Pieces) -> Subwords:
    entries = part.get("vocab", list)
    for entry in entries:
        is_pair = isinstance(entry, list) and len(entry) == 2 and isinstance(entry[0], str)
        if not is_pair or type(entry[1]) not in (int, float) or not abs(entry[1]) < math.inf:
            part.refuse(f"must have a token and a score in each entry, but has {entry!r:.60}")
    if part.get("byte_fallback", bool, False):
        part.unsupported("Unigram with byte_fallback")
    spellings = {own: token for own, (token, _) in enumerate(entries)}
    model = Subwords(Algorithm.UNIGRAM, {token: own for own, token in spellings.items()}, spellings)
    model.unknown = part.get("unk_id", int)
    if not 0 <= model.unknown < len(entries) <= NO_ID:
        part.refuse(f"must have its unk_id among at most {NO_ID} tokens, but it is {model.unknown}")
    model.tokens = _keys(model, part, 127)
    if pieces.pattern == Pattern.METASPACE:  # which stands nowhere else in a piece
        start = utf8(pieces.metaspace, part)
        model.tokens = {key.replace(start, WORD_START): own for key, own in model.tokens.items()}
    model.scores = [float(score) for _, score in entries]
    model.scores.append(min(model.scores) - _UNKNOWN_PENALTY)
    return model


def read_subwords(file: Part, pieces: Pieces) -> Subwords:
    part = file.part("model")
    # Older files do not say.
    guess = "BPE" if part.has("merges") else "Unigram" if part.has("unk_id") else "WordPiece"
    kind = part.get("type", str, guess)
    if kind not in ("BPE", "Unigram", "WordPiece"):
        part.unsupported()
    if (kind == "BPE") != pieces.is_byte_level:
        part.unsupported(
            f"{kind} {'without' if kind == 'BPE' else 'with'} a ByteLevel pre-tokenizer"
        )
    if kind != "Unigram" and pieces.pattern == Pattern.METASPACE:
        part.unsupported(f"{kind} with a Metaspace pre-tokenizer")
    if kind == "Unigram":
        return _unigram(part, pieces)
    return _byte_pairs(part) if kind == "BPE" else _word_piece(part)
