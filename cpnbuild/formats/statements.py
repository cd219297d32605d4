"""Driving lark over a format whose tokens are whole statements. With a token for each number, MUNIN takes seconds."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from cpnbuild.errors import CpnError, Location, TooLarge
from cpnbuild.network import MOST_VARIABLES

if TYPE_CHECKING:
    from lark import Lark, Token


class Source(NamedTuple):
    file: str
    text: str

    @property
    def start(self) -> Location:
        return Location(self.file, 1, source=self.text)

    def place(self, token: Token, start: int = 0, length: int | None = None) -> Location:
        """Return a place within a token, without counting the lines of the file before it."""
        newline = token.rfind("\n", 0, start)
        column = start - newline if newline >= 0 else (token.column or 1) + start
        line = (token.line or 1) + token.count("\n", 0, start)
        return Location(self.file, line, column, len(token) - start if length is None else length, self.text)


@cache
def _parser(grammar: str) -> Lark:
    from lark import Lark

    return Lark(grammar, parser="lalr")


def blocks(grammar: str, source: Source, text: str, expected: Mapping[str, str]) -> list[list[Token]]:
    """Return the statements of each block, its heading first. `text` is the source with its comments blanked.

    `expected` says in words what may stand where a kind of token may. The heading of a variable is a VARIABLE.
    """
    from lark import UnexpectedInput

    parser = _parser(grammar).parse_interactive(text)
    try:
        variables, token = 0, None
        for token in parser.iter_parse():
            variables += token.type == "VARIABLE"
            if variables > MOST_VARIABLES:
                raise TooLarge(f"{source.file} has more than the limit of {MOST_VARIABLES:,} variables")
        tree = parser.feed_eof(token)
    except UnexpectedInput as error:
        if getattr(getattr(error, "token", None), "type", "") == "$END":
            end = Location.at_offset(*source, len(text.rstrip()))
            raise CpnError("the file ends inside a block; it is cut short, or a } is missing", end) from None
        start = error.pos_in_stream or 0
        found = text[start : start + 80].partition("\n")[0].rstrip()
        words = next(words for kind, words in expected.items() if kind in parser.choices())
        raise CpnError(f"expected {words}", Location.at_offset(*source, start, len(found))) from None
    return [block.children for block in tree.children]


def matched(pattern: re.Pattern[str], token: Token) -> re.Match[str]:
    match = pattern.match(token)
    assert match, "the lexer found this token by the same pattern"
    return match
