"""What is generated for a GPU, on a machine that need not have one."""

import copy
import random

import adl
import pytest
import torch
from functorch.compile import make_boxed_func
from support import Rewriting, compile_counting, offsets_of, ops, tuple_programs
from support.programs import Program, observed
from torch.utils._pytree import tree_map_only

from benchmarks.chains import CHAINS
from benchmarks.events import simulated_table
from torch_ops import Ragged, concatenate, take
from torch_ops._compile.fusion import kernel
from torch_ops._compile.fusion.tuples import COUNTERS
from torch_ops._compile.rewrites import rewrite

pytestmark = pytest.mark.skipif(torch.version.cuda is None, reason="needs the NVRTC of torch")


class BuildingForGpu(Rewriting):
    """Also fuses a copy of each graph as if it were on a GPU, which needs only NVRTC."""

    built = 0

    def rewrite(self, module, inputs):
        twin = copy.deepcopy(module.graph)
        with module.graph.output_node().all_input_nodes[0].meta["val"].fake_mode:
            for node in twin.nodes:
                node.meta["val"] = tree_map_only(
                    torch.Tensor, torch.Tensor.cuda, node.meta.get("val")
                )
                if "device" in node.kwargs:
                    node.update_kwarg("device", torch.device("cuda", 0))
        rewrite(twin)
        self.left = {node.target for node in twin.nodes}
        self.built += sum(node.target is ops.fused.default for node in twin.nodes)
        return make_boxed_func(module)


@pytest.mark.usefixtures("always_fusing")
@pytest.mark.parametrize(("architecture", "first"), [("sm_75", 0), ("sm_90", 4)])
def test_the_code_for_a_gpu_compiles(architecture, first, monkeypatch, caplog):
    monkeypatch.setattr(kernel, "architecture_of", lambda device: architecture)
    backend = BuildingForGpu()
    for seed, dtype in enumerate(
        (torch.float32, torch.float64, torch.float16, torch.bfloat16), first
    ):
        program = Program(random.Random(seed))
        observed(compile_counting(program, backend)[0], program.inputs("cpu", dtype, 9), True)
    assert "not fused" not in caplog.text
    assert backend.built >= 4


JOBS = {
    **{name: (chain.job, 1) for name, chain in CHAINS.items()},
    "one function": (lambda x, w: x.log().sum(-1), 1),
    "many functions": (lambda x, w: (x.sin() * x.atan() + w.log()).sum(-1), 0),
    "a gather of numbers": (lambda x, w: (take(w.content, x.long()) * x).max(axis=-1), 0),
    "differences": (lambda x, w: abs(x.diff()).sum(-1), 1),
    "joined lists": (lambda x, w: concatenate([x, w], axis=1).sum(-1), 1),
    "a cut of rows": (lambda x, w: x[w.num() > 4].max(axis=-1), 1),
    "a reducer alone": (lambda x, w: x.sum(-1) + 1, 0),
}


@pytest.mark.parametrize("name", JOBS)
def test_single_numbers_are_fused_only_with_little_arithmetic(name, monkeypatch):
    monkeypatch.setattr(kernel, "architecture_of", lambda device: "sm_90")
    (job, kernels), backend = JOBS[name], BuildingForGpu()
    x = Ragged(torch.rand(9), offsets_of([4, 5]))
    compile_counting(job, backend)[0](x, x.map(torch.rand_like))
    assert backend.built == kernels


@pytest.mark.parametrize("name", [5, 6, 7, 8, "a product of three", "nested triples"])
def test_tuples_are_not_enumerated(name, monkeypatch, caplog):
    monkeypatch.setattr(kernel, "architecture_of", lambda device: "sm_90")
    if isinstance(name, int):
        job, inputs = adl.QUERIES[name - 1], [adl.load(simulated_table(300), "cpu")]
    else:
        job, inputs = tuple_programs.JOBS[name], tuple_programs.columns(random.Random(0), "cpu", 9)
    backend = BuildingForGpu()
    compile_counting(job, backend)[0](*inputs)
    assert "not fused" not in caplog.text
    assert backend.left & set(COUNTERS.values())
    assert not backend.left & set(COUNTERS)
