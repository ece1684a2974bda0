"""What a milestone costs beside a span, and an attribute beside an argument."""

import asyncio
import subprocess
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from statistics import median

import lateframe

ROUNDS, TURNS, CALLS = 7, 10, 10_000
COMMAND = Path(sys.executable).with_name("lateframe")
CASES = [
    'frame.milestone("token")',
    'with lateframe.span("x"): pass',
    "frame.set(n=3)",
    "span.set(n=3)",
]


def from_python() -> list[float]:
    """The cases take turns, so that all meet the same noise."""
    with lateframe.Run("chat").begin_frame() as frame, lateframe.span("described") as span:
        names = {"frame": frame, "span": span, "lateframe": lateframe}
        timers = [timeit.Timer(it, globals=names) for it in CASES]
        turns = [[it.timeit(CALLS) / CALLS * 1e9 for it in timers] for _ in range(TURNS)]
    return [median(it) for it in zip(*turns, strict=True)]


async def from_a_task() -> list[float]:
    return from_python()


def run(folder: Path, prefix: Path) -> None:
    trace, program = folder / "costs.lft", folder / "costs"
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-llateframe"]
    subprocess.run(
        ["cc", "-O2", Path(__file__).with_suffix(".c"), "-o", program, *flags], check=True
    )

    def from_c() -> list[float]:
        command: list[str | Path] = [COMMAND, "record", "-o", trace, "--", program]
        return [
            float(it) for it in subprocess.check_output(command, stderr=subprocess.DEVNULL).split()
        ]

    def recorded(measure: Callable[[], list[float]]) -> list[float]:
        with lateframe.record(trace):
            return measure()

    interfaces: dict[str, Callable[[], list[float]]] = {
        "C": from_c,
        "Python": lambda: recorded(from_python),
        "Python, in a task": lambda: recorded(lambda: asyncio.run(from_a_task())),
    }
    print("| From | Milestone, ns | Span, ns | Ratio | Attribute, ns | Argument, ns | Ratio |")
    print("|---|---|---|---|---|---|---|")
    for name, measure in interfaces.items():
        rounds = [measure() for _ in range(ROUNDS)]
        assert lateframe.load(trace).report()["health"]["lost_events"] == 0, "events were lost"
        cells = [name]
        for ours, floor in ((0, 1), (2, 3)):
            cells += [f"{median(it[at] for it in rounds):.1f}" for at in (ours, floor)]
            cells.append(f"{median(it[ours] / it[floor] for it in rounds):.2f}")
        print(f"| {' | '.join(cells)} |")
