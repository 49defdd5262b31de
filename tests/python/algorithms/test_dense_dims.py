"""Shapes and views of the items, against the same code on a dense batch."""

import numpy as np
import pytest
import torch
from support import Calling, assert_same, compile_counting, tensor
from support.modelling import assert_same_with_gradients, lists_of, numbers
from torch.nn import functional
from torch.utils._pytree import tree_leaves

import torch_ops
from torch_ops import Masked, Merged, Ragged, Strings

CODE = {
    "view": lambda x: x.view(*x.shape[:-1], 2, -1),
    "view with an open length": lambda x: x.view(x.size(0), -1, 3, 8),
    "view with open rows": lambda x: x.view(-1, x.size(1), 24),
    "reshape": lambda x: torch.reshape(x.transpose(2, 3), (*x.size()[:2], -1)),
    "view_as": lambda x: x.flatten(-2).view_as(x),
    "unflatten": lambda x: x.unflatten(-1, (-1, 3)),
    "flatten": lambda x: torch.flatten(x, 2),
    "unsqueeze": lambda x: x.unsqueeze(2).unsqueeze(-1).squeeze(2),
    "squeeze": lambda x: x[..., :1].squeeze(),
    "transpose": lambda x: torch.transpose(x, -1, dim1=-2).contiguous(),
    "permute": lambda x: x.permute(0, 1, -1, 2),
    "movedim": lambda x: x.movedim(2, -1),
    "narrow": lambda x: x.narrow(-1, 1, 2),
    "select": lambda x: torch.select(x, 2, 1),
    "index_select": lambda x: torch.index_select(x, -1, tensor([3, 0], x.device)),
    "chunk": lambda x: x.chunk(2, -1),
    "split": lambda x: (*x.split(4, dim=-1), *torch.split(x, [1, 3], 2)),
    "unbind": lambda x: x.unbind(-2),
    "expand": lambda x: x[..., :1].expand(-1, -1, 4, 5),
    "expand_as": lambda x: x.sum(-1, keepdim=True).expand_as(x),
    "repeat": lambda x: x.repeat(1, 1, 2, 1).repeat_interleave(2, dim=-1),
    "stack": lambda x: (torch.stack([x, x * 2], -1), torch.stack((x, x), dim=2)),
    "pad": lambda x: functional.pad(x, (1, 2, 0, 1), value=0.5),
    "norm": lambda x: (x.norm(dim=-1), x.norm(1, (2, 3), True), torch.norm(x, dim=2)),
    "vector_norm": lambda x: torch.linalg.vector_norm(x, dim=-1, keepdim=True),
    "cosine": lambda x: functional.cosine_similarity(x, x.flip(-1), dim=-1),
    "cross": lambda x: torch.linalg.cross(x[..., :3], x[..., 3:]),
    "gather": lambda x: x.gather(-1, x.argmax(-1, keepdim=True)),
    "one_hot": lambda x: functional.one_hot(x.argmax(-1), 6) * x,
    "bucketize": lambda x: torch.bucketize(x, tensor([-1.0, 0, 1], x.device, x.dtype)) * x,
    "like": lambda x: torch.zeros_like(x) + torch.full_like(x, 2, dtype=torch.int8) * x,
    "casts": lambda x: x.clone().to(dtype=torch.float32).type_as(x).to(x.device, x.dtype),
    "rotation": lambda x: torch.cat((-x[..., x.shape[-1] // 2 :], x[..., :3]), dim=-1),
    "as rows and back": lambda x: (x.view(-1, 4, 6) * 2).view(x.shape),
    "as rows, cast and back": lambda x: (
        x.view(-1, 24).float().contiguous().log_softmax(-1)[:, 1:].double().view(x.size(0), -1, 23)
    ),
    "as rows, joined and back": lambda x: (
        torch.cat([x.view(-1, 24), x.view(-1, 24).relu()], -1).sum(1).view(x.size(0), -1)
    ),
    "expand_as along the lists": lambda x: x.mean(1, keepdim=True).expand_as(x) + 0 * x,
    "as rows": lambda x: (x.view(-1, 24) + 1).sum(0) * x.flatten(2),
}


def dense(result):
    parts = result if isinstance(result, tuple) else (result,)
    return torch.cat([(x.to_regular() if isinstance(x, Ragged) else x).flatten() for x in parts])


@pytest.mark.parametrize("name", CODE)
def test_code_for_a_dense_batch_gives_the_same(device, name):
    x = lists_of([3, 3], 4, 6, device=device)
    actual, expected = CODE[name](x), CODE[name](x.to_regular())
    pairs = zip(actual, expected, strict=True) if type(actual) is tuple else [(actual, expected)]
    for ours, theirs in pairs:
        assert ours.shape == (2, None, *theirs.shape[2:])
    assert_same_with_gradients(dense(actual), dense(expected), [x.content], 1e-6)


@pytest.mark.parametrize("name", CODE)
def test_missing_items_stay_missing_and_do_no_harm(device, name):
    x = lists_of([2, 0, 3], 4, 6, device=device, missing=[1, 2])
    results, expected = (tree_leaves(CODE[name](y), is_leaf=is_lists) for y in (x, x.drop_none()))
    if name != "as rows":
        assert results[0].is_none(1).tolist() == x.is_none(1).tolist()
    flat = [
        torch.cat([y.flatten(axis=None).flatten() for y in part]) for part in (results, expected)
    ]
    assert_same_with_gradients(*flat, [numbers(x)], 1e-6)


def is_lists(x):
    return isinstance(x, Ragged)


def everything(x):
    return [function(x) for function in CODE.values()]


def test_all_of_it_compiles_and_exports(device):
    x, other = (lists_of(counts, 4, 6, device=device).detach() for counts in ([3, 0, 2], [1]))
    compiled, _ = compile_counting(everything, "aot_eager")
    program = torch_ops.export(Calling(everything), x).module()
    for function, batch in ((compiled, torch_ops.mark_dynamic(x)), (program, other)):
        results = (tree_leaves(f(batch), is_leaf=is_lists) for f in (function, everything))
        for actual, expected in zip(*results, strict=True):
            assert_same(actual, expected.tolist(), 1e-6)


MIXING = {
    "view": [lambda x: x.view(-1), lambda x: x.view(2, -1), lambda x: x.view(2, 3, 8)],
    "transpose": [lambda x: x.transpose(1, 2), lambda x: x.transpose(0, -1)],
    "permute": [lambda x: x.permute(0, 2, 1)],
    "chunk": [lambda x: x.chunk(2), lambda x: torch.chunk(x, 3, 1)],
    "unbind": [lambda x: x.unbind(1)],
    "unsqueeze": [lambda x: x.unsqueeze(1), lambda x: x.unsqueeze(-3)],
    "squeeze": [lambda x: x.squeeze(1)],
    "repeat": [lambda x: x.repeat(1, 2, 1), lambda x: x.repeat_interleave(2)],
    "expand": [lambda x: x.expand(2, 3, 8)],
    "stack": [lambda x: torch.stack([x, x]), lambda x: torch.stack([x, x], 1)],
    "norm": [lambda x: x.norm(), lambda x: x.norm(dim=1)],
    "pad": [lambda x: functional.pad(x, (0, 0, 1, 1))],
    "cosine_similarity": [lambda x: functional.cosine_similarity(x, x)],
}


@pytest.mark.parametrize("name", MIXING)
def test_what_would_mix_items_is_refused_by_name(name):
    for function in MIXING[name]:
        with pytest.raises(ValueError, match=f"{name}.* would mix the items"):
            function(lists_of([3, 3], 8))


def test_shapes():
    x = lists_of([3, 0], 8)
    assert (x.shape, x.size(1), x.size(-1), x.ndim) == ((2, None, 8), None, 8, 3)
    assert Ragged.from_list([[["a"]]]).shape == (1, None, None)
    assert lists_of([0], 8)[:0].compact().view(0, None, -1, 2).shape == (0, None, 4, 2)
    with pytest.raises(ValueError, match="must keep the rows of lists: expected 2, but got 4"):
        x.view(4, None, 8)
    with pytest.raises(TypeError, match="needs numbers"):
        Ragged.from_counts(Strings.from_list(["a"]), torch.tensor([1])).unsqueeze(-1)


def test_a_masked_moves_its_mask_with_its_cells(device):
    x = Masked.from_list([[1, 2], None, [5, 6]], device=device)
    assert x.view(3, 1, 2).tolist() == [[[1, 2]], None, [[5, 6]]]
    assert x.transpose(0, 1).tolist() == [[1, None, 5], [2, None, 6]]
    assert x.view(-1).tolist() == x.flatten().tolist() == [1, 2, None, None, 5, 6]
    assert [part.tolist() for part in x.mask(x > 1).unbind(1)] == [[None, None, 5], [2, None, 6]]
    assert x.unsqueeze(0).tolist() == [[[1, 2], [None, None], [5, 6]]]


def test_merged_lists_are_flat_for_all_that_looks_across_items(device):
    x = lists_of([2, 0, 1], 4, device=device)
    rows, flat = x.view(-1, 4), x.flatten(0, 1)
    assert isinstance(rows, Merged)
    assert rows.shape == (None, 4)
    other = torch.randn_like(flat)
    for function in (
        lambda y: y.softmax(0),
        lambda y: torch.cumsum(2 * y, 0),
        lambda y: y[1:],
        lambda y: y[y[:, 0] > 0],
        lambda y: torch.cat([y, y]),
        lambda y: other.T @ y,
    ):
        assert_same(function(rows).tolist(), function(flat).tolist(), 1e-9)
    # Other lengths with as many items pair up as the flat tensors do.
    regrouped = lists_of([1, 2], 4, device=device)
    product = (rows * regrouped.view(-1, 4) + other).view(x.shape)
    torch.testing.assert_close(product.flatten(0, 1), flat * regrouped.flatten(0, 1) + other)


BY_ROW = {
    "a loss": lambda y, ids: functional.cross_entropy(y, ids, reduction="none"),
    "a table": lambda y, ids: torch.arange(4.0, device=y.device)[ids],
    "gather": lambda y, ids: functional.log_softmax(y, dim=-1).gather(1, ids[:, None]).squeeze(1),
    "max": lambda y, ids: y.max(-1)[0] + torch.max(y, dim=1).indices,
    "einsum": lambda y, ids: torch.einsum("nd,nd->n", y, y.roll(1, -1)),
    "squeeze": lambda y, ids: y.median(-1, keepdim=True).values.squeeze() + y.sum(axis=-1),
    "a weight like it": lambda y, ids: y @ torch.ones(4, device=y.device).type_as(y),
    "operators": lambda y, ids: 2 ** (abs(ids - 2) % 3 // 1),
    "where": lambda y, ids: torch.where(ids > 1, y[..., 0], 0).to(torch.float32),
}


@pytest.mark.parametrize("name", BY_ROW)
def test_a_result_with_a_row_per_item_goes_back_into_its_own_lists(device, name):
    """Four items would also fill two rows of two."""
    x = lists_of([3, 1], 4, device=device)
    ids = Ragged.from_list([[0, 3, 1], [2]], device=device)
    expected = BY_ROW[name](x.flatten(0, 1), ids.flatten()).tolist()
    result = BY_ROW[name](x.view(-1, 4), ids.view(-1)).view(2, -1)
    assert_same(result, [expected[:3], expected[3:]], 1e-6)
    nested = Ragged.from_counts(x, tensor([1, 1], device))[1:]
    result = BY_ROW[name](nested.view(-1, 4), ids[1:].view(-1)).view(1, -1, -1)
    assert_same(result, [[expected[3:]]], 1e-6)


def test_work_across_merged_rows_gives_a_tensor_even_if_sizes_coincide(device):
    rows = lists_of([3, 1], 4, device=device).view(-1, 4)
    eye = torch.eye(4, device=device, dtype=torch.float64)
    results = (rows.sum(0), rows.mean(dim=-2), rows.transpose(0, 1), eye @ rows, eye.to(rows))
    for result in (*results, rows[rows[:, 0] < 99], rows[:4], rows[0]):
        assert type(result) is torch.Tensor


def test_expand_fills_the_lists_or_raises(device):
    x = Ragged.from_list([[1.0, None, 3.0], [], [4.0]], device=device)
    total = x.sum(1, keepdim=True)
    assert total.expand_as(x).tolist() == [[4, 4, 4], [], [4]]
    with pytest.raises(ValueError, match="expand_as"):
        total.expand(x.shape)
    with pytest.raises(RuntimeError, match="same length"):
        x[:, :1].expand_as(x)


def blocks():
    transformers = pytest.importorskip("transformers")
    from transformers.models.bert import modeling_bert as bert
    from transformers.models.gpt2 import modeling_gpt2 as gpt2
    from transformers.models.llama import modeling_llama as llama

    sizes = {"hidden_size": 8, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.BertConfig(**sizes)
    first, second = bert.BertIntermediate(config), bert.BertOutput(config)
    feed_forward = Calling(lambda x: second(first(x), x))
    feed_forward.parts = torch.nn.ModuleList([first, second])
    return {
        "Llama's MLP": llama.LlamaMLP(transformers.LlamaConfig(**sizes)),
        "Llama's norm": llama.LlamaRMSNorm(8),
        "BERT's MLP": feed_forward,
        "BERT's head": bert.BertPredictionHeadTransform(config),
        "GPT-2's MLP": gpt2.GPT2MLP(16, transformers.GPT2Config(n_embd=8, n_head=2)),
    }


@pytest.mark.parametrize(
    "name", ["Llama's MLP", "Llama's norm", "BERT's MLP", "BERT's head", "GPT-2's MLP"]
)
def test_modules_of_transformers_run_unchanged(device, name):
    module = blocks()[name].to(device).eval()
    x = lists_of([3, 0, 2], 8, device=device, dtype=torch.float32, missing=[1])
    expected = module(x.flatten(axis=None)[None])[0]
    inputs = [numbers(x), *module.parameters()]
    for function in (module, compile_counting(module, "aot_eager")[0]):
        assert_same_with_gradients(function(x).flatten(axis=None), expected, inputs, 1e-5)
    program = torch_ops.export(module, x.detach()).module()
    assert_same(program(x.detach()[2:]), module(x[2:]).tolist(), 1e-5)


@pytest.mark.parametrize("shape", [(1, 2), (3, 3), (16, 1)])
def test_a_narrow_matrix_on_many_items(device, shape):
    items = torch.randn(2**18, shape[0], dtype=torch.float64, device=device, requires_grad=True)
    matrix = torch.randn(shape, dtype=torch.float64, device=device, requires_grad=True)
    lists = Ragged(items, torch.arange(0, 2**18 + 1, 4, device=device))
    ours, theirs = (
        (result, *torch.autograd.grad(result.sin().sum(), (items, matrix)))
        for result in ((lists @ matrix).content, items @ matrix)
    )
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize(
    "take", [lambda x, at: x.gather(1, at), lambda x, at: torch.take_along_dim(x, at, 1)]
)
@pytest.mark.parametrize("width", [1, 2, 3, 4])
def test_an_index_beside_a_mask_keeps_its_width(device, take, width):
    dense, valid = torch.randn(3, 3, device=device), tensor([True, False, True], device)
    index = torch.randint(3, (3, width), device=device)
    hidden = Masked(torch.where(valid[:, None], index, 99), valid)
    expected = Masked(take(dense, index), valid).tolist()
    for x, at in ((Masked(dense, valid), index), (dense, hidden), (Masked(dense, valid), hidden)):
        assert take(x, at).tolist() == expected
    with pytest.raises((ValueError, RuntimeError), match="index needs as many rows"):
        take(Masked(dense, valid), index[:1])


def test_gather_repeats_no_index(device):
    x = Ragged.from_counts(torch.arange(6.0, device=device).view(3, 2), tensor([2, 1], device))
    one = torch.ones(1, 1, 1, dtype=torch.int64, device=device)
    for index in (one, one[0], one[0, 0], one.expand(2, 1, 1), (x.sum(1, True) * 0).long()):
        with pytest.raises(ValueError, match="must be the same lists"):
            x.gather(-1, index)
    assert torch.take_along_dim(x, one, -1).tolist() == [[[1.0], [3.0]], [[5.0]]]


def test_merged_rows_as_a_truth_value_and_an_array(device):
    one, two = (Ragged.from_list(x, device=device).view(-1) for x in ([[], [1]], [[1], [2]]))
    assert (bool(one > 0), bool(one > 1)) == (True, False)
    assert np.asarray(two).tolist() == [1, 2]
    with pytest.raises(RuntimeError, match="ambiguous"):
        bool(two)


def test_sort_with_no_dim_is_not_taken_for_a_pair(device):
    x = Ragged.from_list([[3, 1], [5, 4]], device=device)
    for use in (lambda: x.sort(descending=True)[0], lambda: [*x.sort()]):
        with pytest.raises(TypeError, match="gives the values alone"):
            use()
    assert x.sort(axis=-1)[0].tolist() == [1, 3]
