"""A program that records itself leaves a closed trace, and works under `lateframe record` too."""

import os
import signal
import subprocess
import sys

import lateframe
import pytest
from conftest import COMMAND

START = """
import os, signal, lateframe
camera = lateframe.Run("camera", deadline="10s")
def frames(count):
    for _ in range(count):
        with camera.begin_frame(), lateframe.span("infer"):
            pass
"""
AS_UVICORN = """
earlier = signal.signal(signal.SIGTERM, lambda *_: None)
assert earlier == signal.SIG_DFL
frames(100)
os.kill(os.getpid(), signal.SIGTERM)
signal.signal(signal.SIGTERM, earlier)
signal.raise_signal(signal.SIGTERM)
"""
UNHANDLED = """
frames(100)
assert signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
os.kill(os.getpid(), signal.SIGTERM)
"""
WHILE_SHUTTING_DOWN = """
signal.signal(signal.SIGTERM, lambda *_: None)
frames(100)
class Last:
    def __del__(self, kill=os.kill, pid=os.getpid(), number=int(signal.SIGTERM)):
        kill(pid, number)
last = Last()
"""
INTERRUPTED = "frames(100); raise KeyboardInterrupt"


@pytest.mark.parametrize(
    ("program", "fatal"),
    [
        (AS_UVICORN, signal.SIGTERM),
        (UNHANDLED, signal.SIGTERM),
        (WHILE_SHUTTING_DOWN, signal.SIGTERM),
        (INTERRUPTED, signal.SIGINT),
    ],
)
def test_a_signal_ends_the_program_and_leaves_no_pool(tmp_path, program, fatal):
    pools, trace = tmp_path / "pools", tmp_path / "own.lft"
    pools.mkdir()
    variables = {**os.environ, "LATEFRAME_OUTPUT": str(trace), "LATEFRAME_POOL_DIR": str(pools)}
    ran = subprocess.run([sys.executable, "-c", START + program], env=variables, check=False)
    assert (ran.returncode, list(pools.iterdir())) == (-fatal, [])
    report = lateframe.load(trace).report()
    assert (report["frames"]["count"], report["health"]["warnings"]) == (100, [])


@pytest.mark.parametrize("name", ["own.lft", "trace.lft"])
def test_a_program_that_records_itself_runs_under_the_command(tmp_path, name):
    program = f"""
with lateframe.record("{name}") as recording:
    frames(3)
    print(recording.load().report()["frames"]["count"])
    frames(4)
print(lateframe.load("{name}").report()["frames"]["count"])
frames(5)
"""
    command = [COMMAND, "record", "--", sys.executable]
    printed = subprocess.check_output([*command, "-c", START + program], cwd=tmp_path, text=True)
    assert printed.split() == ["3", "7"]
    assert lateframe.load(tmp_path / "trace.lft").report()["frames"]["count"] == 12
