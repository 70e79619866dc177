"""The docs' examples run, and what they show is what the product prints."""

import re
import shutil
import subprocess
import sys
import tomllib

import pytest

from tests.support import ROOT, cli

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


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


def test_the_ci_recipe_runs(tmp_path, monkeypatch):
    page = ROOT / "docs" / "audit.md"
    shutil.copytree(ROOT / "models", tmp_path / "models", ignore=shutil.ignore_patterns("big"))
    (tmp_path / "budgets.toml").write_text(blocks(page, "toml")[0])
    monkeypatch.chdir(tmp_path)
    assert [cli(*line.split()[1:]).exit_code for line in blocks(page, "sh")] == [0, 0]
    assert "Audit of 6 models" in (tmp_path / "audit.html").read_text("utf-8")


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))]
    assert [link for page, link in links if not (page.parent / link).exists()] == []


def test_every_diagnostic_code_is_documented():
    source = "".join(path.read_text("utf-8") for path in (ROOT / "onnxscan").rglob("*.py"))
    codes = set(re.findall(r'(?:code=|\.note\(\s*)"(\w+)"', source))
    docs = "".join(page.read_text("utf-8") for page in PAGES)
    assert len(codes) > 8
    assert {code for code in codes if f"`{code}`" not in docs} == set()
