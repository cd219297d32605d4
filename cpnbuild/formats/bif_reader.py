"""Reading BIF, the Interchange Format for Bayesian Networks."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from cpnbuild import files
from cpnbuild.errors import MOST_PROBLEMS_SHOWN, CpnError, Location, Problems, TooLarge, listing, suggestion
from cpnbuild.formats import bif_syntax as syntax
from cpnbuild.formats.nodes import Node, from_nodes
from cpnbuild.formats.properties import PREFIX, Property, read_property
from cpnbuild.formats.rows import MOST_BYTES, CellBudget, checked_rows, read_numbers
from cpnbuild.network import Network
from cpnbuild.tables import Floats, Ints, Tabular

if TYPE_CHECKING:
    from lark import Token

_KEY_AND_TEXT = re.compile(r'property\s*+"?(\w*+)\s*+=?(.*);', re.DOTALL)


@dataclass(frozen=True, slots=True)
class _Declaration:
    name: str
    states: dict[str, int]
    properties: dict[str, Property]
    label: str
    location: Location


def read_bif(path: Path, unnamed: str) -> Network:
    return _Reader(str(path), files.read_text(path, MOST_BYTES)).network(unnamed)


class _Reader:
    def __init__(self, file: str, source: str) -> None:
        self._file, self._source = file, source
        self._declared: dict[str, _Declaration] = {}
        self._headings: dict[str, Token] = {}
        """The heading of each variable's probability block."""
        self._nodes: dict[str, Node] = {}
        self._budget = CellBudget()

    def network(self, unnamed: str) -> Network:
        blocks: dict[str, list[list[Token]]] = {"NETWORK": [], "VARIABLE": [], "PROBABILITY": []}
        for block in syntax.parse(self._file, self._source):
            blocks[block[0].type].append(block)
        if not blocks["VARIABLE"]:
            raise CpnError("this file declares no variables", Location(self._file, 1, source=self._source))
        name = self._name(blocks["NETWORK"])
        problems = Problems()
        for kind, read in (("VARIABLE", self._declare), ("PROBABILITY", self._tabulate)):
            for heading, *statements in blocks[kind]:
                try:
                    read(heading, statements)
                except TooLarge:
                    raise
                except CpnError as error:
                    problems.absorb(error)
                    if len(problems) == MOST_PROBLEMS_SHOWN:  # each suggestion searches every name
                        break
            problems.check()
        for declared in self._declared.values():
            if declared.name not in self._nodes:
                problems.add(f"{declared.name} has no probability block", declared.location)
        problems.check()
        return from_nodes([self._nodes[each] for each in self._declared], unnamed if name is None else name)

    def _place(self, token: Token, start: int = 0, length: int | None = None) -> Location:
        """Return a place within a token, without counting the lines of the file before it."""
        newline = token.rfind("\n", 0, start)
        column = start - newline if newline >= 0 else (token.column or 1) + start
        line = (token.line or 1) + token.count("\n", 0, start)
        return Location(self._file, line, column, len(token) - start if length is None else length, self._source)

    def _name(self, blocks: list[list[Token]]) -> str | None:
        if not blocks:
            return None
        if len(blocks) > 1:
            raise CpnError("a second network starts here; give each its own file", self._place(blocks[1][0]))
        heading, *statements = blocks[0]
        if original := self._properties(statements).get(PREFIX + "name"):
            return str(read_property(PREFIX + "name", original))
        name = _unquoted(_match(syntax.HEADING, heading)[1])
        return None if name.lower() in ("", "unknown") else name

    def _properties(self, statements: list[Token]) -> dict[str, Property]:
        """Return our own properties, and the label that Hugin exports. Any other is free text."""
        properties = {}
        for statement in statements:
            if statement.type == "PROPERTY":
                key, text = _match(_KEY_AND_TEXT, statement).groups()
                if key.startswith(PREFIX) and key in properties:
                    raise CpnError(f"the property {key} is given twice", self._place(statement))
                if key.startswith(PREFIX) or key == "label":
                    properties[key] = Property(_unquoted(text), self._place(statement))
        return properties

    def _declare(self, heading: Token, statements: list[Token]) -> None:
        match = _match(syntax.HEADING, heading)
        name, location = _unquoted(match[1]), self._place(heading, match.start(1), len(match[1].rstrip()))
        if not name:
            raise CpnError("this variable has no name", location)
        if name in self._declared:
            raise CpnError(f"{name} is declared twice; the first is at {self._declared[name].location}", location)
        types = [statement for statement in statements if statement.type == "TYPE"]
        if len(types) != 1:
            raise CpnError(f"{name} needs exactly one line such as: type discrete [ 2 ] {{ yes, no }};", location)
        count, listed = _match(syntax.TYPE, types[0]).groups()
        states = syntax.names(listed, int(count))
        if len(states) != int(count):
            raise CpnError(f"{name} is declared with {count} states, but lists {len(states)}", self._place(types[0]))
        indices = {state: index for index, state in enumerate(states)}
        if not states or "" in indices or len(indices) < len(states):
            raise CpnError(f"{name} needs states, each with a name of its own", self._place(types[0]))
        properties = self._properties(statements)
        label = properties.pop("label", Property("")).text
        self._declared[name] = _Declaration(name, indices, properties, label, location)

    def _family(self, heading: Token) -> list[_Declaration]:
        """Return the variable of a probability block, then its parents."""
        listed = _match(syntax.FAMILY, heading)[1]
        names = [name.strip() for name in listed.replace("|", ",").split(",")]
        if '"' in listed or not all(name in self._declared for name in names):
            names = syntax.names(listed)
        before, *after = re.sub('"[^"]*"', '""', listed).split("|")
        if not names or len(after) > 1 or (after and before.strip() not in (names[0], '""')):
            raise CpnError("expected one declared variable, then | and any parents", self._place(heading))
        for name in names:
            if name not in self._declared:
                place = self._place(heading, heading.find(name, len("probability")), len(name))
                raise CpnError(f"no variable named {name}{suggestion(name, self._declared)}", place)
        first = self._headings.setdefault(names[0], heading)
        if first is not heading:
            message = f"{names[0]} has two probability blocks; the first is at {self._place(first)}"
            raise CpnError(message, self._place(heading))
        if len(set(names)) < len(names):
            raise CpnError("a variable is named twice here", self._place(heading))
        return [self._declared[name] for name in names]

    def _tabulate(self, heading: Token, statements: list[Token]) -> None:
        child, *parents = self._family(heading)
        shape = [len(each.states) for each in (*parents, child)]
        self._budget.spend(child.name, shape, self._place(heading))
        cells = np.empty((math.prod(shape[:-1]), shape[-1]))
        given: set[int] = set()
        default = table = None
        for statement in statements:
            if statement.type == "ROWS" and table is None:
                indices, rows = self._rows(statement, child, parents, given)
                cells[indices] = rows
            elif statement.type == "TABLE" and table is None and not given:
                cells = table = self._table(statement, child, len(cells))
            elif statement.type == "DEFAULT" and default is None:
                default = self._table(statement, child, 1)
            elif statement.type != "PROPERTY":
                message = f"this repeats numbers of {child.name}; give one table, or rows and at most one default"
                raise CpnError(message, self._place(statement))
        if table is None and len(given) < len(cells):
            missing = np.ones(len(cells), dtype=bool)
            missing[list(given)] = False
            if default is None:
                raise CpnError(_missing_rows(child, parents, np.flatnonzero(missing)), self._place(heading))
            cells[missing] = default
        self._nodes[child.name] = Node(
            child.name,
            tuple(child.states),
            tuple(parent.name for parent in parents),
            Tabular(cells.reshape(shape)),
            child.properties,
            child.location,
            {"label": child.label},
        )

    def _number(self, token: Token, start: int, index: int) -> Location:
        number = next(islice(syntax.NUMBER.finditer(token, start), index, None))
        return self._place(token, number.start(), len(number[0]))

    def _table(self, statement: Token, child: _Declaration, rows: int) -> Floats:
        """Read a `table` or `default`. Unlike in every other format, the variable's own state changes slowest."""
        start, width = len(statement.type), len(child.states)
        words = syntax.NUMBER.findall(statement, start)
        if len(words) != rows * width:
            message = f"this {statement[:start]} of {child.name} needs {rows * width:,} numbers, but has {len(words):,}"
            raise CpnError(message, self._place(statement))
        numbers = read_numbers(words, lambda index: self._number(statement, start, index))
        return checked_rows(
            child.name,
            np.ascontiguousarray(numbers.reshape(width, rows).T),
            lambda row, column: self._number(statement, start, column * rows + row),
        )

    def _rows(
        self, run: Token, child: _Declaration, parents: list[_Declaration], given: set[int]
    ) -> tuple[list[int], Floats]:
        """Return the index in the table and the numbers of each row of a run. The indices join `given`."""

        def row_at(row: int) -> re.Match[str]:
            return next(islice(syntax.ROW.finditer(run), row, None))

        def place(row: int, column: int) -> Location:
            return self._number(run, row_at(row).start(2), column)

        def refuse(message: str) -> CpnError:
            match = row_at(len(indices))
            return CpnError(message, self._place(run, match.start(), match.start(2) - match.start()))

        width, count = len(child.states), len(parents)
        axes = [(parent.states, len(parent.states)) for parent in parents]
        indices: list[int] = []
        words: list[str] = []
        for key, numbers in syntax.ROW.findall(run):
            states, index = syntax.names(key, count), 0
            try:
                for state, (positions, size) in zip(states, axes, strict=True):
                    index = index * size + positions[state]
            except (KeyError, ValueError):
                raise refuse(_wrong_key(child, parents, states)) from None
            if index in given:
                raise refuse(f"{child.name} has two rows for ({', '.join(states)})")
            row = numbers.replace(",", " ").split()
            if len(row) != width:
                raise refuse(f"this row of {child.name} needs {width} numbers and a semicolon, but has {len(row)}")
            given.add(index)
            indices.append(index)
            words += row
        rows = read_numbers(words, lambda index: place(*divmod(index, width))).reshape(-1, width)
        return indices, checked_rows(child.name, rows, place)


def _match(pattern: re.Pattern[str], token: Token) -> re.Match[str]:
    match = pattern.match(token)
    assert match, "the lexer found this token by the same pattern"
    return match


def _unquoted(text: str) -> str:
    return text.strip().removeprefix('"').removesuffix('"')


def _wrong_key(child: _Declaration, parents: list[_Declaration], states: list[str]) -> str:
    if not parents:
        return f"{child.name} has no parents here; name them after |, or write: table NUMBERS;"
    if len(states) != len(parents):
        return f"a row of {child.name} names one state each of {listing(parent.name for parent in parents)}"
    parent, state = next(pair for pair in zip(parents, states, strict=True) if pair[1] not in pair[0].states)
    return f"{parent.name} has no state named {state}{suggestion(state, parent.states)}"


def _missing_rows(child: _Declaration, parents: list[_Declaration], missing: Ints) -> str:
    if not parents:
        return f"{child.name} has no numbers; write: table NUMBERS;"
    first = np.unravel_index(missing[0], [len(parent.states) for parent in parents])
    key = ", ".join(list(parent.states)[index] for parent, index in zip(parents, first, strict=True))
    others = f" or for {len(missing) - 1:,} more" if len(missing) > 1 else ""
    return f"{child.name} has no row for ({key}){others}; give every row, or a default"
