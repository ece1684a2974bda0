"""Wraps the functions that cannot be compiled again: generators, and those with no source."""

import functools
import gc
import inspect
from collections.abc import Callable
from types import FunctionType, MethodType, TracebackType
from typing import Any

from lateframe import _decorators, _native

_Function = Callable[..., Any]


class _Callable:
    """Stands in for an object that can be called, such as a cache or a compiled function."""

    def __init__(self, inner: _Function, mark: _native.Mark, place: str) -> None:
        self.__wrapped__, self.__doc__ = inner, inner.__doc__
        self._wrapper = _decorators.wrap(mark.call, inner)
        self._place = place

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        return self._wrapper(*args, **kwargs)

    def __getattr__(self, name: str) -> object:
        return getattr(self.__wrapped__, name)

    def __get__(self, instance: object, owner: type | None = None) -> object:
        binds = instance is not None and hasattr(type(self.__wrapped__), "__get__")
        return MethodType(self, instance) if binds else self

    def __reduce__(self) -> tuple[_Function, tuple[str]]:
        import pkgutil

        return pkgutil.resolve_name, (self._place,)


class _Steps:
    """One call of a generator as a frame. Each step is a stage, and each item a milestone."""

    def __init__(self, name: str, run: _native.Run) -> None:
        self._name = name
        self._frame = run.begin_frame()

    def __enter__(self) -> None:
        self._stage = _native.stage(self._name, self._frame).__enter__()

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._stage.__exit__(None, None, None)
        if kind is None:
            self._frame.milestone("yield")
        elif issubclass(kind, StopIteration | StopAsyncIteration):
            self._frame.finish()
        else:
            self._frame.__exit__(kind, error, traceback)

    def __del__(self) -> None:
        """The generator was closed before its end."""
        self._frame.cancel()


def is_generator(function: object) -> bool:
    return inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)


def wrap_in_decorator(outer: _Function, wrapped: object) -> bool:
    """Has the innermost decorator call `wrapped`. False if it does not keep its function in a closure."""
    inner = inspect.unwrap(outer)
    last = inspect.unwrap(outer, stop=lambda it: vars(it).get("__wrapped__") is inner)
    for cell in getattr(last, "__closure__", None) or ():
        if inner in [it for it in gc.get_referents(cell) if isinstance(it, FunctionType)]:
            cell.cell_contents = wrapped
            return True
    return False


def wrap(function: _Function, place: str, name: str, run: _native.Run | None) -> object:
    """`place` is the MODULE:NAME at which the result will be."""
    if not isinstance(function, FunctionType):
        return _Callable(function, _native.Mark(name, run), place)
    if run is None or not is_generator(function):
        return _decorators.wrap(_native.Mark(name, run).call, function)

    def each_step() -> Callable[[], Any]:
        if _native.current_frame():
            return functools.partial(_native.stage, name)
        steps = _Steps(name, run)
        return lambda: steps

    return _decorators.wrap_steps(each_step, function)
