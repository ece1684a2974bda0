"""Each picture that a `VideoCapture` gives is a frame. The wait for it is no part of that."""

import ctypes
import functools
import gc
import itertools
import sys
from collections.abc import Callable
from typing import Any

from lateframe import _native
from lateframe._unedited import holding, runs

# A thread that reads another camera this soon is going to work on both pictures together.
_TOGETHER_NS = 300_000
_MOST_CAPTURES = 64

# By a capture's address, since it takes no attributes: its run, and who last had a picture of it.
_names: dict[int, str] = {}
_readers: dict[int, holding.Holder] = {}


def _let_go(capture: object) -> None:
    holder, reader = holding.holder(), _readers.pop(id(capture), None)
    if reader and reader.source == id(capture):
        reader.let_go()
    is_together = not holder.has_worked and _native.now_ns() - holder.since_ns < _TOGETHER_NS
    if reader is holder and len(holder.frames) > 1 or not (is_together and holder.source in _names):
        holder.let_go()


def _begin(capture: object, caller: str) -> None:
    holder, address = holding.holder(), id(capture)
    if not holder.is_free() or not _native.is_recording():
        return
    if address not in _names:
        if len(_names) >= _MOST_CAPTURES:
            _names.clear()
            _readers.clear()
        names = (f"capture {it}" if it > 1 else "capture" for it in itertools.count(1))
        _names[address] = next(it for it in names if it not in _names.values())
    frame = runs.of_source(_names[address]).begin_frame()
    holding.count_holders(frame)
    holding.hold(frame)
    holder.take([frame], address, caller)
    _readers[address] = holder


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
            _names.pop(id(capture), None)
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
