"""A frame goes with the item that its thread puts in a `queue.Queue`, to the thread that gets it."""

import functools
import sys
import weakref
from collections import deque
from collections.abc import Callable
from types import FrameType
from typing import Any

from lateframe import _native
from lateframe._unedited import holding

_Frames = list[_native.Frame]


class _Cargo:
    """The frames of one queue's items. It is changed only under that queue's lock."""

    def __init__(self) -> None:
        self.by_item: dict[int, deque[_Frames]] = {}
        # Its first item was of no frame, as in a pool of spare buffers.
        self.is_pool: bool | None = None
        self.last_putter: holding.Holder | None = None


# By the address of each queue that the program's own code has made.
_cargoes: dict[int, _Cargo] = {}


def _caller() -> FrameType:
    """That of the queue's method, which may have called another."""
    caller = sys._getframe(2)
    while caller.f_back and caller.f_globals.get("__name__") in ("queue", "typing", __name__):
        caller = caller.f_back
    return caller


def _own_frames(holder: holding.Holder) -> _Frames:
    current = _native.current_frame()
    return [current] if current else list(holder.frames)


def _lose(cargo: _Cargo, why: str) -> None:
    while cargo.by_item:
        for frames in cargo.by_item.popitem()[1]:
            for frame in frames:
                holding.release(frame, lost_to=why)


def _storing(store: Callable[[Any, object], None]) -> Callable[[Any, object], None]:
    @functools.wraps(store)
    def wrapper(queue: Any, item: object) -> None:  # noqa: ANN401
        store(queue, item)
        cargo = _cargoes.get(id(queue))
        if cargo is None or not holding.is_users(_caller()):
            return
        holder = holding.holder()
        frames = _own_frames(holder)
        if cargo.is_pool is None:
            cargo.is_pool = not frames
        if queue._qsize() == 1:
            _lose(cargo, "queue cleared")
        frames = [it for it in frames if not (cargo.is_pool and holding.is_counted(it))]
        if frames and item is not None:
            for frame in frames:
                holding.hold(frame)
            cargo.by_item.setdefault(id(item), deque()).append(frames)
            cargo.last_putter = holder
            holder.hand_on()

    return wrapper


def _taking(take: Callable[[Any], object]) -> Callable[[Any], object]:
    @functools.wraps(take)
    def wrapper(queue: object) -> object:
        item, cargo = take(queue), _cargoes.get(id(queue))
        if cargo and (same := cargo.by_item.get(id(item))):
            frames = same.popleft()
            if not same:
                del cargo.by_item[id(item)]
            _receive(frames, queue, cargo)
        return item

    return wrapper


def _receive(frames: _Frames, queue: object, cargo: _Cargo) -> None:
    holder = holding.holder()
    # A thread that takes from the queue that it fills is making room there.
    is_making_room = cargo.last_putter is holder and bool(holder.frames) and not holder.has_worked
    takes = not is_making_room and holder.is_free()
    new = [it for it in frames if takes and it not in holder.frames and not _native.has_ended(it)]
    if new:
        holder.let_go(may_collect=not holder.frames)
        holder.take(new, id(queue), holding.name_of(_caller()))
    for frame in frames:
        if frame not in new:
            holding.release(frame, lost_to="queue full" if is_making_room else None)


def adapt(module: Any) -> None:  # noqa: ANN401
    base = module.Queue
    make, get, put, full = base.__init__, base.get, base.put, base.full
    kinds = [(it, it._put, it._get) for it in (base, module.LifoQueue, module.PriorityQueue)]

    @functools.wraps(make)
    def make_with_cargo(queue: object, *args: object, **kwargs: object) -> None:
        make(queue, *args, **kwargs)
        if holding.is_users(_caller()):
            _cargoes[id(queue)] = _Cargo()
            weakref.finalize(queue, _cargoes.pop, id(queue), None).atexit = False

    @functools.wraps(get)
    def let_go_and_get(queue: object, *args: object, **kwargs: object) -> object:
        if id(queue) in _cargoes and (holder := holding.holder()).source == id(queue):
            holder.let_go(may_collect=True)
        return get(queue, *args, **kwargs)

    @functools.wraps(put)
    def put_or_note(queue: object, *args: object, **kwargs: object) -> object:
        try:
            return put(queue, *args, **kwargs)
        except module.Full:
            holding.holder().was_refused = True
            raise

    @functools.wraps(full)
    def note_if_full(queue: object) -> object:
        if is_full := full(queue):
            holding.holder().was_refused = True
        return is_full

    base.__init__ = make_with_cargo
    base.get, base.put, base.full = let_go_and_get, put_or_note, note_if_full
    for kind, store, take in kinds:
        kind._put, kind._get = _storing(store), _taking(take)
