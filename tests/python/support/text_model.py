"""What each text function must give, by Python's `str`, and random text to try it on."""

import math
import re
import unicodedata
from fractions import Fraction

import pytest
import torch

from torch_ops import text

SPACES = [chr(code) for code in range(0x3001) if chr(code).isspace()]
# Of every width, at the ends of each width, and with another width in the other case.
LETTERS = (
    "aZz@[`{,:\0\x7fÉéßÿµȺⱥİ\u0131\u017f\u212aΣ\u03c3ẞ€한ก\u07ff\u0800\ud7ff\uffff😀𐐀𐐨\U0010ffff"
)
# Cut off, stray, overlong, a surrogate, and beyond the last code point.
BROKEN = (
    "c3 e2 e280 f09f f09f98 80 a0 85 bf ff c0a0 c181 e080a0 e09fbf eda080 f08fbfbf f4908080 f880"
)
PIECES = [piece.encode() for piece in (*LETTERS, *SPACES)]
BROKEN_PIECES = [*PIECES, *map(bytes.fromhex, BROKEN.split() * 2)]
# In pieces. The longer ones are cut into chunks.
LENGTHS = (0, 1, 2, 3, 5, 8, 13, 31, 32, 33, 70, 250, 520, 1500)


def random_text(rng, pieces=PIECES):
    """Stretches of few different pieces, so that long runs and repeats are common."""
    stretches = []
    for _ in range(rng.choice((1, 1, 3))):
        few = rng.sample(pieces, rng.choice((1, 2, 3, 8))) + rng.choice(
            ([], [b"a", b"B", b" "] * 4)
        )
        stretches += rng.choices(few, k=rng.choice(LENGTHS))
    return b"".join(stretches)


def as_str(raw):
    return raw.decode(errors="surrogateescape")


def as_bytes(string):
    return string.encode(errors="surrogateescape")


def split(raw, separator=None, max_splits=-1):
    if separator is not None:
        return raw.split(separator, max_splits)
    return [as_bytes(field) for field in as_str(raw).split(None, max_splits)]


def _by_code_point(change, exceptions):
    return lambda raw: as_bytes("".join(exceptions.get(c) or change(c)[0] for c in as_str(raw)))


def _joined(items, separator):
    return separator.join(item for item in items if item is not None)


def _ngrams(items, n, separator):
    runs = [items[first : first + n] for first in range(len(items) - n + 1)]
    return [None if None in run else separator.join(run) for run in runs]


def _char_ngrams(raw, n):
    string = as_str(raw)
    return [as_bytes(string[at : at + n]) for at in range(len(string) - n + 1)]


def without_accents(string):
    apart = unicodedata.normalize("NFD", string)
    return "".join(c for c in apart if unicodedata.category(c) != "Mn")


def nearest(number, dtype):
    """The float of that dtype that is nearest to a fraction that is not negative."""
    info = torch.finfo(dtype)
    exponent = number.numerator.bit_length() - number.denominator.bit_length()
    power = Fraction(2) ** (exponent - (Fraction(2) ** exponent > number))
    unit = max(power, Fraction(info.smallest_normal)) * Fraction(info.eps)
    rounded = round(number / unit) * unit
    return math.inf if rounded > info.max else float(rounded)


def parse(raw, dtype):
    raw = raw.strip()
    if not dtype.is_floating_point:
        info = torch.iinfo(dtype)
        is_integer = re.fullmatch(rb"[+-]?[0-9]+", raw)
        return int(raw) if is_integer and info.min <= int(raw) <= info.max else None
    try:
        wide = None if b"_" in raw else float(raw)
    except ValueError:
        return None
    if dtype == torch.float64 or not wide or not math.isfinite(wide):
        return wide
    return math.copysign(nearest(abs(Fraction(raw.decode())), dtype), wide)


OF_A_STRING = {
    "split": split,
    "strip": lambda raw, some=None: as_bytes(
        as_str(raw).strip(some if some is None else as_str(some))
    ),
    "slice": lambda raw, start, stop: as_bytes(as_str(raw)[start:stop]),
    "length": lambda raw: len(as_str(raw)),
    "lower": _by_code_point(str.lower, {}),
    "upper": _by_code_point(str.upper, {"ß": "ẞ"}),
    "normalize": lambda raw, form: as_bytes(unicodedata.normalize(form, as_str(raw))),
    "strip_accents": lambda raw: as_bytes(without_accents(as_str(raw))),
    "replace": bytes.replace,
    "concat": bytes.__add__,
    "char_ngrams": _char_ngrams,
    "contains": lambda raw, s: any(map(raw.__contains__, s if isinstance(s, tuple) else [s])),
    "starts_with": bytes.startswith,
    "ends_with": bytes.endswith,
    "parse": parse,
}
OF_A_LIST = {"join": _joined, "ngrams": _ngrams}


def expected(name, rows, depth, *arguments):
    """For `rows` of bytes under `depth` list levels."""
    function = OF_A_STRING.get(name) or OF_A_LIST[name]

    def apply(entry, levels):
        if entry is None:
            return None
        return (
            [apply(item, levels - 1) for item in entry] if levels else function(entry, *arguments)
        )

    return apply(rows, depth + (name in OF_A_STRING))


def listed(column):
    """As nested lists, with all strings as bytes."""

    def encoded(entry):
        if isinstance(entry, list):
            return list(map(encoded, entry))
        return entry.encode() if isinstance(entry, str) else entry

    return encoded(column.tolist())


def assert_as_python(name, column, *arguments):
    options = {"strict": False} if name == "parse" else {}
    given = [[column, *arguments]] if name == "concat" else [column, *arguments]
    actual = listed(getattr(text, name)(*given, **options))
    rows = listed(column)
    wanted = expected(name, rows, getattr(column, "depth", 0), *arguments)
    for row, ours, theirs in zip(rows, actual, wanted, strict=True):
        # By repr, for NaN and the sign of zero.
        assert ours == theirs != 0 or repr(ours) == repr(theirs), (name, arguments, row)
    if name == "parse":
        _assert_strict_parse(column, rows, actual, *arguments)


def _assert_strict_parse(column, rows, lenient, dtype):
    def is_refused(entry):
        if isinstance(entry, list):
            return any(map(is_refused, entry))
        return entry is not None and entry.strip() != b"" and parse(entry, dtype) is None

    first = next((row for row, entry in enumerate(rows) if is_refused(entry)), None)
    if first is None:
        assert repr(listed(text.parse(column, dtype))) == repr(lenient)
    else:
        with pytest.raises(RuntimeError, match=f"but row {first} has"):
            text.parse(column, dtype)


def random_arguments(rng, name, strings):
    """Patterns are mostly cut out of the strings, so that they occur."""

    def pattern(shortest):
        source = rng.choice(strings) + b",,"
        size = rng.choice((shortest, 1, 2, 2, 3, 4, 9, 40, 300))
        start = rng.choice((0, rng.randrange(len(source)), max(len(source) - 2 - size, 0)))
        return source[start : start + size]

    def index():
        return rng.choice(
            (None, rng.randint(-9, 9), *[rng.randint(-900, 900)] * 2, 2**70, -(2**70))
        )

    if name == "split":
        return rng.choice((None, pattern(1))), rng.choice((-1, -1, 0, 1, 3, 200))
    if name == "strip":
        return (rng.choice((None, pattern(0))),)
    if name == "slice":
        return index(), index()
    if name == "ngrams":
        return rng.choice((1, 2, 3, 9)), pattern(0)
    if name == "parse":
        return (rng.choice((torch.int16, torch.float32)),)
    if name == "normalize":
        return (rng.choice(("NFC", "NFD", "NFKC", "NFKD")),)
    if name == "replace":
        return pattern(1), pattern(0)[:5]
    if name == "char_ngrams":
        return (rng.choice((1, 3, 300)),)
    if name == "contains" and rng.random() < 0.4:
        return (tuple(pattern(1) + rng.choice((b"", b"!")) for _ in range(3)),)
    return () if name in ("length", "lower", "upper", "strip_accents") else (pattern(0),)
