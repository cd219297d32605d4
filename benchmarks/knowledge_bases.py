"""Synthetic knowledge bases: a few signs have very many causes, and most have few. Every number is invented."""

from pathlib import Path

import numpy as np

import cpnbuild
from cpnbuild_features import FrequencyTable, KnowledgeBase


def synthetic(diseases, signs, links, exclusive=False, expected=2.0, seed=0, baseline=0.002):
    """Return a network in which the average patient has `expected` diseases, or one if they are exclusive."""
    rng = np.random.default_rng(seed)
    popularity = 1 / (np.arange(signs) + 1 + signs / 200)
    drawn = rng.choice(signs, links, p=popularity / popularity.sum()) * diseases + rng.integers(diseases, size=links)
    sign_of, disease_of = np.divmod(np.unique(drawn), diseases)
    names, shares = [f"d{number}" for number in range(diseases)], rng.lognormal(0, 1, diseases)
    shares = np.minimum(shares / shares.sum() * (1 if exclusive else expected), 1 if exclusive else 0.6)
    frequencies = rng.choice([0.025, 0.2, 0.5, 0.8, 0.985], len(sign_of), p=[0.25, 0.35, 0.25, 0.1, 0.05])
    prevalences = dict(zip(names, shares.tolist(), strict=True))
    table = FrequencyTable(
        names, [f"s{number}" for number in range(signs)], disease_of, sign_of, frequencies, prevalences
    )

    class Synthetic(KnowledgeBase):
        def table(self):
            return table

    return cpnbuild.build([Synthetic(name="cause", file=Path(), exclusive=exclusive, baseline=baseline)])


def patients(network, count, present, absent, seed=0):
    """Return some of the present and some of the absent signs of sampled patients who have a disease."""
    rng, cases, found = np.random.default_rng(seed), cpnbuild.sample_cases(network, 3 * count + 5, seed), []
    for patient in map(cases.findings, range(len(cases))):
        if any(patient[name] == "present" for name in network.diseases) and len(found) < count:
            tests = [str(name) for name in rng.permutation([name for name in network.tests if name in patient])]
            chosen = [[name for name in tests if patient[name] == state] for state in ("present", "absent")]
            found.append({name: patient[name] for name in chosen[0][:present] + chosen[1][:absent]})
    return found
