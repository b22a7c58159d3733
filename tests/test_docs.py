"""The reference pages agree with the code."""

import re
from pathlib import Path

from tieout.sandbox.faults import KINDS

ROOT = Path(__file__).parents[1]
PAGES = {path.stem: path.read_text(encoding="utf-8") for path in (ROOT / "docs").glob("*.md")}


def test_every_test_that_a_page_names_exists():
    code = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "tests").rglob("test_*.py"))
    named = set(re.findall(r"`(test_\w+)`", "".join(PAGES.values())))
    assert named
    assert named - set(re.findall(r"^def (test_\w+)", code, re.M)) == set()


def test_every_sandbox_fault_is_listed():
    assert KINDS.keys() - set(re.findall(r"`(\w+)`", PAGES["sandbox"])) == set()
