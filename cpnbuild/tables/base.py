"""What every table can do, and the simplest kinds."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cpnbuild.errors import CpnError, TooLarge

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
_Number = TypeVar("_Number", bound=np.generic)

ROW_TOLERANCE = 1e-6
"""How far from 1 a row may sum. Rows are kept as given, never rescaled."""
DENSE_CELLS = 2**25


class Table(ABC):
    """P(variable | parents). A table that exists is valid, and never changes."""

    shape: tuple[int, ...]
    """The number of states of each parent in order, then of the variable itself."""

    @abstractmethod
    def rows(self, parent_states: Sequence[Ints]) -> Floats:
        """Return the rows for one array of state indices per parent. The result broadcasts with those arrays."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def dense(self, most_cells: int = DENSE_CELLS) -> Floats:
        """Return every cell, with the axes of `shape`."""
        if self.size > most_cells or len(self.shape) > 32:
            raise TooLarge(
                f"a table with {len(self.shape) - 1} parents has about 10^{math.log10(self.size):.0f} cells, "
                f"too many to write out (the limit is {most_cells:,})"
            )
        grid = np.indices(self.shape[:-1], dtype=np.int64, sparse=True)
        return np.ascontiguousarray(np.broadcast_to(self.rows(grid), self.shape))

    def __repr__(self) -> str:
        return f"{type(self).__name__}{self.shape}"


class Tabular(Table):
    """A table given cell by cell."""

    def __init__(self, cells: ArrayLike) -> None:
        self.cells = frozen(cells, np.float64)
        self.shape = self.cells.shape
        check_rows(self.cells)

    def rows(self, parent_states: Sequence[Ints]) -> Floats:
        return self.cells[tuple(parent_states)]

    def dense(self, most_cells: int = DENSE_CELLS) -> Floats:
        return self.cells


class Deterministic(Table):
    """A variable whose state follows from its parents: `outcomes[parent states]` is its index."""

    def __init__(self, outcomes: ArrayLike, states: int) -> None:
        self.outcomes = frozen(outcomes, np.int64)
        self.shape = (*self.outcomes.shape, states)
        if self.outcomes.size == 0 or self.outcomes.min() < 0 or self.outcomes.max() >= states:
            raise CpnError(f"a deterministic table's outcomes must be state indices from 0 to {states - 1}")

    def rows(self, parent_states: Sequence[Ints]) -> Floats:
        chosen = np.asarray(self.outcomes[tuple(parent_states)])
        return np.asarray(chosen[..., None] == np.arange(self.shape[-1]), dtype=np.float64)


class Switch(Table):
    """One row while the only parent is in one state, and another otherwise: a member of an exclusive group."""

    def __init__(self, parent_size: int, state: int, off: ArrayLike, on: ArrayLike) -> None:
        self.state, self.off_and_on = state, frozen(np.stack([off, on]), np.float64)
        self.shape = (parent_size, self.off_and_on.shape[1])
        check_rows(self.off_and_on)

    def rows(self, parent_states: Sequence[Ints]) -> Floats:
        return self.off_and_on[np.asarray(parent_states[0] == self.state, np.int64)]


class Fold(Table):
    """Parents with the variable's own states, combined two at a time: states a and b give `pairs[a, b]`."""

    def __init__(self, pairs: ArrayLike, parents: int) -> None:
        self.pairs = frozen(pairs, np.int64)
        self.shape = (len(self.pairs),) * (parents + 1)

    def rows(self, parent_states: Sequence[Ints]) -> Floats:
        return np.eye(len(self.pairs))[reduce(lambda first, second: self.pairs[first, second], parent_states)]


def frozen(values: ArrayLike, dtype: type[_Number]) -> NDArray[_Number]:
    """Return a read-only copy."""
    array = np.array(values, dtype=dtype, order="C")
    array.flags.writeable = False
    return array


def check_rows(rows: NDArray[Any]) -> None:
    """Refuse an array whose last axis does not hold probability distributions."""
    if rows.ndim == 0 or rows.size == 0:
        raise CpnError("a table needs at least one state")
    if not (rows.min() >= 0 and rows.max() <= 1 + ROW_TOLERANCE):
        raise CpnError(f"{rows[~((rows >= 0) & (rows <= 1))][0]:g} is not a probability between 0 and 1")
    sums = np.atleast_1d(rows.sum(axis=-1))
    wrong = np.abs(sums - 1) > ROW_TOLERANCE
    if wrong.any():
        raise CpnError(f"a row sums to {sums[wrong][0]:.8g}, not 1")
