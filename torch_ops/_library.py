"""Loads the native library, which is built for one minor version of torch."""

import json
from pathlib import Path
from typing import Any

import torch

PACKAGE = Path(__file__).resolve().parent
_REBUILD = (
    "Rebuild it for this torch, from its source folder or URL:\n"
    "    pip install --no-build-isolation --force-reinstall --no-deps --no-cache-dir <source>\n"
    "In a development checkout, run `make build`."
)


def _check_build(build: dict[str, str], torch_version: str, torch_has_cuda: bool) -> None:
    if torch_version.split(".")[:2] != build["torch"].split("."):
        raise ImportError(
            f"torch_ops was built for torch {build['torch']}, but torch {torch_version} is "
            f"installed. {_REBUILD}"
        )
    if build["cuda"] and not torch_has_cuda:
        raise ImportError(f"torch_ops was built with CUDA, but this torch has none. {_REBUILD}")


def _load() -> dict[str, str]:
    try:
        build: dict[str, str] = json.loads((PACKAGE / "lib" / "build_info.json").read_text())
    except FileNotFoundError:
        raise ImportError(f"{PACKAGE} holds no built library. {_REBUILD}") from None
    _check_build(build, torch.__version__, torch.version.cuda is not None)
    torch.ops.load_library(str(PACKAGE / "lib" / "libtorch_ops.so"))
    return build


_BUILD = _load()
ops: Any = torch.ops.torch_ops


def has_cuda() -> bool:
    """Whether the library was built with its CUDA kernels."""
    return bool(_BUILD["cuda"])


def cmake_prefix_path() -> str:
    """The folder to add to CMAKE_PREFIX_PATH for `find_package(torch_ops)`."""
    return str(PACKAGE)
