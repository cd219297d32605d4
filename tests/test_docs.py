"""The examples in the README and the docs work.

A fenced block is whole if its first line is a comment that holds only a file name, such as `# site.cpn`. A page's
whole blocks are saved in one folder. Its Python files are then run, and its sites built with the features they define.
"""

import re
import runpy
from pathlib import Path

import pytest

import cpnbuild

ROOT = Path(__file__).parents[1]
WHOLE = re.compile(r"^```\w+\n((?:#|//) ([\w-]+\.\w+)\n.*?)^```", re.M | re.S)
PAGES = {
    page.name: WHOLE.findall(page.read_text("utf-8"))
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
}
EXAMPLES = [(page, name) for page, blocks in PAGES.items() for _, name in blocks if name.endswith((".cpn", ".py"))]


@pytest.mark.parametrize(("page", "name"), EXAMPLES)
def test_example(page, name, write):
    files = {file: text for text, file in PAGES[page]}
    assert len(files) == len(PAGES[page]), "two blocks of one page have the same name"
    for file, text in files.items():
        write(text, file)
    if name.endswith(".py"):
        runpy.run_path(name, run_name="__main__")
    else:
        plugins = [file for file, text in files.items() if file.endswith(".py") and re.search(r"^class ", text, re.M)]
        assert len(cpnbuild.load(name, plugins)) > 0


def test_whole_blocks_are_found():
    assert {("language.md", "base.cpn"), ("features.md", "treatment.py")} <= set(EXAMPLES)
