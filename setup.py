"""Drives the CMake build, which installs the library, headers and CMake package into torch_ops/.

Environment:
    TORCH_OPS_CUDA        1, 0 or auto (the default: if torch has CUDA and nvcc is found)
    TORCH_CUDA_ARCH_LIST  compute capabilities, such as "8.0;9.0+PTX"; by default all from
                          7.5 to 12.x that nvcc knows
    TORCH_OPS_TORCHES     folders of torch, joined by ":", to build a layer for each; by default
                          the installed one. tools/wheel.sh sets it
    MAX_JOBS              parallel compilations; by default one per core
    CMAKE_ARGS            further arguments for CMake
"""

import importlib.util
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.bdist_wheel import bdist_wheel
from setuptools.command.build_ext import build_ext

SOURCE = Path(__file__).resolve().parent


def find_tool(name: str) -> str | None:
    return shutil.which(name, path=str(Path(sys.executable).parent)) or shutil.which(name)


def find_torches() -> list[Path]:
    if named := os.environ.get("TORCH_OPS_TORCHES"):
        return [Path(folder).resolve() for folder in named.split(os.pathsep)]
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        sys.exit(
            "torch_ops is built against the installed torch, but none is visible here. Run\n"
            "    pip install torch 'setuptools>=70.1' cmake ninja\n"
            "and install torch_ops with `pip install --no-build-isolation`."
        )
    return [Path(spec.origin).parent]


class BuildWithCMake(build_ext):
    def run(self) -> None:
        package = (SOURCE if self.inplace else Path(self.build_lib).resolve()) / "torch_ops"
        torches = find_torches()
        # The loader takes what it finds there, so nothing of an earlier build may stay.
        shutil.rmtree(package / "lib", ignore_errors=True)
        for torch in torches:
            self.build_layer(torch, package)

    def build_layer(self, torch: Path, package: Path) -> None:
        """All layers share one build folder, so the CUDA library is compiled only once."""
        cmake, ninja = find_tool("cmake"), find_tool("ninja")
        if cmake is None:
            sys.exit("torch_ops needs CMake 3.25 or later: pip install cmake ninja")
        build = Path(self.build_temp).resolve()
        is_new = not (build / "CMakeCache.txt").exists()
        configure = [
            *(["-GNinja", f"-DCMAKE_MAKE_PROGRAM={ninja}"] if ninja and is_new else []),
            "-ULibTorch_*",
            f"-DCMAKE_PREFIX_PATH={torch}",
            f"-DCMAKE_INSTALL_PREFIX={package}",
            f"-DTORCH_OPS_CUDA={os.environ.get('TORCH_OPS_CUDA', 'auto').upper()}",
            f"-DTORCH_CUDA_ARCH_LIST={os.environ.get('TORCH_CUDA_ARCH_LIST', '')}",
            *shlex.split(os.environ.get("CMAKE_ARGS", "")),
        ]
        jobs = os.environ.get("MAX_JOBS") or str(len(os.sched_getaffinity(0)))
        for arguments in (
            ["-S", SOURCE, "-B", build, *configure],
            ["--build", build, "--parallel", jobs],
            ["--install", build],
        ):
            if subprocess.run([cmake, *arguments], check=False).returncode != 0:
                sys.exit("torch_ops: the native build failed; the cause is above.")


class WheelForAnyPython(bdist_wheel):
    """The library depends on the platform and on torch, but not on Python."""

    def get_tag(self) -> tuple[str, str, str]:
        return "py3", "none", super().get_tag()[2]


setup(
    ext_modules=[Extension("torch_ops.lib.libtorch_ops", sources=[])],
    cmdclass={"build_ext": BuildWithCMake, "bdist_wheel": WheelForAnyPython},
)
