"""Installs the rewrites once torch imports Inductor, since importing it here takes seconds."""

from __future__ import annotations

import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_COMPILER = "torch._inductor.compile_fx"


def _install() -> None:
    from .inductor import install

    install()


class _AfterCompilerImport:
    """A finder that lets the others find the compiler, and follows its loading with `_install`."""

    is_asking_others = False

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != _COMPILER or self.is_asking_others:
            return None
        self.is_asking_others = True
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.is_asking_others = False
        load = spec.loader.exec_module

        def load_and_install(module: ModuleType) -> None:
            load(module)
            if module.__name__ == _COMPILER:  # a loader may serve other modules too
                _install()

        spec.loader.exec_module = load_and_install
        return spec


def install_with_inductor() -> None:
    if _COMPILER in sys.modules:
        _install()
    else:
        sys.meta_path.insert(0, _AfterCompilerImport())
