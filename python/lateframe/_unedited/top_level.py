"""Calls back between a function's definition and its first use.

A module may call its functions before it has run to its end, and a script always does. So its top
level is traced until they are defined.
"""

import dis
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

# From a module's globals: for each dotted name that is wanted, what marks it if it is there.
Wanted = Callable[[dict[str, Any]], dict[str, Callable[[], object]]]

# By the address of their globals: the modules that are about to run, and those that are traced.
_expected: dict[int, Wanted] = {}
_traced: set[int] = set()


def _on_call(frame: FrameType, _event: str, _argument: object) -> Any:  # noqa: ANN401
    if id(frame.f_globals) not in _expected:
        return None
    wanted = _expected.pop(id(frame.f_globals))(frame.f_globals)
    stores = (
        it for it in dis.get_instructions(frame.f_code) if wanted and it.opname == "STORE_NAME"
    )
    last_stores = {it.argval: it.offset for it in stores}
    waiting = {
        name: last_stores[first] for name in wanted if (first := name.split(".")[0]) in last_stores
    }

    def on_line(frame: FrameType, event: str, _argument: object) -> Any:  # noqa: ANN401
        """It goes on until the last statement that binds each name has run, or been passed over."""
        for name, offset in list(waiting.items()):
            wanted[name]()
            if frame.f_lasti > offset or event == "return":
                del waiting[name]
        if waiting:
            return on_line
        _traced.discard(id(frame.f_globals))
        frame.f_trace = None
        if not _expected and not _traced and sys.gettrace() is _on_call:
            sys.settrace(None)
        return None

    _traced.add(id(frame.f_globals))
    return on_line(frame, "call", None)


def watch(names: dict[str, Any], wanted: Wanted) -> None:
    """For the globals of a module that is about to run. A debugger's own tracing is left alone."""
    if sys.gettrace() in (None, _on_call):
        _expected[id(names)] = wanted
        sys.settrace(_on_call)
