"""Containers in checkpoints, quantized layers and Lightning, and as results."""

import dataclasses
import functools

import numpy as np
import pytest
import torch
from support import Calling, assert_same, compile_counting, tensor
from support.modelling import assert_same_with_gradients, lists_of, numbers
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

import torch_ops
from torch_ops import Masked, Ragged, Record, Strings, Vocabulary, attention, collate


@pytest.mark.parametrize("backend", [None, "aot_eager", "inductor"])
def test_checkpoint_takes_containers(device, backend):
    linear = nn.Linear(4, 4).to(device, torch.float64)

    def block(x, extra):
        x = x + attention(x, x, linear(x)).softmax(1)
        return x * extra["scale"], x.max(axis=1)

    def model(x, call):
        extra = Record.from_fields({"scale": x.mean(axis=1)})
        y, peaks = call(block, x, extra)
        z, _ = call(block, y - peaks, extra)
        return z.sum(axis=1).fill_none(0)

    def saving(x):
        return model(x, functools.partial(checkpoint, use_reentrant=False))

    x = lists_of([3, 0, 2], 4, device=device, missing=[0])
    function = saving if backend is None else compile_counting(saving, backend)[0]
    expected = model(x, lambda function, *arguments: function(*arguments))
    assert_same_with_gradients(function(x), expected, [numbers(x), linear.weight])


@pytest.mark.parametrize("dtype", [torch.qint8, torch.float16], ids=str)
def test_dynamically_quantized_linear(dtype):
    model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
    model = torch.ao.quantization.quantize_dynamic(model, {nn.Linear}, dtype)
    x = lists_of([3, 0, 2], 4, dtype=torch.float32, missing=[1]).detach()
    with torch.no_grad():
        torch.testing.assert_close(model(x).flatten(axis=None), model(x.flatten(axis=None)))


@pytest.mark.parametrize("precision", ["32-true", "bf16-true", "bf16-mixed"])
def test_lightning(device, precision):
    lightning, pa = pytest.importorskip("lightning"), pytest.importorskip("pyarrow")
    event = pa.struct({"tag": pa.string(), "share": pa.float32()})
    schema = pa.schema({"events": pa.list_(event), "wanted": pa.float32()})
    samples = [
        {"events": [{"tag": "ab"[row % 2], "share": 0.5}] * (row % 3 + 1), "wanted": row % 2}
        for row in range(16)
    ]
    losses = []

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.tags, self.table = Vocabulary(["a", "b"]), nn.Embedding(2, 3)
            self.shares, self.head = nn.Linear(1, 3), nn.Linear(3, 1)

        def training_step(self, batch):
            events = batch["events"]
            x = self.table(self.tags(events["tag"])) + self.shares(events["share"].unsqueeze(-1))
            loss = functional.mse_loss(self.head(x.mean(1)).squeeze(-1), batch["wanted"])
            self.log("loss", loss, on_epoch=True, batch_size=events.rows)
            losses.append(loss.item())
            return loss

        def configure_optimizers(self):
            return torch.optim.Adam(self.parameters(), 0.05)

    loader = torch.utils.data.DataLoader(
        samples, 8, collate_fn=functools.partial(collate, schema=schema)
    )
    quiet = dict.fromkeys(
        ("logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"), False
    )
    trainer = lightning.Trainer(
        accelerator=device, devices=1, precision=precision, max_epochs=20, **quiet
    )
    trainer.fit(Model(), loader)
    assert losses[-1] < losses[0] / 4


def test_only_a_cast_can_be_assigned():
    x = Ragged.from_list([[1.0], []])
    for name, value in (("content", x.content * 2), ("offsets", x.offsets.int()), ("other", None)):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(x, name, value)


def test_a_single_masked_number_is_usable(device):
    x = Ragged.from_list([[1.0, 4.5], []], device=device).requires_grad_()
    best = x.max()
    assert (best.item(), float(best), int(best), bool(best > 5)) == (4.5, 4.5, 4, False)
    assert f"{best:.2f}" == "4.50"
    (best * 2).backward()
    assert x.grad.tolist() == [[0, 2], []]
    for function in (Masked.item, float, int, bool, Masked.backward):
        with pytest.raises(ValueError, match="the number is missing"):
            function(x[1:].max())
        with pytest.raises(TypeError, match="needs one number"):
            function(x.max(-1))


def test_item_compiles_and_exports(device):
    def longest(x):
        return x * x.max().item()

    x = Ragged.from_list([[1, 4], []], device=device)
    program = torch_ops.export(Calling(longest), x).module()
    for function in (compile_counting(longest, "aot_eager")[0], program):
        assert function(x).tolist() == [[4, 16], []]
        with pytest.raises(RuntimeError, match="missing|Runtime assertion"):
            function(Ragged(x.content, x.offsets * 0))


def test_numpy_gets_numbers_or_an_error(device):
    x = Ragged.from_list([[1.0, 2.0], [3.0, 4.0]], device=device)
    assert_same(np.asarray(x), x.tolist())
    assert np.asarray(x.max(-1), np.int8).tolist() == [2, 4]
    assert np.asarray(x.max()).shape == ()
    for column, error, message in (
        (x[x > 1], ValueError, "call to_padded or flatten first"),
        (x.mask(x > 1), ValueError, "cannot hold missing numbers"),
        (x[x > 2].max(-1), ValueError, "cannot hold missing numbers"),
        (Ragged.from_list([["a"]]), TypeError, "needs numbers"),
        (Record.from_list([{"a": 1}]), TypeError, "choose one of the fields"),
    ):
        with pytest.raises(error, match=message):
            np.asarray(column)


def test_from_tensors(device):
    parts = [torch.randn(count, 2, device=device, requires_grad=True) for count in (3, 0, 1)]
    x = Ragged.from_tensors([parts[0], None, *parts[1:]])
    assert (x.shape, x.num().tolist()) == ((4, None, 2), [3, None, 0, 1])
    x.sum().backward()
    assert parts[2].grad.tolist() == [[1, 1]]
    with pytest.raises(ValueError, match=r"shapes \(3, 2\) and \(2, 3\)"):
        Ragged.from_tensors([parts[0], parts[0].T])
    with pytest.raises(ValueError, match=r"use Ragged\.from_tensors"):
        Ragged.from_list(parts)


def test_shifts(device):
    x = Ragged.from_list([[1, None, 6], []], device=device)
    assert ((x << 2).tolist(), (x >> 1).tolist()) == ([[4, None, 24], []], [[0, None, 3], []])
    assert (1 << x).tolist() == (tensor([1, 1], device) << x).tolist() == [[2, None, 64], []]
    assert (Ragged.from_list([[None]], device=device) << 1).tolist() == [[None]]


def test_repr_shows_the_size_and_the_type():
    many = Ragged.from_list([[1]] * 1000)
    assert repr(many).endswith("...], shape=(1000, None), dtype=torch.int64)")
    assert repr(many[:1, :, None]) == "Ragged([[[1]]], shape=(1, None, 1), dtype=torch.int64)"
    assert repr(many.max(-1)).endswith("shape=(1000,), dtype=torch.int64)")
    assert repr(Strings.from_list(["a"] * 7)).endswith("...], shape=(7,))")
    records = Record.from_list([{"a": 1.0, "b": ["x"]}])
    assert repr(records) == "Record([{'a': 1, 'b': ['x']}], dtype={'a': torch.float32, 'b': str})"
