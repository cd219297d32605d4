"""Synthetic patients, drawn from the model."""

from __future__ import annotations

import numpy as np

from cpnbuild.inference import Engine
from cpnbuild.network import Findings, Network
from cpnbuild.tables import Floats, Ints


def sample_patient(engine: Engine, rng: np.random.Generator, findings: Findings | None = None) -> dict[str, str]:
    """Return the state of every variable in one patient, drawn from those who have these findings."""
    network = engine.network
    known = {network[name].name: finding for name, finding in (findings or {}).items()}
    # The findings say nothing more about a variable once all their ancestors are drawn.
    informed = ancestors(network, list(known))
    drawn: dict[str, Ints] = {}
    for name in sorted(network.order, key=lambda name: name not in informed):
        variable = network[name]
        row = variable.table.rows([drawn[parent] for parent in variable.parents])
        uncertain = name in informed and np.count_nonzero(row) > 1
        drawn[name] = draw(engine.posterior(known, [name]).array(name) if uncertain else row, rng.random(()))
        if uncertain and not (variable.scale and name in known):  # a measurement must stay one, for the norms it moves
            known[name] = variable.states[drawn[name]]
    return {name: network[name].states[drawn[name]] for name in network}


def draw(rows: Floats, uniform: Floats) -> Ints:
    """Return a state for each uniform number. A state of probability 0 is never drawn, even if the row sums short."""
    totals = np.cumsum(rows, axis=-1)
    return np.asarray((totals <= uniform[..., None] * totals[..., -1:]).sum(axis=-1))


def ancestors(network: Network, names: list[str]) -> set[str]:
    """Return these variables and all that they depend on."""
    found = set(names)
    for name in reversed(network.order):
        if name in found:
            found.update(network[name].parents)
    return found
