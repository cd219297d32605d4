"""The questions that policies ask, answered from one set of hypotheses that serves for several findings in a row."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from cpnbuild.inference.compiled import kernel
from cpnbuild.inference.conditioned import ByDisease, Conditioned, divergence
from cpnbuild.inference.hypotheses.layers import identities
from cpnbuild.inference.hypotheses.likelihood import Cells
from cpnbuild.inference.hypotheses.method import TARGET_ERROR, Hypotheses
from cpnbuild.inference.hypotheses.sets import highest, sum_rows
from cpnbuild.inference.hypotheses.weighing import Tabulated, Weighing
from cpnbuild.inference.posterior import Posterior
from cpnbuild.network import Findings
from cpnbuild.tables import Floats, Ints

if TYPE_CHECKING:
    from cpnbuild.inference.engine import Engine

MOST_REUSES = 10
_ROWS = 4_000
"""About how many hypotheses predict the tests."""
_MOST_DISEASES = 256
_ERROR_GROWTH = 1.5
# A finding of probability p can raise what the set left out by a factor of 1 / p.
_SURPRISING = math.log(0.05)
_SURPRISING_TOGETHER = math.log(2e-4)


class Weighed(Conditioned):
    def __init__(
        self, engine: Engine, findings: Findings, method: Hypotheses, weighing: Weighing | None = None
    ) -> None:
        super().__init__(engine, findings)
        self._method, self._model = method, method.model
        self._weighing = weighing or method.weighing(self._model.seen(self._model.slots.read(findings)))
        if self._weighing.log_evidence == -math.inf:
            engine.posterior(findings, ())  # raises the error that names the findings in conflict

    def after(self, name: str, state: str) -> Weighed:
        return Weighed(self.engine, {**self.findings, name: state}, self._method, self._reused(name, state))

    def _reused(self, name: str, state: str) -> Weighing | None:
        """Return this set with one more finding, if it is still good enough."""
        model, before = self._model, self._weighing
        if not self._method.reusable or name not in model.alone or name in before.seen or name in model.traits:
            return None
        origin, complete = before.origin, before.is_whole
        if not complete and len(before.seen) - len(origin.seen) >= MOST_REUSES:
            return None
        after = before.times(model.seen(model.slots.read({name: state}, self.findings)))
        if complete:
            return after if after.log_evidence - origin.log_evidence > -500 else None
        expected = after.log_evidence > max(
            before.log_evidence + _SURPRISING, origin.log_evidence + _SURPRISING_TOGETHER
        )
        return after if expected and after.upper[1] <= _ERROR_GROWTH * max(TARGET_ERROR, origin.upper[1]) else None

    def posterior(self, targets: Sequence[str]) -> Posterior:
        asked = self.engine.targets(targets)
        marginals, error = self._weighing.marginals(asked.variables, _ROWS)
        return Posterior(asked, marginals, self._weighing.log_evidence, not error, error)

    def _table(self, tests: tuple[str, ...]) -> tuple[Tabulated, Floats]:
        table = self._weighing.tabulated(self.engine.targets(tests).variables, _ROWS)
        return table, self._weighing.weights_in(table)

    def by_disease(self, tests: tuple[str, ...]) -> ByDisease:
        """All the figures come from the same hypotheses, so that they agree with each other."""
        table, weights = self._table(tests)
        diseases = np.sort(highest(self.presence * (self.engine.roles.weights + 1e-12), _MOST_DISEASES))
        groups = np.full(len(self.presence) + 1, -1)
        groups[diseases] = np.arange(1, len(diseases) + 1)
        present = self._model.causes.diseases[self._weighing.found.hypotheses[table.rows]].reshape(len(weights), -1)
        everyone = np.zeros((len(weights), 1), np.int64)
        sums, totals = table.predictions.sums(weights, np.hstack([everyone, groups[present]]), len(diseases) + 1)
        met = np.flatnonzero(totals[1:] > 0)
        sums = self._weighing.settled(table, sums, totals)
        return ByDisease(sums[0], diseases[met], np.minimum(totals[1:][met], 1), sums[1:][met] / totals[1:][met, None])

    def _pattern_of(self, hypotheses: Ints) -> tuple[Ints, int]:
        keys, numbers = np.unique(identities(self._model.causes.pattern_keys[:-1], hypotheses), return_inverse=True)
        return numbers, len(keys)

    def _by_pattern(self, table: Tabulated, weights: Floats) -> tuple[Floats, Floats]:
        """Return P(pattern, result | findings) and P(pattern | findings)."""
        numbers, count = self._pattern_of(self._weighing.found.hypotheses[table.rows])
        return table.predictions.sums(weights, numbers[:, None], count)

    def log_best(self) -> float:
        weighing = self._weighing
        if self._model.causes.are_patterns:
            return float(weighing.found.logs.max())
        chances = np.bincount(self._pattern_of(weighing.found.hypotheses)[0], weighing.weights)
        return weighing.log_evidence + math.log(chances.max())

    def log_best_after(self, tests: tuple[str, ...]) -> Floats:
        (table, weights), weighing = self._table(tests), self._weighing
        if self._model.causes.are_patterns:
            best = _highest_products(table.predictions.table, np.exp(weighing.found.logs[table.rows] - self.log_best()))
            best *= math.exp(self.log_best() - weighing.log_evidence)
        else:
            best = self._by_pattern(table, weights)[0].max(axis=0)
        known = weighing.known(table)
        best = np.where(np.isnan(known), best, known * math.exp(self.log_best() - weighing.log_evidence))
        return weighing.log_evidence + np.log(np.maximum(best, math.ulp(0)))

    def pattern_information(self, tests: tuple[str, ...]) -> Floats:
        table, weights = self._table(tests)
        if self._model.causes.are_patterns:
            everyone = np.zeros((len(weights), 1), np.int64)
            overall = table.predictions.sums(weights, everyone, 1)[0][0]
            within = sum_rows(table.predictions.negative_entropies, weights, everyone, 1)[0]
            shares = within - divergence(overall, np.ones_like(overall))
        else:
            joint, chances = self._by_pattern(table, weights)
            shares = divergence(joint, chances[:, None] * joint.sum(axis=0)).sum(axis=0)
        return np.where(np.isnan(self._weighing.known(table)), shares, 0.0)


@kernel
def _highest_products(table: Cells, factors: Floats) -> Floats:
    """Return the highest of each column, with each row multiplied by its factor. No cell is above 1."""
    best, lowest = np.zeros(table.shape[1]), 0.0
    for h in range(len(table)):
        if factors[h] > lowest:
            for column in range(len(best)):
                best[column] = max(best[column], factors[h] * table[h, column])
            if h % 16 == 0 and len(best):
                lowest = best.min()
    return best
