import pytest

import cpnbuild
from sites import FLU, joint, row

GROUP = """
ExclusiveGroup virus {}
Disease cold { prevalence = 30 %, group = virus }
Disease flu  { prevalence = 10 %, group = virus, severities = { mild: 0.75, severe: 0.25 } }
Sign fever { baseline = 5 % }
InteractionFactor a { diseases = [cold], signs = { fever: 20 % } }
InteractionFactor b { diseases = [flu], signs = { fever: 80 % } }
InteractionFactor c { diseases = [flu], severities = { flu: severe }, signs = { fever: 99 % } }
"""


def test_a_disease_has_its_prevalence_and_role(write):
    network = cpnbuild.load(write(FLU))
    assert (network["flu"].states, row(network, "flu")) == (("absent", "present"), [0.92, 0.08])
    assert network.diseases == {
        "flu": cpnbuild.DiseaseRole(("absent",), 0.4),
        "pneumonia": cpnbuild.DiseaseRole(("absent",), 1),
    }


def test_severities_share_the_prevalence(write):
    network = cpnbuild.load(write("Disease flu { prevalence = 10 %, severities = { mild: 75 %, severe: 25 % } }"))
    assert network["flu"].states == ("absent", "mild", "severe")
    assert row(network, "flu") == pytest.approx([0.9, 0.075, 0.025])


def test_exclusive_diseases_never_meet_and_the_narrower_factor_wins(write):
    cells = joint(cpnbuild.load(write(GROUP)), ["cold", "flu", "fever"])
    assert {key[:2]: chance for key, chance in cells.items() if chance and key[2] == "present"} == pytest.approx(
        {
            ("absent", "absent"): 0.6 * 0.05,
            ("present", "absent"): 0.3 * 0.2,
            ("absent", "mild"): 0.075 * 0.8,
            ("absent", "severe"): 0.025 * 0.99,
        }
    )


def test_prevalences_that_sum_to_one_leave_nobody_healthy(write):
    members = [f"Disease d{n} {{ prevalence = 10 %, group = g }}" for n in range(10)]
    assert row(cpnbuild.load(write("\n".join(["ExclusiveGroup g {}", *members]))), "g")[0] == 0
