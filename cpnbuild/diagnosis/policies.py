"""Policies score the tests that could be done next."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from cpnbuild.errors import CpnError
from cpnbuild.tables import Floats

TIE = 1e-9
"""Scores this close are equal, and the test that comes first in the network wins."""


def best(scores: Floats, allowed: NDArray[np.bool_]) -> int:
    return int(np.argmax(allowed & (scores >= scores[allowed].max() - TIE)))


def ranking(scores: Floats, allowed: NDArray[np.bool_]) -> list[int]:
    """Return the allowed tests, best first."""
    if not allowed.any():
        return []
    first = best(scores, allowed)
    order = np.argsort(-np.round(scores / TIE), kind="stable")
    return [first, *order[allowed[order] & (order != first)].tolist()]


def check_weight(name: str, weight: float) -> None:
    if not 0 <= weight < math.inf:
        raise CpnError(f"{name} must be a number of 0 or more, not {weight:g}")
