"""Gives each asyncio task that records a track, and notices when the event loop has run.

A finished task's track goes to the next task of the same name, so there are only as many tracks as
there were tasks at once.
"""

import asyncio
import contextvars
import re
import sys
import threading
import weakref
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from lateframe import _native

# Past this many names on a thread, a task is named for its coroutine.
_MAX_NAMES = 256
_DEFAULT_NAME = re.compile(r"Task-\d+")

_Task = asyncio.Task[Any]
# Before 3.12 `asyncio.current_task` is this lookup, wrapped in Python.
current_task: Callable[[asyncio.AbstractEventLoop], _Task | None] = (
    vars(asyncio.tasks)["_current_tasks"].get
    if sys.version_info < (3, 12)
    else asyncio.current_task
)


@dataclass
class _Tracks:
    """Those of one name."""

    name: str
    count: int = 0
    free: deque[int] = field(default_factory=deque)

    def take(self) -> int:
        if self.free and _native.is_track_idle(self.free[-1]):
            return self.free.pop()
        self.free.rotate()
        self.count += 1
        return _native.add_track(self.name if self.count == 1 else f"{self.name} #{self.count}")


class _Thread:
    def __init__(self) -> None:
        self.by_task: weakref.WeakKeyDictionary[_Task, int] = weakref.WeakKeyDictionary()
        # The native module knows it by its address until the turn ends.
        self.last_task: _Task | None = None
        self.by_name: dict[str, _Tracks] = {}
        self.watched: asyncio.AbstractEventLoop | None = None
        # The callbacks run in this, so that they keep no task's variables alive.
        self.context = contextvars.Context()

    def track(self, task: _Task | None) -> int:
        return 0 if task is None else self.by_task.get(task) or self.assign(task)

    def assign(self, task: _Task) -> int:
        name = task.get_name()
        has_room = name in self.by_name or len(self.by_name) < _MAX_NAMES
        if _DEFAULT_NAME.fullmatch(name) or not has_room:
            name = getattr(task.get_coro(), "__qualname__", "task")
        tracks = self.by_name.setdefault(name, _Tracks(name))
        number = self.by_task[task] = tracks.take()

        def release(_: object) -> None:
            # A loop may be stopped, and run again on another thread.
            if self is _local.thread:
                _native.end_task(number)
            tracks.free.append(number)

        task.add_done_callback(release, context=self.context)
        return number

    def count_turn(self) -> None:
        _native.count_turn()
        self.watched = self.last_task = None


class _Local(threading.local):
    def __init__(self) -> None:
        self.thread = _Thread()


_local = _Local()


def track(loop: asyncio.AbstractEventLoop) -> int:
    return _local.thread.track(current_task(loop))


def watch(loop: asyncio.AbstractEventLoop, task: _Task | None) -> int:
    """Callbacks run in order, so a task that awaits from now on resumes only after this one."""
    thread = _local.thread
    if thread.watched is not loop:
        thread.watched = loop
        loop.call_soon(thread.count_turn, context=thread.context)
    number = thread.track(task)
    thread.last_task = task
    return number
