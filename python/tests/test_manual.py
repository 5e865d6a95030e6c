"""Runs the manual's Python, each page in an empty folder."""

import os
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PUBLIC = Path(os.environ.get("SOR_PUBLIC_DATA", "none")).resolve()


def blocks(page):
    """The page's blocks of code, and the last cell of each row that compares two calls."""
    text = (ROOT / page).read_text(encoding="utf-8")
    found = re.findall(r"^```python\n(.*?)^```|^\| `[^\n]*` \| `([^`\n]*)` \|$", text, re.M | re.S)
    return [block or cell for block, cell in found]


def run(code):
    names = {}
    for block in code:
        exec(block, names)
    return names


@pytest.mark.parametrize("page", ["README.md", "docs/python.md", "docs/reservoirpy.md"])
@pytest.mark.filterwarnings("ignore")
def test_the_code_runs_and_its_assertions_hold(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "sor" in run(block for block in blocks(page) if "JapaneseVowels" not in block)


@pytest.mark.skipif(not (PUBLIC / "classify").is_dir(), reason="needs SOR_PUBLIC_DATA")
def test_japanese_vowels(monkeypatch):
    monkeypatch.chdir(PUBLIC / "classify")
    code = [block for block in blocks("docs/reservoirpy.md") if "JapaneseVowels" in block]
    assert run(["import sor", *code])["accuracy"] > 0.98
