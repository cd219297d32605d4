"""Where a segment's length enters: the tables that combine local and diffuse slowing."""

from __future__ import annotations

import math

import numpy as np

from cpnbuild import CpnError, state_spaces, tables
from cpnbuild_features.neuro.measurements import parameter
from cpnbuild_features.neuro.parts import Var

NOMINAL_M_PER_S = 60.0
"""MUNIN's hidden velocities are on a scale where this is normal, whatever the norm."""


def slowed(delays: tables.Entry, states: tuple[str, ...], length_mm: float, normal_m_per_s: float) -> tuple[float, ...]:
    """Return the velocity that each grade of local slowing leaves, by equation 2."""
    delays_ms = parameter(delays, "delay_ms", states)
    if not ((delays_ms >= 0) & np.isfinite(delays_ms)).all():
        raise CpnError(f"the delays of model {delays.name} must be finite, and 0 or more", delays.location)
    return tuple(state_spaces.slowed_velocities(length_mm, normal_m_per_s, delays_ms.tolist()))


def velocity_cells(
    cv_slow: Var, diffuse_cv: Var, normal_m_per_s: float, delays: tables.Entry, spreads: tables.Entry
) -> tables.Floats:
    """Return P(true velocity | local slowing, diffuse velocity), on the states of the latter.

    Equation 2 acts as a factor. Adding delays in the time domain would not fit MUNIN's tables.
    """
    factors = _values(cv_slow) / normal_m_per_s
    local = parameter(delays, "spread", cv_slow.states) * (1 - factors)
    sds = np.hypot(local[:, None], parameter(spreads, "spread", diffuse_cv.states))
    return tables.discretised_log_normal(_values(diffuse_cv), factors[:, None] * _values(diffuse_cv), sds)


def delay_cells(
    local_latency: Var,
    diffuse_cv: Var,
    delays_ms: tuple[float, ...],
    length_mm: float,
    local_spreads: tables.Entry,
    diffuse_spreads: tables.Entry,
) -> tables.Floats:
    """Return P(distal delay | local latency, diffuse velocity): the local delay plus the extra time in transit."""
    latencies, velocities, grid = _values(local_latency), _values(diffuse_cv), np.array(delays_ms)
    conducts, finite = velocities > 0, grid < math.inf
    transit = length_mm * (1 / np.where(conducts, velocities, NOMINAL_M_PER_S) - 1 / NOMINAL_M_PER_S)
    local = parameter(local_spreads, "spread", local_latency.states)
    diffuse = parameter(diffuse_spreads, "spread", diffuse_cv.states) * length_mm / 100
    cells = np.zeros((len(latencies), len(velocities), len(grid)))
    means = (latencies - latencies.min())[:, None] + transit
    cells[..., finite] = tables.discretised_normal(grid[finite], means, np.hypot(local[:, None], diffuse))
    cells[:, ~conducts] = ~finite
    return cells


def _values(variable: Var) -> tables.Floats:
    if variable.values is None:
        raise CpnError(f"a length needs numeric states in {variable.node}; give its table a line of values")
    return np.array(variable.values)
