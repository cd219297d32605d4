"""Simulated work-ups (Ramezanpour and Mashaghi 2018)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from cpnbuild.diagnosis.beliefs import Beliefs
from cpnbuild.diagnosis.clinic import NO_ROLES, Clinic, Model
from cpnbuild.diagnosis.patients import sample_patient
from cpnbuild.diagnosis.policies import best, check_weight
from cpnbuild.errors import CpnError
from cpnbuild.network import Finding, Findings, Network, read_findings


@dataclass(frozen=True)
class Strategy:
    lambda_c: float = 0.0
    steps: int = 10

    def __post_init__(self) -> None:
        check_weight("lambda_c", self.lambda_c)
        check_weight("steps", self.steps)


@dataclass(frozen=True)
class WorkUpStep:
    test: str
    value: Finding
    """The result as the patient's record gives it: a state or a measurement."""
    cost: float
    diseases: dict[str, float]


@dataclass(frozen=True)
class WorkUp:
    network: Network
    start: dict[str, float]
    steps: list[WorkUpStep]
    skipped: list[str]
    """Tests that the policy chose but the patient has no result for."""
    truth: dict[str, bool]
    """Whether the patient has each disease, where that is known."""
    synthetic: bool
    exact: bool


def simulate(
    model: Model,
    findings: Findings | None = None,
    patient: Findings | None = None,
    strategy: Strategy | None = None,
    seed: int = 0,
) -> WorkUp:
    """Order tests one at a time, starting from the findings, and take each result from the patient (Diags-I).

    With no patient, one is drawn from those whom the model expects to have the findings.
    """
    clinic, strategy = Clinic(model), strategy or Strategy()
    if not clinic.diseases:
        raise CpnError(NO_ROLES)
    network, synthetic = clinic.network, patient is None
    beliefs = Beliefs(clinic, findings or {})
    start = _named(beliefs)
    if patient is None:
        patient = sample_patient(clinic.engine, np.random.default_rng(seed), findings)
    record = {network[name].name: value for name, value in patient.items()}
    states = _states(network, record, {} if synthetic else beliefs.findings)
    steps: list[WorkUpStep] = []
    skipped: list[int] = []
    while len(steps) < strategy.steps:
        allowed = beliefs.untested.copy()
        allowed[skipped] = False
        if not allowed.any():
            break
        number = best(beliefs.gains - strategy.lambda_c * beliefs.costs, allowed)
        test, cost = clinic.tests[number], float(beliefs.costs[number])
        if test in states:
            beliefs = beliefs.after(test, states[test])
            steps.append(WorkUpStep(test, record[test], cost, _named(beliefs)))
        else:
            skipped.append(number)
    truth = {name: states[name] not in role.normal for name, role in network.diseases.items() if name in states}
    return WorkUp(network, start, steps, [clinic.tests[n] for n in skipped], truth, synthetic, beliefs.posterior.exact)


def _named(beliefs: Beliefs) -> dict[str, float]:
    return dict(zip(beliefs.clinic.diseases, beliefs.presence.tolist(), strict=True))


def _states(network: Network, record: Findings, findings: Findings) -> dict[str, str]:
    """Return the state of each variable in a patient's record, which must agree with the first findings."""
    given = {network[name].name: value for name, value in findings.items()}
    recorded, first = read_findings(network, {**given, **record}), read_findings(network, {**record, **given})
    states = {}
    for name in record:
        state, seen = recorded[name], first[name]
        if not isinstance(state, int):
            raise CpnError(f"the patient's {name} must be one state or measurement")
        if (seen != state) if isinstance(seen, int) else not seen[state]:
            raise CpnError(f"{name} is {given[name]} in the findings, but {record[name]} in the patient's record")
        states[name] = network[name].states[state]
    return states
