"""BIF text as blocks of statements, in the dialects of JavaBayes, Hugin, bnlearn, pgmpy and pyAgrum.

A token is a whole statement, or a whole run of rows.
Every repetition is possessive, so that no text makes a pattern backtrack.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from cpnbuild.errors import CpnError, Location
from cpnbuild.formats.statements import Source, blocks

if TYPE_CHECKING:
    from lark import Token

_QUOTED = r'"[^"\n]*+"'
# Outside quotes a property ends on its own line, so one that lacks its semicolon cannot swallow a row.
_PROPERTY_TEXT = rf'(?:(?:[^;"\n]++|{_QUOTED})*+;|[^;\n]*+;|[^;"\n]*+"[^"]*+"[ \t]*+;)'
_NAME = rf'(?:{_QUOTED}|[^{{}}();"\n]++)'
_BRACKETED = rf'(?:[^(){{}};"]++|{_QUOTED}|\([^(){{}};"]*+\))*+'
_NUMBERS = r"[^(){};]*+"

HEADING = re.compile(rf"(?:network|variable)\b\s*+({_NAME}?)\s*+\{{")
TYPE = re.compile(rf'type\s++discrete\s*+\[\s*+([0-9]{{1,9}})\s*+\]\s*+\{{((?:[^{{}};"]++|{_QUOTED})*+)\}}\s*+;?')
FAMILY = re.compile(rf"probability\s*+\(({_BRACKETED})\)\s*+\{{")
ROW = re.compile(rf"\(({_BRACKETED})\)({_NUMBERS});?")
NUMBER = re.compile(r"[^\s,;]+")
_NAME_IN_LIST = re.compile(r'"([^"]*)"|([^\s,|"]+)')
_COMMENT = re.compile(rf'\bproperty[ \t](?:{_PROPERTY_TEXT}|[^\n]*+)|"[^"\n]*+"?|(//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z))')

_GRAMMAR = rf"""
start: (network | variable | probability)*
network: NETWORK PROPERTY* _CLOSE
variable: VARIABLE (TYPE | PROPERTY)* _CLOSE
probability: PROBABILITY (ROWS | TABLE | DEFAULT | PROPERTY)* _CLOSE

NETWORK: /(?=network){HEADING.pattern}/
VARIABLE: /(?=variable){HEADING.pattern}/
PROBABILITY: /{FAMILY.pattern}/
TYPE: /{TYPE.pattern}/
PROPERTY: /property\b{_PROPERTY_TEXT}/
ROWS: /(?:\({_BRACKETED}\){_NUMBERS};?\s*+)++/
TABLE: /table\b{_NUMBERS};?/
DEFAULT: /default\b{_NUMBERS};?/
_CLOSE: /\}}(?:\s*+;)?/
%ignore /\s++/
"""
_EXPECTED = {
    "VARIABLE": "variable NAME { ... } or probability ( NAME | PARENTS ) { ... }",
    "TYPE": "type discrete [ 2 ] { yes, no }; or property TEXT; or }",
    "ROWS": "(PARENT STATES) NUMBERS; or table NUMBERS; or default NUMBERS; or }",
    "PROPERTY": "property TEXT; or }",
}


def parse(source: Source) -> list[list[Token]]:
    """Return the statements of each block, its heading first."""

    def blanked(match: re.Match[str]) -> str:
        if match[1] and match[1].startswith("/*") and not match[1].endswith("*/", 2):
            raise CpnError("this comment is never closed with */", Location.at_offset(*source, match.start(), 2))
        return "\n".join(" " * len(line) for line in match[1].split("\n")) if match[1] else match[0]

    # Comments may stand inside a token. Blanking them keeps every line and column.
    text = _COMMENT.sub(blanked, source.text) if "//" in source.text or "/*" in source.text else source.text
    return blocks(_GRAMMAR, source, text, _EXPECTED)


def names(text: str, count: int | None = None) -> list[str]:
    """Split a list of names. Spaces separate them too, unless commas alone give the `count` that is expected.

    >>> names("very low, high", 2), names("low high", 2), names('"a, b" "c"')
    (['very low', 'high'], ['low', 'high'], ['a, b', 'c'])
    """
    if '"' not in text and text.count(",") + 1 == count:
        return list(map(str.strip, text.split(",")))
    return [quoted or bare for quoted, bare in _NAME_IN_LIST.findall(text)]
