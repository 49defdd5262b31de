"""Writes unicode.h and powers_of_ten.h in csrc/text/tables. Give it the path of libutf8proc.so.

Case mappings come from utf8proc, which is where pyarrow takes them from, and spaces from Python's
`str.isspace`. To move to another Unicode version, change the constant below and docs/text.md.
"""

import argparse
import ctypes
import sys
import textwrap
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from fractions import Fraction
from pathlib import Path

UNICODE_VERSION = "17.0.0"
FOLDER = Path(__file__).resolve().parents[1] / "csrc" / "text" / "tables"
CODES = range(sys.maxunicode + 1)
PAGE = 64  # code points
POWERS = range(-342, 309)  # beyond these, any 19 digits give 0 or infinity


def header(summary: str, *functions: str, tool: str = "text_tables") -> str:
    return (
        f"// {summary}\n// Written by tools/{tool}.py.\n#pragma once\n\n"
        '#include "core/host_device.h"\n\n// clang-format off\nnamespace torch_ops::text {\n\n'
        + "\n".join(functions)
        + "\n}  // namespace torch_ops::text\n// clang-format on\n"
    )


def array(element: str, name: str, values: Iterable[object]) -> str:
    """As a static local, which nvcc builds for both devices."""
    lines = textwrap.fill(
        ", ".join(map(str, values)), 100, initial_indent=" " * 4, subsequent_indent=" " * 4
    )
    return f"  static constexpr {element} {name}[] = {{\n{lines}}};\n"


def case_function(name: str, mapped: Callable[[int], int]) -> str:
    """Pages that are alike are stored once, and so are the distances that they refer to."""
    steps = [mapped(code) - code for code in CODES]
    end = (max(code for code in CODES if steps[code]) // PAGE + 2) * PAGE  # one page of zeros
    pages = [tuple(steps[first : first + PAGE]) for first in range(0, end, PAGE)]
    distinct_pages, distinct_steps = list(dict.fromkeys(pages)), list(dict.fromkeys(steps))
    entries = (distinct_steps.index(step) for page in distinct_pages for step in page)
    return (
        f"TORCH_OPS_HD int32_t {name}(int32_t code) {{\n"
        + array("uint8_t", "kPages", map(distinct_pages.index, pages))
        + array("uint8_t", "kEntries", entries)
        + array("int32_t", "kSteps", distinct_steps)
        + f"  const int page = kPages[lesser(code / {PAGE}, {len(pages) - 1})];\n"
        f"  return code + kSteps[kEntries[page * {PAGE} + code % {PAGE}]];\n}}\n"
    )


def runs(numbers: Collection[int]) -> Iterable[tuple[int, int]]:
    """The first and the last of each run of consecutive numbers."""
    firsts = sorted(number for number in numbers if number - 1 not in numbers)
    lasts = sorted(number for number in numbers if number + 1 not in numbers)
    return zip(firsts, lasts, strict=True)


def resized_function(name: str, mapped: Callable[[int], int]) -> str:
    """It goes by a character's first byte, and by its second too where only one is possible."""
    seconds = defaultdict(set)
    for code in CODES:
        if mapped(code) != code and len(chr(mapped(code)).encode()) != len(chr(code).encode()):
            lead, second, *_ = chr(code).encode()
            seconds[lead].add(second)
    only = {lead: min(found) for lead, found in seconds.items() if len(found) == 1}
    tests = [f"block.between({low:#x}, {high:#x})" for low, high in runs(seconds.keys() - only)]
    tests += [
        f"(block.equal_to({lead:#x}) & (block.equal_to({second:#x}) >> 1 | 1U << 31))"
        for lead, second in only.items()
    ]
    either = " |\n         ".join(tests)
    return (
        "// Where characters begin whose size in UTF-8 may change in that case.\n"
        f"template <class Block>\nTORCH_OPS_HD uint32_t {name}(const Block& block) {{\n"
        f"  return {either};\n}}\n"
    )


def space_function() -> str:
    spaces = [code for code in CODES if chr(code).isspace()]
    tests = " ||\n         ".join(
        f"code == {first:#x}" if first == last else f"(code >= {first:#x} && code <= {last:#x})"
        for first, last in runs(spaces)
    )
    return f"TORCH_OPS_HD bool is_space(int32_t code) {{\n  return {tests};\n}}\n"


def unicode_header(library: ctypes.CDLL) -> str:
    library.utf8proc_unicode_version.restype = ctypes.c_char_p
    version = library.utf8proc_unicode_version().decode()
    if version != UNICODE_VERSION:
        sys.exit(f"utf8proc must be of Unicode {UNICODE_VERSION}, but is of {version}")
    return header(
        f"Spaces, and the case mappings of single code points in Unicode {UNICODE_VERSION}.",
        space_function(),
        case_function("to_lower", library.utf8proc_tolower),
        case_function("to_upper", library.utf8proc_toupper),
        resized_function("resized_by_lower", library.utf8proc_tolower),
        resized_function("resized_by_upper", library.utf8proc_toupper),
    )


def powers_header() -> str:
    def leading_bits(power: int) -> str:
        scale = (power * 217706 >> 16) - 63
        bits = int(Fraction(10) ** power / Fraction(2) ** scale)
        assert bits.bit_length() == 64
        return hex(bits)

    return header(
        "Powers of ten in binary.",
        f"inline constexpr int kLowestPower = {POWERS[0]};\n"
        f"inline constexpr int kHighestPower = {POWERS[-1]};\n",
        "// 10^power is power_bits(power) * 2^power_scale(power), with the bits rounded down.\n"
        "TORCH_OPS_HD int power_scale(int power) { return (power * 217706 >> 16) - 63; }\n",
        "TORCH_OPS_HD uint64_t power_bits(int power) {\n"
        + array("uint64_t", "kBits", map(leading_bits, POWERS))
        + "  return kBits[power - kLowestPower];\n}\n",
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("utf8proc", type=ctypes.CDLL)
    (FOLDER / "unicode.h").write_text(unicode_header(parser.parse_args().utf8proc))
    (FOLDER / "powers_of_ten.h").write_text(powers_header())
