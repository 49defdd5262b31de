"""A random chain of public operations, beside its Python model."""

from dataclasses import replace

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from support import (
    assert_same,
    ragged,
    random_lists,
)
from support.chain_steps import STEPS, Model, at, each
from torch_ops import Masked, Ragged


def numbers_in(x):
    """The tensor behind a column's numbers."""
    if isinstance(x, Ragged):
        return numbers_in(x.content)
    return x.values if isinstance(x, Masked) else x


def with_numbers(x, values):
    if isinstance(x, Ragged):
        return replace(x, content=with_numbers(x.content, values))
    return replace(x, values=values) if isinstance(x, Masked) else values


class Chain:
    def __init__(self, rng, device):
        depth = rng.randint(1, 3)
        missing = rng.choice((0, 0.15))
        lists = random_lists(rng, depth, lambda: rng.uniform(-2, 2), missing, rng.randint(0, 6), 3)
        self.x = ragged(rng, lists, device, torch.float64, depth)
        self.values = numbers_in(self.x).requires_grad_()
        self.model_values = self.values.detach().cpu().requires_grad_()
        slots = with_numbers(self.x, torch.arange(len(self.values), device=device)).tolist()
        lists = at(depth, lambda entry: each(self.model_values.__getitem__, entry), slots)
        self.model = Model(lists, depth, device)
        self.names, self.functions, self.is_smooth = [], [], True
        length = rng.randint(2, 5)
        while len(self.names) < length:
            step = rng.choice(STEPS)
            function, after = step(rng, self.model) or (None, None)
            # Only the last step may leave no lists.
            if function is None or (after.depth == 0 and len(self.names) < length - 1):
                continue
            self.names.append(step.__name__)
            self.functions.append(function)
            self.model = after
            # In torch too, a NaN in a result that is later dropped gives NaN gradients.
            self.is_smooth &= all(item.isfinite() for item in self.items())

    def items(self):
        return [leaf for leaf in tree_leaves(self.model.lists) if isinstance(leaf, torch.Tensor)]

    def run(self, x):
        for function in self.functions:
            x = function(x)
        return x

    def check(self, result, gradients=True):
        context = f"{self.names} of {self.x.tolist()}"
        expected = tree_map_only(torch.Tensor, torch.Tensor.item, self.model.lists)
        assert_same(result, expected, 1e-9, context)
        items = [item for item in self.items() if item.requires_grad]
        if not (gradients and self.is_smooth and items):
            return
        numbers = result if self.model.field_depth is None else result["a"]
        if isinstance(numbers, Ragged):
            numbers = numbers.flatten(None)
        numbers = numbers.drop_none() if isinstance(numbers, Masked) else numbers
        weights = torch.linspace(1, 2, len(numbers), dtype=torch.float64)
        (ours,) = torch.autograd.grad(numbers, self.values, weights.to(numbers.device))
        total = torch.stack(self.items()) @ weights
        (theirs,) = torch.autograd.grad(total, self.model_values, retain_graph=True)
        assert_same(ours, theirs.tolist(), 1e-7, f"the gradient of {context}")
