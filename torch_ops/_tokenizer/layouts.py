"""A file's post-processors: the tokens around a text or a pair, and how spans are trimmed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from .hashing import NO_ID
from .parts import Part

Layout: TypeAlias = list[tuple[int, int]]
"""An id and a type for each entry."""

FIRST, SECOND = -1, -2
_MOST_ENTRIES = 16


@dataclass
class Layouts:
    single: Layout
    pair: Layout
    trims_spans: bool = False
    keeps_first_space: bool = False
    truncates_left: bool = False


def _number(value: object, part: Part) -> int:
    if type(value) is not int or not 0 <= value < NO_ID:
        part.refuse(f"must have ids and types from 0 to {NO_ID - 1}, but has {value!r:.60}")
    return value


def _template(part: Part, name: str, texts: list[int]) -> Layout:
    layout = []
    for entry in part.parts(name):
        is_text = entry.has("Sequence")
        own = entry.part("Sequence" if is_text else "SpecialToken")
        label, kind = own.get("id", str), _number(own.get("type_id", int), own)
        if is_text:
            layout.append((FIRST if label == "A" else SECOND, kind))
        else:
            special = part.part("special_tokens").part(label)
            layout += [(_number(token, special), kind) for token in special.get("ids", list)]
    if sorted(token for token, _ in layout if token < 0) != sorted(texts):
        part.unsupported(f"a {name} template that does not have each of its texts once")
    if len(layout) > _MOST_ENTRIES:
        part.unsupported(f"a {name} template of more than {_MOST_ENTRIES} entries")
    return layout


def _layouts(part: Part) -> tuple[Layout, Layout]:
    if part.type == "TemplateProcessing":
        return _template(part, "single", [FIRST]), _template(part, "pair", [FIRST, SECOND])
    if part.type not in ("BertProcessing", "RobertaProcessing"):
        part.unsupported()
    start, end = (_number([None, *part.get(name, list)][-1], part) for name in ("cls", "sep"))
    single = [(start, 0), (FIRST, 0), (end, 0)]
    if part.type == "BertProcessing":
        return single, [*single, (SECOND, 1), (end, 1)]
    return single, [*single, (end, 0), (SECOND, 0), (end, 0)]


def read_layouts(file: Part) -> Layouts:
    found, has_template = Layouts([(FIRST, 0)], [(FIRST, 0), (SECOND, 1)]), False
    for part in file.steps("post_processor", "processors"):
        trims = part.type in ("ByteLevel", "RobertaProcessing") and part.get("trim_offsets", bool)
        is_template = part.type != "ByteLevel"
        if (trims and found.trims_spans) or (has_template and (trims or is_template)):
            part.unsupported(f"{part.type} after the post-processors before it")
        if trims:
            found.trims_spans, found.keeps_first_space = True, part.get("add_prefix_space", bool)
        if is_template:
            (found.single, found.pair), has_template = _layouts(part), True
    return found
