"""Lists of strings to codes to scores to one result per list, eagerly and as one compiled graph."""

import argparse
import random
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import torch

import torch_ops
from torch_ops import Masked, Ragged, Vocabulary, from_arrow, take

Results = tuple[list[float | None], list[float | None]]


def score_lists(vocab: Vocabulary, scores: torch.Tensor, lists: Ragged) -> tuple[Any, Masked]:
    """Each list's total and best score. Unknown strings are left out."""
    scored = take(scores, vocab(lists), check=False)
    return scored.sum(axis=-1), scored.max(axis=-1)


def with_pyarrow(words: pa.Array, scores: pa.Array, lists: pa.Array) -> pa.Table:
    codes = pc.index_in(pc.list_flatten(lists), words)
    items = pa.table({"row": pc.list_parent_indices(lists), "score": scores.take(codes)})
    return items.group_by("row").aggregate([("score", "sum"), ("score", "max")])


def by_row(groups: pa.Table, rows: list[Any]) -> Results:
    """pyarrow's groups, with the rows that it leaves out put back."""
    totals: list[float | None] = [None if row is None else 0.0 for row in rows]
    best: list[float | None] = [None] * len(rows)
    for group in groups.to_pylist():
        totals[group["row"]], best[group["row"]] = group["score_sum"] or 0.0, group["score_max"]
    return totals, best


def with_python(score_of: dict[Any, float], rows: list[Any]) -> Results:
    known = [
        None if row is None else [score_of[word] for word in row if word in score_of]
        for row in rows
    ]
    totals = [None if scores is None else sum(scores) for scores in known]
    return totals, [max(scores) if scores else None for scores in known]


def agree(ours: Results, theirs: Results) -> bool:
    return np.allclose(np.array(ours, float), np.array(theirs, float), rtol=1e-5, equal_nan=True)


def made_up_lists(rows: int) -> pa.Array:
    rng = random.Random(0)
    return pa.array(
        [
            [f"tag-{int(rng.random() ** -1.5)}" for _ in range(rng.randrange(9))]
            for _ in range(rows)
        ],
        pa.list_(pa.string()),
    )


def read_lists(path: str, name: str) -> pa.Array:
    schema = pq.read_schema(path)
    if name not in schema.names:
        raise ValueError(f"{path} has no column {name!r}; it has {', '.join(schema.names)}")
    column = pq.read_table(path, columns=[name])[name].combine_chunks()
    converted = from_arrow(column)
    if not (isinstance(converted, Ragged) and isinstance(converted.content, torch_ops.Strings)):
        raise ValueError(
            f"column {name!r} must hold lists of strings, but its type is {column.type}"
        )
    return column.cast(pa.large_list(pa.large_string()))


def milliseconds(call: Callable[[], Any], device: str) -> float:
    times = []
    for _ in range(5):
        start = time.perf_counter()
        call()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def main() -> int:
    has_gpu = torch.cuda.is_available() and torch_ops.has_cuda()
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", nargs="?", help="a Parquet file; by default, data is made up")
    parser.add_argument("column", nargs="?", help="its column of lists of strings")
    parser.add_argument("--rows", type=int, default=200_000, help="how many lists to make up")
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cuda" if has_gpu else "cpu")
    options = parser.parse_args()
    device = options.device
    if device == "cuda" and not has_gpu:
        parser.error("there is no GPU, or torch_ops was built without CUDA")
    if options.file and not options.column:
        parser.error("a file needs a column name too")
    try:
        column = (
            read_lists(options.file, options.column)
            if options.file
            else made_up_lists(options.rows)
        )
    except (OSError, TypeError, ValueError) as error:
        parser.error(str(error))

    lists = from_arrow(column, device=device)
    vocab = Vocabulary.fit(lists, min_frequency=2)
    scores = torch.rand(len(vocab), generator=torch.Generator().manual_seed(0)).to(device)
    compiled = torch.compile(score_lists, fullgraph=True)

    rows = column.to_pylist()
    score_of = dict(zip(vocab.tolist(), scores.tolist(), strict=True))
    arrow_inputs = (
        vocab.entries.to_arrow().cast(column.type.value_type),
        pa.array(scores.cpu().numpy()),
        column,
    )
    references = {
        "pyarrow": by_row(with_pyarrow(*arrow_inputs), rows),
        "plain Python": with_python(score_of, rows),
    }

    print(
        f"{lists.rows:,} lists of {lists.content.rows:,} strings, "
        f"{len(vocab):,} in the vocabulary, on {device}\n"
    )
    total, best = score_lists(vocab, scores, lists)
    for row, row_total, row_best in zip(
        rows[:5], total[:5].tolist(), best[:5].tolist(), strict=True
    ):
        shown = [None if number is None else round(number, 3) for number in (row_total, row_best)]
        print(f"  sum {shown[0]!s:6} max {shown[1]!s:6} {row!s:.70}")
    print()

    all_agree = True
    for name, job in (("eager", score_lists), ("compiled", compiled)):
        results = tuple(part.tolist() for part in job(vocab, scores, lists))
        verdicts = {peer: agree(results, expected) for peer, expected in references.items()}
        all_agree &= all(verdicts.values())
        took = milliseconds(lambda job=job: job(vocab, scores, lists), device)
        said = ", ".join(
            f"{'agrees' if ok else 'DISAGREES'} with {peer}" for peer, ok in verdicts.items()
        )
        print(f"  {name:13} {took:9.3f} ms   {said}")
    print(f"  {'pyarrow':13} {milliseconds(lambda: with_pyarrow(*arrow_inputs), 'cpu'):9.3f} ms")
    print(
        f"  {'plain Python':13} {milliseconds(lambda: with_python(score_of, rows), 'cpu'):9.3f} ms"
    )
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
