"""Findings that hardly occur without a cause, which make a hypothesis look hopeless until it explains them all."""

import numpy as np
import pytest

import cpnbuild
from cpnbuild import Engine


def site(baseline, combine):
    """One rare disease explains four signs, and so do any four common ones that have a sign each."""
    rng = np.random.default_rng(0)
    lines = [f"Sign s{sign} {{ baseline = {baseline}, combine = {combine} }}" for sign in range(4)]
    lines.append("Disease rare { prevalence = 1e-6 }")
    lines.append("InteractionFactor all { diseases = [rare], signs = { s0: 0.8, s1: 0.8, s2: 0.8, s3: 0.8 } }")
    for number in range(72):
        lines.append(f"Disease d{number} {{ prevalence = {rng.choice([0.005, 0.02])} }}")
        signs = f"s{number % 4}: {rng.uniform(0.2, 0.9):.2f}" if number < 48 else "other: 0.5"
        lines.append(f"InteractionFactor f{number} {{ diseases = [d{number}], signs = {{ {signs} }} }}")
    return "\n".join([*lines, "Sign other { baseline = 0.1, combine = noisy_or }"])


@pytest.mark.parametrize(("baseline", "combine"), [(0, "noisy_or"), (1e-7, "noisy_or"), (1e-8, "logistic")])
def test_several_common_diseases_are_not_hidden_by_one_rare_one(write, baseline, combine):
    network, findings = cpnbuild.load(write(site(baseline, combine))), {f"s{sign}": "present" for sign in range(4)}
    exact = Engine(network, method="junction-tree").posterior(findings, network.diseases)
    answer = Engine(network, method="hypotheses").posterior(findings, network.diseases)
    error = np.abs(answer.concatenated(network.diseases) - exact.concatenated(network.diseases)).max()
    assert error <= min(0.01, answer.error)
    assert answer.log_evidence == pytest.approx(exact.log_evidence, abs=0.02)
