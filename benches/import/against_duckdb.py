"""Measures `lateframe report` on Chrome trace JSON beside DuckDB, and the size of the exports.

Usage: python3 against_duckdb.py PATH_TO_LATEFRAME. Needs the `duckdb` package, and Linux.
"""

import argparse
import json
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

EVENTS_A_FRAME = 50
LAYERS = EVENTS_A_FRAME - 4
QUERY = "select name, count(*), sum(dur), quantile_cont(dur, 0.99) from read_json(?) group by name"


@dataclass(frozen=True)
class Cost:
    cpu_s: float
    peak_mb: float
    counts: dict[str, int]


def write_trace(path: Path, frames: int, nested: bool) -> None:
    """Four stages on four threads. The layers are inside one, or each a stage of its own."""
    noise = random.Random(1)
    with path.open("w") as out:
        separator = "["
        for frame in range(frames):
            start = frame * 20_000_000
            layers = [
                (f"conv_{n}", 2, start + 5_000_000 + n * 300_000, noise.randint(200_000, 290_000))
                for n in range(LAYERS)
            ]
            stages = [
                ("capture", 0, start, noise.randint(400_000, 900_000)),
                ("preprocess", 1, start + 1_000_000, noise.randint(2_000_000, 3_900_000)),
                ("inference", 2 if nested else 4, start + 4_990_000, 13_900_000),
                ("postprocess", 3, start + 19_000_000, noise.randint(1_000_000, 3_000_000)),
            ]
            for name, thread, ns, length in layers + stages:
                out.write(
                    f'{separator}{{"name":"{name}","cat":"op","ph":"X","ts":{ns / 1000:.3f},'
                    f'"dur":{length / 1000:.3f},"pid":1,"tid":{thread},'
                    f'"args":{{"frame_id":{frame}}}}}'
                )
                separator = ",\n"
        out.write("]\n")


def memory_mb(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6


def query(path: str) -> None:
    """Runs in a process of its own, and leaves out what starting DuckDB costs."""
    import duckdb  # Not at the top, where it would raise the floor under lateframe's peak.

    connection = duckdb.connect()
    connection.execute("select json('1')").fetchall()
    cpu_s, resident_mb = time.process_time(), memory_mb("VmRSS")
    rows = connection.execute(QUERY, [path]).fetchall()
    cpu_s, peak_mb = time.process_time() - cpu_s, memory_mb("VmHWM") - resident_mb
    print(json.dumps([cpu_s, peak_mb, {row[0]: row[1] for row in rows}]))


def measure_duckdb(path: Path) -> Cost:
    return Cost(*json.loads(subprocess.check_output([sys.executable, __file__, "--query", path])))


def measure_lateframe(lateframe: str, path: Path) -> Cost:
    """The whole process. Its peak is never below this script's own, from which it is started."""
    command = [lateframe, "report", str(path), "--format", "json", "--deadline", "33ms"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout is not None
        report = json.load(process.stdout)
        usage: resource.struct_rusage = os.wait4(process.pid, 0)[2]
    counts = {span["name"]: span["count"] for span in report["spans"]}
    if report["frames"]["count"] * EVENTS_A_FRAME != sum(counts.values()):
        raise SystemExit("the report has the wrong number of frames")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, counts)


def spread(pairs: list[tuple[Cost, Cost]], figure: Callable[[Cost, Cost], float]) -> str:
    values = [figure(*pair) for pair in pairs]
    return f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"


def compare(lateframe: str, path: Path, rounds: int) -> None:
    pairs = [(measure_lateframe(lateframe, path), measure_duckdb(path)) for _ in range(rounds)]
    if any(ours.counts != theirs.counts for ours, theirs in pairs):
        raise SystemExit("lateframe and DuckDB disagree")
    print("| | lateframe | DuckDB | Ratio | Target |\n|---|---|---|---|---|")
    cpu = [lambda a, _: a.cpu_s, lambda _, b: b.cpu_s, lambda a, b: a.cpu_s / b.cpu_s]
    peak = [lambda a, _: a.peak_mb, lambda _, b: b.peak_mb, lambda a, b: a.peak_mb / b.peak_mb]
    print(f"| CPU, s | {' | '.join(spread(pairs, it) for it in cpu)} | 0.333 |")
    print(f"| Memory, MB | {' | '.join(spread(pairs, it) for it in peak)} | 0.25 |\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lateframe", nargs="?", default="target/release/lateframe")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--query", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.query:
        query(arguments.query)
        return
    lateframe: str = arguments.lateframe
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder, "small.json"), Path(folder, "large.json")
        for nested, shape in [(False, "each event a stage"), (True, "layers inside a stage")]:
            write_trace(small, 20_000, nested)
            size = f"{small.stat().st_size / 1e6:.0f} MB"
            print(f"1 M events in 20,000 frames, {shape}, {size}; DuckDB {version('duckdb')}\n")
            compare(lateframe, small, arguments.rounds)

        write_trace(large, 200_000, nested=True)
        pairs = [
            (measure_lateframe(lateframe, large), measure_lateframe(lateframe, small))
            for _ in range(arguments.rounds)
        ]
        print(f"10 M events take {spread(pairs, lambda a, b: a.cpu_s / b.cpu_s)} times the CPU")
        print(f"of 1 M, and {spread(pairs, lambda a, _: a.peak_mb)} MB.")

        sizes = []
        for kind in ["perfetto", "chrome"]:
            out = Path(folder, kind)
            subprocess.run([lateframe, "export", small, "--format", kind, "-o", out], check=True)
            sizes.append(out.stat().st_size)
        print(f"The Perfetto export is {sizes[0] / sizes[1]:.2f} of the size of the JSON one.")


if __name__ == "__main__":
    main()
