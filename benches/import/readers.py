"""Measures each reader on a small file, on 1 M events and on 4 M, and Nsight's beside `sqlite3`.

Usage: python3 readers.py PATH_TO_LATEFRAME. Needs the `sqlite3` and `zstd` commands, and Linux.
"""

import argparse
import json
import os
import random
import sqlite3
import statistics
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

SIZES = [1000, 1_000_000, 4_000_000]
KERNELS_A_FRAME = 100
SUM = """select value, count(*), sum(end - start) from CUPTI_ACTIVITY_KIND_KERNEL
    join StringIds on id = demangledName group by value"""
# As many columns as a real export has.
OTHER_COLUMNS = [f"other{n}" for n in range(22)]
STAMPS = """HTTP_RECV_START HTTP_RECV_END REQUEST_START QUEUE_START COMPUTE_START COMPUTE_INPUT_END
    COMPUTE_OUTPUT_START COMPUTE_END REQUEST_END HTTP_SEND_START HTTP_SEND_END"""

noise = random.Random(1)


def write_json(path: Path, records: Iterable[object], is_array: bool) -> None:
    with path.open("w") as out:
        separator = "[" if is_array else ""
        for record in records:
            out.write(separator + json.dumps(record, separators=(",", ":")))
            separator = ",\n" if is_array else "\n"
        out.write("]" if is_array else "\n")


def nsight(path: Path, kernels: int, has_host: bool = False) -> None:
    database = sqlite3.connect(path)
    database.executescript(f"""
        create table StringIds (id integer primary key, value text);
        create table NVTX_EVENTS (start, end, eventType, text, globalTid);
        create table CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
        create table CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, streamId, correlationId,
            globalPid, demangledName, {" default 32,".join(OTHER_COLUMNS)} default 32)""")
    names = [f"void at::native::elementwise_kernel<128, {n}, float>(int, T3)" for n in range(200)]
    database.executemany("insert into StringIds values (?, ?)", enumerate([*names, "cudaLaunch"]))
    database.executemany(
        """insert into CUPTI_ACTIVITY_KIND_KERNEL (start, end, correlationId, demangledName,
            deviceId, streamId, globalPid) values (?, ?, ?, ?, 0, 7, 1 << 24)""",
        (
            (at * 9000 + 3000, at * 9000 + noise.randint(4000, 8000), at + 1, noise.randrange(200))
            for at in range(kernels)
        ),
    )
    if has_host:
        database.executemany(
            "insert into CUPTI_ACTIVITY_KIND_RUNTIME values (?, ?, 1 << 24, ?, 200)",
            ((at * 9000 + 100, at * 9000 + 2000, at + 1) for at in range(kernels)),
        )
        database.executemany(
            "insert into NVTX_EVENTS values (?, ?, 59, ?, 1 << 24)",
            (
                (at * 9000, (at + KERNELS_A_FRAME) * 9000, f"ProfilerStep#{at}")
                for at in range(0, kernels, KERNELS_A_FRAME)
            ),
        )
    database.commit()
    database.close()


def nsight_with_host(path: Path, events: int) -> None:
    nsight(path, events // 2, has_host=True)


def triton(path: Path, stamps: int) -> None:
    def fragments() -> Iterator[object]:
        names = STAMPS.split()
        for request in range(1, stamps // len(names) + 1):
            yield {"id": request, "model_name": "resnet", "model_version": 1}
            for at, name in enumerate(names):
                ns = 5 * 10**12 + request * 1_000_000 + at * 80_000 + noise.randrange(50_000)
                yield {"id": request, "timestamps": [{"name": name, "ns": ns}]}

    write_json(path, fragments(), is_array=True)


def otlp(path: Path, spans: int) -> None:
    def span(number: int) -> object:
        request, at = divmod(number, 10)
        start = 17 * 10**17 + request * 1_000_000 + at * 90_000
        return {
            "traceId": f"{request + 1:032x}",
            "spanId": f"{number + 1:016x}",
            "parentSpanId": f"{request * 10 + 1:016x}" if at else "",
            "name": f"stage_{at}",
            "startTimeUnixNano": str(start),
            "endTimeUnixNano": str(start + (0 if at else 900_000) + noise.randint(40_000, 80_000)),
            "attributes": [{"key": "size", "value": {"intValue": str(noise.randrange(99))}}],
        }

    batches = ([span(first + at) for at in range(500)] for first in range(0, spans, 500))
    requests = ({"resourceSpans": [{"scopeSpans": [{"spans": it}]}]} for it in batches)
    write_json(path, requests, is_array=False)


def trtexec(path: Path, inferences: int) -> None:
    def record(at: int) -> object:
        compute = round(noise.uniform(0.7, 0.8), 6)
        instants = {"startEnqMs": at, "endEnqMs": at + 0.01, "startComputeMs": at + 0.1}
        lengths = {"h2dMs": 0.05, "computeMs": compute, "d2hMs": 0.01}
        return instants | lengths | {"latencyMs": round(compute + 0.06, 6)}

    write_json(path, map(record, range(inferences)), is_array=True)


def chrome_lines(path: Path, events: int) -> None:
    def event(number: int) -> object:
        step, at = divmod(number, 50)
        name = f"aten::op{at}, op_id = {number}" if at else f"step[DECODE bs={step % 32}]"
        length = noise.randint(50, 90) if at else 5000
        return {"ph": "X", "name": name, "ts": number * 100, "dur": length, "pid": 1, "tid": 1}

    write_json(path, map(event, range(events)), is_array=False)


def chrome_zstd(path: Path, events: int) -> None:
    plain = path.with_suffix(".plain")
    chrome_lines(plain, events)
    subprocess.run(["zstd", "--quiet", "--rm", plain, "-o", path], check=True)


WRITERS: dict[str, Callable[[Path, int], None]] = {
    "Nsight, kernels alone": nsight,
    "Nsight, with launches and frames": nsight_with_host,
    "Triton": triton,
    "OTLP": otlp,
    "trtexec times": trtexec,
    "Chrome lines, numbered names": chrome_lines,
    "The same as .zst": chrome_zstd,
}


def measure(command: list[str]) -> tuple[float, float, bytes]:
    """CPU seconds, peak MB and output. The peak is never below this script's own."""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout is not None
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"{command} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output


def beside_sqlite(report: list[str], path: Path, rounds: int) -> str:
    ratios = []
    for _ in range(rounds):
        ours, theirs = measure(report), measure(["sqlite3", "-json", str(path), SUM])
        rows = [it for it in json.loads(ours[2])["spans"] if it["domain"] != "cpu"]
        sums = sorted([it["name"], it["count"], it["total_ns"]] for it in rows)
        if sums != sorted(list(it.values()) for it in json.loads(theirs[2])):
            raise SystemExit("lateframe and sqlite3 disagree")
        ratios.append(theirs[0] / ours[0])
    return f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lateframe", nargs="?", default="target/release/lateframe")
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()
    print("| Events | 1,000 | 1 M | 4 M | Speed over sqlite3's, 1 M |\n|---|---|---|---|---|")
    for name, write in WRITERS.items():
        cells, ratio = [], ""
        for events in SIZES:
            with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1) as writer:
                path = Path(folder, "trace")
                writer.submit(write, path, events).result()
                report = [arguments.lateframe, "report", str(path), "--format", "json"]
                runs = [measure(report) for _ in range(arguments.rounds)]
                cpu_s = statistics.median(it[0] for it in runs)
                peak_mb = statistics.median(it[1] for it in runs)
                cells.append(f"{cpu_s * 1000:,.0f} ms, {peak_mb:.0f} MB")
                if name.startswith("Nsight") and events == SIZES[1]:
                    ratio = beside_sqlite(report, path, arguments.rounds)
        print(f"| {name} | {' | '.join(cells)} | {ratio} |", flush=True)


if __name__ == "__main__":
    main()
