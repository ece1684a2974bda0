"""Measures `record --metrics` and `top`: how soon a late frame shows, what they cost, and memory."""

import argparse
import collections
import contextlib
import json
import os
import re
import statistics
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

FAST_RATE = 10_000
LATE = re.compile(
    r'^lateframe_late_frames_total\{reason="(.*)",run=".*",stage="(.*)"\} (\d+)$', re.MULTILINE
)
Causes = collections.Counter[tuple[str, str]]


class Recording:
    """`paced` under `lateframe record`."""

    def __init__(self, flags: list[str], rate: int, seconds: int, late_every: int) -> None:
        command = ["lateframe", "record", *flags, "--", "./paced"]
        self.process = subprocess.Popen(
            [*command, str(rate), str(seconds), str(late_every)],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        assert self.process.stderr is not None
        self.url = self.process.stderr.readline().split()[-1] if "--metrics" in flags else None

    def lines(self) -> Iterator[list[str]]:
        assert self.process.stdout is not None
        return (line.split() for line in self.process.stdout)

    def scrape(self) -> str:
        assert self.url is not None
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(self.url) as answer:
            return str(answer.read().decode())

    def causes(self) -> Causes:
        return +Causes({(it[1], it[0]): int(it[2]) for it in LATE.findall(self.scrape())})

    def cpu_seconds(self) -> float:
        tasks = Path(f"/proc/{self.process.pid}/stat").read_text().rsplit(")", 1)[1].split()
        return (int(tasks[11]) + int(tasks[12])) / os.sysconf("SC_CLK_TCK")

    def resident_mb(self) -> float:
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6

    @contextlib.contextmanager
    def scraped_every_second(self) -> Iterator[None]:
        done = threading.Event()

        def scrape() -> None:
            while self.url and not done.wait(1):
                self.scrape()

        thread = threading.Thread(target=scrape)
        thread.start()
        yield
        done.set()
        thread.join()


METRICS = ["--metrics", "127.0.0.1:0"]


def answer(command: str) -> Any:  # noqa: ANN401
    return json.loads(subprocess.check_output(["lateframe", command, "trace.lft", "--format=json"]))


def explained() -> Causes:
    causes = (frame["cause"] or {} for frame in answer("explain")["late_frames"])
    return Causes(
        (it.get("stage") or "", it.get("reason", {}).get("kind", "unknown")) for it in causes
    )


def seconds_until(is_shown: Callable[[], bool], since_ns: int) -> float:
    while not is_shown() and time.monotonic_ns() - since_ns < 5e9:
        time.sleep(0.01)
    return (time.monotonic_ns() - since_ns) / 1e9


def delay(rate: int) -> None:
    recording, tmux = Recording(METRICS, rate, 20, rate * 13 // 10), ["tmux", "-S", "tmux"]
    time.sleep(0.3)
    subprocess.run([*tmux, "new", "-d", "-x80", "-y24", "lateframe top trace.lft"], check=True)
    rows: dict[str, list[float]] = {"metrics": [], "top": []}
    for count, (kind, *late) in enumerate(recording.lines(), 1):
        if kind == "cpu":
            break

        def in_metrics(count: int = count) -> bool:
            return (
                recording.causes()["infer", "sleep"] + recording.causes()["infer", "unknown"]
                >= count
            )

        def in_top(frame: str = late[0]) -> bool:
            return f" {frame} " in subprocess.check_output([*tmux, "capture-pane", "-p"], text=True)

        def wait(name: str, is_shown: Callable[[], bool], end_ns: int = int(late[1])) -> None:
            rows[name].append(seconds_until(is_shown, end_ns))

        other = threading.Thread(target=wait, args=("top", in_top))
        other.start()
        wait("metrics", in_metrics)
        other.join()
    subprocess.run([*tmux, "kill-server"], check=True)
    recording.process.communicate()
    for name, all_ in rows.items():
        print(
            f"{rate} frames/s, {name}: median {statistics.median(all_):.2f} s, most {max(all_):.2f} s, of {len(all_)}"
        )


def cost(rounds: int, seconds: int, late_every: int) -> None:
    rows: dict[str, list[tuple[float, ...]]] = collections.defaultdict(list)
    for name, flags in [("record", []), ("record --metrics", METRICS)] * rounds:
        recording = Recording(flags, FAST_RATE, seconds, late_every)
        with recording.scraped_every_second():
            own_ns = next(int(line[1]) for line in recording.lines() if line[0] == "cpu")
            share = recording.cpu_seconds() / seconds
        time.sleep(1)
        live = recording.causes() if flags else None
        recording.process.communicate()
        latency = answer("report")["frames"]["latency"]
        rows[name].append(
            (100 * share, own_ns / 1e7 / seconds, latency["p50_ns"] / 1e3, latency["p99_ns"] / 1e3)
        )
        if live is not None:
            found = explained()
            print(
                f"late: {live.total()} in the metrics, {found.total()} in explain, {(live & found).total()} with the same stage and reason"
            )
    print(
        f"One in {late_every} late: % of a core for `record`, and for the application; its p50 and p99 in µs"
    )
    for name, all_ in rows.items():
        print(
            name,
            *(" / ".join(f"{it:.1f}" for it in column) for column in zip(*all_, strict=True)),
            sep=" | ",
        )


def memory(minutes: int) -> None:
    recording = Recording([*METRICS, "--max-size", "50MB"], FAST_RATE, minutes * 60, FAST_RATE)
    with recording.scraped_every_second():
        # A late frame comes each second.
        for second, _ in zip(range(1, minutes * 60 + 1), recording.lines(), strict=False):
            if second % (minutes * 6) == 0:
                print(f"minute {second / 60:.1f}: {recording.resident_mb():.1f} MB", flush=True)
    time.sleep(1)
    print(
        *re.findall(
            r"^lateframe_(?:frames_total|analysis_gaps).*", recording.scrape(), re.MULTILINE
        )
    )
    recording.process.communicate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="where lateframe is installed")
    parser.add_argument("sections", nargs="*", default=["delay", "cost", "memory"])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--minutes", type=int, default=30)
    given = parser.parse_args()
    prefix, source = given.prefix.resolve(), Path(__file__).with_name("paced.c").resolve()
    os.environ["PATH"] = f"{prefix}/bin:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        linking = [
            f"-I{prefix}/include",
            f"-L{prefix}/lib",
            f"-Wl,-rpath,{prefix}/lib",
            "-llateframe",
        ]
        subprocess.run(["cc", "-O2", source, "-o", "paced", *linking], check=True)
        if "delay" in given.sections:
            delay(100)
            delay(FAST_RATE)
        if "cost" in given.sections:
            cost(given.rounds, 10, FAST_RATE // 5)
        if "memory" in given.sections:
            memory(given.minutes)


if __name__ == "__main__":
    main()
