"""Export, AOTInductor, an outside C++ program, and several processes."""

import re
import sys

import pytest
import torch
from support import ROOT, run, run_python, tensor
from support.deployment import build_cpp_example, export

import torch_ops
from torch_ops import Ragged, Strings, Vocabulary, index_in, take

LISTS = [["green", "mauve"], [], ["red", "green"]]
BATCHES = [(LISTS, [10, 0, 11], [10, 0, 10]), ([["red"]], [1], [1]), ([[]], [0], [0]), ([], [], [])]


class Scorer(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.vocab = Vocabulary(["red", "green"])
        self.scores = torch.nn.Parameter(torch.tensor([1.0, 10.0]))

    def forward(self, lists):
        scored = take(self.scores, self.vocab(lists))
        return scored.sum(-1), scored.drop_none().max(-1).fill_none(0)


def assert_scores(model, device):
    for lists, *expected in BATCHES:
        assert [
            part.tolist() for part in model(Ragged.from_list(lists, str, device=device))
        ] == expected


def test_export_save_and_load(device, tmp_path):
    program = export(Scorer().to(device), Ragged.from_list(LISTS, device=device))
    torch.export.save(program, tmp_path / "model.pt2")
    assert_scores(torch.export.load(tmp_path / "model.pt2").module(), device)


def test_a_program_exported_by_release_0_1_still_loads():
    assert_scores(torch.export.load(ROOT / "tests" / "data" / "scorer_v1.pt2").module(), "cpu")


def test_export_keeps_checks_and_assumes_no_shared_offsets():
    class Add(torch.nn.Module):
        def forward(self, a, b):
            return Ragged.from_offsets(a.content, a.offsets) + b

    x = Ragged.from_list([[1, 2], [3]])
    program = torch.export.export(Add(), (x, x)).module()
    with pytest.raises(RuntimeError, match="lists must have the same length"):
        program(x, Ragged.from_list([[1], [2, 3]]))
    with pytest.raises(RuntimeError, match="check_offsets: offsets must not decrease"):
        program(Ragged(x.content, torch.tensor([0, 3, 2])), x)


def test_aot_inductor_from_python_and_from_cpp(device, tmp_path):
    program = export(Scorer().to(device), Ragged.from_list(LISTS, device=device))
    package = torch._inductor.aoti_compile_and_package(
        program, package_path=str(tmp_path / "model.pt2")
    )
    assert_scores(torch._inductor.aoti_load_package(package), device)
    example = build_cpp_example(tmp_path / "build", torch_ops.cmake_prefix_path())
    assert "python" not in re.sub(r"=>.*", "", run("ldd", example))
    *results, refusal = run(example, device, package).split("\n", 3)
    assert results == ["totals: 10 0 11", "gradient: 1 2", "model: 10 0 11"]
    assert "the model needs lists as Ragged, but it is Strings" in refusal


def test_aot_inductor_takes_every_kind_of_argument(device, tmp_path):
    class Mixed(torch.nn.Module):
        def forward(self, words, x):
            codes = index_in([words, words[1:]], [words[::2], words], unknown=-7)
            return (
                *codes,
                x.var(-1, correction=0.5),
                x.min(0, width=3, initial=2.5).values,
                x.to_padded(2, -torch.inf),
            )

    inputs = (
        Strings.from_list(["a", None, "b"], device=device),
        Ragged.from_counts(tensor([1.0, 4, 9], device), tensor([2, 1], device)),
    )
    package = torch._inductor.aoti_compile_and_package(
        torch.export.export(Mixed(), inputs), package_path=str(tmp_path / "model.pt2")
    )
    torch.testing.assert_close(
        torch._inductor.aoti_load_package(package)(*inputs), Mixed()(*inputs)
    )


SHARDED_FIT = """
import torch.distributed as dist
from torch_ops import Vocabulary

dist.init_process_group("gloo")
for shards in ((["b", "a", None, "c"], ["d", "c", "a", "c"]), ([], ["b", "a", "a"]), ([], [])):
    for options in ({}, {"sort_by": "frequency", "min_frequency": 2}, {"max_size": 1}):
        together = Vocabulary.fit(shards[dist.get_rank()], group=dist.group.WORLD, **options)
        assert together.tolist() == Vocabulary.fit(shards[0] + shards[1], **options).tolist()
print("agreed\\n", end="")
dist.destroy_process_group()
"""

# A thread of gloo that outlives a script aborts it at exit, but rarely. This fails every time.
RUN_AND_FIND_THREADS = """
import os, runpy, sys, time

del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
deadline = time.monotonic() + 10  # Linux lists a thread for a moment after it was joined
while os.system(f"grep -qs gloo /proc/{os.getpid()}/task/*/comm") == 0:
    assert time.monotonic() < deadline, "a thread of gloo outlives the script"
"""


def torchrun(*arguments):
    loopback = ("--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1")
    return run_python(
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        *loopback,
        *("--no-python", sys.executable, "-c", RUN_AND_FIND_THREADS),
        *arguments,
        GLOO_SOCKET_IFNAME="lo",
    )


def test_fit_over_two_ranks(tmp_path):
    (tmp_path / "fit.py").write_text(SHARDED_FIT)
    assert torchrun(tmp_path / "fit.py").split() == ["agreed", "agreed"]


def test_the_recommender_trains_under_ddp():
    output = torchrun(
        ROOT / "docs" / "examples" / "recommender.py", "--device=cpu", "--steps=30", "--eager"
    )
    ranks = re.findall(r"(\d+) actors; loss (\S+) -> (\S+); weights (\S+)", output)
    assert len(ranks) == 2
    assert ranks[0][::3] == ranks[1][::3], "both ranks should end with one vocabulary and one model"
    assert all(float(last) < float(first) / 2 for _, first, last, _ in ranks)
