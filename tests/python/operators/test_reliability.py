"""Threads, running out of memory, leaks, and a fresh process."""

import contextlib
import mmap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from support import ops, run_python, tensor

from torch_ops import Ragged, Strings, Vocabulary

SMOKE_TEST = """
import sys
import torch, torch_ops
assert not torch.cuda.is_initialized() and not {"pyarrow", "awkward", "pandas"} & set(sys.modules)
sys.modules["pyarrow"] = sys.modules["awkward"] = None
x = torch_ops.Ragged.from_list([["a", "?", "b"], []], device=sys.argv[1])
codes = torch_ops.Vocabulary(["a", "b"], device=sys.argv[1])(x)
print(torch_ops.take(torch.tensor([1.0, 2.0], device=sys.argv[1]), codes).max(-1).tolist())
try:
    x.to_arrow()
except ImportError as error:
    print(error)
"""


def test_a_fresh_process_without_the_optional_packages(device):
    assert run_python("-c", SMOKE_TEST, device).splitlines() == [
        "[2.0, None]",
        "this function needs pyarrow: pip install pyarrow",
    ]


EVERY_OPERATOR = """
import torch
from support.samples import SAMPLES, Inputs, observe
from torch.utils._pytree import tree_map_only
for rows in (7, 20_000):
    inputs = Inputs("cpu", rows)
    for name, sample in SAMPLES.items():
        on_gpu = tree_map_only(torch.Tensor, torch.Tensor.cuda, sample(inputs))
        actual, expected = observe(name)(*on_gpu), observe(name)(*sample(inputs))
        torch.testing.assert_close(actual, expected, check_device=False, equal_nan=True)
print(torch.cuda.get_allocator_backend())
"""


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("setting", "backend"),
    [
        ("backend:cudaMallocAsync", "cudaMallocAsync"),
        ("expandable_segments:True,pinned_use_cuda_host_register:True", "native"),
    ],
)
def test_other_allocators(setting, backend):
    output = run_python(
        "-c", EVERY_OPERATOR, cwd=Path(__file__).parents[1], PYTORCH_CUDA_ALLOC_CONF=setting
    )
    assert output.split() == [backend]


def test_threads_and_streams_share_a_vocabulary(device):
    vocab = Vocabulary([f"word {number}" for number in range(5000)], device=device)

    def work(seed):
        generator = torch.Generator(device).manual_seed(seed)
        with (
            torch.cuda.stream(torch.cuda.Stream()) if device == "cuda" else contextlib.nullcontext()
        ):
            for rows in (10, 70_000) * 5:
                codes = torch.randint(5000, (rows,), device=device, generator=generator)
                assert torch.equal(vocab(vocab.decode(codes)), codes)

    if device == "cuda":
        torch.cuda.synchronize()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_the_next_call_works_after_running_out_of_memory(device):
    offsets = tensor([0, 1], device)
    with pytest.raises(RuntimeError, match="memory"):
        ops.pad_index(offsets, 2**55)
    # Its scratch exceeds the address space, so not even a system that overcommits grants it.
    endless = torch.ones(1, device=device).expand(2**62)
    with pytest.raises((RuntimeError, MemoryError), match="memory|bad_alloc"):
        ops.sum(endless, None)
    assert ops.pad_index(offsets, 2)[0].tolist() == [0, -1]


def memory_in_use(device):
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE
    return resident, torch.cuda.memory_allocated() if device == "cuda" else 0


def test_memory_stays_flat_over_100_000_calls(device):
    vocab, words = Vocabulary(["a"], device=device), Strings.from_list(["a", "b"], device=device)
    x = Ragged.from_offsets(
        torch.ones(2, device=device, requires_grad=True), tensor([0, 2], device)
    )
    bad = tensor([1, 0], device)

    def calls(rounds):
        for _ in range(rounds):
            vocab(words), x.max(-1), x.softmax(), ops.pad_index(x.offsets, 3)
            with contextlib.suppress(RuntimeError):
                ops.sum(x.content, bad)

    def stays_flat():
        before = memory_in_use(device)
        calls(20_000)
        after = memory_in_use(device)
        return after[0] - before[0] < 1 << 20 and after[1] <= before[1]

    calls(1000)
    # A leak shows every time. The large heap that other tests leave behind can shift once.
    assert any(stays_flat() for _ in range(3))
