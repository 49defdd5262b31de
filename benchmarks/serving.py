"""A request with five features, from Python objects to scores, on one CPU thread."""

import random
import tempfile
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader

import torch_ops
from torch_ops import Record, Vocabulary, collate, pool

from .measure import Bench, require_close

WORDS = [f"word {number}" for number in range(1000)]
SINGLE, SEVERAL, WIDTH = ("user", "item"), ("tags", "history"), 16
Row = dict[str, Any]


class Ranker(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.vocab, self.codes = Vocabulary(WORDS), {word: n for n, word in enumerate(WORDS)}
        self.table = nn.Parameter(torch.randn(len(WORDS), WIDTH))
        self.head = nn.Sequential(nn.Linear(4 * WIDTH + 1, 32), nn.ReLU(), nn.Linear(32, 1))

    def forward(self, batch: dict[str, Any]) -> Tensor:
        parts = [pool(self.table, self.vocab(batch[name])) for name in (*SINGLE, *SEVERAL)]
        return self.head(torch.cat([*parts, batch["price"][:, None]], 1))

    def in_plain_python(self, rows: list[Row]) -> Tensor:
        parts = [self.table[torch.tensor([self.codes[row[key]] for row in rows])] for key in SINGLE]
        for key in SEVERAL:
            ids, starts = [], []
            for row in rows:
                starts.append(len(ids))
                ids += [self.codes[word] for word in row[key]]
            bags = torch.tensor(ids), self.table, torch.tensor(starts)
            parts.append(functional.embedding_bag(*bags, mode="sum"))
        return self.head(torch.cat([*parts, torch.tensor([[row["price"]] for row in rows])], 1))


def _rows(count: int) -> list[Row]:
    rng = random.Random(count)
    return [
        {name: rng.choice(WORDS) for name in SINGLE}
        | {name: rng.choices(WORDS, k=rng.randint(1, 10)) for name in SEVERAL}
        | {"price": rng.random()}
        for _ in range(count)
    ]


@torch.no_grad()
def run(bench: Bench) -> None:
    if bench.on_gpu or not bench.wants("request", "1 row"):
        return
    import pyarrow as pa

    types = dict.fromkeys(SINGLE, pa.string()) | {"price": pa.float32()}
    types |= dict.fromkeys(SEVERAL, pa.list_(pa.field("item", pa.string(), nullable=False)))
    schema = pa.schema([pa.field(name, kind, nullable=False) for name, kind in types.items()])
    batched, model = partial(collate, schema=schema), Ranker().eval()
    with tempfile.TemporaryDirectory() as folder:
        program = torch_ops.export(model, batched(_rows(3)))
        path = torch._inductor.aoti_compile_and_package(program, package_path=f"{folder}/model.pt2")
        package = torch._inductor.aoti_load_package(path)

    def request(rows: list[Row]) -> Tensor:
        return package(batched(rows))

    for shape, rows in (("1 row", _rows(1)), ("32 rows", _rows(32))):
        micros, without = (bench.latency(partial(call, rows)) for call in (batched, collate))
        met, target = micros <= 1.2 * without, "≤ 1.2 x without one"
        bench.record("collate by schema", shape, micros, target=target, met=met, without=without)
        require_close(request(rows), model.in_plain_python(rows), 1e-4)
        peers = {"plain Python": bench.latency(partial(model.in_plain_python, rows))}
        bench.against_peers("request", shape, bench.latency(partial(request, rows)), peers, 1)
    loader = DataLoader(Record.from_list(_rows(2**14)), 256, shuffle=True, collate_fn=collate)
    bench.record("DataLoader, per row", "a Record", bench.time(lambda: list(loader)) / 2**14)
