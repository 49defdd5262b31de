"""A file's decoder. Each that is supported spells a token by itself, so that can be done ahead."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from .parts import Part
from .pieces import metaspace_of
from .subwords import bytes_of

_CLEANUP = [(f" {end}", end) for end in ".?!,"] + [
    (" ' ", "'"),
    (" n't", "n't"),
    (" 'm", "'m"),
    (" do not", " don't"),
    (" 's", "'s"),
    (" 've", "'ve"),
    (" 're", "'re"),
]


class Decoder(NamedTuple):
    spell: Callable[[str, bool], bytes]
    """From a token, and whether it is the first of its text."""
    splits_characters: bool = False


def _word_pieces(prefix: str, cleans: bool) -> Decoder:
    def spell(token: str, is_first: bool) -> bytes:
        if not is_first:
            token = token.removeprefix(prefix) if token.startswith(prefix) else f" {token}"
        for old, new in _CLEANUP if cleans and " " in token else ():
            token = token.replace(old, new)
        return token.encode()

    return Decoder(spell)


def read_decoder(file: Part) -> Decoder:
    parts = list(file.steps("decoder", "decoders"))
    if not parts:
        return Decoder(lambda token, is_first: (token if is_first else f" {token}").encode())
    part = parts[0]
    if len(parts) > 1:
        file.part("decoder").unsupported(f"a Sequence of {[step.type for step in parts]}")
    if part.type == "WordPiece":
        return _word_pieces(part.get("prefix", str), part.get("cleanup", bool))
    if part.type == "ByteLevel":
        return Decoder(lambda token, _: bytes_of(token) or token.encode(), splits_characters=True)
    if part.type != "Metaspace":
        part.unsupported()
    character, scheme = metaspace_of(part)
    first = " " if scheme == "never" else ""
    return Decoder(
        lambda token, is_first: token.replace(character, first if is_first else " ").encode()
    )
