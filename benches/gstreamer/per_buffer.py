"""What tracing adds to each buffer: lateframe beside GStreamer's latency tracer, taking turns."""

import argparse
import json
import os
import re
import statistics
import subprocess
import tempfile

BUFFERS = 100_000
ROUNDS = 7
PIPELINES = {
    "4 elements": "identity ! identity",
    "8 elements with a queue": "identity ! identity ! queue ! identity ! identity ! identity",
}
THEIRS = {"GST_TRACERS": "latency(flags=pipeline+element)"}
LOGGED = {**THEIRS, "GST_DEBUG": "GST_TRACER:7", "GST_DEBUG_FILE": "latency.log"}


def per_buffer_ns(prefix: list[str], variables: dict[str, str], middle: str) -> float:
    """By gst-launch's own timing of the pipeline, which leaves out start-up."""
    pipeline = f"fakesrc num-buffers={BUFFERS} sizetype=fixed sizemax=64 ! {middle} ! fakesink"
    command = [*prefix, "gst-launch-1.0", *pipeline.split()]
    environment = {**os.environ, **variables, "LC_ALL": "C"}
    ran = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    minutes, seconds = re.findall(r"Execution ended after 0:(\d+):([\d.]+)", ran.stdout)[0]
    return (60 * int(minutes) + float(seconds)) * 1e9 / BUFFERS


def measure(lateframe: str, middle: str) -> dict[str, list[float]]:
    cases: dict[str, tuple[list[str], dict[str, str]]] = {
        "bare": ([], {}),
        "lateframe": ([lateframe, "record", "--gstreamer", "--"], {}),
        "latency, writing nothing": ([], THEIRS),
        "latency, to a file": ([], LOGGED),
    }
    times: dict[str, list[float]] = {name: [] for name in cases}
    for _ in range(ROUNDS):
        for name, (prefix, variables) in cases.items():
            times[name].append(per_buffer_ns(prefix, variables, middle))
        command = [lateframe, "report", "trace.lft", "--format", "json"]
        report = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        if (report["frames"]["count"], report["health"]["lost_events"]) != (BUFFERS, 0):
            raise SystemExit(f"not every buffer was recorded: {report['health']}")
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lateframe", type=os.path.abspath, help="the command")
    lateframe = parser.parse_args().lateframe
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for title, middle in PIPELINES.items():
            times = measure(lateframe, middle)
            bare = times.pop("bare")
            added = {
                name: [a - b for a, b in zip(own, bare, strict=True)] for name, own in times.items()
            }
            print(f"{title}: {statistics.median(bare):.0f} ns a buffer")
            for name, own in added.items():
                ratios = sorted(a / b for a, b in zip(added["lateframe"], own, strict=True))
                print(
                    f"  {name:26} adds {statistics.median(own):6.0f} ns; lateframe is "
                    f"{statistics.median(ratios):.2f} ({ratios[0]:.2f}-{ratios[-1]:.2f}) of that"
                )


if __name__ == "__main__":
    main()
