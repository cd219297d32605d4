"""The State Space Generator: numeric states that follow from a site's lengths and norms."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import pairwise

from cpnbuild.errors import CpnError

LESION_DELAYS_MS = (0.0, 0.75, 1.6, 7.0)
"""The delays of a demyelinating lesion in Jensen and Andreassen (2008), section 3.1.2."""
MOST_GRID_STATES = 500


def slowed_velocities(
    length_mm: float, normal_m_per_s: float, delays_ms: Sequence[float] = LESION_DELAYS_MS
) -> list[float]:
    """Return the velocity measured over a segment for each lesion delay.

    Jensen and Andreassen (2008), equation 2. The paper prints the 45 below as 46.

    >>> [round(v) for v in slowed_velocities(270, 64)], [round(v) for v in slowed_velocities(140, 60)]
    ([64, 54, 46, 24], [60, 45, 36, 15])
    """
    transit_ms = length_mm / normal_m_per_s  # mm over m/s is already ms
    return [length_mm / (transit_ms + delay) if delay else normal_m_per_s for delay in delays_ms]


def linear_grid(low: float, high: float, step: float, through: float = 0.0) -> list[float]:
    """Return the fewest values, `step` apart and in line with `through`, that cover `low` to `high`.

    >>> linear_grid(42, 75.6, 8)
    [40.0, 48.0, 56.0, 64.0, 72.0, 80.0]
    """
    return [float(f"{through + k * step:.12g}") for k in _steps(low - through, high - through, step)]


def logarithmic_grid(low: float, high: float, ratio: float, through: float = 1.0) -> list[float]:
    """Return the fewest values, each `ratio` times the last and in line with `through`, that cover `low` to `high`.

    >>> logarithmic_grid(3, 30, 2, through=10)
    [2.5, 5.0, 10.0, 20.0, 40.0]
    """
    if min(low, high, ratio, through) <= 0:
        raise CpnError("a logarithmic grid needs positive numbers")
    steps = _steps(math.log(low / through), math.log(high / through), math.log(ratio))
    return [float(f"{through * ratio**k:.12g}") for k in steps]


def _steps(low: float, high: float, step: float) -> range:
    if not (step > 0 and 0 <= (high - low) / step < MOST_GRID_STATES):
        raise CpnError(f"a grid must rise from its low end to its high end in fewer than {MOST_GRID_STATES} steps")
    return range(math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9) + 1)


def midpoints(values: Sequence[float], logarithmic: bool = False) -> list[float]:
    """Return the cut points that give each measurement to the nearest of some rising values.

    >>> midpoints([0, 2, 8]), midpoints([0, 2, 8], logarithmic=True)
    ([1.0, 5.0], [1.0, 4.0])
    """
    return [math.sqrt(a * b) if logarithmic and a > 0 else (a + b) / 2 for a, b in pairwise(values)]


def interval_labels(cuts: Sequence[float]) -> list[str]:
    """Name the intervals between rising cut points. A cut point belongs to the interval above it.

    >>> interval_labels([37.5, 39])
    ['<37.5', '37.5..39', '>=39']
    """
    return [f"<{cuts[0]:.12g}", *(f"{a:.12g}..{b:.12g}" for a, b in pairwise(cuts)), f">={cuts[-1]:.12g}"]
