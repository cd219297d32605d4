"""Logistic tables with one- and two-parent terms: D1S1 and D2S1 of Ramezanpour and Mashaghi (2018)."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from cpnbuild.errors import CpnError
from cpnbuild.tables.base import Floats, Ints, Table, frozen


class Logistic(Table):
    """P(state k) is proportional to exp(bias[k] + the sum of weights[t, k] over the terms t that apply).

    Row t of `when` is (parent, state, parent, state), as indices: the term applies when both hold. A one-parent
    term names its parent and state twice. The paper's signs are ±1, so a weight is twice its coupling K.

    >>> Logistic([2], bias=[0, 0], when=[[0, 1, 0, 1]], weights=[[0, np.log(9)]]).dense().round(2).tolist()
    [[0.5, 0.5], [0.1, 0.9]]
    """

    def __init__(self, parent_sizes: Sequence[int], bias: ArrayLike, when: ArrayLike, weights: ArrayLike) -> None:
        self.bias = frozen(bias, np.float64)
        self.when = frozen(when, np.int64).reshape(-1, 4)
        self.weights = frozen(weights, np.float64).reshape(-1, len(self.bias))
        self.shape = (*parent_sizes, len(self.bias))
        if len(self.when) != len(self.weights):
            raise CpnError("a logistic table needs one row of weights for each term")
        if not (np.isfinite(self.bias).all() and np.isfinite(self.weights).all()):
            raise CpnError("log-odds must be finite")
        parents, states = self.when[:, ::2], self.when[:, 1::2]
        if (
            (self.when < 0).any()
            or (parents >= len(parent_sizes)).any()
            or (states >= np.take(self.shape, parents)).any()
        ):
            raise CpnError("a logistic term names a parent or a state that the table does not have")

    def rows(self, parent_states: Sequence[Ints]) -> Floats:
        shape = np.broadcast_shapes(*{np.shape(states) for states in parent_states})
        scores = np.tile(self.bias, (*shape, 1))
        for (first, first_state, second, second_state), weights in zip(self.when.tolist(), self.weights, strict=True):
            applies = (parent_states[first] == first_state) & (parent_states[second] == second_state)
            scores += applies[..., None] * weights
        odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def logits(probabilities: ArrayLike) -> Floats:
    """Return each state's log-odds against the first: twice the field f of equations 15 to 17.

    >>> logits([0.2, 0.8]).round(3).tolist()
    [0.0, 1.386]
    """
    rows = np.asarray(probabilities, dtype=np.float64)
    if not (rows > 0).all():
        raise CpnError(
            "a probability of 0 or 1 gives an infinite coupling; "
            "use a value such as 0.001 or 0.999, or give the sign combine = noisy_or"
        )
    return np.asarray(np.log(rows) - np.log(rows[..., :1]))
