"""Carries the current frame into the work that is submitted to the standard executors.

They copy no context, unlike tasks. Only the frame is carried, so the program's own context
variables behave as they would without lateframe.
"""

import functools
from collections.abc import Callable
from typing import Any

from lateframe import _imports, _native

_Function = Callable[..., Any]


def _call_in(
    frame: _native.Frame, function: _Function, /, *args: object, **kwargs: object
) -> object:
    with frame.as_current():
        return function(*args, **kwargs)


def _carrying(submit: _Function) -> _Function:
    @functools.wraps(submit)
    def wrapper(self: object, function: _Function, /, *args: object, **kwargs: object) -> object:
        frame = _native.current_frame()
        # Another interpreter cannot import the native module.
        if frame and _native.is_recording() and not _is_of_interpreters(self):
            function = functools.partial(_call_in, frame, function)
        return submit(self, function, *args, **kwargs)

    return wrapper


def _is_of_interpreters(executor: object) -> bool:
    return any(it.__module__ == "concurrent.futures.interpreter" for it in type(executor).__mro__)


def _adapt(executor: Any) -> None:  # noqa: ANN401
    executor.submit = _carrying(executor.submit)


def install() -> None:
    _imports.after("concurrent.futures.thread", lambda it: _adapt(it.ThreadPoolExecutor))
    _imports.after("concurrent.futures.process", lambda it: _adapt(it.ProcessPoolExecutor))
