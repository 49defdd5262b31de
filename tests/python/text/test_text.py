"""`torch_ops.text` as a user meets it. test_text_fuzz.py has the random bytes."""

import random
import re
import sys
import time
import unicodedata

import pyarrow as pa
import pyarrow.compute as pc
import pytest
import torch
from support import INF, NAN, assert_same, compile_counting, ops, ragged, random_lists
from support.deployment import export
from support.text_model import assert_as_python, listed, random_arguments, random_text

from torch_ops import MAX_DEPTH, Ragged, Strings, from_arrow, mark_dynamic, text, zip_fields

CASES = [
    ("split", [" a \t b ", ""], (), [["a", "b"], []]),
    ("split", ["", "a,,b,"], (",",), [[""], ["a", "", "b", ""]]),
    ("split", ["a:::b:"], ("::",), [["a", ":b:"]]),
    ("split", [" a b  c ", "a b "], (None, 1), [["a", "b  c "], ["a", "b "]]),
    ("strip", ["\u00a0ok\u3000", "voilà"], (), ["ok", "voilà"]),
    ("strip", [" a ", "àé"], ("",), [" a ", "àé"]),
    ("slice", ["añ€😀", "é"], (-2,), ["€😀", "é"]),
    ("length", [b"\xe2\x82", "a\0€"], (), [2, 3]),
    ("lower", ["İΣ", b"A\xffB\xc3"], (), ["i\u03c3", b"a\xffb\xc3"]),
    ("contains", ["xa", "by", "ab"], ("ab",), [False, False, True]),
    ("contains", ["", None], ("",), [True, None]),
    ("parse", ["1.8e308", "0.3", "9007199254740993"], (torch.float64,), [INF, 0.3, 2**53]),
    ("parse", ["1.", ".5", "-Infinity", "nan"], (torch.half,), [1, 0.5, -INF, NAN]),
    ("parse", ["-0", "+7\n", " \t", "", None], (torch.uint8,), [0, 7, None, None, None]),
]


@pytest.mark.parametrize(("name", "strings", "arguments", "expected"), CASES)
def test_cases(device, name, strings, arguments, expected):
    assert_same(
        getattr(text, name)(Strings.from_list(strings, device=device), *arguments), expected
    )


@pytest.mark.parametrize("name", text.__all__)
def test_any_depth_with_missing_values_and_slices(device, name):
    rng = random.Random(name)
    words = [b"", b"12", b" Ab,c ", "É,ß ".encode(), b"-1.5", b"x y" * 200]
    for depth in (1, 2, 3) * 8:
        lists = random_lists(rng, depth, lambda: rng.choice(words))
        x = ragged(rng, lists, device, str, depth)
        for column in (x, x[1:], x[::2], x[:0]):
            assert_as_python(name, column, *random_arguments(rng, name, words))


@pytest.mark.parametrize(
    ("string", "dtype", "shown"),
    [
        ("4,175", torch.int64, '"4,175"'),
        ("300", torch.int8, '"300"'),
        ("-1", torch.uint8, '"-1"'),
        ("1.0", torch.int32, '"1.0"'),
        (".", torch.float32, '"."'),
        ("-", torch.float32, '"-"'),
        ("1e", torch.float16, '"1e"'),
        (b"\xff\0" + "é".encode(), torch.float64, r'"\xff\x00é"'),
        ("x" + "€" * 999, torch.float64, '"x' + "€" * 20 + '"...'),
    ],
    ids=range(9),
)
def test_parse_names_the_first_text_that_is_no_number(device, string, dtype, shown):
    x = Strings.from_list([*["1", None, " "] * 9000, string, "x"], device=device)
    name = str(dtype).removeprefix("torch.")
    message = f"a number that {name} can hold, or blank, but row 27000 has {shown}; strict=False"
    with pytest.raises(RuntimeError, match=re.escape(message)):
        text.parse(x, dtype)
    assert text.parse(x, dtype, strict=False)[-5:].tolist() == [1, None, None, None, None]


def test_parse_never_refuses_what_nobody_can_see(device):
    x = Ragged.from_list([[["x"]], [["1", "x"], ["x"]], [["2"]], [["x"]]], device=device)
    strings, keep = x.content.content, torch.tensor([False, False, True, False], device=device)
    for column, expected in (
        (x[2:3], [[[2]]]),
        (x.mask(keep), [None, None, [[2]], None]),
        (Ragged.from_offsets(x.content, x.offsets, keep), [None, None, [[2]], None]),
        (zip_fields({"x": x}).mask(keep)["x"], [None, None, [[2]], None]),
        (x[1:3, :1, :1], [[[1]], [[2]]]),
        (strings.mask(strings != "x"), [None, 1, None, None, 2, None]),
        (text.split(strings[1:2], capacity=5), [[1]]),
    ):
        assert text.parse(column, torch.int64).tolist() == expected
    with pytest.raises(RuntimeError, match='row 1 has "x"'):
        text.parse(x[2:], torch.int64)


@pytest.mark.gpu
def test_only_a_parse_that_is_not_strict_fits_a_cuda_graph():
    x = Strings.from_list(["1", "x"], device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        numbers = text.parse(x, torch.int64, strict=False)
        with pytest.raises(RuntimeError, match="cannot capture; pass strict=False"):
            text.parse(x, torch.int64)
    graph.replay()
    assert numbers.tolist() == [1, None]

    compiled = torch.compile(lambda x: text.parse(x, torch.int64) * 2, mode="reduce-overhead")
    for _ in range(4):  # past the warm-up and the recording
        assert compiled(Strings.from_list(["1", "2"], device="cuda")).tolist() == [2, 4]
    with pytest.raises(RuntimeError, match='row 1 has "x"'):
        compiled(x)


@pytest.mark.parametrize(
    "make",
    [
        lambda size: b"a" * size,
        lambda size: b"a" * (size // 2) + b"b" + b"a" * (size // 2),
        lambda size: b"ab" * (size // 2) + b"a",
    ],
    ids=["everywhere", "nowhere", "periodic"],
)
def test_a_longer_repetitive_pattern_costs_no_more(make):
    """A search that compares the pattern at each place would take 100 times as long."""
    document = make(200)[:2] * 500_000
    x = Strings.from_list([document])
    torch.set_num_threads(1)

    def seconds(pattern):
        start = time.thread_time()
        fields, found = text.split(x, pattern).num(), text.contains(x, pattern)
        spent = time.thread_time() - start
        assert (fields.item(), found.item()) == (len(document.split(pattern)), pattern in document)
        return spent

    assert seconds(make(20_000)) < 10 * seconds(make(200)) + 0.02


def test_columns_with_no_type_count_as_strings(device):
    nulls = from_arrow(pa.array([None, None]), device=device)
    assert text.split(text.lower(nulls)).tolist() == [None, None]
    assert text.join(Ragged.from_list([[], None], device=device), ",").tolist() == ["", None]


def test_results_combine_with_the_rest(device):
    words = text.split(Strings.from_list(["b 10 a", None, "7 x"], device=device))
    numbers = text.parse(words, torch.int32, strict=False)
    table = zip_fields({"word": text.upper(words), "number": numbers})
    assert table["number"].sum(axis=-1).tolist() == [10, None, 7]
    assert text.join(words[text.length(words) == 1].sort(), "+").to_arrow().to_pylist() == [
        "a+b",
        None,
        "7+x",
    ]


def test_what_only_picks_bytes_moves_none(device):
    x = Strings.from_list([" a b "], device=device)
    assert all(y.data is x.data for y in (text.split(x).content, text.strip(x), text.slice(x, 1)))


def test_a_document_among_short_strings(device, rng):
    document = b" " * 70_000 + b"".join(random_text(rng) for _ in range(1500)) + b" " * 70_000
    x = Strings.from_list([b"a b", document, None, b""], device=device)
    for call in (("split",), ("split", b"a"), ("strip",), ("slice", 99_999, -99_999), ("length",)):
        assert_as_python(call[0], x, *call[1:])
    assert_as_python("join", Ragged(x, torch.tensor([0, 4], device=device)), b"--")
    assert text.lower(x).to_arrow().to_pylist() == pc.utf8_lower(x.to_arrow()).to_pylist()


def test_joining_across_long_runs_of_missing_and_empty_strings(device):
    gaps = [item for gap in (1, 8, 9, 700) for item in ("word" * gap, *[None] * gap, *[""] * gap)]
    for separator in (b"", b" ", b"-" * 600):
        assert_as_python("join", Ragged.from_list([gaps, gaps[::-1]], device=device), separator)


def test_agrees_with_pyarrow(device, rng):
    array = pa.array([None, *(random_text(rng).decode() for _ in range(300))])
    x, fields = from_arrow(array, device=device), pc.split_pattern(array, " ", max_splits=9)
    for ours, theirs in (
        (text.split(x, " ", 9), fields),
        (text.strip(x), pc.utf8_trim_whitespace(array)),
        (text.strip(x, "aB€"), pc.utf8_trim(array, "aB€")),
        (text.slice(x, 2, -3), pc.utf8_slice_codeunits(array, 2, -3)),
        (text.length(x), pc.utf8_length(array)),
        (text.upper(x), pc.utf8_upper(array)),
        (text.contains(x, "a B"), pc.match_substring(array, "a B")),
        (text.starts_with(x, "a"), pc.starts_with(array, "a")),
        (text.ends_with(x, "B"), pc.ends_with(array, "B")),
        (text.join(from_arrow(fields, device=device), "→"), pc.binary_join(fields, "→")),
    ):
        assert ours.tolist() == theirs.to_pylist()


@pytest.mark.parametrize("name", ["lower", "upper"])
def test_the_case_of_every_code_point(device, name):
    everything = "".join(map(chr, (*range(0xD800), *range(0xE000, sys.maxunicode + 1))))
    ours = getattr(text, name)(Strings.from_list([everything], device=device))[0]
    theirs = getattr(pc, f"utf8_{name}")(everything).as_py()
    differing = [
        three for three in zip(everything, ours, theirs, strict=True) if three[1] != three[2]
    ]
    # pyarrow may be of another Unicode version, with other characters that Python does not know.
    assert [three for three in differing if "Cn" not in map(unicodedata.category, three)] == []


SIZED = {
    "split": lambda x, **room: text.split(x, "é", **room),
    "split at spaces": lambda x, **room: text.split(x, None, 300, **room),
    "upper": text.upper,
    "join": lambda x, **room: text.join(x, ", ", **room),
    "ngrams": lambda x, **room: text.ngrams(x, 2, "_", **room),
}


@pytest.mark.parametrize("name", SIZED)
def test_capacities(device, name):
    x = Ragged.from_list([["a é b", None], None, ["ⱥé " * 400, "", "c"]], device=device)
    call = SIZED[name]
    needed = int(call(x, capacity=0, check=False)[1])
    for capacity in (needed, needed + 9):
        assert call(x, capacity=capacity).tolist() == call(x).tolist()
    for capacity in (1, needed // 2, needed - 1):
        cut_short, reported = call(x, capacity=capacity, check=False)
        assert reported == needed
        assert listed(cut_short) != listed(call(x))
        with pytest.raises(RuntimeError, match=f"needs room for {needed} items"):
            call(x, capacity=capacity)


def pipeline(x):
    words = text.split(text.strip(text.lower(x), "()"))
    return (
        text.join(text.ngrams(text.slice(words, 0, 3), 2, "_"), "|"),
        text.parse(words, torch.float32, strict=False).sum(axis=-1),
        text.parse(words[text.starts_with(words, "1")], torch.int32).sum(axis=-1),
        text.length(words[text.contains(words, "é")]).sum(axis=-1),
    )


class Pipeline(torch.nn.Module):
    forward = staticmethod(pipeline)


def batches(device):
    schema = pa.large_string()
    for strings in (["(Été 1993 II)", None, "a 2.5"], ["x y " * 300] * 5, ["7"], [""], []):
        yield from_arrow(pa.array(strings, schema), schema=schema, device=device)


def assert_serves_every_batch(function, device, prepare=lambda x: x):
    for x in batches(device):
        assert [y.tolist() for y in function(prepare(x))] == [y.tolist() for y in pipeline(x)]


def assert_names_what_is_no_number(function, device, prepare=lambda x: x):
    x = from_arrow(pa.array(["12", None, "a 1,175"]), schema=pa.large_string(), device=device)
    with pytest.raises(RuntimeError, match='row 2 has "1,175"'):
        function(prepare(x))


def test_one_graph_serves_every_batch(device):
    compiled, counter = compile_counting(pipeline, dynamic=True)
    assert_serves_every_batch(compiled, device, mark_dynamic)
    assert_names_what_is_no_number(compiled, device, mark_dynamic)
    assert counter.frame_count == 1


def test_export_and_aot_inductor(device, tmp_path):
    program = export(Pipeline(), next(batches(device)))
    torch.export.save(program, tmp_path / "text.pt2")
    loaded = torch.export.load(tmp_path / "text.pt2").module()
    assert_serves_every_batch(loaded, device)
    assert_names_what_is_no_number(loaded, device)
    path = torch._inductor.aoti_compile_and_package(
        program, package_path=str(tmp_path / "aoti.pt2")
    )
    package = torch._inductor.aoti_load_package(path)
    assert_serves_every_batch(package, device)
    assert_names_what_is_no_number(package, device)


def test_mistakes_are_named(device):
    x = Strings.from_list(["a"], device=device)
    lists, view = text.split(x), (x.data, x.starts, x.stops)
    for error, message, call in (
        (ValueError, "separator of text.split must not be empty", lambda: text.split(x, "")),
        (
            TypeError,
            "s of text.contains must be str or bytes, but is Strings",
            lambda: text.contains(x, x),
        ),
        (
            TypeError,
            "start of text.slice must be an integer, but is float",
            lambda: text.slice(x, 1.0),
        ),
        (
            TypeError,
            "x of text.lower must be Strings or a Ragged of them, but got str",
            lambda: text.lower("a"),
        ),
        (
            TypeError,
            "lists of text.join must be a Ragged of strings, but got Strings",
            lambda: text.join(x, ""),
        ),
        (
            ValueError,
            "n of text.ngrams must be at least 1, but is 0",
            lambda: text.ngrams(lists, 0, ""),
        ),
        (TypeError, "float64, but is torch.bool", lambda: text.parse(x, torch.bool)),
        (
            RuntimeError,
            "text_split: separator must not be empty",
            lambda: ops.text_split(*view, x.data[:0]),
        ),
        (
            RuntimeError,
            "text_parse: dtype must be an integer type",
            lambda: ops.text_parse(*view, "bool"),
        ),
        (
            RuntimeError,
            "text_ngrams: n must be at least 1",
            lambda: ops.text_ngrams(*view, lists.offsets, 0, x.data),
        ),
    ):
        with pytest.raises(error, match=re.escape(message)):
            call()
    for _ in range(MAX_DEPTH):
        x = text.split(x)
    with pytest.raises(ValueError, match="nested at most"):
        text.split(x)
