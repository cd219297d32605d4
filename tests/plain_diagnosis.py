"""The quantities of diagnosis, read straight off the whole joint table."""

from dataclasses import replace

import numpy as np

from cpnbuild import DiseaseRole, FindingRole, Network
from reference import joint


def with_roles(network, seed):
    """Make the first three variables diseases, one hidden, and the rest tests."""
    rng = np.random.default_rng(seed)
    roles = {}
    for number, name in enumerate(network.order):
        states = network[name].states
        if number < 3 and len(states) > 1:
            roles[name] = DiseaseRole((states[rng.integers(len(states))],), rng.uniform(0.1, 1))
        elif number > 3:
            roles[name] = FindingRole(rng.uniform())
    return Network(replace(variable, role=roles.get(name)) for name, variable in network.items())


def table_over(network, findings, diseases, tests=()):
    """Return P(findings, each disease absent or present, each test's result)."""
    axes, operands = list(network), []
    for number, name in enumerate(diseases):
        present = np.array([state not in network.diseases[name].normal for state in network[name].states])
        operands += [np.stack([~present, present], axis=1), [axes.index(name), len(axes) + number]]
    kept = [*range(len(axes), len(axes) + len(diseases)), *map(axes.index, tests)]
    return np.einsum(joint(network, findings), list(range(len(axes))), *operands, kept)


def presence(network, findings):
    return {name: (row := table_over(network, findings, [name]))[1] / row.sum() for name in network.diseases}


def entropy(table):
    chances = table[table > 0] / table.sum()
    return -(chances * np.log(chances)).sum()


def information(network, findings, test):
    total = 0
    for name, role in network.diseases.items():
        table = table_over(network, findings, [name], [test])
        total += role.weight * (entropy(table.sum(0)) + entropy(table.sum(1)) - entropy(table))
    return total / sum(role.weight for role in network.diseases.values())
