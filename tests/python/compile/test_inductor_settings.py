"""The rewrites and the cache keys hold whatever the thread, and beside a user's own passes."""

import uuid
from concurrent.futures import ThreadPoolExecutor

import torch
from torch._dynamo.utils import counters
from torch._inductor import custom_graph_pass

from torch_ops import Ragged
from torch_ops._compile.torch_fixes import inductor


def operators_in(graph):
    return {node.target._opname for node in graph.nodes if "torch_ops" in str(node.target)}


class Watching(
    getattr(custom_graph_pass, "CustomInferenceAwareGraphPass", custom_graph_pass.CustomGraphPass)
):
    def __init__(self):
        self.seen = []

    def __call__(self, graph, is_inference=None):
        self.seen.append((operators_in(graph), is_inference))

    def uuid(self):
        return None


def test_rewrites_follow_a_users_pass_in_another_thread():
    before, after = Watching(), Watching()

    def job():
        torch.compiler.reset()
        options = {"post_grad_custom_pre_pass": before, "post_grad_custom_post_pass": after}
        compiled = torch.compile(lambda x: x[x > 1].sum(axis=-1), fullgraph=True, options=options)
        return compiled(Ragged.from_list([[1, 2]])).item()

    with ThreadPoolExecutor(1) as threads:
        assert threads.submit(job).result() == 2
    is_told = hasattr(custom_graph_pass, "CustomInferenceAwareGraphPass")
    assert before.seen == [({"drop_none", "sum"}, True if is_told else None)]
    assert after.seen[0][0] == {"sum"}


def test_the_caches_follow_the_library_for_its_own_graphs_alone(tmp_path, monkeypatch):
    offsets = torch.tensor([0, 2, 3])
    run = str(uuid.uuid4())  # the caches outlive a run of the tests

    def hits(version, binary, python):
        """Whether a cache served a graph with an operator of ours, and one without."""
        package = tmp_path / version
        package.mkdir()
        (package / "libtorch_ops.so").write_text(binary + run)
        (package / "_fakes.py").write_text(python)
        monkeypatch.setattr(inductor, "PACKAGE", package)
        monkeypatch.setattr(inductor, "LAYER", package / "libtorch_ops.so")
        found = []
        for function in (lambda x: torch.ops.torch_ops.sum(x, offsets), lambda x: x.sum()):
            torch.compiler.reset()
            counters.clear()
            torch.compile(function, fullgraph=True)(torch.ones(3))
            served = counters["aot_autograd"]["autograd_cache_hit"]
            found.append(served + counters["inductor"]["fxgraph_cache_hit"] > 0)
        return found

    hits("first", "1", "1")
    assert hits("same", "1", "1") == [True, True]
    assert hits("rebuilt", "2", "1") == [False, True]
    assert hits("edited", "1", "2") == [False, True]
