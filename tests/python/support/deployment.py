"""Exporting a model, and building the C++ example."""

import shutil
import sys
from pathlib import Path

import torch
from torch.utils import _pytree as pytree

from support import ROOT, run
from torch_ops import dynamic_shapes


def export(model, *inputs):
    return torch.export.export(model, inputs, dynamic_shapes=dynamic_shapes(inputs))


def find_cmake():
    return shutil.which("cmake", path=Path(sys.executable).parent) or "cmake"


def build_cpp(source, target, folder, *prefixes):
    prefix_path = ";".join(map(str, (*prefixes, Path(torch.__file__).parent)))
    run(find_cmake(), "-S", ROOT / source, "-B", folder, f"-DCMAKE_PREFIX_PATH={prefix_path}")
    run(find_cmake(), "--build", folder, "--target", target)
    return folder / target


def build_cpp_example(folder, *prefixes):
    return build_cpp("docs/examples/cpp", "example", folder, *prefixes)


def structure(batch):
    leaves, spec = pytree.tree_flatten(batch)
    return str(spec), [(leaf.dtype, leaf.shape[1:]) for leaf in leaves]
