"""Each way of installing gives a package that runs the main job outside the checkout.

Most build the committed sources from scratch, for the CPU, and need no network. Those of the
wheel from `make wheel` download torch.
"""

import os
import shutil
import sys
from pathlib import Path

import pytest
import torch
from support import ROOT, run
from support.deployment import build_cpp_example, find_cmake

pytestmark = pytest.mark.packaging

PIP = (sys.executable, "-m", "pip")
OFFLINE = ("--no-build-isolation", "--no-deps", "--no-index")


def run_demo(python, **options):
    said = run(python, ROOT / "docs" / "examples" / "demo.py", "--rows=2000", **options)
    assert said.count("agrees with") == 4


def install_and_run_demo(source, folder):
    site = folder / "site"
    run(*PIP, "install", *OFFLINE, "--target", site, source, cwd=folder, TORCH_OPS_CUDA="0")
    outside = {"cwd": folder, "PYTHONPATH": str(site)}
    location = run(
        sys.executable, "-c", "import torch_ops; print(torch_ops.cmake_prefix_path())", **outside
    )
    assert Path(location.strip()) == site / "torch_ops"
    run_demo(sys.executable, **outside)
    return site / "torch_ops"


def test_a_wheel_built_from_the_sdist(tmp_path):
    run("git", "clone", ROOT, tmp_path / "clone")
    run(sys.executable, "setup.py", "sdist", "--dist-dir", tmp_path, cwd=tmp_path / "clone")
    (sdist,) = tmp_path.glob("*.tar.gz")
    run(*PIP, "wheel", *OFFLINE, sdist, cwd=tmp_path, TORCH_OPS_CUDA="0")
    (wheel,) = tmp_path.glob("*-py3-none-linux_*.whl")
    package = install_and_run_demo(wheel, tmp_path)
    assert run(build_cpp_example(tmp_path / "example", package)).startswith("totals: 10 0 11")


def test_a_git_url(tmp_path):
    assert (install_and_run_demo(f"git+{ROOT.as_uri()}", tmp_path) / "py.typed").exists()


def test_cmake_alone(tmp_path):
    build, prefix = tmp_path / "build", tmp_path / "prefix"
    libtorch = f"-DCMAKE_PREFIX_PATH={Path(torch.__file__).parent}"
    run(find_cmake(), "-S", ROOT, "-B", build, libtorch, "-DTORCH_OPS_CUDA=OFF")
    run(find_cmake(), "--build", build, "--parallel", 2)
    run(find_cmake(), "--install", build, "--prefix", prefix)
    assert run(build_cpp_example(tmp_path / "example", prefix)).startswith("totals: 10 0 11")


@pytest.mark.parametrize(
    "wanted", ["torch==2.11.0", "torch", None], ids=["oldest", "newest", "other"]
)
def test_the_wheel_for_all_versions(wanted, tmp_path):
    wheels = sorted((ROOT / "dist").glob("*-py3-none-manylinux_*.whl"))
    base = sys.executable if wanted else os.environ.get("TORCH_OPS_OTHER_PYTHON")
    if not wheels or not base:
        pytest.skip("needs `make wheel`" if base else "TORCH_OPS_OTHER_PYTHON is not set")
    run(base, "-m", "venv", tmp_path / "venv", *["--system-site-packages"] * (wanted is None))
    python = tmp_path / "venv" / "bin" / "python"
    no_compiler = {"cwd": tmp_path, "PATH": str(python.parent), "PYTHONPATH": ""}
    packages = filter(None, (wanted, wheels[-1], "pyarrow"))
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-compile",
        "--only-binary=:all:",
        *packages,
        **no_compiler,
    )
    where = "import torch, torch_ops; print(torch_ops.cmake_prefix_path(), torch.__path__[0])"
    package, libtorch = run(python, "-c", where, **no_compiler).split()
    assert Path(package).is_relative_to(tmp_path)
    run_demo(python, cwd=tmp_path, PYTHONPATH="")
    example = build_cpp_example(tmp_path / "example", package, libtorch)
    assert run(example).startswith("totals: 10 0 11")
    shutil.rmtree(tmp_path / "venv")  # of several GB
