import json
import signal
import subprocess
from pathlib import Path

import lateframe
import pytest
from conftest import COMMAND, Recorded, run, write_script


def test_statuses_are_those_of_the_native_command(tmp_path: Path) -> None:
    assert run([COMMAND, "--version"], tmp_path).stdout == f"lateframe {lateframe.__version__}\n"
    for status, arguments in [
        (2, ["report"]),
        (2, ["report", "missing.lft"]),
        (7, ["record", "--", "sh", "-c", "exit 7"]),
        (128 + 9, ["record", "--", "sh", "-c", "kill -9 $$"]),
        (127, ["record", "--", "./missing"]),
    ]:
        assert run([COMMAND, *arguments], tmp_path).returncode == status


def test_the_command_is_not_recorded_and_passes_the_variables_on(tmp_path: Path) -> None:
    command = [COMMAND, "record", "--", "sh", "-c", "echo $LATEFRAME_OUTPUT"]
    assert run(command, tmp_path, LATEFRAME_OUTPUT="own.lft").stdout == "own.lft\n"
    assert not list(tmp_path.glob("own.lft*"))
    # A recorder would complain that this is no recording.
    assert run([COMMAND, "--version"], tmp_path, LATEFRAME_JOIN=COMMAND).stderr == ""


def test_the_recorded_program_gets_the_signals_that_it_would_alone(tmp_path: Path) -> None:
    show = "grep -E 'SigIgn|SigBlk' /proc/self/status"
    for trap in ("", "trap '' INT HUP;"):
        alone = run(["sh", "-c", f"{trap} exec {show}"], tmp_path)
        recorded = run(["sh", "-c", f'{trap} exec "$0" record -- {show}', COMMAND], tmp_path)
        # glibc's posix_spawn ignores its own two signals, from 32 up.
        masks = [
            [int(it, 16) % 2**31 for it in ran.stdout.split()[1::2]] for ran in (alone, recorded)
        ]
        assert masks[0] == masks[1] and len(masks[0]) == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_passed_on_and_the_trace_is_finished(tmp_path: Path, number: int) -> None:
    source = """
        import time, lateframe

        with lateframe.span("work"):
            pass
        print("ready", flush=True)
        time.sleep(60)
    """
    command = [COMMAND, "record", "--", *write_script(tmp_path, source)]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert process.stdout and process.stdout.readline() == b"ready\n"
        process.send_signal(number)
        assert process.wait(30) == 128 + number
    assert [it.name for it in Recorded(tmp_path / "trace.lft").spans] == ["work"]


def test_answers_equal_the_commands(tmp_path: Path) -> None:
    with lateframe.record(tmp_path / "t.lft") as recording:
        with lateframe.Run("camera", deadline="1ns").begin_frame(), lateframe.span("work"):
            pass
    trace = recording.load()
    for name, answer in [("report", trace.report()), ("explain", trace.explain())]:
        command = [COMMAND, name, str(recording.path)]
        assert run(command, tmp_path).stdout == f"{answer}\n"
        assert json.loads(run([*command, "--format", "json"], tmp_path).stdout) == dict(answer)
