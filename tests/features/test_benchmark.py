import itertools
import math
from collections import Counter

import numpy as np
import pytest

import cpnbuild
from cpnbuild_features import ExponentialBenchmark

SPARSE = {"diseases": 6, "signs": 12, "pairs": 4, "links": 5}
MATCH = 1 / (1 + 1 / math.e)


def benchmark(seed=0, **sizes):
    return ExponentialBenchmark(name="b", seed=seed, **sizes)


def plain_field(feature, sign, present):
    """h(D), from the couplings of equations 15 to 17 with zeros off the graph."""
    drawn, count = feature.realisation, feature.diseases
    f = drawn.patterns[:, sign] / 2
    singles = [f[1 + a] - f[0] if drawn.linked[a, sign] else 0 for a in range(count)]
    field = f[0] + sum(singles[a] for a in range(count) if present[a])
    for index, (a, b) in enumerate(drawn.pairs, count):
        if feature.model == "D2S1" and present[a] and present[b] and drawn.linked[index, sign]:
            field += f[1 + index] - f[0] - singles[a] - singles[b]
    return field


def chance(network, name, states):
    variable = network[name]
    return variable.table.dense()[tuple(states[parent] for parent in variable.parents)][1]


@pytest.mark.parametrize("sizes", [{}, SPARSE, {**SPARSE, "links": 1}])
@pytest.mark.parametrize("model", ["D2S1", "D1S1"])
def test_tables_match_the_plain_couplings(sizes, model):
    feature = benchmark(3, model=model, **sizes)
    network = cpnbuild.build([feature])
    for present in itertools.product([0, 1], repeat=feature.diseases):
        states = dict(zip(feature.disease_names, present, strict=True))
        expected = [1 / (1 + math.exp(-2 * plain_field(feature, sign, present))) for sign in range(feature.signs)]
        assert [chance(network, name, states) for name in feature.sign_names] == pytest.approx(expected)


def test_the_full_model_is_the_truth_for_its_patients():
    feature = benchmark(1)
    network, patient = cpnbuild.build([feature]), feature.patient(np.random.default_rng(0))
    states = {name: network[name].index(state) for name, state in patient.items()}
    assert list(patient) == list(network) == sorted(network) == [*network.diseases, *network.tests]
    for name in network.tests:
        assert chance(network, name, states) == pytest.approx(MATCH if states[name] else 1 - MATCH)


def test_priors_roles_and_graph():
    feature = benchmark(**SPARSE)
    network, drawn = cpnbuild.build([feature]), feature.realisation
    assert [role.weight for role in network.diseases.values()] == drawn.weights.tolist()
    assert [role.cost for role in network.tests.values()] == drawn.costs.tolist()
    assert chance(network, "b.d0", {}) == pytest.approx(2 / 6)
    assert drawn.linked.sum(axis=1).tolist() == [5] * 10
    assert len({tuple(pair) for pair in drawn.pairs}) == 4


def test_patients_have_a_linked_pair_in_proportion_to_its_weights():
    feature, rng = benchmark(**SPARSE), np.random.default_rng(1)
    drawn, counts, differing = feature.realisation, Counter(), 0
    pairs = [tuple(pair) for pair in drawn.pairs.tolist()]
    for _ in range(3000):
        present = np.array(list(feature.patient(rng, noisy=True).values())) == "present"
        pair = pairs.index(tuple(np.flatnonzero(present[:6])))
        counts[pair] += 1
        differing += (present[6:] != (drawn.patterns[7 + pair] > 0)).mean()
    weights = np.array([drawn.weights[a] + drawn.weights[b] for a, b in pairs])
    assert [counts[pair] / 3000 for pair in range(4)] == pytest.approx(weights / weights.sum(), abs=0.035)
    assert differing / 3000 == pytest.approx(1 - MATCH, abs=0.01)


def test_the_seed_decides_the_truth_and_the_model_does_not():
    def patient(feature):
        return feature.patient(np.random.default_rng(0))

    first = benchmark(1)
    assert patient(first) == patient(benchmark(1, model="D1S1")) != patient(first.model_copy(update={"seed": 2}))


@pytest.mark.parametrize(("site", "diseases", "signs"), [("small", 5, 20), ("large", 50, 500)])
def test_bundled_sites(site, diseases, signs):
    network = cpnbuild.load(f"benchmark/{site}")
    assert (len(network.diseases), len(network.tests)) == (diseases, signs)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ("pairs = 11", "only 10 pairs"),
        ("links = 21", "at most all 20 signs"),
        ("diseases = 2", "greater than or equal to 3"),
        ("signs = 1000000000", "less than or equal to 10000"),
        ("diseases = 500, signs = 10000", "fewer pairs or signs"),
    ],
)
def test_limits(write, fields, message):
    with pytest.raises(cpnbuild.CpnError, match=message) as caught:
        cpnbuild.load(write(f"ExponentialBenchmark b {{ seed = 0, {fields} }}"))
    assert caught.value.problems[0].location
