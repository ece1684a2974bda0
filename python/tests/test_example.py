import json
import sys
from pathlib import Path

import lateframe
from conftest import COMMAND, run

EXAMPLES = Path(__file__).parents[2] / "examples"
PIPELINE = EXAMPLES / "read-signs" / "pipeline.py"
CHAT = EXAMPLES / "stream-chat"


def test_the_pipeline_reads_its_signs_and_the_crowded_frame_is_explained(tmp_path):
    pipeline = [sys.executable, str(PIPELINE), "--frames", "16", "--fps", "3"]
    result = run([COMMAND, "record", "--", *pipeline], tmp_path)
    assert result.returncode == 0, result.stderr
    read = dict(line.split(": ") for line in result.stdout.splitlines())
    # The second of these is upside down.
    assert (read["2"], read["3"]) == ("Market 2", "Airport 3")
    assert len(read["12"].split(" | ")) == 7

    def ask(*arguments):
        return json.loads(run([COMMAND, *arguments, "--format", "json"], tmp_path).stdout)

    report = ask("report", "trace.lft")
    assert {"detect", "orient", "recognise"} <= {it["name"] for it in report["stages"]}
    assert {it["stage"] for it in report["spans"] if it["operator"] == "Conv"} == {
        "detect",
        "orient",
        "recognise",
    }
    assert (report["frames"]["sampled"]["count"], report["health"]["lost_events"]) == (1, 0)

    # From this machine's own speed.
    deadline = f"{report['frames']['latency']['p50_ns'] * 3 // 2}ns"
    late = {
        it["id"]: it for it in ask("explain", "trace.lft", "--deadline", deadline)["late_frames"]
    }
    assert late[12]["cause"]["name"] == "recognise" and 1 not in late


def test_the_chat_streams_its_tokens_and_the_long_prompt_is_explained(tmp_path):
    clients = [sys.executable, str(CHAT / "clients.py"), "--requests=18", "--times=times.json"]
    result = run(
        [COMMAND, "record", "--", *clients], tmp_path, seconds=900, OPENBLAS_NUM_THREADS="1"
    )
    assert result.returncode == 0, result.stderr
    exchanges = json.loads((tmp_path / "times.json").read_text())
    assert all(len(it["text"].split()) > 1 for it in exchanges if not it["fault"])
    report = lateframe.load(tmp_path / "trace.lft").report()
    assert [report["frames"][key] for key in ("count", "cancelled", "dropped")] == [17, 1, 0]
    assert report["milestones"][0]["first"]["count"] == 18

    # On one core, that prompt's prefill outlasts the deadline for the others' gaps.
    (long,) = (it["request_id"] for it in exchanges if it["fault"] == "prompt")
    causes = [it["cause"] for it in lateframe.load(tmp_path / "trace.lft").explain()["late_frames"]]
    told = {
        (it["stage"], it["attributes"]["request_id"], it["reason"].get("name")) for it in causes
    }
    assert ("prefill", long, "prompt_tokens") in told
