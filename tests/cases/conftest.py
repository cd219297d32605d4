import pytest

from cpnbuild import Correction, Network, Scale, Variable
from cpnbuild.cases import read_cases
from cpnbuild.tables import Tabular


def variable(name, states, **attributes):
    return Variable(name, tuple(states), (), Tabular([1 / len(states)] * len(states)), **attributes)


@pytest.fixture(scope="session")
def network_of():
    return lambda name, states, **attributes: Network([variable(name, states, **attributes)])


@pytest.fixture(scope="session")
def clinic():
    """A network with one variable of each kind. Its numbers are illustrative."""
    corrections = (Correction("height", 170, -0.02), Correction("births", 0, 0.1))
    return Network(
        [
            variable("fever", ["absent", "present"], synonyms=("pyrexia",)),
            variable("pain", ["none", "1-2", "sévère"]),
            variable("births", ["2", "1", "0"]),
            variable("count", ["low", "normal"], scale=Scale((1000,))),
            variable("ef", ["low", "normal"], unit="%", scale=Scale((50,), 0, 100)),
            variable("height", ["short", "tall"], unit="cm", scale=Scale((170,), 40, 250)),
            variable(
                "cv",
                ["fast", "fair", "slow"],
                unit="m/s",
                scale=Scale((40, 50), 0, 120, corrections=corrections, order=(2, 1, 0)),
            ),
        ],
        "clinic",
    )


@pytest.fixture
def patients(clinic):
    def patients(path, network=clinic):
        cases = read_cases(path, network)
        return [cases.findings(index) for index in range(len(cases))]

    return patients
