"""Site text to ParameterObjects. One generic grammar serves every feature class."""

from __future__ import annotations

import math
import re
import unicodedata
from dataclasses import replace
from functools import cache
from itertools import pairwise
from typing import Any

from lark import Lark, Token, Transformer, Tree, UnexpectedInput, UnexpectedToken, v_args
from lark.exceptions import VisitError

from cpnbuild.errors import CpnError, Location, Problems, TooLarge, listing, suggestion
from cpnbuild.language.syntax import (
    MOST_NESTING,
    Assignment,
    EntryName,
    ListValue,
    MapValue,
    Number,
    ParameterObject,
    Value,
    Word,
)

# The grammar has no keywords, so `table`, `remove` and `like` stay free as names and a misspelt one gets a hint.
_GRAMMAR = r"""
start: _statements
_statements: _separator* (_statement (_separator+ _statement)* _separator*)?
_separator: _NEWLINE | _COMMA
_statement: field | block | directive
field: NAME _EQUALS _value
block: words OPEN _statements _CLOSE
directive: words
words: NAME (NAME | STRING)*

_value: word | number | entry | list | map
word: NAME | STRING | UNIT_NAME
number: NUMBER [_LPAR NUMBER _RPAR] [UNIT]
entry: NAME NAME
list: LSQB _separator* (_value (_separator+ _value)* _separator*)? _RSQB
map: OPEN _separator* (item (_separator+ item)* _separator*)? _CLOSE
item: (NAME | STRING | NUMBER) (_COLON | _EQUALS) _value

NAME: /[^\W\d][\w.\-]*/
UNIT_NAME.2: /(?:[^\W\d]\w*)?[%°\/][\w%°\/^]*/
STRING: /"(?:[^"\n]|"")*"|[“”„][^“”\n]*[“”]/
NUMBER: /[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?/
UNIT: /(?:[^\W\d]|[%°]|\/(?=[^\W\d]))[\w%°\/^]*/
OPEN.2: /(?:\n\s*)?\{/
_NEWLINE: /\n\s*/
_COMMA: ","
_EQUALS: "="
_COLON: ":"
_CLOSE: "}"
_LPAR: "("
_RPAR: ")"
LSQB: "["
_RSQB: "]"
%ignore /[^\S\n]+/
%ignore /#[^\n]*/
"""
_TERMINALS = {
    "NAME": "a name",
    "NUMBER": "a number",
    "STRING": "text in quotes",
    "UNIT": "a unit",
    "_EQUALS": "=",
    "_COLON": ":",
    "OPEN": "{",
    "LSQB": "[",
    "_COMMA": "a comma",
    "_NEWLINE": "a new line",
    "_RPAR": ")",
    "_RSQB": "]",
    "_CLOSE": "}",
}
_DIRECTIVES = {"extends": 'extends "base.cpn"', "library": 'library "local.cpt"', "remove": "remove NAME"}
_BRACKETS = re.compile(r'[][{}]|#.*|"[^"\n]*"?|[“”„][^“”\n]*[“”]?')
"""Brackets, and the comments and quotes in which they do not count."""
_MOST_SYNTAX_ERRORS = 10


@cache
def _lark() -> Lark:
    return Lark(_GRAMMAR, parser="lalr")


def parse(text: str, file: str = "<text>", problems: Problems | None = None) -> ParameterObject:
    """Return the ParameterObject of one file. Mistakes that leave it readable go to `problems`, if given.

    >>> parse("Disease flu { prevalence = 8 % }").blocks[0].fields["prevalence"].value.unit
    '%'
    """
    text = unicodedata.normalize("NFC", text)
    found = Problems() if problems is None else problems
    _check_nesting(file, text)
    tree = _tree(text, file)
    try:
        site: ParameterObject = _ToParameterObjects(file, text, found).transform(tree)
    except VisitError as error:
        raise error.orig_exc from None
    if problems is None:
        found.check()
    return site


def _tree(text: str, file: str) -> Tree[Token]:
    """Parse. After a mistake, blank its line and go on, so that one run finds the others too."""
    problems = Problems()
    lines = text.split("\n")
    while True:
        try:
            tree = _lark().parse("\n".join(lines))
        except UnexpectedInput as error:
            message, location = _explain(error, file, text)
            problems.add(message, location)
            line = lines[location.line - 1]
            self_contained = all(line.count(a) == line.count(b) for a, b in ("{}", "[]"))
            if (
                self_contained
                and line.strip()
                and "never closed" not in message
                and len(problems) < _MOST_SYNTAX_ERRORS
            ):
                lines[location.line - 1] = ""
                continue
        problems.check()
        return tree


def _explain(error: UnexpectedInput, file: str, text: str) -> tuple[str, Location]:
    token = error.token if isinstance(error, UnexpectedToken) else None
    if token is not None and token.type == "$END":
        stack = error.interactive_parser.parser_state.value_stack
        if openers := [item for item in stack if isinstance(item, Token) and item.type in ("OPEN", "LSQB")]:
            return f"this {openers[-1][-1]} is never closed", _opener(openers[-1], file, text)
        return "the file ends in the middle of a statement", Location.at_offset(file, text, len(text.rstrip()))
    location = Location(file, error.line, error.column, len(token or "."), text)
    line = text.split("\n", error.line)[error.line - 1]
    before, after = line[: error.column - 1][-80:], line[error.column - 1 :]
    if re.search(r"\d,$", before) and after[:1].isdigit():
        return "write numbers with a decimal point and no separators, as in 0.08 or 1200", location
    if re.search(r"[:=]\s*\d+,\d+\s*$", before):
        return "write numbers with a decimal point, as in 0.08", location
    if after.startswith(("±", "+/-", "+-")):
        return "write a mean and its SD as in 58.8 (4.2) m/s", location
    if after.startswith('"') and token is None:
        return "this quote is never ended on its line", location
    if re.search(r"\d\s*$", before) and after.startswith("/"):
        return "write a fraction as a decimal or a percentage, as in 0.001 or 0.1 %", location
    accepted = error.interactive_parser.accepts()
    if after.startswith(":") and "_EQUALS" in accepted:
        return "a field is written with =, as in cost = 1", location
    if after.startswith("}") and "$END" in accepted:
        return "this } closes nothing", location
    expected = listing([words for terminal, words in _TERMINALS.items() if terminal in accepted], "or")
    return (
        f"expected {expected}, but found {repr(after[: location.length]) if after else 'the end of the line'}",
        location,
    )


def _opener(token: Token, file: str, text: str) -> Location:
    """Return the place of a bracket, whose token may start with the line break before it."""
    return Location(file, token.end_line or 1, (token.end_column or 2) - 1, 1, text)


def _check_nesting(file: str, text: str) -> None:
    depth = 0
    for mark in _BRACKETS.finditer(text):
        depth = max(0, depth + (mark[0] in "{[") - (mark[0] in "}]"))
        if depth > MOST_NESTING:
            raise TooLarge(
                f"this is nested more than {MOST_NESTING} deep", Location.at_offset(file, text, mark.start())
            )


def _could_be_one_number(first: Number, second: Number) -> bool:
    """Whether two items of a list are digits with only a comma between them, as in `37,5` or `1,000`."""
    return _touching(first, second) and bool(re.fullmatch(r"[-+]?\d+,\d[^.]*", f"{first.text},{second.text}"))


def _touching(first: Number, second: Number) -> bool:
    here, there = first.location, second.location
    return (here.line, here.column + here.length + 1) == (there.line, there.column)


@v_args(inline=True)
class _ToParameterObjects(Transformer[Token, ParameterObject]):
    def __init__(self, file: str, text: str, problems: Problems) -> None:
        super().__init__(visit_tokens=False)
        self.file, self.text, self.problems = file, text, problems

    def _place(self, first: Token, last: Token | None = None) -> Location:
        column = first.column or 1
        return Location(self.file, first.line or 1, column, ((last or first).end_column or 1) - column, self.text)

    def _keep(self, items: dict[str, Any], name: str, item: Assignment | ParameterObject) -> None:
        if items.setdefault(name, item) is not item:
            self.problems.add(f"{name} is defined twice; the first is at {items[name].location}", item.location)

    def word(self, token: Token) -> Word:
        text = token[1:-1].replace('""', '"') if token.type == "STRING" else str(token)
        return Word(text=text, location=self._place(token))

    def words(self, *tokens: Token) -> list[Word]:
        return [self.word(token) for token in tokens]

    def number(self, number: Token, sd: Token | None, unit: Token | None) -> Number:
        location = self._place(number, unit or sd)
        if sd and not unit:
            location = replace(location, length=location.length + 1)  # the closing bracket
        if not all(math.isfinite(float(token)) for token in (number, sd) if token):
            raise CpnError("this number is too large", location)
        spread = float(sd) if sd else None
        gap = " " if unit and unit.start_pos != number.end_pos else ""
        return Number(
            text=f"{number}{gap}{unit or ''}", number=float(number), sd=spread, unit=unit or "", location=location
        )

    def entry(self, kind: Token, name: Token) -> EntryName:
        if kind not in ("table", "model"):
            raise CpnError(
                f'write "{kind} {name}" in quotes if it is text, with a comma if it is two items, or as table {name}',
                self._place(kind, name),
            )
        return EntryName(kind=str(kind), name=str(name), location=self._place(name))

    def list(self, bracket: Token, *items: Value) -> ListValue:
        numbers = [item for item in items if isinstance(item, Number)]
        glued = [(a, b) for a, b in pairwise(numbers) if _could_be_one_number(a, b)]
        plainly_a_list = len(numbers) > 2 and all(_touching(a, b) for a, b in pairwise(numbers))
        if glued and (not plainly_a_list or any(re.match(r"0\d", b.text) for _, b in glued)):
            first, second = glued[0]
            self.problems.add(
                f"{first.text},{second.text} could be one number or two; "
                "write a decimal point, no thousands separator, and a space after each comma",
                first.location,
            )
        return ListValue(items=items, location=self._place(bracket))

    def map(self, brace: Token, *pairs: tuple[str, Assignment]) -> MapValue:
        items: dict[str, Assignment] = {}
        for key, item in pairs:
            self._keep(items, key, item)
        return MapValue(items=items, location=_opener(brace, self.file, self.text))

    def field(self, name: Token, value: Value) -> tuple[str, Assignment]:
        word = self.word(name)
        return word.text, Assignment(value=value, location=word.location)

    item = field

    def directive(self, words: Any) -> tuple[str, Word] | None:
        keyword = words[0].text
        if keyword in _DIRECTIVES and len(words) == 2:
            return keyword, words[1]
        if keyword in _DIRECTIVES:
            message = f"write one to a line, as in {_DIRECTIVES[keyword]}"
        elif "did you mean" in (hint := suggestion(keyword, _DIRECTIVES)):
            message = f"no statement named {keyword}{hint}"
        else:
            message = f"expected a field, as in {keyword} = VALUE, or a block, as in Kind name {{ ... }}"
        self.problems.add(message, words[0].location)
        return None

    def block(self, words: Any, _brace: Token, *statements: Any) -> ParameterObject:
        template = len(words) > 1 and words[0].text == "template"
        kind, *rest = words[template:]
        if len(rest) > 1 and (len(rest) != 3 or rest[1].text != "like"):
            raise CpnError(
                "a block starts with Kind name, or Kind name like other; join words with _", rest[1].location
            )
        name = rest[0].text if rest else kind.text.lower()
        like = rest[2] if len(rest) == 3 else None
        return self._body(statements, kind=kind.text, name=name, like=like, template=template, location=kind.location)

    def start(self, *statements: Any) -> ParameterObject:
        return self._body(statements, location=Location(self.file, 1, source=self.text))

    def _body(self, statements: tuple[Any, ...], **header: Any) -> ParameterObject:
        fields: dict[str, Assignment] = {}
        blocks: dict[str, ParameterObject] = {}
        directives: dict[str, Any] = {keyword: [] for keyword in _DIRECTIVES}
        for statement in filter(None, statements):
            if isinstance(statement, ParameterObject):
                self._keep(blocks, statement.name, statement)
                continue
            name, content = statement
            if isinstance(content, Assignment):
                self._keep(fields, name, content)
            elif name != "remove" and "kind" in header:
                self.problems.add(f"{name} belongs outside every block", content.location)
            else:
                directives[name].append(content)
        return ParameterObject(
            fields=fields,
            blocks=tuple(blocks.values()),
            removals=directives["remove"],
            extends=directives["extends"],
            libraries=directives["library"],
            **header,
        )
