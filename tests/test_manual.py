"""The code in the manual, the README and the docstrings runs as written."""

import doctest
import re
from importlib import import_module
from pathlib import Path

import pymc as pm
import pytest
from matplotlib import pyplot

import pymc_nbinla as nb

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def containing(pattern, paths):
    return [str(path.relative_to(ROOT)) for path in sorted(paths) if re.search(pattern, path.read_text("utf-8"))]


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")
    yield
    pyplot.close("all")


@pytest.mark.filterwarnings("error::pymc_nbinla.errors.PyINLAWarning")
@pytest.mark.parametrize("page", containing(BLOCK, [ROOT / "README.md", *ROOT.glob("docs/*.md")]))
def test_a_page_runs_without_a_warning_of_ours(page):
    text, names = (ROOT / page).read_text("utf-8"), {"__name__": "manual"}
    for block in BLOCK.finditer(text):
        above = "\n" * text.count("\n", 0, block.start(1))  # so that a traceback gives the page's own line
        exec(compile(above + block[1], ROOT / page, "exec"), names)


@pytest.mark.parametrize("source", containing(">>> ", ROOT.glob("pymc_nbinla/**/*.py")))
def test_docstring_examples(source):
    module = import_module(".".join(Path(source).with_suffix("").parts))
    outcome = doctest.testmod(module, extraglobs={"pm": pm}, verbose=False)  # the alias that PyMC's own examples assume
    assert outcome.attempted
    assert not outcome.failed


def test_the_reference_lists_every_public_name():
    listed = re.findall(r"^::: .*\.(\w+)$", (ROOT / "docs/api.md").read_text("utf-8"), re.MULTILINE)
    assert sorted(listed) == sorted([*nb.__all__, "Result", "Verdict", "Crosscheck"])
