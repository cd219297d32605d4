"""The differential diagnosis of one patient, and the best tests to do next."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cpnbuild.diagnosis.beliefs import Beliefs
from cpnbuild.diagnosis.clinic import Clinic, Model
from cpnbuild.diagnosis.policies import check_weight, ranking
from cpnbuild.network import Findings, Network


class NextTest(NamedTuple):
    test: str
    gain: float
    """Expected information about the diseases, in nats, averaged by their weights."""
    cost: float


class Candidate(NamedTuple):
    """What a disease is most likely to be like, if it is present."""

    variable: str
    state: str
    probability: float


@dataclass(frozen=True)
class Diagnosis:
    network: Network
    diseases: dict[str, float]
    """P(present), likeliest first."""
    next_tests: list[NextTest]
    """Every test still on offer, best first."""
    kinds: dict[str, list[Candidate]]
    """For the leading diseases that have severities or details: the likeliest of each, given that it is present."""
    log_evidence: float
    exact: bool
    error: float


def diagnose(model: Model, findings: Findings | None = None, *, lambda_c: float = 0.0, leading: int = 10) -> Diagnosis:
    """Return the differential and the next tests, which are ranked by gain less `lambda_c` times cost.

    >>> import cpnbuild
    >>> diagnosis = diagnose(cpnbuild.load("clinic"), {"fever": "present", "cough": "present"})
    >>> next(iter(diagnosis.diseases)), diagnosis.next_tests[0].test
    ('flu', 'crp')
    """
    check_weight("lambda_c", lambda_c)
    clinic = Clinic(model)
    beliefs = Beliefs(clinic, findings or {})
    order = np.argsort(-beliefs.presence, kind="stable").tolist()
    tests = (
        ranking(beliefs.gains - lambda_c * beliefs.costs, beliefs.untested) if clinic.tests and clinic.diseases else []
    )
    return Diagnosis(
        clinic.network,
        {clinic.diseases[number]: float(beliefs.presence[number]) for number in order},
        [
            NextTest(clinic.tests[number], float(beliefs.gains[number]), float(beliefs.costs[number]))
            for number in tests
        ],
        _kinds(beliefs, [number for number in order[:leading] if beliefs.presence[number] > 0]),
        beliefs.posterior.log_evidence,
        beliefs.posterior.exact,
        beliefs.posterior.error,
    )


def _kinds(beliefs: Beliefs, numbers: list[int]) -> dict[str, list[Candidate]]:
    clinic, kinds = beliefs.clinic, {}
    for number in numbers:
        name, present = clinic.diseases[number], clinic.present[number]
        about = [*[name] * (len(present[name]) > 1), *clinic.network.diseases[name].details]
        if about:
            variables = [clinic.network[each] for each in about]
            _, (marginals,) = clinic.engine.given_each(beliefs.findings, [present], about)
            rows = np.split(marginals, np.cumsum([len(variable.states) for variable in variables])[:-1])
            kinds[name] = [
                Candidate(variable.name, variable.states[row.argmax()], float(row.max()))
                for variable, row in zip(variables, rows, strict=True)
            ]
    return kinds
