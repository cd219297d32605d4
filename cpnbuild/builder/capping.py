"""Capping a variable's parents, with a tree of joins in their place. The joint distribution does not change."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from cpnbuild.errors import CpnError
from cpnbuild.network import Variable
from cpnbuild.tables import Floats, Fold, NoisyMax, Table


class _Input(NamedTuple):
    name: str
    effects: Floats
    """What each of its states contributes."""


def capped(variable: Variable, most_parents: int) -> list[Variable]:
    """Return the joins, named `<variable>.join1` and so on, and then the variable itself."""
    table = variable.table
    if most_parents < 2:
        raise CpnError("a cap on the number of parents must be at least 2")
    if len(variable.parents) <= most_parents:
        return [variable]
    if not isinstance(table, NoisyMax | Fold):
        raise CpnError(
            f"{variable.name} has {len(variable.parents)} parents, and only a noisy-OR, a noisy-MAX or a join "
            f"can be split to {most_parents} without changing its probabilities"
        )
    if isinstance(table, Fold) and not np.array_equal(table.pairs[table.pairs], table.pairs[:, table.pairs]):
        raise CpnError(f"the rule that joins the parents of {variable.name} is not associative, so it cannot be split")
    unchanged = np.eye(len(variable.states))

    def joined(group: list[_Input], top: bool) -> tuple[tuple[str, ...], Table]:
        names, effects = zip(*group, strict=True)
        if not isinstance(table, NoisyMax):
            return names, Fold(table.pairs, len(group))
        return names, NoisyMax(list(map(len, effects)), np.vstack(effects), table.leak if top else unchanged[0])

    effects = np.split(table.effects, table.starts[1:-1]) if isinstance(table, NoisyMax) else None
    level = [_Input(name, effects[axis] if effects else unchanged) for axis, name in enumerate(variable.parents)]
    joins: list[Variable] = []
    while len(level) > most_parents:
        groups, level = [level[start : start + most_parents] for start in range(0, len(level), most_parents)], []
        for group in groups:
            if len(group) > 1:
                name = f"{variable.name}.join{len(joins) + 1}"
                joins.append(Variable(name, variable.states, *joined(group, False), history=variable.history[:1]))
            level.append(_Input(joins[-1].name, unchanged) if len(group) > 1 else group[0])
    parents, top = joined(level, True)
    return [*joins, replace(variable, parents=parents, table=top)]
