"""Every public function, method and operator compiles with dynamic shapes, and some with static."""

import operator
import os
from types import SimpleNamespace

import pytest
import torch
from support import ROOT, assert_same, compile_counting, public, tensor
from support.tokenizing import SMALLEST, from_json

import torch_ops
from torch_ops import Masked, Ragged, Record, Strings, Vocabulary, text

# docs/compile.md must say of each that it belongs outside a compiled function.
EAGER_ONLY = {
    "`from_list`": ["from_list"],
    "`tolist`": ["tolist"],
    "`repr`": ["__repr__", "extra_repr"],
    "iteration": ["__iter__", "__reversed__", "__contains__", "__array__", "__bool__"],
    "`backward`": ["backward", "requires_grad_", "grad", "__format__", "__float__", "__int__"],
    "Arrow": ["to_arrow", "from_arrow", "align_categoricals"],
    "Awkward": ["to_awkward", "from_awkward"],
    "TorchRec": ["to_torchrec", "from_torchrec"],
    "NumPy": ["from_numpy"],
    "`collate`": ["collate"],
    "`pin_memory`": ["pin_memory"],
    "`Vocabulary.fit`": ["fit"],
    "`save`": ["save", "from_file", "from_pretrained"],
    "`DataLoader`": ["__getitems__"],
    "`extend`": ["extend"],
    "`mark_dynamic`": ["mark_dynamic", "dynamic_shapes", "export", "has_cuda", "cmake_prefix_path"],
}


def sample(device, copies=1):
    def lists(rows, dtype=None):
        return Ragged.from_list(rows * copies, dtype, device=device)

    x = lists([[1.0, None, 3.5], None, [2.0, -4.0], [5.0], [0.5, 7.0, 1.5, 6.0]])
    words = ["a", None, "bb", "a", "c"] * copies
    records = [{"a": 1.0, "b": ["x"]}, None, {"a": None, "b": []}, *[{"a": 2.0, "b": ["y"]}] * 2]
    return SimpleNamespace(
        Ragged=x,
        Masked=x.max(-1).compact(),
        Strings=Strings.from_list(words, device=device),
        Record=Record.from_list(records * copies, device=device),
        Vocabulary=Vocabulary.fit(["a", "c"]).to(device),
        Tokenizer=from_json(SMALLEST, split_special_tokens=True).to(device),
        plain=lists([[1.0, 2.0], [3.0], [], [4.0, 5.0, 6.0], [7.0]]),
        tags=lists([["a", "?"], [None], [], None, ["c"]]),
        jets=lists([[{"pt": 2.0, "tag": "b"}, None], [], None, [{"pt": 1.0, "tag": "c"}] * 3, []]),
        codes=lists([[1, -1], [], [0], [None, 4], [2, 2]]),
        nested=lists([[1.0, 2.0], [3.0]]).to_nested(),
        per_row=tensor([1.0, 2, 3, 2, 1] * copies, device),
        flags=tensor([True, False, True, True, False] * copies, device),
        rows=tensor([3, 0, 0, -1, 2, 1] * copies, device),
    )


def call(name, *arguments, **options):
    return lambda x, s: getattr(x, name)(*arguments, **options)


def attribute(name):
    return lambda x, s: getattr(x, name)


def as_integers(x):
    return x.astype(torch.int64) if hasattr(x, "astype") else x.long()


def binary(function, integers=False, reflected=False, number=True):
    """With a number, a tensor and a container on the other side."""

    def calls(x, s):
        x, per_row = (as_integers(x), s.per_row.long()) if integers else (x, s.per_row)
        others = (per_row, x.compact(), 2)[: 3 if number else 2]
        return [function(other, x) if reflected else function(x, other) for other in others]

    return calls


def named(name, **options):
    return binary(lambda x, other: getattr(x, name)(other), **options)


def selections(x, s):
    return x[1:], x[:-2], x[::2], x[::-2], x[s.rows], x[s.flags], x[[0, 2]], x[s.Masked.gt(3)]


CONTAINER = {
    "rows": lambda x, s: s.per_row * x.rows,
    "__len__": lambda x, s: s.per_row * len(x),
    "device": lambda x, s: torch.ones(1, device=x.device),
    "to": lambda x, s: x.to(x.device),
    "cpu": call("cpu"),
    "cuda": lambda x, s: x.cuda() if x.device.type == "cuda" else x,
    "detach": call("detach"),
    "compact": call("compact"),
    "is_none": call("is_none"),
    "drop_none": call("drop_none"),
    "mask": lambda x, s: x.mask(s.flags),
    "select": lambda x, s: x.select(s.flags, capacity=12),
    "__getitem__": selections,
}
BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow")
COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
OPERATORS = {
    **{f"__{name}__": binary(getattr(operator, name)) for name in (*ARITHMETIC, *COMPARISONS)},
    **{f"__r{name}__": binary(getattr(operator, name), reflected=True) for name in ARITHMETIC},
    **{f"__{name}__": binary(function, True) for name, function in BITWISE.items()},
    **{f"__r{name}__": binary(function, True, True) for name, function in BITWISE.items()},
    **{
        f"__{side}{name}__": binary(getattr(operator, name), True, side == "r")
        for side in ("", "r")
        for name in ("lshift", "rshift")
    },
    "__neg__": lambda x, s: -x,
    "__invert__": lambda x, s: ~x.gt(2),
    "__abs__": lambda x, s: abs(x),
}
NAMED_FORMS = {
    **{name: named(name) for name in ("add", "sub", "mul", "div", "floor_divide", "remainder")},
    **{name: named(name) for name in ("pow", *COMPARISONS)},
    **{f"logical_{name}": named(f"logical_{name}", number=False) for name in BITWISE},
    **{f"bitwise_{name}": named(f"bitwise_{name}", integers=True) for name in BITWISE},
    **{
        f"bitwise_{way}_shift": named(f"bitwise_{way}_shift", integers=True)
        for way in ("left", "right")
    },
    **{name: call(name) for name in ("neg", "abs", "logical_not")},
    "bitwise_not": lambda x, s: x.gt(2).bitwise_not(),
    "astype": call("astype", torch.float64),
    "map": lambda x, s: x.map(torch.atan2, s.per_row),
    "dtype": lambda x, s: s.rows.to(x.dtype),
    "fill_none": lambda x, s: (x.fill_none(0), x.fill_none(s.per_row)),
    "__torch_function__": lambda x, s: (
        torch.cos(x),
        torch.where(x.gt(2), x, s.per_row),
        torch.where(s.flags, 0, x),
        s.per_row[as_integers(x) % 5],
    ),
}
UNARY = """
    exp expm1 log log1p log2 log10 sqrt rsqrt square reciprocal sin cos tan asin acos atan sinh cosh
    tanh asinh acosh atanh erf sigmoid relu floor ceil round trunc sign isnan isinf isfinite
    nan_to_num nan_to_none double float half bfloat16 long int bool singletons
"""
TENSOR_METHODS = {
    **{name: call(name) for name in UNARY.split()},
    **{name: named(name, number=False) for name in ("maximum", "minimum", "atan2", "hypot")},
    "dim": lambda x, s: s.per_row * x.dim(),
    "clamp": lambda x, s: (x.clamp(1, 2), x.clamp(max=s.per_row)),
    **{name: call(name, 2) for name in ("clamp_min", "clamp_max")},
    "masked_fill": lambda x, s: x.masked_fill(x.gt(2), 0),
    "matmul": lambda x, s: x[..., None].matmul(s.per_row[None]),
    "__matmul__": lambda x, s: x[..., None] @ s.per_row[:1],
    "isin": lambda x, s: (x.isin(s.per_row), x.isin([1, 6]), s.tags.isin(["a", "c"])),
}


def on_vectors(name, *arguments):
    return lambda x, s: getattr(torch.stack([x, x * 2], -1), name)(*arguments)


SHAPES = {
    **{name: call(name) for name in ("clone", "contiguous")},
    **{name: on_vectors(name, -1) for name in ("unsqueeze", "squeeze", "unbind")},
    **{name: on_vectors(name, 2, -1) for name in ("chunk", "split", "norm", "repeat_interleave")},
    **{name: on_vectors(name, -1, -1) for name in ("transpose", "movedim")},
    **{name: lambda x, s, f=name: getattr(x, f)(*x.shape, 1) for name in ("view", "reshape")},
    **{name: lambda x, s, f=name: getattr(x, f)(x) for name in ("view_as", "expand_as")},
    "unflatten": on_vectors("unflatten", -1, (1, 2)),
    "narrow": on_vectors("narrow", -1, 1, 1),
    "expand": lambda x, s: x.unsqueeze(-1).expand(*x.shape, 2),
    "repeat": lambda x, s: x.unsqueeze(-1).repeat(*[1] * x.ndim, 2),
    "permute": lambda x, s: x.permute(list(range(x.ndim))),
    "gather": lambda x, s: x.unsqueeze(-1).gather(-1, x.unsqueeze(-1).long() * 0),
    "type_as": lambda x, s: x.type_as(s.rows),
    **dict.fromkeys(
        ("ndim", "size", "shape", "is_floating_point", "requires_grad"),
        lambda x, s: s.per_row * x.size(0) * x.ndim * x.is_floating_point() + x.requires_grad,
    ),
}
IN_ORDER = {
    **{name: call(name) for name in ("softmax", "log_softmax", "sort", "argsort", "flip", "rank")},
    **{name: call(name) for name in ("cummax", "cummin", "cumprod", "diff", "fill_forward")},
    **{name: call(name, 2) for name in ("topk", "shift", "roll")},
    "cumsum": lambda x, s: (x.cumsum(), x.cumsum(decay=0.5), x.cumsum(decay=x.diff())),
    "quantile": lambda x, s: (x.quantile(0.3), x.quantile([0.1, 0.5], None)),
    "rolling": lambda x, s: (x.rolling("max", 2), x.rolling("mean", 2, by=x.cummax())),
    "searchsorted": lambda x, s: (x.sort().searchsorted(2), x.sort().searchsorted(x, "right")),
}
REDUCERS = """
    sum prod mean var std logsumexp min max amin amax ptp argmin argmax count count_nonzero any all
"""


def reducer(name, *axes):
    return lambda x, s: [getattr(x, name)(axis) for axis in axes]


LISTS = {
    **{name: attribute(name) for name in ("starts", "stops")},
    **{name: call(name) for name in ("local_index", "run_lengths", "parents")},
    **{name: call(name) for name in ("num", "firsts", "flatten", "to_padded")},
    **{name: call(name, 2) for name in ("windows", "pad_none", "combinations", "argcombinations")},
    "unique": lambda x, s: (x.unique(), s.tags.unique(return_counts=True)),
    "split_where": lambda x, s: x.split_where(x > 3),
    "sort_by": lambda x, s: s.jets.sort_by(["tag", "pt"], True),
    "group_by": lambda x, s: s.jets.group_by(["tag", "pt"]),
    "from_tensors": lambda x, s: Ragged.from_tensors([s.per_row, None, s.per_row[1:]]),
    "slice": lambda x, s: (x.slice(x.argmax(-1)), x.slice(stop=s.per_row.long(), step=2)),
    "padding_mask": lambda x, s: (x.padding_mask(), x.to_padded(2, side="left")),
    "from_index": lambda x, s: Ragged.from_index(x, s.flags.long(), x.rows),
    "depth": lambda x, s: s.per_row * x.depth,
    "fields": lambda x, s: [s.jets[name] for name in s.jets.fields],
    "with_field": lambda x, s: s.jets.with_field("run", s.per_row).with_field("x", s.jets["tag"]),
    "broadcast": lambda x, s: x.broadcast(s.Masked),
    "to_regular": lambda x, s: x.pad_none(2, clip=True).to_regular(),
    "to_nested": lambda x, s: s.plain.to_nested().values(),
    "from_offsets": lambda x, s: Ragged.from_offsets(x.content, x.offsets, s.flags),
    "from_counts": lambda x, s: Ragged.from_counts(s.per_row, s.flags.long()),
    "from_padded": lambda x, s: Ragged.from_padded(x.to_padded(4), x.num()),
    "__getitem__": lambda x, s: (
        *selections(x, s),
        *(x[:, :2], x[1:, -2:], x[:, 0], x[x > 2], x[x.argsort()], s.jets["pt"], s.jets[["tag"]]),
        *(x[..., ::-1], x[:, 1::2], x[:, [0, -1]], x[:, None]),
    ),
}


def whole_programs(x, s):
    jets = s.jets[s.jets["pt"].argsort()]
    return (
        (x - x.mean(axis=-1)) / x.std(axis=-1),
        x / x.sum(axis=-1, keepdims=True),
        x / x.sum(keepdims=True),
        x * s.per_row[:1],
        (x.mean(dim=1, weights=x), x.std(weights=s.per_row)),
        s.tags == "a",
        jets.combinations(2),
        jets[["pt"]].to_padded(2),
        (jets.firsts(), jets.flatten(), jets.drop_none(), jets.pad_none(2), jets[:, :1]),
        torch_ops.concatenate([jets, s.jets], axis=1),
    )


GROUPS = {
    "Ragged": [
        CONTAINER,
        OPERATORS,
        NAMED_FORMS,
        {name: reducer(name, None, -1) for name in REDUCERS.split()},
        {name: reducer(name, 0) for name in ("sum", "var", "max", "argmin", "any")},
        LISTS,
        {"__getitem__": whole_programs},
        TENSOR_METHODS,
        SHAPES,
        IN_ORDER,
    ],
    "Masked": [
        CONTAINER
        | {name: reducer(name, None) for name in REDUCERS.split()}
        | {
            "shape": lambda x, s: s.rows.new_ones(x.shape),
            "from_values": lambda x, s: Masked.from_values(s.per_row, s.flags),
        },
        OPERATORS,
        NAMED_FORMS,
        TENSOR_METHODS,
        SHAPES
        | {"flatten": on_vectors("flatten"), "item": lambda x, s: s.rows * x.argmax().item()},
        IN_ORDER,
    ],
    "Strings": [
        CONTAINER,
        {
            **{name: attribute(name) for name in ("offsets", "starts", "stops")},
            **{name: call(name) for name in ("unique", "argsort")},
            **{name: call(name, "a") for name in ("eq", "ne", "fill_none")},
            "__eq__": lambda x, s: (x == "a", x == x[s.flags.long()]),
            "__ne__": lambda x, s: x != "a",
            "isin": call("isin", ["a", "c"]),
            "from_offsets": lambda x, s: Strings.from_offsets(x.data, x.offsets, s.flags),
            "from_ranges": lambda x, s: Strings.from_ranges(x.data, x.starts, x.stops),
        },
    ],
    "Record": [
        CONTAINER,
        {
            "fields": lambda x, s: [x[name] for name in x.fields],
            "__getitem__": lambda x, s: (x["b"], x[["a"]]),
            "with_field": lambda x, s: x.with_field("c", s.Ragged),
            "fill_none": call("fill_none", {"a": 0}),
            "singletons": call("singletons"),
            **{name: call(name, "a") for name in ("sort_by", "group_by")},
            "from_fields": lambda x, s: Record.from_fields({"x": s.Ragged, "y": x}, s.flags),
        },
    ],
    "Vocabulary": [
        {
            "forward": lambda x, s: (x(s.Strings), x(s.tags)),
            "decode": lambda x, s: x.decode(x(s.tags)),
            "entries": attribute("entries"),
            "counts": attribute("counts"),
            "index": lambda x, s: x.index[:0],
            "device": CONTAINER["device"],
            "__len__": CONTAINER["__len__"],
        }
    ],
    "Tokenizer": [
        {
            "forward": lambda x, s: (x(s.Strings, s.Strings, max_length=1), x(s.tags, capacity=9)),
            "encode": lambda x, s: x.encode(s.Strings),
            "decode": lambda x, s: x.decode(s.codes),
            "pad_id": lambda x, s: s.rows + (x.pad_id or 1),
            "device": CONTAINER["device"],
            "__len__": CONTAINER["__len__"],
        }
    ],
    "text": [
        {
            "normalize": lambda x, s: text.normalize(s.tags, "NFKC"),
            "strip_accents": lambda x, s: text.strip_accents(s.Strings, capacity=9),
            "replace": lambda x, s: text.replace(s.tags, "a", "é"),
            "concat": lambda x, s: text.concat([s.Strings, ": ", s.tags]),
            "char_ngrams": lambda x, s: text.char_ngrams(s.Strings, 1),
            "split": lambda x, s: (text.split(s.Strings), text.split(s.tags, "b", 1, capacity=9)),
            "strip": lambda x, s: (text.strip(s.Strings), text.strip(s.tags, "")),
            "slice": lambda x, s: text.slice(s.Strings, -1),
            "length": lambda x, s: text.length(s.tags),
            "lower": lambda x, s: text.lower(s.Strings, capacity=9),
            "upper": lambda x, s: text.upper(s.tags),
            "contains": lambda x, s: text.contains(s.tags, "a"),
            "starts_with": lambda x, s: text.starts_with(s.Strings, b"b"),
            "ends_with": lambda x, s: text.ends_with(s.Strings, ""),
            "join": lambda x, s: text.join(s.tags, ", "),
            "ngrams": lambda x, s: text.ngrams(s.tags, 2, "→"),
            "parse": lambda x, s: (
                text.parse(s.tags, torch.int32, strict=False),
                text.parse(text.strip(s.tags, "ac?"), torch.int32),
            ),
        }
    ],
    "": [
        {
            "take": lambda x, s: [
                *(torch_ops.take(t, s.codes) for t in (s.per_row, s.Record, s.tags)),
                torch_ops.take(s.plain, s.plain.num() - 1, axis=1),
            ],
            "pool": lambda x, s: (
                torch_ops.pool(s.per_row, s.codes, "max", s.codes.compact() * 0.5),
                torch_ops.pool([s.per_row, s.per_row], [s.codes, s.rows], "mean"),
            ),
            "concatenate": lambda x, s: (
                [torch_ops.concatenate([t, t]) for t in (s.Record, s.tags)],
                torch_ops.concatenate([7, s.Ragged, s.Masked], axis=1),
            ),
            "where": lambda x, s: torch_ops.where(s.flags, s.Strings, "none"),
            "pack": lambda x, s: torch_ops.pack(s.tags, 2),
            "attention": lambda x, s: torch_ops.attention(*[s.Ragged[..., None]] * 3, causal=True),
            "zip_fields": lambda x, s: torch_ops.zip_fields(
                {"x": s.Ragged, "y": s.Ragged.compact(), "word": s.Strings}
            ),
            "cartesian": lambda x, s: torch_ops.cartesian([s.Ragged, s.jets], nested=True),
            "histogram": lambda x, s: (
                torch_ops.histogram(s.Ragged, 3, weights=s.per_row),
                torch_ops.histogram(s.Masked, [0, 2.5, 9]),
                torch_ops.histogram(s.per_row, 2, (0.5, 3)),
                torch_ops.histogram(
                    (s.Ragged, s.per_row), 2, weights=s.Ragged[..., None], flow=True
                ),
            ),
            "argcartesian": lambda x, s: torch_ops.argcartesian([s.Ragged, s.tags]),
            "index_in": lambda x, s: (
                torch_ops.index_in(s.tags, s.Strings),
                torch_ops.index_in([s.tags, s.codes], [s.Strings, s.rows]),
            ),
            "hash_buckets": lambda x, s: [torch_ops.hash_buckets(t, 9) for t in (s.tags, s.codes)],
            "cross": lambda x, s: torch_ops.cross([s.tags, s.Strings, s.codes], 99),
            "align_codes": lambda x, s: torch_ops.align_codes(
                s.rows[:, None], [s.Strings], [s.Vocabulary]
            ),
            "from_nested": lambda x, s: torch_ops.from_nested(s.nested).sum(-1),
        }
    ],
}
# Static sizes take the branches that eager takes, so a sample of each group serves for them.
STATIC_STEP = 1 if os.environ.get("TORCH_OPS_ALL_STATIC") else 8
CASES = [(owner, place) for owner, groups in GROUPS.items() for place in range(len(groups))]


def test_nothing_is_left_out():
    compiled = {
        f"{owner}.{name}".lstrip(".")
        for owner, groups in GROUPS.items()
        for group in groups
        for name in group
    }
    eager_only = {name for names in EAGER_ONLY.values() for name in names}
    left = {name for name in public.everything() if name.rpartition(".")[2] not in eager_only}
    always_raising = {f"Record.{name}" for name in (*OPERATORS, "__torch_function__")}
    assert left - always_raising == compiled
    page = (ROOT / "docs" / "compile.md").read_text()
    assert [mention for mention in EAGER_ONLY if mention not in page] == []


def as_python(result):
    if isinstance(result, dict):
        return {name: as_python(part) for name, part in result.items()}
    return list(map(as_python, result)) if isinstance(result, (tuple, list)) else result.tolist()


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize(("owner", "place"), CASES)
def test_compiles_and_agrees_with_eager(device, owner, place, dynamic):
    cases = list(GROUPS[owner][place].items())[:: 1 if dynamic else STATIC_STEP]

    def job(s):
        x = getattr(s, owner, None)
        return {name: function(x, s) for name, function in cases}

    compiled, _ = compile_counting(job, "aot_eager", dynamic=dynamic)
    s = sample(device)
    actual, expected = as_python(compiled(s)), as_python(job(s))
    for name, value in expected.items():
        assert_same(actual[name], value, 1e-5, name)
