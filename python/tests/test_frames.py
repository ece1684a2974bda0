import pickle
import time
from datetime import timedelta

import lateframe
import pytest
from conftest import MS, Finish


def test_spans_in_a_frames_block_are_its_stages(finish: Finish) -> None:
    camera = lateframe.Run("camera")
    for _ in range(2):
        with camera.begin_frame() as frame:
            assert lateframe.current_frame() is frame
            with lateframe.span("decode"), lateframe.span("inflate"):
                pass
            with lateframe.stage("infer"):
                pass
    assert lateframe.current_frame() is None
    with lateframe.span("idle"):
        pass
    found = [(it.name, it.stage, it.frame) for it in finish().spans]
    assert found[3:] == [
        ("decode", "decode", 1),
        ("inflate", "decode", 1),
        ("infer", "infer", 1),
        ("idle", "", None),
    ]


def test_frames_end_finished_dropped_or_not_at_all(finish: Finish) -> None:
    camera = lateframe.Run("camera")
    with camera.begin_frame():
        pass
    with pytest.raises(KeyError), camera.begin_frame():
        raise KeyError
    with camera.begin_frame() as frame:
        frame.discard("queue full")
    camera.begin_frame()
    recorded = finish()
    rows = sorted(recorded.rows("frames"), key=lambda row: row["frame_id"])
    assert [(row["outcome"], row["reason"]) for row in rows] == [
        ("finished", ""),
        ("dropped", "KeyError"),
        ("dropped", "queue full"),
        ("unfinished", ""),
    ]
    assert recorded.report["frames"]["unfinished"] == 1


@pytest.mark.parametrize("deadline", ["500ms", "0.5 s", timedelta(milliseconds=500)])
def test_a_frame_from_a_past_time_is_late(finish: Finish, deadline: str) -> None:
    camera = lateframe.Run("camera", deadline=deadline)
    camera.begin_frame().finish()
    camera.end_warmup()
    camera.begin_frame(412, sensor_ns=time.monotonic_ns() - 600 * MS).finish()
    camera.begin_frame(413)
    camera.frame(413).finish()
    recorded = finish()
    assert (recorded.report["frames"]["count"], recorded.report["frames"]["late"]) == (2, 1)
    (late,) = recorded.trace.explain()["late_frames"]
    assert (late["id"], late["limit_ns"]) == (412, 500 * MS)


def test_the_current_frame_needs_no_recording() -> None:
    first, second = map(lateframe.Run("camera").frame, (1, 2))
    with first.as_current():
        with lateframe.stage("inner", second):
            assert lateframe.current_frame() is second
        assert lateframe.current_frame() is first
        first.finish()
        assert lateframe.current_frame() is None


def test_a_frame_travels_as_a_pickle_or_as_text() -> None:
    frame = lateframe.Run("camera").frame(7)
    copies = {pickle.loads(pickle.dumps(frame, protocol)) for protocol in range(6)}
    assert copies == {frame} == {lateframe.Frame(str(frame))}
    assert frame.id == 7 and frame != lateframe.Run("camera").frame(7)


def test_a_batch_serves_all_its_frames_after_their_waits(finish: Finish) -> None:
    camera = lateframe.Run("camera")
    frames = [camera.begin_frame() for _ in range(3)]
    for frame in frames:
        frame.ready_for("infer", "batcher")
    time.sleep(0.002)
    with lateframe.batch_stage("infer", iter(frames)), lateframe.span("conv"):
        pass
    for frame in frames:
        frame.finish()
    recorded = finish()
    assert [(it.name, it.frames) for it in recorded.spans] == [("infer", 3), ("conv", 3)]
    (explained,) = recorded.trace.explain(2)["other_frames"]
    assert "batcher" in [part.get("resource") for part in explained["parts"]]


def test_a_kernel_keeps_its_routing_and_a_backward_one_is_flagged(finish: Finish) -> None:
    npu, now = lateframe.DeviceTrack("npu", "queue 0"), lateframe.now_ns()
    with lateframe.Run("camera").begin_frame(5):
        npu.kernel(
            "conv",
            now,
            now + 1500,
            bytes=64,
            request_id=9,
            input_index=0,
            output_slot=2,
            phase="run",
            stage="detect",
            in_segment="a",
            out_segment="b",
        )
    npu.kernel("backward", now, now - 1)
    recorded = finish()
    (conv,) = recorded.spans
    assert (conv.track, conv.duration, conv.frame) == ("queue 0", 1500, 5)
    assert conv.arguments == {
        "bytes": 64,
        "request_id": 9,
        "physical_input_index": 0,
        "output_slot": 2,
        "phase": "run",
        "stage": "detect",
        "in_segment": "a",
        "out_segment": "b",
    }
    assert any("before" in it for it in recorded.report["health"]["warnings"])
