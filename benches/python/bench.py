"""Measures the Python package. `cargo xtask bench-python` installs what this needs, and runs it."""

import os
import sys
import tempfile
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import session
import span
import unedited

SECTIONS = {
    "span": span.measure,
    "session": session.measure,
    "memory": session.measure_memory,
    "calls": unedited.measure_calls,
    "start": unedited.measure_start,
    "service": unedited.measure_service,
    "latency": unedited.measure_latency,
}

if __name__ == "__main__":
    chosen = sys.argv[1:] or list(SECTIONS)
    if not set(chosen) <= set(SECTIONS):
        sys.exit(f"the sections are {', '.join(SECTIONS)}")
    print(f"Python {sys.version.split()[0]}")
    for name in chosen:
        with tempfile.TemporaryDirectory() as folder:
            print()
            SECTIONS[name](Path(folder))
