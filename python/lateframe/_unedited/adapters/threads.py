"""Work that a frame gives to an executor is a stage of it, and a thread that it starts inherits it."""

import functools
import sys
from collections.abc import Callable
from types import BuiltinFunctionType, FunctionType, GeneratorType, MethodType
from typing import Any

from lateframe import _executors, _native
from lateframe._unedited import holding

_Function = Callable[..., Any]
_LIBRARIES = ("fastapi.", "starlette.")
_WRAPPED = (FunctionType, MethodType, BuiltinFunctionType, GeneratorType, functools.partial)


def _name(function: object, args: tuple[object, ...]) -> str:
    """That of the program's own function, inside what a library has wrapped it in."""
    while isinstance(function, functools.partial):
        args = (*function.args, *function.keywords.values(), *args)
        function = function.func
    # A context manager's entry and exit are steps of its generator.
    function = getattr(getattr(function, "__self__", None), "gen", function)
    name = getattr(function, "__qualname__", None)
    if name == "Context.run" or str(getattr(function, "__module__", "")).startswith(_LIBRARIES):
        for at, inner in enumerate(args):
            if isinstance(inner, _WRAPPED):
                return _name(inner, args[at + 1 :])
        if name == "_next" and args:
            return type(args[0]).__name__
    return (name if isinstance(name, str) else type(function).__name__).rpartition("<locals>.")[2]


@functools.lru_cache(1024)
def _mark(name: str) -> _native.Mark:
    return _native.Mark(name, None)


def _in_stage(name: str, function: _Function, /, *args: object, **kwargs: object) -> object:
    with _mark(name).call():
        return function(*args, **kwargs)


def _adapt_executor(executor: Any) -> None:  # noqa: ANN401
    submit = executor.submit

    @functools.wraps(submit)
    def wrapper(self: object, /, *args: object, **kwargs: object) -> object:
        frame, future = _native.current_frame(), submit(self, *args, **kwargs)
        if frame and holding.is_counted(frame):
            holding.hold(frame)
            holding.holder().hand_on()
            future.add_done_callback(lambda _: holding.release(frame))
        return future

    executor.submit, _executors.name_stage = wrapper, _name


def adapt_thread_pool(module: Any) -> None:  # noqa: ANN401
    _adapt_executor(module.ThreadPoolExecutor)


def adapt_process_pool(module: Any) -> None:  # noqa: ANN401
    _adapt_executor(module.ProcessPoolExecutor)


def adapt_anyio(module: Any) -> None:  # noqa: ANN401
    run_sync = module.run_sync

    @functools.wraps(run_sync)
    def wrapper(func: _Function, *args: object, **kwargs: object) -> object:
        if _native.current_frame():
            func = functools.partial(_in_stage, _name(func, args), func)
        return run_sync(func, *args, **kwargs)

    module.run_sync = wrapper


def adapt(module: Any) -> None:  # noqa: ANN401
    start, bootstrap = module.Thread.start, module.Thread._bootstrap_inner
    # By the address of a thread that is starting.
    inherited: dict[int, _native.Frame] = {}

    @functools.wraps(start)
    def start_with_frame(thread: object) -> None:
        frame = _native.current_frame()
        if frame and not holding.is_counted(frame) and holding.is_users(sys._getframe(1)):
            inherited[id(thread)] = frame
        try:
            start(thread)
        finally:
            inherited.pop(id(thread), None)

    @functools.wraps(bootstrap)
    def run_with_frame(thread: object) -> None:
        holder = holding.holder()
        holder.inherited = inherited.get(id(thread))
        if holder.inherited:
            holder.inherited.as_current().__enter__()
        bootstrap(thread)
        holder.let_go()

    module.Thread.start, module.Thread._bootstrap_inner = start_with_frame, run_with_frame
