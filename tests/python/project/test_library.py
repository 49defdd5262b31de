"""Picking the layer for the installed torch, and what each native library depends on."""

import re

import pytest
from support import run

import torch_ops
from torch_ops import _library


@pytest.fixture
def package(tmp_path):
    for minor in ("2.11", "2.16"):
        (tmp_path / "lib" / f"torch-{minor}").mkdir(parents=True)
        (tmp_path / "lib" / f"torch-{minor}" / "libtorch_ops.so").touch()
    return tmp_path


@pytest.mark.parametrize(
    ("version", "layer"), [("2.11.1+cpu", "torch-2.11"), ("2.16.0a0+git12", "torch-2.16")]
)
def test_the_layer_follows_the_minor_version(package, version, layer):
    assert _library._layer_for(version, package).parent.name == layer


@pytest.mark.parametrize("version", ["2.110.0", "2.1.0", "2.17.0+cu130"])
def test_another_torch_gets_the_commands_that_mend_it(package, version):
    said = f"built for torch 2.11, 2.16, but torch {re.escape(version)}"
    with pytest.raises(ImportError, match=f"(?s){said}.*torch==2.16.*--no-build-isolation"):
        _library._layer_for(version, package)


def test_a_package_that_was_never_built_says_so(tmp_path):
    with pytest.raises(ImportError, match="(?s)holds no built library.*make build"):
        _library._layer_for("2.11.0", tmp_path)


def needed_by(library):
    return re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "--dynamic", library))


def test_the_layer_loads_beside_a_torch_without_cuda():
    needed = needed_by(_library.LAYER)
    assert "libtorch_cpu.so" in needed
    assert {name for name in needed if "cuda" in name} <= {"libtorch_ops_cuda.so"}


@pytest.mark.skipif(not torch_ops.has_cuda(), reason="the library is built without CUDA")
def test_the_cuda_library_needs_neither_torch_nor_a_toolkit():
    needed = needed_by(_library.PACKAGE / "lib" / "libtorch_ops_cuda.so")
    assert "libc.so.6" in needed
    assert not [name for name in needed if re.search("torch|c10|cuda", name)]
