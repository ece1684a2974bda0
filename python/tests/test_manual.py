import re
from pathlib import Path

from conftest import run, write_script

MANUAL = Path(__file__).parents[2] / "docs" / "python.md"


def test_the_manuals_examples_run_in_order(tmp_path: Path) -> None:
    examples = re.findall(r"^```python\n(.*?)^```", MANUAL.read_text(), re.DOTALL | re.MULTILINE)
    assert len(examples) >= 5
    result = run(write_script(tmp_path, "\n".join(examples)), tmp_path)
    assert (result.returncode, result.stderr) == (0, "")
    assert "resize" in result.stdout and (tmp_path / "trace.json").exists()
