"""Variables that any feature may add a cause to, and the fitting of those causes."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from cpnbuild.builder.distributions import Distribution, Family, Probabilities
from cpnbuild.builder.feature import Node, When
from cpnbuild.errors import CpnError, Location, Problems
from cpnbuild.network.variable import state_index
from cpnbuild.tables import Floats, Logistic, NoisyMax, Table, logits
from cpnbuild.tables.base import check_rows
from cpnbuild.tables.noisy_max import net_of_leak

Cell = tuple[tuple[int, int], ...]
"""Up to two (parent, state) pairs, as indices, in rising order."""


@dataclass(frozen=True, slots=True)
class Term:
    """Adds to the log-odds of a `LogOdds` variable while one or two conditions hold.

    One number applies to every state but the first; a sequence gives one for each state.
    """

    log_odds: float | Sequence[float]
    when: Sequence[Node | When]


@dataclass(frozen=True, slots=True)
class Cause:
    """What one cause of a `Noisy` variable brings about by itself, leak excluded."""

    probabilities: Probabilities
    when: Sequence[Node | When]


@dataclass(frozen=True, slots=True)
class Exactly:
    """The variable's distribution when these one or two conditions hold and no other does. The coupling is fitted.

    Where two overlap, the one with the narrower conditions wins.
    """

    probabilities: Probabilities
    when: Sequence[Node | When]


Influence = Term | Cause | Exactly
_Placed = tuple[Influence, list[Cell], Location | None]


@dataclass(frozen=True)
class LogOdds(Distribution):
    """Influences add up as log-odds: D2S1 of Ramezanpour and Mashaghi (2018), fitted by their equations 15 to 17."""

    accepts: ClassVar[tuple[type, ...]] = (Term, Exactly)
    baseline: Probabilities

    def link(self, family: Family) -> tuple[Sequence[Node], Table]:
        causes = Causes(family)
        bias = logits(causes.checked(self.baseline))
        couplings: dict[Cell, Floats] = {}
        for cell, (row, location) in sorted(causes.exact_rows().items(), key=lambda item: len(item[0])):
            with causes.problems.collecting(location):
                singles = sum(couplings.get((part,), 0.0) for part in cell) if len(cell) == 2 else 0.0
                couplings[cell] = logits(row) - bias - singles
        for influence, cells, location in causes.placed:
            if isinstance(influence, Term):
                with causes.problems.collecting(location):
                    one = isinstance(influence.log_odds, int | float)
                    weights = family.row(
                        np.r_[0.0, [influence.log_odds] * (len(bias) - 1)] if one else np.array(influence.log_odds)
                    )
                    couplings.update({cell: couplings.get(cell, 0.0) + weights for cell in cells})
        causes.problems.check()
        terms = sorted(couplings)
        when = [(*cell[0], *cell[-1]) for cell in terms]
        return causes.parents, Logistic(causes.sizes, bias, when, [couplings[cell] for cell in terms])


@dataclass(frozen=True)
class Noisy(Distribution):
    """Causes act independently and the highest state wins: noisy-OR, or noisy-MAX with more than two states."""

    accepts: ClassVar[tuple[type, ...]] = (Cause, Exactly)
    leak: Probabilities

    def link(self, family: Family) -> tuple[Sequence[Node], Table]:
        causes = Causes(family)
        leak = causes.checked(self.leak)
        starts = np.cumsum([0, *causes.sizes])
        effects = np.zeros((starts[-1], len(leak)))
        effects[:, 0] = 1
        given: set[Cell] = set()

        def add(cell: Cell, row: Floats) -> None:
            if len(cell) == 2:
                raise CpnError(f"{family.name} is a noisy-OR, whose causes act alone; a pair needs a logistic sign")
            if cell in given:
                raise CpnError(f"{causes.describe(cell)} is given twice as a cause of {family.name}")
            given.add(cell)
            effects[starts[cell[0][0]] + cell[0][1]] = row

        for cell, (row, location) in causes.exact_rows().items():
            with causes.problems.collecting(location):
                add(cell, net_of_leak(row, leak))
        for influence, cells, location in causes.placed:
            if isinstance(influence, Cause):
                with causes.problems.collecting(location):
                    for cell in cells:
                        add(cell, causes.checked(influence.probabilities))
        causes.problems.check()
        return causes.parents, NoisyMax(causes.sizes, effects, leak)


class Causes:
    """A variable's influences, with their conditions turned into cells of its table."""

    def __init__(self, family: Family, fewest_conditions: int = 1) -> None:
        self.family, self._fewest = family, fewest_conditions
        self.problems = Problems()
        conditions = [
            ([when if isinstance(when, When) else When(when, ()) for when in influence.when], influence, location)
            for influence, location in family.influences
        ]
        nodes = {family.defined(when.node).name: when.node for whens, _, _ in conditions for when in whens}
        self._axes = {name: axis for axis, name in enumerate(sorted(nodes))}
        self.parents = [nodes[name] for name in self._axes]
        self.sizes = [len(family.defined(parent).states) for parent in self.parents]
        self.placed: list[_Placed] = []
        for whens, influence, location in conditions:
            with self.problems.collecting(location):
                self.placed.append((influence, self._cells(whens), location))

    def _cells(self, whens: list[When]) -> list[Cell]:
        if not self._fewest <= len(whens) <= 2:
            raise CpnError(f"an influence on {self.family.name} takes one or two conditions, not {len(whens)}")
        parts = sorted(self._part(when) for when in whens)
        if len(parts) == 2 and parts[0][0][0] == parts[1][0][0]:
            raise CpnError(f"both conditions are on {self.family.defined(whens[0].node).name}; use one")
        return list(itertools.product(*parts))

    def _part(self, when: When) -> list[tuple[int, int]]:
        parent = self.family.defined(when.node)
        states = dict.fromkeys(when.states or parent.states[1:])
        return [(self._axes[parent.name], state_index(parent.name, parent.states, state)) for state in states]

    def checked(self, probabilities: Probabilities) -> Floats:
        row = self.family.row(probabilities)
        check_rows(row)
        return row

    def describe(self, cell: Cell) -> str:
        parents = [(self.family.defined(self.parents[axis]), state) for axis, state in cell]
        return " and ".join(f"{parent.name} = {parent.states[state]}" for parent, state in parents) or "no disease"

    def exact_rows(
        self, among: Sequence[_Placed] | None = None, subject: str = ""
    ) -> dict[Cell, tuple[Floats, Location | None]]:
        """Return the row that `Exactly` influences give each cell: all of them, or those about one `subject`."""
        rows: dict[Cell, tuple[Floats, Location | None]] = {}
        reach: dict[Cell, set[Cell]] = {}
        for influence, cells, location in sorted(
            self.placed if among is None else among, key=lambda placed: -len(placed[1])
        ):
            if isinstance(influence, Exactly):
                with self.problems.collecting(location):
                    row, covered = self.checked(influence.probabilities), set(cells)
                    for cell in cells:
                        if cell in rows and not covered < reach[cell]:
                            raise CpnError(
                                f"{subject or self.family.name} given {self.describe(cell)} is stated twice"
                                + (f"; the other is at {rows[cell][1]}" if rows[cell][1] else "")
                            )
                        rows[cell], reach[cell] = (row, location), covered
        return rows
