import threading
import time
from concurrent.futures import ThreadPoolExecutor

import lateframe
from conftest import MS, Finish


def test_threads_that_share_a_span_object_keep_their_own_names_and_nesting(finish: Finish) -> None:
    shared, barrier = lateframe.span("outer"), threading.Barrier(4)

    def work() -> None:
        for _ in range(200):
            with shared, lateframe.span("inner"):
                barrier.wait()

    names = [f"a worker with a long name {number}" for number in range(4)]
    threads = [threading.Thread(target=work, name=name) for name in names]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    recorded = finish()
    for name in names:
        own = [(it.name, it.depth) for it in recorded.spans if it.track == name]
        assert own == [("outer", 0), ("inner", 1)] * 200
    recorded.assert_healthy()


def test_a_thread_may_choose_its_tracks_name(finish: Finish) -> None:
    def work() -> None:
        lateframe.set_thread_name("capture")
        with lateframe.span("grab"):
            pass

    with ThreadPoolExecutor(1) as pool:
        pool.submit(work).result()
    assert finish().one("grab").track == "capture"


def test_a_span_left_or_freed_on_another_thread_ends_then_on_its_own(finish: Finish) -> None:
    frame = lateframe.Run("camera").frame(1)
    left, freed = lateframe.stage("left", frame), [lateframe.span("freed", n=1)]
    with ThreadPoolExecutor(1, "owner") as pool, lateframe.span("around"):
        pool.submit(left.__enter__).result()
        pool.submit(lambda: freed[0].__enter__() and None).result()
        time.sleep(0.005)
        freed.clear()
        left.__exit__(None, None, None)
        frame.finish()
        with lateframe.span("meanwhile"):
            time.sleep(0.005)
        pool.submit(lateframe.span("later")(time.sleep), 0).result()
    recorded = finish()
    for span in map(recorded.one, ("left", "freed")):
        assert span.track == "owner_0" and span.duration >= 5 * MS
        assert span.end <= recorded.one("meanwhile").start
    assert (recorded.one("later").depth, recorded.one("later").frame) == (0, None)
    assert recorded.one("meanwhile").depth == 1
    recorded.assert_healthy()


def test_a_span_whose_thread_has_gone_is_unfinished(finish: Finish) -> None:
    span = lateframe.span("orphan")
    thread = threading.Thread(target=span.__enter__)
    thread.start()
    thread.join()
    with lateframe.span("around"):
        span.__exit__(None, None, None)
        with lateframe.span("inside"):
            pass
    recorded = finish()
    assert [(it.name, it.depth) for it in recorded.spans] == [("around", 0), ("inside", 1)]
    assert recorded.report["health"]["unfinished_spans"] == 1
