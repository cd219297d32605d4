from pathlib import Path

import numpy as np
import pytest

import cpnbuild
from cpnbuild import DiseaseRole, FindingRole
from sites import BIF, content, row

HEPAR2 = Path(__file__).parents[2] / "examples" / "hepar2" / "hepar2.cpn"


@pytest.fixture
def wrap(write):
    write(BIF, "sub/n.bif")
    return lambda text: cpnbuild.load(write(f'NetworkFile n {{ file = "n.bif"\n{text} }}', "sub/site.cpn"))


def test_a_bare_wrapper_changes_nothing(wrap):
    assert content(wrap("")) == content(cpnbuild.load("sub/n.bif"))


def test_a_site_sets_roles_priors_and_costs(wrap):
    network = wrap(
        "Target flu { normal = absent, weight = 2, prior = { absent: 70 %, present: 30 % } }\n"
        'Test Fever { cost = 4, label = "High temperature" }'
    )
    assert row(network, "flu") == [0.3, 0.7]
    assert (network.diseases, network.tests) == ({"flu": DiseaseRole(("absent",), 2)}, {"fever": FindingRole(4)})
    assert (network["fever"].title, row(network, "fever")) == ("High temperature", [0.8, 0.2])
    assert Path("sub/n.bif").read_text() == BIF


@pytest.mark.parametrize(
    ("text", "role"),
    [
        ("tests = [fever]", FindingRole(1)),
        ("tests = [fever], cost = 5", FindingRole(5)),
        ("cost = 5, Test fever {}", FindingRole(5)),
        ("tests = [fever], cost = 5, Test fever { cost = 7 }", FindingRole(7)),
        ("tests = [], Test fever { available = no }", FindingRole(1, available=False)),
    ],
)
def test_tests_on_offer(wrap, text, role):
    assert wrap(text).tests == {"fever": role}


def test_a_name_in_the_file_cannot_be_taken_again(write):
    write(BIF, "n.bif")
    with pytest.raises(cpnbuild.CpnError, match="flu is defined twice"):
        cpnbuild.load(write('NetworkFile n { file = "n.bif" }\nDisease flu { prevalence = 1 % }'))


def test_the_hepar2_example_gives_every_variable_a_role_and_keeps_its_numbers(write, data):
    file = (data / "networks" / "hepar2.bif.gz").resolve()
    network = cpnbuild.load(write(f'extends "{HEPAR2}"\nNetworkFile hepar2 {{ file = "{file}" }}'))
    assert (len(network), len(network.diseases), len(network.tests)) == (70, 9, 61)
    assert network.tests["bilirubin"] == FindingRole(15, True, "blood", 5)
    for name, original in cpnbuild.load(file).items():
        assert network[name].label
        assert (network[name].states, network[name].parents) == (original.states, original.parents)
        assert np.array_equal(network[name].table.dense(), original.table.dense())
