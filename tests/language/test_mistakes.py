"""Whole messages, since their wording is part of the product.

In mistakes.txt a case is `=== title`, the site's text, any `--- file` with its text, then `--- message`.
"""

import re
from pathlib import Path

import pytest

import cpnbuild
from sites import BIF

_, *PARTS = re.split(r"^=== (.*)\n", Path(__file__).with_name("mistakes.txt").read_text("utf-8"), flags=re.M)
CASES = dict(zip(PARTS[::2], PARTS[1::2], strict=True))


@pytest.mark.parametrize("title", CASES)
def test_message(title, write):
    site, *parts = re.split(r"^--- (.*)\n", CASES[title], flags=re.M)
    files = dict(zip(parts[::2], parts[1::2], strict=True))
    expected = files.pop("message").rstrip()
    for name, text in {"n.bif": BIF, **files}.items():
        write(text, name)
    with pytest.raises(cpnbuild.CpnError) as raised:
        cpnbuild.load(write(site))
    assert str(raised.value) == expected
