"""Attention within lists, against torch's dense attention on each list."""

import attention as example
import pytest
import torch
from support import Calling, assert_same, compile_counting, offsets_of, ops, tensor
from support.modelling import assert_same_with_gradients, lists_of, numbers
from torch import nn
from torch.nn import functional

import torch_ops
from torch_ops import Masked, Ragged, attention, from_nested, mark_dynamic, pool, take

TOLERANCE = {torch.float64: 1e-9, torch.float32: 1e-4, torch.float16: 1e-2, torch.bfloat16: 8e-2}


def list_by_list(q, k, v, causal=False, scale=None):
    """The present items of the result."""
    results = []
    for row in zip(q.drop_none(1), k.drop_none(1), v.drop_none(1), strict=True):
        heads = [part.transpose(0, 1).double() for part in row]
        if len(row[0]) == 0 or len(row[1]) == 0:
            results.append(row[0].new_zeros(*row[0].shape[:2], v.size(-1)))
            continue
        mixed = functional.scaled_dot_product_attention(
            *heads, is_causal=causal, scale=scale, enable_gqa=True
        )
        results.append(mixed.transpose(0, 1).to(q.dtype))
    return torch.cat(results)


def check(q, k, v, **options):
    assert_same_with_gradients(
        attention(q, k, v, **options).flatten(axis=None),
        list_by_list(q, k, v, **options),
        [numbers(x) for x in (q, k, v)],
        TOLERANCE[q.dtype],
    )


@pytest.mark.parametrize("dtype", TOLERANCE, ids=str)
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize(
    "lengths", [[3, 0, 5, 3, 1], [1, 1], [40], [2] * 30 + [700, 0, 150]], ids=len
)
def test_within_lists(device, dtype, causal, lengths):
    check(*[lists_of(lengths, 2, 8, device=device, dtype=dtype) for _ in range(3)], causal=causal)


@pytest.mark.parametrize("dtype", TOLERANCE, ids=str)
@pytest.mark.parametrize(("width", "v_width"), [(8, 8), (5, 3), (4, 12), (200, 200)])
def test_between_lists_with_shared_heads(device, dtype, width, v_width):
    options = {"device": device, "dtype": dtype}
    q = lists_of([2, 3, 0, 0, 30, 1], 4, width, **options, missing=[3])
    k = lists_of([4, 0, 2, 0, 20, 1], 2, width, **options, missing=[0, 26])
    v = lists_of([4, 0, 2, 0, 20, 1], 2, v_width, **options, missing=[0, 26])
    check(q, k, v, scale=0.1)


def test_more_lists_than_one_launch_takes(device):
    values = torch.randn(140_000, 1, 8, device=device)
    x = Ragged.from_counts(values, torch.full((70_000,), 2, device=device))
    pairs = values.view(-1, 2, 8)
    expected = functional.scaled_dot_product_attention(pairs.cpu(), pairs.cpu(), pairs.cpu())
    actual = attention(x, x, x).content.view(-1, 2, 8).cpu()
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4)


def test_missing_items_and_lists(device):
    q, k = (lists_of([3, 2], 1, 4, device=device, missing=[place]) for place in (0, 3))
    result = attention(q, k, k, causal=True)
    assert result.is_none(1).tolist() == [[True, False, False], [False, False]]
    expected = list_by_list(*[q.drop_none()] * 3, causal=True)
    torch.testing.assert_close(attention(q, q, q, causal=True).flatten(axis=None), expected)
    hidden = k.mask(tensor([False, True], device))
    assert attention(q, hidden, hidden).is_none().tolist() == [True, False]
    assert attention(q[:0], k[:0], k[:0]).tolist() == []


def test_deeper_lists_and_one_head(device):
    x = lists_of([2, 0, 3, 1], 4, device=device)
    nested = Ragged(x, offsets_of([2, 1], device, origin=1))
    expected = attention(*[x.unsqueeze(2)] * 3).squeeze(2).tolist()
    assert_same(attention(nested, nested, nested), [expected[1:3], expected[3:]], 1e-9)
    assert_same(functional.scaled_dot_product_attention(x, x, x), expected, 1e-9)


def test_autocast_takes_the_lower_precision(device):
    x = lists_of([3, 2], 2, 8, device=device, dtype=torch.float32)
    with torch.autocast(device, torch.bfloat16):
        result = attention(x, x.bfloat16(), x)
    result.sum().backward()
    assert result.dtype == torch.bfloat16
    assert x.content.grad.isfinite().all()


def test_bad_arguments():
    x = lists_of([3, 2], 4, 8)
    for arguments, options, message in (
        ((x, x[:, 1:], x[:, 1:]), {"causal": True}, "lists must have the same length"),
        ((x, x, x[:, 1:]), {}, "lists must have the same length"),
        ((x, x[1:], x[1:]), {}, "as many lists"),
        ((x, x[:, :, :3], x[:, :, :3]), {}, "must be a multiple of those of k, 3"),
        ((x, x[..., :4], x), {}, "k must be as wide as q"),
        ((x, x.float(), x), {}, "k must be float64"),
        ((x, x.sum(-1), x), {}, r"all \[heads, width\]"),
        ((x, x, x), {"scale": -1}, "scale must be positive"),
    ):
        with pytest.raises((ValueError, RuntimeError), match=message):
            attention(*arguments, **options)
    with pytest.raises(TypeError, match="k must be a Ragged"):
        attention(x, x.content, x)
    with pytest.raises(ValueError, match=r"call torch_ops\.attention"):
        functional.scaled_dot_product_attention(x, x, x)
    with pytest.raises(RuntimeError, match="list 0 has 3 queries and 2 keys"):
        ops.attention(*[x.content] * 3, x.offsets, offsets_of([2, 3]), causal=True)
    derivative = attention(x, x, x).sum()
    for _ in range(2):
        derivative = torch.autograd.grad(derivative, x.content, create_graph=True)[0].square().sum()
    with pytest.raises(NotImplementedError, match="attention has no third derivative"):
        derivative.backward()


@pytest.mark.parametrize("causal", [False, True])
def test_second_and_forward_derivatives(device, causal):
    """With heads that share keys, narrower values, a missing key and an empty list."""
    queries = offsets_of([3, 0, 2], device)
    keys = queries if causal else offsets_of([2, 1, 2], device)
    valid = tensor([True, True, True, False, True], device)

    def attend(q, k, v):
        lists = Ragged(q, queries), Ragged(Masked(k, valid), keys), Ragged(v, keys)
        return attention(*lists, causal=causal, scale=0.7).content

    operands = [
        torch.randn(5, *shape, dtype=torch.float64, device=device, requires_grad=True)
        for shape in ((2, 3), (1, 3), (1, 2))
    ]
    assert torch.autograd.gradcheck(attend, operands, check_forward_ad=True, fast_mode=True)
    assert torch.autograd.gradgradcheck(attend, operands, check_fwd_over_rev=True, fast_mode=True)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16], ids=str)
def test_a_hessian_is_that_of_the_formula(device, dtype):
    items, offsets = torch.randn(3, 1, 2, device=device).to(dtype), offsets_of([3], device)

    def ours(x):
        return attention(*[Ragged(x, offsets)] * 3).content.square().sum()

    def plain(x):
        return ((x[:, 0] @ x[:, 0].T / 2**0.5).softmax(-1) @ x[:, 0]).square().sum()

    found, expected = torch.func.hessian(ours)(items), torch.func.hessian(plain)(items.double())
    assert (found - expected).norm() <= TOLERANCE[dtype] * expected.norm()


def token_lists(device, lengths):
    return Ragged.from_counts(torch.randint(20, (sum(lengths),)), torch.tensor(lengths)).to(device)


@pytest.mark.parametrize("causal", [False, True])
def test_the_example_matches_torchs_encoder_on_the_padded_batch(device, causal):
    ours = example.Encoder(20, 16, heads=2, depth=2, causal=causal).to(device, torch.float64)
    layer = nn.TransformerEncoderLayer(16, 2, 64, 0, "gelu", batch_first=True)
    theirs = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False).to(device, torch.float64)
    theirs.layers.load_state_dict(ours.layers.state_dict())
    ids = token_lists(device, [3, 7, 1, 4])
    padded = ours.words(ids.to_padded()) + ours.places.weight[:7]
    mask = torch.ones(7, 7, dtype=torch.bool, device=device).triu(1) if causal else None
    expected = theirs(padded, mask, ids.padding_mask())[~ids.padding_mask()]
    actual = ours(ids).flatten(axis=None)
    torch.testing.assert_close(actual, expected)
    weights = torch.randn_like(actual)
    gradients = [
        torch.autograd.grad(result, [ours.words.weight, *layers.parameters()], weights)
        for result, layers in ((actual, ours.layers), (expected, theirs.layers))
    ]
    torch.testing.assert_close(*gradients)


def test_the_example_learns(capsys):
    example.main()
    losses = [float(line.rpartition(" ")[2]) for line in capsys.readouterr().out.splitlines()]
    assert losses[-1] < losses[0] / 10


def test_the_example_compiles_once_and_serves_from_a_package(device, tmp_path):
    model = example.Encoder(20, 16, heads=2, depth=1, causal=True).to(device)
    batches = [token_lists(device, lengths) for lengths in ([3, 0, 5], [1], [2, 9, 4, 4])]
    compiled, counter = compile_counting(model)
    for ids in batches:
        results = [f(mark_dynamic(ids)).flatten(axis=None) for f in (compiled, model)]
        assert_same_with_gradients(*results, list(model.parameters()), 1e-3)
    assert counter.frame_count == 1
    program = torch_ops.export(model, token_lists(device, [3, 0, 5]))
    path = torch._inductor.aoti_compile_and_package(program, package_path=str(tmp_path / "a.pt2"))
    served = torch._inductor.aoti_load_package(path)
    for ids in (*batches, batches[0][:0], batches[0][1:2]):
        assert_same(served(ids), model(ids).tolist(), 1e-4)


def test_embeddings_go_into_a_nested_tensor(device):
    table, ids = nn.Embedding(20, 4).to(device), token_lists(device, [2, 0, 3])

    def through(ids):
        return from_nested(table(ids).to_nested() * 2).sum(axis=1)

    expected = 2 * pool(table.weight, ids)
    for function in (through, compile_counting(through, "aot_eager")[0]):
        torch.testing.assert_close(function(ids), expected)
        with pytest.raises((TypeError, RuntimeError), match="nothing missing|assertion failed"):
            function(ids - 30)


@pytest.mark.parametrize("mode", ["sum", "mean", "max"])
@pytest.mark.parametrize("heads", [(4,), (4, 2), (4, 2, 3)], ids=str)
def test_pool_with_a_weight_per_head(device, mode, heads):
    table = torch.randn(6, 4, 2, 3, dtype=torch.float64, device=device, requires_grad=True)
    weights = lists_of([3, 0, 2, 1], *heads, device=device, missing=[4])
    ids = Ragged(tensor([99, 99, 5, -1, 0, 2, 2, 5, 99], device), weights.offsets)
    messages = take(table, ids) * weights.view(*weights.shape, *[1] * (3 - len(heads)))
    reduced = messages.max(axis=1).fill_none(0) if mode == "max" else messages.sum(axis=1)
    counts = messages.count(axis=1).clamp_min(1) if mode == "mean" else 1

    def pooled(ids, weights):
        return pool(table, ids, mode, weights)

    for function in (pooled, compile_counting(pooled, "aot_eager", dynamic=True)[0]):
        inputs = [table, numbers(weights)]
        assert_same_with_gradients(function(ids, weights), reduced / counts, inputs)
    program = torch_ops.export(Calling(pooled), (ids, weights.detach())).module()
    torch.testing.assert_close(program(ids[2:3], weights.detach()[2:3]), pooled(ids, weights)[2:3])


def test_weights_per_head_in_other_calls_and_their_errors(device):
    table, ids = torch.randn(6, 2, 3, device=device), tensor([[0, 5], [1, 1]], device)
    weights = torch.randn(2, 2, 2, device=device)
    expected = (table[ids] * weights[..., None]).sum(1)
    torch.testing.assert_close(pool([table], [ids], weights=[weights]), [expected])
    with pytest.raises(IndexError, match="= 6 is out of range for a length of 6"):
        pool(table, ids + 1, weights=weights)
    with pytest.raises(ValueError, match=r"leading dimensions of a row of the table, \(2, 3\)"):
        pool(table, ids, weights=weights.repeat(1, 1, 2))
    with pytest.raises(ValueError, match="sparse gradient only with one weight"):
        pool(table, ids, weights=weights, sparse=True)


@pytest.mark.parametrize("dtype", [torch.float64, torch.float32, torch.float16], ids=str)
@pytest.mark.parametrize("hidden", ["q", "k", "v", "qk"])
def test_causal_queries_and_keys_go_missing_apart(device, dtype, hidden):
    dense = {name: torch.randn(3, 6, 2, 8, device=device, dtype=dtype) for name in "qkv"}
    keep = {name: torch.rand(3, 6, device=device) > 0.4 * (name in hidden) for name in "qkv"}
    lists, offsets = {}, offsets_of([6, 6, 6], device)
    for name, part in dense.items():
        x = Ragged(part.requires_grad_().flatten(0, 1), offsets)
        lists[name] = x.mask(Ragged(keep[name].flatten(), offsets)) if name in hidden else x
    result = attention(*lists.values(), causal=True)
    assert torch.equal(result.is_none(1).to_regular(), ~keep["q"])
    sees = (keep["k"] & keep["v"])[:, None, None] & torch.ones(6, 6, device=device).tril().bool()
    heads = [part.double().transpose(1, 2) for part in dense.values()]
    expected = functional.scaled_dot_product_attention(*heads, sees).transpose(1, 2)
    expected = (expected * keep["q"][..., None, None]).to(dtype)
    tolerance = max(30 * torch.finfo(dtype).eps, 1e-9)
    actual = result.fill_none(0).to_regular()
    assert_same_with_gradients(actual, expected, list(dense.values()), tolerance)


@pytest.mark.gpu
def test_many_short_lists_need_little_scratch():
    items = torch.randn(2**17, 8, 64, dtype=torch.bfloat16, device="cuda", requires_grad=True)
    x = Ragged(items, torch.arange(0, 2**17 + 1, 2, device="cuda"))
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    attention(x, x, x).sum().backward()
    assert torch.cuda.max_memory_allocated() - before < 2**32


def test_one_query_from_keepdim_is_not_repeated_to_fit_causal_keys(device):
    x = Ragged.from_counts(torch.rand(4, 2, device=device), torch.tensor([3, 1], device=device))
    query = x.mean(1, keepdim=True)
    assert attention(query, x, x).num().tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="same length"):
        attention(query, x, x, causal=True)
