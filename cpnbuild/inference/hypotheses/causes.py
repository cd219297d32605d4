"""The upper layer of a network, as independent sources, each at rest or showing one of its causes.

A source is a root with the diseases that hang from it, such as an exclusive group with its members. A cause is one
way for it to differ from rest, such as one disease at one severity. A hypothesis is a set of causes, at most one from
each source, and is stored as a row of their numbers, padded with -1.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from cpnbuild.errors import TooLarge
from cpnbuild.inference.evidence import Slots
from cpnbuild.tables import Floats, Ints, Logistic, NoisyMax

MOST_CAUSES = 100_000
MOST_EXPECTED = 25
"""The limit of the mean number of causes in a patient. The work grows as its cube."""
_WAYS_PER_STATE = 64
_Way = tuple[float, tuple[int, ...]]
"""A probability, and the slots of the states that differ from rest."""


class Causes:
    def __init__(self, slots: Slots) -> None:
        self._slots, network = slots, slots.network
        parents = {parent for variable in network.values() for parent in variable.parents}
        self.root_of: dict[str, str] = {}
        members: dict[str, list[str]] = {}
        for name in network.order:
            above = network[name].parents
            if not above and (name in parents or name in network.diseases):
                self.root_of[name], members[name] = name, []
            elif name in network.diseases:
                if len(above) > 1 or above[0] not in members:
                    raise TooLarge(f"the disease {name} depends on more than a group or one other root")
                self.root_of[name] = above[0]
                members[above[0]].append(name)
        self.rest = self._resting_states()
        """The state of each variable that no cause names, or -1 if every state has an effect."""
        ways = [self._ways(root, names) for root, names in members.items()]
        listed = [(source, *way) for source, each in enumerate(ways) for way in each if way[1]]
        if len(listed) > MOST_CAUSES:
            raise TooLarge(f"the diseases have more than {MOST_CAUSES:,} states in all")
        self.count = len(listed)
        self.source = np.array([source for source, _, _ in listed], np.int64)
        self.prior = np.array([prior for _, prior, _ in listed], np.float64)
        self.prior_at_rest = np.array([sum(prior for prior, facts in each if not facts) for each in ways], np.float64)
        if (1 - self.prior_at_rest[self.prior_at_rest > 0]).sum() > MOST_EXPECTED:
            raise TooLarge(f"by the prevalences, an average patient has more than {MOST_EXPECTED} diseases at once")
        fact_slots = np.array([slot for _, _, facts in listed for slot in facts], np.int64)
        self._fact_causes = np.repeat(np.arange(self.count), [len(facts) for _, _, facts in listed])
        self.having: dict[int, list[int]] = defaultdict(list)
        """The causes that put a variable in a state, by that state's slot."""
        for slot, cause in zip(fact_slots.tolist(), self._fact_causes.tolist(), strict=True):
            self.having[slot].append(cause)
        numbers = {root: number for number, root in enumerate(members)}
        self._source_of = {name: numbers[root] for name, root in self.root_of.items()}
        self._bounds = np.searchsorted(self.source, np.arange(len(members) + 1))
        self.slots = np.flatnonzero(np.array([name in self.root_of for name in network])[slots.owners])
        """The slots of the upper layer."""
        resting = np.array([self.start(name) + state for name, state in self.rest.items() if state >= 0], np.int64)
        self._resting, self._fact_places = self.slots.searchsorted(resting), self.slots.searchsorted(fact_slots)
        rests = np.full(len(network), -1)
        rests[slots.owners[resting]] = self._resting
        self._fact_rests = rests[slots.owners[fact_slots]]
        rng = np.random.default_rng(0)
        self.keys = rng.integers(1, 2**63, self.count)
        """Random numbers, whose exclusive or identifies a hypothesis."""
        self._lay_out_diseases(rng)

    def start(self, name: str) -> int:
        return int(self._slots.starts[self._slots.numbers[name]])

    def _resting_states(self) -> dict[str, int]:
        network, active = self._slots.network, set[tuple[str, int]]()
        for variable in network.values():
            table = variable.table
            if variable.name in self.root_of:
                continue
            if isinstance(table, Logistic):
                active.update((variable.parents[axis], state) for axis, state in table.when.reshape(-1, 2).tolist())
            elif isinstance(table, NoisyMax):
                active.update((variable.parents[axis], state) for axis, state, _ in effects_of(table))
        rest = {}
        for name in self.root_of:
            variable, role = network[name], network.diseases.get(name)
            states = map(variable.index, role.normal) if role else np.argsort(-variable.table.dense(), kind="stable")
            rest[name] = next((int(state) for state in states if (name, state) not in active), -1)
        return rest

    def _ways(self, root: str, members: list[str]) -> list[_Way]:
        network, prior = self._slots.network, self._slots.network[root].table.dense()

        def fact(name: str, state: int) -> tuple[int, ...]:
            return () if state == self.rest[name] else (self.start(name) + state,)

        ways = {state: [(float(prior[state]), fact(root, state))] for state in np.flatnonzero(prior).tolist()}
        for name in members:
            rows = network[name].table.dense()
            stirred = np.flatnonzero((rows * (np.arange(rows.shape[1]) != self.rest[name])).any(axis=1))
            for state in (state for state in stirred.tolist() if state in ways):
                own = [(chance, fact(name, index)) for index, chance in enumerate(rows[state].tolist()) if chance]
                ways[state] = [(p * q, facts + more) for p, facts in ways[state] for q, more in own]
                if len(ways[state]) > _WAYS_PER_STATE:
                    raise TooLarge(f"too many diseases depend on {root} without excluding each other")
        total = math.fsum(chance for each in ways.values() for chance, _ in each)
        return [(chance / total, facts) for each in ways.values() for chance, facts in each]

    def _lay_out_diseases(self, rng: np.random.Generator) -> None:
        network = self._slots.network
        shown: list[list[int]] = [[] for _ in range(self.count)]
        self.pattern_keys = np.zeros(self.count + 1, np.int64)
        """Like `keys`, for the presence of the diseases of weight above 0. The last is for padding."""
        for number, (name, role) in enumerate(network.diseases.items()):
            key = rng.integers(1, 2**63) if role.weight > 0 else 0
            for slot, state in enumerate(network[name].states, self.start(name)):
                for cause in () if state in role.normal else self.having.get(slot, ()):
                    shown[cause].append(number)
                    self.pattern_keys[cause] ^= key
        self.diseases = np.full((self.count + 1, max(map(len, shown), default=0)), -1)
        """The diseases present under each cause, padded with -1. The last row is for padding."""
        for cause, numbers in enumerate(shown):
            self.diseases[cause, : len(numbers)] = numbers
        self.are_patterns = len(np.unique(self.pattern_keys)) == self.count + 1
        """Whether different hypotheses are always different disease patterns."""

    def weights(self, likelihoods: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """Return ln(prior times likelihood) of each cause, and of each source at rest."""
        with np.errstate(divide="ignore"):
            causes, at_rest = np.log(self.prior), np.log(self.prior_at_rest)
            for name, likelihood in likelihoods.items():
                source, logs = self._source_of[name], np.log(likelihood)
                first, last = self._bounds[source : source + 2]
                causes[first:last] += logs[self.states(name, np.arange(first, last)[:, None])]
                at_rest[source] += logs[self.rest[name]]
        return causes, at_rest

    def states(self, name: str, hypotheses: Ints) -> Ints:
        """Return the state of one variable under each hypothesis."""
        named = np.full(self.count + 1, -1)
        for state in range(len(self._slots.network[name].states)):
            named[self.having.get(self.start(name) + state, [])] = state
        states = named[hypotheses].max(axis=1, initial=-1)
        return np.where(states < 0, self.rest[name], states)

    def marginals(self, weights: Floats, totals: Floats) -> Floats:
        """Turn a column of weights for each cause into a column for each of `slots`."""
        sums, shown = np.zeros((len(self.slots), len(totals))), weights.T[self._fact_causes]
        np.add.at(sums, self._fact_places, shown)
        left = np.tile(totals, (len(self.slots), 1))
        np.subtract.at(left, self._fact_rests[self._fact_rests >= 0], shown[self._fact_rests >= 0])
        sums[self._resting] = np.where(left > 1e-13 * totals, left, 0)[self._resting]  # less is a rounding error
        return sums.T


def effects_of(table: NoisyMax) -> list[tuple[int, int, int]]:
    """Return (parent, state, row of `effects`) for each state of a parent that can raise the variable."""
    rows = np.flatnonzero(table.effects[:, 1:].any(axis=1))
    axes = np.searchsorted(table.starts, rows, side="right") - 1
    return list(zip(axes.tolist(), (rows - table.starts[axes]).tolist(), rows.tolist(), strict=True))
