"""A two-tower recommender on lists of strings, trained as one compiled graph.

It learns which genres go with a cast. Give it a Parquet file with `cast` and `genres` columns, or
let it make up its data. Under `torchrun` it trains with DistributedDataParallel.
"""

import argparse
import os
import random

import torch
import torch.distributed as dist
from torch import Tensor, nn

import torch_ops
from torch_ops import Ragged, Vocabulary, from_arrow, mark_dynamic, take


class Tower(nn.Module):
    """One vector per list of strings. A list with no known string pools to 0."""

    def __init__(self, vocab: Vocabulary, width: int) -> None:
        super().__init__()
        self.vocab = vocab
        self.embedding = nn.Embedding(len(vocab), width)
        self.attention = nn.Linear(width, 1, bias=False)
        self.output = nn.Linear(3 * width, width)

    def pool(self, lists: Ragged) -> Tensor:
        vectors = take(self.embedding.weight, self.vocab(lists), check=False)  # unknown: missing
        mean = vectors.sum(axis=-1) / vectors.count(axis=-1).clamp_min(1)
        largest = vectors.max(axis=-1).fill_none(0)
        attended = (vectors * vectors.map(self.attention).softmax()).sum(axis=-1)
        return torch.cat((mean, largest, attended), dim=1)

    def forward(self, lists: Ragged) -> Tensor:
        return self.output(self.pool(lists))


class Recommender(nn.Module):
    def __init__(self, actors: Vocabulary, genres: Vocabulary, width: int = 16) -> None:
        super().__init__()
        self.cast, self.genres = Tower(actors, width), Tower(genres, width)

    def forward(self, cast: Ragged, genres: Ragged) -> Tensor:
        """The loss: each cast should score its own genres above those of the row before."""
        query, own = self.cast(cast), self.genres(genres)
        before = take(own, torch.arange(genres.rows, device=own.device) - 1, check=False).values
        return nn.functional.softplus((query * (before - own)).sum(1)).mean()


def made_up_movies(rows: int) -> tuple[Ragged, Ragged]:
    rng = random.Random(0)
    kinds = [rng.randrange(8) for _ in range(rows)]
    cast = [
        [f"actor {kind}.{int(rng.random() ** -1)}" for _ in range(rng.randrange(7))]
        for kind in kinds
    ]
    return Ragged.from_list(cast), Ragged.from_list([[f"genre {kind}"] for kind in kinds])


def read_movies(path: str) -> tuple[Ragged, Ragged]:
    import pyarrow.parquet as pq

    table = from_arrow(pq.read_table(path, columns=["cast", "genres"]))
    return table["cast"].fill_none([], axis=0), table["genres"].fill_none([], axis=0)


def train(model: nn.Module, cast: Ragged, genres: Ragged, steps: int) -> list[float]:
    """Each batch has a size of its own."""
    rng = random.Random(0)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    losses = []
    for _ in range(steps):
        rows = torch.randint(cast.rows, (rng.randint(64, 256),), device=cast.device)
        loss = model(*mark_dynamic((cast[rows], genres[rows])))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    has_gpu = torch.cuda.is_available() and torch_ops.has_cuda()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cuda" if has_gpu else "cpu")
    parser.add_argument("--eager", action="store_true", help="do not compile")
    options = parser.parse_args()
    columns = read_movies(options.file) if options.file else made_up_movies(4000)

    group = None
    if "RANK" in os.environ:
        if options.device == "cuda":
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        dist.init_process_group("nccl" if options.device == "cuda" else "gloo")
        group = dist.group.WORLD
        columns = [column[dist.get_rank() :: dist.get_world_size()] for column in columns]
    cast, genres = (column.to(options.device) for column in columns)

    torch.manual_seed(0)
    vocabs = [Vocabulary.fit(column, min_frequency=2, group=group) for column in (cast, genres)]
    model = Recommender(*vocabs).to(options.device)
    if not options.eager:
        model.compile(fullgraph=True, dynamic=True)
    trained = model if group is None else nn.parallel.DistributedDataParallel(model)
    losses = train(trained, cast, genres, options.steps)
    checksum = sum(parameter.sum().item() for parameter in model.parameters())
    print(
        f"{len(vocabs[0])} actors; loss {losses[0]:.3f} -> {losses[-1]:.3f}; "
        f"weights {checksum:.6f}\n",
        end="",
    )
    if group is not None:
        dist.destroy_process_group()


if __name__ == "__main__":
    main()
