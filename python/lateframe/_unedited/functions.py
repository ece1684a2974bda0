"""Finds the functions that `--frame-function` and `--stage-function` name, as each is defined."""

import functools
import inspect
import os
import sys
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any

from lateframe import _imports, _native
from lateframe._unedited import notes, rewrite, runs, settings, top_level, wrappers


class _Target:
    def __init__(self, kind: str, given: str) -> None:
        module, self.name = given.split(":")
        self.module = os.path.basename(module).removesuffix(".py")
        self._given = given
        self._run = runs.new(self.name) if kind == "frame" else None
        self._marked: list[object] = []

    def is_in_main(self, names: dict[str, Any]) -> bool:
        """A script is known by its file's name too."""
        file = os.path.basename(names.get("__file__") or "").removesuffix(".py")
        return self.module in ("__main__", getattr(names.get("__spec__"), "name", file))

    def mark_in(self, module: ModuleType) -> bool:
        """False if the module lacks it so far."""
        *owners, name = self.name.split(".")
        owner: Any = module
        try:
            owner = functools.reduce(inspect.getattr_static, owners, owner)
            found = inspect.getattr_static(owner, name)
        except AttributeError:
            return False
        try:
            self._mark(owner, name, found, f"{module.__name__}:{self.name}")
        except (TypeError, AttributeError) as error:
            notes.note("say", f"{self._given} is not recorded: {error}")
        notes.note("found", self._given)
        return True

    def _mark(self, owner: object, name: str, found: object, place: str) -> None:
        kind = type(found) if isinstance(found, staticmethod | classmethod) else None
        function: Any = found.__func__ if isinstance(found, staticmethod | classmethod) else found
        if inspect.isclass(function):
            raise TypeError("it is a class; name one of its methods")
        if not callable(function):
            raise TypeError(f"it is a {type(function).__name__}, and no function")
        if any(function is it for it in self._marked):
            return
        # An inherited method is other classes' too, so it must stay as it is.
        if name not in vars(owner) or not self._mark_in_place(function, place):
            function = wrappers.wrap(function, place, self.name, self._run)
            setattr(owner, name, kind(function) if kind else function)
        self._marked.append(function)

    def _mark_in_place(self, function: object, place: str) -> bool:
        """A plain decorator's call of a coroutine or a generator is over before that has begun."""
        if not isinstance(function, FunctionType) or wrappers.is_generator(function):
            return False
        mark, inner = _native.Mark(self.name, self._run), inspect.unwrap(function)
        if inspect.iscoroutinefunction(function) or not isinstance(inner, FunctionType):
            return rewrite.rewrite(function, mark)
        if inspect.iscoroutinefunction(inner) and rewrite.rewrite(inner, mark):
            return True
        if not inspect.iscoroutinefunction(inner) and not wrappers.is_generator(inner):
            return rewrite.rewrite(function, mark)
        if not wrappers.wrap_in_decorator(
            function, wrappers.wrap(inner, place, self.name, self._run)
        ):
            raise TypeError("its decorator returns before its work is done")
        return True

    def mark_imported(self, module: ModuleType) -> None:
        if not self.mark_in(module) and getattr(module, "__file__", None):
            notes.note("file", f"{self._given} {module.__file__}")


def _watch_import(targets: list[_Target], module: ModuleType) -> None:
    marks: dict[str, Callable[[], object]] = {
        it.name: functools.partial(it.mark_in, module) for it in targets
    }
    # A compiled module has no top level to trace.
    if str(getattr(module, "__file__", "")).endswith((".py", ".pyc")):
        top_level.watch(vars(module), lambda _: marks)


def _in_main(targets: list[_Target], names: dict[str, Any]) -> dict[str, Callable[[], object]]:
    own = (it for it in targets if it.is_in_main(names))
    return {it.name: functools.partial(it.mark_in, sys.modules["__main__"]) for it in own}


def _adapt_spawn(targets: list[_Target], module: Any) -> None:  # noqa: ANN401
    """A spawned worker runs the script under another name, and then takes it for its `__main__`."""

    def marking(load: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(load)
        def wrapper(*args: object) -> None:
            load(*args)
            # It is a copy, and the script's functions still look in the original.
            copy = vars(sys.modules["__main__"])
            functions = (it for it in copy.values() if isinstance(it, FunctionType))
            own = [
                it.__globals__
                for it in functions
                if it.__globals__.get("__name__") == "__mp_main__"
            ]
            for name, mark in _in_main(targets, copy).items():
                if mark() and own and name in copy:
                    own[0][name] = copy[name]

        return wrapper

    module.prepare, module.import_main_path = map(
        marking, (module.prepare, module.import_main_path)
    )


def start() -> None:
    targets = [_Target(kind, given) for kind, given in settings.functions]
    for name in {it.module for it in targets} - {"__main__"}:
        own = [it for it in targets if it.module == name]
        _imports.before(name, functools.partial(_watch_import, own))
        for target in own:
            _imports.after(name, target.mark_imported)
    _imports.after("multiprocessing.spawn", functools.partial(_adapt_spawn, targets))
    top_level.watch(vars(sys.modules["__main__"]), functools.partial(_in_main, targets))
