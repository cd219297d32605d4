"""A network's diseases and the tests on offer, laid out as arrays for the policies."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from cpnbuild.inference import Engine
from cpnbuild.network import Network
from cpnbuild.tables import Floats, Ints

Model = Network | Engine
"""A network, or an engine compiled for one, which saves compiling it again."""
NO_ROLES = (
    "This model does not say which variables are diseases and which are tests; "
    "a site file with a NetworkFile block can (see: cpnbuild features NetworkFile Target Test)"
)


class Clinic:
    """Arrays over `tests` have one entry for each test; arrays over results have the tests' states end to end."""

    def __init__(self, model: Model) -> None:
        self.engine = model if isinstance(model, Engine) else Engine(model)
        self.network = network = self.engine.network
        self.diseases = tuple(network.diseases)
        self.tests = tuple(name for name, role in network.tests.items() if role.available)
        self.test_numbers = {name: number for number, name in enumerate(self.tests)}
        weights = np.array([role.weight for role in network.diseases.values()])
        self.weights: Floats = weights / weights.sum() if weights.any() else weights
        self.starts = self._starts(self.tests)
        """Where each test's results start, and where the last ends."""
        self._disease_starts = self._starts(self.diseases)
        self._abnormal = np.array(
            [state not in role.normal for name, role in network.diseases.items() for state in network[name].states]
        )
        roles = [network.tests[name] for name in self.tests]
        self._costs = np.array([role.cost for role in roles])
        self._repeat_costs = np.array([role.cost if role.repeat_cost is None else role.repeat_cost for role in roles])
        self._groups: dict[str, list[int]] = {}
        for number, role in enumerate(roles):
            self._groups.setdefault(role.group, []).append(number)

    def _starts(self, names: Iterable[str]) -> Ints:
        return np.cumsum([0, *(len(self.network[name].states) for name in names)])

    @cached_property
    def present(self) -> list[dict[str, tuple[str, ...]]]:
        """For each disease, the finding that it is present."""
        return [
            {name: tuple(state for state in self.network[name].states if state not in role.normal)}
            for name, role in self.network.diseases.items()
        ]

    def presence(self, disease_marginals: Floats) -> Floats:
        """Return P(present) for each disease, from their marginals end to end."""
        return np.minimum(_sums(disease_marginals * self._abnormal, self._disease_starts), 1.0)

    def by_test(self, over_results: Floats) -> Floats:
        """Sum the last axis over each test's results."""
        return _sums(over_results, self.starts)

    def costs(self, done: Iterable[str]) -> Floats:
        """Return each test's cost, given the variables already observed."""
        costs = self._costs.copy()
        for group in {role.group for name in done if (role := self.network.tests.get(name))} - {""}:
            members = self._groups.get(group, [])
            costs[members] = self._repeat_costs[members]
        return costs


def _sums(values: Floats, starts: Ints) -> Floats:
    return np.add.reduceat(values, starts[:-1], axis=-1) if len(starts) > 1 else values
