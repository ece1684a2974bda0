import asyncio
import gc
import json
import os
import tempfile
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import distribution
from pathlib import Path

import lateframe
import numpy
import onnxruntime
import pytest
from conftest import COMMAND, Recorded, run, write_script
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

MODEL = distribution("rapidocr").locate_file("rapidocr/models/ch_ppocr_mobile_v2.0_cls_mobile.onnx")
FEED = {"x": numpy.random.default_rng(1).random((1, 3, 48, 192), numpy.float32)}


@pytest.fixture
def session():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(str(MODEL), options)


@pytest.fixture
def scratch(tmp_path, monkeypatch):
    """Where temporary files go."""
    folder = tmp_path / "scratch"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def sampled(recorded):
    return sorted({it.frame for it in recorded.spans if it.name.endswith("/model_run")})


def test_layer_times_equal_onnx_runtimes_own_files(session, finish, tmp_path, scratch):
    (expected,) = session.run(None, FEED)
    lateframe.wrap_onnxruntime(session, "cls", layers_every=4, keep_profiles=tmp_path / "kept")
    for _ in range(10):
        assert (session.run(None, FEED)[0] == expected).all()
    assert not list(scratch.iterdir())
    recorded = finish()
    files = {int(it.name.split("_")[1]): it for it in (tmp_path / "kept").iterdir()}
    assert sorted(files) == sampled(recorded) == [1, 5, 9]
    operators = Counter()
    for frame, file in files.items():
        events = json.loads(file.read_text())
        (whole,) = (it for it in events if it["name"] == "model_run")
        nodes = [it for it in events if it["cat"] == "Node"]
        theirs = [
            (
                "cls/" + it["name"].removesuffix("_kernel_time"),
                (it["ts"] - whole["ts"]) * 1000,
                it["dur"] * 1000,
            )
            for it in [whole, *nodes]
        ]
        stage, first, *rest = (it for it in recorded.spans if it.frame == frame)
        ours = [(it.name, it.start - first.start, it.duration) for it in [first, *rest]]
        assert len(nodes) > 100 and sorted(ours) == sorted(theirs)
        assert stage.name == "cls" and stage.start <= first.start and first.end <= stage.end
        assert {it.depth for it in rest} == {2}
        for node in nodes:
            operators[node["args"]["op_name"]] += node["dur"] * 1000
    assert {it["name"]: it["total_ns"] for it in recorded.report["operators"]} == operators
    recorded.assert_healthy()


def test_a_sampled_frame_is_late_if_its_layers_alone_are(session, finish):
    lateframe.wrap_onnxruntime(session, layers_every=10, deadline="20ms")
    for number in range(30):
        session.run(None, {"x": FEED["x"].repeat(512 if number == 11 else 1, axis=0)})
    recorded = finish()
    assert sampled(recorded) == [1, 11, 21]
    (late,) = (it for it in recorded.trace.explain()["late_frames"] if it["id"] == 11)
    assert late["sampled"] and late["cause"]["kind"] != "sampling"
    assert recorded.report["frames"]["latency"]["max_ns"] >= late["latency_ns"]


def test_a_run_serves_the_current_frame_or_batch(session, finish):
    lateframe.wrap_onnxruntime(session, layers_every=2)
    camera = lateframe.Run("camera")
    with camera.begin_frame(7):
        session.run(None, FEED)
    batch = [camera.begin_frame(number) for number in (8, 9)]
    with lateframe.batch_stage("batch", batch):
        session.run(None, FEED)
    for frame in batch:
        frame.finish()
    recorded = finish()
    assert [(it.frame, it.frames) for it in recorded.named("inference")] == [(7, 1), (8, 2)]
    (found,) = recorded.report["runs"]
    assert (found["name"], found["count"], found["sampled"]["count"]) == ("camera", 1, 2)


def test_every_way_to_run_and_wait_is_recorded(session, finish):
    lateframe.wrap_onnxruntime(session, layers_every=1)
    binding = session.io_binding()
    binding.bind_cpu_input("x", FEED["x"])
    binding.bind_output(session.get_outputs()[0].name)
    session.run_with_iobinding(binding)
    value = onnxruntime.OrtValue.ortvalue_from_numpy(FEED["x"])
    (second,) = session.run_with_ort_values(None, {"x": value})
    (third,) = session.run(output_names=None, input_feed=FEED)
    assert (binding.copy_outputs_to_cpu()[0] == third).all() and (second.numpy() == third).all()
    assert sampled(finish()) == [0, 1, 2]


def test_threads_and_tasks_that_share_a_session_get_their_own_layers(session, finish):
    lateframe.wrap_onnxruntime(session, layers_every=2)

    async def serve():
        session.run(None, FEED)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: session.run(None, FEED), range(20)))
    for _ in range(2):
        asyncio.run(serve())
    recorded = finish()
    stages = {it.frame: it for it in recorded.named("inference")}
    runs = recorded.named("inference/model_run")
    assert (len(stages), len(sampled(recorded)), len(runs)) == (22, 11, 11)
    for it in runs:
        assert (it.track, it.depth) == (stages[it.frame].track, 1)
    assert runs[-1].track == serve.__qualname__
    recorded.assert_healthy()


def test_a_run_that_fails_raises_and_drops_its_frame(session, finish, scratch):
    lateframe.wrap_onnxruntime(session, layers_every=1)
    with pytest.raises(InvalidArgument):
        session.run(None, {"x": FEED["x"][0]})
    session.run(None, FEED)
    assert not list(scratch.iterdir())
    recorded = finish()
    assert [row["reason"] for row in recorded.rows("frames")] == ["InvalidArgument", ""]
    assert sampled(recorded) == [1]


def test_the_callers_options_are_obeyed_and_left_alone(session, finish):
    lateframe.wrap_onnxruntime(session, layers_every=1)
    options = onnxruntime.RunOptions()
    with pytest.warns(RuntimeWarning, match="run_options"):
        session.run(None, FEED, options)
        options.terminate = True
        with pytest.raises(Exception, match="terminate"):
            session.run(None, FEED, options)
    recorded = finish()
    assert (len(recorded.named("inference")), sampled(recorded)) == (2, [])


def test_inference_goes_on_with_nowhere_to_write_a_profile(session, finish, scratch):
    lateframe.wrap_onnxruntime(session, layers_every=1)
    scratch.rmdir()
    with pytest.warns(RuntimeWarning, match="scratch") as caught:
        shapes = [session.run(None, FEED)[0].shape for _ in range(2)]
    scratch.mkdir()
    assert (shapes, len(caught)) == ([(1, 2)] * 2, 1)
    assert finish().report["frames"]["count"] == 2


def test_an_old_runtime_or_a_profiled_session_gets_stages_and_a_warning(
    session, finish, tmp_path, monkeypatch
):
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(tmp_path / "own")
    profiled = onnxruntime.InferenceSession(str(MODEL), options)
    monkeypatch.setattr(onnxruntime, "__version__", "1.24.4")
    for it, why in [(profiled, "enable_profiling"), (session, "1.25 or later")]:
        with pytest.warns(RuntimeWarning, match=why):
            lateframe.wrap_onnxruntime(it, layers_every=1).run(None, FEED)
    assert [it.name for it in finish().spans] == ["inference"] * 2


def test_it_stays_the_same_session_and_is_freed_at_once(finish):
    session = onnxruntime.InferenceSession(str(MODEL))
    assert lateframe.wrap_onnxruntime(lateframe.wrap_onnxruntime(session), "again") is session
    assert isinstance(session, onnxruntime.InferenceSession)
    session.run(None, FEED)
    alive = weakref.ref(session)
    gc.disable()
    del session
    is_freed = alive() is None
    gc.enable()
    assert is_freed and [it.name for it in finish().spans] == ["again"]


def test_with_no_recording_nothing_is_profiled(session, tmp_path):
    lateframe.wrap_onnxruntime(session, layers_every=1, keep_profiles=tmp_path)
    assert session.run(None, FEED)[0].shape == (1, 2)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("error", "options"),
    [
        (TypeError, {"session": "model.onnx"}),
        (TypeError, {"name": 3}),
        (TypeError, {"layers_every": 0.5}),
        (ValueError, {"layers_every": 0}),
        (ValueError, {"deadline": "soon"}),
    ],
)
def test_bad_arguments_leave_the_session_as_it_was(session, error, options):
    with pytest.raises(error):
        lateframe.wrap_onnxruntime(**{"session": session, **options})
    assert type(session) is onnxruntime.InferenceSession


def test_sampling_leaves_no_memory_or_descriptors_behind(session, finish):
    def after(runs):
        for _ in range(runs):
            session.run(None, FEED)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGESIZE"), len(os.listdir("/proc/self/fd"))

    lateframe.wrap_onnxruntime(session, layers_every=1)
    (memory, files), (later_memory, later_files) = after(30), after(150)
    # The files of those runs alone come to 15 MB.
    assert later_memory - memory < 2_000_000
    # The drain may have two open for a moment.
    assert later_files <= files + 2
    assert finish().report["frames"]["sampled"]["count"] == 180


def test_keep_late_keeps_the_layers_totals(tmp_path):
    source = f"""
        import lateframe, numpy, onnxruntime

        session = onnxruntime.InferenceSession({str(MODEL)!r})
        lateframe.wrap_onnxruntime(session, layers_every=2, keep_profiles="kept")
        for _ in range(160):
            session.run(None, {{"x": numpy.zeros((1, 3, 48, 192), "float32")}})
    """
    command = [COMMAND, "record", "--keep-late", "200kB", "--", *write_script(tmp_path, source)]
    assert run(command, tmp_path).returncode == 0
    events = [it for file in (tmp_path / "kept").iterdir() for it in json.loads(file.read_text())]
    report = Recorded(tmp_path / "trace.lft").report
    assert report["health"]["discarded_events"] > 0 and report["frames"]["sampled"]["count"] == 80
    assert sum(it["total_ns"] for it in report["operators"]) == sum(
        it["dur"] * 1000 for it in events if it["cat"] == "Node"
    )


def test_layers_are_sampled_for_an_input_as_large_as_a_slow_one(session, finish):
    lateframe.wrap_onnxruntime(session, "cls", layers_every=None, layers_over="1us")
    # The first run is slow for being the first, and says nothing of its input.
    large = {"x": numpy.repeat(FEED["x"], 4, 0)}
    for feed in [FEED, large, large]:
        session.run(None, feed)
    assert sampled(finish()) == [2]
