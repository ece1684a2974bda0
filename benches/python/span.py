"""An empty span, beside a `with` on a C object that does nothing."""

import asyncio
import importlib
import subprocess
import sys
import sysconfig
import timeit
from collections.abc import Callable
from pathlib import Path
from statistics import median

import lateframe
import nvtx
import viztracer
from rounds import ROUNDS, spread

SPANS = 20_000
# The floor and a case take turns, so that both meet the same noise.
TURNS = 15

Timing = tuple[float, float]
OURS = 'lateframe.span("x")'


class Cases:
    """Each gives the nanoseconds of one `with`, and those of the floor."""

    def __init__(self, folder: Path) -> None:
        source, include = Path(__file__).with_name("noop.c"), sysconfig.get_path("include")
        compiler = ["cc", "-O2", "-shared", "-fPIC", f"-I{include}"]
        subprocess.run([*compiler, source, "-o", folder / "noop.so"], check=True)
        sys.path.append(str(folder))
        self.trace = folder / "spans.lft"
        self.names = {
            "floor": importlib.import_module("noop").Noop(),
            "lateframe": lateframe,
            "nvtx": nvtx,
            "kept_range": nvtx.annotate("x"),
        }

    def time(self, subject: str) -> Timing:
        timers = [timeit.Timer(f"with {it}: pass", globals=self.names) for it in (subject, "floor")]
        turns = [[timer.timeit(SPANS) / SPANS * 1e9 for timer in timers] for _ in range(TURNS)]
        return median(it[0] for it in turns), median(it[1] for it in turns)

    def recorded(self, measure: Callable[[], Timing]) -> Timing:
        with lateframe.record(self.trace) as recording:
            timing = measure()
        counts = {it["name"]: it["count"] for it in recording.load().report()["spans"]}
        assert counts["x"] == SPANS * TURNS, "spans were lost"
        return timing

    def reused(self) -> Timing:
        self.names["kept_span"] = lateframe.span("x")
        timing = self.time("kept_span")
        del self.names["kept_span"]
        return timing

    def in_a_stage(self) -> Timing:
        with lateframe.Run("camera").begin_frame(), lateframe.stage("stage"):
            return self.time(OURS)

    async def in_a_task(self) -> Timing:
        return self.time(OURS)

    def viztracer(self) -> Timing:
        """Its cheapest way: it is never started, so it traces no function calls."""
        tracer = self.names["tracer"] = viztracer.VizTracer(verbose=0, log_sparse=True)
        timing = self.time('tracer.log_event("x")')
        assert tracer.parse() >= SPANS * TURNS, "events were lost"
        tracer.clear()
        return timing


def measure(folder: Path) -> None:
    it = Cases(folder)
    cases: dict[str, Callable[[], Timing]] = {
        f"`{OURS}`": lambda: it.recorded(lambda: it.time(OURS)),
        "The same, reused": lambda: it.recorded(it.reused),
        "With recording off": lambda: it.time(OURS),
        "Inside a frame's stage": lambda: it.recorded(it.in_a_stage),
        "In an asyncio task": lambda: it.recorded(lambda: asyncio.run(it.in_a_task())),
        '`nvtx.annotate("x")`, with no tool attached': lambda: it.time('nvtx.annotate("x")'),
        "`nvtx`, reused": lambda: it.time("kept_range"),
        'viztracer\'s `log_event("x")`': it.viztracer,
    }
    rounds = [{name: case() for name, case in cases.items()} for _ in range(ROUNDS)]
    print("| `with` | ns | × floor |\n|---|---|---|")
    print(f"| Floor | {median(floor for one in rounds for _, floor in one.values()):.0f} | 1 |")
    for name in cases:
        timings = [one[name] for one in rounds]
        ratios = spread(ns / floor for ns, floor in timings)
        print(f"| {name} | {median(ns for ns, _ in timings):.0f} | {ratios} |")
