"""Calls back when the program has imported a module, and imports none for it."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_waiting: dict[str, list[Callable[[Any], None]]] = {}
_before: dict[str, Callable[[Any], None]] = {}


class _Loader:
    """Stands in for a module's loader until the module runs."""

    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> object:
        return getattr(object.__getattribute__(self, "_loader"), name)

    def exec_module(self, module: ModuleType) -> None:
        self._spec.loader = module.__loader__ = self._loader
        if before := _before.pop(self._spec.name, None):
            before(module)
        self._loader.exec_module(module)
        for callback in _waiting.pop(self._spec.name, ()):
            callback(sys.modules.get(self._spec.name, module))


class _Finder:
    @staticmethod
    def find_spec(
        name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in _waiting:
            return None
        finders: list[Any] = sys.meta_path
        others = (it for it in finders[finders.index(_Finder) + 1 :] if hasattr(it, "find_spec"))
        spec: Any = next(filter(None, (it.find_spec(name, path, target) for it in others)), None)
        if spec and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(spec)
        return spec  # type: ignore[no-any-return]


def before(name: str, callback: Callable[[Any], None]) -> None:
    """Calls back just before a module runs that `after` waits for."""
    _before[name] = callback


def after(name: str, callback: Callable[[Any], None]) -> None:
    if sys.modules.get(name) is not None:
        callback(sys.modules[name])
        return
    _waiting.setdefault(name, []).append(callback)
    if _Finder not in sys.meta_path:
        sys.meta_path.insert(0, _Finder)
