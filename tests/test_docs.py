"""The code in the README and the manual is run, and generated pages are current."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest
from opvm import vm
from opvm.tools.cli import main
from opvm.tools.programs.inputs import random_inputs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@cache
def anchors(page):
    titles = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def pages_with(language):
    return pytest.mark.parametrize(
        "page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name
    )


@pytest.fixture
def beside_the_examples(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


@pages_with("python")
def test_the_python_of_a_page_runs(page, beside_the_examples):
    code = []
    for block in blocks(page, "python"):
        if block.startswith("version = "):
            Path("page.opvm").write_text(block, encoding="utf-8")
            program = vm.load("page.opvm")
            assert program(*random_inputs(program)) is not None
        else:
            code.append(block)
    # In a process of its own, since pages register ops and kernels.
    Path("page.py").write_text("\n".join(code), encoding="utf-8")
    finished = subprocess.run([sys.executable, "-W", "error", "page.py"], capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr


@pages_with("console")
def test_the_commands_of_a_page_print_what_it_shows(page, beside_the_examples, capfd):
    """Numbers may differ, and `...` stands for anything."""

    def words(text):
        return " ".join(re.sub(r"-?\d+(,\d{3})*(\.\d+)?(e[-+]\d+)?", "0", text).split())

    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ opvm (.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
            main(shlex.split(command))
            printed = "".join(capfd.readouterr())
            pattern = ".*".join(re.escape(part.strip()) for part in words(shown).split("..."))
            assert re.fullmatch(pattern, words(printed)), f"opvm {command}\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    text = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", text):
        target = page.parent / link if link else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{link}#{anchor}"


def test_the_generated_files_are_current():
    for name, text in runpy.run_path(str(ROOT / "docs/generate_ops.py"))["FILES"].items():
        assert text() == (ROOT / name).read_text(encoding="utf-8"), f"{name}: run docs/generate_ops.py"
