import gzip
import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from conftest import COMMAND, run, skip, write_script

DOCS = Path(__file__).parents[2] / "docs"


def run_examples(page: str, folder: Path) -> str:
    examples = re.findall(r"(?ms)^```python\n(.*?)^```", (DOCS / page).read_text())
    result = run(write_script(folder, "\n".join(examples)), folder)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_the_manuals_examples_run_in_order(tmp_path: Path) -> None:
    assert "resize was blocked" in run_examples("python.md", tmp_path)
    assert (tmp_path / "trace.json").exists()


def test_the_example_for_onnx_runtime_reports_a_layer(tmp_path: Path) -> None:
    assert "Sigmoid" in run_examples("onnxruntime.md", tmp_path)


def test_the_example_for_serving_names_the_long_prompt(tmp_path: Path) -> None:
    assert "prompt_tokens was 900" in " ".join(run_examples("serving.md", tmp_path).split())


PROGRAM = f"""#!{sys.executable}
import lateframe
camera = lateframe.Run("camera", deadline="33ms")
def resize(): pass
def process(): resize()
for _ in range(500):
    process()
    with camera.begin_frame(), lateframe.stage("inference"), lateframe.span("conv_2d_02"):
        pass
"""
FROZEN = DOCS.parent / "crates/lateframe-analysis/tests/frozen/format-1"


def commands():
    """Without those that need a serial port or a recording in the background, or are a synopsis."""
    for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]:
        for block in re.findall(r"(?ms)^```sh\n(.*?)^```", page.read_text()):
            for line in block.replace("\\\n", "").splitlines():
                is_ours = re.match(r"(.*[|(] ?)?lateframe ", line)
                if is_ours and not re.search(r"TRACE|BEFORE|/dev/tty| &$| snapshot ", line):
                    yield line


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    for name in ["your-program", "your-service", "service", "detector", "detect.py", "pipeline"]:
        (folder / name).write_text(PROGRAM)
        (folder / name).chmod(0o755)
    for line in ["record -- ./service", "export trace.lft --format chrome -o trace.json"]:
        assert run([COMMAND, *line.split()], folder).returncode == 0
    (folder / "fleet").mkdir()
    for name in ["before", "after", "camera", "inference", "fleet/1"]:
        assert run([COMMAND, "record", "-o", f"{name}.lft", "./service"], folder).returncode == 0
    shutil.copy(folder / "trace.json", folder / "vendor.json")
    for name in ["trace.json.gz", "pytorch_trace.json.gz"]:
        (folder / name).write_bytes(gzip.compress((folder / "trace.json").read_bytes()))
    shutil.copy(FROZEN / "board/two-cores-dump.bin", folder / "ram.bin")
    shutil.copy(FROZEN / "spinnaker/region.bin", folder)
    run_examples("serving.md", folder)
    for page, file in [("check.md", "budget.toml"), ("serving.md", "chat.toml")]:
        (budget,) = re.findall(r"(?ms)^```toml\n(.*?)^```", (DOCS / page).read_text())
        (folder / file).write_text(budget)
    return folder


@pytest.mark.parametrize("line", list(commands()))
def test_the_manuals_commands_succeed(line, files, tmp_path):
    if "gst-launch" in line and not shutil.which("gst-launch-1.0"):
        skip("there is no gst-launch-1.0")
    shutil.copytree(files, tmp_path, dirs_exist_ok=True)
    path = f"{Path(COMMAND).parent}:{os.environ['PATH']}"
    ran = run(["bash", "-o", "pipefail", "-c", line], tmp_path, PATH=path)
    # A busy machine may break the budget.
    assert ran.returncode == 0 or "budget is broken" in ran.stdout, ran.stderr
