"""Lists of vectors beside the dense batch that they equal."""

import torch
from torch.testing import assert_close

from support import NAN, offsets_of
from torch_ops import Masked, Ragged


def lists_of(lengths, *item, device="cpu", dtype=torch.float64, missing=()):
    """Random items that require a gradient, with NaN around them and under those `missing`."""
    values = torch.randn(sum(lengths) + 3, *item, device=device, dtype=dtype)
    valid = torch.ones(len(values), dtype=torch.bool, device=device)
    valid[[2 + place for place in missing]] = False
    values[:2], values[-1], values[~valid] = NAN, NAN, NAN
    content = Masked(values.requires_grad_(), valid) if missing else values.requires_grad_()
    return Ragged(content, offsets_of(lengths, device, origin=2))


def numbers(x):
    leaf = x.content
    return leaf.values if isinstance(leaf, Masked) else leaf


def assert_same_with_gradients(actual, expected, inputs, tolerance=1e-9):
    """Two tensors, and their gradients by the inputs."""
    assert_close(actual, expected, rtol=tolerance, atol=tolerance)
    weights = torch.randn_like(expected)
    # In this order, since a compiled backward cannot keep the graph that both may share.
    theirs = torch.autograd.grad(expected, inputs, weights, True, materialize_grads=True)
    ours = torch.autograd.grad(actual, inputs, weights, materialize_grads=True)
    assert_close(ours, theirs, rtol=tolerance, atol=tolerance)
