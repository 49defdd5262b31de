"""Losses on lists, against torch's on the present items."""

import pytest
import torch
from support import Calling, compile_counting, tensor
from support.modelling import assert_same_with_gradients, lists_of, numbers
from torch import nn
from torch.nn import functional

import torch_ops
from torch_ops import Masked, Ragged


def class_weights(x):
    return tensor([0.5, 1.0, 2.0], x.device, x.dtype)


def labels(y):
    """With the class 2 ignored."""
    return torch.where(y.argmax(-1) == 2, -100, y.argmax(-1))


LOSSES = {
    "cross entropy": lambda x, y, r: nn.CrossEntropyLoss(reduction=r)(x, labels(y)),
    "weighted classes": lambda x, y, r: functional.cross_entropy(
        x, y.argmax(-1), class_weights(x), ignore_index=1, reduction=r, label_smoothing=0.1
    ),
    "probabilities": lambda x, y, r: functional.cross_entropy(
        x, y.softmax(-1), class_weights(x), reduction=r, label_smoothing=0.1
    ),
    "nll": lambda x, y, r: nn.NLLLoss(class_weights(x), reduction=r)(x.log_softmax(-1), labels(y)),
    "bce": lambda x, y, r: nn.BCELoss(reduction=r)(x.sigmoid(), y.sigmoid()),
    "bce with logits": lambda x, y, r: functional.binary_cross_entropy_with_logits(
        x, y.sigmoid(), y.abs().detach(), reduction=r, pos_weight=class_weights(x)
    ),
    "mse": lambda x, y, r: nn.MSELoss(reduction=r)(x, y),
    "weighted mse": lambda x, y, r: functional.mse_loss(x, y, reduction=r, weight=y.abs()),
    "l1": lambda x, y, r: nn.L1Loss(reduction=r)(x[..., 0], y[..., 0]),
    "smooth l1": lambda x, y, r: nn.SmoothL1Loss(reduction=r, beta=0.5)(x, y),
    "huber": lambda x, y, r: nn.HuberLoss(r, 0.5)(x, y),
    "kl": lambda x, y, r: nn.KLDivLoss(reduction="batchmean" if r == "mean" else r)(
        x.log_softmax(-1), y.softmax(-1)
    ),
}
REDUCTIONS = ["mean", "sum", "none"]


def batch(device, lengths=(4, 0, 5, 3)):
    x = lists_of(lengths, 3, device=device, missing=[1])
    return x, lists_of(lengths, 3, device=device, missing=[5]).detach().compact()


def present(x):
    return x.flatten(axis=None) if isinstance(x, Ragged) else x


@pytest.mark.parametrize("reduction", REDUCTIONS)
@pytest.mark.parametrize("name", LOSSES)
def test_over_the_items_that_both_have(device, name, reduction):
    x, y = batch(device)
    keep = ~(x.is_none(1) | y.is_none(1))
    expected = LOSSES[name](present(x[keep]), present(y[keep]), reduction)
    assert_same_with_gradients(present(LOSSES[name](x, y, reduction)), expected, [numbers(x)])
    rows = [z.flatten(axis=1) for z in (x, y)]
    flat = LOSSES[name](*rows, reduction)
    flat = flat.drop_none() if isinstance(flat, Masked) else flat
    assert_same_with_gradients(flat, expected, [numbers(x)])


def test_all_compile_and_export(device):
    def total(x, y):
        return sum(loss(x, y, r).sum() for loss in LOSSES.values() for r in ("mean", "none"))

    x, y = batch(device)
    compiled, _ = compile_counting(total, "aot_eager", dynamic=True)
    assert_same_with_gradients(compiled(x, y), total(x, y), [numbers(x)])
    program = torch_ops.export(Calling(total), (x.detach(), y)).module()
    x, y = batch(device, [7])
    torch.testing.assert_close(program(x.detach(), y), total(x, y))


def test_the_usual_spelling_for_language_models(device):
    x, y = batch(device)
    expected = functional.cross_entropy(x, labels(y))
    actual = functional.cross_entropy(x.view(-1, x.size(-1)), labels(y).view(-1))
    assert_same_with_gradients(actual, expected, [numbers(x)])


def test_a_label_per_list_and_dimensions_before_the_classes(device):
    x, wanted = lists_of([2, 1], 2, 3, device=device), tensor([[0, 2], [1, 1]], device)
    expected = functional.cross_entropy(present(x).mT, wanted[[0, 0, 1]])
    assert_same_with_gradients(functional.cross_entropy(x, wanted), expected, [x.content])


def test_the_mean_of_many_halves_does_not_overflow(device):
    x = Ragged.from_counts(torch.zeros(99_999, 9, device=device).half(), tensor([99_999], device))
    loss = functional.cross_entropy(x, x.argmax(-1))
    assert (loss.dtype, loss.item()) == (torch.float16, pytest.approx(2.197, abs=1e-2))
    assert functional.mse_loss(x, x + 2).item() == 4


def test_no_items_give_nan_and_no_gradient(device):
    x = lists_of([0, 0], 3, device=device)
    loss = functional.cross_entropy(x, Ragged.from_list([[], []], device=device))
    loss.backward()
    assert loss.isnan()
    assert not x.content.grad.any()


def test_bad_arguments():
    x, y = batch("cpu")
    with pytest.raises(ValueError, match="reduction must be"):
        functional.mse_loss(x, y, reduction="avg")
    with pytest.raises(ValueError, match="a score per class"):
        functional.cross_entropy(x[..., 0], labels(y))
    with pytest.raises(RuntimeError, match="lists must have the same length"):
        functional.cross_entropy(x, labels(y)[:, 1:])


@pytest.mark.parametrize("loss", ["cross_entropy", "mse_loss"])
def test_the_usual_spelling_compiles_and_exports(device, loss):
    def total(x, y):
        return getattr(functional, loss)(x.view(-1, 3), y.view(-1, *y.shape[2:]))

    def inputs(lengths):
        x, y = (lists_of(lengths, 3, device=device).detach() for _ in range(2))
        return x, y.argmax(-1) if loss == "cross_entropy" else y

    program = torch_ops.export(Calling(total), inputs([3, 0, 2])).module()
    for function in (program, compile_counting(total, "aot_eager")[0]):
        given = inputs([1, 4])
        torch.testing.assert_close(function(*given), total(*given))


@pytest.mark.parametrize("loss", [functional.cross_entropy, functional.nll_loss])
@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_plain_scores_with_labels_that_may_be_missing(device, loss, reduction):
    scores = torch.randn(3, 4, device=device, requires_grad=True)
    classes = Masked(tensor([1, 99, 3], device), tensor([True, False, True], device))
    found, expected = (
        loss(scores, y, reduction=reduction) for y in (classes, classes.fill_none(-100))
    )
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y, scores) for y in (found, expected)))
