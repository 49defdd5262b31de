"""Random chains of public operations, against the Python model of chain_steps.py.

The data is sliced, nested and masked, and has NaN in every slot that is not visible.
"""

import os
import random
from collections import Counter
from dataclasses import replace

import pytest
import torch
from chain_steps import STEPS, Model, at, each
from support import Rewriting, assert_same, compile_counting, ragged, random_lists
from torch.utils._pytree import tree_leaves, tree_map_only

from torch_ops import Masked, Ragged

CHAINS_PER_SEED = int(os.environ.get("TORCH_OPS_CHAINS", "60"))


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

    def check(self, result):
        context = f"{self.names} of {self.x.tolist()}"
        expected = tree_map_only(torch.Tensor, torch.Tensor.item, self.model.lists)
        assert_same(result, expected, 1e-9, context)
        items = [item for item in self.items() if item.requires_grad]
        if not self.is_smooth or not items:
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


@pytest.mark.parametrize("seed", range(12))
def test_values_and_gradients(device, seed):
    rng = random.Random(seed)
    for _ in range(CHAINS_PER_SEED):
        chain = Chain(rng, device)
        chain.check(chain.run(chain.x))


def test_every_step_is_drawn_and_most_gradients_are_compared():
    rng = random.Random(0)
    chains = [Chain(rng, "cpu") for _ in range(300)]
    drawn = Counter(name for chain in chains for name in chain.names)
    assert set(drawn) == {step.__name__ for step in STEPS}
    assert sum(chain.is_smooth and bool(chain.items()) for chain in chains) > 150


@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@pytest.mark.parametrize("seed", range(int(os.environ.get("TORCH_OPS_COMPILED_CHAINS", "10"))))
def test_compiled(device, seed, dynamic):
    rng = random.Random(f"compiled {seed}")
    chain = Chain(rng, device)
    while len(chain.items()) < 3:
        chain = Chain(rng, device)
    backend = "inductor" if seed < 2 else Rewriting()
    chain.check(compile_counting(chain.run, backend, dynamic=dynamic)[0](chain.x))
