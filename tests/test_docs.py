"""The docs' examples run, and what they show is what the product prints."""

import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from onnxscan.findings.codes import CODES
from tests.support import ROOT, cli

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text("utf-8"))


@pytest.mark.parametrize(
    "block", [x for page in PAGES for x in blocks(page, "console")], ids=lambda block: block.split()[2]
)
def test_a_page_shows_real_output(block, monkeypatch):
    monkeypatch.chdir(ROOT)
    typed, *shown = block.splitlines()
    printed = cli(*typed.split()[2:], columns=80).stdout.splitlines()
    assert [line for line in shown if line not in (*printed, "…")] == []


def test_the_readme_names_every_dependency_but_the_runtime_for_an_existing_environment():
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    names = {re.match(r"[\w-]+", each)[0] for each in needed} - {"numpy", "onnxruntime", "onnxruntime-gpu"}
    assert set(re.search(r"-c kept.txt (.*)", (ROOT / "README.md").read_text("utf-8"))[1].split()) == names


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: page.name)
def test_python_examples_run(page):
    done = subprocess.run([sys.executable, "-c", "\n".join(blocks(page, "python"))], cwd=ROOT, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def test_the_ci_recipe_and_the_budgets_run(tmp_path, monkeypatch):
    page = ROOT / "docs" / "audit.md"
    shutil.copytree(ROOT / "models", tmp_path / "models", ignore=shutil.ignore_patterns("big"))
    (tmp_path / "budgets.toml").write_text(blocks(page, "toml")[0])
    monkeypatch.chdir(tmp_path)
    renewing, gate = (line.split()[1:] for line in blocks(page, "sh"))
    assert [cli(*each).exit_code for each in (renewing, gate, [*gate, "--config", "budgets.toml"])] == [0, 0, 0]
    (tmp_path / "models" / "unet3d.ts.onnx").unlink()
    assert cli(*gate).exit_code == 1


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_every_code_is_in_the_table_and_is_documented_with_its_severity():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "onnxscan").rglob("*.py"))
    assert set(re.findall(r'(?:code=|(?<!editor)\.note\(\s*)"(\w+)"', source)) == set(CODES)
    docs = "".join(page.read_text("utf-8") for page in PAGES)
    documented = set(re.findall(r"(?m)^\| `(\w+)` \| (error|warning|note) \|", docs))
    assert documented == {(name, code.severity) for name, code in CODES.items()}
