"""A file's pre-tokenizers, as the choices of csrc/text/tokenize/pieces.h."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

from .parts import Part

Splitter = IntEnum("Splitter", "NONE SPACES BERT WORDS EACH_DIGIT DIGITS", start=0)
Pattern = IntEnum("Pattern", "NONE GPT2 LLAMA3 QWEN O200K METASPACE", start=0)

_CONTRACTION = "'s|'t|'re|'ve|'m|'ll|'d"
_LEADER = r"[^\r\n\p{L}\p{N}]?"
_WORD = rf"(?i:{_CONTRACTION})|{_LEADER}\p{{L}}+"
_CAPITAL, _SMALL = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_CASED_WORD = "|".join(
    f"{_LEADER}{_CAPITAL}{capitals}{_SMALL}{small}(?i:{_CONTRACTION})?"
    for capitals, small in ("*+", "+*")
)
_SYMBOLS, _SPACES = r" ?[^\s\p{L}\p{N}]+", r"\s+(?!\S)|\s+"
_PATTERNS = {
    rf"{_CONTRACTION}| ?\p{{L}}+| ?\p{{N}}+|{_SYMBOLS}|{_SPACES}": Pattern.GPT2,
    rf"{_WORD}|\p{{N}}{{1,3}}|{_SYMBOLS}[\r\n]*|\s*[\r\n]+|{_SPACES}": Pattern.LLAMA3,
    rf"{_WORD}|\p{{N}}|{_SYMBOLS}[\r\n]*|\s*[\r\n]+|{_SPACES}": Pattern.QWEN,
    rf"{_CASED_WORD}|\p{{N}}{{1,3}}|{_SYMBOLS}[\r\n/]*|\s*[\r\n]+|{_SPACES}": Pattern.O200K,
}
_SPLITTERS = {
    "WhitespaceSplit": Splitter.SPACES,
    "BertPreTokenizer": Splitter.BERT,
    "Whitespace": Splitter.WORDS,
}


@dataclass
class Pieces:
    splitter: Splitter = Splitter.NONE
    pattern: Pattern = Pattern.NONE
    adds_space: bool = False
    metaspace: str = "\0"
    is_byte_level: bool = False

    def separators(self) -> str:
        """Some characters before which a piece that ends in a letter always ends."""
        has_pattern = self.pattern not in (Pattern.NONE, Pattern.METASPACE)
        drops_spaces = self.splitter in _SPLITTERS.values()
        if not drops_spaces and self.pattern == Pattern.NONE:
            return ""
        if self.adds_space:  # which anything else would get
            return " "
        if has_pattern or self.splitter in (Splitter.BERT, Splitter.WORDS):
            return " \n\u3002\uff0c"  # the full stop and the comma of Chinese
        return " \n" if drops_spaces else " "


def _split_pattern(part: Part) -> Pattern:
    expression = part.part("pattern").get("Regex", str, "")
    if expression not in _PATTERNS:
        found = expression or part.part("pattern").get("String", str, "")
        part.unsupported(
            f"Split by {found!r}, which is no pattern of GPT-2, Llama 3, Qwen or o200k"
        )
    # These patterns match every character, so keeping the matches is the same as isolating them.
    way = part.get("behavior", str), part.get("invert", bool)
    if way not in (("Isolated", False), ("Removed", True)):
        part.unsupported(f"Split with the behavior {way[0]} and invert {way[1]}")
    return _PATTERNS[expression]


def metaspace_of(part: Part) -> tuple[str, str]:
    """Its character, and its prepend_scheme."""
    character = part.get("replacement", str)
    if len(character) != 1:
        part.refuse(f"must have one character as its replacement, but has {character!r}")
    scheme = "always" if part.get("add_prefix_space", bool, True) else "never"
    return character, part.get("prepend_scheme", str, scheme)


def _add(pieces: Pieces, part: Part) -> bool:
    """Returns whether the step may stand after those before it."""
    has_pattern = pieces.pattern != Pattern.NONE
    is_closed = pieces.is_byte_level or pieces.pattern == Pattern.METASPACE
    if part.type in _SPLITTERS or part.type == "Digits":
        is_first = pieces == Pieces()
        each = part.type == "Digits" and part.get("individual_digits", bool)
        pieces.splitter = _SPLITTERS.get(
            part.type, Splitter.EACH_DIGIT if each else Splitter.DIGITS
        )
        return is_first
    if part.type == "Split":
        pieces.pattern = _split_pattern(part)
        return not has_pattern and not is_closed
    if part.type == "ByteLevel":
        splits, pieces.is_byte_level = part.get("use_regex", bool, True), True
        pieces.adds_space = part.get("add_prefix_space", bool)
        pieces.pattern = Pattern.GPT2 if splits else pieces.pattern
        return not is_closed and not (has_pattern and (splits or pieces.adds_space))
    if part.type != "Metaspace":
        part.unsupported()
    pieces.metaspace, scheme = metaspace_of(part)
    if scheme not in ("always", "never"):
        part.unsupported(f"Metaspace with the prepend_scheme {scheme}")
    if not part.get("split", bool, True):
        part.unsupported("Metaspace that does not split")
    pieces.pattern, pieces.adds_space = Pattern.METASPACE, scheme == "always"
    return not has_pattern and not is_closed


def read_pieces(file: Part) -> Pieces:
    pieces = Pieces()
    for part in file.steps("pre_tokenizer", "pretokenizers"):
        if not _add(pieces, part):
            part.unsupported(f"{part.type} after the pre-tokenizers before it")
    return pieces
