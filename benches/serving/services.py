"""Two real services under load: their figures beside their clients', and the causes of planted faults."""

import itertools
import json
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lateframe
import numpy

HERE = Path(__file__).parent
CHAT = HERE.parents[1] / "examples" / "stream-chat"
COMMAND = str(Path(sys.executable).with_name("lateframe"))
# For each fault, the stages in which its cause may lie.
STAGES = {"prompt": {"prefill"}, "stall": {"send", "deliver"}, "padding": {"model"}}

Exchange = dict[str, Any]


@dataclass
class Service:
    name: str
    # What follows is the file for the clients' times.
    command: list[str | Path]
    # In seconds: to the first token or the only answer, and between tokens.
    deadlines: tuple[float, float]
    fix: list[str]
    budget: str
    where: list[str]


def chat(fault: str, fix: list[str]) -> Service:
    command: list[str | Path] = [
        CHAT / "clients.py",
        "--requests=200",
        f"--faults={fault}",
        "--times",
    ]
    # A client that has stalled is late whatever the server does, but the others need not be.
    limit = 'gap.max = "400ms"' if fault == "prompt" else 'gap.miss_rate = "0.6%"'
    return Service(
        f"chat, {fault}", command, (1, 0.4), fix, f"[runs.chat.milestones.token]\n{limit}", []
    )


SERVICES = [
    chat("prompt", ["--prefill-chunk=32"]),
    chat("stall", ["--skip-slow-clients"]),
    Service(
        "embeddings, padding",
        [HERE / "embedding_clients.py"],
        (0.15, 0),
        ["--by-length"],
        '[runs.embed]\np99 = "150ms"',
        ["--where=tokens<64"],
    ),
]


def record(service: Service, trace: Path, flags: list[str]) -> list[Exchange]:
    times = trace.with_suffix(".json")
    program = [sys.executable, *service.command, times, *flags]
    subprocess.run(
        [COMMAND, "record", "-o", trace, "--", *program], check=True, capture_output=True
    )
    exchanges: list[Exchange] = json.loads(times.read_text())
    return exchanges


def legs(exchange: Exchange) -> list[tuple[float, float]]:
    return list(itertools.pairwise([exchange["sent"], *exchange["tokens"]]))


def compare(service: Service, trace: Path, exchanges: list[Exchange]) -> Iterator[str]:
    report = lateframe.load(trace).report()
    figures = [
        (
            "request",
            report["frames"]["latency"],
            [it["tokens"][-1] - it["sent"] for it in exchanges],
        )
    ]
    for row in report["milestones"]:
        lengths = [[end - start for start, end in legs(it)] for it in exchanges]
        figures.append(("first token", row["first"], [it[0] for it in lengths]))
        figures.append(("gap", row["gap"], [gap for it in lengths for gap in it[1:]]))
    for (name, ours, theirs), share in itertools.product(figures, (50, 90, 99)):
        own_ms, client_ms = ours[f"p{share}_ns"] / 1e6, float(numpy.percentile(theirs, share)) * 1e3
        verdict = "met" if abs(own_ms - client_ms) <= max(2, 0.02 * client_ms) else "MISSED"
        yield f"| {service.name} | {name} p{share} | {own_ms:.1f} | {client_ms:.1f} | {verdict} |"


def score(service: Service, trace: Path, exchanges: list[Exchange]) -> str:
    """A request is struck if a fault lasted for most of the wait that its client found worst."""

    def worst(exchange: Exchange) -> tuple[float, float, float]:
        each = enumerate(legs(exchange))
        return max(
            (end - start - service.deadlines[at > 0], start, end) for at, (start, end) in each
        )

    faults = [(it, *worst(it)[1:]) for it in exchanges if it["fault"]]
    late = lateframe.load(trace).explain()["late_frames"]
    causes = {it["attributes"]["request_id"]: it["cause"] or {} for it in late}
    struck = right = 0
    for exchange in exchanges:
        over, start, end = worst(exchange)
        culprits = [
            it
            for it, since, until in faults
            if min(end, until) - max(start, since) > (end - start) / 2
        ]
        # Within 2 ms of the deadline, the client and the server may disagree on whether it was missed.
        if over > 0.002 and culprits:
            cause = causes.get(exchange["request_id"], {})
            named = (cause.get("stage"), cause.get("attributes", {}).get("request_id"))
            struck += 1
            right += any(
                named[0] in STAGES[it["fault"]] and named[1] == it["request_id"] for it in culprits
            )
    return f"| {service.name} | {struck} | {right} | {'met' if right >= 0.95 * struck > 0 else 'MISSED'} |"


def show_fix(service: Service, before: Path, after: Path) -> str:
    budget = before.with_suffix(".toml")
    budget.write_text(service.budget)
    commands: list[list[str | Path]] = [["check", it, "--budget", budget] for it in (before, after)]
    commands.append(["diff", before, after])
    each: list[list[str | Path]] = [[COMMAND, *it, *service.where] for it in commands]
    texts = [subprocess.run(it, capture_output=True, text=True, check=False).stdout for it in each]
    return (
        f"### {service.name}, then with {' '.join(service.fix)}\n\n```text\n"
        + "\n".join(texts)
        + "```\n"
    )


def run(folder: Path) -> None:
    figures = [
        "| Service | Figure | lateframe, ms | Client, ms | Within 2% or 2 ms |",
        "|---|---|---|---|---|",
    ]
    scores = ["| Service | Struck | Right cause and request | 95% |", "|---|---|---|---|"]
    fixes = []
    for number, service in enumerate(SERVICES):
        before, after = folder / f"{number}-before.lft", folder / f"{number}-after.lft"
        exchanges = record(service, before, [])
        figures += compare(service, before, exchanges)
        scores.append(score(service, before, exchanges))
        record(service, after, service.fix)
        fixes.append(show_fix(service, before, after))
    print(*figures, "", *scores, "", *fixes, sep="\n")
