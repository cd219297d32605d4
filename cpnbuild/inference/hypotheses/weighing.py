"""The sums over one weighted set of hypotheses, for one patient's findings."""

from __future__ import annotations

from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np

from cpnbuild.inference.hypotheses.model import Model, Seen
from cpnbuild.inference.hypotheses.predictions import Predictions
from cpnbuild.inference.hypotheses.sets import BATCHES, HypothesisSet, estimate, log_sum, sum_causes, thin
from cpnbuild.inference.hypotheses.sparse import SparsePredictions
from cpnbuild.tables import Floats, Ints

_MOST_CELLS = 2**24
"""The limit of a table of predictions, unless it would have fewer rows than `_FEWEST_ROWS`."""
_FEWEST_ROWS = 512
_MOST_TABLES = 3
_SPARSE = 5
"""Predictions are sparse if a hypothesis changes less than one in so many of their cells."""
_LEAST_ERROR = 1e-6
"""No answer from a partial list claims better: its tables are in single precision."""


class Tabulated(NamedTuple):
    """Predictions for a sample of a set's rows."""

    rows: Ints
    log_chances: Floats
    batches: Ints
    predictions: Predictions | SparsePredictions
    precise: bool
    slots: Ints
    """The slot of each column."""


class Weighing:
    """`found` has the true ln L. A weighing made by `times` shares the tables of its `origin`."""

    def __init__(self, model: Model, seen: Seen, found: HypothesisSet, origin: Weighing | None = None) -> None:
        self.model, self.seen, self.found = model, seen, found
        self._origin = origin
        self._tables: dict[object, Tabulated] = {}
        self.log_evidence = log_sum(found.logs + found.log_u)

    @property
    def origin(self) -> Weighing:
        return self._origin or self

    @property
    def is_whole(self) -> bool:
        """Whether nothing is left out of the set, or of any table, so that no finding can make them stale."""
        return self.found.complete and len(self.found.logs) * len(self.model.slots.owners) <= _MOST_CELLS

    def times(self, more: Seen) -> Weighing:
        """Return the same hypotheses, weighed with findings on further signs too."""
        logs = self.found.logs + self.model.log_likelihoods(more, self.found.hypotheses)
        return Weighing(self.model, {**self.seen, **more}, self.found._replace(logs=logs), self.origin)

    @cached_property
    def weights(self) -> Floats:
        return np.exp(self.found.logs + self.found.log_u - self.log_evidence)

    @cached_property
    def upper(self) -> tuple[Floats, float]:
        """The probability of each slot of the upper layer, and the error of the worst."""
        causes = self.model.causes
        sums = sum_causes(self.found.hypotheses, self.weights, self.found.batches, causes.count)
        means = np.zeros(len(self.model.slots.owners))
        means[causes.slots], error = estimate(causes.marginals(sums[:, :-1], sums[:, -1]), sums[:, -1])
        # A resting state is what the others leave, which rounding loses when they leave little.
        for slot in causes.resting_slots[means[causes.resting_slots] < 1e-6].tolist():
            name = self.model.slots.names[self.model.slots.owners[slot]]
            means[slot] = self.weights[causes.states(name, self.found.hypotheses) == causes.rest[name]].sum()
        return np.minimum(means, 1), self._with_unseen(error, self.found.complete)

    def _with_unseen(self, error: float, exact: bool) -> float:
        return 0.0 if exact else min(1.0, error + self.found.unseen + _LEAST_ERROR)

    def marginals(self, variables: Ints, most_rows: int) -> tuple[Floats, float]:
        """Return the marginals of variables, given by number, end to end, and the error of the worst."""
        slots = self.model.slots_of(variables)
        marginals, error = self.upper[0][slots], self.upper[1]
        lower = ~self.model.is_upper[self.model.slots.owners[slots]]
        if lower.any():
            table = self.tabulated(variables[~self.model.is_upper[variables]], most_rows)
            sums, totals = table.predictions.sums(self.weights_in(table), table.batches[:, None], BATCHES + 1)
            means, spread = estimate(self.settled(table, sums, totals), totals)
            marginals[lower], error = np.minimum(means, 1), max(error, self._with_unseen(spread, table.precise))
        return marginals, error

    @cached_property
    def _split(self) -> tuple[Floats, Seen]:
        """By slot, the probability that a finding leaves no doubt about, or NaN; and the other findings on signs."""
        model, origin = self.model, self._origin
        known = origin._split[0].copy() if origin else np.full(len(model.slots.owners), np.nan)
        partial = dict(origin._split[1]) if origin else {}
        for name, likelihood in islice(self.seen.items(), len(origin.seen) if origin else 0, None):
            values = likelihood.tolist()
            if name in model.alone and values.count(0) == len(values) - 1:
                known[model.causes.start(name) :][: len(values)] = likelihood > 0
            elif name not in model.causes.root_of:
                partial[name] = likelihood
        return known, partial

    def known(self, table: Tabulated) -> Floats:
        """Return the probability of each column whose variable is observed, and NaN for the rest."""
        return self._split[0][table.slots]

    def settled(self, table: Tabulated, sums: Floats, totals: Floats) -> Floats:
        """Put what is observed in place of what was predicted."""
        known = self.known(table)
        return np.where(np.isnan(known), sums, totals[:, None] * known)

    @cached_property
    def _changes(self) -> float:
        """About how many states of signs a hypothesis changes. Linked pairs of causes have no sparse form."""
        if len(self.model.signs.pairs):
            return np.inf
        links = np.append(np.diff(self.model.signs.couplings.link_starts), 0)
        return 2 * float(links[self.found.hypotheses].sum()) / max(len(self.found.logs), 1)

    def tabulated(self, variables: Ints, most_rows: int) -> Tabulated:
        """Return predictions for these variables. The rows depend on the origin alone, never on who asked first."""
        partial, tables, found = self._split[1], self.origin._tables, self.origin.found
        key = variables.tobytes(), most_rows, tuple((name, row.tobytes()) for name, row in partial.items())
        table = tables.get(key)
        if table is None:
            slots = self.model.slots_of(variables)
            signs, changes = self.model.own_signs[variables], self.origin._changes
            sparse = changes * _SPARSE < len(slots) and (signs >= 0).all() and len(np.unique(signs)) == len(signs)
            room = max(_FEWEST_ROWS, int(_MOST_CELLS / max(2 * changes if sparse else len(slots), 1)))
            precise = found.complete and len(found.logs) <= room
            count = room if precise else min(room, most_rows)
            rows, log_chances, batches = thin(found.batches, found.logs + found.log_u, found.logs, count, 0.5)
            predictions: Predictions | SparsePredictions
            if sparse:
                predictions = SparsePredictions.of(self.model, found.hypotheses[rows], signs, partial)
            else:
                names = [self.model.slots.names[variable] for variable in variables.tolist()]
                predictions = Predictions(self.model, found.hypotheses[rows], names, partial, precise)
            if len(tables) >= _MOST_TABLES:
                tables.clear()
            table = tables[key] = Tabulated(rows, log_chances, batches, predictions, precise, slots)
        return table

    def weights_in(self, table: Tabulated) -> Floats:
        weights = self.weights[table.rows] * np.exp(-table.log_chances)
        return np.asarray(weights / weights.sum())
