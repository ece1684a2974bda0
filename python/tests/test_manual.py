import re
from pathlib import Path

from conftest import run, write_script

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
