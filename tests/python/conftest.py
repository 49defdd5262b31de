import os
import random
from pathlib import Path

import pytest
import torch

import torch_ops

HAS_GPU = torch.cuda.is_available() and torch_ops.has_cuda()


def pytest_report_header():
    gpu = torch.cuda.get_device_name() if HAS_GPU else "none, so GPU tests are skipped"
    return f"torch {torch.__version__}; GPU: {gpu}"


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
def rng():
    return random.Random(0)


@pytest.fixture
def real_data():
    """The folder of public data sets that docs/development.md lists."""
    folder = os.environ.get("TORCH_OPS_DATA")
    if not folder:
        pytest.skip("set TORCH_OPS_DATA to the folder of real data")
    return Path(folder)
