import asyncio
import signal
import time
from collections import Counter
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import lateframe
import pytest
from conftest import COMMAND, MS, Finish, Recorded, run, write_script


def test_tasks_that_interleave_each_get_their_own_nesting_times_and_frame(finish: Finish) -> None:
    camera, outside = lateframe.Run("camera"), {}

    async def serve(number: int) -> None:
        with camera.begin_frame(number):
            before = time.monotonic_ns()
            with lateframe.span("request", n=number) as span:
                await asyncio.sleep(0.002)
                with lateframe.span("fetch"):
                    await asyncio.sleep(0.005 * (4 - number))
                span.set(done=number)
            outside[number] = time.monotonic_ns() - before

    async def main() -> None:
        await asyncio.gather(*map(serve, range(4)))

    with lateframe.span("loop"):
        asyncio.run(main())
    recorded = finish()
    for number in range(4):
        request, fetch = (it for it in recorded.spans if it.frame == number)
        assert (request.depth, fetch.depth, fetch.stage) == (0, 1, "request")
        assert request.arguments == {"n": number, "done": number}
        assert (
            fetch.duration >= 5 * MS * (4 - number) and request.duration <= outside[number] * 1.01
        )
        assert request.self_ns == request.duration - fetch.duration >= 2 * MS
    assert len({it.track for it in recorded.named("request")}) == 4
    loop = recorded.one("loop")
    assert (loop.track, loop.self_ns) == ("MainThread", loop.duration)
    recorded.assert_healthy()


def test_thousands_of_tasks_take_only_as_many_tracks_as_ran_at_once(finish: Finish) -> None:
    async def serve() -> None:
        lateframe.begin("outer")
        with lateframe.span("inner"):
            await asyncio.sleep(0)
        lateframe.end()

    async def main() -> None:
        for _ in range(10):
            await asyncio.gather(*(serve() for _ in range(1000)))

    asyncio.run(main())
    recorded = finish()
    counts = Counter((it.name, it.depth) for it in recorded.spans)
    assert counts == {("outer", 0): 10_000, ("inner", 1): 10_000}
    assert len({it.track for it in recorded.spans}) == 1000
    recorded.assert_healthy()


def test_the_frame_follows_into_child_tasks_and_threads(finish: Finish) -> None:
    @lateframe.span("child")
    async def child() -> None:
        await asyncio.to_thread(lateframe.span("threaded")(time.sleep), 0.02)

    async def main() -> None:
        with lateframe.Run("camera").begin_frame(3), lateframe.stage("infer"):
            await asyncio.create_task(child(), name="helper")

    asyncio.run(main())
    recorded = finish()
    assert [it.frame for it in recorded.spans] == [3, 3, 3]
    assert recorded.one("child").track == "helper"
    (frame,) = recorded.trace.explain(3)["other_frames"]
    assert sum(part["ns"] for part in frame["parts"] if part["name"] == "threaded") >= 19 * MS


def test_cancelled_tasks_and_generators_that_change_task_end_their_spans(finish: Finish) -> None:
    async def items() -> AsyncIterator[int]:
        with lateframe.span("generator"):
            yield 1

    async def take(source: AsyncIterator[int]) -> None:
        with lateframe.span("take"):
            await anext(source, None)

    async def stuck() -> None:
        lateframe.begin("never ended")
        with lateframe.span("cancelled"):
            await asyncio.Event().wait()

    async def main() -> None:
        source = items()
        for _ in range(2):
            await asyncio.create_task(take(source))
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(stuck(), 0.005)

    asyncio.run(main())
    recorded = finish()
    assert [it.depth for it in recorded.named("take")] == [0, 0]
    assert recorded.one("generator").end >= recorded.named("take")[1].start
    assert recorded.one("never ended").end >= recorded.one("cancelled").end
    recorded.assert_healthy()


def test_a_task_goes_on_into_the_next_recording(tmp_path: Path) -> None:
    async def main() -> None:
        for name in ("first", "second"):
            with lateframe.record(tmp_path / f"{name}.lft"), lateframe.span(name):
                await asyncio.sleep(0)

    asyncio.run(main())
    for name in ("first", "second"):
        assert Recorded(tmp_path / f"{name}.lft").one(name).track == main.__qualname__


async def pipeline(fault: str) -> None:
    """A frame every 15 ms goes through a task for each stage. The fault comes at frame 20."""
    camera = lateframe.Run("camera", deadline="100ms")
    decoding: asyncio.Queue[lateframe.Frame] = asyncio.Queue()
    inferring: asyncio.Queue[lateframe.Frame] = asyncio.Queue()
    next_is_decoded = asyncio.Event()

    async def decode() -> None:
        while frame := await decoding.get():
            with lateframe.stage("decode", frame):
                time.sleep(0.25 if (fault, frame.id) == ("blocking", 21) else 0.001)
            inferring.put_nowait(frame)
            if frame.id == 21:
                next_is_decoded.set()

    async def infer() -> None:
        while frame := await inferring.get():
            with lateframe.stage("infer", frame):
                is_slow = (fault, frame.id) == ("slow", 20)
                usual = 0.03 if fault == "overload" else 0.006
                await asyncio.sleep(0.25 if is_slow else usual)
                if (fault, frame.id) == ("blocking", 20):
                    await next_is_decoded.wait()
            frame.finish()
            inferring.task_done()

    async def flush() -> None:
        await asyncio.sleep(0.003)
        with lateframe.span("flush logs"):
            time.sleep(0.25)

    tasks = [asyncio.create_task(decode()), asyncio.create_task(infer())]
    for number in range(50):
        decoding.put_nowait(camera.begin_frame())
        if (fault, number) == ("hog", 20):
            tasks.append(asyncio.create_task(flush()))
        # For that fault, frame 21 comes while 20 is in flight.
        await asyncio.sleep(0.003 if (fault, number) == ("blocking", 20) else 0.015)
    await inferring.join()


@pytest.mark.parametrize(
    ("fault", "late", "expected"),
    [
        ("slow", 21, ("infer", 20)),
        ("hog", 20, ("flush logs", 20)),
        ("blocking", 20, ("decode", 21)),
        ("overload", 49, ("infer", None)),
    ],
)
def test_explain_finds_what_was_planted(
    finish: Finish, fault: str, late: int, expected: tuple[str, int | None]
) -> None:
    asyncio.run(pipeline(fault))
    frames: dict[int, Any] = {it["id"]: it for it in finish().trace.explain()["late_frames"]}
    cause = frames[late]["cause"]
    assert (
        cause["name"],
        None if cause["kind"] == "overload" else cause["frame"]["id"],
    ) == expected
    assert all(
        sum(part["ns"] for part in it["parts"]) == it["latency_ns"] for it in frames.values()
    )


SERVICE = """
    import asyncio, time, lateframe

    camera = lateframe.Run("camera", deadline="200ms")

    async def work():
        for _ in range(1500):
            with camera.begin_frame() as frame, lateframe.span("request"):
                with lateframe.span("fetch"):
                    await asyncio.sleep(0.001)
                with lateframe.span("parse"):
                    if frame.id == 3000:
                        time.sleep(0.4)
            if frame.id == 3000:
                time.sleep(0.002)  # As a loop is slow to go on after a long turn.

    async def main():
        await asyncio.gather(*(work() for _ in range(8)))

    with lateframe.span("service"):
        asyncio.run(main())
"""


def test_keep_late_keeps_tasks_statistics_and_explanations(tmp_path: Path) -> None:
    command = [COMMAND, "record", "--keep-late", "300kB", "--", *write_script(tmp_path, SERVICE)]
    assert run(command, tmp_path).returncode == 0
    assert (tmp_path / "trace.lft").stat().st_size <= 300_000
    recorded = Recorded(tmp_path / "trace.lft")
    counts = {it["name"]: it["count"] for it in recorded.report["spans"]}
    assert counts == {"service": 1, "request": 12_000, "fetch": 12_000, "parse": 12_000}
    assert len(recorded.named("request")) < 6000
    assert {it.depth for it in recorded.named("fetch")} == {1}
    late = [it for it in recorded.trace.explain()["late_frames"] if abs(it["id"] - 3000) <= 16]
    assert [(it["cause"]["name"], it["cause"]["frame"]["id"]) for it in late] == [
        ("parse", 3000)
    ] * 8
    recorded.assert_healthy()


def test_a_ring_that_starts_inside_a_task_keeps_its_nesting(tmp_path: Path) -> None:
    async def work() -> None:
        with lateframe.span("whole"):
            for _ in range(10_000):
                with lateframe.span("step"):
                    await asyncio.sleep(0)

    async def main() -> None:
        await asyncio.gather(work(), work())

    with lateframe.record(tmp_path / "t.lft", ring=True, pool_size="256KiB") as recording:
        asyncio.run(main())
    recorded = Recorded(recording.path)
    assert 0 < len(recorded.named("step")) < 20_000 and len(recorded.named("whole")) == 2
    assert {it.depth for it in recorded.named("step")} == {1}


def test_a_daemon_thread_may_be_in_a_span_at_exit(tmp_path):
    source = """
        import asyncio, threading, time, lateframe
        async def main():
            while True:
                with lateframe.span("x"): pass
        lateframe.record()
        threading.Thread(target=lambda: asyncio.run(main()), daemon=True).start()
        time.sleep(0.03)
        """
    command = write_script(tmp_path, source)
    assert [run(command, tmp_path).returncode for _ in range(8)] == [0] * 8


def test_a_signal_handlers_exception_is_never_swallowed(finish):
    raised = []

    def interrupt(*_):
        raised.append(True)
        raise TimeoutError

    async def main():
        for count in range(50):
            with pytest.raises(TimeoutError):
                signal.setitimer(signal.ITIMER_REAL, 0.002)
                while len(raised) == count:
                    with lateframe.span("x"):
                        pass

    before = signal.signal(signal.SIGALRM, interrupt)
    asyncio.run(main())
    signal.signal(signal.SIGALRM, before)


def test_a_request_that_times_out_after_its_deadline_is_late(finish):
    requests = lateframe.Run("requests", deadline="10ms")

    async def serve(started):
        with requests.begin_frame(), lateframe.span("generate"):
            started.set()
            await asyncio.Event().wait()

    async def main():
        started = asyncio.Event()
        task = asyncio.create_task(serve(started))
        await started.wait()
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(task, 0.05)

    asyncio.run(main())
    recorded = finish()
    frames, (row,) = recorded.report["frames"], recorded.rows("frames")
    assert [frames[key] for key in ("count", "late", "late_cancelled", "dropped")] == [0, 1, 1, 0]
    assert frames["latency"]["max_ns"] == int(row["latency_ns"]) > 40 * MS


def test_a_frame_whose_last_stage_was_on_a_worker_waits_for_the_loop(finish):
    requests = lateframe.Run("requests", deadline="150ms")

    def infer():
        with lateframe.span("infer"):
            time.sleep(0.02)

    async def serve(number):
        with requests.begin_frame(number):
            with lateframe.span("parse"):
                time.sleep(0.3 if number == 11 else 0)
            await asyncio.to_thread(infer)

    async def main():
        for first in range(0, 16, 2):
            await asyncio.gather(serve(first), serve(first + 1))

    asyncio.run(main())
    causes = {it["id"]: it["cause"] for it in finish().trace.explain()["late_frames"]}
    assert [(causes[n]["name"], causes[n]["frame"]["id"]) for n in (10, 11)] == [("parse", 11)] * 2


def test_an_object_whose_call_is_a_coroutine_is_one_span(finish):
    class Model:
        async def __call__(self):
            await asyncio.sleep(0.01)

    asyncio.run(lateframe.span("model")(Model())())
    (span,) = finish().named("model")
    assert span.duration >= 9 * MS
