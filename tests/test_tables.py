"""Each structured table against a plain twin."""

import itertools
import math
from functools import reduce
from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cpnbuild import CpnError, TooLarge, tables
from cpnbuild.tables.noisy_max import higher_of, net_of_leak

rngs = st.integers(0, 10**6).map(np.random.default_rng)
sizes = st.lists(st.integers(1, 3), max_size=3)
states = st.integers(2, 4)


def assert_rows(table, plain_row):
    dense = table.dense()
    assert dense.shape == table.shape
    for index in np.ndindex(table.shape[:-1]):
        assert dense[index] == pytest.approx(plain_row(index), abs=1e-12)


@given(sizes, states, rngs)
def test_noisy_max(sizes, states, rng):
    effects, leak = rng.dirichlet(np.ones(states), sum(sizes)), rng.dirichlet(np.ones(states))

    def plain(index):
        draws = [leak, *(effects[sum(sizes[:axis]) + state] for axis, state in enumerate(index))]
        row = [0.0] * states
        for drawn in itertools.product(range(states), repeat=len(draws)):
            row[max(drawn)] += math.prod(draw[state] for draw, state in zip(draws, drawn, strict=True))
        return row

    assert_rows(tables.NoisyMax(sizes, effects, leak), plain)


@given(states, rngs)
def test_the_leak_can_be_taken_out_again(states, rng):
    cause, leak = rng.dirichlet(np.ones(states), 2)
    assert net_of_leak(higher_of(cause, leak), leak) == pytest.approx(cause, abs=1e-9)


def test_noisy_max_keeps_the_digits_of_a_rare_state():
    table = tables.NoisyMax([1], [[1, 2e-20]], [1, 1e-20])
    assert table.dense()[0, 1] == pytest.approx(3e-20, rel=1e-12, abs=0)


@given(sizes, states, rngs)
def test_logistic(sizes, states, rng):
    conditions = [(axis, state) for axis, size in enumerate(sizes) for state in range(size)]
    when = [(*a, *b) for a, b in itertools.combinations_with_replacement(conditions, 2) if rng.random() < 0.5]
    bias, weights = rng.normal(size=states), rng.normal(size=(len(when), states))

    def plain(index):
        applied = [w for (a, i, b, j), w in zip(when, weights, strict=True) if (index[a], index[b]) == (i, j)]
        odds = np.exp(bias + sum(applied))
        return odds / odds.sum()

    assert_rows(tables.Logistic(sizes, bias, when, weights), plain)


@given(sizes, states, rngs)
def test_deterministic(sizes, states, rng):
    outcomes = rng.integers(states, size=sizes)
    assert_rows(tables.Deterministic(outcomes, states), lambda index: np.eye(states)[outcomes[index]])


@given(st.integers(1, 3), states, rngs)
def test_fold(parents, states, rng):
    pairs = rng.integers(states, size=(states, states))
    assert_rows(tables.Fold(pairs, parents), lambda index: np.eye(states)[reduce(lambda a, b: pairs[a][b], index)])


@given(st.floats(0, 9), st.floats(0.5, 5))
def test_normal_kernels(mean, sd):
    normal, grid = NormalDist(mean, sd), [1, 2, 4, 8]
    weights = np.array([normal.pdf(value) * gap for value, gap in zip(grid, [1, 1.5, 3, 4], strict=True)])
    assert tables.discretised_normal(grid, mean, sd) == pytest.approx(weights / weights.sum())
    assert tables.binned_normal(grid, mean, sd) == pytest.approx(np.diff([0, *map(normal.cdf, grid), 1]))
    logs = np.array([NormalDist(math.log(mean + 1), sd).pdf(math.log(value)) for value in grid])
    assert tables.discretised_log_normal([0, *grid], mean + 1, sd) == pytest.approx([0, *logs / logs.sum()])


def test_kernels_at_their_edges():
    assert tables.discretised_normal([1, 2, 3], [1e6, 2.2], [1, 0]).tolist() == [[0, 0, 1], [0, 1, 0]]
    assert tables.discretised_log_normal([0, 1, 2], 0, 1).tolist() == [1, 0, 0]
    assert tables.binned_normal([10], 0, 1)[1] == pytest.approx(7.619853e-24, rel=1e-6, abs=0)


@pytest.mark.parametrize("cells", [[0.9, 0.091], [1.3, -0.3], [math.nan, 1], [], 1])
def test_an_invalid_table_cannot_exist(cells):
    with pytest.raises(CpnError):
        tables.Tabular(cells)


@pytest.mark.parametrize(("mean", "sd"), [(9, 1e308), (9, 1e-320), (0, 1), (-1, 1)])
def test_senseless_log_normal_moments_are_refused(mean, sd):
    with pytest.raises(CpnError, match="no log-normal distribution"):
        tables.log_moments(mean, sd)


def test_a_table_never_changes():
    cells = np.array([0.5, 0.5])
    table = tables.Tabular(cells)
    cells[0] = 0
    assert table.dense().tolist() == [0.5, 0.5]
    assert not table.dense().flags.writeable


def test_too_many_cells_are_refused():
    with pytest.raises(TooLarge, match="2000 parents"):
        tables.NoisyMax([2] * 2000, [[1, 0]] * 4000, [1, 0]).dense()
