import gc
import os
import random
from pathlib import Path

# Before torch is imported, and for the tests' own processes too. Workers share the cores, so a
# thread that spins for more work takes its time from another test.
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
# Otherwise each process that compiles first starts others, which import torch to try the compiler.
os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")

import pytest
import torch

import torch_ops

pytest.register_assert_rewrite("support")

HAS_GPU = torch.cuda.is_available() and torch_ops.has_cuda()


def pytest_report_header():
    gpu = torch.cuda.get_device_name() if HAS_GPU else "none, so GPU tests are skipped"
    return f"torch {torch.__version__}; GPU: {gpu}"


def pytest_collection_finish():
    gc.freeze()  # tracing sets off many collections, which need not walk the modules and the tests


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not HAS_GPU:
        pytest.skip("needs a GPU and a CUDA build")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    torch.set_num_threads(2)


@pytest.fixture
def always_fusing(monkeypatch):
    """Kernels are generated even where they do not pay, so that the CPU tests those of a GPU."""
    monkeypatch.setattr("torch_ops._compile.fusion.regions.pays", lambda *region: True)
    with torch.compiler.config.patch(cache_key_tag="always fusing"):
        yield


@pytest.fixture
def as_on_a_gpu(monkeypatch):
    """The CPU cuts texts into a GPU's narrow stretches, and tokenizes them in its stages."""
    monkeypatch.setenv("TORCH_OPS_STRETCHES", "gpu")


@pytest.fixture
def rng():
    return random.Random(0)


@pytest.fixture
def real_data():
    """The folder of public data sets that docs/development.md lists."""
    folder = os.environ.get("TORCH_OPS_DATA")
    if not folder:
        pytest.skip("set TORCH_OPS_DATA to the folder of real data")
    return Path(folder)
