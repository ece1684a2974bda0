"""Carries the current frame into the work that is submitted to the standard executors.

They copy no context, unlike tasks. Only the frame is carried, so the program's own context
variables behave as they would without lateframe.
"""

import functools
from collections.abc import Callable
from typing import Any

from lateframe import _imports, _native

_Function = Callable[..., Any]

# `record --python` sets this, to make each job a stage. It is given the function and its arguments.
name_stage: Callable[[object, tuple[object, ...]], str] | None = None

# A worker process may lack this package, and must then get the bare function.
_UNPICKLE = (
    "own.Job(own._native.Frame(frame), stage, function)"
    " if (own := __import__('sys').modules.get('lateframe._executors')) else function"
)


class Job:
    """A function that is called for a frame."""

    def __init__(self, frame: _native.Frame, stage: str | None, function: _Function) -> None:
        self._frame, self._stage, self._function = frame, stage, function

    def __call__(self, /, *args: object, **kwargs: object) -> object:
        frame, stage = self._frame, self._stage
        with frame.as_current() if stage is None else _native.stage(stage, frame):
            return self._function(*args, **kwargs)

    def __reduce__(self) -> tuple[object, ...]:
        given = {"frame": str(self._frame), "stage": self._stage, "function": self._function}
        return eval, (_UNPICKLE, given)


def _carrying(submit: _Function) -> _Function:
    @functools.wraps(submit)
    def wrapper(self: object, function: _Function, /, *args: object, **kwargs: object) -> object:
        frame = _native.current_frame()
        if frame and _native.is_recording():
            function = Job(frame, name_stage(function, args) if name_stage else None, function)
        return submit(self, function, *args, **kwargs)

    return wrapper


def _adapt(executor: Any) -> None:  # noqa: ANN401
    executor.submit = _carrying(executor.submit)


def install() -> None:
    _imports.after("concurrent.futures.thread", lambda it: _adapt(it.ThreadPoolExecutor))
    _imports.after("concurrent.futures.process", lambda it: _adapt(it.ProcessPoolExecutor))
