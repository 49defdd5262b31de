"""normalize, strip_accents, replace, concat, char_ngrams, and strings in contains and where."""

import unicodedata

import pytest
import torch
from support import compile_counting, random_lists
from support.text_model import without_accents
from support.tokenizing import mixtures

import torch_ops
from torch_ops import Masked, Ragged, Strings, text

FORMS = ["NFC", "NFD", "NFKC", "NFKD"]


CASES = {
    **{
        form: (
            lambda x, f=form: text.normalize(x, f),
            lambda s, f=form: unicodedata.normalize(f, s),
        )
        for form in FORMS
    },
    "strip_accents": (text.strip_accents, without_accents),
    "replace": (lambda x: text.replace(x, "aa", "é"), lambda s: s.replace("aa", "é")),
    "delete": (lambda x: text.replace(x, " ", ""), lambda s: s.replace(" ", "")),
    "concat": (lambda x: text.concat(["<", x, "é", x]), lambda s: f"<{s}é{s}"),
    "characters": (lambda x: text.char_ngrams(x, 1), list),
    "ngrams": (
        lambda x: text.char_ngrams(x, 4),
        lambda s: [s[at : at + 4] for at in range(len(s) - 3)],
    ),
    "any": (
        lambda x: text.contains(x, ["tokenizer", "two words", "12345ab"]),
        lambda s: any(part in s for part in ("tokenizer", "two words", "12345ab")),
    ),
    "any short": (lambda x: text.contains(x, ("é", "/")), lambda s: "é" in s or "/" in s),
    "where": (
        lambda x: torch_ops.where(text.length(x) > 3, x, "short"),
        lambda s: s if len(s) > 3 else "short",
    ),
    "isin": (lambda x: x.isin(["", "the"]), lambda s: s in ("", "the")),
}


def mapped(function, rows):
    if isinstance(rows, list):
        return [mapped(function, row) for row in rows]
    return None if rows is None else function(rows)


@pytest.mark.parametrize("name", CASES)
def test_as_python_does_it(device, rng, name):
    ours, model = CASES[name]
    flat = [*mixtures(rng, 1500), None, *mixtures(rng, 20, 1000)]
    assert ours(Strings.from_list(flat, device=device)).tolist() == mapped(model, flat)
    lists = random_lists(rng, 2, lambda: mixtures(rng, 1)[0], rows=9)
    assert ours(Ragged.from_list(lists, device=device)[1:]).tolist() == mapped(model, lists[1:])
    assert ours(Strings.from_list([], device=device)).tolist() == []


def test_all_compile_and_export(device, rng):
    class Everything(torch.nn.Module):
        def forward(self, x):
            return [ours(x) for ours, _ in CASES.values()]

    first, second = (Strings.from_list([None, *mixtures(rng, n)], device=device) for n in (4, 30))
    compiled, _ = compile_counting(Everything(), "aot_eager", dynamic=True)
    for function in (compiled, torch_ops.export(Everything(), first).module()):
        assert [y.tolist() for y in function(second)] == [y.tolist() for y in Everything()(second)]


@pytest.mark.parametrize("form", FORMS)
def test_every_character_that_python_knows(device, form):
    known = [
        chr(c) for c in range(0x110000) if unicodedata.category(chr(c)) not in ("Cn", "Cs", "Co")
    ]
    texts = [f"{c}\u0323a{c}\u0301{unicodedata.normalize('NFD', c)}" for c in known]
    expected = [unicodedata.normalize(form, s) for s in texts]
    assert text.normalize(Strings.from_list(texts, device=device), form).tolist() == expected


def test_bytes_that_are_not_utf8_stay(device):
    x = Strings.from_list([b"\xffe\xcc\x81\xcc" * 100], device=device)
    assert bytes(text.normalize(x, "NFC").data.tolist()) == b"\xff\xc3\xa9\xcc" * 100
    assert text.char_ngrams(x, 300).num().tolist() == [101]


def test_capacities(device):
    x = Strings.from_list(["ééé", None, "ab"], device=device)
    assert text.strip_accents(x, capacity=9).tolist() == ["eee", None, "ab"]
    assert text.normalize(x, "NFD", capacity=4, check=False)[1] == 11
    grams, needed = text.char_ngrams(x, 2, capacity=2, check=False)
    assert (grams.tolist(), needed) == ([["éé", "éé"], None, []], 3)


def test_columns_broadcast(device):
    rows = Strings.from_list(["a", None, "c"], device=device)
    lists = Ragged.from_list([["x", None], ["y"], []], device=device)
    assert text.concat([rows, "=", lists]).tolist() == [["a=x", None], None, []]
    flags = Masked.from_list([False, False, None], device=device)
    assert torch_ops.where(flags, rows, "-").tolist() == ["-", "-", None]
    assert torch_ops.where(~flags, rows, rows[torch.tensor([2, 0, 0], device=device)]).tolist() == [
        "a",
        None,
        None,
    ]
    assert torch.where(lists == "x", text.upper(lists), lists).tolist() == [["X", None], ["y"], []]
    assert torch_ops.where(lists == "x", rows, lists).tolist() == [["a", None], ["y"], []]
    assert text.contains(rows, []).tolist() == [False, None, False]
    assert text.contains(rows, ["", "zz"]).tolist() == [True, None, True]


def test_bad_arguments():
    x = Strings.from_list(["a"])
    for call, error, message in [
        (lambda: text.normalize(x, "nfc"), ValueError, "must be NFC, NFD"),
        (lambda: text.replace(x, "", "b"), ValueError, "must not be empty"),
        (lambda: text.char_ngrams(x, 0), ValueError, "at least 1"),
        (lambda: text.concat([x, 1]), TypeError, "must be strings, but got int"),
        (lambda: text.concat(x), TypeError, "a list of strings and columns"),
        (lambda: text.contains(x, [1]), TypeError, "each of s of text.contains must be str"),
        (lambda: torch_ops.where(torch.tensor([True]), x, 0), TypeError, "both branches"),
    ]:
        with pytest.raises(error, match=message):
            call()
