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
    package = os.path.dirname(_native.__file__)
    os.environ.setdefault("LATEFRAME_PLUGIN_DIR", os.path.join(package, "plug_ins"))
    os.environ["LATEFRAME_PYTHON_PACKAGE"] = package

    # Undo what the interpreter did. It leaves an ignored SIGINT as it is.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    return _native.command(["lateframe", *sys.argv[1:]])
