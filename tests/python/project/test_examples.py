"""The examples in the README and docs."""

import doctest
import re

import adl
import genres
import pytest
import recommender
import torch
from support import ROOT, compile_counting, run_python

from torch_ops import mark_dynamic

EXAMPLES = ROOT / "docs" / "examples"
MOVIES = "wiki_movies_2000_2023.parquet"
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))
    if ">>> " in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_pages(page):
    text = page.read_text().replace("\n```", "\n\n```")
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    failed, attempted = doctest.DocTestRunner(
        optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    ).run(examples)
    assert (failed, attempted > 0) == (0, True)


def test_demo(device):
    assert (
        run_python(EXAMPLES / "demo.py", "--rows", 2000, "--device", device).count("agrees with")
        == 4
    )


def test_demo_on_movies(device, real_data):
    assert (
        run_python(EXAMPLES / "demo.py", real_data / MOVIES, "cast", "--device", device).count(
            "agrees with"
        )
        == 4
    )


def test_recommender_compiles_once_and_matches_eager(device):
    movies = recommender.load(recommender.made_up_table(500), device)
    model = recommender.Recommender(movies).to(device)
    compiled, counter = compile_counting(model, dynamic=True)
    for rows in (50, 1, 2, 333):
        batch = mark_dynamic(movies[:rows].compact())
        grads = [
            torch.autograd.grad(function(batch).sum(), list(model.parameters()))
            for function in (compiled, model)
        ]
        assert grads[0][0].is_sparse
        torch.testing.assert_close(*([grad.to_dense() for grad in each] for each in grads))
    losses = recommender.train(compiled, movies, 40)
    assert losses[-1] < losses[0] / 2
    assert counter.frame_count == 1


def test_recommender_trains_exports_and_serves_movies(device, real_data):
    arguments = (real_data / MOVIES, "--device", device, "--steps=60", "--eager")
    printed = run_python(EXAMPLES / "recommender.py", *arguments)
    first, last, right = re.search(r"loss (\S+) -> (\S+);.*ranks (\d+)%", printed, re.S).groups()
    assert float(last) < 0.8 * float(first)
    assert int(right) > 55


def held_out_losses(capsys):
    printed = capsys.readouterr().out
    return map(float, re.search(r"held-out loss (\S+), and (\S+) without", printed).groups())


def test_genres_learns_from_pairs_of_words(device, capsys):
    genres.main(["--device", device])
    with_titles, without = held_out_losses(capsys)
    assert with_titles < without / 2


def test_genres_on_movies(device, real_data, capsys):
    genres.main([str(real_data / MOVIES), "--device", device])
    with_titles, without = held_out_losses(capsys)
    assert with_titles < without


ADL_RESULTS = [
    (2421, [77067.239]),
    (2773, [167863.299]),
    (1368, [84571.199]),
    (463, [13448.959]),
    (1312, [39005.332]),
    (204, [16949.267, -17.457]),
    (2421, [167825.243]),
    (127, [4225.837]),
]


@pytest.mark.parametrize("number", range(1, 9))
def test_adl_queries(device, real_data, number):
    import pyarrow.parquet as pq

    events = adl.load(pq.read_table(real_data / "hzz_2421.parquet"), device)
    query, (entries, sums) = adl.QUERIES[number - 1], ADL_RESULTS[number - 1]
    compiled, counter = compile_counting(query)
    for result in (query(events), compiled(events)):
        parts = result if isinstance(result, tuple) else (result,)
        assert {len(part) for part in parts} == {entries}
        assert [part.sum().item() for part in parts] == pytest.approx(sums, abs=1e-3)
    assert counter.frame_count == 1
