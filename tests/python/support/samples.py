"""A valid call of every operator overload, at any size. Tests that cover all operators share it."""

import random

import torch

from support import offsets_of, ops, tensor
from support.tokenizing import smallest_tokenizer
from torch_ops import Strings
from torch_ops._algorithms.normalization import LOWER, NFD


class Inputs:
    def __init__(self, device, rows, requires_grad=False, columns=()):
        rng = random.Random(rows)
        lengths = [3, 0, *(rng.randint(0, 5) for _ in range(rows - 2))]
        self.rows, self.items = rows, sum(lengths) + 4
        self.offsets = offsets_of(lengths, device, origin=2)
        self.other_offsets = offsets_of(lengths, device)

        def floats(*shape):
            return torch.randn(
                *shape, *columns, device=device, dtype=torch.float64, requires_grad=requires_grad
            )

        def flags(count):
            return tensor([rng.random() < 0.8 for _ in range(count)], device)

        def words(count):
            listed = [rng.choice("abc") * rng.choice((1, 2, 30, 100)) for _ in range(count)]
            strings = Strings.from_list(listed, device=device)
            return strings.data, strings.offsets

        self.values, self.per_list, self.padded = floats(self.items), floats(rows), floats(rows, 5)
        self.valid, self.list_valid = flags(self.items), flags(rows)
        self.index = tensor([rng.randint(-1, rows - 1) for _ in range(self.items)], device)
        self.slots = tensor([rng.randint(-1, 2) for _ in range(rows)], device)
        self.queries, self.vocab = words(rows), words(rows + 30)
        self.vocab_valid = flags(rows + 30)
        self.other_queries = words(rows)
        self.table = ops.build_index(*self.vocab)
        self.integer_table = ops.build_integer_index(self.index)
        self.counts = tensor(lengths, device)
        self.lists = (self.values, self.offsets, self.valid)
        self.keys = self.values.detach().view(self.items, -1)[:, 0].requires_grad_(requires_grad)

    def text(self):
        """Views that overlap, a few of them long, with a row for each item."""
        rng = random.Random(self.rows)
        pieces = rng.choices(("12", "-0.5", " ", " ", ",", "É", "ab"), k=500 + self.rows % 50)
        data = Strings.from_list(["".join(pieces)], device=self.offsets.device).data
        starts = torch.arange(self.items, device=data.device) * 7 % 100
        return data, starts, starts + torch.where(starts == 14, 600, starts % 9)

    def digits(self):
        """Views that are all numbers, or empty."""
        starts = self.range(self.items) % 7
        return self.pattern("3141592653589"), starts, starts + self.range(self.items) % 5

    def tokenizer(self):
        tokenizer = smallest_tokenizer()
        return tokenizer.table.to(self.offsets.device, copy=True), tokenizer.settings.tolist()

    def pattern(self, text):
        return tensor(list(text.encode()), self.offsets.device, torch.uint8)

    def two_sets_of_lists(self):
        others = self.values.detach().neg().requires_grad_(self.values.requires_grad)
        return [self.values, self.valid], self.offsets, [others, ~self.valid], self.other_offsets

    def attending(self):
        """Two heads of queries, and one of keys and of values."""
        heads = self.keys[:, None, None] * self.range(6).view(2, 3).cos()
        heads = heads.detach().requires_grad_(self.keys.requires_grad)
        keys, values = heads.detach().flip(0).split(1, 1)
        return heads, keys.clone(), values.clone(), self.offsets, self.other_offsets, self.valid

    def attended(self):
        q, *rest = self.attending()
        out, logsumexp = ops.attention(q.detach(), *rest)
        return out.cos(), q.detach(), *rest[:2], out, logsumexp, *rest[2:]

    def curved(self):
        grad, q, k, v, _, _, *lists = self.attended()
        return [q, k, v, grad], [part.sin() for part in (q, k, v, grad)], *lists

    def buffer(self, size):
        return torch.full((size,), 77, device=self.offsets.device)

    def range(self, count, step=1):
        return torch.arange(count, device=self.offsets.device) * step


def view(column):
    data, offsets = column
    return data, offsets[:-1].clone(), offsets[1:].clone()


def twice(*tensors):
    return tuple([part, part.clone()] for part in tensors)


LIST_OPERATORS = (
    "sum prod logsumexp min max ptp argmin argmax count count_nonzero any all softmax cumsum "
    "cumprod cummax cummin log_softmax"
)

SAMPLES = {
    **dict.fromkeys(LIST_OPERATORS.split(), lambda s: s.lists),
    # With no list too short for a result, since opcheck takes NaN for a mismatch.
    **dict.fromkeys(
        ("mean", "var", "std"),
        lambda s: (s.values, s.range(s.items // 3, 3), s.range(s.items) % 3 > 0),
    ),
    "decayed_sum": lambda s: (s.values, s.values.detach().flip(0).cos(), s.offsets, s.valid),
    "shift": lambda s: (s.values, s.offsets, 2),
    "searchsorted": lambda s: (
        s.keys.detach().round(),
        s.offsets,
        s.keys.detach().sort().values.round(),
        s.other_offsets,
        s.range(s.items) < s.items - 5,
    ),
    "broadcast": lambda s: (s.per_list, s.offsets, s.items, s.valid),
    "extreme_backward": lambda s: (
        s.per_list.detach(),
        s.values.detach(),
        ops.max(*s.lists)[0].detach(),
        s.offsets,
        s.valid,
    ),
    "histogram": lambda s: (
        s.keys.detach().flip(0),
        s.offsets,
        s.range(s.rows + 1).double() / s.rows,
        s.valid,
        s.keys,
    ),
    "bin_index": lambda s: (s.keys.detach(), s.offsets, s.range(s.rows + 1) / 4, s.valid),
    "equal_edges.exact": lambda s: (s.index + 2**60, s.offsets, s.rows),
    "equal_edges": lambda s: (s.keys.detach(), s.offsets, s.rows, s.valid),
    "weighted_sum": lambda s: (s.keys, s.keys.detach().flip(0), s.offsets, s.valid),
    "group_index": lambda s: (s.index, s.rows),
    "pool": lambda s: (s.per_list, s.index, s.offsets, "mean", s.keys, s.valid),
    "pool_argmax": lambda s: (s.per_list, s.index, s.offsets, s.keys, s.valid),
    "pool_many": lambda s: (
        [s.per_list, s.padded],
        [s.index, s.index.flip(0)],
        [s.offsets, s.other_offsets],
        "sum",
        [None, s.keys.detach()],
        [None, s.valid],
    ),
    "attention": lambda s: s.attending(),
    "attention_backward": lambda s: s.attended(),
    "attention_hessian": lambda s: s.curved(),
    "dot_rows": lambda s: (s.per_list, s.index, s.values, s.index.flip(0) + 2),
    "sparse_pool": lambda s: (s.per_list.detach(), s.index, s.index.flip(0), 5, s.keys.detach()),
    "sum_across": lambda s: (s.values, s.offsets, 3, s.valid),
    "reduce_across": lambda s: (s.values, s.offsets, 3, "max", s.valid),
    "align_lists": lambda s: (s.offsets, s.slots, 3, s.items),
    "check_offsets": lambda s: (s.offsets, s.items),
    "check_ranges": lambda s: (*view(s.queries)[1:], len(s.queries[0])),
    "check_capacity": lambda s: (s.offsets[-1].clone(), s.items),
    "take": lambda s: (s.per_list, s.index),
    "counts_to_offsets": lambda s: (s.counts,),
    "flatten_offsets": lambda s: (s.offsets, s.range(s.items + 1, 2)),
    "flatten_offsets_into": lambda s: (s.buffer(s.rows + 3), s.offsets, s.range(s.items + 1, 2)),
    "regular_size": lambda s: (s.range(s.rows, 3),),
    "regular_layout": lambda s: (s.offsets,),
    "max_length": lambda s: (s.offsets,),
    "parents": lambda s: (s.offsets,),
    "parents.capacity": lambda s: (s.offsets, s.items),
    "local_index": lambda s: (s.offsets, s.items),
    "nonlocal_ranges": lambda s: (s.slots.repeat(3), s.rows),
    "nonlocal_ranges_into": lambda s: (
        s.buffer(s.rows + 2),
        s.buffer(s.rows + 3),
        s.slots.repeat(3),
        s.rows,
    ),
    "pad_index": lambda s: (s.offsets, 2, s.list_valid),
    "pad_index.capacity": lambda s: (s.offsets, 2, 6 * s.rows, s.list_valid),
    "pad_index_into": lambda s: (
        s.buffer(6 * s.rows),
        s.buffer(s.rows + 3),
        s.offsets,
        2,
        s.list_valid,
    ),
    "to_padded": lambda s: (s.values, s.offsets, 3, s.values.new_ones(()), s.valid),
    "from_padded": lambda s: (s.padded, s.offsets, s.items, s.valid),
    "to_padded.left": lambda s: (s.values, s.offsets, 4, s.values.new_ones(()), s.valid),
    "from_padded.left": lambda s: (s.padded, s.offsets, s.items, s.valid),
    "drop_none_offsets": lambda s: (s.offsets, s.valid),
    "drop_none_offsets.index": lambda s: (s.offsets, s.index),
    "drop_none_offsets_into": lambda s: (s.buffer(s.rows + 3), s.offsets, s.valid),
    "drop_none_index": lambda s: (s.offsets, s.valid),
    "drop_none_index.capacity": lambda s: (s.offsets, s.valid, s.items + 1),
    "drop_none": lambda s: s.lists,
    "drop_none.capacity": lambda s: (*s.lists, s.items + 1),
    "expand_ranges": lambda s: (s.other_offsets, s.offsets),
    "expand_ranges.capacity": lambda s: (s.other_offsets, s.offsets, 3 * s.rows),
    "visible_items": lambda s: (s.offsets, s.items, s.valid),
    "replace_hidden": lambda s: (s.values, s.valid),
    "hide_lists": lambda s: (s.offsets, s.list_valid, s.items),
    "hides_items": lambda s: (s.offsets, s.list_valid),
    "trim_lists": lambda s: (s.range(s.items + 1, 2), s.offsets),
    "checked_index": lambda s: (s.index, s.rows, s.valid),
    "packed_offsets": lambda s: (s.offsets, s.list_valid),
    "product_offsets": lambda s: (s.offsets, s.other_offsets, s.items),
    "match_items": lambda s: (s.offsets, s.other_offsets, s.items, s.list_valid),
    "locate_rows": lambda s: (s.index, s.rows, s.valid),
    "locate_items": lambda s: (s.offsets, s.index.clamp_max(0), s.other_offsets, s.valid),
    **dict.fromkeys(
        ("sort", "argsort", "sort_index", "run_starts"),
        lambda s: (s.keys, s.offsets, s.valid),
    ),
    **dict.fromkeys(("topk", "topk_values"), lambda s: (s.keys, s.offsets, 2, s.valid)),
    "isin_lists": lambda s: (
        s.keys.detach().round(),
        s.offsets,
        s.keys.detach().flip(0).round(),
        s.other_offsets,
        s.valid,
    ),
    "copy_ranges": lambda s: ([s.values, s.valid], s.other_offsets, s.offsets),
    "copy_ranges.capacity": lambda s: ([s.values, s.valid], s.other_offsets, s.offsets, 3 * s.rows),
    "concatenate_lists": lambda s: s.two_sets_of_lists(),
    "concatenate_lists.capacity": lambda s: (*s.two_sets_of_lists(), 2 * s.items),
    "argcombinations": lambda s: (s.offsets, 2),
    "argcombinations.capacity": lambda s: (s.offsets, 2, 10 * s.rows),
    "argcartesian": lambda s: ([s.offsets, s.other_offsets],),
    "argcartesian.capacity": lambda s: ([s.offsets, s.other_offsets], 25 * s.rows),
    "count_combinations": lambda s: (s.offsets, 3),
    "count_combinations.capacity": lambda s: (s.offsets, 2, 10 * s.rows),
    "combination_index": lambda s: (s.offsets, 3),
    "combination_index.capacity": lambda s: (s.offsets, 2, 10 * s.rows),
    "cartesian_index": lambda s: ([s.offsets, s.other_offsets],),
    "cartesian_index.capacity": lambda s: ([s.offsets, s.other_offsets, s.offsets], 25 * s.rows),
    "count_cartesian": lambda s: ([s.offsets, s.other_offsets],),
    "count_cartesian.capacity": lambda s: ([s.offsets, s.other_offsets], 5 * s.rows),
    "build_index": lambda s: (*s.vocab, s.vocab_valid),
    "build_index.view": lambda s: (*view(s.vocab), s.vocab_valid),
    "lookup": lambda s: (*s.queries, *s.vocab, s.table, s.list_valid),
    "lookup.view": lambda s: (*view(s.queries), *view(s.vocab), s.table, s.list_valid),
    "index_in": lambda s: (*s.queries, *s.vocab, s.list_valid, s.vocab_valid),
    "index_in.view": lambda s: (*view(s.queries), *view(s.vocab), s.list_valid, s.vocab_valid),
    "lookup_many": lambda s: twice(*s.queries, *s.vocab, s.table),
    "lookup_many.view": lambda s: (
        *twice(*view(s.queries), *view(s.vocab), s.table),
        [s.list_valid, None],
    ),
    "index_in_many": lambda s: (
        *twice(*s.queries, *s.vocab),
        [None, s.list_valid],
        [s.vocab_valid, None],
    ),
    "index_in_many.view": lambda s: twice(*view(s.queries), *view(s.vocab)),
    "remap_codes": lambda s: (torch.stack((s.index, s.index.flip(0)), 1), [s.counts, s.slots]),
    "unique_strings": lambda s: (*s.queries, s.list_valid),
    "unique_strings.view": lambda s: (*view(s.queries), s.list_valid),
    "unique_strings.capacity": lambda s: (*view(s.queries), s.rows + 2, s.list_valid),
    "build_integer_index": lambda s: (s.index, s.valid),
    "lookup_integers": lambda s: (s.counts, s.index, s.integer_table, s.list_valid),
    "index_in_integers": lambda s: (s.counts, s.index, s.list_valid, s.valid),
    "unique_integers": lambda s: (s.index, s.valid),
    "unique_integers.capacity": lambda s: (s.index, s.rows + 2, s.valid),
    "hash_buckets": lambda s: (*s.queries, 1000, s.list_valid),
    "hash_buckets.view": lambda s: (*view(s.queries), 1000, s.list_valid),
    "hash_buckets.integers": lambda s: (s.index, 1000, s.valid),
    "cross": lambda s: (
        [s.queries[0], s.counts, s.other_queries[0]],
        1000,
        [s.queries[1], None, None],
        [None, None, view(s.other_queries)[1]],
        [None, None, view(s.other_queries)[2]],
        [None, s.list_valid, None],
    ),
    "equal_strings": lambda s: (*s.queries, *s.other_queries, s.list_valid, s.slots >= 0),
    "equal_strings.view": lambda s: (*view(s.queries), *view(s.other_queries), s.list_valid),
    "argsort_strings": lambda s: (*s.queries, s.list_valid),
    "argsort_strings.view": lambda s: (*view(s.queries), s.list_valid),
    "compact_strings": lambda s: (*view(s.queries), s.list_valid),
    "compact_strings.capacity": lambda s: (*view(s.queries), 100 * s.rows, s.list_valid),
    "text_split": lambda s: (*s.text(), None, s.valid),
    "text_split.capacity": lambda s: (*s.text(), s.pattern("  "), 2 * s.items, s.valid),
    "text_strip": lambda s: (*s.text(), s.pattern(" É1"), s.valid),
    "text_slice": lambda s: (*s.text(), 1, 300, s.valid),
    **dict.fromkeys(("text_length", "text_lower", "text_upper"), lambda s: (*s.text(), s.valid)),
    **dict.fromkeys(
        ("text_lower.capacity", "text_upper.capacity"), lambda s: (*s.text(), 9 * s.items, s.valid)
    ),
    **dict.fromkeys(
        ("text_contains", "text_starts_with", "text_ends_with"),
        lambda s: (*s.text(), s.pattern("12"), s.valid),
    ),
    "text_contains_any": lambda s: (*s.text(), *s.digits(), s.valid, s.valid),
    "text_normalize": lambda s: (*s.text(), NFD | LOWER, None, s.valid),
    "text_normalize.capacity": lambda s: (*s.text(), NFD, None, 9 * s.items, s.valid),
    "text_char_ngrams": lambda s: (*s.text(), 3, s.valid),
    "text_char_ngrams.capacity": lambda s: (*s.text(), 3, 9 * s.items, s.valid),
    "tokenize": lambda s: (
        *(*s.text(), *s.tokenizer(), [0, 0, -1, 0, -2, 1], s.valid, *s.digits(), None),
        *(50, False, True),
    ),
    "tokenize.capacity": lambda s: (
        *(*s.text(), *s.tokenizer(), [-1, 0, 0, 0], 900 + 30 * s.items, s.valid),
        *(None, None, None, None, None, False),
    ),
    "text_parse": lambda s: (*s.text(), "float32", s.valid),
    "text_parse.strict": lambda s: (*s.digits(), "float32", s.offsets, s.valid),
    "text_join": lambda s: (*s.text(), s.offsets, s.pattern(", "), s.valid),
    "text_join.capacity": lambda s: (*s.text(), s.offsets, s.pattern(", "), 9 * s.items, s.valid),
    "text_ngrams": lambda s: (*s.text(), s.offsets, 2, s.pattern(", "), s.valid),
    "text_ngrams.capacity": lambda s: (*s.text(), s.offsets, 2, s.pattern(", "), 9 * s.items),
}

NOT_LINEAR = [
    "prod",
    "var",
    "std",
    "logsumexp",
    "min",
    "max",
    "ptp",
    "softmax",
    "log_softmax",
    "reduce_across",
    "cumprod",
    "cummax",
    "cummin",
]
LINEAR = [
    "sum",
    "sum_across",
    "weighted_sum",
    "mean",
    "cumsum",
    "decayed_sum",
    "shift",
    "broadcast",
    "take",
    "pool",
    "pool_argmax",
    "pool_many",
    "dot_rows",
    "to_padded",
    "from_padded",
    "to_padded.left",
    "from_padded.left",
    "drop_none",
    "drop_none.capacity",
    "sort",
    "topk_values",
    "copy_ranges",
    "copy_ranges.capacity",
    "concatenate_lists",
    "concatenate_lists.capacity",
]


def overload(name):
    packet, _, which = name.partition(".")
    return getattr(getattr(ops, packet), which or "default")


def takes_check(name):
    return any(argument.name == "check" for argument in overload(name)._schema.arguments)


def reads_back(name):
    return torch.Tag.cudagraph_unsafe in overload(name).tags or name.startswith("check_")


def observe(name):
    """A function of the sample whose result is all that the call shows, and is reproducible."""
    operator = overload(name)

    def call(*arguments, **options):
        result = operator(*arguments, **options)
        if name.startswith("build_index"):  # its bytes vary, but what it finds does not
            lookup = ops.lookup.view if name.endswith("view") else ops.lookup.default
            return lookup(*arguments[:-1], *arguments[:-1], result, **options)
        if name == "build_integer_index":
            return ops.lookup_integers(arguments[0], arguments[0], result)
        if result is None:
            return [
                argument.clone() for argument in arguments if isinstance(argument, torch.Tensor)
            ]
        return result

    return call
