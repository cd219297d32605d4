"""An engine with some findings entered: every question that a test-choosing policy may ask.

A disease pattern says of each disease whether it is present. The answers here rest on `Engine.given_each` alone, so
they hold for any network. A method that lists hypotheses has quicker ones, and overrides them.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from cpnbuild.inference.posterior import Posterior
from cpnbuild.network import Findings
from cpnbuild.tables import Floats, Ints

if TYPE_CHECKING:
    from cpnbuild.inference.engine import Engine

MOST_PATTERNS = 256
_PATTERNS_AT_ONCE = 32
_NEGLIGIBLE = 1e-3
"""Patterns are listed until those left have less than this probability together."""


class ByDisease(NamedTuple):
    """Predictions of test results. An axis of results has the tests' states end to end."""

    overall: Floats
    """P(result | findings)."""
    diseases: Ints
    """Indices into `network.diseases`. Diseases too unlikely to matter may be left out."""
    chances: Floats
    """P(disease present | findings), for each of those."""
    results: Floats
    """P(result | findings, disease present), with a row for each of those."""


class Conditioned:
    """The answers for one set of findings. It never changes: `after` returns another."""

    def __init__(self, engine: Engine, findings: Findings) -> None:
        self.engine, self.findings = engine, findings
        self._listed: dict[tuple[str, ...], tuple[Floats, Floats]] = {}

    def after(self, name: str, state: str) -> Conditioned:
        """Return the answers with one more finding, on a variable that has none yet."""
        return Conditioned(self.engine, {**self.findings, name: state})

    def posterior(self, targets: Sequence[str]) -> Posterior:
        return self.engine.posterior(self.findings, targets)

    @cached_property
    def diseases(self) -> Posterior:
        return self.posterior(self.engine.roles.diseases)

    @cached_property
    def presence(self) -> Floats:
        """P(present) for each disease."""
        return self.engine.roles.presence(self.diseases.concatenated(self.engine.roles.diseases))

    def by_disease(self, tests: tuple[str, ...]) -> ByDisease:
        chances, results = self.engine.given_each(self.findings, [{}, *self.engine.roles.present], tests)
        return ByDisease(results[0], np.arange(len(chances) - 1), chances[1:], results[1:])

    def log_best(self) -> float:
        """Return the highest ln P(pattern, findings) over disease patterns."""
        return self.diseases.log_evidence + math.log(max(self._patterns(())[0].max(), math.ulp(0)))

    def log_best_after(self, tests: tuple[str, ...]) -> Floats:
        """Return, for each result, the highest ln P(pattern, findings, result) over disease patterns."""
        chances, results = self._patterns(tests)
        best = np.maximum((chances[:, None] * results).max(axis=0), math.ulp(0))
        return np.asarray(self.diseases.log_evidence + np.log(best))

    def pattern_information(self, tests: tuple[str, ...]) -> Floats:
        """Return each result's share of its test's mutual information with the disease pattern, in nats.

        The patterns that are not listed count as one, which can only understate it.
        """
        chances, results = self._patterns(tests)
        overall, joint = self.posterior(tests).concatenated(tests), chances[:, None] * results
        rest = divergence(np.maximum(overall - joint.sum(axis=0), 0), (1 - chances.sum()) * overall)
        return np.asarray(divergence(joint, chances[:, None] * overall).sum(axis=0) + rest)

    def _patterns(self, tests: tuple[str, ...]) -> tuple[Floats, Floats]:
        """Return the probabilities of the likeliest patterns, and the results' given each. Weight 0 is left out."""
        if tests not in self._listed:
            roles = self.engine.roles
            counted = np.flatnonzero(roles.weights > 0).tolist()
            candidates = _likeliest_if_independent(self.presence[counted])
            answers: list[tuple[Floats, Floats]] = []
            while batch := list(islice(candidates, _PATTERNS_AT_ONCE)):
                conditions = [roles.pattern(zip(counted, pattern, strict=True)) for pattern in batch]
                answers.append(self.engine.given_each(self.findings, conditions, tests))
                covered = sum(chances.sum() for chances, _ in answers)
                if covered > 1 - _NEGLIGIBLE or len(answers) * _PATTERNS_AT_ONCE >= MOST_PATTERNS:
                    break
            self._listed[tests] = (
                np.concatenate([each[0] for each in answers]),
                np.vstack([each[1] for each in answers]),
            )
        return self._listed[tests]


def _likeliest_if_independent(presence: Floats) -> Iterator[list[bool]]:
    """Yield patterns in the order that they would have if the diseases were independent."""
    open_ones = np.flatnonzero((presence > 0) & (presence < 1))
    costs = np.abs(np.log(presence[open_ones]) - np.log1p(-presence[open_ones]))
    order, steps = open_ones[np.argsort(costs, kind="stable")].tolist(), np.sort(costs).tolist()
    likeliest: list[bool] = (presence > 0.5).tolist()
    queue: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    while queue:
        cost, flips = heapq.heappop(queue)
        pattern = likeliest.copy()
        for flip in flips:
            pattern[order[flip]] ^= True
        yield pattern
        if (following := flips[-1] + 1 if flips else 0) < len(order):
            heapq.heappush(queue, (cost + steps[following], (*flips, following)))
            if flips:
                heapq.heappush(queue, (cost + steps[following] - steps[flips[-1]], (*flips[:-1], following)))


def divergence(joint: Floats, product: Floats) -> Floats:
    """Return each cell's term of a mutual information."""
    usable = (joint > 0) & (product > 0)
    return np.asarray(joint * np.log(np.divide(joint, product, out=np.ones_like(joint), where=usable)))
