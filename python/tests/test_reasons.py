"""Why Python's frames were late, under `lateframe record` and in a recording of the program's own."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

COMMAND = str(Path(sys.executable).with_name("lateframe"))
FRAMES = """
import asyncio, contextlib, gc, os, threading, time
import lateframe

def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass

def frames(fault):
    run = lateframe.Run("camera", deadline="100ms")
    for at in range(30):
        with run.begin_frame(at), lateframe.span("detect" if at % 2 else "track"):
            if at in (14, 21):
                fault()
        time.sleep(0.005)
"""


def explain(folder, program, *, command=(COMMAND, "record", "--")):
    (folder / "program.py").write_text(FRAMES + textwrap.dedent(program))
    # On a busy machine, this keeps cores for the faults that spin and for record, which watches them.
    favoured = ["nice", "-n", "-20", *command]
    subprocess.run([*favoured, sys.executable, "program.py"], cwd=folder, check=True)
    arguments = [COMMAND, "explain", "trace.lft", "--format", "json"]
    found = json.loads(subprocess.check_output(arguments, cwd=folder))
    return found, [frame["cause"]["reason"] for frame in found["late_frames"]]


def test_a_full_collection_is_one_cause_whichever_stage_it_struck(tmp_path):
    program = """
    heap = [[at] for at in range(2_000_000)]
    def collect():
        for _ in range(5):
            gc.collect()
    with lateframe.record("trace.lft"):
        frames(collect)
    """
    found, reasons = explain(tmp_path, program, command=())
    assert [(it["kind"], it["generation"], it["count"]) for it in reasons] == [("gc", 2, 5)] * 2
    assert [(it["reason"], it["late"], it["several_stages"]) for it in found["causes"]] == [
        ("gc", 2, True)
    ]


def test_slow_code_is_named_with_its_file_and_line(tmp_path):
    _, reasons = explain(tmp_path, "def rebuild():\n    spin(0.3)\nframes(rebuild)")
    line = len(FRAMES.splitlines()) + 2
    for reason in reasons:
        assert (reason["kind"], reason["stack"][:4]) == (
            "code",
            ["<module>", "frames", "rebuild", "spin"],
        )
        assert (Path(reason["files"][2]).name, reason["lines"][2]) == ("program.py", line)
    assert len(reasons) == 2


@pytest.mark.parametrize("kind", ["gil", "lock"])
def test_the_holder_of_the_gil_or_a_lock_is_named_though_it_records_nothing(tmp_path, kind):
    program = f"""
    lock, started = threading.Lock(), threading.Event()
    names = iter(["uploader", "saver"])
    def upload():
        with lock:
            started.set()
            {"spin" if kind == "gil" else "time.sleep"}(0.3)
    def lookup():
        started.clear()
        threading.Thread(target=upload, name=next(names)).start()
        started.wait()
        while {kind == "gil"} and lock.locked():
            time.sleep(0)
        with lock:
            pass
    frames(lookup)
    """
    _, reasons = explain(tmp_path, program)
    assert [(it["kind"], it["function"], it["other"]["thread"]) for it in reasons] == [
        (kind, "lookup", name) for name in ["uploader", "saver"]
    ]
    assert all("upload" in it["other"]["stack"] for it in reasons)


def test_a_wait_for_a_pool_whose_worker_wants_the_gil_is_for_its_holder(tmp_path):
    program = """
    import ctypes
    from concurrent.futures import ThreadPoolExecutor
    def sort_scores():
        time.sleep(0.02)
        ctypes.PyDLL(None).usleep(400_000)
    def fetch():
        threading.Thread(target=sort_scores, name="janitor").start()
        pool.submit(time.sleep, 0.05).result()
    pool = ThreadPoolExecutor(1)
    frames(fetch)
    """
    _, reasons = explain(tmp_path, program)
    found = [(it["kind"], it["other"]["thread"], it["other"]["function"]) for it in reasons]
    assert found == [("gil", "janitor", "sort_scores")] * 2


def test_a_task_that_awaits_is_not_said_to_be_in_the_event_loops_io(tmp_path):
    program = """
    async def main():
        run = lateframe.Run("requests", deadline="100ms")
        for at in range(20):
            with run.begin_frame(at), lateframe.span("handle"):
                await asyncio.sleep(0.3 if at == 12 else 0.002)
    asyncio.run(main())
    """
    _, [reason] = explain(tmp_path, program)
    assert reason["kind"] == "unknown" and "awaiting" in reason["hint"]
