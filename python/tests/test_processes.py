from pathlib import Path

import pytest
from conftest import COMMAND, Recorded, run, write_script

POOL = """
    import contextlib, multiprocessing, sys, lateframe

    def infer(frame):
        with lateframe.stage("infer", frame):
            pass

    def idle():
        with lateframe.span("idle"):
            pass

    if __name__ == "__main__":
        context = multiprocessing.get_context(sys.argv[1])
        with lateframe.record() if sys.argv[2] == "code" else contextlib.nullcontext():
            camera = lateframe.Run("camera")
            with camera.begin_frame(100), lateframe.span("start"):
                child = context.Process(target=idle)
                child.start()
                child.join()
            frames = [camera.begin_frame() for _ in range(20)]
            # Leaving the block kills the workers.
            with context.Pool(2) as pool:
                pool.map(infer, frames, 1)
            for frame in frames:
                frame.finish()
"""


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
@pytest.mark.parametrize("how", ["code", "command", "environment"])
def test_children_record_their_stages_into_the_one_trace(
    tmp_path: Path, method: str, how: str
) -> None:
    prefix = [COMMAND, "record", "--"] if how == "command" else []
    output = str(tmp_path / "trace.lft") if how == "environment" else ""
    command = [*prefix, *write_script(tmp_path, POOL), method, how]
    result = run(command, tmp_path, LATEFRAME_OUTPUT=output)
    assert result.returncode == 0, result.stderr
    recorded = Recorded(tmp_path / "trace.lft")
    assert sorted(it.frame or 0 for it in recorded.named("infer")) == list(range(20))
    assert recorded.one("start").pid not in {it.pid for it in recorded.named("infer")}
    assert (recorded.one("idle").frame, recorded.one("idle").depth) == (None, 0)
    assert recorded.report["frames"]["count"] == 21
    recorded.assert_healthy()


def test_a_child_that_leaves_its_parents_blocks_ends_nothing(tmp_path: Path) -> None:
    source = """
        import os, sys, lateframe

        with lateframe.record():
            with lateframe.span("around"):
                if os.fork() == 0:
                    with lateframe.span("child"):
                        sys.exit()
                os.wait()
            with lateframe.span("after"):
                pass
    """
    assert run(write_script(tmp_path, source), tmp_path).returncode == 0
    recorded = Recorded(tmp_path / "trace.lft")
    assert [it.name for it in recorded.spans] == ["around", "child", "after"]
    recorded.assert_healthy()


def test_exit_closes_a_recording_with_spans_and_threads_still_going(tmp_path: Path) -> None:
    source = """
        import threading, time, lateframe

        def spin():
            while True:
                with lateframe.span("spin"):
                    time.sleep(0.001)
                has_spun.set()

        has_spun = threading.Event()

        def suspended():
            with lateframe.span("generator", n=1):
                yield

        lateframe.record()
        threading.Thread(target=spin, daemon=True).start()
        kept = suspended()
        next(kept)
        has_spun.wait()
    """
    result = run(write_script(tmp_path, source), tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    recorded = Recorded(tmp_path / "trace.lft")
    assert recorded.named("spin") and recorded.report["health"]["lost_events"] == 0
    assert "no pools" in run([COMMAND, "snapshot", "trace.lft", "-o", "copy.lft"], tmp_path).stderr
