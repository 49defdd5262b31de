"""A classifier from raw movie titles to genres: trained as one graph, exported and served.

Give it a Parquet file with `title` and `genres` columns, or let it make up its data.
"""

import argparse
import random
import tempfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import Tensor, nn

import torch_ops
from torch_ops import Ragged, Strings, Vocabulary, concatenate, from_arrow, mark_dynamic, pool, text

PUNCTUATION = ".,:;!?()\"'"


def load_titles(titles: pa.Array | pa.ChunkedArray, device: str) -> Strings:
    """With a schema, every batch has one structure, and so fits the exported program."""
    return from_arrow(titles, schema=pa.large_string(), device=device)


def terms(titles: Strings) -> Ragged:
    """The lower-case words of each title, and then its pairs of words."""
    words = text.strip(text.split(text.lower(titles)), PUNCTUATION)
    return concatenate([words, text.ngrams(words, 2, " ")], axis=1)


class Classifier(nn.Module):
    """A logit for each genre: its bias, and the weights of the title's known terms."""

    def __init__(self, vocab: Vocabulary, frequencies: Tensor) -> None:
        super().__init__()
        self.vocab = vocab
        self.weights = nn.Parameter(frequencies.new_zeros(len(vocab), len(frequencies)))
        self.bias = nn.Parameter(frequencies.logit(1e-4))

    def forward(self, titles: Strings) -> Tensor:
        return pool(self.weights, self.vocab(terms(titles)), check=False) + self.bias


def made_up_movies(rows: int) -> pa.Table:
    """A word alone tells nothing here: "Last Night" is horror, and "Night Last" is not."""
    rng = random.Random(0)
    pairs = {
        "Last Night": "Horror",
        "Night Last": "Comedy",
        "Love Élan": "Romance",
        "Élan Love": "Drama",
    }
    chosen = rng.choices(list(pairs), k=rows)
    titles = [f"The {rng.choice((pair, pair.upper()))}: Part {rng.randrange(9)}" for pair in chosen]
    return pa.table({"title": titles, "genres": [[pairs[pair]] for pair in chosen]})


def train(model: nn.Module, titles: Strings, labels: Tensor, steps: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), lr=0.02, weight_decay=0)
    for _ in range(steps):
        rows = torch.randint(titles.rows, (256,), device=titles.device)
        loss = loss_of(model(mark_dynamic(titles[rows].compact())), labels[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


def loss_of(logits: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.binary_cross_entropy_with_logits(logits.expand_as(labels), labels)


def export(model: nn.Module, example: Strings, path: Path) -> None:
    inputs = (example,)
    program = torch.export.export(model, inputs, dynamic_shapes=torch_ops.dynamic_shapes(inputs))
    torch.export.save(program, path)


def main(arguments: list[str] | None = None) -> None:
    has_gpu = torch.cuda.is_available() and torch_ops.has_cuda()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?")
    parser.add_argument("--steps", type=int, default=100)
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cuda" if has_gpu else "cpu")
    options = parser.parse_args(arguments)
    table = pq.read_table(options.file) if options.file else made_up_movies(2000)
    titles = load_titles(table["title"], options.device)
    listed = from_arrow(table["genres"], device=options.device)
    genres = Vocabulary.fit(listed, max_size=8)
    labels = pool(torch.eye(len(genres), device=options.device), genres(listed), "max")

    torch.manual_seed(0)
    is_held_out = torch.rand(titles.rows, device=options.device) < 0.2
    seen, seen_labels = titles[~is_held_out], labels[~is_held_out]
    frequencies = seen_labels.mean(0)
    model = Classifier(Vocabulary.fit(terms(seen), min_frequency=3), frequencies)
    train(torch.compile(model, fullgraph=True, dynamic=True), seen, seen_labels, options.steps)

    with tempfile.TemporaryDirectory() as folder:
        export(
            model,
            load_titles(pa.array(["An example", None]), options.device),
            Path(folder, "genres.pt2"),
        )
        served = torch.export.load(Path(folder, "genres.pt2")).module()
    logits = served(titles[is_held_out].compact())
    print(
        f"{len(model.vocab)} terms; held-out loss {loss_of(logits, labels[is_held_out]):.4f}, "
        f"and {loss_of(frequencies.logit(1e-4), labels[is_held_out]):.4f} without the titles"
    )
    for title in ("The LAST NIGHT of the Living Dead", "My Big Wedding!"):
        (best,) = genres.decode(served(load_titles(pa.array([title]), options.device)).argmax(1))
        print(f"{title}: {best}")


if __name__ == "__main__":
    main()
