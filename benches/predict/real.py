"""Measures `lateframe predict` against really changing two programs, and prints every try.

Usage: python3 real.py PATH_TO_LATEFRAME PATH_TO_PERSON_DETECT. Needs the `lateframe` package.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

SERVICE = [sys.executable, str(Path(__file__).with_name("service.py"))]
# The arguments of the recording, the change to predict, and the arguments that make that change.
Case = tuple[str, str, str]
EXAMPLE_CASES: list[Case] = [
    ("--fps 30", "--rate 2x", "--fps 60"),
    ("--fps 30", "--scale inference=2", "--fps 30 --passes 2"),
    ("--fps 30 --passes 4", "--scale inference=0.5", "--fps 30 --passes 2"),
    ("--fps 120", "--rate 1.5x", "--fps 180"),
    (
        "--fps 30 --fault slow-stage",
        "--scale inference=2",
        "--fps 30 --fault slow-stage --passes 2",
    ),
]
SERVICE_CASES: list[Case] = [
    ("", "--workers model=4", "--workers 4"),
    ("", "--scale model=0.5", "--model-ms 10"),
    ("", "--rate 1.2x", "--rate 120"),
    ("--rate 70", "--workers model=2", "--rate 70 --workers 2"),
]


def answer(command: list[str]) -> dict[str, Any]:
    found: dict[str, Any] = json.loads(subprocess.check_output([*command, "--format", "json"]))
    return found


def measure(lateframe: str, program: list[str], case: Case, folder: Path) -> list[dict[str, int]]:
    """The predicted latencies, and the real ones."""
    before, change, after = case
    traces = [str(folder / name) for name in ("before.lft", "after.lft")]
    for trace, arguments in zip(traces, (before, after), strict=True):
        record = [lateframe, "record", "-o", trace, "--", *program, *arguments.split()]
        subprocess.run(record, check=True, capture_output=True)
    predicted = answer([lateframe, "predict", traces[0], *change.split()])["after"]
    return [predicted["latency"], answer([lateframe, "report", traces[1]])["frames"]["latency"]]


def cells(tries: list[list[dict[str, int]]], key: str) -> str:
    predicted, real = ([it[side][key] / 1e6 for it in tries] for side in (0, 1))
    error = statistics.median(predicted) / statistics.median(real) - 1
    listed = (" ".join(f"{ms:.1f}" for ms in each) for each in (predicted, real))
    return f"{' | '.join(listed)} | {error:+.1%}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lateframe")
    parser.add_argument("person_detect")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    example = [arguments.person_detect, "--frames", "450"]
    with tempfile.TemporaryDirectory() as folder:
        for program, cases in [(example, EXAMPLE_CASES), (SERVICE, SERVICE_CASES)]:
            print("\n| Recorded | Change | p50, predicted | Real | Error | p99 | Real | Error |")
            print("|---" * 8 + "|")
            for case in cases:
                rounds = range(arguments.rounds)
                tries = [measure(arguments.lateframe, program, case, Path(folder)) for _ in rounds]
                row = [
                    case[0] or "as it is",
                    case[1],
                    cells(tries, "p50_ns"),
                    cells(tries, "p99_ns"),
                ]
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
