"""Why: what each finding says about each disease, and which findings do not fit the rest."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cpnbuild.inference import Engine, Posterior
from cpnbuild.network import Findings, Observation, read_findings
from cpnbuild.tables import Floats

FALSE_ALARMS = 0.05
"""At most this share of the patients whom the model describes have a finding flagged."""
_LESS_LIKELY = 0.5
_NO_WEIGHT = 1e-9


class Reason(NamedTuple):
    finding: str
    weight: float
    """ln of the factor by which it multiplies the disease's odds, given all the other findings (Good 1950).

    It is infinite if the finding settles the matter, and 0 if the others have.
    """
    without: float
    """P(present) if this finding were unknown."""


class Conflict(NamedTuple):
    """A finding that is possible, but that the others speak against."""

    finding: str
    chance: float
    """Of a result as unlikely as this one, given the other findings."""
    expected: str
    """The likeliest state, given the other findings."""
    expected_chance: float


def weigh_findings(
    engine: Engine, findings: Findings, posterior: Posterior, diseases: Sequence[str]
) -> tuple[dict[str, list[Reason]], list[Conflict]]:
    """Return each disease's reasons, weightiest first, and the conflicts, likeliest culprit first.

    Both come from leaving out one finding at a time. `posterior` has the diseases, given all of them.
    """
    network = engine.network
    observed = {name: seen for name, seen in read_findings(network, findings).items() if name not in network.traits}
    given = {network[name].name: finding for name, finding in findings.items()}
    reasons: dict[str, list[Reason]] = {name: [] for name in diseases}
    abnormal = {name: 1.0 - np.isin(network[name].states, network.diseases[name].normal) for name in diseases}
    odds = {name: _log_odds(posterior.array(name), abnormal[name]) for name in diseases}
    suspects = []
    for name, rest in zip(observed, engine.without_each(given, list(observed), diseases), strict=True):
        for disease in diseases:
            before = _log_odds(rest.array(disease), abnormal[disease])
            weight = 0.0 if math.isinf(before) or abs(odds[disease] - before) < _NO_WEIGHT else odds[disease] - before
            chance = min(float(rest.array(disease) @ abnormal[disease]), 1.0)
            reasons[disease].append(Reason(name, weight, chance))
        if (chance := _as_unlikely(rest.array(name), observed[name])) < FALSE_ALARMS / len(observed):
            suspects.append((name, rest.array(name), chance))
    conflicts = []
    if suspects:  # a finding that is just as rare by itself conflicts with nothing
        alone = engine.posterior({}, [name for name, _, _ in suspects])
        for name, row, chance in suspects:
            if _chance(row, observed[name]) < _LESS_LIKELY * _chance(alone.array(name), observed[name]):
                conflicts.append(Conflict(name, chance, network[name].states[row.argmax()], float(row.max())))
    ranked = {name: sorted(each, key=lambda reason: -abs(reason.weight)) for name, each in reasons.items()}
    return ranked, sorted(conflicts, key=lambda conflict: conflict.chance)


def _log_odds(marginal: Floats, abnormal: NDArray[np.floating]) -> float:
    present, absent = float(marginal @ abnormal), float(marginal @ (1 - abnormal))
    return math.log(present) - math.log(absent) if present and absent else math.inf if present else -math.inf


def _chance(marginal: Floats, seen: Observation) -> float:
    return float(marginal[seen] if isinstance(seen, int) else marginal @ seen / seen.max())


def _as_unlikely(marginal: Floats, seen: Observation) -> float:
    """Return the probability of the finding, or of any state that is no likelier."""
    chance = _chance(marginal, seen)
    return max(chance, float(marginal[marginal <= chance * (1 + 1e-9)].sum()))
