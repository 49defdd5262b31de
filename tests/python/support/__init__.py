"""Random inputs, awkward layouts for them, and comparisons."""

import copy
import io
import math
import os
import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path

import torch
from functorch.compile import make_boxed_func, min_cut_rematerialization_partition
from torch._dynamo.backends.common import aot_autograd
from torch._dynamo.testing import CompileCounterWithBackend
from torch._inductor.decomposition import select_decomp_table

from torch_ops import Masked, Ragged, Strings
from torch_ops._compile.fusion.prepare import prepare
from torch_ops._compile.nodes import arguments, is_ours
from torch_ops._compile.rewrites import rewrite

ops = torch.ops.torch_ops
ROOT = Path(__file__).resolve().parents[3]
NAN, INF = math.nan, math.inf


def tensor(items, device, dtype=None):
    return torch.tensor(items, device=device, dtype=dtype)


def offsets_of(lengths, device="cpu", origin=0):
    return tensor([origin, *lengths], device, torch.int64).cumsum(0)


def random_lists(rng, depth, item=None, missing=0.15, rows=None, longest=4):
    """`rows` entries, each `depth` lists deep, with None at every level."""
    item = item or (lambda: rng.randint(-9, 9))

    def entry(level):
        if rng.random() < missing:
            return None
        return [entry(level - 1) for _ in range(rng.randint(0, longest))] if level else item()

    return [entry(depth) for _ in range(rng.randint(0, 6) if rows is None else rows)]


def strided(values):
    """The same values, at an odd address and with gaps between them."""
    storage = values.new_zeros((2 * len(values) + 1, *values.shape[1:]))
    storage[1::2] = values
    return storage[1::2]


def misaligned(values, by=1):
    storage = values.new_zeros(values.numel() + by)
    storage[by:] = values.flatten()
    return storage[by:].view(values.shape)


def _junk(rng, like, rows):
    """Rows of the type of `like` that would spoil any result they reached."""
    if isinstance(like, Ragged):
        lengths = [rng.randint(1, 3) for _ in range(rows)]
        return Ragged(_junk(rng, like.content, sum(lengths)), offsets_of(lengths))
    if isinstance(like, Strings):
        return Strings.from_list(["junk"] * rows)
    values = like.values if isinstance(like, Masked) else like
    return torch.full((rows, *values.shape[1:]), NAN if values.is_floating_point() else 99).to(
        values.dtype
    )


def _surround(before, x, after):
    """`x` between other rows. Lists must start at 0 and use all their content."""
    parts = (before, x, after)
    if isinstance(x, torch.Tensor):
        return torch.cat(parts)
    valid = x.valid
    if valid is not None:
        valid = torch.cat((valid.new_ones(len(before)), valid, valid.new_ones(len(after))))
    if isinstance(x, Masked):
        return Masked(torch.cat((before, x.values, after)), valid)
    offsets = offsets_of(torch.cat([part.offsets.diff() for part in parts]).tolist())
    if isinstance(x, Strings):
        return Strings(torch.cat([part.data for part in parts]), offsets, valid)
    return Ragged(_surround(*(part.content for part in parts)), offsets, valid)


def disguise(rng, x):
    """The same column with junk around and behind it, narrow offsets, and strides."""
    if isinstance(x, Masked):
        values = x.fill_none(_junk(rng, x, x.rows))
        return Masked(disguise(rng, values), disguise(rng, x.valid))
    if isinstance(x, Ragged):
        before, after = (_junk(rng, x.content, rng.randint(0, 3)) for _ in range(2))
        offsets = (x.offsets + len(before)).to(rng.choice((torch.int32, torch.int64)))
        content = disguise(rng, _surround(before, x.content, after))
        return Ragged(content, disguise(rng, offsets), x.valid)
    return strided(x) if isinstance(x, torch.Tensor) and rng.random() < 0.3 else x


def ragged(rng, lists, device, dtype=torch.int64, depth=1):
    return move(disguise(rng, Ragged.from_list(lists, dtype, depth=depth)), device)


def move(x, device):
    """To `device`, keeping gaps in tensors, which `to` would close."""
    return torch.utils._pytree.tree_map_only(
        torch.Tensor, lambda t: t.to(device) if t.is_contiguous() else strided(t.to(device)), x
    )


def assert_same(actual, expected, tolerance=0, context=""):
    """Nested lists and dicts, in which NaN equals NaN."""
    actual = actual.tolist() if hasattr(actual, "tolist") else actual

    def same(a, b):
        if isinstance(a, dict) and isinstance(b, dict):
            return list(a) == list(b) and all(map(same, a.values(), b.values()))
        if isinstance(a, list) or isinstance(b, list):
            return type(a) is type(b) and len(a) == len(b) and all(map(same, a, b))
        if a == b or not isinstance(a, (float, complex)) or b is None:
            return a == b
        return (a != a and b != b) or (abs(b) < INF and abs(a - b) <= tolerance * max(abs(b), 1))

    assert same(actual, expected), f"{context}\ngot      {actual}\nexpected {expected}"


def compile_counting(function, backend="inductor", **options):
    """The function compiled as one graph, and a counter of its compilations."""
    torch._dynamo.reset()
    counter = CompileCounterWithBackend(backend)
    return torch.compile(function, backend=counter, fullgraph=True, **options), counter


class Calling(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, *inputs):
        return self.function(*inputs)


def saved_and_loaded(x):
    file = io.BytesIO()
    torch.save(x, file)
    return torch.load(io.BytesIO(file.getvalue()), weights_only=True)


def exported(function, *inputs, strict=False):
    """The function as a program that was exported for these inputs, saved and loaded."""
    file = io.BytesIO()
    torch.export.save(torch.export.export(Calling(function), inputs, strict=strict), file)
    return torch.export.load(io.BytesIO(file.getvalue())).module()


def cloned(x):
    return torch.utils._pytree.tree_map(torch.clone, x)


COPIES = {
    "tree_map": cloned,
    "copy": copy.copy,
    "deepcopy": copy.deepcopy,
    "pickle": lambda x: pickle.loads(pickle.dumps(x)),
    "torch.save": saved_and_loaded,
    "export": lambda x: exported(cloned, x)(x),
}


def prepared(module):
    prepare(module.graph)
    module.recompile()
    return module


class Rewriting:
    """A backend that rewrites graphs as Inductor does, and runs them with no code generated.

    `calls` counts the library's operators in each graph, with "!" after one that checks.
    """

    def __init__(self):
        self.calls = []

    def __call__(self, module, inputs):
        backend = aot_autograd(
            fw_compiler=self.rewrite,
            inference_compiler=lambda module, inputs: self.rewrite(prepared(module), inputs),
            decompositions=select_decomp_table(),
            partition_fn=lambda joint, *args, **kwargs: min_cut_rematerialization_partition(
                prepared(joint), *args, **kwargs
            ),
        )
        return backend(module, inputs)

    def rewrite(self, module, inputs):
        module.graph.eliminate_dead_code()
        rewrite(module.graph)
        module.graph.lint()
        module.recompile()
        ours = filter(is_ours, module.graph.nodes)
        self.calls.append(
            Counter(
                node.target._opname + "!" * arguments(node).get("check", False) for node in ours
            )
        )
        return make_boxed_func(module)


def operators_run(call):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as profile:
        call()
    names = (event.name.partition("torch_ops::")[2] for event in profile.events())
    return set(filter(None, names))


def run_python(*arguments, cwd=ROOT, python=sys.executable, **environment):
    path = os.pathsep.join(filter(None, (str(ROOT), os.environ.get("PYTHONPATH"))))
    return run(python, *arguments, cwd=cwd, **{"PYTHONPATH": path, **environment})


def run(*command, cwd=ROOT, **environment):
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout
