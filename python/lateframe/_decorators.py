"""Puts a span around each call of a function."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AbstractContextManager, asynccontextmanager, contextmanager
from typing import Any

_Function = Callable[..., Any]
_NewSpan = Callable[[], AbstractContextManager[object]]


def wrap(new_span: _NewSpan, function: _Function) -> Any:  # noqa: ANN401
    """Returns a function of the same kind, so that frameworks which ask still see what it is."""
    if isinstance(function, staticmethod | classmethod):
        return type(function)(wrap(new_span, function.__func__))
    if inspect.isclass(function) or not callable(function):
        raise TypeError(f"a span can decorate only a function, not {function!r}")
    # An object that can be called is of the kind that its method is.
    forms = (function, type(function).__call__)
    if any(map(inspect.iscoroutinefunction, forms)):
        wrapper = _of_coroutine(new_span, function)
    elif any(map(inspect.isasyncgenfunction, forms)):
        wrapper = _of_async_generator(lambda: new_span, function)
    elif any(map(inspect.isgeneratorfunction, forms)):
        wrapper = _of_generator(lambda: new_span, function)
    elif _is_made_by(contextmanager, function):
        wrapper = _of_manager(new_span, function)
    elif _is_made_by(asynccontextmanager, function):
        wrapper = _of_async_manager(new_span, function)
    else:
        wrapper = _of_plain(new_span, function)
    return functools.wraps(function)(wrapper)


def wrap_steps(begin: Callable[[], _NewSpan], function: _Function) -> _Function:
    """For a generator. `begin` is called before its first step, and gives what is around each."""
    of_kind = _of_generator if inspect.isgeneratorfunction(function) else _of_async_generator
    return functools.wraps(function)(of_kind(begin, function))


def _is_made_by(decorator: _Function, function: _Function) -> bool:
    """All the functions that one decorator makes share their code, and others may wrap them."""
    code = decorator(_is_made_by).__code__

    def has_code(layer: object) -> bool:
        return getattr(layer, "__code__", None) is code

    return has_code(inspect.unwrap(function, stop=has_code))


def _of_manager(new_span: _NewSpan, function: _Function) -> _Function:
    """The span holds the manager's entry, the block and its exit, since the call does no work."""

    @contextmanager
    def wrapper(*args: object, **kwargs: object) -> Generator[object, None, None]:
        with new_span(), function(*args, **kwargs) as value:
            yield value

    return wrapper


def _of_async_manager(new_span: _NewSpan, function: _Function) -> _Function:
    @asynccontextmanager
    async def wrapper(*args: object, **kwargs: object) -> AsyncGenerator[object, None]:
        with new_span():
            async with function(*args, **kwargs) as value:
                yield value

    return wrapper


def _of_plain(new_span: _NewSpan, function: _Function) -> _Function:
    def wrapper(*args: object, **kwargs: object) -> object:
        with new_span():
            return function(*args, **kwargs)

    return wrapper


def _of_coroutine(new_span: _NewSpan, function: _Function) -> _Function:
    async def wrapper(*args: object, **kwargs: object) -> object:
        with new_span():
            return await function(*args, **kwargs)

    return wrapper


def _of_generator(begin: Callable[[], _NewSpan], function: _Function) -> _Function:
    """Each step is a span, since the time between steps is the consumer's."""

    def wrapper(*args: object, **kwargs: object) -> Generator[object, object, object]:
        inner, new_span = function(*args, **kwargs), begin()
        step, value = inner.send, None
        while True:
            try:
                with new_span():
                    # In a list, so that this frame keeps no item alive for the consumer.
                    item = [step(value)]
            except StopIteration as stop:
                return stop.value
            try:
                step, value = inner.send, (yield item.pop())
            except GeneratorExit:
                inner.close()
                raise
            except BaseException as error:  # noqa: BLE001
                step, value = inner.throw, error

    return wrapper


def _of_async_generator(begin: Callable[[], _NewSpan], function: _Function) -> _Function:
    async def wrapper(*args: object, **kwargs: object) -> AsyncGenerator[object, object]:
        inner, new_span = function(*args, **kwargs), begin()
        step, value = inner.asend, None
        while True:
            try:
                with new_span():
                    item = [await step(value)]
            except StopAsyncIteration:
                return
            try:
                step, value = inner.asend, (yield item.pop())
            except GeneratorExit:
                await inner.aclose()
                raise
            except BaseException as error:  # noqa: BLE001
                step, value = inner.athrow, error

    return wrapper
