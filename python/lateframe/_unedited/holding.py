"""Follows frames that pass from thread to thread with no call to mark where their work ends.

A thread holds a frame from when it gets one, from a camera or a queue, until it asks for the next.
A camera's frame finishes when no thread, queue or executor holds it. Any other ends in its own way.
"""

import _thread
import atexit
import os
import sys
import time
import weakref
from collections.abc import Callable
from types import FrameType

from lateframe import _native
from lateframe._unedited import runs

# A thread that collects more than this is not making a batch.
_MOST_COLLECTED = 1024
# Their queues and threads serve themselves, as a pool of connections does, and pass no work on.
_LIBRARIES = sys.stdlib_module_names | {"anyio", "lateframe", "urllib3", "uvicorn", "gunicorn"}

# A thread that takes less than this over a frame has done nothing with it.
IDLE_NS = 150_000


class _Holds:
    def __init__(self) -> None:
        # An item for each holder, since a list is changed atomically and a count is not.
        self.holders: list[None] = []
        self.done_ns = 0


# For each camera's frame.
_holds: dict[_native.Frame, _Holds] = {}


def is_users(caller: FrameType) -> bool:
    return str(caller.f_globals.get("__name__")).partition(".")[0] not in _LIBRARIES


def name_of(caller: FrameType) -> str:
    code = caller.f_code
    name = "main loop" if code.co_name == "<module>" else getattr(code, "co_qualname", code.co_name)
    return str(name).rpartition("<locals>.")[2]


def count_holders(frame: _native.Frame) -> None:
    _holds[frame] = _Holds()


def is_counted(frame: _native.Frame) -> bool:
    return frame in _holds


def hold(frame: _native.Frame) -> None:
    if holds := _holds.get(frame):
        holds.holders.append(None)


def release(frame: _native.Frame, *, at_ns: int | None = None, lost_to: str | None = None) -> None:
    holds = _holds.get(frame)
    if not holds or not holds.holders:
        return
    holds.done_ns = max(holds.done_ns, at_ns or _native.now_ns())
    holds.holders.pop()
    if not holds.holders and _holds.pop(frame, None) is not None:
        if lost_to:
            frame.discard(lost_to)
        else:
            _native.finish_at(frame, holds.done_ns if at_ns else None)


class Holder:
    """One thread's frames."""

    def __init__(self) -> None:
        self.frames: list[_native.Frame] = []
        # The address of the camera or queue that they came from, and when.
        self.source = self.since_ns = 0
        # The frame that was current where the thread was started.
        self.inherited: _native.Frame | None = None
        # Whether it has run a model or passed the frames on, and whether a queue had no room for them.
        self.has_worked = self.was_refused = False
        self.runs_models = False
        self._name = ""
        self._stage: _native.Span | _native.Current | None = None
        # When it last passed its frames on, and its CPU time then.
        self._handed_on: tuple[int, int] | None = None
        # Frames that it took and did nothing with, each with when it went on. A batch may claim them.
        self._collected: list[tuple[_native.Frame, int]] = []

    def is_free(self) -> bool:
        """Whether it has no frame but those that it would give up for another."""
        current = _native.current_frame()
        return current is None or current is self.inherited or current in self.frames

    def take(self, frames: list[_native.Frame], source: int, name: str) -> None:
        """The caller's holds become its own. It keeps any that it has."""
        self._end_stage()
        self.frames += frames
        self.source, self.since_ns, self._name = source, _native.now_ns(), name
        self.has_worked = self.was_refused = False
        self._handed_on = None
        many = self.frames
        self._stage = _native.batch_stage(name, many) if many[1:] else _native.stage(name, many[0])
        self._stage.__enter__()

    def hand_on(self) -> None:
        """Its stage ends here. If it only sleeps from now on, as to keep a video's pace, so does its hold."""
        self.has_worked, self.was_refused = True, False
        if len(self.frames) == 1 and is_counted(self.frames[0]) and self.is_free():
            self._end_stage()
            self._stage = self.frames[0].as_current()
            self._stage.__enter__()
            self._handed_on = _native.now_ns(), time.thread_time_ns()

    def let_go(self, *, may_collect: bool = False) -> None:
        self._end_stage()
        frames, self.frames, self.source = self.frames, [], 0
        handed_on, self._handed_on = self._handed_on, None
        has_rested = handed_on and time.thread_time_ns() - handed_on[1] < 3 * IDLE_NS
        for frame in frames:
            # A camera's frame would stay open for nothing on a thread that runs no model.
            if may_collect and not self.has_worked and (self.runs_models or not is_counted(frame)):
                self._collected.append((frame, _native.now_ns()))
            else:
                at_ns = handed_on[0] if handed_on and has_rested else None
                release(frame, at_ns=at_ns, lost_to="queue full" if self.was_refused else None)
        self._keep_collected(_MOST_COLLECTED if may_collect else 0)

    def before_model(self, rows: Callable[[], int | None]) -> None:
        """Frames that it has collected are one batch, as far as the model's input has rows for them."""
        if self._collected:
            self._collected = [it for it in self._collected if not _native.has_ended(it[0])]
            self._keep_collected(max(0, (rows() or _MOST_COLLECTED) - len(self.frames)))
            claimed, self._collected = [frame for frame, _ in self._collected], []
            if claimed and self.is_free():
                self.take(claimed, self.source, self._name)
        self.runs_models = self.has_worked = True
        self._handed_on = None

    def _keep_collected(self, count: int) -> None:
        while len(self._collected) > count:
            frame, at_ns = self._collected.pop(0)
            release(frame, at_ns=at_ns)

    def _end_stage(self) -> None:
        stage, self._stage = self._stage, None
        if stage:
            stage.__exit__(None, None, None)


_local = _thread._local()
_all: "weakref.WeakSet[Holder]" = weakref.WeakSet()


def holder() -> Holder:
    try:
        found: Holder = _local.holder
    except AttributeError:
        found = _local.holder = Holder()
        _all.add(found)
    return found


def model_call(name: str, rows: Callable[[], int | None] = lambda: None) -> _native.Call:
    """For the `with` around a call of a model. `rows` gives the size of its batch, if that is known."""
    holder().before_model(rows)
    return runs.of_model(name).call()


@atexit.register
def _at_exit() -> None:
    # The frame that an exception cut short stays unfinished.
    if not hasattr(sys, "last_value"):
        holder().let_go()
    for other in list(_all):
        other._keep_collected(0)


def _forget_all() -> None:
    """A forked child finishes none of its parent's frames."""
    _holds.clear()
    holder().frames.clear()


os.register_at_fork(after_in_child=_forget_all)
