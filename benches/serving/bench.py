"""The benchmarks of model serving. `cargo xtask bench-serving` runs them; `docs/performance.md` has the method."""

import argparse
import tempfile
from pathlib import Path

import costs
import scale
import services

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("prefix", type=Path, help="where the C library is installed")
parser.add_argument("sections", nargs="*", help="of services, costs and scale; by default all")
parser.add_argument("--keep", type=Path, help="a folder in which to keep the traces")
options = parser.parse_args()

with tempfile.TemporaryDirectory() as temporary:
    folder = options.keep or Path(temporary)
    sections = {
        "services": lambda: services.run(folder),
        "costs": lambda: costs.run(folder, options.prefix),
        "scale": lambda: scale.run(folder),
    }
    for name in options.sections or sections:
        print(f"\n## {name.capitalize()}\n", flush=True)
        sections[name]()
