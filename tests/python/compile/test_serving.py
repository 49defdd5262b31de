"""An exported program or an AOTInductor package is right or raises, with no option set."""

import functools
import io

import pytest
import torch
from support import Calling, strided
from torch.utils import _pytree as pytree

from torch_ops import Masked, Ragged, Record, Strings, dynamic_shapes, export, pool, text

ROWS = [
    {"ids": [0, 2, 1], "a": 5.0, "b": 1.0},
    {"ids": [], "a": 7.0, "b": 2.0},
    {"ids": [1], "a": 9.0, "b": 4.0},
]


def reloaded(program):
    file = io.BytesIO()
    torch.export.save(program, file)
    return torch.export.load(io.BytesIO(file.getvalue()))


def packaged(program):
    return torch._inductor.aoti_load_package(torch._inductor.aoti_compile_and_package(program))


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table = torch.nn.Parameter(torch.tensor([[1.0, 2], [10, 20], [100, 200]]))

    def forward(self, batch, *, gain):
        ids = batch["ids"]
        kept = ids.select(ids > 0, capacity=6)
        slices = ids.num()[:2], ids.to_padded(3).view(-1)[1:].sum()
        return pool(self.table, ids) * gain, batch["a"] - batch["b"], kept.num(), *slices


@functools.cache
def served(device):
    """The model, its program and its package. The example has strides that a batch will not."""
    model = Model().to(device)
    batch = pytree.tree_map(strided, Record.from_list(ROWS, device=device))
    gain = torch.ones(3, 2, device=device)
    shapes = dynamic_shapes((batch, gain))
    program = reloaded(torch.export.export(model, (batch,), {"gain": gain}, dynamic_shapes=shapes))
    return model, program.module(), packaged(program)


def batch_of(rows, device, **fields):
    columns = {
        "ids": Ragged.from_list([row["ids"] for row in rows], torch.int64, device=device),
        **{name: torch.tensor([row[name] for row in rows], device=device) for name in "ab"},
    }
    return Record(columns | fields)


def assert_right(batch, gain=None):
    gain = torch.rand(batch.rows, 2, device=batch.device) if gain is None else gain
    model, *others = served(batch.device.type)
    for other in others:
        torch.testing.assert_close(other(batch, gain=gain), model(batch, gain=gain))


def test_every_size(device):
    many = ROWS + [ROWS[1], {**ROWS[0], "ids": [0] * 40}] * 3000
    for rows in (ROWS, ROWS[:2], ROWS[:1], ROWS[1:2], ROWS[2:], [], many):
        assert_right(batch_of(rows, device))


def test_narrow_offsets_strides_and_fields_in_any_order(device):
    batch = batch_of(ROWS, device)
    ids = batch["ids"]
    assert_right(batch_of(ROWS, device, ids=Ragged(ids.content, ids.offsets.int())))
    assert_right(pytree.tree_map(strided, batch), torch.rand(2, 3, device=device).T)
    assert_right(batch[1:], torch.rand(2, device=device).expand(2, 2))
    assert_right(batch[["ids", "b", "a"]])
    assert_right(batch[["b", "a", "ids"]])


def test_inputs_that_differ_from_the_example_are_refused_by_name(device):
    _, program, package = served(device)
    batch, gain = batch_of(ROWS, device), torch.ones(3, 2, device=device)
    ids, a = batch["ids"], batch["a"]
    with pytest.raises(TypeError, match=r"\['a'\] as torch.float32, but it is torch.int64"):
        program(batch_of(ROWS, device, a=a.long()), gain=gain)
    refused = {
        r"args\[0\]\['a'\] as float32, but it is float64": {"a": a.double()},
        r"\['ids'\].content as int64, but it is int32": {
            "ids": Ragged(ids.content.int(), ids.offsets)
        },
        r"\['a'\] with 1 dimensions, but it has 0": {"a": a[0]},
        r"\['a'\] on \w+, but it is on another device": {"a": a.to("meta")},
        r"size\(0\) to be": {"b": a[:2]},
        r"lack args\[0\]\['a'\] and have the extra .*\['a'\].valid": {"a": Masked(a, a > 6)},
        r"have the extra args\[0\]\['c'\]": {"c": a},
    }
    for message, fields in refused.items():
        with pytest.raises((RuntimeError, ValueError), match=message):
            package(batch_of(ROWS, device, **fields), gain=gain)
    with pytest.raises(RuntimeError, match=r"kwargs\['gain'\].size\(1\) to be 2, but it is 3"):
        package(batch, gain=torch.ones(3, 3, device=device))
    with pytest.raises(ValueError, match=r"have a dict as args\[0\], in place of a Record"):
        package(dict(batch.columns), gain=gain)
    with pytest.raises(ValueError, match=r"1 by position and \['gain'\] by keyword, but got 2"):
        package(batch, gain)
    with pytest.raises(ValueError, match=r"lack args\[0\]\['b'\] and have the extra .*'c'"):
        package(Record({"ids": ids, "a": a, "c": a}), gain=gain)
    assert_right(batch)


@pytest.mark.parametrize(
    ("ids", "message"), [([1] * 7, "needs room for 7 items"), ([0, 3], "torch_ops::pool.*range")]
)
def test_an_operators_error_comes_out(device, ids, message):
    *_, package = served(device)
    batch, gain = batch_of([{**ROWS[0], "ids": ids}], device), torch.ones(1, 2, device=device)
    with pytest.raises((RuntimeError, IndexError), match=message):
        package(batch, gain=gain)
    with pytest.raises((RuntimeError, IndexError), match=message):
        package.loader.run(pytree.tree_leaves((batch, gain)))  # as C++ calls it
    assert_right(batch_of(ROWS, device))


class Branching(torch.nn.Module):
    """It calls no operator of the library, and writes to an input."""

    def forward(self, x, total):
        total += x.values.sum()
        return x.values[:2] * (1 if x.rows % 2 else -1)


def test_a_package_refuses_what_tracing_ruled_out_and_writes_to_no_copy(device):
    def inputs(rows, total=None):
        values = torch.ones(rows, device=device)
        return Masked(values, values > 0), torch.zeros(2, device=device) if total is None else total

    rows = {0: torch.export.Dim.DYNAMIC}
    program = torch.export.export(Branching(), inputs(5), dynamic_shapes=([rows, rows], None))
    package = packaged(reloaded(program))
    x, total = inputs(10_001)
    assert (package(x, total).tolist(), total.tolist()) == ([1, 1], [10_001, 10_001])
    with pytest.raises(RuntimeError, match=r"values.size\(0\) to be at least \d, but it is 1"):
        package(*inputs(1))
    with pytest.raises(RuntimeError, match=r"sizes for which .*args\[0\].values.size\(0\)"):
        package(*inputs(4))
    with pytest.raises(RuntimeError, match=r"args\[1\].stride\(0\) to be 1, but it is 2"):
        package(*inputs(3, strided(total)))


class Product(torch.nn.Module):
    def forward(self, a, b):
        return (a * b).sum(axis=-1)


class ProductOfParts(Product):
    def forward(self, *parts):
        return super().forward(Ragged(*parts[:2]), Ragged(*parts[2:]))


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("model", [Product, ProductOfParts])
def test_a_tensor_that_stands_twice_in_the_example_is_two_inputs(device, model, strict):
    def inputs(*columns):
        return columns if model is Product else tuple(pytree.tree_leaves(columns))

    x, y, z = (
        Ragged.from_list(lists, device=device)
        for lists in ([[1, 2], [3]], [[10, 20], [30]], [[1], [2, 3]])
    )
    example = inputs(x, x)
    shapes = dynamic_shapes(example) if model is Product else None
    program = torch.export.export(model(), example, dynamic_shapes=shapes, strict=strict).module()
    assert program(*inputs(x, y)).tolist() == [50, 90]
    with pytest.raises(RuntimeError, match="lists must have the same length"):
        program(*inputs(x, z))


def selecting(x, words, cut, gain):
    """Its sizes depend on data, and its rows have no size of their own among the inputs."""
    first = gain[None, None].expand(x.shape[0], -1, -1)
    kept = x[x.num() > cut] * gain
    return kept, x.flatten(0, 1), x.windows(2), torch.cat([first, x], 1), text.length(words)


def test_a_package_selects_lists_of_any_size_and_keeps_to_its_constants(device):
    def inputs(counts, cut=1):
        counts = torch.tensor(counts, dtype=torch.int64, device=device)
        x = Ragged.from_counts(torch.rand(int(counts.sum()), 2, device=device), counts)
        return x, Strings.from_list(["ab", "c"], device=device), cut, torch.rand(2, device=device)

    program = reloaded(export(Calling(selecting), inputs([3, 0, 2])))
    package = packaged(program)
    for counts in ([], [0], [1], [2], [1, 4, 0, 3]):
        x, words, *others = inputs(counts)
        given = x, words[torch.tensor([1, 0], device=device)], *others  # now a view of strings
        expected = [part.tolist() for part in selecting(*given)]
        for model in (program.module(), package):
            assert [part.tolist() for part in model(*given)] == expected
    with pytest.raises(ValueError, match=r"has args\[2\] = 1 built in, but got 2"):
        package(*inputs([1], cut=2))


def test_an_exported_pool_by_head_takes_one_id_or_none(device):
    def inputs(lists):
        ids = Ragged.from_list(lists, torch.int64, device=device)
        return ids, Ragged(torch.rand(len(ids.content), 2, device=device), ids.offsets)

    table = torch.rand(3, 2, 4, device=device)
    model = Calling(lambda ids, weights: pool(table, ids, weights=weights))
    program = export(model, inputs([[0, 1, 1], [], [2]])).module()
    for given in map(inputs, ([], [[]], [[2]])):
        torch.testing.assert_close(program(*given), model(*given))


def test_a_package_slices_a_column_whose_size_equals_another(device):
    def model(words, flags, other):
        return words[:-2], words[flags], words[other > 3], words[1:]

    def inputs(count):
        words = Strings.from_list(["a", None, *["bc"] * count], device=device)
        numbers = torch.arange(words.rows, device=device)
        return words, numbers != 2, Masked(numbers, numbers > 0)

    package, given = packaged(export(Calling(model), inputs(3))), inputs(6)
    assert [x.tolist() for x in package(*given)] == [x.tolist() for x in model(*given)]


def test_a_package_slices_the_rows_of_any_batch(device):
    def model(x):
        steps = x[1:].sum(axis=-1) - x[:-1].sum(axis=-1)
        return x[1:], x[-2:], x[1:3].num(), x[:-1], steps

    def lists(rows):
        return Ragged.from_list([[1.0] * n for n in range(rows)], torch.float32, device=device)

    package = packaged(export(Calling(model), (lists(5),)))
    for x in map(lists, (0, 1, 2, 7)):
        assert [y.tolist() for y in package(x)] == [y.tolist() for y in model(x)]


def test_guards_that_call_min_and_max_compile(device):
    x = Ragged.from_list([[1.0, 2.0], [3.0], [], [4.0]], device=device)
    program = export(Calling(lambda x: x[1:].sum(axis=-1) - x[:-1].sum(axis=-1)), x)
    assert "min(" in str(program._guards_code)
    guards = program.module()._guards_fn

    @torch.compile(backend="eager", fullgraph=True)
    def total(values, offsets):
        guards(values, offsets)
        return values.sum()

    assert total(*pytree.tree_leaves(x)) == 10


def test_an_empty_batch_has_no_first_or_last_row(device):
    encoder = torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True, device=device).eval()

    def forward(x, t):
        ends = t[:1] * 2, t[-1:] * 2, x.flatten()[:1] * 2
        return *ends, t[1:] - t[:-1], t.sum(0) + t[1:].shape[0], encoder(t[:, None].repeat(1, 3, 1))

    def inputs(rows):
        counts = torch.full((rows,), 2, device=device)
        x = Ragged.from_counts(torch.rand(2 * rows, device=device), counts)
        return x, torch.rand(rows, 4, device=device)

    model = Calling(forward)
    model.encoder = encoder.requires_grad_(False)
    program = export(model, inputs(5))
    for served in (program.module(), packaged(reloaded(program))):
        for given in map(inputs, (0, 1, 3)):
            torch.testing.assert_close(served(*given), model(*given))


def test_dims_of_your_own_allow_an_empty_batch_on_request(device):
    def inputs(rows):
        return Ragged.from_list([[1.0]] * 2, device=device), torch.ones(rows, device=device)

    given, shapes = inputs(5), torch.export.ShapesCollection()
    shapes[given[1]] = {0: torch.export.Dim.DYNAMIC}
    model = Calling(lambda x, t: x.sum() + t[1:].shape[0])
    with torch.fx.experimental._config.patch(backed_size_oblivious=True):
        program = torch.export.export(model, given, dynamic_shapes=shapes)
    assert [program.module()(*inputs(rows)).item() for rows in (0, 1, 3)] == [2, 2, 4]


def test_one_row_passes_through_einsum_and_decompositions(device):
    def inputs(rows):
        counts = torch.full((rows,), 2, device=device)
        x = Ragged.from_counts(torch.rand(2 * rows, 4, device=device), counts)
        return x, torch.rand(rows, 4, device=device)

    model = Calling(lambda x, d: torch.einsum("bd,bd->b", x.sum(axis=-1), d))
    program = export(model, inputs(5))
    for other in (packaged(program), program.run_decompositions().module()):
        for given in map(inputs, (0, 1, 3)):
            torch.testing.assert_close(other(*given), model(*given))


def test_a_program_names_an_input_of_another_rank_or_with_no_container(device):
    x = Ragged.from_list([[1.0, 2.0], [3.0]], device=device)
    w = Masked.from_list([1.0, None], device=device)
    program = export(Calling(lambda x, w: (x * w).sum(-1)), (x, w)).module()
    with pytest.raises(TypeError, match=r"args\[0\].content with 1 dimensions, but it has 2"):
        program(x[..., None], w)
    with pytest.raises(ValueError, match=r"lack args\[0\].content"):
        program(x.num(), w.values)
    with pytest.raises(TypeError, match=r"args\[1\] as a tensor, but it is None"):
        export(Calling(torch.mul), (x, w.values)).module()(x, None)


def test_keywords_that_forward_does_not_name_export_or_are_refused_by_name():
    """torch 2.11 cannot leave their sizes open, and 2.16 can."""

    class Any(torch.nn.Module):
        def forward(self, **inputs):
            return inputs["x"] * 2

    try:
        program = export(Any(), (), {"x": Ragged.from_list([[1.0], []])})
        outcome = program.module()(x=Ragged.from_list([[3.0, 4.0]])).tolist()
    except TypeError as error:
        outcome = str(error)
    is_refused = torch.__version__ < "2.16" and "takes by **, which is ['x']" in outcome
    assert is_refused or outcome == [[6, 8]]


def test_a_transformer_exports_on_lists_padded_to_the_longest(device):
    class Encoder(torch.nn.TransformerEncoderLayer):
        def forward(self, x):
            encoded = super().forward(x.to_padded(), src_key_padding_mask=x.padding_mask())
            return Ragged.from_padded(encoded, x.num())

    def batch(*counts):
        vectors = torch.randn(sum(counts), 8, device=device)
        return Ragged.from_counts(vectors, torch.tensor(counts, device=device))

    model = Encoder(8, 2, 16, batch_first=True).to(device).eval()
    program = export(model, batch(2, 1)).module()
    for x in (batch(1), batch(1, 1), batch(5), batch(3, 0, 4)):
        torch.testing.assert_close(program(x).flatten(), model(x).flatten())
