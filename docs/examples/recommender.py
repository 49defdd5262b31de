"""A two-tower recommender from raw keys: trained with sparse gradients, exported and served.

It learns which genres go with a cast and a year. Give it a Parquet file with those columns, or let
it make up its data. It trains on the first movies and scores the last, whose actors and years it
has often never seen. Under `torchrun` it trains with DistributedDataParallel.
"""

import argparse
import gc
import io
import os
import random
from collections.abc import Callable

import pyarrow as pa
import pyarrow.parquet as pq
import torch
import torch.distributed as dist
import torch.distributed.nn  # now: imported later, by DDP, it would keep the process group alive
from torch import Tensor, nn

import torch_ops
from torch_ops import Record, Vocabulary, dynamic_shapes, from_arrow, mark_dynamic, pool

# With a schema, every batch has one structure, and so fits one graph and one exported program.
SCHEMA = pa.schema(
    {"cast": pa.list_(pa.string()), "year": pa.int64(), "genres": pa.list_(pa.string())}
)
TRAINING_SHARE = 0.8


def rows_for(vocab: Vocabulary) -> int:
    return len(vocab) + vocab.unknown_buckets


class Recommender(nn.Module):
    def __init__(
        self, movies: Record, group: dist.ProcessGroup | None = None, sparse: bool = True
    ) -> None:
        super().__init__()
        width, self.sparse = 16, sparse
        # Rare actors share buckets with unseen ones, so that those rows are trained too.
        self.actors = Vocabulary.fit(
            movies["cast"], min_frequency=2, unknown_buckets=64, group=group
        )
        self.years = Vocabulary.fit(movies["year"], group=group)  # an unseen one gets -1: zeros
        self.genres = Vocabulary.fit(movies["genres"], group=group)
        self.actor_table = nn.EmbeddingBag(rows_for(self.actors), width, sparse=sparse)
        self.year_table = nn.Embedding(rows_for(self.years), width, sparse=sparse)
        self.genre_table = nn.Embedding(rows_for(self.genres), width, sparse=sparse)
        self.attention = nn.Linear(width, 1, bias=False)
        for table in (self.actor_table, self.year_table, self.genre_table):
            nn.init.normal_(table.weight, std=0.1)

    def forward(self, movies: Record) -> Tensor:
        """How well each movie's genres go with its cast and year."""
        cast = self.actor_table(self.actors(movies["cast"]))
        year = pool(self.year_table.weight, self.years(movies["year"]), sparse=self.sparse)
        genres = self.genre_table(self.genres(movies["genres"].fill_none([], axis=0)))
        attended = (genres * self.attention(genres).softmax()).sum(axis=-1)
        return ((cast + year) * attended).sum(1)


def made_up_table(rows: int) -> pa.Table:
    rng = random.Random(0)
    kinds = [rng.randrange(8) for _ in range(rows)]
    cast = [
        [f"actor {kind}.{int(rng.random() ** -1)}" for _ in range(rng.randrange(7))]
        for kind in kinds
    ]
    years = [2000 + 24 * row // rows for row in range(rows)]
    return pa.table({"cast": cast, "year": years, "genres": [[f"genre {kind}"] for kind in kinds]})


def load(table: pa.Table, device: str) -> Record:
    return from_arrow(table.select(SCHEMA.names), device=device, schema=SCHEMA, records=True)


def margins(score: Callable[[Record], Tensor], movies: Record) -> Tensor:
    """By how much each movie scores its own genres above those of another."""
    others = movies["genres"][torch.randperm(movies.rows, device=movies.device)]
    both = torch_ops.concatenate([movies, movies.with_field("genres", others)])
    own, other = score(mark_dynamic(both.compact())).chunk(2)
    return own - other


def train(model: nn.Module, movies: Record, steps: int) -> list[float]:
    """Each batch has a size of its own."""
    rng = random.Random(0)
    optimizer = torch.optim.Adagrad(model.parameters(), lr=0.2)  # for sparse and dense gradients
    losses = []
    for _ in range(steps):
        rows = torch.randint(movies.rows, (rng.randint(64, 256),), device=movies.device)
        loss = nn.functional.softplus(-margins(model, movies[rows])).mean()
        optimizer.zero_grad()
        loss.backward()
        with torch.sparse.check_sparse_tensor_invariants(False):  # or Adagrad warns of the default
            optimizer.step()
        losses.append(loss.item())
    return losses


def export(model: Recommender, example: Record) -> bytes:
    """The program holds the vocabularies, and takes a batch of any size."""
    inputs, saved = (example.compact(),), io.BytesIO()
    program = torch.export.export(model, inputs, dynamic_shapes=dynamic_shapes(inputs))
    torch.export.save(program, saved)
    return saved.getvalue()


@torch.no_grad()
def serve(model: Recommender, program: bytes, movies: Record) -> str:
    served = torch.export.load(io.BytesIO(program)).module()
    torch.testing.assert_close(served(movies), model(movies))
    unseen = (model.actors(movies["cast"]).flatten() >= len(model.actors)).float().mean()
    right = (margins(served, movies).sign().mean() + 1) / 2
    return (
        f"The exported model gives the same scores for {movies.rows} new movies, with "
        f"{unseen:.0%} of their actors unknown. It ranks {right:.0%} of their genres first."
    )


def run(options: argparse.Namespace, group: dist.ProcessGroup | None) -> None:
    table = pq.read_table(options.file) if options.file else made_up_table(4000)
    split = int(TRAINING_SHARE * len(table))
    shard = slice(split) if group is None else slice(group.rank(), split, group.size())
    movies = load(table[shard], options.device)

    torch.manual_seed(0)
    # NCCL does not reduce sparse gradients, and gloo can crash when it does.
    model = Recommender(movies, group, sparse=group is None).to(options.device)
    trained = model if group is None else nn.parallel.DistributedDataParallel(model)
    if not options.eager:
        trained = torch.compile(trained, fullgraph=group is None, dynamic=True)
    losses = train(trained, movies, options.steps)
    checksum = sum(parameter.sum().item() for parameter in model.parameters())
    print(
        f"{len(model.actors)} actors; loss {losses[0]:.3f} -> {losses[-1]:.3f}; "
        f"weights {checksum:.6f}\n",
        end="",
    )
    if group is None:
        print(serve(model, export(model, movies), load(table[split:], options.device)))


def main() -> None:
    has_gpu = torch.cuda.is_available() and torch_ops.has_cuda()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cuda" if has_gpu else "cpu")
    parser.add_argument("--eager", action="store_true", help="do not compile")
    options = parser.parse_args()
    if "RANK" not in os.environ:
        run(options, None)
        return
    if options.device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if options.device == "cuda" else "gloo")
    run(options, dist.group.WORLD)
    # Gloo's threads stop only when nothing holds the group, and one that frees a tensor while
    # Python exits aborts the process.
    gc.collect()
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
