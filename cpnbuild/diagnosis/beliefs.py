"""What is believed at one point of a work-up. Each quantity is computed when a policy first asks for it."""

from __future__ import annotations

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from cpnbuild.diagnosis.clinic import Clinic
from cpnbuild.inference import Posterior
from cpnbuild.network import Findings
from cpnbuild.tables import Floats


class Beliefs:
    def __init__(self, clinic: Clinic, findings: Findings) -> None:
        self.clinic, self.findings = clinic, findings

    def after(self, test: str, state: str) -> Beliefs:
        return Beliefs(self.clinic, {**self.findings, test: state})

    @cached_property
    def observed(self) -> list[str]:
        return [self.clinic.network[name].name for name in self.findings]

    @cached_property
    def untested(self) -> NDArray[np.bool_]:
        numbers = self.clinic.test_numbers
        untested = np.ones(len(numbers), dtype=np.bool_)
        untested[[numbers[name] for name in self.observed if name in numbers]] = False
        return untested

    @cached_property
    def costs(self) -> Floats:
        return self.clinic.costs(self.observed)

    @cached_property
    def posterior(self) -> Posterior:
        return self.clinic.engine.posterior(self.findings, self.clinic.diseases)

    @cached_property
    def presence(self) -> Floats:
        """P(present) for each disease."""
        return self.clinic.presence(self.posterior.concatenated(self.clinic.diseases))

    @cached_property
    def gains(self) -> Floats:
        """For each test, its mutual information with each disease's presence, in nats, averaged by disease weight."""
        clinic = self.clinic
        chances, results = clinic.engine.given_each(self.findings, [{}, *clinic.present], clinic.tests)
        overall, present = results[0], chances[1:, None] * results[1:]
        absent = np.maximum(overall - present, 0)
        information = _divergence(present, chances[1:, None] * overall)
        information += _divergence(absent, (1 - chances[1:, None]) * overall)
        return np.maximum(clinic.by_test(clinic.weights @ information), 0)


def _divergence(joint: Floats, product: Floats) -> Floats:
    usable = (joint > 0) & (product > 0)
    return joint * np.log(np.divide(joint, product, out=np.ones_like(joint), where=usable))
