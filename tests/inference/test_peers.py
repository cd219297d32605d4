"""The real networks, against pyAgrum and pgmpy."""

import pytest
from numpy.testing import assert_allclose
from peers import ENGINES, random_patients

import cpnbuild
from reference import random_network

SMALL = ["asia", "child", "alarm", "insurance", "hailfinder", "hepar2", "win95pts"]
LARGE = ["andes", "pathfinder", "pigs", "water", "mildew", "diabetes", "munin2", "munin"]


@pytest.mark.parametrize("name", SMALL + LARGE)
def test_all_marginals_match_pyagrum(data, name):
    pytest.importorskip("pyagrum")
    network = cpnbuild.load(data / f"networks/{name}.bif.gz")
    ours, theirs = ENGINES["cpnbuild"](network), ENGINES["pyAgrum Shafer-Shenoy"](network)
    for share in (0.2, 1.0) if name in SMALL else (0.7,):
        (findings,) = random_patients(network, 1, share)
        expected = theirs(findings)
        for variable, marginal in ours(findings).items():
            # Rows sum to 1 only within 1e-7, and pyAgrum skips the tables that no finding lies below.
            assert_allclose(marginal, expected[variable], atol=1e-6, err_msg=variable)


@pytest.mark.parametrize("name", SMALL)
def test_some_marginals_match_pgmpy(data, name):
    pytest.importorskip("pgmpy")
    network = cpnbuild.load(data / f"networks/{name}.bif.gz")
    (findings,) = random_patients(network, 1, 0.5)
    ours = ENGINES["cpnbuild"](network)(findings)
    for variable, expected in ENGINES["pgmpy"](network)(findings, list(network)[::7]).items():
        assert_allclose(ours[variable], expected, atol=1e-6, err_msg=variable)


@pytest.mark.parametrize("seed", range(4))
def test_random_networks_beyond_enumeration_match_pyagrum(seed):
    pytest.importorskip("pyagrum")
    network = random_network(seed, variables=60, zeros=0.15)
    (findings,) = random_patients(network, 1, 0.7)
    expected = ENGINES["pyAgrum lazy"](network)(findings)
    for variable, marginal in ENGINES["cpnbuild"](network)(findings).items():
        assert_allclose(marginal, expected[variable], atol=1e-11, err_msg=variable)
