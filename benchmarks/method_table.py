"""Every public method that touches items, as a user calls it. A test fails if one has no row."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import torch

import torch_ops
from torch_ops import Masked, Ragged, Strings, Vocabulary

from .data import Lists, random_strings

NAMED = ("events", "medium", "long", "skewed")


class Inputs:
    """Columns over one shape of lists. Each is made when first used."""

    def __init__(self, data: Lists) -> None:
        self.data = data

    @cached_property
    def x(self) -> Ragged:
        return Ragged(self.data.values, self.data.offsets)

    @cached_property
    def masked(self) -> Ragged:
        return Ragged(Masked(self.data.values, self.data.valid), self.data.offsets)

    @cached_property
    def weights(self) -> Ragged:
        """Not negative: a total near zero would magnify any rounding beyond what a check allows."""
        return self.masked.abs()

    @cached_property
    def flags(self) -> Ragged:
        return Ragged(self.data.valid, self.data.offsets)

    @cached_property
    def codes(self) -> Ragged:
        return Ragged((self.data.values * 1e5).long() % 1000, self.data.offsets)

    @cached_property
    def reversal(self) -> Ragged:
        return self.x.num() - 1 - self.x.local_index()

    @cached_property
    def records(self) -> Ragged:
        return torch_ops.zip_fields({"a": self.x, "b": -self.x})

    @cached_property
    def keyed(self) -> Ragged:
        return torch_ops.zip_fields({"key": self.codes, "value": self.x})

    @cached_property
    def in_order(self) -> Ragged:
        return self.x.sort()

    @cached_property
    def permutation(self) -> torch.Tensor:
        generator = torch.Generator(self.data.device).manual_seed(5)
        return torch.randperm(self.x.rows, device=self.data.device, generator=generator)

    @cached_property
    def counts(self) -> torch.Tensor:
        return self.data.lengths.clamp_max(8)

    @cached_property
    def padded(self) -> torch.Tensor:
        return self.x.to_padded(8)

    @cached_property
    def table(self) -> torch.Tensor:
        return torch.arange(1000.0, device=self.data.device)

    @cached_property
    def vocab(self) -> Vocabulary:
        torch.manual_seed(6)
        return Vocabulary(random_strings(1000, 6, 24, self.data.device))

    @cached_property
    def labels(self) -> torch.Tensor:
        return self.codes.content[: self.data.items // 8]

    @cached_property
    def words(self) -> Strings:
        """An eighth as many as there are items, like the "labels" of the string benchmarks."""
        return self.vocab.entries[self.labels].compact()

    @cached_property
    def other_words(self) -> Strings:
        return self.vocab.entries[self.labels.roll(1) // 2].compact()

    @cached_property
    def holes(self) -> Strings:
        return Strings(self.words.data, self.words.offsets, self.data.valid[: self.words.rows])


class Method(NamedTuple):
    name: str
    covers: str
    """The public names that it stands for."""
    inputs: str
    """The attributes of `Inputs` that it takes, and must read unless `reads` says less."""
    call: Callable[..., Any]
    limits: tuple[float, ...] = ()
    """The targets in µs on an H100, by NAMED shape."""
    shapes: tuple[str, ...] = NAMED
    reads: Callable[[Any, Any], Any] | None = None
    """From the first input and the result, the tensors whose size it must read."""


def _offsets(x: Ragged, result: Any) -> Any:
    return x.offsets


def _content(x: Ragged, result: Any) -> Any:
    return x.content


def _kept_items(x: Ragged, result: Any) -> Any:
    return x.offsets, result.compact().content if isinstance(result, Ragged) else result


def _first_eight(x: Ragged, result: Any) -> Any:
    return x.offsets, x[:, :8].compact().content


def _plain(name: str, inputs: str = "x", *arguments: Any, **options: Any) -> Method:
    shown = f"{name}({', '.join(map(repr, arguments))})"
    return Method(shown, name, inputs, lambda x: getattr(x, name)(*arguments), **options)


REDUCERS = "sum prod mean var std logsumexp min max ptp argmin argmax count_nonzero any all".split()  # noqa: SIM905
POINTWISE = """
    add sub mul div floor_divide remainder pow eq ne lt le gt ge neg abs logical_and logical_or
    logical_xor logical_not bitwise_and bitwise_or bitwise_xor bitwise_not
    exp expm1 log log1p log2 log10 sqrt rsqrt square reciprocal sin cos tan asin acos atan sinh cosh
    tanh asinh acosh atanh erf sigmoid relu floor ceil round trunc sign isnan isinf isfinite clamp
    nan_to_num masked_fill maximum minimum atan2 hypot double float half bfloat16 long int bool
    bitwise_left_shift bitwise_right_shift clamp_min clamp_max type_as
"""
ACROSS = (1350, 930, 900, 4000)
SHORT = ("events",)  # elsewhere the tuples would not fit in memory
TEXT = ("events",)  # a column of strings has no lists
EVERY_SHAPE = ("events", "fixed8", "medium", "long", "skewed", "sparse", "single")

METHODS = (
    _plain("sort", limits=(1100, 3000, 2900, 8000), shapes=EVERY_SHAPE),
    _plain("argsort", shapes=EVERY_SHAPE),
    _plain("topk", "x", 8, shapes=EVERY_SHAPE),
    _plain("cumsum", limits=(800, 660, 650, 690), shapes=EVERY_SHAPE),
    *map(_plain, ("cummax", "cummin", "cumprod", "shift", "diff", "rank")),
    Method("cumsum(decay=0.9)", "", "x", lambda x: x.cumsum(decay=0.9)),
    _plain("roll", "x", 1),
    _plain("fill_forward", "masked"),
    _plain("rolling", "x", "max", 8),
    Method("searchsorted", "searchsorted", "in_order x", Ragged.searchsorted),
    _plain("windows", "x", 8, 4),
    Method("split_where", "split_where", "x flags", Ragged.split_where, reads=_offsets),
    Method("pack", "pack", "x", lambda x: torch_ops.pack(x, 512), reads=_offsets),
    Method("sort_by", "sort_by", "keyed", lambda x: x.sort_by(["key", "value"])),
    Method("group_by", "group_by", "keyed", lambda x: x.group_by("key")),
    Method("norm", "norm", "x", lambda x: x[..., None].norm(dim=-1), reads=_content),
    _plain("softmax"),
    _plain("log_softmax"),
    _plain("quantile", "x", 0.5),
    _plain("flip"),
    Method("x[:, ::2]", "", "x", lambda x: x[:, ::2]),
    Method("x[:, :n]", "slice", "x counts", lambda x, n: x[:, :n], reads=_kept_items),
    Method("lists.unique()", "", "codes", Ragged.unique),
    _plain("run_lengths", "codes"),
    Method("isin(column)", "isin", "x table", Ragged.isin, reads=_content),
    Method("isin(lists)", "", "codes reversal", Ragged.isin),
    Method("weighted mean(-1)", "", "x weights", lambda x, w: x.mean(-1, weights=w)),
    Method("weighted var(-1)", "", "x weights", lambda x, w: x.var(-1, weights=w)),
    Method("mask", "mask", "masked flags", Ragged.mask, reads=lambda x, _: [x.content.valid] * 2),
    _plain("nan_to_none", reads=_content),
    _plain("singletons", "masked", 1, reads=_content),
    _plain("parents", reads=_offsets),
    Method(
        "from_index",
        "from_index",
        "x codes",
        lambda x, codes: Ragged.from_index(x.content, codes.content, 1000),
    ),
    Method("histogram", "histogram", "x", lambda x: torch_ops.histogram(x, 100), reads=_content),
    Method("matmul", "matmul", "x table", lambda x, w: x[..., None] @ w[None, :2], reads=_content),
    _plain("padding_mask", "x", 8, reads=_offsets),
    Method(
        "to_padded(8, left)", "", "x", lambda x: x.to_padded(8, side="left"), reads=_first_eight
    ),
    Method(
        "with replacement", "", "x", lambda x: x.combinations(2, replacement=True), shapes=SHORT
    ),
    Method(
        "x[permutation]",
        "__getitem__ select",
        "x permutation",
        lambda x, rows: x[rows],
        (4000, 750, 720, 1800),
        EVERY_SHAPE,
    ),
    Method("x[:, :2]", "", "x", lambda x: x[:, :2], (1550, 100, 10, 360), EVERY_SHAPE, _kept_items),
    Method("x[mask]", "", "x flags", lambda x, mask: x[mask]),
    Method("x[positions]", "", "x reversal", lambda x, positions: x[positions]),
    Method("records[permutation]", "", "records permutation", lambda x, rows: x[rows]),
    Method("records[mask]", "", "records flags", lambda x, mask: x[mask]),
    Method(
        "concatenate(axis=1)",
        "concatenate",
        "x x",
        lambda a, b: torch_ops.concatenate([a, b], axis=1),
        (1800, 1340, 1300, 1420),
        EVERY_SHAPE,
    ),
    Method("concatenate(axis=0)", "", "x x", lambda a, b: torch_ops.concatenate([a, b])),
    Method(
        "x - x.max(-1)", "", "x", lambda x: x - x.max(-1), (1850, 1240, 1200, 1340), EVERY_SHAPE
    ),
    Method("x * 2", POINTWISE + " astype map", "x", lambda x: x * 2, reads=_content),
    Method(
        "where",
        "where",
        "flags masked",
        lambda mask, x: torch.where(mask, x, 0),
        reads=lambda _, x: x.content,
    ),
    Method("broadcast", "broadcast", "x permutation", Ragged.broadcast, reads=_offsets),
    *(Method(f"{name}(-1)", name, "x", lambda x, n=name: getattr(x, n)(-1)) for name in REDUCERS),
    *(
        Method(f"{name}(0)", "", "x", lambda x, n=name: getattr(x, n)(0), ACROSS)
        for name in REDUCERS
    ),
    Method(
        "count(-1)",
        "count",
        "masked",
        lambda x: x.count(-1),
        reads=lambda x, _: (x.offsets, x.content.valid),
    ),
    _plain("num", reads=_offsets),
    _plain("local_index", reads=_offsets),
    _plain("firsts", reads=_kept_items),
    _plain("compact"),
    _plain("flatten", "masked", None),
    _plain("drop_none", "masked"),
    _plain("fill_none", "masked", 0, reads=_content),
    _plain("is_none", "masked", 1, reads=lambda x, _: x.content.valid),
    _plain("pad_none", "x", 6),
    _plain("to_padded", "x", 8, reads=_first_eight),
    Method("from_padded", "from_padded", "padded counts", Ragged.from_padded, reads=lambda _, x: x),
    Method(
        "clip and to_regular",
        "to_regular",
        "x",
        lambda x: x.pad_none(8, clip=True).to_regular(),
        reads=_first_eight,
    ),
    Method(
        "take",
        "take",
        "codes table",
        lambda codes, table: torch_ops.take(table, codes),
        reads=_content,
    ),
    Method(
        "zip_fields, unshared",
        "zip_fields with_field",
        "x",
        lambda x: torch_ops.zip_fields({"a": x, "b": Ragged(x.content, x.offsets[:])}),
    ),
    _plain("combinations", "x", 2, shapes=SHORT),
    _plain("argcombinations", "x", 2, shapes=SHORT, reads=_offsets),
    Method("cartesian", "cartesian", "x", lambda x: torch_ops.cartesian([x, x]), (), SHORT),
    Method(
        "argcartesian",
        "argcartesian",
        "x",
        lambda x: torch_ops.argcartesian([x, x]),
        (),
        SHORT,
        _offsets,
    ),
    Method("vocab(strings)", "forward", "words vocab", lambda words, vocab: vocab(words), (), TEXT),
    Method(
        "index_in",
        "index_in",
        "words vocab",
        lambda words, vocab: torch_ops.index_in(words, vocab.entries),
        (),
        TEXT,
    ),
    Method("decode", "decode", "labels vocab", lambda codes, vocab: vocab.decode(codes), (), TEXT),
    Method("fit", "fit", "words", lambda words: Vocabulary.fit(words).entries, (), TEXT),
    Method(
        "align_codes",
        "align_codes",
        "labels vocab",
        lambda codes, vocab: torch_ops.align_codes(codes[:, None], [vocab.entries], [vocab]),
        shapes=TEXT,
    ),
    Method(
        "extend",
        "extend",
        "words",
        lambda words: Vocabulary(words[:1]).extend(words).entries,
        (),
        TEXT,
    ),
    Method(
        "index_in(integers)",
        "",
        "labels",
        lambda ids: torch_ops.index_in(ids, ids[:1000]),
        (),
        TEXT,
    ),
    Method("fit(integers)", "", "labels", lambda ids: Vocabulary.fit(ids).entries, (), TEXT),
    Method(
        "hash_buckets", "hash_buckets", "words", lambda x: torch_ops.hash_buckets(x, 1000), (), TEXT
    ),
    Method("cross", "cross", "words labels", lambda *x: torch_ops.cross(x, 10**6), (), TEXT),
    Method("strings.unique()", "unique", "words", Strings.unique, (), TEXT),
    Method("strings.argsort()", "", "words", Strings.argsort, (), TEXT),
    Method("strings.compact()", "", "words", Strings.compact, (), TEXT),
    Method("strings.fill_none", "", "holes", lambda words: words.fill_none("?"), (), TEXT),
    Method("strings == strings", "", "words other_words", Strings.eq, (), TEXT),
)

NO_ROW = {
    "reads no item": """
        rows device dtype shape dim depth starts stops offsets fields index detach
        extra_repr entries counts
        from_offsets from_counts from_values from_ranges from_fields from_nested to_nested
        has_cuda cmake_prefix_path mark_dynamic dynamic_shapes export
        ndim size is_floating_point requires_grad requires_grad_ grad pad_id
    """,
    "is another name for min or max": "amin amax",
    "is torch's own function of the items' tensor": """
        chunk clone contiguous expand expand_as gather movedim narrow permute repeat
        repeat_interleave reshape split squeeze transpose unbind unflatten unsqueeze view view_as
        backward item
    """,
    "is torch's copy between devices": "to cpu cuda pin_memory",
    "is bound by Python objects or by the other library": """
        tolist collate from_numpy to_arrow to_awkward from_awkward align_categoricals
        from_torchrec to_torchrec from_tensors from_file from_pretrained save
    """,
    "is in the loading suite": "from_arrow from_list",
    "is in the tokens suite": "encode",
    "is in the attention suite": "attention",
    "is in the pooling suite": "pool",
    "is in the text suite": " ".join(f"text.{name}" for name in torch_ops.text.__all__),
}
