"""Published rows sum to 1 only to about seven digits, and both peers leave out the tables that they can."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cpnbuild.errors import TooLarge
from cpnbuild.formats import read_network
from cpnbuild.inference import Engine
from reference import leaf_findings, pyagrum_marginals, random_network, to_pyagrum


def check_against_pyagrum(network, tolerance):
    pyagrum = pytest.importorskip("pyagrum")
    model, engine, rng = to_pyagrum(network), Engine(network), np.random.default_rng(0)
    peer = pyagrum.LazyPropagation(model)
    for share in (1, 0.2):
        findings = leaf_findings(network, rng, share)
        expected = pyagrum_marginals(peer, network, findings)
        assert_allclose(engine.posterior(findings).concatenated(network), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("name", ["asia", "alarm", "hepar2", "pathfinder", "andes", "pigs", "water", "munin"])
def test_real_networks_match_pyagrum(data, name):
    check_against_pyagrum(read_network(data / "networks" / f"{name}.bif.gz"), 1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_networks_beyond_enumeration_match_pyagrum(seed):
    check_against_pyagrum(random_network(seed, variables=60, zeros=0.15), 1e-11)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["asia", "alarm", "hepar2"])
def test_real_networks_match_pgmpy(data, name):
    inference = pytest.importorskip("pgmpy.inference")
    network = read_network(data / "networks" / f"{name}.bif.gz")
    findings = leaf_findings(network, np.random.default_rng(0), 0.6)
    peer, result = inference.VariableElimination(network.to_pgmpy()), Engine(network).posterior(findings)
    for target in network.keys() - findings.keys():
        assert_allclose(result.array(target), peer.query([target], findings, show_progress=False).values, atol=1e-6)


@pytest.mark.parametrize("name", ["munin1", "link"])
def test_the_budget_is_kept(data, name):
    with pytest.raises(TooLarge, match=r"budget of 50 MB: .* cells, over \w+"):
        Engine(read_network(data / "networks" / f"{name}.bif.gz"), memory_mb=50)
