"""Panels: several tests to order at once, before any of their results is known."""

from __future__ import annotations

import numpy as np

from cpnbuild.diagnosis.beliefs import Beliefs
from cpnbuild.diagnosis.policies import Choice, Chooser, best
from cpnbuild.tables import Floats


def panel(beliefs: Beliefs, size: int, chooser: Chooser) -> list[Choice]:
    """Return the information panel, or for the paper's policies the tests that Diags-II would project."""
    if chooser.strategy.policy in ("information", "joint-information"):
        return _information_panel(beliefs, size, chooser)
    choices: list[Choice] = []
    while len(choices) < size and (choice := chooser.choose(beliefs, size - len(choices))):
        choices.append(choice)
        beliefs = beliefs.after(*beliefs.projected(choice.number))
    return choices


def _information_panel(beliefs: Beliefs, size: int, chooser: Chooser) -> list[Choice]:
    """Add, one at a time, the test that most lowers the expected entropy of the disease pattern.

    The expectation is over the results of the tests already in the panel, each combination with beliefs of its own.
    So two tests that say the same thing through a hidden variable are not counted twice.
    """
    clinic, strategy = beliefs.clinic, chooser.strategy
    branches, weights = [beliefs], np.ones(1)
    choices: list[Choice] = []
    while len(choices) < size and (allowed := chooser.allowed(branches[0])).any():
        gains = weights @ np.array([branch.joint_gains for branch in branches])
        choices.append(best(gains - strategy.lambda_c * branches[0].costs, allowed))
        if len(choices) < size:
            first, last = clinic.starts[choices[-1].number : choices[-1].number + 2]
            chances = weights[:, None] * np.array([branch.predictions[first:last] for branch in branches])
            chances = thinned(chances.ravel(), strategy.outcomes, chooser.rng).reshape(chances.shape)
            branches = [branches[row].after(*clinic.result(first + state)) for row, state in np.argwhere(chances)]
            weights = chances[chances > 0]
    return choices


def thinned(weights: Floats, most: int, rng: np.random.Generator) -> Floats:
    """Return weights of which at most `most` are above 0, each with its expectation unchanged.

    Large weights stay as they are and the rest are sampled systematically (Fearnhead and Clifford 2003).
    """
    if np.count_nonzero(weights) <= most:
        return weights
    falling = np.sort(weights)[::-1]
    levels = np.cumsum(falling[::-1])[::-1][:most] / np.arange(most, 0, -1)
    level = levels[np.argmax(falling[:most] <= levels)]
    marks = np.floor(np.cumsum(np.where(weights > level, 0, weights / level)) + rng.random())
    return np.where(weights > level, weights, level * (np.diff(marks, prepend=0) > 0))
