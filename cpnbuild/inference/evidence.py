"""Findings and targets as numbers. Every state of every variable has a slot, in the order of the network."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cpnbuild.network import Finding, Findings, Network, read_findings
from cpnbuild.tables import Floats, Ints


class Evidence(NamedTuple):
    """The slots of the states that were observed, and likelihoods by the first slot of their variable."""

    observed: Ints
    likelihoods: Mapping[int, Floats]


class Targets:
    """Variables that are asked about, and where the marginal of each lies when they stand end to end."""

    def __init__(self, network: Network, numbers: Mapping[str, int], names: Iterable[str]) -> None:
        self.network = network
        self.spans: dict[str, tuple[int, int]] = {}
        self.width = 0
        variables = [network[name] for name in names]
        for variable in variables:
            self.spans[variable.name] = self.width, self.width + len(variable.states)
            self.width += len(variable.states)
        self.variables = np.array([numbers[variable.name] for variable in variables], np.int64)
        self.columns: dict[tuple[str, ...], Ints] = {}
        """The places of the marginals of each selection that was asked for lately."""


class Slots:
    """Numbers the states of a network, and reads findings in those terms."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self.names = tuple(network)
        self.numbers = {name: number for number, name in enumerate(network)}
        sizes = [len(variable.states) for variable in network.values()]
        starts = [0, *accumulate(sizes)]
        self.starts = np.array(starts, np.int64)
        self.owners = np.repeat(np.arange(len(sizes)), sizes)
        self._start = dict(zip(network, starts, strict=False))
        self._traits = network.traits
        # A trait changes how other findings are read, so it never takes the short cut.
        self._plain: dict[tuple[str, object], int] = {
            (name, state): slot
            for name, variable in network.items()
            if name not in self._traits
            for slot, state in enumerate(variable.states, self._start[name])
        }

    def firsts(self, names: Sequence[str]) -> Ints:
        """Return the first slot of each variable."""
        return np.fromiter(map(self._start.__getitem__, names), np.int64, len(names))

    def read(self, findings: Findings, background: Findings | None = None) -> Evidence:
        """Return findings as evidence. Measurements are corrected for traits, whether given here or in `background`."""
        try:
            return Evidence(np.fromiter(map(self._plain.__getitem__, findings.items()), np.int64, len(findings)), {})
        except (KeyError, TypeError):
            pass
        borrowed = self._traits_in(background) if background and self._traits else {}
        for name in self._traits_in(findings) if borrowed else ():
            borrowed.pop(name, None)
        observed, likelihoods = [], {}
        for name, observation in read_findings(self.network, {**borrowed, **findings}).items():
            if name in borrowed:
                continue
            if isinstance(observation, int):
                observed.append(self._start[name] + observation)
            else:
                likelihoods[self._start[name]] = observation
        return Evidence(np.array(observed, np.int64), likelihoods)

    def _traits_in(self, findings: Findings) -> dict[str, Finding]:
        named = ((self.network[name].name, finding) for name, finding in findings.items())
        return {name: finding for name, finding in named if name in self._traits}

    def events(self, conditions: Sequence[Evidence]) -> tuple[Ints, NDArray[np.bool_]] | None:
        """Return each condition's variable, or -1, and the states that it allows. None if one says more than that."""
        variables = np.full(len(conditions), -1)
        holds = np.zeros((len(conditions), np.diff(self.starts).max()), np.bool_)
        for number, (observed, likelihoods) in enumerate(conditions):
            if len(observed) + len(likelihoods) > 1 or not all(
                {*row.tolist()} <= {0, 1} for row in likelihoods.values()
            ):
                return None
            for slot in observed.tolist():
                variables[number] = self.owners[slot]
                holds[number, slot - self.starts[self.owners[slot]]] = True
            for slot, row in likelihoods.items():
                variables[number], holds[number, : len(row)] = self.owners[slot], row
        return variables, holds

    def restricted(self, evidence: Evidence, variables: list[int]) -> Evidence:
        """Return the part of the evidence that is about these variables."""
        chosen = np.zeros(len(self.names), np.bool_)
        chosen[variables] = True
        likelihoods = {slot: row for slot, row in evidence.likelihoods.items() if chosen[self.owners[slot]]}
        return Evidence(evidence.observed[chosen[self.owners[evidence.observed]]], likelihoods)
