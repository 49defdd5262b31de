"""The text functions on sentences, and a compiled job from raw sentences to pooled vectors."""

import random
import string
from collections.abc import Callable
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

import torch_ops
from torch_ops import Strings, Vocabulary, from_arrow, text

from .data import REAL_TEXTS, real_texts
from .measure import Bench, Call, Peer, host_time, nbytes, require_close

OTHER_CHARACTERS = "éÉüñßøЖжλ€語😀"
WORDS = 50_000
WIDTH = 16
PATTERNS = ["torch", "tensor", "ragged", "kernel", "string", "record", "token", "graph"]
WITH_GPU_TARGETS = ("split", "lower", "strip", "contains")
JOB = "lower, split, look up, pool"


class Corpus:
    """Arrow arrays. Sentences have 1 to 40 words, in ASCII with 2% other characters."""

    def __init__(self, rows: int) -> None:
        self.rows = rows

    @cached_property
    def dictionary(self) -> Any:
        rng = random.Random(0)

        def word() -> str:
            alphabets = rng.choices(
                (string.ascii_lowercase, OTHER_CHARACTERS), (98, 2), k=rng.randint(1, 9)
            )
            letters = "".join(map(rng.choice, alphabets))
            return letters.capitalize() if rng.random() < 0.2 else letters

        return Strings.from_list([word() for _ in range(WORDS)]).to_arrow()

    @cached_property
    def words(self) -> Any:
        import pyarrow as pa

        torch.manual_seed(4)
        offsets = torch.cat((torch.zeros(1).long(), torch.randint(1, 41, (self.rows,)).cumsum(0)))
        words = self.dictionary.take(torch.randint(WORDS, (int(offsets[-1]),)).numpy())
        return pa.ListArray.from_arrays(offsets.int().numpy(), words.cast(pa.string()))

    @cached_property
    def sentences(self) -> Any:
        import pyarrow.compute as pc

        return pc.binary_join(self.words, " ")

    @cached_property
    def floats(self) -> Any:
        torch.manual_seed(5)
        return torch_ops.to_arrow(1000 * torch.randn(self.rows, dtype=torch.float64)).cast("string")

    @cached_property
    def integers(self) -> Any:
        torch.manual_seed(6)
        return torch_ops.to_arrow((1e5 * torch.randn(self.rows)).long()).cast("string")


class Function(NamedTuple):
    name: str
    shape: str  # a column of the Corpus
    ours: Callable[[Any], Any]
    pyarrow: Callable[[Any, Any], Any] | None  # of pyarrow.compute and an array
    polars: Callable[[Any], Any] | None


FUNCTIONS = (
    Function("split", "sentences", text.split, lambda pc, a: pc.utf8_split_whitespace(a), None),
    Function(
        "split at a separator",
        "sentences",
        lambda x: text.split(x, " "),
        lambda pc, a: pc.split_pattern(a, " "),
        lambda s: s.str.split(" "),
    ),
    Function(
        "strip",
        "sentences",
        text.strip,
        lambda pc, a: pc.utf8_trim_whitespace(a),
        lambda s: s.str.strip_chars(),
    ),
    Function(
        "slice",
        "sentences",
        lambda x: text.slice(x, 2, 20),
        lambda pc, a: pc.utf8_slice_codeunits(a, 2, 20),
        lambda s: s.str.slice(2, 18),
    ),
    Function(
        "length",
        "sentences",
        text.length,
        lambda pc, a: pc.utf8_length(a),
        lambda s: s.str.len_chars(),
    ),
    Function(
        "lower",
        "sentences",
        text.lower,
        lambda pc, a: pc.utf8_lower(a),
        lambda s: s.str.to_lowercase(),
    ),
    Function(
        "upper",
        "sentences",
        text.upper,
        lambda pc, a: pc.utf8_upper(a),
        lambda s: s.str.to_uppercase(),
    ),
    Function(
        "contains",
        "sentences",
        lambda x: text.contains(x, "torch"),
        lambda pc, a: pc.match_substring(a, "torch"),
        lambda s: s.str.contains("torch", literal=True),
    ),
    Function(
        "starts_with",
        "sentences",
        lambda x: text.starts_with(x, "th"),
        lambda pc, a: pc.starts_with(a, "th"),
        lambda s: s.str.starts_with("th"),
    ),
    Function(
        "ends_with",
        "sentences",
        lambda x: text.ends_with(x, "ed"),
        lambda pc, a: pc.ends_with(a, "ed"),
        lambda s: s.str.ends_with("ed"),
    ),
    Function(
        "join",
        "words",
        lambda x: text.join(x, " "),
        lambda pc, a: pc.binary_join(a, " "),
        lambda s: s.list.join(" "),
    ),
    Function(
        "contains any",
        "sentences",
        lambda x: text.contains(x, PATTERNS),
        lambda pc, a: pc.match_substring_regex(a, "|".join(PATTERNS)),
        lambda s: s.str.contains_any(PATTERNS),
    ),
    Function(
        "replace",
        "sentences",
        lambda x: text.replace(x, "th", "z"),
        lambda pc, a: pc.replace_substring(a, "th", "z"),
        lambda s: s.str.replace_all("th", "z", literal=True),
    ),
    Function(
        "concat",
        "sentences",
        lambda x: text.concat(["query: ", x]),
        lambda pc, a: pc.binary_join_element_wise("query: ", a, ""),
        lambda s: "query: " + s,
    ),
    Function(
        "normalize",
        "sentences",
        lambda x: text.normalize(x, "NFD"),
        lambda pc, a: pc.utf8_normalize(a, "NFD"),
        lambda s: s.str.normalize("NFD"),
    ),
    Function(
        "strip_accents",
        "sentences",
        text.strip_accents,
        lambda pc, a: pc.replace_substring_regex(pc.utf8_normalize(a, "NFD"), r"\p{Mn}", ""),
        None,
    ),
    Function("char_ngrams", "sentences", lambda x: text.char_ngrams(x, 2), None, None),
    Function("ngrams", "words", lambda x: text.ngrams(x, 2, " "), None, None),
    Function(
        "parse",
        "floats",
        lambda x: text.parse(x, torch.float64),
        lambda pc, a: a.cast("float64"),
        lambda s: s.cast(float, strict=False),
    ),
    Function(
        "parse",
        "integers",
        lambda x: text.parse(x, torch.int64),
        lambda pc, a: a.cast("int64"),
        lambda s: s.cast(int, strict=False),
    ),
)


def _peers(function: Function, array: Any) -> dict[str, Peer]:
    def pyarrow() -> Call:
        import pyarrow.compute as pc

        return partial(function.pyarrow, pc, array)

    def polars() -> Call:
        import polars as pl

        return partial(function.polars, pl.from_arrow(array))

    both = {"pyarrow": function.pyarrow and pyarrow, "Polars": function.polars and polars}
    return {name: peer for name, peer in both.items() if peer}


def _checked(function: Function, array: Any, device: str) -> tuple[Call, int]:
    """The call, and the bytes of its input and of what it adds."""
    import pyarrow.compute as pc

    x = from_arrow(array, device=device)
    result = function.ours(x)
    if function.pyarrow is None:
        rows = array[:1000].to_pylist()
        between = " " if function.shape == "words" else ""
        agrees = result[:1000].tolist() == [list(map(between.join, pairwise(row))) for row in rows]
    else:
        expected = function.pyarrow(pc, array)
        agrees = torch_ops.to_arrow(result).cast(expected.type).equals(expected)
    if not agrees:
        raise AssertionError(f"{function.name} disagrees with its reference")
    tensors = {id(part): part for part in pytree.tree_leaves((x, result))}
    return partial(function.ours, x), nbytes(*tensors.values())


def _beside_english(bench: Bench) -> None:
    """Holds the last row to its time on English too. Both texts have as many bytes."""
    row = bench.rows[-1]
    for other in bench.rows:
        if (other["name"], other["shape"]) == (row["name"], "English"):
            row["target"] += "; ≤ 2 x English"
            row["met"] &= row["us"] <= 2 * other["us"]


def _one_function(bench: Bench, function: Function, shape: str, array: Any) -> None:
    call, moved = _checked(function, array, bench.device)
    name = function.name
    if bench.on_gpu and name in WITH_GPU_TARGETS:
        share = 0.3 if name == "split" and shape in REAL_TEXTS else 0.4
        bench.against_floor(name, shape, call, moved, share)
        if name == "lower" and shape == "24 languages":
            _beside_english(bench)
    elif bench.on_gpu:
        bench.record(name, shape, bench.time(call), moved=moved)
    else:
        times, peers = bench.time_in_turn(_peers(function, array), ours=call)
        met = times["ours"] <= peers["pyarrow"] if "pyarrow" in peers else None
        target = "≥ 1 x pyarrow" if function.pyarrow else ""
        bench.record(name, shape, times["ours"], peers=peers, target=target, met=met)


def _one_long_string(bench: Bench, function: Function, sentences: Any) -> None:
    """The same sentences, and as many of them again as make a string of 100 MB."""
    import pyarrow as pa

    whole = from_arrow(sentences)
    text_bytes = whole.data.numpy().tobytes()
    size = int(1e8 * bench.scale)
    document = (text_bytes * (size // len(text_bytes) + 1))[:size].decode(errors="ignore").strip()
    array = pa.concat_arrays([sentences[:1000], pa.array([document])])
    micros = bench.time(_checked(function, array, bench.device)[0])
    usual = bench.time(partial(function.ours, whole.to(bench.device))) * size / len(text_bytes)
    target = "≤ 3 x the time per byte of sentences"
    bench.record(
        function.name,
        "100 MB",
        micros,
        target=target,
        met=micros <= 3 * usual,
        sentences_us=round(usual),
    )


def _job(bench: Bench, corpus: Corpus) -> None:
    import polars as pl

    vocab = Vocabulary.fit(text.lower(from_arrow(corpus.dictionary))).to(bench.device)
    table = torch.randn(len(vocab), WIDTH, device=bench.device)
    x = from_arrow(corpus.sentences, device=bench.device)

    def job(x: Strings) -> Tensor:
        return torch_ops.pool(table, vocab(text.split(text.lower(x))))

    known = pl.Enum(vocab.entries.tolist())
    columns = [pl.Series(column) for column in table.T.contiguous().cpu().numpy()]
    series = pl.from_arrow(corpus.sentences)

    def in_polars(series: Any) -> list[Any]:
        words = series.str.to_lowercase().str.split(" ")
        codes, lengths = words.explode().cast(known, strict=False).to_physical(), words.list.len()
        ends = lengths.cum_sum() - 1
        totals = (
            column.gather(codes).cast(pl.Float64).cum_sum().gather(ends) for column in columns
        )
        return [total - total.shift(1, fill_value=0) for total in totals]

    compiled = partial(torch.compile(job, fullgraph=True), x)
    expected = torch.stack([column.to_torch() for column in in_polars(series[:1000])], 1)
    require_close(compiled()[:1000].cpu(), expected, 1e-4)
    peers = bench.time_peers({"Polars": lambda: partial(in_polars, series)}, host_time)
    if bench.on_gpu:
        bench.against_peers(JOB, "sentences", bench.wall_time(compiled), peers, 100)
    else:
        bench.record(JOB, "sentences", bench.time(compiled), peers=peers)


def _on_real_text(bench: Bench, shape: str) -> None:
    import pyarrow as pa
    import pyarrow.compute as pc

    own = [f for f in FUNCTIONS if f.shape in ("sentences", "words") and bench.wants(f.name, shape)]
    if own and (texts := real_texts(shape)):
        texts = [each.strip() for each in texts]  # pyarrow makes a field of a space at either end
        size = 2 ** (28 if bench.on_gpu else 25) * bench.scale
        whole = pa.array(texts * max(int(size / len("".join(texts).encode())), 1))
        columns = {"sentences": whole, "words": pc.split_pattern(whole, " ")}
        for function in own:
            _one_function(bench, function, shape, columns[function.shape])


def run(bench: Bench) -> None:
    corpus = Corpus(int(2 ** (22 if bench.on_gpu else 19) * bench.scale))
    for function in FUNCTIONS:
        if bench.wants(function.name, function.shape):
            _one_function(bench, function, function.shape, getattr(corpus, function.shape))
        if function.name in WITH_GPU_TARGETS and bench.wants(function.name, "100 MB"):
            _one_long_string(bench, function, corpus.sentences)
    for shape in REAL_TEXTS:
        _on_real_text(bench, shape)
    if bench.wants(JOB, "sentences"):
        _job(bench, corpus)
