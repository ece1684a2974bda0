"""Records what a test does, and reads it back."""

import csv
import json
import os
import subprocess
import sys
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lateframe
import pytest

MS = 1_000_000
COMMAND = str(Path(sys.executable).with_name("lateframe"))

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@dataclass
class Span:
    name: str
    track: str
    pid: int | None
    start: int
    duration: int
    self_ns: int
    depth: int
    frame: int | None
    frames: int
    stage: str
    arguments: dict[str, Any]
    counters: dict[str, float]

    @property
    def end(self) -> int:
        return self.start + self.duration


class Recorded:
    def __init__(self, path: Path) -> None:
        self.trace = lateframe.load(path)
        self.report = self.trace.report()
        self._folder = path.parent
        self.spans = sorted(map(_span, self.rows("spans")), key=lambda span: span.start)

    def rows(self, table: Any) -> list[dict[str, str]]:
        path = self._folder / f"{table}.csv"
        self.trace.export(path, "csv", table=table)
        with path.open(newline="") as file:
            return list(csv.DictReader(file))

    def named(self, name: str) -> list[Span]:
        return [span for span in self.spans if span.name == name]

    def one(self, name: str) -> Span:
        (span,) = self.named(name)
        return span

    def assert_healthy(self) -> None:
        health = self.report["health"]
        assert (health["lost_events"], health["unfinished_spans"]) == (0, 0)
        assert not [it for it in health["warnings"] if "end" in it.split() or "ends" in it.split()]


def _span(row: dict[str, str]) -> Span:
    return Span(
        name=row["name"],
        track=row["track"],
        pid=int(row["pid"]) if row["pid"] else None,
        start=int(row["start_ns"]),
        duration=int(row["duration_ns"]),
        self_ns=int(row["self_ns"]),
        depth=int(row["depth"]),
        frame=int(row["frame_id"]) if row["frame_id"] else None,
        frames=int(row["frames"] or 0),
        stage=row["stage"],
        arguments=json.loads(row["arguments"] or "{}"),
        counters=json.loads(row["counters"] or "{}"),
    )


Finish = Callable[[], Recorded]


@pytest.fixture
def finish(tmp_path: Path) -> Iterator[Finish]:
    """A recording is on for the test, which calls this to end and read it."""
    with lateframe.record(tmp_path / "test.lft") as recording:

        def read() -> Recorded:
            recording.finish()
            return Recorded(recording.path)

        yield read


def write_script(folder: Path, source: str) -> list[str]:
    """Returns the command that runs it."""
    path = folder / "script.py"
    path.write_text(textwrap.dedent(source))
    return [sys.executable, str(path)]


def run(
    command: list[str], folder: Path, *, seconds: int = 120, **variables: str
) -> subprocess.CompletedProcess[str]:
    environment = {**os.environ, **variables}
    return subprocess.run(
        command,
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        timeout=seconds,
        check=False,
    )


def skip(why: str) -> None:
    """In CI nothing may be skipped."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def needs(variable: str) -> str:
    if variable not in os.environ:
        skip(f"{variable} is not set, as .ci/run sets it")
    return os.environ[variable]
