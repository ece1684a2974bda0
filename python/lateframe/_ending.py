"""Closes the trace of a program that ends without the C library's `exit`."""

import atexit
import functools
import gc
import sys

from lateframe import _native


@atexit.register
def _at_exit() -> None:
    # Shutting down can take longer than a deadline.
    _native.note_exit()
    _native.prepare_to_exit()
    # Python next gives signals their default actions back, and collects garbage straight after.
    gc.callbacks.append(lambda *_: _native.catch_fatal_signals())
    # After an uncaught Ctrl-C, Python ends by sending itself that signal.
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        _native.leave()


@functools.cache
def _watch_signal_actions() -> None:
    """A server such as uvicorn shuts down, restores SIGTERM's default action and raises it again."""
    module = sys.modules["_signal"]
    set_action = module.signal

    @functools.wraps(set_action)
    def signal(number: int, action: object, /) -> object:
        previous = set_action(number, action)
        if action == module.SIG_DFL:
            _native.catch_fatal_signals()
        return previous

    vars(module)["signal"] = signal


def prepare() -> None:
    """Called once a recording may be on. `lateframe record` needs none of this."""
    if _native.is_unsupervised():
        _watch_signal_actions()


prepare()
