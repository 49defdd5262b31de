"""Text functions agree with Python on any bytes. `make sanitize` runs this too."""

import random
from fractions import Fraction

import pytest
import torch
from support import offsets_of
from support.memory import ROUNDS, beside_a_guard_page
from support.text_model import (
    BROKEN_PIECES,
    PIECES,
    assert_as_python,
    random_arguments,
    random_text,
)

from torch_ops import Ragged, Strings, text

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [getattr(torch, f"{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)]


def layouts(rng, strings, device):
    """Packed against a page that cannot be read, and as views that cut characters and overlap."""
    packed = Strings.from_list(strings)
    data = beside_a_guard_page(packed.data, rng.random() < 0.7).to(device)
    yield Strings.from_offsets(data, packed.offsets.to(device))
    size = min(len(data), 3000)
    bounds = len(data) - torch.randint(size + 1, (2, len(strings))).sort(0, descending=True).values
    valid = (torch.rand(len(strings)) < 0.9).to(device)
    yield Strings.from_ranges(
        data[len(data) - size :], *(bounds - len(data) + size).to(device), valid
    )


@pytest.mark.parametrize("pieces", [PIECES, BROKEN_PIECES], ids=["valid", "broken"])
@pytest.mark.parametrize("name", text.__all__)
def test_random_text(device, name, pieces):
    rng = random.Random(name)
    for _ in range(ROUNDS):
        strings = [random_text(rng, pieces) for _ in range(20)]
        for column in layouts(rng, strings, device):
            if name in ("join", "ngrams"):
                column = Ragged.from_offsets(column, offsets_of([3, 0, 1, 12, 2], device, origin=1))
            for arguments in dict.fromkeys(random_arguments(rng, name, strings) for _ in range(5)):
                assert_as_python(name, column, *arguments)


@pytest.mark.parametrize(
    "separator", [b"aa", b"aaa", b"aba", b"abaab", b"a" * 33, b"ab" * 150 + b"a"], ids=len
)
def test_a_separator_that_overlaps_itself(device, rng, separator):
    runs = [b"a" * 700, b"ab" * 400, b"aab" * 200, separator, b"a", b"b", b"c"]
    strings = [b"".join(rng.choices(runs, k=rng.randint(1, 9))) for _ in range(5 * ROUNDS)]
    for max_splits in (-1, 100):
        assert_as_python("split", Strings.from_list(strings, device=device), separator, max_splits)


def test_long_patterns_that_nearly_match_everywhere(device, rng):
    for _ in range(5 * ROUNDS):
        unit = bytes(rng.choices(b"ab", k=rng.randint(1, 7)))
        pattern = bytearray((unit * 900)[: rng.choice((32, 33, 34, 64, 257, 900))])
        if rng.random() < 0.5:
            pattern[rng.choice((0, -1, rng.randrange(len(pattern))))] ^= 3
        pattern = bytes(pattern)
        pieces = [pattern, pattern[1:], pattern[:-1], unit, unit * 50, unit * 400, b"a", b"c" * 70]
        strings = [b"".join(rng.choices(pieces, k=rng.randint(0, 12))) for _ in range(8)]
        for column in layouts(rng, strings, device):
            assert_as_python("split", column, pattern, rng.choice((-1, -1, 2)))
            assert_as_python("contains", column, pattern)


def test_the_first_two_bytes_decide_what_is_a_character(device):
    strings = [
        bytes((lead, second, 0x80, 0xBF))[:size]
        for lead in range(0x7F, 0x100)
        for second in (0x7F, 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC0)
        for size in (2, 3, 4)
    ]
    column = Strings.from_list(strings, device=device)
    for call in (
        ("length",),
        ("slice", 1, None),
        ("slice", -2, -1),
        ("strip", b"\x80\xbf"),
        ("split",),
    ):
        assert_as_python(call[0], column, *call[1:])


@pytest.mark.parametrize("dtype", INTEGERS + FLOATS, ids=str)
def test_parse_of_what_looks_like_a_number(device, rng, dtype):
    edges = [str(2**bits + step) for bits in (7, 8, 15, 16, 31, 32, 63, 64) for step in (-1, 0, 1)]
    tokens = [
        *"0019..eE+-- \t\0_x\u0663\xa0",
        "0" * 25,
        "308",
        "45",
        "inf",
        "INITY",
        "NaN",
        *edges[-6:],
    ]
    strings = ["".join(rng.choices(tokens, k=rng.randint(0, 5))) for _ in range(200 * ROUNDS)]
    strings += [sign + edge for edge in edges for sign in ("", "-", "+0")]
    data = beside_a_guard_page(Strings.from_list(strings).data, at_end=True).to(device)
    assert_as_python(
        "parse", Strings(data, Strings.from_list(strings, device=device).offsets), dtype
    )


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_parse_near_halfway_between_two_floats(device, rng, dtype):
    info = torch.finfo(dtype)
    span = round(1 / info.eps)
    finest = Fraction(info.smallest_normal) / span
    most = int(Fraction(info.max) / Fraction(info.smallest_normal)).bit_length() - 1
    strings = []
    for _ in range(40 * ROUNDS):
        step = rng.choice((0, most, rng.randint(0, most), most // 2 + rng.randint(-9, 9)))
        lowest = span if step else 0
        below = rng.choice((lowest, 2 * span - 1, rng.randrange(lowest, 2 * span)))
        halfway = (below + Fraction(1, 2)) * finest * 2**step
        places = halfway.denominator.bit_length() - 1
        digits = str(halfway.numerator * 5**places)
        for kept in (len(digits), len(digits) + rng.choice((1, 900)), rng.randint(1, 24)):
            for change in (-1, 0, 1):
                spelt = str(int(digits[:kept].ljust(kept, "0")) + change)
                point = rng.randint(0, len(spelt))
                power = len(digits) - kept - places + len(spelt) - point
                strings.append(f"{spelt[:point]}.{spelt[point:]}e{power}")
    assert_as_python("parse", Strings.from_list(strings, device=device), dtype)
