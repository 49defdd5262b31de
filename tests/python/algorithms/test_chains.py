"""Random chains of public operations, against the Python model of chain_steps.py.

The data is sliced, nested and masked, and has NaN in every slot that is not visible.
"""

import os
import random
from collections import Counter

import pytest
from support import (
    COPIES,
    Rewriting,
    cloned,
    compile_counting,
    exported,
)
from support.chain_steps import STEPS
from support.chains import Chain

CHAINS_PER_SEED = int(os.environ.get("TORCH_OPS_CHAINS", "60"))


@pytest.mark.parametrize("seed", range(12))
def test_values_and_gradients(device, seed):
    rng = random.Random(seed)
    for _ in range(CHAINS_PER_SEED):
        chain = Chain(rng, device)
        chain.check(chain.run(chain.x))


@pytest.mark.parametrize("seed", range(4))
def test_intermediate_results_are_copied_and_pickled(device, seed):
    rng = random.Random(f"copied {seed}")
    ways = [way for name, way in COPIES.items() if name != "export"]
    for _ in range(CHAINS_PER_SEED):
        chain = Chain(rng, device)
        x = chain.x.detach()
        for function in chain.functions:
            x = rng.choice(ways)(function(x))
        chain.check(x, gradients=False)


@pytest.mark.parametrize("seed", range(4))
def test_intermediate_results_go_into_and_out_of_exported_programs(device, seed):
    rng = random.Random(f"exported {seed}")
    for _ in range(CHAINS_PER_SEED // 12):
        chain = Chain(rng, device)
        x, chosen = chain.x.detach(), rng.randrange(len(chain.functions))
        for place, function in enumerate(chain.functions):
            if place == chosen:
                x = cloned(x)
                function = exported(function, x)
            x = function(x)
        chain.check(x, gradients=False)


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
