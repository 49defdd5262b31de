"""Acts on a module of torch once torch imports it, since importing its compiler takes seconds."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Action = Callable[[ModuleType], None]


class _Follower:
    """A finder that lets the others find a module, and follows its loading with its actions."""

    def __init__(self, actions: dict[str, list[Action]]) -> None:
        self.actions = actions
        self.asking_others: set[str] = set()

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.actions or name in self.asking_others:
            return None
        self.asking_others.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self.asking_others.remove(name)
        load = spec.loader.exec_module

        def load_and_act(module: ModuleType) -> None:
            load(module)
            if module.__name__ == name:  # a loader may serve other modules too
                for action in self.actions[name]:
                    action(module)

        spec.loader.exec_module = load_and_act
        return spec


def after_import(*actions: tuple[str, Action]) -> None:
    """Calls each action with the module of that name: now if it is loaded, and else when it is."""
    pending: dict[str, list[Action]] = {}
    for name, action in actions:
        if name in sys.modules:
            action(sys.modules[name])
        else:
            pending.setdefault(name, []).append(action)
    sys.meta_path.insert(0, _Follower(pending))
