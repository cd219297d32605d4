import numpy as np
import pytest

from cpnbuild import CpnError, DiseaseRole, Network, TooLarge, Variable, suggestion
from cpnbuild.tables import Tabular


def variable(name, *parents, **attributes):
    return Variable(name, ("no", "yes"), parents, Tabular(np.full((2,) * (len(parents) + 1), 0.5)), **attributes)


def test_a_network_is_a_mapping_with_parents_first():
    network = Network([variable("b", "a"), variable("a", synonyms=("first",))])
    assert (list(network), network.order, len(network)) == (["b", "a"], ("a", "b"), 2)
    assert network["A"] is network["First"] is network["a"]
    assert "c" not in network and network.get("c") is None
    assert list(network.to_networkx().edges) == [("a", "b")]


def test_a_spelling_of_two_names_is_not_guessed():
    network = Network([variable("ab"), variable("AB")])
    assert network["AB"].name == "AB"
    with pytest.raises(CpnError, match="Ab could mean ab or AB"):
        network["Ab"]


def test_a_long_chain_needs_no_recursion():
    assert Network([*(variable(f"v{n}", f"v{n + 1}") for n in range(3000)), variable("v3000")]).order[-1] == "v0"


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        (lambda: [variable("a"), variable("a")], "a is defined twice"),
        (lambda: [variable("a", "b")], "the parent b of a is not defined"),
        (lambda: [variable("a", "b"), variable("b", "a")], "the arcs form a cycle: a -> b -> a"),
        (lambda: [variable("a", "b", "b")], "a has the parent b twice"),
        (lambda: [variable("a", "b"), Variable("b", ("x",), (), Tabular([1]))], "for 2 states of b, which has 1"),
        (lambda: [variable("a", values=(1,))], "do not fit its 2 states"),
        (lambda: [variable("a", role=DiseaseRole(("no", "yes")))], "needs a normal state and one that is not"),
    ],
)
def test_an_invalid_network_cannot_exist(variables, message):
    with pytest.raises(CpnError, match=message):
        Network(variables())


def test_too_many_variables(monkeypatch):
    monkeypatch.setattr("cpnbuild.network.network.MOST_VARIABLES", 2)
    with pytest.raises(TooLarge, match="limit of 2 variables"):
        Network(map(variable, "abc"))


def test_a_misspelt_name_is_found_among_thousands():
    names = [*(f"sign_{n}" for n in range(5000)), "median.wrist_digit2.cv"]
    assert suggestion("median.wirst_digit2.cv", names) == "; did you mean median.wrist_digit2.cv?"
    assert suggestion("sing_4321", names) == "; did you mean sign_4321?"
