"""The Python and the experiments in the README and the docs run, each page from top to bottom."""

import re
import sys
from pathlib import Path
from types import ModuleType

import pytest
from matplotlib import pyplot

import dagscore as ds
from dagscore.priors.registry import get_registry

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)
EXPERIMENT = re.compile(r"^```yaml\n(format: .*?)^```$", re.DOTALL | re.MULTILINE)
LINK = re.compile(r"\]\((?!https?:|#)([^)#\s]+)")
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def extract_program(page):
    """The page's Python, kept on its own lines, so that tracebacks give the page's lines."""
    text, program = page.read_text("utf-8"), ""
    for block in BLOCK.finditer(text):
        program += "\n" * (text.count("\n", 0, block.start(1)) - program.count("\n")) + block[1]
    return program


@pytest.mark.parametrize("page", list(filter(extract_program, PAGES)), ids=lambda page: page.name)
def test_the_python_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A real module with a source file, as pydantic and pickle expect of a script.
    module = ModuleType(f"page_{page.stem}")
    script = tmp_path / f"{module.__name__}.py"
    script.write_text(extract_program(page), "utf-8")
    module.__file__ = str(script)
    monkeypatch.setitem(sys.modules, module.__name__, module)
    try:
        exec(compile(script.read_bytes(), script, "exec"), vars(module))
    finally:
        get_registry.cache_clear()
        pyplot.close("all")


@pytest.mark.parametrize(
    "text",
    EXPERIMENT.findall((ROOT / "docs" / "experiments.md").read_text("utf-8")),
    ids=lambda text: text.split()[3],
)
def test_the_experiments_run(text, tmp_path):
    (tmp_path / "study.yaml").write_text(text, "utf-8")
    assert ds.run(tmp_path / "study.yaml", tmp_path / "out", workers=1).content["failed"] == 0


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    targets = LINK.findall(BLOCK.sub("", page.read_text("utf-8")))
    assert not [target for target in targets if not (page.parent / target).exists()]
