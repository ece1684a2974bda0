"""What capture adds to a frame of batch-1 ResNet-18: lateframe beside torch.profiler.

It needs an NVIDIA GPU, torch, torchvision, polars and this project's Python package.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time

import lateframe
import torch
import torchvision

FRAMES = 500
ROUNDS = 5
COMMAND = os.path.join(os.path.dirname(sys.executable), "lateframe")


def run_frames(is_profiled: bool) -> None:
    model = torchvision.models.resnet18().eval().half().cuda()
    image = torch.rand(1, 3, 224, 224).half()
    camera, times = lateframe.Run("camera"), []
    profiler = torch.profiler.profile() if is_profiled else None
    with torch.inference_mode():
        for _ in range(50):
            model(image.cuda()).cpu()
        with profiler or contextlib.nullcontext():
            for _ in range(FRAMES):
                start = time.perf_counter_ns()
                with camera.begin_frame(), lateframe.span("infer"):
                    model(image.cuda()).cpu()
                times.append(time.perf_counter_ns() - start)
    if profiler:
        profiler.export_chrome_trace("torch.json")
    print(statistics.median(times))


def kernels_a_frame() -> tuple[float, float]:
    spans = lateframe.load("trace.lft").to_polars().drop_nulls("frame_id")
    names = [name for name, domain in spans.select("name", "domain").rows() if domain != "cpu"]
    ours = sum(not name.startswith(("Memcpy", "Memset")) for name in names)
    with open("torch.json") as file:
        theirs = sum(event.get("cat") == "kernel" for event in json.load(file)["traceEvents"])
    return ours / FRAMES, theirs / FRAMES


def main() -> None:
    own = [sys.executable, os.path.abspath(__file__)]
    cases = [[*own, "plain"], [COMMAND, "record", "--cuda", "--", *own, "plain"], [*own, "torch"]]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        rounds = [[float(subprocess.check_output(it)) for it in cases] for _ in range(ROUNDS)]
        shares = [(ours - bare) / (theirs - bare) for bare, ours, theirs in rounds]
        print(f"Added to a frame, over torch.profiler's: {statistics.median(shares):.2f}")
        print(f"Trace size: 1/{os.path.getsize('torch.json') / os.path.getsize('trace.lft'):.0f}")
        print("Kernels a frame: {:.1f} and {:.1f}".format(*kernels_a_frame()))


if __name__ == "__main__":
    if len(sys.argv) > 1:
        run_frames(sys.argv[1] == "torch")
    else:
        main()
