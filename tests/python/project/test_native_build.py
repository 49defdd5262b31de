"""The layers of the native sources, and what the build refuses."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from support import ROOT

SOURCES = [path for path in (ROOT / "csrc").rglob("*") if path.is_file()]
LAYERS = ["core", "schedules", "op"]  # from the bottom; every folder of operators lies above


def includes(path):
    return re.findall(r'^#include ["<](.+)[">]', path.read_text(), re.MULTILINE)


def test_includes_go_only_downwards():
    folders = {path.name for path in (ROOT / "csrc").iterdir()} | {"torch_ops"}
    upwards = []
    for path in SOURCES:
        own = path.relative_to(ROOT / "csrc").parts[0]
        if own in LAYERS:
            allowed = LAYERS[: LAYERS.index(own) + 1]
        else:  # operators reach those of another folder through the public headers
            allowed = ["torch_ops"] if own == "include" else [*LAYERS, own, "torch_ops"]
        forbidden = folders - set(allowed)
        upwards += [(path, name) for name in includes(path) if name.split("/")[0] in forbidden]
    assert len(SOURCES) > 100
    assert upwards == []


def test_no_torch_header_reaches_nvcc():
    seen, pending = set(), [name for p in SOURCES if p.suffix == ".cu" for name in includes(p)]
    while pending:
        name = pending.pop()
        if name not in seen and (ROOT / "csrc" / name).exists():
            pending += includes(ROOT / "csrc" / name)
        seen.add(name)
    assert "core/host_device.h" in seen
    assert [name for name in seen if re.match("ATen/|c10/|torch/|torch_ops/", name)] == []


def configure(folder, *options):
    """What CMake says, on one line."""
    cmake = shutil.which("cmake", path=Path(sys.executable).parent) or shutil.which("cmake")
    if cmake is None or torch.version.cuda is None:
        pytest.skip("needs CMake and a CUDA build of torch")
    command = [cmake, "-S", ROOT, "-B", folder, f"-DCMAKE_PREFIX_PATH={torch.__path__[0]}"]
    done = subprocess.run([*command, *options], capture_output=True, text=True)
    return " ".join((done.stdout + done.stderr).split())


@pytest.mark.parametrize(
    ("release", "message"),
    [("11.8", "must be of CUDA 12.4 or later"), ("99.0", "must be of torch's CUDA version")],
)
def test_an_unfit_nvcc_is_named(tmp_path, release, message):
    nvcc = tmp_path / "nvcc"
    nvcc.write_text(f"#!/bin/sh\necho 'Cuda compilation tools, release {release}, V{release}.1'\n")
    nvcc.chmod(0o755)
    output = configure(tmp_path / "build", f"-DCMAKE_CUDA_COMPILER={nvcc}")
    assert message in output
    assert f"{nvcc} is of CUDA {release}" in output


@pytest.mark.skipif(shutil.which("nvcc") is None, reason="needs nvcc")
def test_compute_capabilities(tmp_path):
    by_default = configure(tmp_path, "-DTORCH_CUDA_ARCH_LIST=")
    if "must be of torch's CUDA version" in by_default:
        pytest.skip("needs an nvcc that suits this torch")
    assert "kernels for 75-real;80-real;90" in by_default
    assert (";110-real;120." in by_default) == torch.version.cuda.startswith("13")
    assert "must be 7.5 or later" in configure(tmp_path, "-DTORCH_CUDA_ARCH_LIST=7.0")
    assert "cannot compile for it" in configure(tmp_path, "-DTORCH_CUDA_ARCH_LIST=9.9")
