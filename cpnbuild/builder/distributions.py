"""Ways for a feature to say how a variable depends on its parents. Each becomes a Table when the network is linked."""

from __future__ import annotations

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

import numpy as np
from numpy.typing import ArrayLike

from cpnbuild.builder.feature import Node
from cpnbuild.errors import CpnError, Location, TooLarge, listing
from cpnbuild.network.variable import state_index
from cpnbuild.tables import Deterministic, Entry, Floats, Fold, Table, Tabular

if TYPE_CHECKING:
    from cpnbuild.builder.influences import Influence

MOST_COMPUTED_ROWS = 2**20
Probabilities = Sequence[float] | Mapping[str, float] | Floats
"""A row: a probability for each state in order, or by state name with 0 for those left out."""


class Defined(Protocol):
    """What a distribution may ask about any variable, once all are defined."""

    @property
    def name(self) -> str: ...
    @property
    def states(self) -> tuple[str, ...]: ...
    @property
    def values(self) -> tuple[float, ...] | None: ...


@dataclass(frozen=True, slots=True)
class Family:
    """The variable being linked."""

    name: str
    states: tuple[str, ...]
    influences: Sequence[tuple[Influence, Location | None]]
    defined: Callable[[Node], Defined]

    def index(self, state: str) -> int:
        return state_index(self.name, self.states, state)

    def row(self, probabilities: Probabilities) -> Floats:
        if isinstance(probabilities, Mapping):
            by_index = {self.index(state): probability for state, probability in probabilities.items()}
            probabilities = [by_index.get(index, 0.0) for index in range(len(self.states))]
        if len(probabilities) != len(self.states):
            raise CpnError(f"{self.name} has the states {listing(self.states)}, but {len(probabilities)} probabilities")
        return np.asarray(probabilities, dtype=np.float64)

    def combinations(self, parents: Sequence[Node]) -> tuple[list[int], list[tuple[str, ...]]]:
        """Return the parents' sizes, and every combination of their states."""
        states = [self.defined(parent).states for parent in parents]
        shape = [len(names) for names in states]
        if math.prod(shape) > MOST_COMPUTED_ROWS:
            raise TooLarge(f"{self.name} has {len(parents)} parents, which give over {MOST_COMPUTED_ROWS:,} rows")
        return shape, list(itertools.product(*states))


class Distribution(ABC):
    accepts: ClassVar[tuple[type, ...]] = ()
    """The kinds of influence that other features may add."""

    @abstractmethod
    def link(self, family: Family) -> tuple[Sequence[Node], Table]:
        """Return the variable's parents and table."""


@dataclass(frozen=True)
class Prior(Distribution):
    """No parents."""

    probabilities: Probabilities

    def link(self, family: Family) -> tuple[Sequence[Node], Table]:
        return (), Tabular(family.row(self.probabilities))


@dataclass(frozen=True)
class Explicit(Distribution):
    """A finished Table, or a function of the parents' `states` and `values` that returns a Table or every cell."""

    parents: Sequence[Node]
    table: Table | Callable[..., Table | ArrayLike]

    def link(self, family: Family) -> tuple[Sequence[Node], Table]:
        table = self.table if isinstance(self.table, Table) else self.table(*map(family.defined, self.parents))
        return self.parents, table if isinstance(table, Table) else Tabular(table)


@dataclass(frozen=True)
class Lookup(Distribution):
    """A library table. `given` says which variable plays each part named in its header."""

    entry: Entry
    given: Mapping[str, Node]

    def link(self, family: Family) -> tuple[Sequence[Node], Table]:
        parents = {role: family.defined(node).states for role, node in self.given.items()}
        return list(self.given.values()), self.entry.table(parents, family.states)


@dataclass(frozen=True)
class Conditional(Distribution):
    """`row(*parent states)` returns the probabilities for each combination of the parents."""

    parents: Sequence[Node]
    row: Callable[..., Probabilities]

    def link(self, family: Family) -> tuple[Sequence[Node], Table]:
        shape, combinations = family.combinations(self.parents)
        rows = np.array([family.row(self.row(*states)) for states in combinations])
        return self.parents, Tabular(rows.reshape(*shape, -1))


@dataclass(frozen=True)
class Function(Distribution):
    """`state(*parent states)` returns the variable's state for each combination of the parents."""

    parents: Sequence[Node]
    state: Callable[..., str]

    def link(self, family: Family) -> tuple[Sequence[Node], Table]:
        shape, combinations = family.combinations(self.parents)
        indices = np.reshape([family.index(self.state(*states)) for states in combinations], shape)
        return self.parents, Deterministic(indices, len(family.states))


@dataclass(frozen=True)
class Join(Distribution):
    """Parents with the variable's own states, combined two at a time by an associative `rule(state, state)`."""

    parents: Sequence[Node]
    rule: Callable[[str, str], str]

    def link(self, family: Family) -> tuple[Sequence[Node], Table]:
        if not self.parents or any(family.defined(parent).states != family.states for parent in self.parents):
            raise CpnError(f"a join needs parents with the states of {family.name}: {listing(family.states)}")
        pairs = [[family.index(self.rule(first, second)) for second in family.states] for first in family.states]
        return self.parents, Fold(pairs, len(self.parents))
