"""Each picture that a `VideoCapture` gives is a frame. The wait for it is no part of that."""

import _thread
import ctypes
import functools
import gc
import itertools
import os
import sys
import time
from collections.abc import Callable
from typing import Any

from lateframe import _native
from lateframe._unedited import holding, notes, runs

# A thread that reads another camera this soon is going to work on both pictures together.
_TOGETHER_NS = 300_000
_MOST_CAPTURES = 64
# A reader that does nothing with this many pictures in a row passes them on unseen.
_MOST_IDLE = 16
_UNSEEN = (
    "the pictures of {} are no frames, since the thread that reads them passes them on in a way "
    "that cannot be followed; name the function that handles one with --frame-function MODULE:NAME"
)


class _Capture:
    def __init__(self, name: str) -> None:
        self.name = name
        # Who has its last picture, and that thread's CPU time when it got it.
        self.reader: holding.Holder | None = None
        self.cpu_ns = 0
        # How many of its first pictures its reader did nothing with. `None` once one was of use.
        self.idle: int | None = 0

    def judge(self, reader: holding.Holder) -> None:
        """Sleeping is work too, but not on a thread beside the main one, where it keeps the pace."""
        is_quick = _native.now_ns() - reader.since_ns < holding.IDLE_NS
        is_unused = not reader.has_worked and not reader.was_refused
        if is_unused and is_quick and reader.runs_models and len(reader.frames) == 1:
            reader.frames[0].cancel()
        if self.idle is not None:
            is_aside = _thread.get_native_id() != os.getpid()
            is_resting = is_aside and time.thread_time_ns() - self.cpu_ns < 3 * holding.IDLE_NS
            self.idle = self.idle + 1 if is_unused and (is_quick or is_resting) else None
        if self.idle == _MOST_IDLE:
            runs.of_source(self.name).end_warmup()
            notes.note("say", _UNSEEN.format(self.name))


# By their addresses, since they take no attributes.
_captures: dict[int, _Capture] = {}


def _let_go(capture: object) -> None:
    holder, own, reader = holding.holder(), _captures.get(id(capture)), None
    if own:
        reader, own.reader = own.reader, None
    if own and reader and reader.source == id(capture):
        if reader is holder:
            own.judge(reader)
        reader.let_go()
    is_together = not holder.has_worked and _native.now_ns() - holder.since_ns < _TOGETHER_NS
    if reader is holder or not (is_together and holder.source in _captures):
        holder.let_go()


def _begin(capture: object, caller: str) -> None:
    holder, address = holding.holder(), id(capture)
    if not holder.is_free() or not _native.is_recording():
        return
    if address not in _captures:
        if len(_captures) >= _MOST_CAPTURES:
            _captures.clear()
        taken = {it.name for it in list(_captures.values())}
        names = (f"capture {it}" if it > 1 else "capture" for it in itertools.count(1))
        _captures[address] = _Capture(next(it for it in names if it not in taken))
    own = _captures[address]
    if own.idle == _MOST_IDLE:
        return
    frame = runs.of_source(own.name).begin_frame()
    holding.count_holders(frame)
    holding.hold(frame)
    holder.take([frame], address, caller)
    own.reader, own.cpu_ns = holder, 0 if own.idle is None else time.thread_time_ns()


def _giving(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(capture: object, *args: object, **kwargs: object) -> object:
        _let_go(capture)
        result = method(capture, *args, **kwargs)
        if isinstance(result, tuple) and result[0]:
            _begin(capture, holding.name_of(sys._getframe(1)))
        return result

    return wrapper


def _ending(method: Callable[..., Any], *, frees_name: bool) -> Callable[..., Any]:
    @functools.wraps(method)
    def wrapper(capture: object, *args: object, **kwargs: object) -> object:
        _let_go(capture)
        if frees_name:
            _captures.pop(id(capture), None)
        return method(capture, *args, **kwargs)

    return wrapper


def _pacing(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function)
    def wrapper(*args: object, **kwargs: object) -> object:
        holding.holder().let_go()
        return function(*args, **kwargs)

    wrapper.__module__ = "cv2"
    return wrapper


def adapt(module: Any) -> None:  # noqa: ANN401
    capture = module.VideoCapture
    methods = {
        "read": _giving(capture.read),
        "retrieve": _giving(capture.retrieve),
        "grab": _ending(capture.grab, frees_name=False),
        "release": _ending(capture.release, frees_name=True),
    }
    # The class refuses `setattr` in some builds, and a subclass crashes when it is freed in others.
    (members,) = gc.get_referents(vars(capture))
    members.update(methods)
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(capture))
    if hasattr(module, "waitKey"):
        module.waitKey = _pacing(module.waitKey)
