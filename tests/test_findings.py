import math

import numpy as np
import pytest

from cpnbuild import Correction, CpnError, Network, Scale, Variable
from cpnbuild.network import read_findings
from cpnbuild.tables import Tabular


def variable(name, states, **attributes):
    return Variable(name, tuple(states), (), Tabular([1 / len(states)] * len(states)), **attributes)


NETWORK = Network(
    [
        variable("fever", ["present", "absent"], synonyms=("pyrexia",)),
        variable("pain", ["none", "mild", "severe"]),
        variable("births", ["2", "1", "0"]),
        variable("spo2", ["low", "normal"], scale=Scale((92,), 0, 100)),
        variable("height", ["short", "tall"], unit="cm", scale=Scale((170,), 40, 250)),
        variable(
            "cv",
            ["slow", "fair", "fast"],
            unit="m/s",
            scale=Scale((40, 50), 0, 120, corrections=(Correction("height", 170, -0.01),)),
        ),
    ]
)


@pytest.mark.parametrize(
    ("name", "finding", "index"),
    [
        ("fever", "absent", 1),
        ("fever", " Present ", 0),
        ("fever", True, 0),
        ("fever", np.False_, 1),
        ("fever", "no", 1),
        ("births", 2, 0),
        ("births", "0.0", 2),
        ("cv", 2, 0),
        ("cv", 40, 1),
        ("cv", np.float32(43), 1),
        ("cv", "43", 1),
        ("cv", "5500 cm/s", 2),
        ("cv", "fast", 2),
    ],
)
def test_a_finding_picks_a_state(name, finding, index):
    assert read_findings(NETWORK, {name: finding}) == {name: index}


@pytest.mark.parametrize(
    ("name", "finding", "message"),
    [
        ("fevre", "present", r"no variable named fevre; did you mean fever\?"),
        ("fever", "presnt", r"fever has no state named presnt; did you mean present\?"),
        ("fever", 1, "not a measurement; name one of its states: present or absent"),
        ("fever", None, "leave out what is unknown"),
        ("pain", True, "no state named yes"),
        ("pain", [], "rules out every state"),
        ("pain", {"mild": -1}, "must be a number of 0 or more"),
        ("cv", -3, "no patient is below 0 m/s"),
        ("cv", "430", "no patient is above 120 m/s"),
        ("cv", math.nan, "not a measurement"),
        pytest.param("cv", 10**400, "not a measurement", id="huge"),
        ("cv", "43,5", "with a decimal point"),
        ("cv", "43 mV", "mV does not convert to m/s"),
        ("spo2", "97 %", "takes a plain number, without %"),
    ],
)
def test_a_finding_that_is_refused(name, finding, message):
    with pytest.raises(CpnError, match=message):
        read_findings(NETWORK, {name: finding})


def test_several_states_and_likelihoods():
    observed = read_findings(NETWORK, {"pain": {"severe", "mild"}, "fever": {"absent": 0.2, "present": 3}})
    assert {name: row.tolist() for name, row in observed.items()} == {"pain": [0, 1, 1], "fever": [3, 0.2]}


def test_a_trait_moves_the_norm():
    assert read_findings(NETWORK, {"cv": 46, "height": "1.8 m"}) == {"cv": 2, "height": 1}


def test_every_bad_finding_is_reported():
    with pytest.raises(CpnError, match="fever is given twice") as raised:
        read_findings(NETWORK, {"fever": True, "Pyrexia": False, "cv": -1, "x": 1})
    assert len(raised.value.problems) == 3


def test_a_range_in_per_cent_is_refused_where_a_measurement_would_be():
    with pytest.raises(CpnError, match="without %"):
        read_findings(NETWORK, {"spo2": "94..98 %"})


def test_above_zero_rules_out_no_response():
    network = Network([variable("cv", ["none", "slow", "fast"], scale=Scale((1e-9, 40), 0, 120))])
    assert read_findings(network, {"cv": ">0"})["cv"].tolist() == [0, 1, 1]
    assert read_findings(network, {"cv": ">=0"})["cv"].tolist() == [1, 1, 1]


@pytest.mark.parametrize(("height", "text", "shares"), [(190, "<40", [1, 1, 0]), (150, ">48", [0, 1, 1])])
def test_an_open_range_covers_its_end_state_whatever_the_norm(height, text, shares):
    scale = Scale((40, 50), 35, 55, corrections=(Correction("height", 170, -0.01),))
    network = Network([NETWORK["height"], variable("cv", ["slow", "fair", "fast"], scale=scale)])
    assert read_findings(network, {"height": height, "cv": text})["cv"] == pytest.approx(shares)
