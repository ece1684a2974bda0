"""The 0.6 MB classifier of `rapidocr`: bare, wrapped, and under ONNX Runtime's own profiler."""

import os
import time
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from statistics import mean, median
from typing import Any

import lateframe
import numpy
import onnxruntime
from rounds import ROUNDS, spread

MODEL = distribution("rapidocr").locate_file("rapidocr/models/ch_ppocr_mobile_v2.0_cls_mobile.onnx")
FEED = {"x": numpy.random.default_rng(1).random((1, 3, 48, 192), numpy.float32)}
RUNS = 600
LAYERS = 1_200_000


def open_session(profile: Path | None = None) -> Any:  # noqa: ANN401
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, str(profile)
    return onnxruntime.InferenceSession(str(MODEL), options)


def take_turns(*runs: Callable[[None, object], object]) -> list[list[int]]:
    """Run by run, so that all meet the same noise."""
    times: list[list[int]] = [[] for _ in runs]
    for _ in range(RUNS):
        for run, own in zip(runs, times, strict=True):
            start = time.perf_counter_ns()
            run(None, FEED)
            own.append(time.perf_counter_ns() - start)
    return times


def one_round(folder: Path) -> dict[str, tuple[list[int], list[int]]]:
    """Each case's times, and those of the bare runs between them."""
    session = open_session()
    # Of the one session, since two differ by more than the cost that is sought.
    bare = session.run
    bare(None, FEED)
    lateframe.wrap_onnxruntime(session)
    with lateframe.record(folder / "session.lft") as recording:
        wrapped, beside_wrapped = take_turns(session.run, bare)
    frames = recording.load().report()["frames"]
    assert (frames["count"], frames["sampled"]["count"]) == (RUNS - RUNS // 100, RUNS // 100)

    profiled = open_session(folder / "profile")
    built_in, beside_built_in = take_turns(profiled.run, open_session().run)
    os.remove(profiled.end_profiling())
    return {
        "Wrapped, layers 1 in 100": (wrapped, beside_wrapped),
        "Its sampled runs alone": (wrapped[1::100], beside_wrapped),
        "`SessionOptions.enable_profiling`": (built_in, beside_built_in),
    }


def measure(folder: Path) -> None:
    rounds = [one_round(folder) for _ in range(ROUNDS)]
    print(
        "| Session | Median, µs | Bare, µs | × bare median | × bare mean |\n|---|---|---|---|---|"
    )
    for name in rounds[0]:
        pairs = [one[name] for one in rounds]
        own_us, bare_us = (median(median(it[side]) for it in pairs) / 1000 for side in (0, 1))
        medians = spread((median(own) / median(bare) for own, bare in pairs), 3)
        means = spread((mean(own) / mean(bare) for own, bare in pairs), 3)
        print(f"| {name} | {own_us:.0f} | {bare_us:.0f} | {medians} | {means} |")


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6


def count_layers(trace: lateframe.Trace) -> int:
    return sum(it["count"] for it in trace.report()["operators"])


def measure_memory(folder: Path) -> None:
    session = lateframe.wrap_onnxruntime(open_session(), layers_every=1)
    with lateframe.record(folder / "one.lft") as recording:
        session.run(None, FEED)
    each = count_layers(recording.load())
    runs, sizes = LAYERS // each // 10 + 1, []
    with lateframe.record(folder / "memory.lft") as recording:
        for _ in range(10):
            for _ in range(runs):
                session.run(None, FEED)
            sizes.append(resident_mb())
    found = count_layers(recording.load())
    print(f"Every run sampled: {found:,} of {10 * runs * each:,} layers recorded, {each} a run.")
    print("MB resident after each tenth:", ", ".join(f"{it:.1f}" for it in sizes))
    print(f"The trace has {recording.path.stat().st_size / found:.1f} bytes a layer.")
