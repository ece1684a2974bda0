"""The runs that adapters make, and the stages of models."""

from lateframe import _native
from lateframe._unedited import notes, settings

# Past this many names, the others share one run or stage.
_MOST_NAMES = 256

# The native module looks here first.
by_name: dict[str, _native.Run] = {}
_marks: dict[str, _native.Mark] = {}
_of_models: list[_native.Run] = []


def new(name: str) -> _native.Run:
    return _native.Run(name, deadline=settings.deadline)


def of_source(name: str) -> _native.Run:
    """That of a route or a camera. A model that ran before its first frame was being warmed up."""
    if name not in by_name:
        notes.note("frames")
        for run in _of_models:
            run.end_warmup()
        if len(by_name) >= _MOST_NAMES:
            name = "(other routes)"
        if name not in by_name:
            by_name.setdefault(name, new(name))
    return by_name[name]


def of_model(name: str) -> _native.Mark:
    """A call that is of no frame is a frame of its own."""
    if name not in _marks and len(_marks) >= _MOST_NAMES:
        name = "(other models)"
    if name not in _marks:
        notes.note("frames")
        run = new(name) if settings.finds_frames else None
        _of_models.extend([run] if run else [])
        _marks.setdefault(name, _native.Mark(name, run))
    return _marks[name]
