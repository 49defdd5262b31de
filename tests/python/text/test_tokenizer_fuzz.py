"""No table and no bytes can harm a tokenizer. `make sanitize` runs this too."""

import random

import pytest
import torch
from support import ops
from support.memory import ROUNDS, beside_a_guard_page
from support.tokenizing import TRAINED, both_tokenizers, mixtures, runs

from torch_ops import Strings

CHOICES = {1: 3, 2: 2**13, 3: 6, 4: 6, 5: 2, 6: 2, 9: 5, 10: 2, 11: 2, 18: 40}
"""Settings by their place, and how many values each may have."""


def damaged(rng, table):
    table = table.clone()
    hit = torch.rand(len(table)) < rng.choice((0.001, 0.05, 1))
    kind = rng.random()
    if kind < 0.4:  # the keys stay, and so are still found
        noise = table ^ torch.randint_like(table, 2 ** rng.choice((3, 22, 26)))
    elif kind < 0.7:
        noise = table[torch.randperm(len(table))]
    else:
        noise = torch.empty_like(table).random_(-(2**63), rng.choice((2**63 - 1, -(2**63) + 1)))
    return torch.where(hit, noise, table)


@pytest.mark.parametrize("name", TRAINED)
def test_damaged_tables_and_any_settings(device, name):
    run_damaged(device, name)


@pytest.mark.parametrize("name", TRAINED)
def test_the_same_in_stages(as_on_a_gpu, name):
    run_damaged("cpu", name)


def run_damaged(device, name):
    rng = random.Random(name)
    tok, _ = both_tokenizers(name)
    texts = [
        text.encode()
        for text in (*mixtures(rng, 40), *mixtures(rng, 3, 400), *runs(rng, 6, 300), "the" * 700)
    ]
    column = Strings.from_list([*texts, *(rng.randbytes(n) for n in (1, 3, 90, 900))])
    data = beside_a_guard_page(column.data, True) if device == "cpu" else column.data.to(device)
    bounds = column.starts.to(device), column.stops.to(device)
    for attempt in range(4 * ROUNDS):
        settings = tok.settings.tolist()
        for place in rng.sample(list(CHOICES), attempt % 3):
            settings[place] = rng.randrange(CHOICES[place])
        arguments = data, *bounds, damaged(rng, tok.table).to(device), settings, [-1, 0]
        options = {"spans": rng.random() < 0.5, "split_special_tokens": rng.random() < 0.5}
        tokens, offsets = ops.tokenize(*arguments, **options)
        assert offsets[-1] == len(tokens)
        ops.check_offsets(offsets, len(tokens))
        _, offsets, _ = ops.tokenize.capacity(*arguments, 300, **options)
        ops.check_offsets(offsets, 300)
