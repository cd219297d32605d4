"""Variables as files hold them. A format's module only turns text into nodes, and nodes into text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cpnbuild.errors import Location, Problems
from cpnbuild.formats.identifiers import Spelling
from cpnbuild.formats.properties import Property, read_properties, write_properties
from cpnbuild.formats.rows import CellBudget
from cpnbuild.network import Network, Step, Variable
from cpnbuild.tables import Table

TOO_LARGE_ADVICE = "; cap the number of parents in the site file, or keep using the site file itself"


@dataclass(frozen=True, slots=True)
class Node:
    """A variable under the identifiers that a file uses for it, its states and its parents."""

    identifier: str
    states: tuple[str, ...]
    parents: tuple[str, ...]
    table: Table
    properties: Mapping[str, Property]
    """The `cpn_` properties."""
    location: Location | None = None
    native: Mapping[str, Any] = field(default_factory=dict)
    """Arguments of `Variable` that were read from the format's own fields. Properties override them."""


def to_nodes(network: Network, names: Spelling, states: Spelling) -> dict[str, Node]:
    """Return a network's nodes in its own order, by identifier."""
    identifiers = dict(zip(network, names.identifiers(list(network)), strict=True))
    spelled = {each: states.identifiers(each) for each in {variable.states for variable in network.values()}}
    nodes = {}
    for variable in network.values():
        identifier, own_states = identifiers[variable.name], spelled[variable.states]
        parents = tuple(identifiers[parent] for parent in variable.parents)
        properties = write_properties(variable, identifier, own_states)
        nodes[identifier] = Node(identifier, own_states, parents, variable.table, properties, variable.location)
    return nodes


def from_nodes(nodes: Sequence[Node], name: str) -> Network:
    """Return the network, under its original names, of nodes that have distinct identifiers and all their parents."""
    problems = Problems()
    arguments = {}
    for node in nodes:
        with problems.collecting(node.location):
            arguments[node.identifier] = read_properties(node.properties, node.identifier, node.states)
    problems.check()
    variables = []
    for node in nodes:
        with problems.collecting(node.location):
            parents = tuple(arguments[parent]["name"] for parent in node.parents)
            given = {**node.native, **arguments[node.identifier]}
            history = (Step("read", location=node.location),)
            variables.append(Variable(parents=parents, table=node.table, history=history, **given))
    problems.check()
    return Network(variables, name)


def check_dense(network: Network) -> None:
    """Refuse a network whose tables are too large to list cell by cell, naming the largest."""
    budget = CellBudget()
    for variable in sorted(network.values(), key=lambda variable: -variable.table.size):
        budget.spend(variable.name, variable.table.shape, variable.location, TOO_LARGE_ADVICE)
