"""Loads the native library. It has a layer for each minor version of torch that it serves."""

from pathlib import Path
from typing import Any

import torch

PACKAGE = Path(__file__).resolve().parent
_FROM_SOURCE = (
    "from its source folder or URL:\n"
    "    pip install --no-build-isolation --force-reinstall --no-deps --no-cache-dir <source>\n"
    "In a development checkout, run `make build`."
)


def _layer_for(torch_version: str, package: Path) -> Path:
    layers = {
        path.parent.name.removeprefix("torch-"): path
        for path in sorted(package.glob("lib/torch-*/libtorch_ops.so"))
    }
    if not layers:
        raise ImportError(f"{package} holds no built library. Build it {_FROM_SOURCE}")
    minor = ".".join(torch_version.split(".")[:2])
    if minor not in layers:
        raise ImportError(
            f"torch_ops was built for torch {', '.join(layers)}, but torch {torch_version} is "
            f"installed. Install a torch that it serves, as in `pip install "
            f"'torch=={[*layers][-1]}.*'`, or build torch_ops for this one {_FROM_SOURCE}"
        )
    return layers[minor]


LAYER = _layer_for(torch.__version__, PACKAGE)
torch.ops.load_library(str(LAYER))
ops: Any = torch.ops.torch_ops
_HAS_CUDA = (PACKAGE / "lib" / "libtorch_ops_cuda.so").exists()


def has_cuda() -> bool:
    """Whether the library was built with its CUDA kernels."""
    return _HAS_CUDA


def cmake_prefix_path() -> str:
    """The folder to add to CMAKE_PREFIX_PATH for `find_package(torch_ops)`."""
    return str(PACKAGE)
