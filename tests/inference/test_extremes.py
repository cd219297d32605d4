"""Inputs on which other engines underflow, run out of memory, or answer when they should not."""

import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cpnbuild.errors import ImpossibleFindings, TooLarge
from cpnbuild.inference import Engine, plan
from cpnbuild.network import Network, Variable
from cpnbuild.tables import Deterministic, Logistic, NoisyMax, Tabular
from reference import joint, random_network

STATES = ("no", "yes")


def binary(name, table, *parents):
    return Variable(name, STATES, parents, table)


def causes(count, prevalence=0.01):
    return [binary(f"d{n}", Tabular([1 - prevalence, prevalence])) for n in range(count)]


@pytest.mark.parametrize(("rare", "ratio"), [(0.01, 2), (1e-7, 1e6), (1e-305, 1e300)])
def test_thousands_of_opposed_findings_do_not_underflow(rare, ratio):
    rows = [[1 - rare, rare], [1 - rare * ratio, rare * ratio]]
    signs = [binary(f"s{n}", Tabular(rows if n <= 1000 else rows[::-1]), "d0") for n in range(2001)]
    engine = Engine(Network([*causes(1, 0.5), *signs, binary("other", Tabular([[1, 0], [0.5, 0.5]]), "d0")]))
    findings = {sign.name: "yes" for sign in signs}
    result = engine.posterior(findings)
    assert_allclose(result.array("d0"), [1 / (1 + ratio), ratio / (1 + ratio)], rtol=1e-6)
    assert result["other"]["yes"] == pytest.approx(result["d0"]["yes"] / 2)
    expected = 1000 * (math.log(rare) + math.log(rare * ratio)) + math.log(rare * (1 + ratio) / 2)
    assert result.log_evidence == pytest.approx(expected, rel=1e-11)
    one_way = dict(list(findings.items())[:1001])
    assert engine.posterior(one_way | {"d0": "no"}).log_evidence == pytest.approx(1001 * math.log(rare) + math.log(0.5))
    assert engine.given_each(one_way, [{"d0": "no"}], ["other"])[1].tolist() == [[1, 0]]


@given(st.integers(0, 2**32))
def test_extreme_likelihoods_match_enumeration_in_logarithms(seed):
    network, rng = random_network(seed), np.random.default_rng(seed)
    engine = Engine(network)
    for reach in (300, 1, 100, 300):
        findings = {}
        with np.errstate(divide="ignore"):
            logs = np.log(joint(network))
        for name, variable in network.items():
            weights = 10 ** rng.uniform(-reach, reach, len(variable.states))
            findings[name] = dict(zip(variable.states, weights.tolist(), strict=True))
            logs = logs + np.log(weights).reshape([-1 if other == name else 1 for other in network])
        table, result = np.exp(logs - logs.max()), engine.posterior(findings)
        assert result.log_evidence == pytest.approx(logs.max() + math.log(table.sum()), abs=1e-9)
        for axis, name in enumerate(network):
            expected = np.einsum(table, range(table.ndim), [axis]) / table.sum()
            assert_allclose(result.array(name), expected, rtol=1e-9, atol=1e-30)


@pytest.mark.parametrize("strength", [0.3, 1e-14])
def test_noisy_or_with_a_thousand_causes_keeps_its_digits(strength):
    diseases = causes(1000)
    table = NoisyMax([2] * 1000, [[1, 0], [1 - strength, strength]] * 1000, [1, 0])
    network = Network([*diseases, binary("sign", table, *(disease.name for disease in diseases))])
    assert plan(network).cells < 20 * 1000
    result = Engine(network).posterior({"sign": "yes"})
    present = -math.expm1(1000 * math.log1p(-0.01 * strength))
    given_one = -math.expm1(999 * math.log1p(-0.01 * strength) + math.log1p(-strength))
    assert result.log_evidence == pytest.approx(math.log(present), abs=1e-10)
    assert result["d500"]["yes"] == pytest.approx(0.01 * given_one / present, rel=1e-10)


def test_impossible_findings_are_named_though_separate_from_the_question():
    either = binary("either", Deterministic([[0, 1], [1, 1]], 2), "d0", "d1")
    engine = Engine(Network([*causes(4), either]))
    findings = {"d0": "no", "d2": "yes", "EITHER": "yes", "d1": "no"}
    for ask in (lambda: engine.posterior(findings, ["d3"]), lambda: engine.given_each(findings, [{}], ["d3"])):
        with pytest.raises(ImpossibleFindings) as caught:
            ask()
        assert caught.value.names == ("d0", "either", "d1")
        assert str(caught.value) == (
            "the model says that no patient can have d0 = no, either = yes and d1 = no together; "
            "correct or omit one of these findings"
        )
    assert engine.posterior({"d0": "yes"})["either"] == {"no": 0, "yes": 1}


def logistic_sign(name, parents):
    return binary(name, Logistic([2] * len(parents), [0, 0], [[0, 1, 0, 1]], [[0, 1]]), *(f"d{n}" for n in parents))


def too_large():
    rng = np.random.default_rng(0)
    for count in (30, 40, 2000):
        yield Network([*causes(count), logistic_sign("sign", range(count))], f"{count} parents")
    yield Network([*causes(50), *(logistic_sign(f"s{n}", rng.permutation(50)[:5]) for n in range(500))], "shared")
    table = NoisyMax([2] * 8, [[1, 0], [0.5, 0.5]] * 8, [0.9, 0.1])
    signs = [binary(f"s{n}", table, *(f"d{d}" for d in rng.permutation(50)[:8])) for n in range(500)]
    yield Network([*causes(50), *signs], "shared noisy-OR")


@pytest.mark.parametrize("network", list(too_large()), ids=lambda network: network.name)
def test_a_network_too_large_is_refused_before_allocating(network):
    plan(network)  # Loads the kernels.
    tracemalloc.start()
    with pytest.raises(TooLarge, match=r"budget of 4,096 MB: .* MB; its largest table has .* cells, over d\d"):
        Engine(network, method="junction-tree")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
