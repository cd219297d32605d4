"""The slow, plain twin of inference, and seeded random networks and findings to try it on."""

import math

import numpy as np

from cpnbuild.network import Network, Variable, read_findings
from cpnbuild.tables import Deterministic, Logistic, NoisyMax, Tabular

KINDS = ("tabular", "deterministic", "noisy_max", "logistic")


def joint(network, *findings):
    """Return the whole joint table, with one axis for each variable in order, times each set of findings."""
    axes = {name: axis for axis, name in enumerate(network)}
    operands = []
    for name, variable in network.items():
        operands += [variable.table.dense(), [axes[member] for member in (*variable.parents, name)]]
    table = np.einsum(*operands, list(axes.values()))
    table = table / table.sum()
    for given in findings:
        for name, seen in read_findings(network, given or {}).items():
            likelihood = np.eye(len(network[name].states))[seen] if isinstance(seen, int) else seen
            table = table * likelihood.reshape([-1 if other == name else 1 for other in network])
    return table


def enumerate_posterior(network, *findings):
    """Return P(findings), and each variable's marginal as an array. Impossible findings give 0 and zeros."""
    table = joint(network, *findings)
    total = table.sum()
    every = range(table.ndim)
    sums = {name: np.einsum(table, every, [axis]) for axis, name in enumerate(network)}
    return total, {name: row / (total or 1) for name, row in sums.items()}


def random_rows(rng, shape, zeros=0.0):
    """Return distributions over the last axis, with about this share of zeros."""
    cells = rng.uniform(0.05, 1, shape)
    cells *= (rng.random(shape) >= zeros) | (cells == cells.max(axis=-1, keepdims=True))
    return cells / cells.sum(axis=-1, keepdims=True)


def random_table(rng, kind, sizes, states, zeros=0.0):
    if kind == "deterministic" and sizes:
        return Deterministic(rng.integers(states, size=sizes), states)
    if kind == "noisy_max":
        return NoisyMax(sizes, random_rows(rng, (sum(sizes), states), zeros), random_rows(rng, (states,), zeros))
    if kind == "logistic" and sizes:
        pairs = rng.integers(len(sizes), size=(2 * len(sizes), 2))
        when = [[a, rng.integers(sizes[a]), b, rng.integers(sizes[b])] for a, b in pairs]
        return Logistic(sizes, rng.normal(size=states), when, rng.normal(size=(len(when), states)))
    return Tabular(random_rows(rng, (*sizes, states), zeros))


def random_network(seed, variables=8, most_states=3, most_parents=4, zeros=0.25, kinds=KINDS):
    """Return a network of variables v0, v1, ... with states s0, s1, ..., listed in a shuffled order."""
    rng = np.random.default_rng(seed)
    made = []
    for number in range(variables):
        parents = [made[index] for index in rng.permutation(number)[: rng.integers(most_parents + 1)]]
        states = int(rng.integers(2, most_states + 1))
        table = random_table(rng, rng.choice(kinds), [len(parent.states) for parent in parents], states, zeros)
        labels = tuple(f"s{state}" for state in range(states))
        made.append(Variable(f"v{number}", labels, tuple(parent.name for parent in parents), table))
    return Network([made[index] for index in rng.permutation(variables)], f"random{seed}")


def random_findings(network, rng, share=0.4, likelihoods=0.3):
    """Return findings, not always possible, on about this share of the variables."""
    findings = {}
    for name, variable in network.items():
        if rng.random() < share:
            weights = (random_rows(rng, (len(variable.states),), 0.3) * math.exp(rng.normal())).tolist()
            soft = rng.random() < likelihoods
            state = variable.states[rng.integers(len(variable.states))]
            findings[name] = dict(zip(variable.states, weights, strict=True)) if soft else state
    return findings


def sample_patient(network, rng):
    """Return the state of every variable in one patient drawn from the network."""
    drawn = {}
    for name in network.order:
        row = network[name].table.rows([np.asarray(drawn[parent]) for parent in network[name].parents]).cumsum()
        drawn[name] = int(np.searchsorted(row, rng.random() * row[-1], side="right"))
    return {name: network[name].states[state] for name, state in drawn.items()}
