"""Inputs on which other engines are known to go wrong."""

import math
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cpnbuild
from cpnbuild import Engine, ImpossibleFindings, Network, TooLarge, Variable
from cpnbuild.tables import Logistic, NoisyMax, Tabular
from reference import enumerate_posterior

STATES = ("absent", "present")


def root(name, chance):
    return Variable(name, STATES, (), Tabular([1 - chance, chance]))


def sign(name, parent, if_absent, if_present):
    return Variable(name, STATES, (parent,), Tabular([[1 - if_absent, if_absent], [1 - if_present, if_present]]))


@pytest.mark.parametrize("target", ["asia", "smoke", "xray"])
def test_impossible_findings_are_named_whatever_is_asked(data, target):
    engine = Engine(cpnbuild.load(data / "networks/asia.bif.gz"))
    with pytest.raises(ImpossibleFindings) as raised:
        engine.posterior({"dysp": "yes", "either": "yes", "lung": "no", "tub": "no"}, [target])
    assert str(raised.value) == (
        "the model says that no patient can have either = yes, lung = no and tub = no together; "
        "correct or omit one of these findings"
    )


@pytest.mark.parametrize(("low", "high"), [(0.01, 0.02), (1e-7, 0.1)])
def test_thousands_of_findings_do_not_underflow(low, high):
    signs = [sign(f"s{i}", "ill", *((low, high) if i <= 1000 else (high, low))) for i in range(2001)]
    result = Engine(Network([root("ill", 0.5), *signs])).posterior({each.name: "present" for each in signs})
    assert result["ill"]["absent"] == pytest.approx(low / (low + high), rel=1e-9)
    assert result.log_evidence == pytest.approx(1000 * math.log(low * high) + math.log((low + high) / 2))
    assert result.exact


@pytest.mark.parametrize("causes", [24, 1000])
def test_noisy_or_is_linear_in_its_causes(causes):
    rng = np.random.default_rng(0)
    priors, strengths = rng.uniform(0, 2 / causes, causes), rng.uniform(0.1, 0.9, causes)
    effects = np.column_stack([np.ones(causes), np.zeros(causes), 1 - strengths, strengths]).reshape(-1, 2)
    diseases = [root(f"d{i}", prior) for i, prior in enumerate(priors)]
    fever = Variable(
        "fever", STATES, tuple(each.name for each in diseases), NoisyMax([2] * causes, effects, [0.99, 0.01])
    )
    network = Network([*diseases, fever])
    assert cpnbuild.plan(network).cells < 40 * causes
    result = Engine(network, method="junction-tree").posterior({"fever": "present"})
    quiet = 0.99 * np.prod(1 - priors * strengths)
    expected = priors * (1 - quiet * (1 - strengths) / (1 - priors * strengths)) / (1 - quiet)
    assert_allclose([result[each.name]["present"] for each in diseases], expected, rtol=1e-9)


def test_many_copies_of_one_fragment():
    shared = Tabular([[0.9, 0.1], [0.3, 0.7]])
    copies = [
        Variable(f"{kind}{i}", STATES, (f"m{i}" if kind == "s" else "d",), shared) for i in range(6) for kind in "ms"
    ]
    network, findings = Network([root("d", 0.2), *copies]), {"s0": "present", "s1": "present", "s2": "absent"}
    result = Engine(network).posterior(findings)
    for name, expected in enumerate_posterior(network, findings)[1].items():
        assert_allclose(result.array(name), expected, rtol=1e-12)


def test_a_network_over_the_budget_is_refused_before_anything_is_allocated():
    causes = [root(f"d{i}", 0.1) for i in range(30)]
    table = Logistic([2] * 30, [0, -3], [[i, 1, i, 1] for i in range(30)], [[0, 1]] * 30)
    network = Network([*causes, Variable("fever", STATES, tuple(each.name for each in causes), table)])
    cpnbuild.plan(network)  # loading the kernels allocates
    tracemalloc.start()
    with pytest.raises(TooLarge, match=r"budget of 2,000 MB.* 2,147,483,648 cells, over d0, d1, "):
        Engine(network, method="junction-tree", memory_mb=2000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 2**22


def test_link_is_refused_under_a_small_budget_with_the_variables_responsible(data):
    network = cpnbuild.load(data / "networks/link.bif.gz")
    with pytest.raises(TooLarge, match=r"budget of 50 MB: exact inference needs about [\d,]+ MB") as raised:
        Engine(network, memory_mb=50)
    assert cpnbuild.plan(network).variables[0] in str(raised.value)
