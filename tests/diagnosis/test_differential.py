from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import cpnbuild
from plain_diagnosis import information, presence, with_roles
from reference import joint, random_findings, random_network


@given(st.integers(0, 10_000))
def test_probabilities_and_gains_match_the_joint_table(seed):
    network = with_roles(random_network(seed, 7), seed)
    findings = random_findings(network, np.random.default_rng(seed), 0.25)
    assume(network.diseases and joint(network, findings).sum() > 0)
    diagnosis = cpnbuild.diagnose(network, findings)
    assert diagnosis.diseases == pytest.approx(presence(network, findings), abs=1e-12)
    expected = {test: information(network, findings, test) for test in network.tests if test not in findings}
    assert {each.test: each.gain for each in diagnosis.next_tests} == pytest.approx(expected, abs=1e-10)
    gains = [each.gain for each in diagnosis.next_tests]
    assert gains == pytest.approx(sorted(gains, reverse=True), abs=2e-9)


def test_cost_counts_against_a_test():
    clinic = cpnbuild.load("clinic")
    findings = {"fever": True, "crp": 85}
    assert cpnbuild.diagnose(clinic, findings).next_tests[0].test == "xray"
    assert cpnbuild.diagnose(clinic, findings, lambda_c=0.01).next_tests[0].test == "crackles"
    with pytest.raises(cpnbuild.CpnError, match="lambda_c must be a number of 0 or more"):
        cpnbuild.diagnose(clinic, findings, lambda_c=float("nan"))


def test_only_offered_tests_are_proposed_and_a_second_reading_is_cheap(write):
    site = """extends "clinic"
    Sign xray { available = no }
    Sign crp { group = blood, repeat_cost = 2 }
    Sign flu_swab { group = blood, repeat_cost = 5 }
    """
    network = cpnbuild.load(write(site))
    before = {each.test: each.cost for each in cpnbuild.diagnose(network).next_tests}
    after = {each.test: each.cost for each in cpnbuild.diagnose(network, {"CRP": 20}).next_tests}
    assert "xray" not in before
    assert (before["flu_swab"], after["flu_swab"]) == (20, 5)
    assert "crp" not in after


def test_the_kind_of_a_disease_is_given_its_presence():
    network = cpnbuild.load("median_north")
    findings, name = {"median.wrist_digit2.cv": 38}, "median.wrist_digit2.LNLW.severity"
    severity, pathology = cpnbuild.diagnose(network, findings).kinds[name]
    posterior = cpnbuild.Engine(network).posterior(findings)[name]
    assert severity.probability == pytest.approx(posterior[severity.state] / (1 - posterior["NO"]))
    assert pathology.state == "DEMY"


def test_a_network_without_roles_has_no_differential():
    network = cpnbuild.Network(replace(variable, role=None) for variable in cpnbuild.load("clinic").values())
    diagnosis = cpnbuild.diagnose(network, {"fever": True})
    assert (diagnosis.diseases, diagnosis.next_tests) == ({}, [])
    with pytest.raises(cpnbuild.CpnError, match="NetworkFile"):
        cpnbuild.simulate(network)
