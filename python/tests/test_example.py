import json
import sys
from pathlib import Path

from conftest import COMMAND, run

PIPELINE = Path(__file__).parents[2] / "examples" / "read-signs" / "pipeline.py"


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
