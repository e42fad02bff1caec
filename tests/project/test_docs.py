"""The docs' code runs, their links lead somewhere, and the references are complete."""

import importlib
import json
import re
import runpy
import shlex
import shutil

import pytest

import rulekit
from helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:`([\w.]+)`:\n\n)?```(\w+)\n(.*?)```", re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(python|sh)\n", page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_the_code_runs(page, command, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.syspath_prepend(tmp_path)
    namespace, ran = {"__name__": "docs"}, 0
    for name, language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if name:
            (tmp_path / name).write_text(code, encoding="utf-8")
        if language == "python":
            exec(code, namespace)
            ran += 1
        elif language == "json":
            assert len(rulekit.rules_from_json(json.loads(code)))
        elif language == "sh":
            for arguments in re.findall(r"\brulekit (.*)", code.replace("\\\n", " ")):
                command(*shlex.split(arguments, comments=True))
                ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings], anchor


def test_the_component_reference_is_current():
    generator = runpy.run_path(str(ROOT / "docs/make_components.py"))
    assert generator["PAGE"].read_text(encoding="utf-8") == generator["page"](), "run python docs/make_components.py"


@pytest.mark.parametrize("module", ["rulekit", "rulekit.testing", "rulekit.compiled", "rulekit.mip"])
def test_every_public_name_is_documented(module):
    text = (ROOT / "docs/plugin-api.md").read_text(encoding="utf-8")
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`(.*?)`", text))))
    assert set(importlib.import_module(module).__all__) <= documented


def test_no_page_names_the_unrelated_package():
    assert not any(re.search(r"pip install rulekit(?!-)", page.read_text(encoding="utf-8")) for page in PAGES)
