import itertools
import os
import re
import shlex
import shutil
import statistics
import subprocess
from collections import Counter
from pathlib import Path

import lateframe
import pytest
from conftest import COMMAND, MS, Recorded, run, skip, write_script

SMALL = "video/x-raw,width=64,height=48,format=I420,framerate=100/1"
LIVE = f"videotestsrc name=camera is-live=true num-buffers=60 ! {SMALL}"
FAST = f"videotestsrc name=camera num-buffers=60 ! {SMALL}"
REORDERING = (
    "x264enc bframes=2 b-adapt=false threads=1 option-string=scenecut=0 ! video/x-h264,profile=main"
)


@pytest.fixture(autouse=True)
def gstreamer():
    if not shutil.which("gst-launch-1.0"):
        skip("there is no gst-launch-1.0")


@pytest.fixture
def launch(tmp_path):
    def launch(pipeline, *options, **variables):
        command = [COMMAND, "record", "--gstreamer", *options, "--", "gst-launch-1.0", "-q"]
        ran = run(command + shlex.split(pipeline), tmp_path, **variables)
        assert ran.returncode == 0 and not re.search("CRITICAL|WARNING", ran.stderr), ran.stderr
        recorded = Recorded(tmp_path / "trace.lft")
        recorded.assert_healthy()
        return recorded

    return launch


def counts(recorded):
    frames = recorded.report["frames"]
    return frames["count"], frames["dropped"], frames["unfinished"]


def runs(recorded):
    return {it["name"]: it["count"] for it in recorded.report["runs"]}


def explain(folder, deadline):
    return lateframe.load(folder / "trace.lft", deadline=deadline).explain()


def need_h264(folder):
    for element, package in [("x264enc", "plugins-ugly"), ("avdec_h264", "libav")]:
        if run(["gst-inspect-1.0", "--exists", element], folder).returncode != 0:
            skip(f"there is no gstreamer1.0-{package}")


def stage(recorded, name):
    return next(it for it in recorded.report["stages"] if it["name"] == name)


def test_latencies_agree_with_gstreamers_own_tracer(launch, tmp_path):
    recorded = launch(
        f"{FAST} ! identity sleep-time=1000 ! queue ! identity sleep-time=2000 ! fakesink",
        GST_TRACERS="latency",
        GST_DEBUG="GST_TRACER:7",
        GST_DEBUG_FILE="theirs.log",
    )
    theirs = re.findall(r" time=\(guint64\)(\d+)", (tmp_path / "theirs.log").read_text())
    ours = [int(frame["latency_ns"]) for frame in recorded.rows("frames")]
    assert len(ours) == 60 and max(ours) > 40 * MS
    errors = [abs(a - int(b)) for a, b in zip(ours, theirs, strict=True)]
    assert statistics.median(errors) < 0.3 * MS


def test_an_elements_time_leaves_out_what_it_pushes_and_what_waits(launch):
    recorded = launch(
        f"{LIVE} ! identity name=quick ! identity name=slow sleep-time=3000 ! queue name=line "
        "! fakesink name=screen sync=true ts-offset=50000000"
    )
    assert counts(recorded) == (60, 0, 0)
    assert [it["name"] for it in recorded.report["runs"]] == ["camera"]
    for name in ["camera", "quick", "line", "screen"]:
        assert stage(recorded, name)["count"] == 60 and stage(recorded, name)["p50_ns"] < 1 * MS
    assert stage(recorded, "slow")["p50_ns"] > 3 * MS
    line, screen = stage(recorded, "line")["wait"], stage(recorded, "screen")["wait"]
    assert (line["resource"], screen["resource"]) == ("line", "clock")
    assert line["p50_ns"] > 30 * MS and screen["p50_ns"] > 8 * MS


def test_a_leaky_queue_drops_frames_and_the_slow_element_is_named(launch, tmp_path):
    for leak in ["upstream", "downstream"]:
        recorded = launch(
            f"{LIVE} ! tee name=t ! queue ! fakesink t. ! queue name=line leaky={leak} "
            "max-size-buffers=2 ! identity name=slow sleep-time=25000 ! fakesink"
        )
        passed = {span.frame for span in recorded.named("slow")}
        dropped = {int(it["frame_id"]) for it in recorded.rows("frames") if it["reason"] == "line"}
        assert len(dropped) > 20 and dropped == set(range(60)) - passed
        assert counts(recorded) == (len(passed), len(dropped), 0)
        cause = lateframe.load(tmp_path / "trace.lft", deadline="40ms").explain()["causes"][0]
        assert (cause["kind"], cause["name"]) == ("overload", "slow")


def test_a_frame_lasts_until_its_slowest_branch_and_survives_a_closed_one(launch):
    recorded = launch(
        f"{LIVE} ! tee name=t ! queue ! fakesink t. ! queue ! identity sleep-time=5000 ! fakesink "
        "t. ! identity drop-probability=1 ! fakesink async=false"
    )
    assert counts(recorded) == (60, 0, 0)
    assert 5 * MS < recorded.report["frames"]["latency"]["p50_ns"] < 50 * MS


@pytest.mark.parametrize(
    "middle",
    [
        "videoconvert ! videoscale ! video/x-raw,format=RGB,width=32 ! queue",
        "jpegenc ! queue ! jpegdec",
        "identity single-segment=true ts-offset=7000000000 datarate=1000 ! queue",
        "vp8enc lag-in-frames=10 ! queue ! vp8dec",
        "multiqueue ! queue2",
        "( queue ! ( videoflip method=clockwise ) )",
        "jpegenc ! queue ! decodebin",
        "jpegenc ! multipartmux ! multipartdemux ! jpegdec",
        "jpegenc ! matroskamux streamable=true ! queue ! matroskademux ! jpegdec",
        "jpegenc ! rtpjpegpay mtu=300 ! queue ! rtpjpegdepay ! jpegdec",
    ],
)
def test_frames_are_followed_through_copies_delays_bins_and_new_times(launch, middle):
    recorded = launch(f"{FAST} ! {middle} ! fakesink name=end")
    assert [span.frame for span in recorded.named("end")] == list(range(60))
    assert counts(recorded) == (60, 0, 0)


def test_frames_are_followed_through_buffer_lists(launch):
    recorded = launch(
        "videotestsrc num-buffers=20 ! video/x-raw,width=320,height=240,format=I420 "
        "! rtpvrawpay chunks-per-frame=4 ! queue name=line ! rtpvrawdepay ! fakesink name=end"
    )
    assert 20 * 4 <= len(recorded.named("line")) < 20 * 10
    assert [(it.frame, it.frames) for it in recorded.named("end")] == [(n, 1) for n in range(20)]
    assert counts(recorded) == (20, 0, 0)


def test_a_change_of_rate_drops_or_repeats(launch):
    recorded = launch(
        f"{FAST} ! videorate name=rate ! video/x-raw,framerate=25/1 ! fakesink name=end"
    )
    finished, dropped, _ = counts(recorded)
    assert 15 <= finished <= 16 and finished + dropped == 60
    assert recorded.report["frames"]["drop_reasons"] == [{"reason": "rate", "count": dropped}]
    recorded = launch(f"{FAST} ! videorate ! video/x-raw,framerate=300/1 ! fakesink name=end")
    assert counts(recorded) == (60, 0, 0)
    assert {span.frame for span in recorded.named("end")} - {None} == set(range(60))


def test_an_element_that_keeps_buffers_is_named_and_its_drops_have_no_cause(launch, tmp_path):
    slow = LIVE.replace("100/1", "20/1").replace("=60", "=30")
    launch(f"{slow} ! videorate name=rate ! video/x-raw,framerate=10/1 ! fakesink")
    causes = lateframe.load(tmp_path / "trace.lft", deadline="20ms").explain()["causes"]
    late = max(causes, key=lambda it: it["late"] - it["late_dropped"])
    in_time = lateframe.load(tmp_path / "trace.lft", deadline="1h").explain()["causes"]
    dropped = max(in_time, key=lambda it: it["dropped"])
    assert (late["kind"], late["name"], dropped["kind"]) == ("gap", "rate", None), causes


def test_a_muxer_that_is_made_while_playing_is_no_source(launch):
    recorded = launch(
        f"{LIVE} ! jpegenc ! splitmuxsink location=%d.mov muxer-factory=qtmux "
        "async-finalize=true max-size-time=200000000"
    )
    assert [it["name"] for it in recorded.report["runs"]] == ["camera"]


def test_a_mixer_serves_a_frame_of_each_source(launch):
    other = FAST.replace("camera", "logo")
    recorded = launch(f"{FAST} ! compositor name=mix ! fakesink name=end {other} ! mix.")
    assert runs(recorded) == {"camera": 60, "logo": 60}
    for name in ["mix", "end"]:
        assert [(it.frame, it.frames) for it in recorded.named(name)] == [(n, 2) for n in range(60)]


@pytest.mark.parametrize("muxer", ["matroskamux", "qtmux", "avimux"])
def test_video_and_audio_go_through_a_muxer(launch, muxer):
    recorded = launch(
        f"{FAST} ! jpegenc ! queue ! {muxer} name=mux ! filesink location=out "
        "audiotestsrc name=mic num-buffers=25 ! audioconvert ! queue ! mux."
    )
    assert runs(recorded) == {"camera": 60, "mic": 25}
    assert counts(recorded) == (85, 0, 0)


def test_audio_that_is_cut_anew_is_not_dropped(launch):
    recorded = launch("audiotestsrc num-buffers=50 ! audioresample ! opusenc ! oggmux ! fakesink")
    assert counts(recorded) == (50, 0, 0)


def test_keeping_late_frames_counts_every_frame(launch):
    recorded = launch(
        "fakesrc num-buffers=20000 ! queue ! identity ! fakesink", "--keep-late", "1MB"
    )
    assert recorded.report["health"]["discarded_events"] > 0
    assert counts(recorded) == (20000, 0, 0)


APPLICATION = f"""
    import ctypes as c, itertools, time, lateframe
    gst, any_ = c.CDLL("libgstreamer-1.0.so.0"), c.c_void_p

    def call(name, *arguments):
        function = getattr(gst, name)
        function.restype = any_
        return any_(function(*arguments))

    numbers = itertools.count()

    @c.CFUNCTYPE(None)
    def detect():
        with lateframe.span("model"):
            time.sleep(0.4 if next(numbers) == 30 else 0.001)

    @c.CFUNCTYPE(None)
    def show():
        with lateframe.span("draw"):
            pass

    @c.CFUNCTYPE(c.c_int)
    def probe():
        with lateframe.span("probe"):
            return 1

    call("gst_init", None, None)
    text = b"{LIVE} ! identity name=detect ! queue ! fakesink name=screen sync=true signal-handoffs=1"
    pipeline = call("gst_parse_launch", text, None)
    for name, callback in [(b"screen", show), (b"detect", detect)]:
        element = call("gst_bin_get_by_name", pipeline, name)
        call("g_signal_connect_data", element, b"handoff", callback, None, None, 0)
    pad = call("gst_element_get_static_pad", element, b"src")
    call("gst_pad_add_probe", pad, 16, probe, None, None)
    call("gst_element_set_state", pipeline, 4)
    call("gst_bus_timed_pop_filtered", call("gst_element_get_bus", pipeline), c.c_int64(-1), 3)
    call("gst_element_set_state", pipeline, 1)
    """


def test_callbacks_spans_fall_in_their_frames_and_a_stall_is_explained(tmp_path):
    script = write_script(tmp_path, APPLICATION)
    ran = run([COMMAND, "record", "--gstreamer", "--", *script], tmp_path)
    assert ran.returncode == 0, ran.stderr
    recorded = Recorded(tmp_path / "trace.lft")
    for name, around in [("model", "detect"), ("probe", "detect"), ("draw", "screen")]:
        found = [(span.frame, span.stage) for span in recorded.named(name)]
        assert found == [(n, around) for n in range(60)]
    late = lateframe.load(tmp_path / "trace.lft", deadline="200ms").explain()["late_frames"]
    causes = Counter((it["cause"]["name"], it["cause"]["frame"]["id"]) for it in late)
    assert causes["model", 30] >= 2


def test_a_program_with_no_pipeline_is_told_why_nothing_was_recorded(tmp_path):
    ran = run([COMMAND, "record", "--gstreamer", "--", "sh", "-c", "exit 3"], tmp_path)
    assert ran.returncode == 3 and "no buffer passed through" in ran.stderr
    (tmp_path / "libgstreamer-1.0.so.0").write_text("not a library")
    command = [COMMAND, "record", "--gstreamer", "--", "true"]
    ran = run(command, tmp_path, LD_LIBRARY_PATH=str(tmp_path))
    assert ran.returncode == 0 and ran.stderr.count("install gstreamer1.0-tools") == 1


@pytest.mark.parametrize("keeps_last", ["true", "false"])
def test_what_a_sink_throws_away_for_being_late_is_dropped(launch, keeps_last):
    recorded = launch(
        f"{LIVE} ! identity sleep-time=14000 ! fakesink name=screen sync=true "
        f"max-lateness=20000000 enable-last-sample={keeps_last}"
    )
    finished, dropped, _ = counts(recorded)
    assert finished + dropped == 60 and 0 < finished < 25
    assert recorded.report["frames"]["drop_reasons"] == [{"reason": "screen", "count": dropped}]


def test_live_frames_that_only_wait_for_a_sinks_clock_blame_no_element(launch, tmp_path):
    launch(f"{LIVE} ! queue ! fakesink sync=true ts-offset=400000000")
    explanation = lateframe.load(tmp_path / "trace.lft", deadline="200ms").explain()
    assert explanation["causes"][0]["paced"] and "paced by a clock" in str(explanation)


def test_a_muxers_wait_for_its_other_input_is_not_work(launch):
    recorded = launch(
        f"{LIVE} ! jpegenc ! queue ! matroskamux name=mux ! fakesink "
        "audiotestsrc is-live=true num-buffers=25 ! queue ! mux."
    )
    assert 0 < sum(it.duration for it in recorded.spans if it.name.startswith("mux")) < 150 * MS


def test_a_closed_valve_drops_its_buffers_at_once(launch, tmp_path):
    # In its default mode it would drop the end of the stream too.
    valve = "valve name=gate drop=true drop-mode=forward-sticky-events"
    recorded = launch(f"{LIVE} ! {valve} ! fakesink async=false")
    assert counts(recorded) == (0, 60, 0)
    assert recorded.report["frames"]["drop_reasons"] == [{"reason": "gate", "count": 60}]
    assert lateframe.load(tmp_path / "trace.lft", deadline="300ms").report()["frames"]["late"] == 0


@pytest.mark.parametrize("between", ["queue", "rtph264pay mtu=200 ! queue ! rtph264depay"])
def test_frames_are_followed_through_a_codec_that_reorders(launch, tmp_path, between):
    need_h264(tmp_path)
    recorded = launch(
        f"{FAST} ! {REORDERING} ! identity name=coded ! {between} ! avdec_h264 ! fakesink name=end"
    )
    assert [span.frame for span in recorded.named("coded")][:4] == [0, 3, 1, 2]
    assert [(it.frame, it.frames) for it in recorded.named("end")] == [(n, 1) for n in range(60)]
    assert counts(recorded) == (60, 0, 0)


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """An MP4 of 45 frames, out of order, that lasts 1.5 s."""
    folder = tmp_path_factory.mktemp("film")
    need_h264(folder)
    pipeline = (
        "videotestsrc num-buffers=45 ! video/x-raw,width=64,height=48,framerate=30/1 "
        f"! {REORDERING} ! mp4mux ! filesink location=film.mp4"
    )
    assert run(["gst-launch-1.0", *pipeline.split()], folder).returncode == 0
    return folder / "film.mp4"


def test_a_pad_that_is_linked_while_it_pushes_loses_no_frame(launch, film):
    recorded = launch(f"uridecodebin3 uri={film.as_uri()} ! fakesink name=end")
    assert counts(recorded) == (45, 0, 0) and len(recorded.named("end")) == 45


@pytest.mark.parametrize("player", ["playbin", "playbin3"])
def test_a_player_that_reads_ahead_is_on_time(launch, film, tmp_path, player):
    recorded = launch(f"{player} uri={film.as_uri()} video-sink='fakesink sync=true'")
    assert counts(recorded) == (45, 0, 0)
    assert explain(tmp_path, "200ms")["frames"]["late"] == 0


def test_a_player_that_falls_behind_is_late_by_that_much(launch, film, tmp_path):
    recorded = launch(
        f"uridecodebin uri={film.as_uri()} ! identity name=slow sleep-time=50000 ! fakesink sync=1"
    )
    assert recorded.report["frames"]["latency"]["max_ns"] > 44 * (50 - 34) * MS
    explanation = explain(tmp_path, "200ms")
    cause = explanation["causes"][0]
    assert (cause["kind"], cause["name"]) == ("overload", "slow"), str(explanation)
    assert "stamped before" not in str(explanation)


def test_a_sink_shows_encoded_frames_at_their_decoding_times(launch, film):
    recorded = launch(f"filesrc location={film} ! qtdemux ! fakesink name=end sync=true")
    starts = [span.start for span in recorded.named("end")][3:]
    steps = [later - earlier for earlier, later in itertools.pairwise(starts)]
    assert len(steps) == 41 and 30 * MS < statistics.quantiles(steps)[0] < 36 * MS


@pytest.mark.parametrize("latency", [0, 300 * MS, 10_000 * MS])
def test_a_mixer_that_waits_for_a_slow_camera_blames_its_slow_element(launch, tmp_path, latency):
    camera = LIVE.replace("100/1", "25/1").replace("=60", "=25")
    launch(
        f"compositor name=mix latency={latency} ! fakesink {camera} ! queue ! mix. "
        f"{camera.replace('camera', 'other')} ! queue ! identity name=slow sleep-time=80000 ! mix."
    )
    # A frame that is barely late may rightly be put down to whatever was preempted.
    late = [it for it in explain(tmp_path, "200ms")["late_frames"] if it["latency_ns"] > 270 * MS]
    for name in ["camera", "other"] if latency else ["other"]:
        named = Counter(it["cause"]["name"] for it in late if it["run"] == name)
        assert named["slow"] >= 15 and "mix" not in named, named


@pytest.fixture(scope="module")
def camera_url():
    """Each client gets 40 frames of several packets each, and 20 of sound."""
    pipeline = (
        "( videotestsrc is-live=true num-buffers=40 ! video/x-raw,format=I420,width=160,height=120,"
        "framerate=40/1 ! jpegenc ! rtpjpegpay name=pay0 audiotestsrc is-live=true num-buffers=20 "
        "samplesperbuffer=400 ! alawenc ! rtppcmapay name=pay1 )"
    )
    command = ["/usr/bin/python3", Path(__file__).with_name("rtsp_server.py"), pipeline]
    environment = dict(os.environ)
    if folder := os.environ.get("RTSP_SERVER_LIBRARIES"):
        environment |= {"LD_LIBRARY_PATH": folder, "GI_TYPELIB_PATH": f"{folder}/girepository-1.0"}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            if not (port := server.stdout.readline().strip()):
                skip("there is no python3-gi with gir1.2-gst-rtsp-server-1.0")
            yield f"rtsp://127.0.0.1:{port}/camera"
        finally:
            server.kill()


@pytest.mark.parametrize("protocol", ["udp", "tcp"])
def test_an_rtsp_camera_has_a_frame_for_each_picture(launch, camera_url, tmp_path, protocol):
    recorded = launch(
        f"rtspsrc name=door location={camera_url} protocols={protocol} latency=500 "
        "door. ! rtpjpegdepay name=depay ! jpegdec ! multifilesink name=end location=%d.video "
        "async=false door. ! rtppcmadepay ! multifilesink location=%d.audio async=false"
    )
    # The server's goodbye may overtake its last packets, so the files say how many came.
    pictures, sounds = (len(list(tmp_path.glob(f"*.{it}"))) for it in ["video", "audio"])
    assert runs(recorded) == {"door.video": pictures, "door.audio": sounds}
    assert sum(counts(recorded)) <= 60 and len(recorded.named("depay")) > 2 * pictures > 40
    shown = [(it.frame, it.frames) for it in recorded.named("end")]
    assert shown == [(n, 1) for n in range(pictures)]
