"""The parts of a tokenizer.json, whose errors say where in the file they are."""

from __future__ import annotations

import builtins
import json
from collections.abc import Iterator
from typing import Any, NoReturn, TypeVar

_Value = TypeVar("_Value")


def _as_serde_reads(number: str) -> float:
    """tokenizers divides the digits by a power of ten, and so rounds twice. That decides ties."""
    mantissa, _, exponent = number.lower().partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits, power = int(whole.lstrip("-") + fraction), int(exponent or 0) - len(fraction)
    while digits >= 2**64:
        digits, power = digits // 10, power + 1
    if abs(power) > 280:
        return float(number)
    scale = float(10 ** abs(power))
    size = float(digits) / scale if power < 0 else float(digits) * scale
    return -size if whole.startswith("-") else size


class Part:
    """A JSON object at `path`."""

    def __init__(self, path: str, content: object) -> None:
        self.path = path
        if not isinstance(content, dict):
            self.refuse(f"must be an object, but is {content!r:.60}")
        self._content: dict[str, Any] = content

    @classmethod
    def parse(cls, saved: bytes, path: str = "") -> Part:
        try:
            return cls(path, json.loads(saved, parse_float=_as_serde_reads))
        except (json.JSONDecodeError, UnicodeDecodeError, RecursionError) as error:
            raise ValueError(f"{path or 'it'} is not JSON: {error}") from None

    @property
    def type(self) -> str:
        return self.get("type", str)

    def refuse(self, reason: str) -> NoReturn:
        raise ValueError(f"{self.path or 'it'} {reason}")

    def unsupported(self, what: str | None = None) -> NoReturn:
        self.refuse(f"is not supported: {what or self.type}")

    def has(self, name: str) -> bool:
        return self._content.get(name) is not None

    def get(self, name: str, kind: builtins.type[_Value], default: _Value | None = None) -> _Value:
        value = self._content[name] if self.has(name) else default
        if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
            found = "is missing" if value is None else f"is {value!r:.60}"
            raise ValueError(f"{self._path_of(name)} must be of type {kind.__name__}, but {found}")
        return value

    def part(self, name: str) -> Part:
        return Part(self._path_of(name), self._content.get(name))

    def parts(self, name: str) -> list[Part]:
        entries = enumerate(self.get(name, list, []))
        return [Part(f"{self._path_of(name)}[{place}]", entry) for place, entry in entries]

    def steps(self, name: str, plural: str) -> Iterator[Part]:
        """A component, which may be absent, or those of a Sequence."""
        if self.has(name):
            yield from self.part(name)._flattened(plural)

    def _flattened(self, plural: str) -> Iterator[Part]:
        if self.type != "Sequence":
            yield self
        else:
            for step in self.parts(plural):
                yield from step._flattened(plural)

    def _path_of(self, name: str) -> str:
        return f"{self.path}.{name}" if self.path else name


def utf8(text: object, part: Part) -> bytes:
    try:
        return str.encode(text)  # type: ignore[arg-type]
    except (TypeError, UnicodeEncodeError):
        part.refuse(f"must hold Unicode text, but has {text!r:.60}")
