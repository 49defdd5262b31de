"""A file's added tokens, which are sought in a text before the model sees the rest."""

from __future__ import annotations

import string
from collections.abc import Sequence
from typing import NamedTuple

from .hashing import ID_BITS, NO_ID
from .normalizers import Normalizer
from .parts import Part, utf8
from .subwords import Subwords


class AddedToken(NamedTuple):
    id: int
    content: str
    sought: str
    """The content, normalized if the token is."""
    normalized: bool
    special: bool
    single_word: bool
    lstrip: bool
    rstrip: bool

    def entry(self) -> int:
        """As csrc/text/tokenize/added_tokens.h reads it."""
        flags = (self.special, self.single_word, self.lstrip, self.rstrip)
        return self.id + sum(flag << ID_BITS + bit for bit, flag in enumerate(flags))

    def reaches_across(self, separator: str) -> bool:
        """Whether a cut between a letter and `separator` could change where it is found."""
        text = self.sought
        inside = any(c == separator and not text[at].isspace() for at, c in enumerate(text[1:]))
        strips = self.rstrip and separator.isspace() and text[-1] not in string.punctuation
        return inside or strips or (self.single_word and text[0] == separator)


def read_added(file: Part, model: Subwords, normalizer: Normalizer) -> Sequence[AddedToken]:
    """tokenizers numbers them anew, whatever ids the file has."""
    parts = [part for part in file.parts("added_tokens") if part.get("content", str)]
    normalized = normalizer([utf8(part.get("content", str), part) for part in parts])
    tokens: dict[str, AddedToken] = {}
    next_id = model.size
    for part, spelling in zip(parts, normalized, strict=True):
        content = part.get("content", str)
        own = tokens[content].id if content in tokens else model.ids.get(content)
        if own is None:
            own, next_id = next_id, next_id + 1
        flags = [part.get(name, bool) for name in AddedToken._fields[3:]]
        token = AddedToken(own, content, spelling.decode() if flags[0] else content, *flags)
        if not token.sought:
            part.unsupported(f"{content!r}, which the normalizer deletes")
        if "\ufffd" in content and not token.normalized:
            part.unsupported(f"{content!r}, which holds U+FFFD")
        if own >= NO_ID:
            part.unsupported(f"more than {NO_ID} tokens")
        tokens[content] = token
    return list(tokens.values())
