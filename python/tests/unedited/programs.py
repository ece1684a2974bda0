"""Records programs in an environment that has their libraries and no lateframe."""

import contextlib
import os
import signal
import socket
import subprocess
import textwrap

from conftest import COMMAND, Recorded, needs, run


def python():
    return needs("UNEDITED_PYTHON")


def write(folder, **sources):
    for name, source in sources.items():
        (folder / f"{name}.py").write_text(textwrap.dedent(source))


def record(folder, flags, *arguments, **variables):
    """Returns how the command ran. It runs `app.py` unless there are `arguments`."""
    command = [COMMAND, "record", *flags.split(), "--", python(), *(arguments or ["app.py"])]
    return run(command, folder, seconds=600, **variables)


def recorded(folder, flags="--python"):
    ran = record(folder, flags)
    assert ran.returncode == 0, ran.stderr
    return Recorded(folder / "trace.lft"), ran.stdout


def counts(trace, table, *keys):
    return {
        it["name"]: tuple(it[key] for key in keys) if keys else it["count"]
        for it in trace.report[table]
    }


def late_frames(trace):
    return trace.trace.explain()["late_frames"]


def told(frame):
    """The kind of its reason, and the function that that names."""
    reason = frame["cause"]["reason"]
    return reason["kind"], reason.get("function")


@contextlib.contextmanager
def server(folder, flags, line):
    """`line` is the module to run and its arguments, with {} for the listening socket."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = line.format(listener.fileno()).split()
        command = [COMMAND, "record", *flags.split(), "--", python(), "-m", *words]
        with (
            (folder / "log").open("w") as log,
            subprocess.Popen(
                command, cwd=folder, pass_fds=[listener.fileno()], stderr=log
            ) as child,
        ):
            try:
                yield listener.getsockname()[1]
            finally:
                os.kill(child.pid, signal.SIGTERM)
