"""Writes csrc/text/tables/characters.h: what normalizers and tokenizers ask about a code point.

Hugging Face's tokenizers classes characters by several versions of Unicode, so this asks it.
Normal forms come from unicodedata2, and grapheme clusters from regex. Run it as

    pip install tokenizers==0.23.* unicodedata2==17.0.* regex==2025.11.3
    python -m tools.character_tables
"""

import itertools
import sys
from collections.abc import Callable

import regex
import tokenizers
import unicodedata2
from tokenizers import normalizers, pre_tokenizers

from .text_tables import CODES, FOLDER, PAGE, UNICODE_VERSION, array, header

Test = Callable[[str], bool]
CHARACTERS = [chr(code) for code in CODES if not 0xD800 <= code < 0xE000]
SYLLABLES = range(0xAC00, 0xD7A4)  # of Hangul, which are taken apart by arithmetic
GRAPHEMES = {
    "kReturn": r"\r",
    "kNewline": r"\n",
    "kControl": r"\p{GCB=Control}",
    "kExtend": r"\p{GCB=Extend}",
    "kJoiner": r"\p{GCB=ZWJ}",
    "kSpacingMark": r"\p{GCB=SpacingMark}",
    "kPrepend": r"\p{GCB=Prepend}",
    "kLead": r"\p{GCB=L}",
    "kVowel": r"\p{GCB=V}",
    "kTrail": r"\p{GCB=T}",
    "kOpenSyllable": r"\p{GCB=LV}",
    "kClosedSyllable": r"\p{GCB=LVT}",
    "kPictograph": r"\p{Extended_Pictographic}",
    "kConsonant": r"\p{InCB=Consonant}",
    "kOther": r"(?s:.)",
}


def pieces(splitter: pre_tokenizers.PreTokenizer, count: int, context: str = "{}") -> Test:
    return lambda c: len(splitter.pre_tokenize_str(context.format(c))) == count


def in_pattern(pattern: str) -> Test:
    return pieces(pre_tokenizers.Split(tokenizers.Regex(pattern), "removed"), 0)


def has_property(pattern: str) -> Test:
    compiled = regex.compile(pattern)
    return lambda c: compiled.match(c) is not None


def bert(**steps: bool) -> Callable[[str], str]:
    none = dict.fromkeys(
        ("clean_text", "handle_chinese_chars", "strip_accents", "lowercase"), False
    )
    normalize: Callable[[str], str] = normalizers.BertNormalizer(**none | steps).normalize_str
    return normalize


def decomposed(form: str, c: str) -> str:
    parts: str = unicodedata2.normalize(form, c)
    return parts


def compositions() -> dict[tuple[int, int], int]:
    pairs = {c: unicodedata2.decomposition(c).split() for c in CHARACTERS}
    return {
        (int(pair[0], 16), int(pair[1], 16)): ord(c)
        for c, pair in pairs.items()
        if len(pair) == 2 and pair[0][0] != "<" and decomposed("NFC", c) == c
    }


def flags() -> dict[str, tuple[str, Test]]:
    """Each one's meaning and test."""
    old_nfkd, strip_marks = normalizers.NFKD().normalize_str, normalizers.StripAccents()
    clean, pad = bert(clean_text=True), bert(handle_chinese_chars=True)
    strip, is_letter = bert(strip_accents=True), in_pattern(r"\p{L}")
    seconds = {second for _, second in compositions()}
    seconds |= {*range(0x1161, 0x1176), *range(0x11A8, 0x11C3)}

    def is_newer(c: str) -> bool:
        probe = f"\u0345{c}\u0334"  # between marks of the highest and the lowest class
        return bool(old_nfkd(probe) != decomposed("NFKD", probe))

    def ends_words(c: str) -> bool:
        stays = strip_marks.normalize_str(c) == c and clean(c) == c and strip(c) != ""
        is_plain = decomposed("NFKD", c) == decomposed("NFD", c)
        return stays and is_plain and not regex.match(GRAPHEMES["kPrepend"], c)

    return {
        "kLetter": (r"\p{L} in split patterns", is_letter),
        "kNumber": (r"\p{N}", in_pattern(r"\p{N}")),
        "kWhite": (r"\s", in_pattern(r"\s")),
        "kNotLower": ("may begin a word of o200k", in_pattern(r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]")),
        "kNotUpper": ("may end one", in_pattern(r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]")),
        "kDigit": ("to the Digits pre-tokenizer", pieces(pre_tokenizers.Digits(), 3, "a{}a")),
        "kWord": (r"\w", pieces(pre_tokenizers.Whitespace(), 1, "a{}a")),
        "kPunctuation": ("to BERT", pieces(pre_tokenizers.BertPreTokenizer(), 3, "a{}a")),
        "kUnclean": ("BERT deletes it", lambda c: clean(c) == ""),
        "kChinese": ("BERT puts spaces around it", lambda c: pad(c) != c),
        "kBertAccent": ("BERT strips it", lambda c: strip(c) == ""),
        "kMark": ("StripAccents strips it", lambda c: strip_marks.normalize_str(c) == ""),
        "kAccent": ("a nonspacing mark", lambda c: unicodedata2.category(c) == "Mn"),
        "kCanonical": ("NFD changes it", lambda c: decomposed("NFD", c) != c),
        "kCompatible": ("NFKD changes it", lambda c: decomposed("NFKD", c) != c),
        "kSecond": ("it may compose with what precedes it", lambda c: ord(c) in seconds),
        "kNewer": ("the normal forms of Unicode 9 leave it alone", is_newer),
        "kEndsWords": ("a letter that no step deletes", lambda c: is_letter(c) and ends_words(c)),
        "kLinker": ("of Indic conjuncts", has_property(r"\p{InCB=Linker}")),
        "kInConjunct": ("may stand beside a linker", has_property(r"\p{InCB=Extend}")),
    }


def properties(tests: list[Test]) -> str:
    graphemes = [has_property(pattern) for pattern in GRAPHEMES.values()]
    bits = [0] * len(CODES)
    for c in CHARACTERS:
        grapheme = next(number for number, test in enumerate(graphemes) if test(c))
        own = sum(test(c) << bit for bit, test in enumerate(tests))
        bits[ord(c)] = own | grapheme << len(tests) | unicodedata2.combining(c) << 24
    kinds = {kind: number for number, kind in enumerate(dict.fromkeys(bits))}
    pages = [tuple(kinds[b] for b in bits[at : at + PAGE]) for at in range(0, len(bits), PAGE)]
    distinct = {page: number for number, page in enumerate(dict.fromkeys(pages))}
    planes = [tuple(distinct[p] for p in pages[at : at + 64]) for at in range(0, len(pages), 64)]
    distinct_planes = list(dict.fromkeys(planes))
    return (
        "// The flags, then 4 bits of Grapheme, then 8 of the canonical combining class.\n"
        "TORCH_OPS_HD uint32_t property_bits(int32_t code) {\n"
        + array("uint32_t", "kAscii", map(hex, bits[:128]))
        + array("uint8_t", "kBooks", map(distinct_planes.index, planes))
        + array("uint16_t", "kPages", itertools.chain(*distinct_planes))
        + array(
            "uint8_t" if len(kinds) <= 256 else "uint16_t", "kKinds", itertools.chain(*distinct)
        )
        + array("uint32_t", "kBits", map(hex, kinds))
        + "  const auto at = static_cast<uint32_t>(code);\n"
        "  if (at < 0x80) {\n    return kAscii[at];\n  }\n"
        f"  const int page = kPages[kBooks[at / {PAGE * 64}] * 64 + at / {PAGE} % 64];\n"
        f"  return kBits[kKinds[page * {PAGE} + at % {PAGE}]];\n}}\n"
    )


def decompositions(name: str, form: str, unless: Callable[[str], str]) -> str:
    parts = {ord(c): decomposed(form, c) for c in CHARACTERS if decomposed(form, c) != unless(c)}
    parts = {code: own for code, own in parts.items() if code not in SYLLABLES}
    return (
        f"TORCH_OPS_HD Decompositions {name}() {{\n"
        + array("int32_t", "kCodes", parts)
        + array("uint16_t", "kOffsets", itertools.accumulate(map(len, parts.values()), initial=0))
        + array("int32_t", "kParts", map(ord, "".join(parts.values())))
        + f"  return {{kCodes, {len(parts)}, kOffsets, kParts}};\n}}\n"
    )


def composition_function() -> str:
    pairs = sorted(compositions().items())
    return (
        "TORCH_OPS_HD Compositions compositions() {\n"
        + array("int64_t", "kPairs", (first << 21 | second for (first, second), _ in pairs))
        + array("int32_t", "kComposed", (code for _, code in pairs))
        + f"  return {{kPairs, {len(pairs)}, kComposed}};\n}}\n"
    )


def characters_header() -> str:
    if unicodedata2.unidata_version != UNICODE_VERSION:
        sys.exit(f"unicodedata2 must be of Unicode {UNICODE_VERSION}")
    named = flags()
    lines = [f"  {name} = 1 << {bit},  // {named[name][0]}\n" for bit, name in enumerate(named)]
    return header(
        f"Classes of characters, and the normal forms of Unicode {UNICODE_VERSION}.",
        "enum Flag : uint32_t {\n" + "".join(lines) + "};\n",
        "enum class Grapheme : uint8_t {\n" + "".join(f"  {g},\n" for g in GRAPHEMES) + "};\n",
        properties([test for _, test in named.values()]),
        "// Full decompositions, by rising code. Hangul syllables are left out.\n"
        "struct Decompositions {\n  const int32_t* codes;\n  int count;\n"
        "  const uint16_t* offsets;\n  const int32_t* parts;\n};\n",
        decompositions("canonical_decompositions", "NFD", lambda c: c),
        "// Only those that differ from the canonical ones.\n"
        + decompositions("compatible_decompositions", "NFKD", lambda c: decomposed("NFD", c)),
        "struct Compositions {\n  const int64_t* pairs;  // first << 21 | second, rising\n"
        "  int count;\n  const int32_t* composed;\n};\n",
        composition_function(),
        tool="character_tables",
    )


if __name__ == "__main__":
    (FOLDER / "characters.h").write_text(characters_header())
