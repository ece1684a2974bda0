"""Scores the reasons that lateframe gives for planted faults, and what watching for them costs.

`cargo xtask bench-reasons` runs it. Every try is reported. A CPU quota takes root.
"""

import argparse
import collections
import contextlib
import ctypes
import json
import os
import platform
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
# For each kind, the names that its reason must have, by their place in it.
NAMES: dict[str, dict[str, str]] = {
    "repeats": {"span": "decode_tile"},
    "input": {"name": "boxes"},
    "gc": {},
    "page_faults": {"stack": "grow_buffer"},
    "code": {"stack": "rebuild_index"},
    "gil": {"other.thread": "uploader", "other.stack": "serialize_metrics"},
    "lock": {"stack": "lookup", "other.thread": "uploader", "other.stack": "upload_batch"},
    "io": {"stack": "fetch_labels"},
    "sleep": {"stack": "back_off"},
    "device": {"call": "clFinish"},
    "preempted": {"other.process": "helper"},
    "throttled": {},
}
LACKS = {"python": ["device"], "c++": ["gc", "gil"], "rust": ["gc", "gil", "device"]}
NOBODY = 65534


def refuse_perf() -> None:
    """As Docker's default profile does."""
    call = {"x86_64": 298, "aarch64": 241}[platform.machine()]
    rules = [(0x20, 0, 0, 0), (0x15, 0, 1, call), (6, 0, 0, 0x50001), (6, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *rule) for rule in rules))
    libc = ctypes.CDLL(None)
    libc.prctl(38, 1, 0, 0, 0)
    if libc.prctl(22, 2, struct.pack("HP", len(rules), ctypes.addressof(code)), 0, 0) != 0:
        raise OSError("seccomp is not allowed")


@contextlib.contextmanager
def quota() -> Iterator[Path]:
    """A control group that may use 70 ms of each 100, and its file of processes."""
    first = Path("/sys/fs/cgroup/cpu/cpu.cfs_quota_us").exists()
    group = Path("/sys/fs/cgroup", "cpu" if first else "", f"lateframe-{os.getpid()}")
    group.mkdir()
    try:
        (group / ("cpu.cfs_quota_us" if first else "cpu.max")).write_text("70000")
        yield group / "cgroup.procs"
    finally:
        while (group / "cgroup.procs").read_text():
            time.sleep(0.05)
        group.rmdir()


def judge(kind: str, reason: dict[str, Any]) -> str:
    """A reason that lacks a name is vague. One with another kind or another name is wrong."""
    if reason["kind"] != kind:
        stand_in = kind == "device" and reason["kind"] == "code" and "stack" not in reason
        return "vague" if reason["kind"] == "unknown" or stand_in else "wrong"
    verdict = "right"
    for place, name in NAMES[kind].items():
        found: Any = reason
        for key in place.split("."):
            found = (found or {}).get(key)
        if not found:
            verdict = "vague"
        elif name not in str(found):
            return "wrong"
    return verdict


def brief(reason: dict[str, Any]) -> dict[str, Any]:
    """With only the innermost calls, and no files."""
    return {
        key: brief(value)
        if key == "other"
        else [it[:40] for it in value[-6:]]
        if key == "stack"
        else value
        for key, value in reason.items()
        if key not in ("files", "lines")
    }


def score(options: argparse.Namespace, program: list[str], kind: str) -> collections.Counter[str]:
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        os.chmod(folder, 0o777)
        processes = stack.enter_context(quota()) if kind == "throttled" else None

        def prepare() -> None:
            if processes:
                processes.write_text(str(os.getpid()))
            if options.nobody:
                os.setgid(NOBODY)
                os.setuid(NOBODY)
            if options.no_perf:
                refuse_perf()

        record = ["lateframe", "record", *["--stack-timer"] * options.stack_timer, "--"]
        command = [*record, *program, kind, *options.ms, str(options.frames)]
        subprocess.run(command, cwd=folder, check=True, capture_output=True, preexec_fn=prepare)
        explain = ["lateframe", "explain", "trace.lft", "--format", "json"]
        found = json.loads(
            subprocess.run(explain, cwd=folder, check=True, capture_output=True).stdout
        )
    verdicts: collections.Counter[str] = collections.Counter()
    for frame in found["late_frames"]:
        off_ns = sum(part["ns"] for part in frame["parts"] if part["kind"] == "off_cpu")
        # A quota strikes the frames that it stops for most of their time, whichever those are.
        if (
            2 * off_ns > frame["latency_ns"] > 2e7
            if kind == "throttled"
            else frame["id"] % 20 == 10
        ):
            reason = frame["cause"]["reason"]
            verdict = judge(kind, reason)
            verdicts[verdict] += 1
            if options.verbose and verdict != "right":
                print(
                    kind, frame["id"], frame["latency_ns"], verdict, brief(reason), file=sys.stderr
                )
    return verdicts


def accuracy(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        flags = subprocess.check_output(
            ["pkg-config", "--cflags", "--libs", "lateframe"], text=True
        )
        build = [
            "c++",
            "-std=c++17",
            "-O2",
            "-g",
            str(HERE / "faults.cpp"),
            "-o",
            f"{folder}/faults",
        ]
        subprocess.run([*build, *flags.split(), "-pthread"], check=True)
        programs = {
            "python": [options.python, str(HERE.resolve() / "faults.py")],
            "c++": [f"{folder}/faults"],
            "rust": [str(options.programs.resolve() / "faults")],
        }
        total: collections.Counter[str] = collections.Counter()
        print(f"| Right, vague, wrong | {' | '.join(options.languages)} |")
        for kind in options.kinds:
            cells = []
            for language in options.languages:
                lacks = kind in LACKS[language] or kind == "throttled" and os.getuid() != 0
                found = None if lacks else score(options, programs[language], kind)
                total += found or collections.Counter()
                cells.append(
                    f"{found['right']}, {found['vague']}, {found['wrong']}" if found else "-"
                )
            print(f"| {kind} | {' | '.join(cells)} |", flush=True)
        shares = (f"{it} {total[it] / total.total():.1%}" for it in ["right", "vague", "wrong"])
        print(f"{total.total()} struck frames: {', '.join(shares)}")


def cost(options: argparse.Namespace) -> None:
    steady = str(options.programs.resolve() / "steady")
    rounds = str(
        int(1e12 / int(subprocess.check_output([steady, "1000000", "200", "9999"]).split()[0]))
    )

    def run(prefix: list[str], deadline: str) -> list[float]:
        """The median, the p99, and the share of a core and the megabytes that `record` took."""
        with tempfile.TemporaryDirectory() as folder:
            command = [*prefix, steady, rounds, str(options.frames * 25), deadline]
            child = subprocess.Popen(
                command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
            start, used = time.monotonic(), [0.0, 0.0]
            while prefix and time.monotonic() - start < options.frames * 0.023:
                time.sleep(1)
                stats = Path(f"/proc/{child.pid}/task").glob("*/schedstat")
                with contextlib.suppress(OSError, IndexError):
                    cpu_ns = sum(int(it.read_text().split()[0]) for it in stats)
                    peak = (
                        Path(f"/proc/{child.pid}/status").read_text().split("VmHWM:")[1].split()[0]
                    )
                    used = [cpu_ns / 1e7 / (time.monotonic() - start), int(peak) / 1e3]
            return [*map(float, child.communicate()[0].split()), *used]

    record = ["lateframe", "record"]
    cases = {"record": (record, "5000"), "all late": (record, "500")}
    tries: dict[str, list[list[float]]] = {name: [] for name in cases}

    def show(name: str, row: list[float]) -> None:
        print(f"| {name} | {row[0]:.4f} | {row[1]:.4f} | {row[2]:.2f} | {row[3]:.0f} |", flush=True)

    print("| Case | Median, × bare | p99, × bare | `record`, % of a core | MB |")
    for _ in range(5):
        bare = run([], "5000")
        for name, (prefix, deadline) in cases.items():
            found = run([*prefix, "--"], deadline)
            tries[name].append([found[0] / bare[0], found[1] / bare[1], *found[2:]])
            show(name, tries[name][-1])
    for name, rows in tries.items():
        show(f"{name}, median", [statistics.median(it) for it in zip(*rows, strict=True)])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("programs", type=Path, help="the folder with the Rust programs")
parser.add_argument("--cost", action="store_true", help="measure the cost in place of the reasons")
parser.add_argument("--ms", nargs=2, default=["20", "100"], help="the shortest and longest fault")
parser.add_argument("--frames", type=int, default=400)
parser.add_argument("--kinds", nargs="+", default=list(NAMES), choices=NAMES)
parser.add_argument("--languages", nargs="+", default=list(LACKS), choices=LACKS)
parser.add_argument("--python", default=sys.executable)
parser.add_argument("--nobody", action="store_true", help="as a user with no privilege")
parser.add_argument("--no-perf", action="store_true", help="with perf events refused")
parser.add_argument("--stack-timer", action="store_true")
parser.add_argument("--verbose", action="store_true", help="print each reason that is not right")
arguments = parser.parse_args()
(cost if arguments.cost else accuracy)(arguments)
