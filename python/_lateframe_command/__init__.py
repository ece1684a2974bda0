"""The `lateframe` command.

It is outside the package because importing that starts a recorder if the environment asks for one.
"""

import os
import signal
import sys

_STARTERS = ("LATEFRAME_JOIN", "LATEFRAME_OUTPUT")


def main() -> int:
    hidden = {name: os.environ.pop(name) for name in _STARTERS if name in os.environ}
    from lateframe import _native

    os.environ.update(hidden)
    plug_ins = os.path.join(os.path.dirname(_native.__file__), "plug_ins")
    os.environ.setdefault("LATEFRAME_PLUGIN_DIR", plug_ins)

    # Undo what the interpreter did. It leaves an ignored SIGINT as it is.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    return _native.command(["lateframe", *sys.argv[1:]])
