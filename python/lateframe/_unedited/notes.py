"""Leaves notes for `lateframe record`, which tells the user once the program has ended.

The program's own output stays as it is, and a process that is killed has said its part.
"""

import functools
import os
import sys

from lateframe._unedited import settings


def _write(path: str, flags: int, text: str) -> None:
    try:
        with open(os.open(path, os.O_WRONLY | flags, 0o600), "wb") as file:
            file.write(os.fsencode(text))
    except OSError:
        pass


@functools.cache
def note(kind: str, text: str = "") -> None:
    _write(settings.notes, os.O_APPEND, f"{kind} {' '.join(text.split())}\n")


def step_aside(module: str, error: Exception) -> None:
    version = getattr(sys.modules.get(module.partition(".")[0]), "__version__", None)
    which = f"version {version}" if isinstance(version, str) else "this version"
    note("say", f"{module} is not recorded, since lateframe does not know {which} of it ({error})")


def describe_program() -> None:
    """Only the first interpreter's description is kept, and only the command's own user can leave it."""
    folder = os.path.dirname(settings.notes)
    fields = [sys.executable, os.path.dirname(__file__), sys.argv[0]]
    _write(os.path.join(folder, "program"), os.O_CREAT | os.O_EXCL, "\0".join(fields))
