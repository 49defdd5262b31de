"""A file's normalizers, as steps in the one order in which the operators run them."""

from __future__ import annotations

import base64
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch

from .._algorithms import normalization as step
from .._algorithms.text import normalized
from .._methods.strings import Strings
from .hashing import Entries
from .parts import Part

_LONGEST_REPLACEMENT = 32
_LEAF = 2**31
_CLEANING, _FORM, _STRIPPING, _LOWERING, _COLLAPSING = range(5)


class Normalizer(NamedTuple):
    steps: int
    character_map: Entries

    def __call__(self, texts: Sequence[bytes]) -> list[bytes]:
        column = Strings.from_list(list(texts), device="cpu")
        result = normalized(column, "normalize", self.steps, torch.from_numpy(self.character_map))
        return [text.encode() for text in result.tolist()]  # type: ignore[union-attr]

    def bytes_after(self, key: bytes) -> dict[int, bool]:
        """Those that go on from `key` in the map, and whether each ends a key."""

        def unit(place: int) -> int:
            return int(self.character_map[place]) if place < len(self.character_map) else 0

        def children(place: int) -> int:
            return place ^ unit(place) >> 10 << (unit(place) >> 6 & 8)

        node = children(0)
        for byte in key:
            if unit(node ^ byte) & (_LEAF | 0xFF) != byte:
                return {}
            node = children(node ^ byte)
        units = {byte: unit(node ^ byte) for byte in range(1, 256)}
        return {byte: bool(u & 0x100) for byte, u in units.items() if u & (_LEAF | 0xFF) == byte}

    def keeps_ascii(self) -> bool:
        """A printable character before another of ASCII is a cluster of its own."""
        return not any(self.bytes_after(b"").get(byte) for byte in range(0x20, 0x7F))

    def keeps_spaces(self) -> bool:
        return not self.bytes_after(b"").get(0x20) and not self.bytes_after(b" ")


def _character_map(part: Part) -> Entries:
    """In the form of csrc/text/normalize/character_map.h."""
    encoded = part.get("precompiled_charsmap", str)
    try:
        blob = base64.b64decode(encoded, validate=True)
        size = int.from_bytes(blob[:4], "little")
        units = np.frombuffer(blob, "<u4", size // 4, 4).astype(np.int64)
        texts = blob[4 + size :]
        codes = np.frombuffer(texts.decode().encode("utf-32-le"), "<u4").astype(np.int64)
    except ValueError as error:
        part.refuse(f"has a damaged precompiled_charsmap: {error}")
    if max(map(len, texts.decode().split("\0"))) > _LONGEST_REPLACEMENT:
        part.unsupported(f"a replacement of more than {_LONGEST_REPLACEMENT} characters")
    begins_character = np.frombuffer(texts, np.uint8) & 0xC0 != 0x80
    places = len(units) + np.concatenate(([0], np.cumsum(begins_character)))
    is_leaf = units >= _LEAF
    units[is_leaf] = _LEAF | places[np.minimum(units[is_leaf] - _LEAF, len(texts))]
    return np.concatenate((units, codes))


def _stages(part: Part) -> Iterator[tuple[int, int]]:
    if part.type == "BertNormalizer":
        lowers = part.get("lowercase", bool)
        cleaning = step.CLEAN * part.get("clean_text", bool)
        yield _CLEANING, cleaning | step.PAD_CHINESE * part.get("handle_chinese_chars", bool)
        if part.get("strip_accents", bool, lowers):
            yield _FORM, step.NFD | step.AS_OF_UNICODE_9
            yield _STRIPPING, step.STRIP_BERT_ACCENTS
        yield _LOWERING, step.LOWER * lowers
    elif part.type in step.FORMS:
        yield _FORM, step.FORMS[part.type] | step.AS_OF_UNICODE_9
    elif part.type == "StripAccents":
        yield _STRIPPING, step.STRIP_MARKS
    elif part.type == "Lowercase":
        yield _LOWERING, step.LOWER
    elif part.type == "Replace":
        if (part.part("pattern").get("Regex", str, ""), part.get("content", str)) != (" {2,}", " "):
            part.unsupported("Replace, of anything but several spaces by one")
        yield _COLLAPSING, step.COLLAPSE_SPACES
    else:
        part.unsupported()


def read_normalizer(file: Part) -> Normalizer:
    steps, character_map, reached = 0, np.zeros(0, np.int64), -1
    for part in file.steps("normalizer", "normalizers"):
        if part.type == "Precompiled":
            if reached >= 0:
                part.unsupported("Precompiled after another normalizer")
            character_map, reached = _character_map(part), _FORM
            continue
        for stage, own in _stages(part):
            # Once characters are apart, it is all the same whether marks or capitals go first.
            is_apart = steps & (step.NFD | step.NFKD) and not steps & step.COMPOSE
            commutes = is_apart and (reached, stage) == (_LOWERING, _STRIPPING)
            composes_clean = own & step.COMPOSE and steps & (step.CLEAN | step.PAD_CHINESE)
            if own and ((stage <= reached and not commutes) or composes_clean):
                part.unsupported(f"{part.type} after the normalizers before it")
            steps, reached = steps | own, max(reached, stage) if own else reached
    if len(character_map) > 0 and Normalizer(steps, character_map).keeps_ascii():
        steps |= step.MAP_KEEPS_ASCII
    return Normalizer(steps, character_map)
