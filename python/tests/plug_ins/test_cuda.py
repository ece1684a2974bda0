import os
import shutil
import subprocess
import textwrap
from collections import Counter
from pathlib import Path

import pytest
from conftest import COMMAND, MS, Recorded, needs, run, write_script
from driver_double import real_records

HERE = Path(__file__).parent
START = "import lateframe\nfrom driver_double import *\ncamera = lateframe.Run('camera')\n"
OF_DRIVER = "load(os.environ['CUDA_DOUBLE'], version={})\n"
REAL_FRAMES = [(3, 11), (12, 19), (20, 27), (28, 35), (42, 42), (43, 43)]
NAMES = {"cupti": "libcupti.so.13", "nvml": "nvml/libnvidia-ml.so.1", "cuda": "libcuda.so.1"}


@pytest.fixture(scope="module")
def doubles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doubles")
    for source, name in NAMES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        command = ["cc", "-shared", "-fPIC", HERE / f"{source}_double.c", "-o", folder / name]
        subprocess.run(
            [*command, f"-Wl,-soname,{name}"] if source == "cuda" else command, check=True
        )
    return folder


@pytest.fixture
def record(tmp_path, doubles):
    """Gives what lateframe said beyond its summary, and the trace."""
    needs("CUPTI_RECORDS")

    def record(source, *options, **variables):
        script = write_script(tmp_path, START + textwrap.dedent(source) + "\nprint('done')")
        usual = {
            "PYTHONPATH": str(HERE),
            "CUPTI_DOUBLE": str(doubles / "libcupti.so.13"),
            "LD_LIBRARY_PATH": str(doubles / "nvml"),
            "CUDA_DOUBLE": str(doubles / "libcuda.so.1"),
            "LATEFRAME_DEVFS": str(tmp_path / "dev"),
            "CUDA_HOME": str(tmp_path),
        }
        command = [COMMAND, "record", "--cuda", *options, "--", *script]
        ran = run(command, tmp_path, **{**usual, **variables})
        assert (ran.returncode, ran.stdout) == (0, "done\n"), ran.stderr
        return ran.stderr.split("lateframe: trace.lft:")[0], Recorded(tmp_path / "trace.lft")

    return record


def on_gpu(recorded):
    return [span for span in recorded.spans if span.track.startswith("stream")]


def test_real_records_are_decoded_and_go_to_the_frames_that_launched_them(record):
    said, recorded = record(f"""
        driver = Driver()
        driver.replay(1, 2)
        for first, last in {REAL_FRAMES}:
            with camera.begin_frame(), lateframe.span("infer"):
                driver.replay(first, last)
        driver.replay(36, 38)
        with driver.building_a_graph():
            driver.replay(39, 41)
        """)
    _, work = real_records()
    names = "\n".join(it.get("name", "") for it in work)
    names = subprocess.run(["c++filt"], input=names, text=True, capture_output=True, check=True)

    def expected(it, name):
        frames = [n for n, (a, b) in enumerate(REAL_FRAMES) if a <= it["correlation"] <= b]
        name = name or {1: "Memcpy HtoD", 2: "Memcpy DtoH"}[it["copy_kind"]]
        place = (frames[0], "infer") if frames else (None, "")
        return name.split("<")[0], it["end"] - it["start"], it["stream"], it.get("bytes"), *place

    def found(it):
        stream, size = int(it.track.split()[1]), it.arguments.get("bytes")
        return it.name.split("<")[0], it.duration, stream, size, it.frame, it.stage

    assert said == ""
    assert Counter(map(found, on_gpu(recorded))) == Counter(
        map(expected, work, names.stdout.split("\n"))
    )
    assert len(recorded.named("cuGraphLaunch")) == 2
    frames = recorded.rows("frames")
    for frame, (first, last) in zip(frames[4:], REAL_FRAMES[4:], strict=True):
        own = [it for it in work if first <= it["correlation"] <= last]
        assert int(frame["device_ns"]) == sum(it["end"] - it["start"] for it in own)
    recorded.assert_healthy()


PIPELINE = """
    driver = Driver()
    for n in range({frames}):
        if n == 40:
            driver.launch("calibrate", 60_000_000)
        with camera.begin_frame(), lateframe.span("infer"):
            driver.launch("", 100_000, MEMSET)
            driver.launch("_Z4convPf", 60_000_000 if n == 20 else 1_000_000)
            driver.launch("relu", 400_000)
            driver.synchronize()
    """


def test_a_slow_kernel_and_a_wait_for_the_stream_are_blamed(record):
    _, recorded = record(PIPELINE.format(frames=60))
    late = {it["id"]: it["cause"] for it in recorded.trace.explain()["late_frames"]}
    assert (late[20]["kind"], late[20]["name"]) == ("run", "conv(float*)")
    assert (late[40]["kind"], late[40]["name"]) == ("other_work", "calibrate")
    assert late[40]["track"].startswith("stream 7")

    device = recorded.report["frames"]["device"]
    assert (device["count"], device["p50_ns"], device["max_ns"]) == (60, 1_500_000, 60_500_000)
    latency = sum(int(frame["latency_ns"]) for frame in recorded.rows("frames"))
    assert device["utilisation"] == pytest.approx((59 * 1.5 + 60.5) * MS / latency)
    assert len(recorded.named("Memset")) == 60
    assert "device time" in str(recorded.report)

    power, energy = (
        next(it for it in recorded.report["counters"] if it["name"] == name)
        for name in ["gpu-power", "gpu-energy"]
    )
    assert (power["mean"], power["unit"]) == (100, "W")
    assert energy["per_second"] == pytest.approx(100, rel=0.2) and energy["per_frame"] > 0


def test_keeping_late_frames_keeps_their_kernels_and_all_totals(record):
    source = PIPELINE.format(frames=4000) + "driver.variable('dropped').value = 5"
    _, recorded = record(source, "--keep-late", "500kB")
    assert recorded.report["health"]["discarded_events"] > 0
    assert recorded.report["health"]["lost_events"] == 5
    assert next(it for it in recorded.report["spans"] if it["name"] == "relu")["count"] == 4000
    assert recorded.trace.explain(20)["late_frames"][0]["cause"]["name"] == "conv(float*)"
    assert recorded.report["frames"]["device"]["count"] == 4000


def test_one_frame_in_n_is_captured_and_set_apart(record):
    said, recorded = record(PIPELINE.format(frames=35), "--cuda-every", "10")
    assert said == ""
    assert Counter(span.frame for span in on_gpu(recorded)) == {9: 3, 19: 3, 29: 3}
    frames = recorded.report["frames"]
    assert (frames["count"], frames["sampled"]["count"], frames["device"]["count"]) == (32, 3, 3)

    said, _ = record("Driver().launch('relu', 1000)", "--cuda-every", "10")
    assert "no CUDA work was captured" in said


def test_a_kernel_takes_under_45_bytes(record, tmp_path):
    record("""
        driver = Driver()
        for _ in range(120):
            with camera.begin_frame(), lateframe.span("infer"):
                for n in range(166):
                    driver.launch(f"layer_{n}", 4000)
        """)
    assert (tmp_path / "trace.lft").stat().st_size / (120 * 166) < 45


def test_what_cupti_drops_or_cannot_time_is_counted(record):
    _, recorded = record("""
        driver = Driver(dropped=7)
        camera.begin_frame().finish()
        driver.launch("relu", 1000)
        driver.finish(driver.work[0], 0, 0)
        """)
    health = recorded.report["health"]
    assert health["lost_events"] == health["dropped_events"] == 8
    assert any("8 events dropped by CUPTI" in it for it in health["warnings"])
    assert any("none was launched inside a stage" in it for it in health["warnings"])


@pytest.mark.parametrize(
    ("source", "variables", "words"),
    [
        ("inject()", {}, "there is no libcupti.so; install"),
        ("inject()", {"LATEFRAME_CUPTI": "/none/libcupti.so"}, "/none/libcupti.so"),
        ("Driver(version=140000).launch('k', 1)", {}, "version 140000"),
        ("Driver(version=15).launch('k', 1)", {}, "JetPack 5"),
        ("Driver(subscribe_status=39).launch('k', 1)", {}, "another profiler"),
        ("Driver(subscribe_status=35).launch('k', 1)", {}, "run as root"),
        ("Driver(enable_status=35).launch('k', 1)", {}, "run as root"),
        (OF_DRIVER.format(11040) + "inject()", {}, "nvidia-cuda-cupti-cu11, and"),
        (OF_DRIVER.format(12040) + "inject()", {}, "nvidia-cuda-cupti-cu12, and"),
        (OF_DRIVER.format(13000) + "inject()", {}, "nvidia-cuda-cupti, and"),
        (OF_DRIVER.format(12040) + "Driver(crashes=1)", {}, "too new for a driver of CUDA 12"),
        ("", {"NVTX_INJECTION64_PATH": "/other.so"}, "/other.so"),
        ("", {"LD_LIBRARY_PATH": ""}, "no NVIDIA driver"),
        ("", {"LATEFRAME_PLUGIN_DIR": "/none"}, "liblateframe_cuda.so is not in /none"),
    ],
)
def test_one_message_says_what_is_missing(record, source, variables, words):
    if os.path.exists("/dev/nvidiactl"):
        pytest.skip("this machine has NVIDIA's driver")
    said, recorded = record(source + "\nlateframe.marker('ran')", **variables)
    assert said.count("\n") == 1 and words in said
    assert recorded.report["markers"] == [{"name": "ran", "count": 1}]


def test_nvidias_own_cupti_is_loaded_and_says_that_there_is_no_gpu(record):
    if os.path.exists("/dev/nvidiactl"):
        pytest.skip("this machine has NVIDIA's driver")
    for include in needs("NVIDIA_HEADERS").split(":"):
        library = next(Path(include).parent.glob("**/libcupti.so*"))
        said, _ = record("inject()", LATEFRAME_CUPTI=str(library))
        assert said.count("\n") == 1 and "`nvidia-smi` shows a GPU" in said


def test_a_kernel_is_blamed_although_the_wait_for_it_is_in_a_later_stage(record):
    _, recorded = record("""
        driver = Driver()
        for n in range(40):
            with camera.begin_frame():
                with lateframe.span("infer"):
                    driver.launch("conv", 60_000_000 if n == 20 else 1_000_000)
                    driver.launch("relu", 300_000)
                with lateframe.span("post"):
                    driver.synchronize()
        """)
    cause = recorded.trace.explain(20)["late_frames"][0]["cause"]
    assert (cause["kind"], cause["name"], cause["stage"]) == ("run", "conv", "infer")


def test_a_thread_that_goes_idle_does_not_keep_capture_on(record):
    _, recorded = record(
        """
        from concurrent.futures import ThreadPoolExecutor
        driver, pools = Driver(), [ThreadPoolExecutor(1) for _ in range(10)]
        def work():
            with camera.begin_frame(), lateframe.span("infer"):
                driver.launch("conv", 1000)
        for n in range(40):
            pools[n % 10].submit(work).result()
            time.sleep(0.003)
        """,
        "--cuda-every",
        "10",
    )
    assert [span.frame for span in on_gpu(recorded)] == [9, 19, 29, 39]


def losses(recorded):
    warnings = recorded.report["health"]["warnings"]
    return [it.split(", and never")[0] for it in warnings if "dropped by" in it]


def test_capture_pauses_while_cupti_holds_64_mb_and_no_buffer_is_refused(record):
    said, recorded = record("""
        driver = Driver(version=22, holds_buffers=1)
        for _ in range(1000):
            driver.launch("before", 1000)
        driver.launch_nothing(result=1)
        assert (driver.variable("held").value, driver.variable("kinds").value) == (256, 0)
        driver.variable("holds_buffers").value = 0
        driver.await_flush()
        driver.launch("after", 1000)
        """)
    assert said == ""
    assert Counter(span.name for span in on_gpu(recorded)) == {"before": 256, "after": 1}
    assert losses(recorded) == ["744 events dropped by a pause for lack of CUPTI buffers"]


@pytest.mark.parametrize("is_disabled", [False, True])
def test_records_that_another_profiler_takes_are_counted_at_exit(record, is_disabled):
    said, recorded = record(f"""
        driver = Driver()
        driver.launch("ours", 1000)
        driver.await_flush()
        driver.cupti.double_take_over()
        if {is_disabled}:
            driver.variable("kinds").value = 0
        for _ in range(5):
            driver.launch("theirs", 1000)
        driver.launch("", 1000, MEMSET)
        """)
    assert said.count("\n") == 1 and "records have stopped" in said and "torch.profiler" in said
    assert [span.name for span in on_gpu(recorded)] == ["ours"]
    assert losses(recorded) == ["6 events dropped by CUPTI after its records stopped"]


def test_stopped_records_are_noticed_while_running_and_capture_is_then_left_off(record):
    said, recorded = record(
        """
        import select
        driver, (heard, told), stderr = Driver(), os.pipe(), os.dup(2)
        driver.cupti.double_take_over()
        os.dup2(told, 2)
        def frame(launches):
            with camera.begin_frame(), lateframe.span("infer"):
                for _ in range(launches):
                    driver.launch_nothing()
        frame(1), frame(4097)
        assert select.select([heard], [], [], 60)[0]
        os.dup2(stderr, 2)
        os.write(2, os.read(heard, 1000))
        enables = driver.variable("enables").value
        frame(1), frame(3)
        assert (driver.variable("enables").value, driver.variable("kinds").value) == (enables, 0)
        """,
        "--cuda-every",
        "2",
    )
    assert said.count("\n") == 1 and "records have stopped" in said
    assert recorded.report["health"]["lost_events"] == 4100


def test_a_graph_being_built_a_failed_launch_and_a_held_buffer_are_no_loss(record):
    said, recorded = record("""
        driver = Driver(holds_buffers=1)
        driver.launch("long", 1000)
        with driver.building_a_graph():
            for _ in range(8200):
                driver.launch_nothing()
        driver.await_flush()
        driver.variable("holds_buffers").value = 0
        driver.await_flush()
        driver.launch_nothing(result=1)
        """)
    assert (said, len(on_gpu(recorded))) == ("", 1)
    recorded.assert_healthy()


@pytest.mark.parametrize(
    ("version", "devices", "words"),
    [
        (130000, ["nvgpu/igpu0/ctrl"], "/dev/nvgpu/*/prof"),
        (130000, ["nvgpu/igpu0/prof"], ""),
        (130000, ["nvhost-ctrl-gpu", "nvhost-prof-gpu"], ""),
        (22, ["nvgpu/igpu0/prof"], "serves only root; run as root"),
    ],
)
def test_on_a_tegra_access_is_checked_before_subscribing(record, tmp_path, version, devices, words):
    for device in devices:
        (tmp_path / "dev" / device).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "dev" / device).touch()
    # Root gives up its privilege for the call, and then reaches the devices by a relative path.
    tmp_path.chmod(0o755)
    said, recorded = record(
        f"""
        load(os.environ["CUPTI_DOUBLE"], version={version}, crashes={bool(words)})
        ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"])
        lateframe.marker("ran")
        if {version} < 130000 and os.getuid() == 0:
            os.seteuid(65534)
            inject()
            os.seteuid(0)
        Driver().launch("relu", 1000)
        """,
        LATEFRAME_DEVFS="dev",
    )
    assert words in said and said.count("\n") == bool(words)
    assert len(on_gpu(recorded)) == (not words)


@pytest.mark.parametrize(
    ("driver", "runtime", "first", "flags"),
    [
        (12040, None, "libcupti.so.13", []),
        (13000, "libcudart.so.12.4.127", "libcupti.so.13", []),
        (12040, None, "libcupti.so.12", ["-DVERSION=28", "-DSUBSCRIBE_STATUS=15"]),
        (None, None, "libcupti.so.13", ["-DSUBSCRIBE_STATUS=15"]),
    ],
)
def test_a_cupti_that_does_not_suit_gives_way_to_the_next(
    record, tmp_path, doubles, driver, runtime, first, flags
):
    first, second = tmp_path / "lib64" / first, tmp_path / "extras/CUPTI/lib64/libcupti.so.12"
    for path, defines in [(first, flags), (second, ["-DVERSION=22"])]:
        path.parent.mkdir(parents=True)
        command = ["cc", "-shared", "-fPIC", *defines, HERE / "cupti_double.c", "-o", path]
        subprocess.run(command, check=True)
    source = OF_DRIVER.format(driver) if driver else ""
    if runtime:
        source += f"load('{shutil.copy(doubles / NAMES['nvml'], tmp_path / runtime)}')\n"
    source += f"inject()\nassert variable(load('{second}'), 'kinds').value\nlateframe.marker('ran')"
    assert record(source)[0] == ""


@pytest.mark.parametrize("case", ["", "old driver, GA100", "old driver"])
def test_power_is_that_of_the_instant_or_is_unavailable(record, case):
    options = ["--counters", "gpu-power", "--count-spans", "cuLaunchKernel"]
    _, recorded = record("Driver().launch('relu', 1000)", *options, NVML_DOUBLE=case)
    if case == "old driver":
        assert recorded.one("cuLaunchKernel").counters == {}
        assert any("one-second average" in it for it in recorded.report["health"]["warnings"])
    else:
        assert recorded.one("cuLaunchKernel").counters == {"gpu-power": 100}
