"""Many streams at once, and many distinct request ids."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

COMMAND = Path(sys.executable).with_name("lateframe")
STREAMS = """
import asyncio, lateframe
chat = lateframe.Run("chat", milestones={"token": {"first": "60s", "gap": "60s"}})
async def stream(number):
    with chat.begin_frame(request_id=f"{number:08x}") as frame:
        for _ in range(20):
            with lateframe.span("decode"):
                await asyncio.sleep(0.05)
            frame.milestone("token")
async def main():
    await asyncio.gather(*map(stream, range(20_000)))
asyncio.run(main())
"""
REQUESTS = """
import sys, lateframe
api = lateframe.Run("api", deadline="10s")
for number in range(int(sys.argv[1])):
    with api.begin_frame(request_id=f"{number:032x}"), lateframe.span("handle"):
        pass
with lateframe.span("a name that comes last"):
    print([it for it in open("/proc/self/status") if "VmHWM" in it][0].split()[1])
"""
# A child's peak starts at its parent's size, so a small parent comes between.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
"""


def record(trace: Path, *program: str) -> str:
    command = [str(COMMAND), "record", "-o", str(trace), "--", sys.executable, "-c", *program]
    return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True)


def ask(*arguments: str | Path) -> tuple[Any, str]:
    """Its JSON, and its time and peak memory."""
    start, command = time.monotonic(), [COMMAND, *arguments, "--format=json"]
    ran = subprocess.run([sys.executable, "-c", PEAK, *command], capture_output=True, check=True)
    peak_kb = int(ran.stderr.split()[-1])
    return json.loads(ran.stdout), f"{time.monotonic() - start:.2f} s, {peak_kb / 1e3:.0f} MB"


def run(folder: Path) -> None:
    trace = folder / "scale.lft"
    record(trace, STREAMS)
    report, cost = ask("report", trace)
    (row,) = report["milestones"]
    print(f"20,000 streams at once: {report['frames']['count']:,} frames,", end=" ")
    print(f"{row['first']['count'] + row['gap']['count']:,} tokens,", end=" ")
    print(f"{report['health']['lost_events']} events lost; report {cost}\n")

    print(
        "| Request ids | Lost | Last name kept | Program, MB | report | --by request_id | explain --where |"
    )
    print("|---|---|---|---|---|---|---|")
    for count in (100_000, 1_000_000, 3_000_000):
        program_kb = int(record(trace, REQUESTS, str(count)))
        report, cost = ask("report", trace)
        has_name = "a name that comes last" in [it["name"] for it in report["spans"]]
        by = ask("report", trace, "--by=request_id")[1]
        where = ask("explain", trace, f"--where=request_id={count // 2:032x}")[1]
        cells = [
            f"{count:,}",
            report["health"]["lost_events"],
            has_name,
            program_kb // 1000,
            cost,
            by,
            where,
        ]
        print(f"| {' | '.join(map(str, cells))} |")
