import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cpnbuild.errors import ImpossibleFindings
from cpnbuild.inference import Engine
from reference import enumerate_posterior, random_findings, random_network, sample_patient

seeds = st.integers(0, 2**32)
networks = st.builds(
    random_network,
    seeds,
    variables=st.integers(1, 10),
    most_states=st.integers(2, 4),
    most_parents=st.integers(1, 6),
    zeros=st.sampled_from([0, 0.25, 0.6]),
)


def some_names(network, rng):
    return [str(name) for name in rng.choice(list(network), rng.integers(len(network) + 1))]


@settings(max_examples=200)
@given(networks, seeds)
def test_each_of_a_sequence_of_calls_matches(network, seed):
    rng, engine, findings = np.random.default_rng(seed), Engine(network), {}
    for _ in range(6):
        findings = {name: finding for name, finding in findings.items() if rng.random() < 0.7}
        findings |= random_findings(network, rng, share=0.25)
        targets = some_names(network, rng) if rng.random() < 0.5 else None
        probability, marginals = enumerate_posterior(network, findings)
        if probability == 0:
            with pytest.raises(ImpossibleFindings) as caught:
                engine.posterior(findings, targets)
            conflict = {name: findings[name] for name in caught.value.names}
            assert enumerate_posterior(network, conflict)[0] == 0
            for spared in conflict:
                assert enumerate_posterior(network, {n: f for n, f in conflict.items() if n != spared})[0] > 0
            continue
        result = engine.posterior(findings, targets)
        assert set(result) == set(network if targets is None else targets)
        assert result.log_evidence == pytest.approx(math.log(probability), abs=1e-11)
        for name in result:
            assert_allclose(result.array(name), marginals[name], rtol=1e-10)


@given(networks, seeds)
def test_given_each_matches(network, seed):
    rng, engine = np.random.default_rng(seed), Engine(network)
    for _ in range(2):
        findings = {name: state for name, state in sample_patient(network, rng).items() if rng.random() < 0.3}
        conditions = [random_findings(network, rng, share=0.2) for _ in range(rng.integers(5))]
        targets = some_names(network, rng)
        probabilities, rows = engine.given_each(findings, conditions, targets)
        for condition, probability, row in zip(conditions, probabilities, rows, strict=True):
            both, marginals = enumerate_posterior(network, findings, condition)
            assert_allclose(probability, both / enumerate_posterior(network, findings)[0], rtol=1e-10)
            assert_allclose(row, [p for name in targets for p in marginals[name]], rtol=1e-10)


def test_threads_get_the_answers_of_one_thread():
    network, rng = random_network(1, variables=45, most_parents=3), np.random.default_rng(0)
    engine = Engine(network)
    patients = [dict(list(sample_patient(network, rng).items())[::3]) for _ in range(200)]
    alone = [engine.posterior(patient).concatenated(network) for patient in patients]
    with ThreadPoolExecutor(4) as pool:
        together = [result.concatenated(network) for result in pool.map(engine.posterior, patients)]
    assert np.array_equal(alone, together)
