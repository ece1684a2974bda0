import json
import textwrap

import pytest
from conftest import MS
from programs import counts, late_frames, recorded, told, write

CAMERA = """
    import cv2, json, numpy, onnxruntime, queue, threading, time
    from onnxruntime.datasets import get_example

    writer = cv2.VideoWriter("clip.avi", cv2.VideoWriter_fourcc(*"MJPG"), 30, (64, 48))
    for _ in range(40):
        writer.write(numpy.zeros((48, 64, 3), numpy.uint8))
    writer.release()
    session = onnxruntime.InferenceSession(get_example("sigmoid.onnx"))

    def infer():
        session.run(None, {"x": numpy.ones((3, 4, 5), numpy.float32)})

    def pictures():
        capture = cv2.VideoCapture("clip.avi")
        for number in range(99):
            has_one, picture = capture.read()
            if not has_one:
                return
            yield number, picture

    def draw(number):
        time.sleep(1 if number == 25 else 0.002)

    infer()
"""
FLAGS = "--python --deadline 250ms"


def record(folder, source):
    write(folder, app=textwrap.dedent(CAMERA) + textwrap.dedent(source))
    return recorded(folder, FLAGS)


def test_each_picture_is_a_frame_until_the_next_is_asked_for(tmp_path):
    source = """
        times = []
        for number, picture in pictures():
            start = time.monotonic_ns()
            infer()
            draw(number)
            times.append(time.monotonic_ns() - start)
        print(json.dumps(times))
        """
    trace, output = record(tmp_path, source)
    assert trace.report["frames"]["count"] == counts(trace, "stages")["sigmoid.onnx"] == 40
    assert trace.report["frames"]["warmup"]["count"] == 1
    (late,) = (it for it in late_frames(trace) if it["id"] == 25)
    assert told(late) == ("sleep", "draw")
    assert late["latency_ns"] == pytest.approx(json.loads(output)[25], rel=0.1)
    trace.assert_healthy()


@pytest.mark.parametrize("through", ["queue", "executor"])
def test_a_frame_lasts_until_the_last_thread_has_done_with_it(tmp_path, through):
    source = f"""
        from concurrent.futures import ThreadPoolExecutor
        waiting = queue.Queue()

        def show(item):
            infer()
            draw(item[0])

        def work():
            while item := waiting.get():
                show(item)

        threading.Thread(target=work).start()
        with ThreadPoolExecutor(1) as pool:
            for item in pictures():
                waiting.put(item) if "{through}" == "queue" else pool.submit(show, item)
                time.sleep(0.01)
        waiting.put(None)
        """
    trace, _ = record(tmp_path, source)
    assert trace.report["frames"]["count"] == 40
    assert [it.frame for it in trace.named("sigmoid.onnx")][1:] == list(range(40))
    late = {it["id"]: it for it in late_frames(trace)}
    for number in 25, 26:
        assert (told(late[number]), late[number]["cause"]["frame"]["id"]) == (("sleep", "draw"), 25)
    trace.assert_healthy()


@pytest.mark.parametrize(
    ("offer", "kept"),
    [
        ("if not waiting.full(): waiting.put(item)", [0, 1]),
        ("with contextlib.suppress(queue.Full): waiting.put_nowait(item)", [0, 1]),
        ("waiting.full() and waiting.get_nowait(); waiting.put(item)", [38, 39]),
        ("waiting.queue.clear(); waiting.put(item)", [39]),
    ],
)
def test_a_picture_that_a_queue_has_no_room_for_is_dropped(tmp_path, offer, kept):
    source = f"""
        import contextlib
        waiting = queue.Queue(2)
        for item in pictures():
            {offer}
        while not waiting.empty():
            waiting.get()
            infer()
        """
    trace, _ = record(tmp_path, source)
    assert counts(trace, "runs", "count", "dropped")["capture"] == (len(kept), 40 - len(kept))
    assert [it.frame for it in trace.named("sigmoid.onnx")][1:] == kept


def test_pictures_that_are_collected_for_a_model_are_its_batch(tmp_path):
    source = """
        waiting = queue.Queue()
        for item in pictures():
            waiting.put(item)
        waiting.get()
        infer()
        for _ in range(13):
            batch = [waiting.get() for _ in range(3)]
            infer()
        """
    trace, _ = record(tmp_path, source)
    assert [it.frames for it in trace.named("sigmoid.onnx")][2:] == [3] * 13
    assert trace.report["frames"]["count"] == 40


def test_a_pool_of_spare_buffers_holds_no_frame(tmp_path):
    source = """
        spare = queue.Queue()
        for _ in range(4):
            spare.put(bytearray(8))
        for number, picture in pictures():
            spare.put(spare.get())
            infer()
        time.sleep(0.4)
        """
    frames = record(tmp_path, source)[0].report["frames"]
    assert (frames["count"], frames["unfinished"]) == (40, 0)
    assert frames["latency"]["max_ns"] < 400 * MS


def test_a_reader_that_keeps_the_pace_adds_nothing_to_the_latency(tmp_path):
    source = """
        waiting = queue.Queue()
        threading.Thread(target=lambda: [infer() for _ in iter(waiting.get, None)]).start()
        for item in pictures():
            waiting.put(item)
            time.sleep(0.04)
        waiting.put(None)
        """
    frames = record(tmp_path, source)[0].report["frames"]
    assert frames["count"] == 40 and frames["latency"]["p50_ns"] < 20 * MS


def test_pictures_that_are_passed_on_unseen_give_no_all_clear(tmp_path):
    source = """
        def read():
            global latest
            for latest in pictures():
                time.sleep(0.005)

        threading.Thread(target=read).start()
        """
    assert counts(record(tmp_path, source)[0], "runs")["capture"] == 0
