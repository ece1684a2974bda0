"""Frames that pass through a program's own code, from an appsink to an appsrc."""

import subprocess
from collections import Counter
from pathlib import Path

import lateframe
import pytest
from conftest import COMMAND, MS, Recorded, run, skip

HERE = Path(__file__).parent
SYSTEM_PYTHON = "/usr/bin/python3"
END = "! fakesink name=end async=false"


def require(command, what):
    if run(["sh", "-c", command], HERE).returncode != 0:
        skip(f"there is no {what}")


@pytest.fixture(scope="module")
def in_c(tmp_path_factory):
    require("pkg-config --exists gstreamer-1.0", "libgstreamer1.0-dev")
    program = tmp_path_factory.mktemp("c") / "application"
    flags = run(["pkg-config", "--cflags", "--libs", "gstreamer-1.0"], HERE).stdout.split()
    source = HERE / "appsink_application.c"
    subprocess.run(["cc", source, "-o", program, *flags, "-l:libgstapp-1.0.so.0"], check=True)
    return [str(program)]


@pytest.fixture(scope="module")
def in_python():
    check = "import gi; gi.require_version('Gst', '1.0')"
    require(f'{SYSTEM_PYTHON} -c "{check}"', "python3-gi with gir1.2-gstreamer-1.0")
    return [SYSTEM_PYTHON, str(HERE / "appsink_application.py")]


def record(folder, *command):
    ran = run([COMMAND, "record", "--gstreamer", "--", *command], folder, seconds=30)
    assert ran.returncode == 0 and "CRITICAL" not in ran.stderr, ran.stderr
    recorded = Recorded(folder / "trace.lft")
    recorded.assert_healthy()
    return recorded


def finished(recorded):
    return {it["name"]: it["count"] for it in recorded.report["runs"]}


def frames_in(recorded, stage):
    return [span.frame for span in recorded.named(stage)]


def causes(folder, deadline):
    late = lateframe.load(folder / "trace.lft", deadline=deadline).explain()["late_frames"]
    return {it["id"]: it["cause"] for it in late}


def assert_stall_is_the_applications(folder):
    late = causes(folder, "200ms")
    for cause in late[20], late[21]:
        assert (cause["name"], cause["frame"]["id"]) == ("out (application)", 20), late


@pytest.mark.parametrize(
    ("style", "output"),
    [
        ("pull", "same"),
        ("pull", "copy"),
        ("pull", "untimed"),
        ("callback", "same"),
        ("callback", "new"),
    ],
)
def test_a_frame_goes_through_an_application_in_c(in_c, tmp_path, style, output):
    recorded = record(tmp_path, *in_c, style, output, END)
    assert finished(recorded) == {"camera": 30}
    assert frames_in(recorded, "out (application)") == frames_in(recorded, "end") == [*range(30)]
    assert_stall_is_the_applications(tmp_path)


def test_with_no_appsrc_a_frame_lasts_until_the_application_is_done(in_c, tmp_path):
    assert finished(record(tmp_path, *in_c, "pull", "none", "")) == {"camera": 30}
    assert_stall_is_the_applications(tmp_path)


def test_a_backlog_in_an_appsrc_is_that_of_the_slow_element_after_it(in_c, tmp_path):
    recorded = record(
        tmp_path, *in_c, "pull", "same", f"! identity name=slow sleep-time=80000 {END}"
    )
    assert finished(recorded) == {"camera": 30}
    assert recorded.report["frames"]["latency"]["max_ns"] > (30 * 80 - 29 * 40) * MS
    named = Counter((it["kind"], it["name"]) for it in causes(tmp_path, "500ms").values())
    assert named.most_common(1)[0][0] == ("overload", "slow"), named


def test_a_python_loop_may_give_new_buffers_times_of_its_own(in_python, tmp_path):
    recorded = record(tmp_path, *in_python, "loop")
    assert finished(recorded) == {"camera": 30} and frames_in(recorded, "end") == [*range(30)]
    assert_stall_is_the_applications(tmp_path)


def test_a_frame_goes_from_a_python_callback_to_another_thread(in_python, tmp_path):
    recorded = record(tmp_path, *in_python, "worker")
    assert finished(recorded) == {"camera": 30} and frames_in(recorded, "end") == [*range(30)]
    assert {20, 21} <= causes(tmp_path, "200ms").keys()


def test_what_an_appsink_throws_away_is_dropped_in_its_name(in_python, tmp_path):
    recorded = record(tmp_path, *in_python, "branches")
    assert frames_in(recorded, "every (application)") == [*range(30)]
    assert frames_in(recorded, "last (application)") == [29]
    assert recorded.report["frames"]["drop_reasons"] == [{"reason": "last", "count": 29}]


def test_a_frame_does_not_go_back_into_the_appsrc_that_it_came_from(in_python, tmp_path):
    recorded = record(tmp_path, *in_python, "converter")
    assert finished(recorded) == {"in": 30}
    assert frames_in(recorded, "out (application)") == [*range(30)]
